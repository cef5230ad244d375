"""Voxelizing a Dask array. This needs the `dask` extra: `pip install "broadleaf[dask]"`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._volume.transform import Transform
from ._volume.volume import Volume
from .errors import ArgumentError, ArrayTypeError

try:
    import dask
    import dask.array
except ImportError as error:
    raise ImportError('broadleaf.dask needs Dask: pip install "broadleaf[dask]"') from error

__all__ = ["voxelize"]


def _build(points: Any, number: int, transform: Transform, skip_invalid: bool, device: str | None) -> bytes:
    """The voxels of a chunk, as a grid that any worker can load on any device."""
    try:
        volume = Volume.from_points(points, transform=transform, skip_invalid=skip_invalid, device=device)
    except ArgumentError as error:
        raise type(error)(f"in chunk {number}, {error}") from None
    return volume.to_bytes()


def _load(grid: bytes, device: str | None) -> Volume:
    # The size limit guards against other people's files, and these bytes are our own.
    return Volume.from_bytes(grid, max_bytes=sys.maxsize, device=device)


def _unite(first: bytes, second: bytes, device: str | None) -> bytes:
    return _load(first, device).union(_load(second, device)).to_bytes()


def voxelize(
    points: Any,
    voxel_size: float | Sequence[float] | None = None,
    *,
    origin: Sequence[float] | None = None,
    transform: Transform | None = None,
    skip_invalid: bool = False,
    device: str | None = None,
) -> Volume:
    """Computes the volume that `Volume.from_points` would give for an (n, 3) Dask array, on the CPU.

    Each chunk is built by a task of the current scheduler, and the results are joined in a tree of unions. So
    the points never gather in one place, and their number has no limit.

    Keyword Args:
        origin, transform: The centre of voxel (0, 0, 0), or a whole `Transform`.
        skip_invalid: Points that are not finite or are out of range are left out, and are no error.
        device: Where each worker computes. By default it builds where its chunk lives, and joins on the CPU.
    """
    if not isinstance(points, dask.array.Array):
        raise ArrayTypeError(f"points must be a Dask array, not {type(points).__name__}")
    if points.ndim != 2 or points.shape[1] != 3:
        raise ArgumentError(f"points must have shape (n, 3), not {points.shape}")
    transform = Volume.from_points(np.empty((0, 3)), voxel_size, origin=origin, transform=transform).transform
    rows = points if points.numblocks[1] == 1 else points.rechunk({1: -1})
    parts = [
        dask.delayed(_build)(chunk, number, transform, skip_invalid, device)
        for number, chunk in enumerate(rows.to_delayed().ravel())
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [dask.delayed(_unite)(*pair, device) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return _load(parts[0].compute(), None)
