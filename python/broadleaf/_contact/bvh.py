"""Trees over boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._arguments import instance, real_number, whole_number
from .._array import as_numpy
from .._call import ArrayLike, Call, Monitored, choose_site
from .._devices import DeviceLike, StreamLike
from .._pairs import PairList, Searches


@dataclass
class BuildStatus:
    """The invalid inputs that the last build skipped, and whether any build has since the reset.

    `retries` counts the searches without `out=` that had to grow their list and run again. `ever_stale` says that
    another library replayed a graph from before `reserve`.
    """

    skipped: int
    first_skipped: int | None
    ever_skipped: bool
    retries: int
    ever_stale: bool = False


class Tree(Monitored):
    """What `Bvh` and `CollisionMesh` share."""

    _searches: Searches
    _dimension: int

    @property
    def dimension(self) -> int:
        """2 or 3."""
        return self._dimension

    def status(self, *, stream: StreamLike | None = None) -> BuildStatus:
        """Waits, and says how the builds went."""
        on = self._on(stream)
        return BuildStatus(**self._core.status(on), retries=self._searches.retries(on))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier builds and searches."""
        self._core.reset_status(self._on(stream))
        self._searches.reset(self._on(stream))

    def validate(self, *, stream: StreamLike | None = None) -> None:
        """Waits, and checks that every parent is exactly the union of its children."""
        self._core.validate(self._on(stream))


class Bvh(Tree):
    """A bounding volume hierarchy over boxes, given as (n, 2) or (n, 3) lower and upper corners.

    Boxes of different `groups`, any `int32`, never meet. `count`, one integer that may live on the device,
    keeps only that many leading boxes. An inverted box is empty; a NaN raises, or in a graph shows in
    `status`. So does one in a query. Searches give (n, 2) `int32` in no particular order unless `sort` is set, and can be captured
    if they are given a `PairList` as `out`.
    """

    _core: _core.Bvh

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        count: ArrayLike | None = None,
        capacity: int = 0,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds where the boxes live, or on `device`, with room for at least `capacity` boxes."""
        self._site, self._searches, self._dimension = choose_site(device, stream, lower), Searches(), 0
        call, boxes = self._arrays(stream, lower, upper, groups, count)
        self._core = _core.Bvh(call.stream, boxes, whole_number(capacity, "capacity"))
        self._dimension, self._has_groups = boxes.lower.shape[1], groups is not None

    def _arrays(
        self,
        stream: StreamLike | None,
        first: ArrayLike,
        second: ArrayLike,
        groups: ArrayLike | None,
        count: ArrayLike | None,
        names: tuple[str, str] = ("lower", "upper"),
    ) -> tuple[Call, Any]:
        call = Call(self._site, stream, first, second, groups, count, topology=True)
        view = call.positions(first, names[0], self._dimension)
        rows, dimension = view.shape
        return call, _core.Boxes(
            lower=view,
            upper=call.positions(second, names[1], dimension),
            groups=call.optional(groups, "groups", (rows,)),
            count=call.optional(count, "count", (1,), ()),
        )

    @property
    def capacity(self) -> int:
        """The boxes that it has room for."""
        return self._core.capacity()

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the tree, boxes and all, to memory for this many boxes. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity"))

    def rebuild(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        count: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Replaces the boxes in place. A direct call grows the tree, unless a graph relies on it."""
        call, boxes = self._arrays(stream, lower, upper, groups, count)
        self._core.build(call.stream, boxes, True)

    def refit(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Moves the boxes of the last rebuild without sorting them. Searches stay exact, but may slow down."""
        call, boxes = self._arrays(stream, lower, upper, groups, None)
        self._core.build(call.stream, boxes, False)

    def self_pairs(
        self, *, out: PairList | None = None, sort: bool = False, stream: StreamLike | None = None
    ) -> Any:
        """Each pair of overlapping boxes once, the lower index first."""
        call = Call(self._site, stream)
        return self._searches.run(call, "self", out, sort, self._core.pairs, None)

    def pairs_with(
        self, other: Bvh, *, out: PairList | None = None, sort: bool = False, stream: StreamLike | None = None
    ) -> Any:
        """Each overlap of a box of this tree, which comes first, and a box of `other`."""
        instance(other, Bvh, "other")
        call = Call(self._site, stream)
        return self._searches.run(call, "other", out, sort, self._core.pairs, other._core)

    def query_boxes(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        out: PairList | None = None,
        sort: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each query, which comes first, with each box that it overlaps. Without `groups` it sees all."""
        call, boxes = self._arrays(stream, lower, upper, groups, None)
        return self._searches.run(call, "boxes", out, sort, self._core.query, boxes, None)

    def query_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        length: float = math.inf,
        *,
        groups: ArrayLike | None = None,
        out: PairList | None = None,
        sort: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each ray, which comes first, with each box that holds `origin + t * direction` for a `t <= length`."""
        call, rays = self._arrays(stream, origins, directions, groups, None, ("origins", "directions"))
        limit = real_number(length, "length")
        return self._searches.run(call, "rays", out, sort, self._core.query, rays, limit)

    def __reduce__(self) -> tuple[Any, ...]:
        boxes = self._core.boxes(self._on(None))
        corners, groups = (
            as_numpy(boxes["corners"]).astype("f8" if boxes["is_double"] else "f4"),
            as_numpy(boxes["groups"]),
        )
        lower, upper = corners[:, : self.dimension], corners[:, 3 : 3 + self.dimension]
        return self._pickled(
            lower=lower, upper=upper, groups=groups if self._has_groups else None, capacity=self.capacity
        )

    def __repr__(self) -> str:
        return f"Bvh({self.dimension}D, capacity={self.capacity}, device={self.device!r})"
