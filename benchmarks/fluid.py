"""The first 100 steps of the bowl, against Warp's APIC example from the same particles."""

import gc
import math
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import warp as wp
from harness import Table, floor_ms, our_room, warp_room
from scipy.sparse import csr_matrix
from timing import check, figure
from warp.examples.fem import example_apic_fluid as example
from warp.optim.linear import cr, preconditioner

import broadleaf as bl

STEPS = 100
# The block has landed by then, so that there is something to solve.
SAMPLES = range(50, STEPS, 12)
# Its product of matrices has room for 27 terms a cell of capacity, and needs 64 a live cell.
WARP_ROOM = 1.02 * 64 / 27, 1.25, 1.25, 1.25


def used_mib() -> float:
    """All that the process holds on the GPU, once caches have been handed back."""
    gc.collect()
    wp.synchronize()
    bl.release_cached_memory(str(wp.get_device()))
    return float(-wp.get_device().free_memory / 2**20)


def mean_ms(step: Callable[[], object]) -> float:
    wp.synchronize()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
        wp.synchronize()
    return 1000 * (time.perf_counter() - start) / STEPS


def warp_example(size: float, **options: Any) -> Any:
    return example.Example(quiet=True, stage_path=None, voxel_size=size, **options)


def our_solves(fluid: bl.Fluid, size: float) -> tuple[float, float, dict[str, int]]:
    """Mean iterations, the mean residual over its start in the samples, and the least room that Warp needs."""
    residuals, peak = [], np.zeros(4, int)
    for step in range(STEPS):
        peak = np.maximum(peak, bl.Volume.from_points(fluid.positions, size).counts())
        status = fluid.advance()
        if step in SAMPLES:
            residuals += [solve.residual / solve.initial_residual for solve in fluid.solves()]
    check(status.unconverged == 0, "a solve did not converge")
    room = warp_room(map(math.ceil, peak * WARP_ROOM), 1)
    return status.total_iterations / STEPS, float(np.mean(residuals)), room


def warp_solves(size: float, room: dict[str, int]) -> tuple[float, float]:
    """The same two from a run outside a graph, where the solver's matrix can be read."""
    iterations: list[int] = []
    residuals: list[float] = []

    def solve(matrix: Any, b: Any, x: Any, **_: Any) -> None:
        options = {"tol": 1e-6, "maxiter": 1000, "check_every": 1, "use_graph": False}
        done = cr(matrix, b=b, x=x, M=preconditioner(matrix, "diag"), **options)[0]
        if len(iterations) in SAMPLES:
            ends, filled = matrix.offsets.numpy()[: matrix.nrow + 1], matrix.nnz_sync()
            parts = matrix.values[:filled].numpy().astype(float), matrix.columns[:filled].numpy(), ends
            left = b.numpy() - csr_matrix(parts, matrix.shape) @ x.numpy().astype(float)
            residuals.append(float(np.linalg.norm(left) / np.linalg.norm(b.numpy())))
        iterations.append(done)

    peer = warp_example(size, use_cuda_graph=False, **room)
    with mock.patch.object(example.fem_example_utils, "bsr_cg", solve):
        mean_ms(peer.step)
    return float(np.mean(iterations)), float(np.mean(residuals))


def compare(table: Table, size: float, device: str) -> str:
    start = warp_example(size, use_cuda_graph=False, grid_capacity_ratio=1).state_0.particle_q.numpy().copy()

    def ours(**options: Any) -> bl.Fluid:
        return bl.Fluid(start, size, collider=bl.Collider.bowl(10), device=device, **options)

    iterations, residual, room = our_solves(ours(method="nodal"), size)
    their_iterations, their_residual = warp_solves(size, room)

    ours().advance()
    before, default = used_mib(), ours()
    default_ms, default_mib = mean_ms(default.advance), used_mib() - before
    before, fluid = used_mib(), ours(method="nodal")
    our_ms, our_mib = mean_ms(fluid.advance), used_mib() - before
    before, peer = used_mib(), warp_example(size, **room)
    their_ms, their_mib = mean_ms(peer.step), used_mib() - before
    table.add("Step by default, ms", default_ms, their_ms)
    status = default.status()
    check(status.unconverged == 0 and status.removed == 0, "the default's solves")
    table.add("Its substeps a step", status.substeps / STEPS)
    table.add("Its iterations a substep", status.total_iterations / status.substeps)
    if device != "cpu":
        table.add("Its device memory, MiB", default_mib, their_mib)
    table.add("Step by Warp's method, ms", our_ms, their_ms)
    roomy = ours(method="nodal", **our_room(bl.Volume.from_points(start, size).counts(), 16))
    table.add("The same at 16x capacity", mean_ms(roomy.advance))
    # A particle's 60 bytes are read and written. A step has 19 launches, and each iteration two barriers, which
    # cost about as much as one.
    table.add("Its floor, ms", floor_ms(120 * len(start), launches=19 + round(2 * iterations)))
    if device != "cpu":
        table.add("Device memory, MiB", our_mib, their_mib)
    table.add("Iterations a step", iterations, their_iterations)
    table.add("Recomputed residual, millionths of its start", 1e6 * residual, 1e6 * their_residual)
    centres = [
        points.mean(0, dtype=float) for points in (fluid.positions.numpy(), peer.state_0.particle_q.numpy())
    ]
    check(peer.grid_status.numpy()[0] == 0, "Warp's grid overflowed")
    check(np.abs(centres[0] - centres[1]).max() < 0.1 * size + 0.01, "the centre of mass")
    energies = [
        np.square(speeds.numpy(), dtype=float).sum()
        for speeds in (fluid.velocities, peer.state_0.particle_qd)
    ]
    check(abs(energies[0] / energies[1] - 1) < 0.02, f"the kinetic energies, {energies}")
    return f"bowl-{size}: {len(start):,} particles, centres of mass {figure(np.abs(centres[0] - centres[1]).max())} apart"


def run(device: str) -> None:
    wp.set_module_options({"enable_backward": False}, module=example)
    sizes = [0.5] if device == "cpu" else [0.25, 0.125]
    # Its kernels are compiled and loaded here, and not while memory or time is measured.
    warp_example(2.0).step()
    table = Table("Fluid: ours / Warp", [f"bowl-{size}" for size in sizes])
    try:
        notes = [compare(table, size, device) for size in sizes]
    finally:
        table.print()
    print("", *notes, sep="\n")
