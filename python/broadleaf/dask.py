"""Voxelizing a Dask array. This needs the `dask` extra: `pip install "broadleaf[dask]"`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._call import Call, choose_site
from ._volume.options import build_options, footprint, point_arrays
from ._volume.status import make_status
from ._volume.transform import Transform
from ._volume.volume import Volume
from .errors import ArgumentError, ArrayTypeError, BroadleafWarning

try:
    import dask
    import dask.array
except ImportError as error:
    raise ImportError('broadleaf.dask needs Dask: pip install "broadleaf[dask]"') from error

__all__ = ["voxelize"]


class _Part(NamedTuple):
    """The voxels of some chunks, as a grid that any worker can load on any device."""

    grid: bytes
    skipped: int

    def load(self, device: str | None) -> Volume:
        # The size limit guards against other people's files, and these bytes are our own.
        return Volume.from_bytes(self.grid, max_bytes=sys.maxsize, device=device)


def _build(points: Any, transform: Transform, device: str | None) -> _Part:
    # `Volume.from_points` would warn of skipped points on the worker, where nobody sees it.
    call = Call(choose_site(device, None, points), None, points, topology=True)
    arrays, options = point_arrays(call, points, None, None), build_options(None, transform=transform)
    core = _core.Volume.from_points(call.stream, arrays, footprint(call, False, None), options)
    return _Part(core.member_bytes(call.stream)[0], make_status(core.status(call.stream)).skipped)


def _unite(first: _Part, second: _Part, device: str | None) -> _Part:
    one, other = (part.load(device) for part in (first, second))
    return _Part(one.union(other).to_bytes(), first.skipped + second.skipped)


def voxelize(
    points: Any,
    voxel_size: float | Sequence[float] | None = None,
    *,
    origin: Sequence[float] | None = None,
    transform: Transform | None = None,
    device: str | None = None,
) -> Volume:
    """Computes the volume that `Volume.from_points` would give for an (n, 3) Dask array, on the CPU.

    Each chunk is built by a task of the current scheduler, and the results are joined in a tree of unions. So
    the points never gather in one place, and their number has no limit.

    Keyword Args:
        origin, transform: The centre of voxel (0, 0, 0), or a whole `Transform`.
        device: Where each worker computes. By default it builds where its chunk lives, and joins on the CPU.
    """
    if not isinstance(points, dask.array.Array):
        raise ArrayTypeError(f"points must be a Dask array, not {type(points).__name__}")
    if points.ndim != 2 or points.shape[1] != 3:
        raise ArgumentError(f"points must have shape (n, 3), not {points.shape}")
    transform = Volume.from_points(np.empty((0, 3)), voxel_size, origin=origin, transform=transform).transform
    rows = points if points.numblocks[1] == 1 else points.rechunk({1: -1})
    parts = [dask.delayed(_build)(chunk, transform, device) for chunk in rows.to_delayed().ravel()]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [dask.delayed(_unite)(*pair, device) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    whole: _Part = parts[0].compute()
    if whole.skipped:
        message = f"{whole.skipped} points were skipped for being non-finite or out of range"
        warnings.warn(message, BroadleafWarning, stacklevel=2)
    return whole.load(None)
