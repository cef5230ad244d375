"""Batched builds and duals, against a loop of Warp builds."""

import itertools
from typing import Any

import numpy as np
import warp as wp
from harness import Table, captured, floor_ms, median_ms
from timing import check
from workloads import random128, shell64

import broadleaf as bl

WORKLOADS = {
    **{f"random128 x {count}": (random128, count) for count in (1, 4, 16, 64)},
    "shell64 x 64": (shell64, 64),
}
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)), np.int32)


def scratch_mib(batch: bl.VolumeBatch) -> float:
    """Dropped memory is freed at the next wait, so just after the call it is all still counted."""
    bl.synchronize(batch.device)
    before = bl.allocated_bytes(batch.device)
    dual = batch.dual()
    return (bl.allocated_bytes(batch.device) - before - len(dual.grid())) / 2**20


def compare(table: Table, members: list[Any]) -> None:
    flat, offsets = (
        wp.array(np.concatenate(members), dtype=wp.vec3i),
        wp.array(np.cumsum([0, *map(len, members)])),
    )
    batch = bl.VolumeBatch.from_points(flat, offsets=offsets)
    each = [wp.array(member, dtype=wp.vec3i) for member in members]
    padded = [
        wp.array((volume.voxels().numpy()[:, None] + CORNERS).reshape(-1, 3), dtype=wp.vec3i)
        for volume in batch
    ]

    def loop(arrays: list[Any]) -> list[Any]:
        return [wp.Volume.allocate_by_voxels(array, 1.0) for array in arrays]

    table.compare("Build", lambda: bl.VolumeBatch.from_points(flat, offsets=offsets), lambda: loop(each))
    table.compare("Dual, allocating", batch.dual, lambda: loop(padded))
    dual = batch.dual()
    table.add("Its floor", floor_ms(len(dual.grid()) + 96 * batch.counts().leaves, launches=5))
    table.add("Its result, MiB", len(dual.grid()) / 2**20)
    for ours, theirs in ((batch, each), (dual, padded)):
        check(
            np.array_equal(
                ours.voxels(), np.concatenate([volume.get_voxels().numpy() for volume in loop(theirs)])
            ),
            "voxels",
        )
    if flat.device.is_cuda:
        table.add("Its scratch, MiB", scratch_mib(batch))
        dual.reserve()
        table.add("Dual, graph replay", median_ms(captured(lambda: batch.dual(out=dual))))


def run(device: str) -> None:
    names = ["random128 x 4", "shell64 x 64"] if device == "cpu" else list(WORKLOADS)
    table = Table("Batches, ms: ours / a loop in Warp", names)
    for make, count in map(WORKLOADS.__getitem__, names):
        compare(table, [make() for _ in range(count)])
    table.print()
