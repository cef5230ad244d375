"""Many volumes in one buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import whole_number
from .._array import as_numpy, on_host
from .._call import ArrayLike, Call, choose_site
from .._devices import DeviceLike, StreamLike
from .._files import Path, size_limit
from .._pickle_format import VERSION, device_for, loader
from ..errors import ArgumentError
from .grids import Grids, StoredCapacity
from .jagged import joined, joined_like, taking_lists
from .options import BuildOptions, build_options, coord, dense_mask, dense_values, point_arrays
from .transform import Transform
from .volume import Volume

if TYPE_CHECKING:
    from typing_extensions import Unpack


class VolumeBatch(Grids):
    """Volumes of one type, each a NanoVDB grid with its own transform, end to end in one buffer.

    They share one capacity and one status, and indices run on through the members. A slice, a list of
    members or a boolean mask gives a view that copies nothing; one index gives a copy as a `Volume`. Most
    methods are those of `Grids`.
    """

    _is_batch = True

    rebuild, index_of = taking_lists(Grids.rebuild), taking_lists(Grids.index_of)
    lookup, store = taking_lists(Grids.lookup), taking_lists(Grids.store)
    sample, sample_with_gradients = taking_lists(Grids.sample), taking_lists(Grids.sample_with_gradients)
    splat, neighbors = taking_lists(Grids.splat), taking_lists(Grids.neighbors)
    world_to_index = taking_lists(Grids.world_to_index, "positions")
    index_to_world = taking_lists(Grids.index_to_world, "positions")
    voxels_along_rays = taking_lists(Grids.voxels_along_rays, "origins")
    segments_along_rays = taking_lists(Grids.segments_along_rays, "origins")

    @classmethod
    def from_points(
        cls,
        points: ArrayLike | Sequence[ArrayLike],
        voxel_size: float | Sequence[float] | None = None,
        *,
        offsets: ArrayLike | None = None,
        transforms: Sequence[Transform] | None = None,
        mask: ArrayLike | None = None,
        nearest_eight: bool = False,
        faces: ArrayLike | None = None,
        skip_invalid: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> VolumeBatch:
        """Builds from a list of arrays, or from one with `offsets`; `mask` and `faces` go by all the points.

        `transforms` gives each member its own, as a `voxel_size` or an `origin` with a row for each does.
        The other options are those of `Volume.from_points`.
        """
        is_listed = offsets is None and isinstance(points, Sequence)
        if offsets is None and not is_listed:
            raise ArgumentError("give a list of arrays, or one array and offsets")
        site = choose_site(device, stream, *(points[:1] if is_listed else [points]))
        if is_listed:
            points, offsets = joined(points)
            mask = joined_like(mask, offsets, "mask")
        call = Call(site, stream, points, offsets, mask, faces, topology=True)
        arrays = point_arrays(call, points, mask, None, offsets, None, nearest_eight, faces, skip_invalid)
        members = max(arrays.offsets.shape[0] - 1, 0) if transforms is None and arrays.offsets else transforms
        settings = build_options(voxel_size, members, **options)
        return cls(_core.Volume.from_points(call.stream, arrays, settings), site)

    @classmethod
    def from_box(
        cls,
        members: int | Sequence[Transform],
        lowest: Sequence[int],
        highest: Sequence[int],
        voxel_size: float | Sequence[float] | None = None,
        *,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> VolumeBatch:
        """The same box in so many members, or in one for each transform."""
        each = members if isinstance(members, Sequence) else whole_number(members, "members", 0, 1 << 15)
        call, settings = Call(choose_site(device, stream), stream), build_options(voxel_size, each, **options)
        low, high = coord(lowest, "lowest"), coord(highest, "highest")
        return cls(_core.Volume.from_box(call.stream, low, high, None, settings), call.site)

    @classmethod
    def from_mask(
        cls,
        mask: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        lowest: Sequence[int] = (0, 0, 0),
        transforms: Sequence[Transform] | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> VolumeBatch:
        """`Volume.from_mask`, with a leading axis for the members."""
        call = Call(choose_site(device, stream, mask), stream, mask, topology=True)
        low, high, flat, shape = dense_mask(call, mask, 4, lowest)
        settings = build_options(voxel_size, shape[0] if transforms is None else transforms, **options)
        return cls(_core.Volume.from_box(call.stream, low, high, flat, settings), call.site)

    @classmethod
    def from_dense(
        cls,
        values: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        lowest: Sequence[int] = (0, 0, 0),
        transforms: Sequence[Transform] | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> VolumeBatch:
        """`Volume.from_dense`, with a leading axis for the members."""
        call = Call(choose_site(device, stream, values), stream, values)
        low, high, valued = dense_values(call, values, 4, lowest, options)
        settings = build_options(voxel_size, len(values) if transforms is None else transforms, **valued)
        batch = cls(_core.Volume.from_box(call.stream, low, high, None, settings), call.site)
        batch.write_dense(values, lowest=low, stream=stream)
        return batch

    @classmethod
    def concatenate(
        cls, parts: Sequence[Grids], *, device: DeviceLike | None = None, stream: StreamLike | None = None
    ) -> VolumeBatch:
        """Copies the members of volumes, batches and views, values and all, to a new batch of exact size."""
        if not (isinstance(parts, Sequence) and all(isinstance(part, Grids) for part in parts)):
            raise ArgumentError(f"parts must be a list of Volume or VolumeBatch, not {parts!r}")
        site = parts[0]._site.copy() if parts and device is None else choose_site(device, stream)
        return cls(_core.Volume.concatenate(Call(site, stream).stream, [part._core for part in parts]), site)

    @classmethod
    def load(
        cls,
        path: Path,
        *,
        max_bytes: int | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> VolumeBatch:
        """Reads every grid of a `.nvdb` file as a member. They need one type, background and set of channels."""
        call = Call(choose_site(device, stream), stream)
        return cls(_core.Volume.load_batch(call.stream, path, size_limit(max_bytes)), call.site)

    def compact(self, *, stream: StreamLike | None = None) -> VolumeBatch:
        """A copy of the members in a batch of their own, without spare capacity."""
        return self.concatenate([self], stream=stream)

    def to(self, device: DeviceLike) -> VolumeBatch:
        """A copy, with the same capacity, on a device."""
        return self._restore(self._core.member_bytes(self._on(None)), self._room(), device)

    @classmethod
    def _restore(cls, grids: Sequence[bytes], space: StoredCapacity, device: DeviceLike) -> VolumeBatch:
        batch = cls.concatenate([Volume.from_bytes(grid, device=device) for grid in grids], device=device)
        return batch._reserve_like(space)

    @property
    def names(self) -> list[str]:
        """Each member's name."""
        return self._core.names()

    @property
    def transforms(self) -> list[Transform]:
        """Each member's map between index space and world space."""
        return [Transform._wrap(transform) for transform in self._core.transforms()]

    def voxel_offsets(self, *, stream: StreamLike | None = None) -> NDArray[np.int32]:
        """Waits, and gives where each member's voxels start in arrays by voxel, and then their total."""
        return as_numpy(self._core.offsets(self._on(stream)))[:, 0].copy()

    def leaf_offsets(self, *, stream: StreamLike | None = None) -> NDArray[np.int32]:
        """`voxel_offsets` for the leaves."""
        return as_numpy(self._core.offsets(self._on(stream)))[:, 1].copy()

    def __len__(self) -> int:
        return self._member_count

    def __getitem__(self, members: int | slice | ArrayLike) -> Any:
        index = members if isinstance(members, slice | int) else on_host(members)
        chosen = np.arange(len(self))[index if isinstance(index, slice | int) or index.size else []]
        site = self._site.copy()
        if chosen.ndim == 0:
            return Volume(self._core.member(self._on(None), int(chosen)), site)
        view = VolumeBatch(self._core.select(self._on(None), chosen.ravel().tolist()), self._site)
        view._viewed = self
        self._views.add(view)
        return view

    def __iter__(self) -> Iterator[Volume]:
        return (self[member] for member in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        grids = self._core.member_bytes(self._on(None))
        return load_batch, (VERSION, self.device, grids, self._room())

    def __repr__(self) -> str:
        return self._describe(f"{len(self)} members", self.grid_type, f"device={self.device!r}")


@loader
def load_batch(version: int, device: str, grids: Sequence[bytes], room: StoredCapacity) -> VolumeBatch:
    return VolumeBatch._restore(grids, room, device_for(version, device))
