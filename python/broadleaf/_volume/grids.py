"""What a volume and a batch both are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._arguments import instance, real_number
from .._array import Array, result
from .._call import ArrayLike, Call, Monitored, Site
from .._devices import StreamLike
from .._files import Path
from ..errors import ArgumentError
from .channels import Channels
from .description import Description
from .isosurface import Isosurface
from .operations import Operations
from .options import LEVELS, CapacityOptions, point_arrays, room
from .rays import RayLists
from .sampling import Sampling
from .status import LEVEL_FLAGS, Counts, Rebuilt, Status, make_status

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

StoredCapacity = tuple[bool, Sequence[int], int]
"""As pickles store it: whether grids are rebuildable, their capacity, and the flags of the fixed levels."""

_PLAIN_REBUILD = _core.RebuildOptions()


class Grids(Operations, Sampling, Channels, Description, Monitored):
    """The methods that `Volume` and `VolumeBatch` share.

    Wherever one takes `points`, they are (n, 3): integers are voxel coordinates and floats are world
    positions. `mask` leaves points out, and `count`, one integer that may live on the device, keeps only that
    many leading points. A batch needs `offsets` instead: member m has the points from `offsets[m]` up to
    `offsets[m + 1]`. Or it takes a list with an array for each member. A query returns `out` if it is given, and can then be captured in a graph.
    """

    _is_batch: bool

    def __init__(self, core: _core.Volume, site: Site) -> None:
        """Not for users: see the class methods of `Volume` and `VolumeBatch`, and `load`."""
        if not isinstance(core, _core.Volume):
            raise ArgumentError(f"make one with a class method, such as {type(self).__name__}.from_points")
        super().__init__(core, site)
        identity = core.identity()
        self._member_count: int = identity["members"]
        self._grid_type = identity["grid_type"]
        self._value = identity["code"] and (identity["code"], identity["components"])

    def _room(self) -> StoredCapacity:
        return self.is_rebuildable, list(self.capacity), self._core.room()["fixed"]

    def _reserve_like(self, space: StoredCapacity) -> Self:
        is_rebuildable, sizes, fixed = space
        levels = dict(zip(LEVELS, sizes, strict=True))
        if is_rebuildable:
            self._core.reserve(self._on(None), room(grow=True, **levels))
        if is_rebuildable and fixed:
            limits = {
                name: levels[name] for name, flag in zip(LEVELS, LEVEL_FLAGS, strict=True) if fixed & flag
            }
            self._core.reserve(self._on(None), room(grow=False, **limits))
        self._renew()
        return self

    def _describe(self, *parts: str) -> str:
        # It never waits for a GPU, so that it is safe to print inside a capture.
        return f"{type(self).__name__}({', '.join(parts)}, capacity={self.capacity})"

    def save(self, path: Path, *, codec: str = "none", stream: StreamLike | None = None) -> None:
        """Writes a `.nvdb` file, with the channels, or valued grids to a `.vdb` file. A failure damages no existing file.

        `codec` is `"none"`, `"zip"` or `"blosc"`.
        """
        _core.Volume.save_all(self._on(stream), [self._core], path, codec)

    def to_mesh(
        self,
        level: float = 0.0,
        channel: ArrayLike | None = None,
        *,
        background: float | None = None,
        dtype: DTypeLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The closed, welded `Mesh` on which the values, or those of `channel`, are `level`. A batch gives a list.

        It faces the side that the background is on. A channel needs that as `background`, its value where there is
        no voxel. The vertices are `float32`, unless that would put them a thousandth of a voxel off.
        """
        return Isosurface(self, level, channel, background=background, dtype=dtype, stream=stream).to_mesh(
            stream=stream
        )

    @property
    def grid_type(self) -> str:
        """NanoVDB's name for what a voxel holds, such as `"OnIndex"`, `"float"` or `"Vec3f"`."""
        return self._grid_type

    @property
    def background(self) -> Any:
        """The value outside the volume, as a NumPy scalar or vector. `None` for an index grid."""
        if self._value is None:
            return None
        components = np.frombuffer(self._core.background(), self._value[0])
        return components[0] if len(components) == 1 else components

    @property
    def is_rebuildable(self) -> bool:
        """Whether it can be rebuilt. `reserve` makes any volume so."""
        return bool(self._core.room()["is_rebuildable"])

    @property
    def capacity(self) -> Counts:
        """The room that it has."""
        return Counts(**self._core.room()["capacity"])

    def grid(self) -> Array:
        """The NanoVDB grid in place, as bytes. While it is referenced, the volume does not grow by itself."""
        return Array(self._core.grid().held(), self._site)

    def rebuild(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        nearest_eight: bool = False,
        faces: ArrayLike | None = None,
        skip_invalid: bool = False,
        point_indices: ArrayLike | bool = False,
        carry_map: ArrayLike | bool = False,
        keep_values: bool = False,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> Rebuilt:
        """Replaces the topology in place, and lets go of any attached channels.

        A direct call waits, and grows or raises `CapacityError`; invalid input raises and changes nothing. In a
        capture, or with `wait=False`, input that does not fit leaves the volume as it was, and invalid points are
        skipped. Each call that waits then raises, until `status` is read.

        Args:
            point_indices: `True`, or an `int32` array, for each point's voxel index or -1.
            carry_map: `True`, or an `int32` array with an item for each voxel of the capacity, for each
                voxel's old index or -1.
            keep_values: Leaves that remain keep their values, and a level set its inside.
        """
        indices_out = None if point_indices is False or point_indices is True else point_indices
        map_out = None if carry_map is False or carry_map is True else carry_map
        call = Call(
            self._site, stream, points, mask, count, offsets, faces, indices_out, map_out, topology=True
        )
        options = _PLAIN_REBUILD
        if point_indices is not False or carry_map is not False or keep_values or not wait:
            options = _core.RebuildOptions(
                point_indices=None
                if indices_out is None
                else call.output(indices_out, "point_indices", "i4", (None,)),
                new_point_indices=point_indices is True,
                carry_map=None if map_out is None else call.output(map_out, "carry_map", "i4", (None,)),
                new_carry_map=carry_map is True,
                keep_values=bool(keep_values),
                wait=bool(wait),
            )
        arrays = point_arrays(call, points, mask, count, offsets, None, nearest_eight, faces, skip_invalid)
        rebuilt = self._core.rebuild(call.stream, arrays, options)
        self._renew()
        return Rebuilt(
            rebuilt["status"] and make_status(rebuilt["status"]),
            rebuilt["grew"],
            Array(rebuilt["point_indices"], self._site) if point_indices is True else indices_out,
            Array(rebuilt["carry_map"], self._site) if carry_map is True else map_out,
        )

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """Moves the volume to memory of the capacity given as in `from_points`, and makes it rebuildable.

        Levels that are not given keep their room, or grow to hold the status's peak. Earlier graphs and
        aliases stay with the old memory: ours refuse to replay, and others raise the sticky `STALE`.
        """
        self._core.reserve(self._on(stream), room(**capacity))
        self._renew()

    def status(self, *, stream: StreamLike | None = None) -> Status:
        """Waits, and says how the builds went."""
        return make_status(self._core.status(self._on(stream)))

    def counts(self, *, stream: StreamLike | None = None) -> Counts:
        """Waits, and gives the live counts."""
        return Counts(**self._core.counts(self._on(stream)))

    def validate(self, *, stream: StreamLike | None = None) -> None:
        """Waits, checks the whole grid, and raises `FormatError` at the first fault."""
        self._core.validate(self._on(stream))

    def _coords(self, of_leaves: bool, out: ArrayLike | None, stream: StreamLike | None) -> Any:
        call = Call(self._site, stream, out)
        if out is None:
            return Array(self._core.coords(call.stream, of_leaves), self._site)
        self._core.coords_into(call.stream, of_leaves, call.output(out, "out", "i4", (None, 3)))
        return out

    def voxels(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The voxels in index order, as (n, 3) `int32`. In a capture `out` must have the capacity's rows."""
        return self._coords(False, out, stream)

    def leaves(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The first voxel of each leaf, as `voxels` gives the voxels."""
        return self._coords(True, out, stream)

    def index_of(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The `int32` index of each point's voxel, or -1."""
        call = Call(self._site, stream, points, mask, count, offsets, out, topology=True)
        arrays = point_arrays(call, points, mask, count, offsets)
        indices, view = result(call, out, "i4", arrays.positions.shape[:1])
        self._core.index_of(call.stream, arrays, view)
        return indices

    def voxel_members(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The `int32` member of each voxel, in index order. Spare rows of `out` get -1."""
        call = Call(self._site, stream, out)
        members, view = result(call, out, "i4", (self._voxel_rows(call, out),))
        self._core.voxel_members(call.stream, view)
        return members

    def _along_rays(
        self,
        joins: bool,
        rays: tuple[ArrayLike, ArrayLike, float],
        offsets: ArrayLike | None,
        out: RayLists | None,
        stream: StreamLike | None,
    ) -> RayLists:
        call = Call(self._site, stream, *rays[:2], offsets, topology=True)
        origins = call.positions(rays[0], "origins", 3)
        directions = call.positions(rays[1], "directions", 3)
        if out is None:
            out = RayLists(_core.RayLists(call.stream, origins.shape[0]), self._site.copy())
        instance(out, RayLists, "out")
        starts = _core.Points(origins, offsets=call.optional(offsets, "offsets", (None,)))
        reach = real_number(rays[2], "max_distance")
        out._core.find(call.stream, self._core, starts, directions, reach, joins)
        return out

    def voxels_along_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: float = math.inf,
        *,
        offsets: ArrayLike | None = None,
        out: RayLists | None = None,
        stream: StreamLike | None = None,
    ) -> RayLists:
        """All the active voxels that each ray passes through, in order, with where it enters and leaves them."""
        return self._along_rays(False, (origins, directions, max_distance), offsets, out, stream)

    def segments_along_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: float = math.inf,
        *,
        offsets: ArrayLike | None = None,
        out: RayLists | None = None,
        stream: StreamLike | None = None,
    ) -> RayLists:
        """The same with each run of voxels that has no gap as one item."""
        return self._along_rays(True, (origins, directions, max_distance), offsets, out, stream)

    def lookup(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The value of each point's voxel, or the background. A point that is not finite gives NaN."""
        call = Call(self._site, stream, points, mask, count, offsets, out)
        arrays = point_arrays(call, points, mask, count, offsets)
        code, row = self._stored_format("use index_of")
        values, view = result(call, out, code, (arrays.positions.shape[0], *row))
        self._core.lookup(call.stream, arrays, view)
        return values

    def store(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Stores one value a point. It waits and raises if any has no leaf, or in a graph flags that."""
        call = Call(self._site, stream, points, values, mask, count, offsets)
        arrays = point_arrays(call, points, mask, count, offsets)
        shape = arrays.positions.shape[0], *self._stored_format("use index_of").shape
        self._core.store(call.stream, arrays, call.input(values, "values", shape))

    def _convert(
        self,
        positions: ArrayLike,
        offsets: ArrayLike | None,
        to_world: bool,
        out: ArrayLike | None,
        stream: StreamLike | None,
    ) -> Any:
        call = Call(self._site, stream, positions, offsets, out)
        source = call.input(positions, "positions", (None, 3))
        is_single = (source if out is None else call.view(out)).code == "f4"
        converted, view = result(call, out, "f4" if is_single else "f8", source.shape)
        points = _core.Points(source, offsets=call.optional(offsets, "offsets", (None,)))
        self._core.convert(call.stream, points, view, to_world)
        return converted

    def world_to_index(
        self,
        positions: ArrayLike,
        *,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Positions in index space: `float32` if the input or `out` is, else `float64`."""
        return self._convert(positions, offsets, False, out, stream)

    def index_to_world(
        self,
        positions: ArrayLike,
        *,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """World positions of voxels or index-space positions, typed as `world_to_index` is."""
        return self._convert(positions, offsets, True, out, stream)


def expect_grids(value: Any, name: str) -> Grids:
    if not isinstance(value, Grids):
        raise ArgumentError(f"{name} must be a Volume or a VolumeBatch, not {type(value).__name__}")
    return value
