"""Neighbour search."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import real_number, whole_number
from ._array import Array, as_numpy, result
from ._call import ArrayLike, Call, Resident, choose_site, if_differentiable
from ._contact.bvh import positions
from ._devices import DeviceLike, StreamLike
from ._pairs import PairList, PairStatus, Searches
from ._pickle_format import VERSION, load_by_arguments
from .errors import ArgumentError


@dataclass
class GridStatus:
    """What the last build skipped or clamped, and whether any build has since the reset.

    `ever_lacked_rows` says that a graph has queried more of the grid's own points than its result has rows,
    and `ever_stale` that another library has replayed one from before `reserve`.
    """

    skipped: int
    count_was_clamped: bool
    ever_invalid: bool
    ever_lacked_rows: bool
    ever_stale: bool = False


class Neighbors(NamedTuple):
    """The neighbours of query q are `indices[offsets[q]:offsets[q + 1]]`. `distances` may be `None`."""

    offsets: Array
    indices: Array
    distances: Array | None


def _distance_bytes(dtype: DTypeLike | None) -> int:
    if dtype is None:
        return 0
    with contextlib.suppress(TypeError, ValueError):
        if np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype).itemsize
    raise ArgumentError(f"distances must be float32, float64 or None, not {dtype!r}")


class NeighborLists(Resident):
    """Room on a device for the lists of so many queries. Give it as `out=` to capture `HashGrid.lists`.

    It grows and overflows as a `PairList` does. `distances` is `float32`, `float64` or `None`, and `sort`
    sorts each list by index.
    """

    def __init__(
        self,
        queries: int,
        capacity: int | None = None,
        *,
        distances: DTypeLike | None = None,
        sort: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        self._site, width = choose_site(device, stream), _distance_bytes(distances)
        self._has_distances = distances is not None
        room = None if capacity is None else whole_number(capacity, "capacity", 0, 2**63)
        self._core = _core.NeighborLists(
            self._on(stream), whole_number(queries, "queries"), room, width, bool(sort)
        )

    def _wrap(self, views: dict[str, Any]) -> Neighbors:
        return Neighbors(**{name: view and Array(view, self._site) for name, view in views.items()})

    @property
    def buffers(self) -> Neighbors:
        """All of its room, for kernels. While this is referenced it does not grow."""
        return self._wrap({name: view and view.held() for name, view in self._core.arrays(None).items()})

    def neighbors(self, *, stream: StreamLike | None = None) -> Neighbors:
        """Waits, and gives the stored lists in place. The next search overwrites them."""
        return self._wrap(self._core.arrays(self._on(stream)))

    def status(self, *, stream: StreamLike | None = None) -> PairStatus:
        """Waits, and says how the searches went."""
        return PairStatus(**self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier searches."""
        self._core.reset_status(self._on(stream))

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the lists to memory for this many neighbours in all. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity", 0, 2**63))

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("this is room for results; pickle its neighbors() instead")

    def __repr__(self) -> str:
        offsets, indices, _ = self._wrap(self._core.arrays(None))
        return f"NeighborLists({offsets.shape[0] - 1}, capacity={indices.shape[0]}, device={self.device!r})"


