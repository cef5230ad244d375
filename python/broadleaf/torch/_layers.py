"""Convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import three, whole_number
from .._learning import KernelMap
from .._volume.grids import Grids, expect_grids
from ..errors import ArgumentError, ArrayTypeError
from . import _operators
from ._functions import expect_tensor, rows_on, versions_of


class _Convolution(torch.nn.Module):
    _transposed: bool

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = (
            whole_number(in_channels, "in_channels", 1),
            whole_number(out_channels, "out_channels", 1),
        )
        self.kernel_size, self.stride = three(kernel_size, "kernel_size"), three(stride, "stride")
        channels = (
            (self.in_channels, self.out_channels)
            if self._transposed
            else (self.out_channels, self.in_channels)
        )
        self.weight = torch.nn.Parameter(
            torch.empty(*channels, *self.kernel_size, device=device, dtype=dtype)
        )
        self.bias = torch.nn.Parameter(self.weight.new_empty(self.out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws them as PyTorch's dense layer does."""
        bound = 1 / math.sqrt(self.weight[0].numel())
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    @torch.compiler.disable
    def output_grid(self, grid: Grids) -> Any:
        """The grid of the result where there is no `target`: with a stride, all that the input reaches, and else the same."""
        if self.stride == (1, 1, 1):
            return grid
        key = "reached", self.kernel_size, self.stride, self._transposed
        if expect_grids(grid, "grid")._can_change or key not in grid._derived:
            grid._derived[key] = KernelMap.output_grid(
                grid, self.kernel_size, self.stride, transposed=self._transposed
            )
        return grid._derived[key]

    def forward(self, grid: Grids, features: Any, target: Grids | None = None) -> Tensor:
        """From (voxels, in_channels) on `grid` to (voxels, out_channels) on `target`, or else on `output_grid(grid)`."""
        features = expect_tensor(features, "features")
        if features.ndim != 2 or features.shape[1] != self.in_channels:
            raise ArgumentError(
                f"features must have shape (n, {self.in_channels}), not {tuple(features.shape)}"
            )
        if torch.is_autocast_enabled(features.device.type) and features.dtype != torch.float64:
            features = features.to(torch.get_autocast_dtype(features.device.type))
        elif features.dtype != self.weight.dtype:
            raise ArrayTypeError(f"the features are {features.dtype}, and the weights {self.weight.dtype}")
        if target is None:
            target = grid if self.stride == (1, 1, 1) else self.output_grid(grid)
        ends = expect_grids(grid, "grid"), expect_grids(target, "target")
        rows = features.shape[0] if target is grid else rows_on(target)
        fine, coarse = ends[::-1] if self._transposed else ends
        return _operators.convolve(
            features,
            self.weight,
            self.bias,
            versions_of(features, fine, coarse),
            fine._serial,
            coarse._serial,
            list(self.stride),
            self._transposed,
            rows,
        )

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, stride={self.stride}"
        )


class SparseConv3d(_Convolution):
    """`Conv3d` with a padding of `(kernel_size - 1) // 2`, at the voxels of a grid. Its weight is (out, in, x, y, z)."""

    _transposed = False


class SparseConvTranspose3d(_Convolution):
    """The transpose of `SparseConv3d`, from a coarse grid to a fine one. Its weight is (in, out, x, y, z), as in `ConvTranspose3d`."""

    _transposed = True
