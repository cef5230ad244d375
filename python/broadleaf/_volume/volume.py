"""The volume."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _core
from .._call import ArrayLike, Call, Site, choose_site
from .._devices import CPU, DeviceLike, StreamLike
from .._files import Path, size_limit
from .._pickle_format import VERSION, device_for, loader
from ..errors import ArgumentError
from .grids import Grids, StoredCapacity
from .options import BuildOptions, build_options, coord, dense_mask, dense_values, point_arrays
from .transform import Transform
from .warp import alias_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Coord = tuple[int, int, int]


class Volume(Grids):
    """A sparse volume on one device, whose memory is a NanoVDB grid. Most of its methods are those of `Grids`."""

    _is_batch = False

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        nearest_eight: bool = False,
        faces: ArrayLike | None = None,
        skip_invalid: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> Volume:
        """Builds a volume where `points` live, or on `device`. An invalid point raises.

        Keyword Args:
            nearest_eight: Each point activates the eight voxels that trilinear sampling there reads.
            faces: The points are the vertices of these triangles, which activate each voxel that they cut.
            skip_invalid: Points that are not finite or are out of range are left out, and counted in `status`.
            origin, transform: The centre of voxel (0, 0, 0), or a whole `Transform`.
            tiles: Each point activates its whole leaf of 8³ voxels, which Warp calls a tile.
            background, dtype: Whole leaves store values, which start as `background`: one number, or 3 or 4
                floats. Python's numbers give `int32` or `float32` unless `dtype` says otherwise.
            rebuildable: Reserves the first build's needs plus headroom, and grows as needed.
            max_voxels, max_leaves, max_lower_nodes, max_upper_nodes: Rebuildable, with this level fixed.
            grow: The given sizes are a start and not a limit.
            name, grid_class: The grid's name, and what its values mean, such as `"fog volume"`.
        """
        settings = build_options(voxel_size, **options)
        call = Call(choose_site(device, stream, points), stream, points, mask, count, faces, topology=True)
        arrays = point_arrays(
            call, points, mask, count, nearest_eight=nearest_eight, faces=faces, skip_invalid=skip_invalid
        )
        return cls(_core.Volume.from_points(call.stream, arrays, settings), call.site)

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
        call, settings = Call(choose_site(device, stream), stream), build_options(voxel_size, **options)
        low, high = coord(lowest, "lowest"), coord(highest, "highest")
        return cls(_core.Volume.from_box(call.stream, low, high, None, settings), call.site)

    @classmethod
    def from_mask(
        cls,
        mask: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        lowest: Sequence[int] = (0, 0, 0),
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> Volume:
        """Builds the voxels `lowest + (i, j, k)` whose entry in a 3D mask is not zero."""
        call = Call(choose_site(device, stream, mask), stream, mask, topology=True)
        low, high, flat, _ = dense_mask(call, mask, 3, lowest)
        settings = build_options(voxel_size, **options)
        return cls(_core.Volume.from_box(call.stream, low, high, flat, settings), call.site)

    @classmethod
    def from_dense(
        cls,
        values: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        lowest: Sequence[int] = (0, 0, 0),
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> Volume:
        """Builds a valued volume from (x, y, z) or (x, y, z, 3 or 4) values. `read_dense` gives them back."""
        call = Call(choose_site(device, stream, values), stream, values)
        low, high, valued = dense_values(call, values, 3, lowest, options)
        settings = build_options(voxel_size, **valued)
        volume = cls(_core.Volume.from_box(call.stream, low, high, None, settings), call.site)
        volume.write_dense(values, lowest=low, stream=stream)
        return volume

    @classmethod
    def from_bytes(
        cls,
        grid: bytes,
        *,
        max_bytes: int | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> Volume:
        """Checks and copies one NanoVDB grid, by default to the CPU. `max_bytes` is as in `load`."""
        call = Call(choose_site(device, stream), stream)
        return cls(
            _core.Volume.from_bytes(call.stream, bytes(memoryview(grid)), size_limit(max_bytes)), call.site
        )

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
        """The grid as a file holds it, with channels and no spare capacity. It is the same on every device."""
        return self._core.member_bytes(self._on(stream))[0]

    def to(self, device: DeviceLike) -> Volume:
        """A copy, with the same capacity, on a device."""
        return Volume.from_bytes(self.to_bytes(), device=device)._reserve_like(self._room())

    @property
    def name(self) -> str:
        """The grid's name."""
        return self._core.names()[0]

    @property
    def transform(self) -> Transform:
        """The map between index space and world space."""
        return Transform._wrap(self._core.transforms()[0])

    @property
    def stored_type(self) -> str:
        """The type that it was loaded from, such as `"Float8"` where `grid_type` is `"float"`."""
        return self._core.stored_type()

    @property
    def blind_data(self) -> dict[str, bytes]:
        """The arrays that it was loaded with that are not channels, by name. They are saved again."""
        return self._core.blind_data()

    def active_voxel_count(self, *, stream: StreamLike | None = None) -> int:
        """Waits, and counts the active voxels, those in a loaded grid's constant tiles too."""
        return self._core.active_voxel_count(self._on(stream))

    def bounding_box(self, *, stream: StreamLike | None = None) -> tuple[Coord, Coord] | None:
        """Waits, and gives the lowest and highest active coordinates, or `None` if it is empty."""
        corners = self._core.bounding_box(self._on(stream))
        return None if corners is None else (tuple(corners["min"]), tuple(corners["max"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return load_volume, (VERSION, self.device, self.to_bytes(), self._room())

    def __repr__(self) -> str:
        name = [repr(self.name)] if self.name else []
        return self._describe(
            *name, self.grid_type, f"device={self.device!r}", f"voxel_size={self.transform.voxel_size}"
        )


@loader
def load_volume(version: int, device: str, grid: bytes, room: StoredCapacity) -> Volume:
    return Volume.from_bytes(grid, device=device_for(version, device))._reserve_like(room)


def load(
    path: Path,
    name: str | None = None,
    *,
    max_bytes: int | None = None,
    device: DeviceLike | None = None,
    stream: StreamLike | None = None,
) -> Volume:
    """Reads the one grid of a `.nvdb` or `.vdb` file, or the first of that name, by default to the CPU.

    A file whose grids take more than `max_bytes` once decoded, by default 16 GiB, is a `FormatError`.
    """
    call = Call(choose_site(device, stream), stream)
    return Volume(_core.Volume.load(call.stream, path, name, size_limit(max_bytes)), call.site)


def load_all(
    path: Path,
    *,
    max_bytes: int | None = None,
    device: DeviceLike | None = None,
    stream: StreamLike | None = None,
) -> list[Volume]:
    """Reads every grid of a file. `max_bytes` is as in `load`, for them all together."""
    call = Call(choose_site(device, stream), stream)
    cores = _core.Volume.load_all(call.stream, path, size_limit(max_bytes))
    return [Volume(core, Site(call.site.ordinal)) for core in cores]


def save_all(
    path: Path, volumes: Sequence[Any], *, codec: str = "none", stream: StreamLike | None = None
) -> None:
    """Writes volumes or level sets of one device to one `.nvdb` or `.vdb` file."""
    if not (isinstance(volumes, Sequence) and all(hasattr(volume, "_as_grids") for volume in volumes)):
        raise ArgumentError(f"volumes must be a list of Volume, not {volumes!r}")
    volumes = [volume._as_grids() for volume in volumes]
    call = Call(volumes[0]._site if volumes else Site(CPU), stream)
    _core.Volume.save_all(call.stream, [volume._core for volume in volumes], path, codec)
