"""Hash grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import host_view, instance, outputs, real_number, whole_number
from .._array import Array, as_numpy, on_host, result
from .._call import ArrayLike, Call, Monitored, choose_site, if_differentiable
from .._devices import DeviceLike, StreamLike
from .._pairs import PairList, Searches
from ..errors import ArgumentError
from .results import ImagePairs, NeighborLists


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


def _a_little_more(found: int) -> int:
    """With this room after the last such search, a steady simulation counts only once."""
    return min(found * 9 // 8, 2**31 - 1)


def _cells(periodic: ArrayLike, dimension: int) -> NDArray[np.float64]:
    """A cell's vectors, or those of each group's, as 3 x 3 matrices."""
    given = on_host(periodic if hasattr(periodic, "__dlpack__") else np.asarray(periodic), topology=True)
    if given.ndim not in (2, 3) or given.shape[-2:] != (dimension, dimension):
        raise ArgumentError(
            f"periodic must be one length or {dimension}, a {dimension} x {dimension} cell, or such a cell for each "
            f"group, and not of shape {given.shape}"
        )
    cells = np.zeros((*given.shape[:-2], 3, 3))
    cells[..., :dimension, :dimension] = given
    return cells


class HashGrid(Monitored):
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
        periodic: float | ArrayLike | None = None,
        capacity: int = 0,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds where `points` live, or on `device`. A point that is not finite raises.

        Args:
            mask, count, skip_invalid: Leave points out, as for a volume.
            groups: Any `int32` for each point, which sees only its own group.
            periodic: The box's length, for all axes or for each; or a matrix whose rows are a cell's vectors; or
                such a matrix for each group, numbered from 0. A length or a row of 0 leaves an axis open.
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
        self._cell_size, lengths, cells = real_number(cell_size, "cell_size"), [0.0] * 3, None
        if np.shape(periodic) in ((), (self._dimension,)):  # type: ignore[arg-type]
            given = np.broadcast_to(np.asarray(0 if periodic is None else periodic), self._dimension)
            if given.dtype == bool and given.any():
                raise ArgumentError(
                    "periodic must be the box's lengths, with 0 for an open axis, and not booleans"
                )
            lengths[: self._dimension] = [real_number(length, "periodic") for length in given]
        else:
            cells = _cells(periodic, self._dimension)
        options = _core.GridOptions(
            cell_size=self._cell_size,
            lengths=lengths,
            cells=None if cells is None else host_view(cells),
            capacity=whole_number(capacity, "capacity"),
        )
        self._core: _core.HashGrid = _core.HashGrid(call.stream, cloud, options)
        self._last_images = (0, 0.0), 0
        is_filled = mask is None and groups is None and count is None and (cells is None or cells.ndim == 2)
        volume = abs(np.linalg.det(np.diag(lengths) if cells is None else cells)) if is_filled else 0
        self._density = cloud.positions.shape[0] / float(volume) if volume else 0.0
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
        view = call.positions(points, "points", self._dimension)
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
        periodic: ArrayLike | None = None,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> None:
        """Replaces the points in place. A direct call grows the grid, unless a graph or a set relies on it.

        In a capture, or with `wait=False`, invalid points are skipped, and the next call that waits raises.
        `periodic` replaces the cells of a grid that was made with matrices. Such a call waits, and cannot be captured.
        """
        call = Call(self._site, stream, points, mask, groups, count, topology=True)
        cloud = self._cloud(call, points, mask, groups, count, skip_invalid)
        if periodic is not None and np.ndim(periodic) < 2:
            raise ArgumentError("a rebuild can change only cells that are matrices, such as np.diag(lengths)")
        cells = None if periodic is None else host_view(_cells(periodic, self._dimension))
        self._core.rebuild(call.stream, cloud, cells, bool(wait))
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
        kind = rows, reach
        if self._last_lists[0] == kind:
            lists._core.reserve(call.stream, _a_little_more(self._last_lists[1]))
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
        return self._searches.run(call, "pairs", out, False, self._core.pairs, reach, bool(sort))

    def image_pairs(
        self,
        radius: float | None = None,
        *,
        out: ImagePairs | None = None,
        sort: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each pair of periodic images within the radius once, as `Images`. A point may pair with its own images."""
        call, reach = Call(self._site, stream), self._radius(radius)
        if out is None:
            call.refuse_capture(
                "a result of the live size cannot be captured in a graph; give ImagePairs as out"
            )
        else:
            instance(out, ImagePairs, "out")
        found, kind = out or ImagePairs(device=self.device, stream=stream), (self.capacity, reach)
        found._site.framework = self._site.framework
        if out is None and self._last_images[0] == kind:
            found._core.reserve(call.stream, _a_little_more(self._last_images[1]))
        elif out is None:
            # Points that fill their cell evenly have about so many, and then need only one search.
            expected = 2 * np.pi / 3 * reach * reach * reach * self._density * self.capacity
            found._core.reserve(call.stream, _a_little_more(int(expected)) if 0 < expected < 2**24 else 0)
        self._core.image_pairs(call.stream, reach, bool(sort), found._core)
        if out is not None:
            return out
        images = found._wrap(found._core.arrays(call.stream))
        self._last_images = kind, len(images.pairs)
        return images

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
        """The (n, k) indices and distances of the nearest neighbours, padded with -1 and infinity.

        The radius may be infinite, and the time does not depend on the cell size.
        """
        given = outputs(out, "indices", "distances")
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

    def validate(self, *, stream: StreamLike | None = None) -> None:
        """Waits, and checks that each point is there once, in the bucket of its cell."""
        self._core.validate(self._on(stream))

    def _periods(self) -> NDArray[np.float64]:
        """Three lengths, a 3 x 3 cell, or one for each group."""
        return as_numpy(self._core.periods())

    def __reduce__(self) -> tuple[Any, ...]:
        rows, periods = as_numpy(self._core.points(self._on(None))), self._periods()
        kept = slice(self._dimension)
        return self._pickled(
            points=rows[:, : self._dimension].astype(self._code),
            mask=~np.isnan(rows[:, 3]),
            groups=np.nan_to_num(rows[:, 3]).astype(np.int32) if self._has_groups else None,
            cell_size=self._cell_size,
            periodic=periods[kept] if periods.ndim == 1 else periods[..., kept, kept],
            capacity=self.capacity,
        )

    def __repr__(self) -> str:
        return f"HashGrid({self._dimension}D, cell_size={self._cell_size}, capacity={self.capacity}, device={self.device!r})"


class HashGridSet:
    """Grids of one device, as flat arrays for one kernel in another language. They do not grow while it lives."""

    def __init__(self, grids: Sequence[HashGrid], *, stream: StreamLike | None = None) -> None:
        self._grids = tuple(grids)
        if not self._grids or not all(isinstance(grid, HashGrid) for grid in self._grids):
            raise ArgumentError(f"grids must be one or more HashGrid, not {grids!r}")
        if any(grid._periods().ndim > 1 for grid in self._grids):
            raise ArgumentError("the flat arrays cannot describe periodic cells that were given as matrices")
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
