"""Narrow-band level sets."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import index_rows, instance, real_number, whole_number
from ._array import on_host
from ._call import ArrayLike, Call, Resident, Site, choose_site
from ._devices import DeviceLike, StreamLike
from ._files import Path
from ._surface import Surface, results
from ._volume.batch import VolumeBatch
from ._volume.grids import Grids, expect_grids
from ._volume.jagged import is_listed, joined, taking_lists
from ._volume.options import CapacityOptions, point_arrays, room_if
from ._volume.status import Status
from ._volume.transform import Transform
from ._volume.volume import Volume
from .errors import ArgumentError, ArrayTypeError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class RayHits(NamedTuple):
    """Where each ray first passes the surface, in lengths of its direction, and the outward normal there.

    A miss has an infinite distance. As `out=`, a field that is `None` is not filled.
    """

    distances: Any = None
    normals: Any = None


class LevelSetOptions(CapacityOptions, total=False):
    origin: Sequence[float] | None
    rebuildable: bool
    name: str


def _options(
    voxel_size: float,
    half_width: float,
    is_batch: bool,
    /,
    *,
    origin: Sequence[float] | None = None,
    rebuildable: bool = False,
    name: str = "",
    **capacity: Unpack[CapacityOptions],
) -> _core.LevelSetOptions:
    if unknown := set(capacity) - set(LevelSetOptions.__annotations__):
        raise TypeError(
            f"unknown option {min(unknown)!r}: expected any of {', '.join(LevelSetOptions.__annotations__)}"
        )
    transform = Transform(
        real_number(voxel_size, "voxel_size"), (0, 0, 0) if origin is None else origin
    )._core
    sizes = room_if(rebuildable, **capacity)
    return _core.LevelSetOptions(
        is_batch, real_number(half_width, "half_width"), name, transform, capacity=sizes
    )


def _members_of(offsets: ArrayLike, rows: int, noun: str = "vertices") -> tuple[int, ArrayLike]:
    """Their number, and each row's."""
    starts = on_host(offsets)
    is_listed = starts.ndim == 1 and starts.size and starts.dtype.kind in "iu"
    if not (is_listed and starts[0] == 0 and starts[-1] == rows and np.all(starts[:-1] <= starts[1:])):
        raise ArgumentError(f"offsets must be integers that rise from 0 to the {rows} {noun}")
    return len(starts) - 1, np.repeat(np.arange(len(starts) - 1), np.diff(starts.astype("i8")))


def _in_world(call: Call, points: ArrayLike) -> ArrayLike:
    """A volume would take integers for voxel coordinates. Here, as on a surface, a list of them is taken for floats."""
    view = call.positions(points, "points", 3)
    if isinstance(points, list | tuple):
        return np.asarray(points, np.float64 if points else np.float32).reshape(-1, 3)
    if view.code[0] != "f" and view.shape[0]:
        raise ArrayTypeError(f"points must be world positions as floats, not {np.dtype(view.code)}")
    return points


def _particles(
    call: Call,
    points: ArrayLike,
    radius: ArrayLike,
    mask: ArrayLike | None,
    count: ArrayLike | None,
    offsets: ArrayLike | None,
    skip_invalid: bool,
) -> _core.Recipe:
    arrays = point_arrays(call, _in_world(call, points), mask, count, offsets, skip_invalid=skip_invalid)
    if isinstance(radius, numbers.Real):
        return _core.Recipe("particles", points=arrays, amount=float(radius))
    return _core.Recipe(
        "particles", points=arrays, radii=call.input(radius, "radius", arrays.positions.shape[:1])
    )


def _if_array(radius: ArrayLike) -> ArrayLike | None:
    return None if isinstance(radius, numbers.Real) else radius


