"""Recording work once and replaying it."""

from __future__ import annotations

from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, NoReturn

from . import _core
from ._call import ArrayLike, Call, Site, choose_site, recording
from ._devices import DeviceLike, Stream, StreamLike
from .errors import ArrayTypeError, CaptureError

if TYPE_CHECKING:
    from typing_extensions import Self


class Graph:
    """A CUDA graph, or on the CPU a list of steps. It keeps alive the structures and arrays that it uses.

    Inside its `with` block, this thread's calls on the graph's device are recorded and not run::

        with bl.Graph(volume.device) as step:
            volume.rebuild(points)
        step.replay()
    """

    def __init__(self, device: DeviceLike = "auto") -> None:
        self._stream = Stream(device)
        self._site = Site(self._stream._ordinal)
        self._graph: _core.Graph | None = None

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return self._stream.device

    @property
    def stream(self) -> Stream:
        """The stream that is recorded. Other libraries' work on it joins the graph."""
        return self._stream

    def __enter__(self) -> Self:
        if recording.stream is not None:
            raise CaptureError("this thread is already capturing a graph")
        self._graph, self._capture = None, _core.Capture(self._stream._core)
        recording.site, recording.stream = self._site, self._stream._core
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        recording.site = recording.stream = None
        self._graph = self._capture.end(kind is None)

    def replay(self, *, stream: StreamLike | None = None) -> None:
        """Runs the recorded work on what its arrays hold now.

        By default it runs on the current stream of the library that those arrays came from.
        """
        if self._graph is None:
            raise CaptureError("nothing has been captured in this graph")
        self._graph.launch(Call(self._site, stream).stream)

    def __reduce__(self) -> NoReturn:
        raise CaptureError("a graph holds addresses and cannot be pickled; capture it again")

    def __repr__(self) -> str:
        return f"Graph({self.device!r}, captured={self._graph is not None})"


def repeat_while(
    condition: ArrayLike, body: Callable[[Stream], object], *, stream: StreamLike | None = None
) -> None:
    """Repeats `body` while the one 32-bit integer in `condition` is not zero, testing before each round.

    In a capture `body` is called once and the device runs the loop. This package's calls inside `body`
    join the loop by themselves; other libraries must use the stream that `body` is given, and only then.
    """
    call = Call(choose_site(None, stream, condition), stream, condition)
    view = call.input(condition, "condition", (1,), ())
    if view.code not in ("i4", "u4"):
        raise ArrayTypeError("condition must hold a 32-bit integer")

    def one_round(inner: _core.Stream) -> None:
        given = Stream.__new__(Stream)
        given._ordinal, given._core = call.site.ordinal, inner
        outer = recording.site, recording.stream
        recording.site, recording.stream = call.site, inner
        try:
            body(given)
        finally:
            recording.site, recording.stream = outer

    view.repeat_while(call.stream, one_round)
