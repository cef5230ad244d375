"""The volume."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._arguments import whole_number
from .._array import Array, result
from .._call import ArrayLike, Call, Site, choose_site
from .._devices import CPU, DeviceLike, StreamLike, device_name
from .._files import Path
from ..errors import ArgumentError, BroadleafWarning
from .options import BuildOptions, CapacityOptions, build_options, point_arrays, room
from .status import LEVEL_FLAGS, Counts, Flags, Rebuilt, Status, make_status
from .transform import Transform
from .warp import alias_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Coord = tuple[int, int, int]


def _warn_of_invalid_input(status: Status) -> None:
    if status.skipped:
        message = f"{status.skipped} points were skipped for being non-finite or out of range"
        warnings.warn(message, BroadleafWarning, stacklevel=3)
    elif status.flags & Flags.INVALID_INPUT:
        warnings.warn(
            "count was outside the array of points, and was clamped", BroadleafWarning, stacklevel=3
        )


def _coord(values: Sequence[int], name: str) -> list[int]:
    if np.shape(values) != (3,):
        raise ArgumentError(f"{name} must be three integers, not {values!r}")
    return [whole_number(value, name, -(2**31), 2**31 - 1) for value in values]


class Volume:
    """A sparse volume on one device, whose memory is a NanoVDB grid.

    Wherever a method takes `points`, they are (n, 3): integers are voxel coordinates and floats are world
    positions. `mask` leaves points out, and `count`, one integer that may live on the device, keeps only
    that many leading points. A query returns `out` if it is given, and can then be captured in a graph.
    """

    def __init__(self, core: _core.Volume, site: Site) -> None:
        """Not for users: see `from_points`, `from_box` and `load`."""
        if not isinstance(core, _core.Volume):
            raise ArgumentError("make a volume with Volume.from_points, Volume.from_box or load")
        self._core, self._site = core, site
        self._name, self._grid_type, transform, self._value = core.identity()
        self._transform = Transform._wrap(transform)

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> Volume:
        """Builds a volume where `points` live, or on `device`. Invalid points are skipped with a warning.

        Keyword Args:
            origin, transform: The centre of voxel (0, 0, 0), or a whole `Transform`.
            tiles: Each point activates its tile of 8³ voxels.
            background, dtype: The tiles store values, which start as `background`: one number, or 3 or 4
                floats. Python's numbers give `int32` or `float32` unless `dtype` says otherwise.
            rebuildable: Reserves the first build's needs plus headroom, and grows as needed.
            max_voxels, max_leaves, max_lower_nodes, max_upper_nodes: Rebuildable, with this level fixed.
            grow: The given sizes are a start and not a limit.
            name: The grid's name.
        """
        settings = build_options(voxel_size, **options)
        call = Call(choose_site(device, stream, points), stream, points, mask, count)
        core = _core.Volume.from_points(call.stream, point_arrays(call, points, mask, count), settings)
        _warn_of_invalid_input(make_status(core.status(call.stream)))
        return cls(core, call.site)

    @classmethod
    def from_box(
        cls,
        lowest: Sequence[int],
        highest: Sequence[int],
        voxel_size: float | Sequence[float] | None = None,
        *,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> Volume:
        """Builds the voxels between two corners, both included. The options are those of `from_points`."""
        call, corners = (
            Call(choose_site(device, stream), stream),
            (_coord(lowest, "lowest"), _coord(highest, "highest")),
        )
        return cls(
            _core.Volume.from_box(call.stream, *corners, build_options(voxel_size, **options)), call.site
        )

    @classmethod
    def from_bytes(
        cls, grid: bytes, *, device: DeviceLike | None = None, stream: StreamLike | None = None
    ) -> Volume:
        """Checks and copies one NanoVDB grid, by default to the CPU."""
        call = Call(choose_site(device, stream), stream)
        return cls(_core.Volume.from_bytes(call.stream, bytes(memoryview(grid))), call.site)

    @classmethod
    def from_warp(cls, volume: Any, *, device: DeviceLike | None = None) -> Volume:
        """Copies a `warp.Volume`, by default to its own device."""
        if not hasattr(volume, "get_grid_info"):
            raise ArgumentError(f"expected a warp.Volume, not {type(volume).__name__}")
        return cls.from_bytes(volume.array().numpy(), device=volume.device if device is None else device)

    def to_warp(self) -> Any:
        """A `warp.Volume` over the same memory, whose kernel lookups see each rebuild.

        It keeps the memory alive. While it exists, this volume grows only by `reserve`, which detaches it.
        """
        return alias_of(self)

    def to_bytes(self, *, stream: StreamLike | None = None) -> bytes:
        """The NanoVDB grid without its spare capacity. The bytes are the same on every device."""
        return self._core.to_bytes(self._on(stream))

    def to(self, device: DeviceLike) -> Volume:
        """A copy, with the same capacity, on a device."""
        return restore(self.to_bytes(), self._core.room(), device)

    def save(self, path: Path, *, codec: str = "none", stream: StreamLike | None = None) -> None:
        """Writes a `.nvdb` file; `codec` is `"none"` or `"zip"`. A failure damages no existing file."""
        save_all(path, [self], codec=codec, stream=stream)

    def _on(self, stream: StreamLike | None) -> _core.Stream:
        return Call(self._site, stream).stream

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return device_name(self._site.ordinal)

    @property
    def name(self) -> str:
        """The grid's name."""
        return self._name

    @property
    def grid_type(self) -> str:
        """NanoVDB's name for what a voxel holds, such as `"OnIndex"`, `"float"` or `"Vec3f"`."""
        return self._grid_type

    @property
    def transform(self) -> Transform:
        """The map between index space and world space."""
        return self._transform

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
        return self._core.room()[0]

    @property
    def capacity(self) -> Counts:
        """The room that it has."""
        return Counts._make(self._core.room()[1])

    def grid(self) -> Array:
        """The NanoVDB grid in place, as bytes. While it is referenced, the volume does not grow by itself."""
        return Array(self._core.grid().held(), self._site)

    def rebuild(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        point_indices: ArrayLike | bool = False,
        carry_map: ArrayLike | bool = False,
        keep_values: bool = False,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> Rebuilt:
        """Replaces the topology in place.

        A direct call waits, and grows or raises `CapacityError`. In a capture, or with `wait=False`, input
        that does not fit leaves the volume as it was and shows in `status`.

        Args:
            point_indices: `True`, or an `int32` array, for each point's voxel index or -1.
            carry_map: `True`, or an `int32` array with an item for each voxel of the capacity, for each
                voxel's old index or -1.
            keep_values: Tiles that remain keep their values, and are not reset to the background.
        """
        indices_out = None if point_indices is False or point_indices is True else point_indices
        map_out = None if carry_map is False or carry_map is True else carry_map
        call = Call(self._site, stream, points, mask, count, indices_out, map_out)
        wanted = (
            point_indices is True
            if indices_out is None
            else call.output(indices_out, "point_indices", "i4", (None,)),
            carry_map is True if map_out is None else call.output(map_out, "carry_map", "i4", (None,)),
        )
        arrays = point_arrays(call, points, mask, count)
        raw, grew, indices, carried = self._core.rebuild(
            call.stream, arrays, wanted, bool(keep_values), bool(wait)
        )
        status = None if raw is None else make_status(raw)
        if status is not None and status.flags:
            _warn_of_invalid_input(status)
        return Rebuilt(
            status,
            grew,
            Array(indices, self._site) if indices and indices_out is None else indices_out,
            Array(carried, self._site) if carried and map_out is None else map_out,
        )

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """Moves the volume to memory of the capacity given as in `from_points`, and makes it rebuildable.

        Levels that are not given keep their room, or grow to hold the status's peak. Earlier graphs and
        aliases stay with the old memory: ours refuse to replay, and others raise the sticky `STALE`.
        """
        self._core.reserve(self._on(stream), room(**capacity))

    def status(self, *, stream: StreamLike | None = None) -> Status:
        """Waits, and says how the builds went."""
        return make_status(self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears the sticky flags and the peaks."""
        self._core.reset_status(self._on(stream))

    def counts(self, *, stream: StreamLike | None = None) -> Counts:
        """Waits, and gives the live counts."""
        return Counts._make(self._core.counts(self._on(stream)))

    def active_voxel_count(self, *, stream: StreamLike | None = None) -> int:
        """Waits, and counts the active voxels, those in a loaded grid's constant tiles too."""
        return self._core.active_voxel_count(self._on(stream))

    def bounding_box(self, *, stream: StreamLike | None = None) -> tuple[Coord, Coord] | None:
        """Waits, and gives the lowest and highest active coordinates, or `None` if it is empty."""
        corners = self._core.bounding_box(self._on(stream))
        return corners and (tuple(corners[0]), tuple(corners[1]))  # type: ignore[return-value]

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
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The `int32` index of each point's voxel, or -1."""
        call = Call(self._site, stream, points, mask, count, out)
        arrays = point_arrays(call, points, mask, count)
        indices, view = result(call, out, "i4", arrays[0].shape[:1])
        self._core.index_of(call.stream, arrays, view)
        return indices

    def _value_shape(self, rows: int) -> tuple[str, tuple[int, ...]]:
        if self._value is None:
            raise ArgumentError(f"the grid's type is {self.grid_type}, so it has no values; use index_of")
        code, components = self._value
        return code, (rows,) if components == 1 else (rows, components)

    def lookup(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The value of each point's voxel, or the background."""
        call = Call(self._site, stream, points, mask, count, out)
        arrays = point_arrays(call, points, mask, count)
        values, view = result(call, out, *self._value_shape(arrays[0].shape[0]))
        self._core.lookup(call.stream, arrays, view)
        return values

    def store(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Stores one value a point. One that misses the leaves raises the sticky `INVALID_INPUT`."""
        call = Call(self._site, stream, points, values, mask, count)
        arrays = point_arrays(call, points, mask, count)
        self._core.store(
            call.stream, arrays, call.input(values, "values", self._value_shape(arrays[0].shape[0])[1])
        )

    def _convert(
        self, positions: ArrayLike, to_world: bool, out: ArrayLike | None, stream: StreamLike | None
    ) -> Any:
        call = Call(self._site, stream, positions, out)
        source = call.input(positions, "positions", (None, 3))
        is_single = (source if out is None else call.view(out)).code == "f4"
        converted, view = result(call, out, "f4" if is_single else "f8", source.shape)
        self._core.convert(call.stream, source, view, to_world)
        return converted

    def world_to_index(
        self, positions: ArrayLike, *, out: ArrayLike | None = None, stream: StreamLike | None = None
    ) -> Any:
        """Positions in index space: `float32` if the input or `out` is, else `float64`."""
        return self._convert(positions, False, out, stream)

    def index_to_world(
        self, positions: ArrayLike, *, out: ArrayLike | None = None, stream: StreamLike | None = None
    ) -> Any:
        """World positions of voxels or index-space positions, typed as `world_to_index` is."""
        return self._convert(positions, True, out, stream)

    def __reduce__(self) -> tuple[Any, ...]:
        from .. import _pickles

        return _pickles.load_volume, (_pickles.VERSION, self.device, self.to_bytes(), self._core.room())

    def __repr__(self) -> str:
        # It never waits for a GPU, so that it is safe to print inside a capture.
        parts = [repr(self.name)] if self.name else []
        parts += [self.grid_type, f"device={self.device!r}", f"voxel_size={self.transform.voxel_size}"]
        if self.is_rebuildable:
            parts.append(f"capacity={self.capacity}")
        else:
            parts.append(f"voxels={self.capacity.voxels}, leaves={self.capacity.leaves}")
        return f"Volume({', '.join(parts)})"


def restore(grid: bytes, space: tuple[bool, Sequence[int], int], device: DeviceLike) -> Volume:
    volume, (is_rebuildable, sizes, fixed) = Volume.from_bytes(grid, device=device), space
    if is_rebuildable:
        volume._core.reserve(volume._on(None), (sizes, True))
    if is_rebuildable and fixed:
        limits = [size if fixed & level else None for size, level in zip(sizes, LEVEL_FLAGS, strict=True)]
        volume._core.reserve(volume._on(None), (limits, False))
    return volume


def load(
    path: Path, name: str | None = None, *, device: DeviceLike | None = None, stream: StreamLike | None = None
) -> Volume:
    """Reads the one grid of a `.nvdb` file, or the first of that name, by default to the CPU."""
    call = Call(choose_site(device, stream), stream)
    return Volume(_core.Volume.load(call.stream, path, name), call.site)


def load_all(
    path: Path, *, device: DeviceLike | None = None, stream: StreamLike | None = None
) -> list[Volume]:
    """Reads every grid of a `.nvdb` file."""
    call = Call(choose_site(device, stream), stream)
    return [Volume(core, Site(call.site.ordinal)) for core in _core.Volume.load_all(call.stream, path)]


def save_all(
    path: Path, volumes: Sequence[Volume], *, codec: str = "none", stream: StreamLike | None = None
) -> None:
    """Writes volumes of one device to one `.nvdb` file."""
    if not (isinstance(volumes, Sequence) and all(isinstance(volume, Volume) for volume in volumes)):
        raise ArgumentError(f"volumes must be a list of Volume, not {volumes!r}")
    call = Call(volumes[0]._site if volumes else Site(CPU), stream)
    _core.Volume.save_all(call.stream, [volume._core for volume in volumes], path, codec)
