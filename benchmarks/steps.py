"""Whole steps of a simulation, which is what a user times."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from calls.rows import Bench
from harness import Table, captured, median_ms, our_room
from timing import check
from warp_neighbors import Neighbors
from warp_steps import Sph, Transfer
from workloads import SCENES, Points, cube, in_cell_order, rng, scene

import broadleaf as bl

# A kernel of one's own is Rust, so our SPH step is a program. A machine without Cargo names a copy of it.
SPH_STEP = os.environ.get(
    "BROADLEAF_SPH_STEP", "cargo run --quiet --release --package broadleaf-user-kernels --example sph_step"
).split()


def transfer(table: Table, host: Points) -> None:
    points, values = wp.array(host, dtype=wp.vec3), wp.array(rng.random(len(host), np.float32))
    counts = bl.Volume.from_points(points, nearest_eight=True).counts()
    volume = bl.Volume.from_points(points, nearest_eight=True, **our_room(counts))
    channel, samples = wp.empty(2 * counts.voxels, dtype=float), wp.empty_like(values)
    peers = [Transfer(points, values, counts, merges) for merges in (False, True)]  # type: ignore[no-untyped-call]
    ours = captured(
        lambda: volume.rebuild(points, nearest_eight=True),
        lambda: volume.splat(points, values, out=channel, clear=True),
        lambda: volume.sample(points, channel, out=samples),
    )
    table.compare("Rebuild, splat and sample", ours, *(captured(peer.step) for peer in peers))
    check(
        all(np.allclose(peer.samples.numpy(), samples.numpy(), 1e-3, 1e-3) for peer in peers), "the samples"
    )


def sph(table: Table, host: Points, device: str) -> None:
    velocities = rng.random(host.shape, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.ply") for name in ("positions", "velocities", "forces")]
        bl.write_points(paths[0], host)
        bl.write_points(paths[1], velocities)
        ours = float(subprocess.check_output([*SPH_STEP, device, *paths], cwd=Path(__file__).parent))
        forces = bl.read_points(paths[2])
    points, moving = (wp.array(rows, dtype=wp.vec3) for rows in (host, velocities))
    peers = [Sph(points, moving, side) for side in Neighbors.sides(host)]  # type: ignore[no-untyped-call]
    table.add("Build, SPH densities and forces", ours, min(median_ms(captured(peer.step)) for peer in peers))
    check(all(np.allclose(peer.forces.numpy(), forces, 1e-3, 1e-3) for peer in peers), "the forces")


def contact_iteration(bench: Bench, table: Table, start: Any, end: Any, faces: Any) -> None:
    """The step along a Newton direction, and then the energy, the gradient and the Hessian part of the way there."""
    import ipctk

    dhat, ends = 1e-3, [bench.array(rows) for rows in (start, end)]
    contact = bl.Contact(bl.CollisionMesh(ends[0], faces=faces), dhat, 1)
    size = contact.max_step(*ends).size
    # In Fortran order, so that the peer's calls convert nothing.
    first, last, between = map(np.asfortranarray, (start, end, start + size / 2 * (end - start)))
    positions = bench.array(np.ascontiguousarray(between))
    contact.update(positions, swept=True)
    energy, gradient, hessian = bench.zeros(1, np.float64), contact.gradient(), contact.hessian()
    ipctk.set_num_threads(bl.devices()[0].processors)
    mesh, barrier = ipctk.CollisionMesh(first, bl.edges_of(faces), faces), ipctk.BarrierPotential(dhat, 1)
    candidates, collisions, broad_phase = ipctk.Candidates(), ipctk.NormalCollisions(), ipctk.LBVH()

    def ours() -> None:
        contact.max_step(*ends, wait=False)
        contact.update(positions, swept=True)
        contact.energy(out=energy)
        contact.gradient(out=gradient)
        contact.hessian(out=hessian)

    def theirs() -> Any:
        candidates.build(mesh, first, last, dhat / 2, broad_phase=broad_phase)
        step = candidates.compute_collision_free_stepsize(
            mesh, first, last, narrow_phase_ccd=ipctk.AdditiveCCD()
        )
        collisions.build(candidates, mesh, between, dhat)
        state = collisions, mesh, between
        return (
            step,
            barrier(*state),
            barrier.gradient(*state),
            barrier.hessian(*state, ipctk.PSDProjectionMethod.CLAMP),
        )

    table.add("One contact iteration", bench.time_ms(bench.captured(ours)), bench.time_ms(theirs))
    step, expected, *_ = theirs()
    check(
        abs(size / step - 1) < 0.01 and abs(energy.tolist()[0] / expected - 1) < 1e-9,
        "the step and the energy",
    )


def run(device: str) -> None:
    bench = Bench(device, 1 / 16 if device == "cpu" else 1)
    shuffled = cube(bench.count(1_000_000))
    table = Table(
        "Steps, graph replay, ms: ours / Warp", [bench.named(kind, 1_000_000) for kind in ("cube", "sorted")]
    )
    for points in shuffled, in_cell_order(shuffled):
        transfer(table, points)
        sph(table, points, device)
    table.print()
    table = Table("Steps, graph replay, ms: ours / IPC Toolkit", SCENES)
    for name in SCENES:
        contact_iteration(bench, table, *scene(name))
    table.print()
