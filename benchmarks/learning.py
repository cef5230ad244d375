"""A 3 x 3 x 3 convolution, against gathering each voxel's neighbours and multiplying in PyTorch."""

from functools import partial
from typing import Any

import torch
from calls.rows import Bench
from harness import Table
from timing import Work, check
from workloads import scaled, scene

import broadleaf as bl
import broadleaf.torch as bt

DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float32": torch.float32}


def peak_mib(work: Work, device: str) -> float:
    """PyTorch's peak beyond what it holds already, and what our map takes."""
    bl.synchronize(device)
    torch.cuda.reset_peak_memory_stats()
    before, kept = torch.cuda.memory_allocated() + bl.allocated_bytes(device), work()
    peak = torch.cuda.max_memory_allocated() + bl.allocated_bytes(device)
    del kept
    return float(peak - before) / 2**20


def compare(bench: Bench, table: Table, grid: Any, channels: int, dtype: Any) -> None:
    """Each side finds the neighbours anew in each run."""
    layer: Any = bt.SparseConv3d(channels, channels, 3, bias=False, device=bench.device, dtype=dtype)
    features = torch.randn(
        grid.counts().voxels, channels, device=bench.device, dtype=dtype, requires_grad=True
    )
    pull, inputs = 0.01 * torch.randn_like(features), (features, layer.weight)

    def ours() -> Any:
        grid._derived.clear()
        return layer(grid, features)

    def theirs() -> Any:
        # A missing neighbour reads its voxel's own row of zeros, since one shared row would serialize the backward pass.
        indices, count = torch.from_dlpack(grid.neighbors()).flatten(1), len(features)
        indices = torch.where(
            indices < 0,
            torch.arange(count, 2 * count, device=indices.device, dtype=indices.dtype)[:, None],
            indices,
        )
        gathered = torch.cat([features, torch.zeros_like(features)]).index_select(0, indices.ravel())
        return gathered.reshape(count, -1) @ layer.weight.permute(2, 3, 4, 1, 0).reshape(-1, channels)

    def both_ways(forward: Any) -> Any:
        found = forward()
        return found, *torch.autograd.grad(found, inputs, pull)

    for found, expected in zip(both_ways(ours), both_ways(theirs), strict=True):
        check(
            (found.float() - expected).norm()
            < max(4 * torch.finfo(dtype).eps, 1e-4) * expected.float().norm(),
            "the results",
        )
    name = f"{grid.counts().voxels / 1e6:.2g}M voxels, {channels} channels"
    table.add(f"{name}: forward", bench.time_ms(ours), bench.time_ms(theirs))
    table.add(f"{name}: with the map at hand", bench.time_ms(partial(layer, grid, features)))
    table.add(
        f"{name}: forward and backward", *(bench.time_ms(partial(both_ways, way)) for way in (ours, theirs))
    )
    if bench.device != "cpu":
        grid._derived.clear()
        table.add(
            f"{name}: its peak, MiB",
            *(peak_mib(partial(both_ways, way), bench.device) for way in (ours, theirs)),
        )


def run(device: str) -> None:
    bench, dtypes = (
        Bench(device, 1 / 16 if device == "cpu" else 1),
        {"float32": torch.float32} if device == "cpu" else DTYPES,
    )
    table = Table("Convolution, ms: ours / gather and matmul", list(dtypes))
    vertices, _, faces = scene("armadillo-rollers")
    for channels, share in (32, 1), (128, 0.8):
        grid = bl.Volume.from_points(scaled(vertices, share * bench.across), 1, faces=faces, device=device)
        for dtype in dtypes.values():
            compare(bench, table, grid, channels, dtype)
    table.print()
