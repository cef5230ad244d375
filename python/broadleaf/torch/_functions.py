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


@torch.compiler.disable
def _live_rows(grid: Grids) -> int:
    return int(grid.counts().voxels)


def rows_on(grid: Grids) -> int:
    """The rows of a result. A view of a rebuildable batch has no capacity of its own."""
    return _live_rows(grid) if grid._can_change and grid._viewed is not None else grid._rows


def versions_of(like: Tensor, *grids: Grids) -> Tensor | None:
    """What holds a backward pass to these voxels, where a replay could replace them first."""
    if torch.is_grad_enabled() and (grids[0]._can_change or grids[-1]._can_change):
        return _operators.note_versions(like.detach(), [grid._serial for grid in grids])
    return None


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
    rows, where = expect_tensor(features, "features"), _located(expect_grids(grid, "grid"), points, offsets)
    return _operators.sample(rows, *where, versions_of(rows, grid), grid._serial, mode)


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
    rows, where = expect_tensor(values, "values"), _located(expect_grids(grid, "grid"), points, offsets)
    return _operators.splat(
        rows, *where, versions_of(rows, grid), grid._serial, mode, missing == "drop", rows_on(grid)
    )


def _window(
    features: Tensor, fine: Grids, coarse: Grids, size: int | Sequence[int] | None
) -> tuple[Tensor | None, int, int, list[int]]:
    if isinstance(size, int):
        size = [size] * 3
    elif size is not None and not isinstance(size, list | tuple):
        size = three(size, "size")
    versions = versions_of(features, expect_grids(fine, "a grid"), expect_grids(coarse, "a grid"))
    return versions, fine._serial, coarse._serial, list(size or [])


def max_pool(grid: Grids, features: Any, target: Grids, size: int | Sequence[int] | None = None) -> Tensor:
    """For each voxel of a coarser grid, such as `grid.coarsen(2)`, the greatest of the voxels in its window, or -inf.

    The stride is the ratio of the voxels' sizes, and so by default is the window's `size`.
    """
    rows = expect_tensor(features, "features")
    return _operators.pool(rows, *_window(rows, grid, target, size), "max", rows_on(target))[0]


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
    rows = expect_tensor(features, "features")
    return _operators.pool(rows, *_window(rows, grid, target, size), mode, rows_on(target))[0]


def upsample(grid: Grids, features: Any, target: Grids) -> Tensor:
    """For each voxel of a finer grid, the features of voxel `floor(ijk / stride)`, or zeros."""
    rows = expect_tensor(features, "features")
    return _operators.unpool(rows, None, *_window(rows, target, grid, None), "sum", rows_on(target))
