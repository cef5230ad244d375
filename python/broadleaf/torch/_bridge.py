"""Between an operator's tensors and numbers, and grids and arrays."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils.collate import default_collate_fn_map

from .. import _core
from .._array import Array
from .._call import Call, Site
from .._devices import CPU, core_device
from .._learning import KernelMap
from .._volume.batch import VolumeBatch
from .._volume.grids import Grids
from .._volume.operations import BY_SERIAL
from ..errors import ArgumentError, ArrayTypeError

_HALVES = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
_CODES = {
    torch.float32: "f4",
    torch.float64: "f8",
    torch.int32: "i4",
    torch.int64: "i8",
    **dict.fromkeys(_HALVES, "i2"),
}

default_collate_fn_map[Grids] = lambda grids, collate_fn_map=None: VolumeBatch.concatenate(list(grids))


def grid_of(serial: int) -> Grids:
    grid: Grids | None = BY_SERIAL.get(serial)
    if grid is None:
        raise ArgumentError("a grid is stale: it has been rebuilt, reserved or freed since the forward pass")
    return grid


def keep_alive(context: Any, *serials: int) -> None:
    """Until the backward pass. While compiling, they may be symbols."""
    context.grids = [BY_SERIAL.get(serial) for serial in serials if isinstance(serial, int)]


def _transforms_of(grid: Any) -> list[Any]:
    return list(grid.transforms) if grid._is_batch else [grid.transform]


def _stride_between(fine: Grids, coarse: Grids) -> list[int]:
    sizes = [
        [transform.voxel_size for transform in _transforms_of(grid)[:1]] or [[1] * 3]
        for grid in (fine, coarse)
    ]
    ratios = np.divide(sizes[1][0], sizes[0][0])
    if not np.allclose(ratios, np.maximum(ratios.round(), 1)):
        raise ArgumentError(
            f"the coarser grid's voxels must be a whole number of times as large, not {ratios.tolist()}"
        )
    return [int(ratio) for ratio in ratios.round()]


def map_of(fine: int, coarse: int, size: Sequence[int], stride: Sequence[int]) -> KernelMap:
    """One for each window, which the fine grid keeps. With no stride it is a pooling's, whose size may be absent too."""
    grid, other, key = grid_of(fine), grid_of(coarse), (coarse, tuple(size), tuple(stride))
    if key not in grid._derived:
        for old in [
            old for old in list(grid._derived) if isinstance(old[0], int) and old[0] not in BY_SERIAL
        ]:
            grid._derived.pop(old, None)
        step = stride or _stride_between(grid, other)
        made = grid._derived[key] = KernelMap(grid, other, size or step, step, centred=bool(stride))
        # Else a grid would keep itself alive through its own map.
        made._fine, made._coarse = weakref.proxy(grid), weakref.proxy(other)
    found: KernelMap = grid._derived[key]
    return found


class Bridge:
    """One operator's call, on PyTorch's current stream.

    Its arrays do not keep their tensors alive. PyTorch's allocator reuses memory in that stream's order, as it does for its own
    operators, so this only spares holding on to every tensor until the device is next waited for.
    """

    def __init__(self, features: Any, versions: Any, *serials: int) -> None:
        """It fails if a grid is no longer as `versions` noted it."""
        if features.dtype not in (torch.float32, torch.float64, *_HALVES):
            raise ArrayTypeError(f"features must be floats, not {features.dtype}")
        self._grid = grid_of(serials[0])
        self._ordinal = self._grid._site.ordinal
        self._kept: list[Any] = []
        stream = None if self._ordinal == CPU else torch.cuda.current_stream(self._ordinal).cuda_stream
        self.options: dict[str, Any] = {"half": _HALVES.get(features.dtype), "stream": stream}
        if versions is not None:
            self.watch(versions, serials, compares=True)

    def watch(self, versions: Any, serials: Sequence[int], compares: bool) -> None:
        for grid, noted in zip(map(grid_of, serials), versions[:, None], strict=True):
            call = Call(grid._site, self.options["stream"])
            _core.KernelMap.watch_version(
                call.stream, grid._core, call.view(self(noted, "features")), compares
            )

    def __call__(self, tensor: Any, name: str) -> Any:
        if tensor is None:
            return None
        if tensor.get_device() != self._ordinal:
            raise ArgumentError(f"the {name} are on {tensor.device}, but the grid is on {self._grid.device}")
        if tensor.dtype not in _CODES:
            raise ArrayTypeError(f"the {name} cannot be {tensor.dtype}")
        own = tensor.resolve_neg().contiguous()
        self._kept.append(own)
        view = _core.View.borrow(
            None, core_device(self._ordinal), own.data_ptr(), _CODES[own.dtype], own.shape, None, True
        )
        return Array(view, Site(self._ordinal))


def of_sums(dtype: Any) -> Any:
    return torch.float64 if dtype == torch.float64 else torch.float32
