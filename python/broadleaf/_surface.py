"""Closest points, inside tests and rays on triangle meshes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from . import _core
from ._arguments import host_view, index_rows, instance, real_number, vertex_groups
from ._array import as_numpy, result
from ._call import ArrayLike, Call, Monitored, choose_site, if_differentiable
from ._devices import DeviceLike, StreamLike
from .errors import ArgumentError


class Closest(NamedTuple):
    """Each query's closest point, its distance, the lowest face that has it, and the weights of that face's vertices.

    A miss has an infinite distance, face -1, and zeros. As `out=`, the fields that are `None` are not filled.
    """

    points: Any = None
    distances: Any = None
    faces: Any = None
    barycentric: Any = None


class Hits(NamedTuple):
    """Each ray's first hit, with misses and `out=` as in `Closest`.

    Distances are in lengths of the direction. A normal is on the side from which its face runs anticlockwise.
    """

    distances: Any = None
    faces: Any = None
    barycentric: Any = None
    normals: Any = None


Found = TypeVar("Found", bound=NamedTuple)


def results(
    call: Call, kind: Callable[..., Found], out: Found | None, rows: int, code: str
) -> tuple[Found, _core.SurfaceResults]:
    """What a query returns and the memory that it writes: the fields that `out` has, or else new arrays for all."""
    layouts = {"distances": (code, (rows,)), "faces": ("i4", (rows,))}
    found, views = {}, {}
    for name, given in (out or kind())._asdict().items():
        if out is None or given is not None:
            inner = "vectors" if name in ("points", "normals") else name
            found[name], views[inner] = result(call, given, *layouts.get(name, (code, (rows, 3))))
    return kind(**found), _core.SurfaceResults(is_double=code == "f8", **views)


@dataclass
class SurfaceStatus:
    """The vertices that were not finite in the last build, and whether any vertex or query has been since the reset."""

    skipped: int
    first_skipped: int | None
    ever_skipped: bool
    ever_invalid_query: bool


class Surface(Monitored):
    """A triangle mesh whose faces are fixed and whose vertices, (n, 3) `float32` or `float64`, may move.

    Results are `float64` if the vertices or the queries are. A query with `groups` sees only the faces of its group,
    and one with `out` can be captured. A vertex or query that is not finite raises, or in a graph shows in `status`.
    """

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds where the vertices live, or on `device`. `groups` is any `int32` for each vertex."""
        self._site = choose_site(device, stream, vertices)
        self._faces, self._groups = index_rows(faces, "face", 3), vertex_groups(groups)
        call = Call(self._site, stream, vertices, topology=True)
        ids = None if self._groups is None else host_view(self._groups)
        self._core: _core.Surface = _core.Surface(
            call.stream, call.positions(vertices, "vertices", 3), host_view(self._faces), ids
        )
        self._differentiable = if_differentiable(vertices)

    def _build(self, vertices: ArrayLike, stream: StreamLike | None, sorts: bool) -> None:
        call = Call(self._site, stream, vertices, topology=True)
        self._core.build(call.stream, call.positions(vertices, "vertices", 3), sorts)
        self._differentiable = if_differentiable(vertices)

    def rebuild(self, vertices: ArrayLike, *, stream: StreamLike | None = None) -> None:
        """Takes new positions, which it copies, and rebuilds its tree in place."""
        self._build(vertices, stream, True)

    def refit(self, vertices: ArrayLike, *, stream: StreamLike | None = None) -> None:
        """`rebuild` without sorting. The answers are the same, but come more slowly once the vertices have moved far."""
        self._build(vertices, stream, False)

    def _ask(
        self,
        call: Call,
        points: ArrayLike,
        directions: ArrayLike | None,
        max_distance: float,
        groups: ArrayLike | None,
    ) -> tuple[_core.SurfaceQueries, int, str]:
        """The queries, their number, and the type of their results."""
        call.refuse_detached(self._differentiable)
        first = call.positions(points, "points" if directions is None else "origins", 3)
        second = None if directions is None else call.positions(directions, "directions", 3)
        queries = _core.SurfaceQueries(
            points=first,
            directions=second,
            groups=call.optional(groups, "groups", first.shape[:1]),
            max_distance=real_number(max_distance, "max_distance"),
        )
        is_double = "f8" in (first.code, second and second.code) or self._core.is_double()
        return queries, first.shape[0], "f8" if is_double else "f4"

    def _find(
        self,
        kind: type[Found],
        arrays: tuple[ArrayLike, ArrayLike | None],
        max_distance: float,
        groups: ArrayLike | None,
        out: Found | None,
        stream: StreamLike | None,
    ) -> Found:
        call = Call(self._site, stream, *arrays, groups, *(() if out is None else instance(out, kind, "out")))
        queries, rows, code = self._ask(call, *arrays, max_distance, groups)
        found, views = results(call, kind, out, rows, code)
        self._core.find(call.stream, queries, views)
        return found

    def closest(
        self,
        points: ArrayLike,
        max_distance: float = math.inf,
        *,
        groups: ArrayLike | None = None,
        out: Closest | None = None,
        stream: StreamLike | None = None,
    ) -> Closest:
        """The closest point to each query, if it is at most `max_distance` away."""
        return self._find(Closest, (points, None), max_distance, groups, out, stream)

    def cast_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: float = math.inf,
        *,
        groups: ArrayLike | None = None,
        out: Hits | None = None,
        stream: StreamLike | None = None,
    ) -> Hits:
        """Each ray's first hit, from either side. No ray slips between faces that share an edge or a vertex."""
        return self._find(Hits, (origins, _given(directions)), max_distance, groups, out, stream)

    def _test(
        self,
        arrays: tuple[ArrayLike, ArrayLike | None],
        max_distance: float,
        groups: ArrayLike | None,
        out: ArrayLike | None,
        stream: StreamLike | None,
    ) -> Any:
        call = Call(self._site, stream, *arrays, groups, out, topology=True)
        queries, rows, _ = self._ask(call, *arrays, max_distance, groups)
        answers, view = result(call, out, "b1", (rows,))
        self._core.test(call.stream, queries, view)
        return answers

    def occluded(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: float = math.inf,
        *,
        groups: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Whether each ray hits anything."""
        return self._test((origins, _given(directions)), max_distance, groups, out, stream)

    def contains(
        self,
        points: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Whether each point's winding number is beyond a half, either way."""
        return self._test((points, None), math.inf, groups, out, stream)

    def _measure(
        self,
        points: ArrayLike,
        max_distance: float | None,
        groups: ArrayLike | None,
        out: ArrayLike | None,
        stream: StreamLike | None,
    ) -> Any:
        call = Call(self._site, stream, points, groups, out)
        queries, rows, code = self._ask(call, points, None, max_distance or 0.0, groups)
        numbers, view = result(call, out, code, (rows,))
        self._core.measure(call.stream, queries, max_distance is not None, view)
        return numbers

    def winding_number(
        self,
        points: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """1 inside a closed mesh that faces outward, 0 outside, and between them near a hole."""
        return self._measure(points, None, groups, out, stream)

    def signed_distance(
        self,
        points: ArrayLike,
        max_distance: float = math.inf,
        *,
        groups: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The distance, which is negative where `contains` is true, and infinite beyond `max_distance`."""
        return self._measure(points, real_number(max_distance, "max_distance"), groups, out, stream)

    def status(self, *, stream: StreamLike | None = None) -> SurfaceStatus:
        """Waits, and says what was not finite."""
        return SurfaceStatus(**self._core.status(self._on(stream)))

    def __reduce__(self) -> tuple[Any, ...]:
        vertices, code = (
            as_numpy(self._core.vertices(self._on(None))),
            "f8" if self._core.is_double() else "f4",
        )
        return self._pickled(vertices=vertices.astype(code), faces=self._faces, groups=self._groups)

    def __repr__(self) -> str:
        return f"Surface({len(self._faces)} faces, device={self.device!r})"


def _given(directions: ArrayLike) -> ArrayLike:
    if directions is None:
        raise ArgumentError("directions must be an array, not None")
    return directions
