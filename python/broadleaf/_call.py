"""Choosing the device and stream of one call, and checking its arrays."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._devices import (
    CPU,
    DeviceLike,
    Stream,
    StreamLike,
    core_device,
    device_name,
    foreign_handle,
    parse_device,
)
from ._frameworks import HOST, LEGACY_STREAM, WARP, WITH_STREAMS, Framework, framework_of, is_host_copy
from ._pickle_format import VERSION, load_by_arguments
from .errors import ArgumentError, ArrayTypeError, CaptureError

ArrayLike: TypeAlias = Any
"""A NumPy array, a list, or any array with DLPack or the CUDA array interface."""


class Site:
    """Where an object lives, and the library that last gave it an array.

    A call that has no such array follows that library's current stream, so that `volume.status()`
    comes after the `graph.replay()` before it.
    """

    __slots__ = ("framework", "ordinal")

    def __init__(self, ordinal: int, framework: Framework = HOST) -> None:
        self.ordinal, self.framework = ordinal, framework

    def copy(self) -> Site:
        """For an object made from another, which goes on to follow its own arrays' library."""
        return Site(self.ordinal, self.framework)


class _Recording(threading.local):
    """The `Graph` that this thread is capturing, if any."""

    site: Site | None = None
    stream: _core.Stream | None = None


recording = _Recording()


def choose_site(device: DeviceLike | None, stream: StreamLike | None, *arrays: ArrayLike) -> Site:
    """For a new object: `device`, else that of our own `stream`, else that of the first array."""
    if device is not None:
        return Site(parse_device(device))
    if isinstance(stream, Stream):
        return Site(stream._ordinal)
    return Site(framework_of(arrays[0]).device_of(arrays[0]) if arrays else CPU)


def lent_stream(ordinal: int, handle: int) -> _core.Stream:
    return _core.Stream.lent(core_device(ordinal), handle)


def current_streams(ordinal: int) -> list[_core.Stream]:
    """The current stream of each library that is using the GPU."""
    started = [framework for framework in WITH_STREAMS if framework.is_started(ordinal)]
    return [lent_stream(ordinal, framework.current_stream(ordinal)) for framework in started]


def _given_stream(ordinal: int, stream: StreamLike) -> _core.Stream:
    if isinstance(stream, Stream):
        if stream._ordinal != ordinal:
            raise ArgumentError(
                f"the stream is on {stream.device}, but the work runs on {device_name(ordinal)}"
            )
        return stream._core
    return lent_stream(ordinal, foreign_handle(stream))


def _implied_stream(site: Site, handle: int | None) -> _core.Stream:
    """A capture by any library is joined. Work on another stream would run at once and be left out of it."""
    ordinal, own = site.ordinal, site.framework
    for framework in WITH_STREAMS:
        if framework is not own and framework.is_started(ordinal):
            other = framework.current_stream(ordinal)
            if other and (stream := lent_stream(ordinal, other)).is_capturing():
                return stream
    return lent_stream(ordinal, own.current_stream(ordinal) if handle is None else handle)


def _wrong_shape(view: _core.View, name: str, shapes: Sequence[Sequence[int | None]]) -> ArgumentError:
    expected = " or ".join(str(tuple(shape)).replace("None", "n") for shape in shapes)
    return ArgumentError(f"{name} must have shape {expected}, not {tuple(view.shape)}")


def _refuse_gradients(array: ArrayLike, name: str) -> None:
    if framework_of(array).records_gradients():
        raise ArgumentError(
            f"{name} has requires_grad=True, but no gradient flows through this call; detach it, or make the "
            "call where gradients are not recorded"
        )


def if_differentiable(*arrays: ArrayLike | None) -> ArrayLike | None:
    """The first array that requires gradients, for `Call.refuse_detached`."""
    return next((array for array in arrays if getattr(array, "requires_grad", False) is True), None)