class LevelSet(Resident):
    """Signed distances in a narrow band round a surface, negative inside. Beyond the band they are ± the background.

    `volume` is its float `Volume`, or for many a `VolumeBatch`. An operation gives a new level set, or with `out=`
    rebuilds a rebuildable one, and can then be captured. Operands must have one transform.
    """

    volume: Any

    def __init__(self, volume: Grids, *, stream: StreamLike | None = None) -> None:
        """Shares a volume whose class is `"level set"`. Any other float volume is converted, and gets its inside.

        Its background must then be the band's width, and stands for the voxels that have no distance.
        """
        self._hold(expect_grids(volume, "volume"), _core.LevelSet())
        if not self._band["is_level_set"]:
            self.volume = self._derive(_core.Recipe("distances", first=volume._core), None, stream).volume

    def _as_grids(self) -> Any:
        return self.volume

    def _hold(self, volume: Grids, core: _core.LevelSet) -> None:
        self.volume, self._core, self._site, self._band = volume, core, volume._site, core.band(volume._core)
        # What `rebuild` keeps from the first build.
        self._surface: Surface | None = None
        self._radius: ArrayLike | None = None

    @classmethod
    def _of(cls, grids: _core.Volume, is_batch: bool, site: Site, core: _core.LevelSet) -> LevelSet:
        level_set = cls.__new__(cls)
        level_set._hold((VolumeBatch if is_batch else Volume)(grids, site), core)
        return level_set

    @classmethod
    def _build(
        cls, call: Call, recipe: _core.Recipe, options: _core.LevelSetOptions, is_batch: bool
    ) -> LevelSet:
        core = _core.LevelSet()
        return cls._of(core.build(call.stream, recipe, options), is_batch, call.site.copy(), core)

    @classmethod
    def from_mesh(
        cls,
        vertices: ArrayLike,
        faces: ArrayLike,
        voxel_size: float,
        half_width: float = 3,
        *,
        offsets: ArrayLike | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[LevelSetOptions],
    ) -> LevelSet:
        """Exact distances within `half_width` voxels of a mesh, with the sign of `Surface`. Holes are closed.

        With `offsets` it is a batch, whose member m has the vertices from `offsets[m]` up to `offsets[m + 1]`. The
        options are those of `Volume.from_points`: `origin`, `name`, `rebuildable` and the capacity.
        """
        if offsets is None and is_listed(vertices):
            vertices, offsets = joined(vertices)
            if len(faces) != len(offsets) - 1:
                raise ArgumentError("with a list of vertices, faces must be a list of as many members")
            rows = [index_rows(own, "face", 3).astype(np.int64) for own in faces]
            if any(
                own.size and own.max() >= count for own, count in zip(rows, np.diff(offsets), strict=True)
            ):
                raise ArgumentError("with a list of vertices, each member's faces must index its own")
            faces = np.concatenate([own + first for own, first in zip(rows, offsets, strict=False)])
        settings = _options(voxel_size, half_width, offsets is not None, **options)
        members, groups = (None, None) if offsets is None else _members_of(offsets, len(vertices))
        Call(choose_site(device, stream, vertices), stream).stream.expect_kernels(is_for_level_set=True)
        surface = Surface(vertices, faces, groups=groups, device=device, stream=stream)
        if groups is not None and len(bare := np.setdiff1d(groups, groups[surface._faces[:, 0]])):
            raise ArgumentError(
                f"member {bare[0]} has vertices but no face; with offsets, faces count from the first vertex of all"
            )
        call = Call(surface._site, stream)
        call.refuse_detached(surface._differentiable)
        recipe = _core.Recipe("surface", surface._core, members)
        level_set = cls._build(call, recipe, settings, offsets is not None)
        level_set._surface = surface
        return level_set

    @classmethod
    @taking_lists
    def from_particles(
        cls,
        points: ArrayLike,
        radius: float | ArrayLike,
        voxel_size: float,
        half_width: float = 3,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        skip_invalid: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[LevelSetOptions],
    ) -> LevelSet:
        """The union of balls, of one radius or each of its own. The other arguments are as for a volume."""
        settings = _options(voxel_size, half_width, offsets is not None, **options)
        call = Call(
            choose_site(device, stream, points), stream, points, _if_array(radius), mask, count, offsets
        )
        recipe = _particles(call, points, radius, mask, count, offsets, skip_invalid)
        level_set = cls._build(call, recipe, settings, offsets is not None)
        level_set._radius = radius
        return level_set

    @classmethod
    def from_voxels(
        cls,
        voxels: ArrayLike,
        distances: ArrayLike,
        voxel_size: float,
        half_width: float = 3,
        *,
        origin: Sequence[float] | None = None,
        name: str = "",
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> LevelSet:
        """Stores distances that were computed elsewhere, for the voxels of a band without gaps."""
        site = choose_site(device, stream, voxels)
        rows = Call(site, stream, voxels, topology=True).input(voxels, "voxels", (None, 3))
        if rows.code[0] == "f" and rows.shape[0]:
            raise ArrayTypeError(f"voxels must be integer coordinates, not {np.dtype(rows.code)}")
        background = np.float32(real_number(half_width, "half_width") * real_number(voxel_size, "voxel_size"))
        given = Volume.from_points(
            voxels, voxel_size, origin=origin, background=background, name=name, device=device, stream=stream
        )
        given.store(voxels, distances, stream=stream)
        return cls(given, stream=stream)

    @taking_lists
    def rebuild(
        self,
        points: ArrayLike,
        radius: float | ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        skip_invalid: bool = False,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> None:
        """Builds again in place, from new vertices of its mesh or from new particles. It grows and overflows as a volume does."""
        if self._surface is not None and radius is None:
            if mask is not None or count is not None or skip_invalid:
                raise ArgumentError("skip_invalid, mask and count go with particles")
            groups = self._surface._groups
            if offsets is not None and (
                groups is None or not np.array_equal(_members_of(offsets, len(points))[1], groups)
            ):
                raise ArgumentError("a mesh keeps the offsets that it was made with")
            call = Call(self._site, stream, points)
            vertices = call.positions(points, "vertices", 3)
            if wait:
                self._surface._core.build(call.stream, vertices, True)
            else:
                self._surface._core.rebuild_without_waiting(call.stream, vertices)
            members = len(self.volume) if self.volume._is_batch else None
            recipe = _core.Recipe("surface", self._surface._core, members)
        else:
            radius = self._radius if radius is None else radius
            if radius is None:
                raise ArgumentError(
                    "this level set was not made from a mesh or particles; give particles and a radius"
                )
            call = Call(self._site, stream, points, _if_array(radius), mask, count, offsets)
            recipe = _particles(call, points, radius, mask, count, offsets, skip_invalid)
        self._core.rebuild(call.stream, self.volume._core, recipe, bool(wait))
        self.volume._renew()

    @property
    def voxel_size(self) -> float:
        """The edge of a voxel."""
        return float(self._band["voxel_size"])

    @property
    def half_width(self) -> float:
        """How many voxels the band reaches each way."""
        return float(self._band["half_width"])

    @property
    def capacity(self) -> Any:
        """Its volume's capacity."""
        return self.volume.capacity

    def _options_on(self, voxels: Transform | LevelSet, half_width: float) -> _core.LevelSetOptions:
        """The options of a result with its name and its members."""
        is_batch, name = self.volume._is_batch, next(iter(self.volume._core.names()), "")
        if isinstance(voxels, LevelSet):
            return _core.LevelSetOptions(is_batch, half_width, name, like=voxels.volume._core)
        return _core.LevelSetOptions(is_batch, half_width, name, voxels._core)

    def _derive(
        self,
        recipe: _core.Recipe,
        out: LevelSet | None,
        stream: StreamLike | None,
        half_width: float | None = None,
    ) -> LevelSet:
        call = Call(self._site, stream)
        if out is None:
            options = self._options_on(self, self.half_width if half_width is None else half_width)
            return self._build(call, recipe, options, self.volume._is_batch)
        instance(out, LevelSet, "out")._core.rebuild(call.stream, out.volume._core, recipe, True)
        out.volume._renew()
        return out

    def _combine(
        self, kind: str, other: LevelSet, out: LevelSet | None, stream: StreamLike | None
    ) -> LevelSet:
        recipe = _core.Recipe(
            kind, first=self.volume._core, second=instance(other, LevelSet, "other").volume._core
        )
        return self._derive(recipe, out, stream, min(self.half_width, other.half_width))

    def union(
        self, other: LevelSet, *, out: LevelSet | None = None, stream: StreamLike | None = None
    ) -> LevelSet:
        """What is in either. The result has the narrower of the two bands."""
        return self._combine("union", other, out, stream)

    def intersection(
        self, other: LevelSet, *, out: LevelSet | None = None, stream: StreamLike | None = None
    ) -> LevelSet:
        """What is in both."""
        return self._combine("intersection", other, out, stream)

    def difference(
        self, other: LevelSet, *, out: LevelSet | None = None, stream: StreamLike | None = None
    ) -> LevelSet:
        """What is in this one and not in `other`."""
        return self._combine("difference", other, out, stream)

    def offset(
        self, distance: float, *, out: LevelSet | None = None, stream: StreamLike | None = None
    ) -> LevelSet:
        """The surface moved outward, or inward if the distance is negative."""
        recipe = _core.Recipe("offset", first=self.volume._core, amount=real_number(distance, "distance"))
        return self._derive(recipe, out, stream)

    def smooth(
        self, iterations: int = 1, *, out: LevelSet | None = None, stream: StreamLike | None = None
    ) -> LevelSet:
        """Each iteration filters with the weights 1, 2 and 1 along each axis, and makes the values distances again."""
        recipe = _core.Recipe(
            "smooth", first=self.volume._core, amount=whole_number(iterations, "iterations")
        )
        return self._derive(recipe, out, stream)

    def redistance(
        self,
        half_width: float | None = None,
        *,
        out: LevelSet | None = None,
        stream: StreamLike | None = None,
    ) -> LevelSet:
        """The distances to the surface that the values give, whatever else they are, in a band of any width."""
        if half_width is not None and out is not None:
            raise ArgumentError("out has its own half width")
        width = None if half_width is None else real_number(half_width, "half_width")
        return self._derive(_core.Recipe("redistance", first=self.volume._core), out, stream, width)

    def resample(
        self,
        voxel_size: float | Transform | LevelSet,
        half_width: float | None = None,
        *,
        stream: StreamLike | None = None,
    ) -> LevelSet:
        """The exact distances to its mesh, on voxels of another size, on a transform, or on another level set's."""
        width = self.half_width if half_width is None else real_number(half_width, "half_width")
        if not isinstance(voxel_size, Transform | LevelSet):
            voxel_size = Transform(real_number(voxel_size, "voxel_size"))
        grids = self._core.resample(self._on(stream), self.volume._core, self._options_on(voxel_size, width))
        return self._of(grids, self.volume._is_batch, self._site.copy(), _core.LevelSet())

    @taking_lists
    def sample(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The trilinear distance at each world position. At any depth it has the right sign."""
        points = _in_world(Call(self._site, stream, points), points)
        return self.volume.sample(points, mask=mask, count=count, offsets=offsets, out=out, stream=stream)

    @partial(taking_lists, points="origins")
    def cast_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: float = math.inf,
        *,
        offsets: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        out: RayHits | None = None,
        stream: StreamLike | None = None,
    ) -> RayHits:
        """Where each ray first passes the surface, from either side.

        In a batch, `offsets` share the rays out among the members, or `groups` has each ray's. Only `groups` can be captured.
        """
        if groups is not None and not self.volume._is_batch:
            raise ArgumentError("groups go with a batch, and this is a single level set")
        call = Call(
            self._site,
            stream,
            origins,
            directions,
            groups,
            *(() if out is None else instance(out, RayHits, "out")),
        )
        starts, ways = call.positions(origins, "origins", 3), call.positions(directions, "directions", 3)
        if offsets is not None:
            if groups is not None:
                raise ArgumentError("give either offsets or groups")
            call.refuse_capture(
                "the rays' offsets are read on the host, so they cannot be captured; give groups"
            )
            count, groups = _members_of(offsets, starts.shape[0], "rays")
            if count != (expected := len(self.volume) if self.volume._is_batch else 1):
                raise ArgumentError(f"the offsets are for {count} members, and the level set has {expected}")
        members = call.optional(groups, "groups", starts.shape[:1])
        rays = _core.SurfaceQueries(starts, real_number(max_distance, "max_distance"), ways, members)
        code = "f8" if "f8" in (starts.code, ways.code) else "f4"
        found, views = results(call, RayHits, out, starts.shape[0], code)
        self._core.cast_rays(call.stream, self.volume._core, rays, views)
        return found

    def to_mesh(
        self, level: float = 0.0, *, dtype: DTypeLike | None = None, stream: StreamLike | None = None
    ) -> Any:
        """The welded `Mesh` at a distance within the band: closed, a manifold and facing outward. A batch gives a list."""
        return self.volume.to_mesh(level, dtype=dtype, stream=stream)

    def _measure(self, name: str, stream: StreamLike | None) -> Any:
        return self.volume._each(
            [own[name] for own in self._core.measures(self._on(stream), self.volume._core)]
        )

    def enclosed_volume(self, *, stream: StreamLike | None = None) -> Any:
        """Waits, and gives what its mesh encloses. A batch gives a list."""
        return self._measure("volume", stream)

    def area(self, *, stream: StreamLike | None = None) -> Any:
        """Waits, and gives the area of its mesh. A batch gives a list."""
        return self._measure("area", stream)

    def solid_voxels(self, *, stream: StreamLike | None = None) -> Any:
        """An index grid of the voxels that are inside, at any depth."""
        grids = self._core.solid_voxels(self._on(stream), self.volume._core, self.volume._is_batch)
        return type(self.volume)(grids, self._site.copy())

    def save(self, path: Path, *, codec: str = "none", stream: StreamLike | None = None) -> None:
        """Writes a `.vdb` or a `.nvdb` file. `LevelSet(load(path))` reads it."""
        self.volume.save(path, codec=codec, stream=stream)

    def status(self, *, stream: StreamLike | None = None) -> Status:
        """Waits, and says how the builds went."""
        status: Status = self.volume.status(stream=stream)
        return status

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears the sticky flags and the peak counts."""
        self.volume.reset_status(stream=stream)

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """See `Volume.reserve`."""
        self.volume.reserve(stream=stream, **capacity)

    def __reduce__(self) -> tuple[Any, ...]:
        radius = self._radius if _if_array(self._radius) is None else on_host(self._radius)
        return type(self), (self.volume,), {"_surface": self._surface, "_radius": radius}

    def __repr__(self) -> str:
        members = f"{len(self.volume)} members, " if self.volume._is_batch else ""
        return f"LevelSet({members}voxel_size={self.voxel_size}, half_width={self.half_width}, device={self.device!r})"
