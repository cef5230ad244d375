"""Collision meshes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import host_view, index_rows, real_number, vertex_groups
from .._array import Array, as_numpy, result
from .._call import ArrayLike, Call, Site, choose_site, if_differentiable
from .._core import MeshOptions
from .._devices import DeviceLike, StreamLike
from .._pairs import PairList, Searches
from ..errors import ArgumentError
from .bvh import Tree
from .filter import Filter, as_filter


@dataclass
class Step:
    """How far a mesh can move: a fraction from 0 to 1 that is never later than the first contact.

    `limiting_pair` is a type of pair and its two indices. `capped_pairs` counts the pairs that reached the
    iteration cap and were given the time reached. A mesh with groups also has `sizes`, on the device: each
    group's own step in order of id, which is 0 if it is parked or has failed.
    """

    size: float
    limiting_pair: tuple[str, int, int] | None
    capped_pairs: int
    sizes: Array | None = field(default=None, compare=False, repr=False)


@dataclass
class PendingStep:
    """The step of a mesh with groups, where it was not waited for. `sizes` is in place, for the kernels that follow."""

    sizes: Array


def step_of(named: dict[str, Any], site: Site) -> Step:
    return Step(**{**named, "sizes": named["sizes"] and Array(named["sizes"], site)})


def edges_of(faces: ArrayLike) -> NDArray[np.int32]:
    """The edges of triangles as (low, high), in the order of `ipctk.edges`."""
    return as_numpy(_core.edges_of(host_view(index_rows(faces, "face", 3))))


class CollisionMesh(Tree):
    """Vertices, edges and faces in 2D or 3D, whose connectivity is fixed and whose positions change.

    The types of pair are `"vv"`, `"ev"`, `"ee"`, `"fv"`, `"ef"` and `"ff"`, with the indices in the order of
    the letters; `"loose_vv"` and `"loose_ev"` have only vertices on no edge and edges on no face. Primitives
    that share a vertex index never make a pair. Searches return as those of `Bvh` do.
    """

    _core: _core.CollisionMesh

    def __init__(
        self,
        start: ArrayLike,
        end: ArrayLike | None = None,
        *,
        edges: ArrayLike | None = None,
        faces: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        radius: float = 0.0,
        filter: Filter | Callable[[int, int], bool] | None = None,
        pair_types: Sequence[str] | None = None,
        exact: bool = False,
        brute_force: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds where `start` lives, or on `device`, as `rebuild` does.

        Args:
            edges: All edges. By default they are `edges_of(faces)`.
            groups: Any `int32` for each vertex. Groups never meet, and each has a step of its own.
            pair_types: Builds only the trees that these need.
            exact: The `float64` boxes of ipctk's `BruteForce`, and not the `float32` ones of its `LBVH`.
            brute_force: Tests every pair and builds no trees. The answers are the same.
        """
        self._site, self._searches, self._dimension = choose_site(device, stream, start), Searches(), 0
        types = (
            None if pair_types is None else [pair_types] if isinstance(pair_types, str) else list(pair_types)
        )
        self._options: dict[str, Any] = {
            "edges": None if edges is None else index_rows(edges, "edge", 2),
            "faces": index_rows([] if faces is None else faces, "face", 3),
            "groups": vertex_groups(groups),
            "filter": None if filter is None else as_filter(filter),
            "pair_types": types,
            "exact": exact,
            "brute_force": brute_force,
        }
        call, motion = self._motion(stream, start, end, radius, mask)
        self._core = _core.CollisionMesh(call.stream, motion, self._core_options(types))
        self._vertex_count, self._dimension = motion.start.shape

    def _core_options(self, pair_types: list[str] | None) -> MeshOptions:
        given = self._options
        return MeshOptions(
            faces=host_view(given["faces"]),
            edges=None if given["edges"] is None else host_view(given["edges"]),
            groups=None if given["groups"] is None else host_view(given["groups"]),
            filter=None if given["filter"] is None else given["filter"]._core,
            pair_types=pair_types,
            exact=bool(given["exact"]),
            brute_force=bool(given["brute_force"]),
        )

    def _motion(
        self,
        stream: StreamLike | None,
        start: ArrayLike,
        end: ArrayLike | None,
        radius: float | None,
        mask: ArrayLike | None,
    ) -> tuple[Call, Any]:
        call = Call(self._site, stream, start, end, mask, topology=True)
        first = call.positions(start, "start", self._dimension)
        last = None if end is None else call.positions(end, "end", first.shape[1])
        self._differentiable = if_differentiable(start, end)
        return call, _core.Motion(
            first,
            end=last,
            radius=None if radius is None else real_number(radius, "radius"),
            mask=call.optional(mask, "mask", (None,)),
        )

    @property
    def edges(self) -> NDArray[np.int32]:
        """The edges, given or derived, in the order that pairs refer to."""
        return as_numpy(self._core.edges())

    @property
    def group_ids(self) -> NDArray[np.int32] | None:
        """The distinct ids in rising order, which is that of a mask and of results by group."""
        return None if self._options["groups"] is None else np.unique(self._options["groups"])

    @property
    def failed_groups(self) -> Array:
        """On the device, whether each group had a vertex that was not finite in the last build."""
        return Array(self._core.by_group()["failed"], self._site)

    def rebuild(
        self,
        start: ArrayLike,
        end: ArrayLike | None = None,
        *,
        radius: float | None = None,
        mask: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Takes new positions, which move in straight lines to `end`, and widens each box by `radius`.

        Without a radius, the last one stays. `mask` has an entry for each group, in order of id, and parks those whose
        entry is zero. A vertex that is not finite raises. In a graph it shows in `status`, and makes its group's step 0.
        """
        call, motion = self._motion(stream, start, end, radius, mask)
        self._core.build(call.stream, motion, True)

    def refit(
        self,
        start: ArrayLike,
        end: ArrayLike | None = None,
        *,
        radius: float | None = None,
        mask: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """`rebuild` without sorting. The answers are the same, but may come more slowly."""
        call, motion = self._motion(stream, start, end, radius, mask)
        self._core.build(call.stream, motion, False)

    def _search(
        self, pair_type: str | None, out: PairList | None, sort: bool, stream: StreamLike | None
    ) -> Any:
        call = Call(self._site, stream)
        return self._searches.run(call, str(pair_type), out, sort, self._core.search, pair_type)

    def candidates(
        self,
        pair_type: str,
        *,
        out: PairList | None = None,
        sort: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """The pairs whose swept and inflated boxes overlap."""
        if not isinstance(pair_type, str):
            raise ArgumentError(f"pair_type must be a name such as 'ee', not {pair_type!r}")
        return self._search(pair_type, out, sort, stream)

    def count_candidates(self, pair_type: str, *, stream: StreamLike | None = None) -> int:
        """The number of `candidates`, none of which is stored."""
        counter = PairList(count_only=True, device=self.device, stream=stream)
        self.candidates(pair_type, out=counter, stream=stream)
        return counter.status(stream=stream).found

    def intersections(
        self, *, out: PairList | None = None, sort: bool = False, stream: StreamLike | None = None
    ) -> Any:
        """The edges and faces, or in 2D the edges, that touch or cross at the start. The test is exact."""
        return self._search(None, out, sort, stream)

    def max_step(
        self, min_distance: float = 0.0, *, wait: bool = True, stream: StreamLike | None = None
    ) -> Any:
        """The largest `Step` that keeps all pairs more than `min_distance` apart, by additive CCD.

        The radius must be at least half that distance. In a capture, or with `wait=False`, it returns `None`:
        read `last_step` later, or `step_size` on the device. A mesh with groups then returns a `PendingStep`.
        """
        step = self._core.max_step(self._on(stream), real_number(min_distance, "min_distance"), bool(wait))
        if step is None:
            return None if self._options["groups"] is None else PendingStep(self.step_sizes)
        return step_of(step, self._site)

    def last_step(self, *, stream: StreamLike | None = None) -> Step:
        """Waits, and gives the result of the last `max_step` that ran, in a graph or not."""
        return step_of(self._core.last_step(self._on(stream)), self._site)

    @property
    def step_size(self) -> Array:
        """One `float64` on the device: the size of the last step, or 0 where `last_step` would raise."""
        return Array(self._core.step_size(), self._site)

    @property
    def step_sizes(self) -> Array:
        """In place on the device: the last step of each group. A mesh without groups has one."""
        return Array(self._core.by_group()["sizes"], self._site)

    def _measure(
        self,
        pair_type: str,
        pairs: ArrayLike,
        min_distance: float | None,
        out: ArrayLike | None,
        stream: StreamLike | None,
    ) -> Any:
        call = Call(self._site, stream, pairs, out)
        call.refuse_detached(self._differentiable)
        rows = call.input(pairs, "pairs", (None, 2))
        results, view = result(call, out, "f8", rows.shape[:1])
        self._core.measure(call.stream, pair_type, rows, min_distance, view)
        return results

    def distances(
        self,
        pair_type: str,
        pairs: ArrayLike,
        *,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The `float64` distance of each pair at the start, or NaN for an index out of range."""
        return self._measure(pair_type, pairs, None, out, stream)

    def times_of_impact(
        self,
        pair_type: str,
        pairs: ArrayLike,
        min_distance: float = 0.0,
        *,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each pair's time of impact, or infinity, as `distances` gives its distance."""
        return self._measure(pair_type, pairs, real_number(min_distance, "min_distance"), out, stream)

    def __reduce__(self) -> tuple[Any, ...]:
        motion = self._core.motion(self._on(None))
        paths, radius = as_numpy(motion["paths"]), motion["radius"]
        groups, mask, is_skipped = self._options["groups"], None, np.isnan(paths).any(axis=1)
        if groups is not None:
            mask = Array(self._core.by_group()["active"], self._site).numpy()
            is_skipped &= mask[np.unique(groups, return_inverse=True)[1]]
        if is_skipped.any():
            raise ArgumentError("a mesh whose last build skipped vertices cannot be pickled; rebuild it")
        start, end = paths[:, : self.dimension], paths[:, 3 : 3 + self.dimension]
        return self._pickled(start=start, end=end, radius=radius, mask=mask, **self._options)

    def __repr__(self) -> str:
        return f"CollisionMesh({self.dimension}D, vertices={self._vertex_count}, device={self.device!r})"


def max_step(start: ArrayLike, end: ArrayLike, *, min_distance: float = 0.0, **options: Any) -> Step:
    """One `CollisionMesh.max_step`, with that class's options. In a loop, keep a mesh and rebuild it."""
    stream = options.get("stream")
    Call(choose_site(options.get("device"), stream, start), stream).stream.expect_kernels(
        is_for_level_set=False
    )
    mesh = CollisionMesh(start, end, radius=real_number(min_distance, "min_distance") / 2, **options)
    step: Step = mesh.max_step(min_distance, stream=stream)
    return step