class HashGrid(Resident):
    """(n, 2) or (n, 3) `float32` or `float64` points, sorted into cells for exact neighbour queries.

    A neighbour is at most `radius` away; the radius defaults to the cell size, and may be any other. A query
    is round the grid's own points, each not its own neighbour, or round the points `at`, which need `groups`
    if the grid has them. With `out` it can be captured in a graph.
    """

    def __init__(
        self,
        points: ArrayLike,
        cell_size: float,
        *,
        mask: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        count: ArrayLike | None = None,
        skip_invalid: bool = False,
        periodic: float | Sequence[float] | None = None,
        capacity: int = 0,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds where `points` live, or on `device`. A point that is not finite raises.

        Args:
            mask, count, skip_invalid: Leave points out, as for a volume.
            groups: Any `int32` for each point, which sees only its own group.
            periodic: The box's length, for all axes or for each; 0 leaves an axis open.
            capacity: Room for at least this many points.
        """
        self._site, self._searches, self._dimension = choose_site(device, stream, points), Searches(), 0
        call = Call(self._site, stream, points, mask, groups, count, topology=True)
        cloud = self._cloud(call, points, mask, groups, count, skip_invalid)
        self._dimension, self._code, self._has_groups = (
            cloud.positions.shape[1],
            "f8" if cloud.positions.code == "f8" else "f4",
            groups is not None,
        )
        if np.shape(periodic) not in ((), (self._dimension,)):  # type: ignore[arg-type]
            raise ArgumentError(f"periodic must be one length or {self._dimension}, not {periodic!r}")
        lengths = np.broadcast_to(np.asarray(0 if periodic is None else periodic), self._dimension)
        self._cell_size, self._periods = (
            real_number(cell_size, "cell_size"),
            [real_number(length, "periodic") for length in lengths],
        )
        self._core = _core.HashGrid(
            call.stream, cloud, self._cell_size, [*self._periods, 0.0][:3], whole_number(capacity, "capacity")
        )
        self._last_lists = (0, 0.0), 0
        self._differentiable = if_differentiable(points)

    def _cloud(
        self,
        call: Call,
        points: ArrayLike,
        mask: ArrayLike | None,
        groups: ArrayLike | None,
        count: ArrayLike | None,
        skip_invalid: bool = False,
    ) -> Any:
        view = positions(call, points, "points", self._dimension)
        rows = view.shape[:1]
        return _core.Points(
            view,
            mask=call.optional(mask, "mask", rows),
            groups=call.optional(groups, "groups", rows),
            count=call.optional(count, "count", (1,), ()),
            skip_invalid=bool(skip_invalid),
        )

    @property
    def cell_size(self) -> float:
        """The default radius."""
        return self._cell_size

    @property
    def capacity(self) -> int:
        """The points that it has room for."""
        return self._core.capacity()

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the grid, points and all, to memory for this many points. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity"))

    def rebuild(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        count: ArrayLike | None = None,
        skip_invalid: bool = False,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> None:
        """Replaces the points in place. A direct call grows the grid, unless a graph or a set relies on it.

        In a capture, or with `wait=False`, invalid points are skipped, and the next call that waits raises.
        """
        call = Call(self._site, stream, points, mask, groups, count, topology=True)
        self._core.rebuild(
            call.stream, self._cloud(call, points, mask, groups, count, skip_invalid), bool(wait)
        )
        self._differentiable = if_differentiable(points)

    def _query(
        self, call: Call, radius: float | None, at: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[Any, float, int]:
        call.refuse_detached(self._differentiable)
        if at is None and groups is not None:
            raise ArgumentError("the grid's own points have their groups already; groups goes with at")
        others = None if at is None else self._cloud(call, at, None, groups, None)
        rows = self._core.rows(call.stream) if others is None else others.positions.shape[0]
        return others, self._radius(radius), rows

    def _radius(self, radius: float | None) -> float:
        return self._cell_size if radius is None else real_number(radius, "radius")

    def counts(
        self,
        radius: float | None = None,
        *,
        at: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The `int32` number of neighbours of each query."""
        call = Call(self._site, stream, at, groups, out, topology=True)
        others, reach, rows = self._query(call, radius, at, groups)
        counts, view = result(call, out, "i4", (rows,))
        self._core.counts(call.stream, others, reach, view)
        return counts

    def lists(
        self,
        radius: float | None = None,
        *,
        at: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        distances: bool = False,
        sort: bool = False,
        out: NeighborLists | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each query's `Neighbors`, with distances in the grid's precision and sorted by index if asked."""
        call = Call(self._site, stream, at, groups, topology=not getattr(out, "_has_distances", distances))
        others, reach, rows = self._query(call, radius, at, groups)
        if out is not None and (distances or sort or not isinstance(out, NeighborLists)):
            raise ArgumentError(
                "out must be NeighborLists, which says itself whether it has distances and is sorted"
            )
        lists = out or NeighborLists(
            rows, distances=self._code if distances else None, sort=sort, device=self.device, stream=stream
        )
        lists._site.framework = self._site.framework
        if out is not None:
            self._core.lists(call.stream, others, reach, out._core)
            return out
        # With room for a little more than the last such search found, a steady simulation counts only once.
        kind = rows, reach
        if self._last_lists[0] == kind:
            lists._core.reserve(call.stream, min(self._last_lists[1] * 9 // 8, 2**31 - 1))
        self._core.lists(call.stream, others, reach, lists._core)
        neighbors = lists._wrap(lists._core.arrays(call.stream))
        self._last_lists = kind, len(neighbors.indices)
        return neighbors

    def pairs(
        self,
        radius: float | None = None,
        *,
        out: PairList | None = None,
        sort: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each pair of the grid's points once, the lower index first, as (n, 2) `int32`."""
        call, reach = Call(self._site, stream), self._radius(radius)
        return self._searches.run(
            call, "pairs", out, False, lambda pairs: self._core.pairs(call.stream, reach, bool(sort), pairs)
        )

    def nearest(
        self,
        k: int,
        radius: float | None = None,
        *,
        at: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> tuple[Any, Any]:
        """The (n, k) indices and distances of the nearest neighbours, padded with -1 and infinity."""
        if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
            raise ArgumentError("out must be a pair of arrays: the indices and the distances")
        given = (None, None) if out is None else out
        call, width = Call(self._site, stream, at, groups, *given), whole_number(k, "k", 1)
        others, reach, rows = self._query(call, radius, at, groups)
        (indices, first), (distances, second) = (
            result(call, given[0], "i4", (rows, width)),
            result(call, given[1], self._code, (rows, width)),
        )
        self._core.nearest(call.stream, others, reach, width, first, second)
        return indices, distances

    def order(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """A permutation that puts the points of a hash bucket together, and those that were left out last."""
        call = Call(self._site, stream, out)
        order, view = result(call, out, "i4", (self._core.rows(call.stream),))
        self._core.order(call.stream, view)
        return order

    def status(self, *, stream: StreamLike | None = None) -> GridStatus:
        """Waits, and says how builds and queries went."""
        return GridStatus(**self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier builds and queries."""
        self._core.reset_status(self._on(stream))

    def validate(self, *, stream: StreamLike | None = None) -> None:
        """Waits, and checks that each point is there once, in the bucket of its cell."""
        self._core.validate(self._on(stream))

    def __reduce__(self) -> tuple[Any, ...]:
        rows = as_numpy(self._core.points(self._on(None)))
        arguments = {
            "points": rows[:, : self._dimension].astype(self._code),
            "mask": ~np.isnan(rows[:, 3]),
            "groups": np.nan_to_num(rows[:, 3]).astype(np.int32) if self._has_groups else None,
            "cell_size": self._cell_size,
            "periodic": self._periods,
            "capacity": self.capacity,
        }
        return load_by_arguments, (VERSION, self.device, HashGrid, arguments)

    def __repr__(self) -> str:
        return f"HashGrid({self._dimension}D, cell_size={self._cell_size}, capacity={self.capacity}, device={self.device!r})"


class HashGridSet:
    """Grids of one device, as flat arrays for one kernel in another language. They do not grow while it lives."""

    def __init__(self, grids: Sequence[HashGrid], *, stream: StreamLike | None = None) -> None:
        self._grids = tuple(grids)
        if not self._grids or not all(isinstance(grid, HashGrid) for grid in self._grids):
            raise ArgumentError(f"grids must be one or more HashGrid, not {grids!r}")
        site = self._grids[0]._site
        self._table = Array(
            _core.HashGrid.table(Call(site, stream).stream, [grid._core for grid in self._grids]), site
        )

    @property
    def table(self) -> Array:
        """(grids, 12) `uint64`, which follows rebuilds, and keeps the grids' memory alive wherever it is shared.

        A row has the addresses of a grid's entries, its buckets' starts, its number of buckets and its entries'
        groups (or 0); its capacity; the bytes of an entry; and, as the bits of `float64`, the cells a unit of
        length and the period along each axis.
        """
        return self._table

    def __len__(self) -> int:
        return len(self._grids)

    def __getitem__(self, index: int) -> HashGrid:
        return self._grids[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return HashGridSet, (self._grids,)

    def __repr__(self) -> str:
        return f"HashGridSet({len(self)} grids, device={self.table.device!r})"
