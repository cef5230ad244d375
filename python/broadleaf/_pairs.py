"""Lists of pairs, and running a search into one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from . import _core
from ._arguments import host_view, instance, whole_number
from ._array import Array
from ._call import Call, Monitored, choose_site
from ._devices import DeviceLike, StreamLike
from ._pickle_format import VERSION, device_for, loader
from .errors import ArgumentError


@dataclass
class PairStatus:
    """How the last search went (`found`, `overflowed`, the `skipped` queries), and all since the reset.

    `found` counts the pairs whether or not they fit. `ever_stale` says that another library replayed a
    graph from before `reserve`, and `retries` how often a direct search grew the list and ran again.
    """

    found: int
    peak: int
    overflowed: bool
    ever_overflowed: bool
    ever_stale: bool
    retries: int
    skipped: int = 0


class DeviceList(Monitored):
    """What a `PairList` shares with the other results whose length only the device knows."""

    def status(self, *, stream: StreamLike | None = None) -> PairStatus:
        """Waits, and says how the calls that filled it went."""
        return PairStatus(**self._core.status(self._on(stream)))

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the result to memory for this many items in all. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity", 0, 2**63))


Arrays = TypeVar("Arrays")


class ResultArrays(DeviceList, Generic[Arrays]):
    """Room for a result of several arrays, which grows and overflows as a `PairList` does."""

    _result: Callable[..., Arrays]

    def _wrap(self, views: dict[str, Any]) -> Arrays:
        return self._result(**{name: view and Array(view, self._site) for name, view in views.items()})

    def arrays(self, *, stream: StreamLike | None = None) -> Arrays:
        """Waits, and gives what is stored, in place. The next call that fills it overwrites that."""
        return self._wrap(self._core.arrays(self._on(stream)))

    @property
    def buffers(self) -> Arrays:
        """All of its room, for kernels. While this is referenced it does not grow."""
        return self._wrap({name: view and view.held() for name, view in self._core.arrays(None).items()})

    @property
    def capacity(self) -> int:
        """The items that it has room for in all."""
        views = self._core.arrays(None)
        return int(next(view for name, view in views.items() if name != "offsets").shape[0])


class PairList(DeviceList):
    """Room on a device for a search's pairs. Give it as `out=` to capture the search, or to save a copy.

    A direct search grows it as needed, unless `capacity` fixes it or a graph relies on it. In a graph,
    pairs that do not fit leave it empty, and `status` says how many there were; until that is read, `pairs`
    raises. With `count_only` it
    stores nothing.
    """

    _core: _core.PairList

    def __init__(
        self,
        capacity: int | None = None,
        *,
        count_only: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        if count_only and capacity is not None:
            raise ArgumentError("a list that only counts has no capacity")
        self._site = choose_site(device, stream)
        self._room = "counting" if count_only else "growing" if capacity is None else "fixed"
        self._core = _core.PairList(
            self._on(stream), self._room, whole_number(capacity or 0, "capacity", 0, 2**63)
        )

    @property
    def capacity(self) -> int:
        """The pairs that it has room for."""
        return self._core.buffer().shape[0]

    @property
    def buffer(self) -> Array:
        """All of its room, (capacity, 2) `int32`, for kernels. While this is referenced it does not grow."""
        return Array(self._core.buffer().held(), self._site)

    @property
    def count(self) -> Array:
        """One `int32` on the device: how many leading rows of `buffer` are pairs."""
        return Array(self._core.count(), self._site)

    def pairs(self, *, stream: StreamLike | None = None) -> Array:
        """Waits, and gives the stored pairs in place, as (n, 2) `int32`. The next search overwrites them."""
        return Array(self._core.pairs(self._on(stream), False), self._site)

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the list to memory of this capacity. Earlier graphs are then stale."""
        super().reserve(capacity, stream=stream)
        self._room = self._room.replace("counting", "fixed")

    def __reduce__(self) -> tuple[Any, ...]:
        return load_pair_list, (VERSION, self.device, self._room, self.capacity, self.pairs().numpy())

    def __repr__(self) -> str:
        return f"PairList({self._room}, capacity={self.capacity}, device={self.device!r})"


@loader
def load_pair_list(version: int, device: str, room: str, capacity: int, pairs: NDArray[Any]) -> PairList:
    restored = PairList(
        0 if room == "fixed" else None, count_only=room == "counting", device=device_for(version, device)
    )
    if room != "counting":
        restored.reserve(capacity)
        restored._core.write(restored._on(None), host_view(pairs))
    return restored


class Searches:
    """A structure's own lists, one for each kind of search, which keep the room that they have learned."""

    def __init__(self) -> None:
        self._lists: dict[str, _core.PairList] = {}

    def run(
        self,
        call: Call,
        kind: str,
        out: PairList | None,
        sort: bool,
        search: Callable[..., None],
        *arguments: Any,
    ) -> Any:
        """Calls `search(stream, *arguments, list)`. Returns `out`, or without one the pairs as a new array."""
        if out is not None:
            instance(out, PairList, "out")
            out._site.framework = call.site.framework
            search(call.stream, *arguments, out._core)
            if sort:
                out._core.sort(call.stream)
            return out
        call.refuse_capture("a result of the live size cannot be captured in a graph; give a PairList as out")
        # A list is taken out while it is in use, so a second thread makes its own and needs no lock.
        own = self._lists.pop(kind, None) or _core.PairList(call.stream, "growing", 0)
        try:
            search(call.stream, *arguments, own)
            if sort:
                own.sort(call.stream)
            return Array(own.pairs(call.stream, True), call.site)
        finally:
            self._lists[kind] = own

    def retries(self, stream: _core.Stream) -> int:
        return sum(own.status(stream)["retries"] for own in list(self._lists.values()))

    def reset(self, stream: _core.Stream) -> None:
        for own in list(self._lists.values()):
            own.reset_status(stream)
