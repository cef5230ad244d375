"""Sampling, splatting and pooling."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from .._arguments import three
from .._volume.grids import Grids, expect_grids
from ..errors import ArgumentError, ArrayTypeError
from . import _operators

Mode = Literal["trilinear", "nearest", "quadratic"]


def expect_tensor(value: Any, name: str) -> Tensor:
    """A list with a tensor for each member is joined."""
    if isinstance(value, list | tuple) and value and all(isinstance(member, Tensor) for member in value):
        return torch.cat(list(value))
    if not isinstance(value, Tensor) or value.ndim == 0:
        raise ArrayTypeError(
            f"{name} must be a tensor of rows, or a list of them, not {type(value).__name__}"
        )
    return value


def _located(grid: Any, points: Any, offsets: Any) -> tuple[Tensor, Tensor | None]:
    flat = expect_tensor(points, "points")
    if flat is not points:
        if offsets is not None:
            raise ArgumentError("give either a list of points, or one tensor and offsets")
        members = len(grid) if expect_grids(grid, "grid")._is_batch else 1
        if len(points) != members:
            raise ArgumentError(f"the list has points for {len(points)} members, and the grid has {members}")
        offsets = [0, *itertools.accumulate(len(member) for member in points)]
    if flat.dtype in (torch.float16, torch.bfloat16):
        flat = flat.float()
    return flat, None if offsets is None else torch.as_tensor(offsets, device=flat.device)


def sample(
    grid: Grids, points: Any, features: Any, mode: Mode = "trilinear", *, offsets: Any = None
) -> Tensor:
    """The features at each point, where a missing voxel counts as zero. A batch's points are a list, or come with `offsets`."""
    serial = expect_grids(grid, "grid")._serial
    return _operators.sample(
        expect_tensor(features, "features"), *_located(grid, points, offsets), serial, mode
    )


def splat(
    grid: Grids,
    points: Any,
    values: Any,
    mode: Mode = "trilinear",
    *,
    offsets: Any = None,
    missing: Literal["drop"] | None = None,
) -> Tensor:
    """The transpose of `sample`. Weight on a missing voxel is an error, which it waits for, unless that is to be dropped."""
    if missing not in (None, "drop"):
        raise ArgumentError(f'missing must be None or "drop", not {missing!r}')
    if (
        isinstance(values, list | tuple)
        and isinstance(points, list | tuple)
        and [len(own) for own in values] != [len(own) for own in points]
    ):
        raise ArgumentError("each member must have as many values as points")
    where = *_located(grid, points, offsets), expect_grids(grid, "grid")._serial
    return _operators.splat(expect_tensor(values, "values"), *where, mode, missing == "drop", grid._rows)


def _window(fine: Grids, coarse: Grids, size: int | Sequence[int] | None) -> tuple[int, int, list[int]]:
    if isinstance(size, int):
        size = [size] * 3
    elif size is not None and not isinstance(size, list | tuple):
        size = three(size, "size")
    return expect_grids(fine, "a grid")._serial, expect_grids(coarse, "a grid")._serial, list(size or [])


def max_pool(grid: Grids, features: Any, target: Grids, size: int | Sequence[int] | None = None) -> Tensor:
    """For each voxel of a coarser grid, such as `grid.coarsen(2)`, the greatest of the voxels in its window, or -inf.

    The stride is the ratio of the voxels' sizes, and so by default is the window's `size`.
    """
    return _operators.pool(
        expect_tensor(features, "features"), *_window(grid, target, size), "max", target._rows
    )[0]


def avg_pool(
    grid: Grids,
    features: Any,
    target: Grids,
    size: int | Sequence[int] | None = None,
    *,
    active_only: bool = False,
) -> Tensor:
    """The mean, in which a missing voxel counts as zero, or with `active_only` not at all."""
    mode = "mean of active" if active_only else "mean"
    return _operators.pool(
        expect_tensor(features, "features"), *_window(grid, target, size), mode, target._rows
    )[0]


def upsample(grid: Grids, features: Any, target: Grids) -> Tensor:
    """For each voxel of a finer grid, the features of voxel `floor(ijk / stride)`, or zeros."""
    return _operators.unpool(
        expect_tensor(features, "features"), None, *_window(target, grid, None), "sum", target._rows
    )