class Call:
    """One call's stream: the given one, else our own capture's, else that of the arrays' library.

    A call says `topology=True` if it only builds a structure or finds indices. Only such a call takes arrays that
    require gradients, since any other's results would be cut off from them.
    """

    __slots__ = ("handle", "site", "stream", "topology")

    def __init__(
        self, site: Site, stream: StreamLike | None, *arrays: ArrayLike | None, topology: bool = False
    ) -> None:
        self.site, self.topology, ordinal = site, topology, site.ordinal
        pending: list[int] = []
        for array in arrays:
            if array is None:
                continue
            framework = framework_of(array)
            found = framework.device_of(array)
            if found == CPU:
                if framework is WARP and array.device.is_capturing:
                    raise CaptureError("Warp's CPU captures cannot record these calls; use bl.Graph('cpu')")
                continue
            if found != ordinal:
                raise ArgumentError(
                    f"an array is on {device_name(found)}, but the work runs on {device_name(ordinal)}"
                )
            handle = framework.stream_of(array, ordinal)
            if handle is not None:
                if not pending and framework.has_streams:
                    site.framework = framework
                pending.append(handle)

        if stream is not None:
            self.stream = _given_stream(ordinal, stream)
        elif (
            recording.stream is not None and recording.site is not None and recording.site.ordinal == ordinal
        ):
            self.stream = recording.stream
            if site.framework.has_streams:
                recording.site.framework = site.framework
        elif ordinal == CPU:
            self.stream = _core.Stream(core_device(CPU))
        else:
            self.stream = _implied_stream(site, pending[0] if pending else None)
        self.handle = self.stream.handle or LEGACY_STREAM
        for handle in pending:
            if (handle or LEGACY_STREAM) != self.handle:
                self._follow(lent_stream(ordinal, handle))

    def _follow(self, producer: _core.Stream) -> None:
        # A wait would join an outside stream to the capture, or be refused.
        if not (self.stream.is_capturing() or producer.is_capturing()):
            self.stream.wait_for(producer)

    def view(self, array: ArrayLike) -> _core.View:
        if not self.topology and getattr(array, "requires_grad", False) is True:
            _refuse_gradients(array, "an array")
        return framework_of(array).borrow(array, self.handle)

    def refuse_capture(self, reason: str) -> None:
        if self.stream.is_capturing():
            raise CaptureError(reason)

    def refuse_detached(self, source: ArrayLike | None) -> None:
        """For results that depend on `source`, from which a structure was built, if that required gradients."""
        if source is not None and not self.topology:
            _refuse_gradients(source, "the array that it was built from")

    def input(self, array: ArrayLike, name: str, *shapes: Sequence[int | None]) -> _core.View:
        """The array, which must have one of the shapes. In those `None` is any length."""
        if isinstance(array, (list, tuple)) and not array:
            array = np.empty([0, *(length or 0 for length in shapes[0][1:])], np.int32)
        if not self.topology and getattr(array, "requires_grad", False) is True:
            _refuse_gradients(array, name)
        framework = framework_of(array)
        view = framework.borrow(array, self.handle)
        is_numpys = framework is HOST and self.site.ordinal == CPU
        if is_numpys and self.stream.is_capturing() and is_host_copy(array, view):
            raise CaptureError(f"{name} had to be copied, so a replay would not see it change")
        for expected in shapes:
            if view.fits(expected):
                return view
        raise _wrong_shape(view, name, shapes)

    def positions(self, array: ArrayLike, name: str, dimension: int | None = None) -> _core.View:
        """Rows of two or three floats. A list of integers is taken for floats."""
        shapes = [(None, dimension)] if dimension else [(None, 3), (None, 2)]
        if isinstance(array, (list, tuple)) and array:
            self.input(array, name, *shapes)
            array = np.asarray(array, np.float64)
        return self.input(array, name, *shapes)

    def optional(
        self, array: ArrayLike | None, name: str, *shapes: Sequence[int | None]
    ) -> _core.View | None:
        return None if array is None else self.input(array, name, *shapes)

    def output(
        self, array: ArrayLike, name: str, code: str | None, shape: Sequence[int | None]
    ) -> _core.View:
        """The caller's array for a result, which must be exactly right: a converted copy would be lost."""
        if getattr(array, "requires_grad", False) is True:
            _refuse_gradients(array, name)
        view = framework_of(array).borrow_to_write(array, self.handle)
        if not view.fits(shape):
            raise _wrong_shape(view, name, [shape])
        if code is not None and view.code != code:
            raise ArrayTypeError(f"{name} must hold {np.dtype(code)}, not {np.dtype(view.code)}")
        if not view.writable:
            raise ArgumentError(f"{name} must be a writable array")
        return view


class Resident:
    """An object that lives on one device."""

    _site: Site

    def _on(self, stream: StreamLike | None) -> _core.Stream:
        return Call(self._site, stream).stream

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return device_name(self._site.ordinal)

    def __reduce__(self) -> tuple[Any, ...]:
        name = type(self).__name__
        raise ArgumentError(f"{name} does not pickle; pickle the arrays in it, or what it was made from")

    def _pickled(self, **arguments: Any) -> tuple[Any, ...]:
        """For an object that its constructor's arguments describe whole."""
        return load_by_arguments, (VERSION, self.device, type(self), arguments)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(device={self.device!r})"


class Monitored(Resident):
    """A structure with a status."""

    _core: Any

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier calls: its sticky flags, peaks and counts."""
        self._core.reset_status(self._on(stream))
