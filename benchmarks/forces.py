"""One Newton iteration's contact forces, against IPC Toolkit on all of this machine's cores."""

from typing import Any

import numpy as np
from calls.rows import Bench
from harness import Table
from timing import check
from workloads import SCENES, scene, sheets

import broadleaf as bl


def compare(bench: Bench, table: Table, host: Any, faces: Any, dhat: float) -> None:
    """Each side goes from positions to the collisions, the energy, the gradient and the assembled, clamped Hessian."""
    import ipctk

    positions, first = bench.array(host), np.asfortranarray(host)
    contact = bl.Contact(bl.CollisionMesh(positions, faces=faces), dhat, 1)
    energy, gradient, hessian = bench.zeros(1, np.float64), contact.gradient(), contact.hessian()
    ipctk.set_num_threads(bl.devices()[0].processors)
    mesh, barrier = ipctk.CollisionMesh(first, bl.edges_of(faces), faces), ipctk.BarrierPotential(dhat, 1)
    collisions, broad_phase = ipctk.NormalCollisions(), ipctk.LBVH()

    def ours() -> None:
        contact.update(positions)
        contact.energy(out=energy)
        contact.gradient(out=gradient)
        contact.hessian(out=hessian)

    def theirs() -> Any:
        collisions.build(mesh, first, dhat, broad_phase=broad_phase)
        state = collisions, mesh, first
        return (
            barrier(*state),
            barrier.gradient(*state),
            barrier.hessian(*state, ipctk.PSDProjectionMethod.CLAMP),
        )

    expected, peer = theirs(), bench.time_ms(theirs)
    table.add("Collisions", contact.status().collisions)
    table.add("Direct calls", bench.time_ms(ours), peer)
    table.add("Graph replay", bench.time_ms(bench.captured(ours)), peer)
    check(abs(energy.tolist()[0] / expected[0] - 1) < 1e-9, "the energy")
    check(
        np.allclose(gradient.numpy().ravel(), expected[1], 0, 1e-9 * abs(expected[1]).max()), "the gradient"
    )
    check(abs(hessian.to_scipy().tocsc() - expected[2]).max() < 1e-6 * abs(expected[2]).max(), "the Hessian")
    table.add("Its update alone", bench.time_ms(bench.captured(lambda: contact.update(positions))))


def run(device: str) -> None:
    table = Table("Contact forces, ms: ours / IPC Toolkit", [*SCENES, "sheets-128"])
    for name in SCENES:
        compare(Bench(device, 1), table, *scene(name)[::2], 1e-3)
    # Noise keeps the closest features from tying, where rounding would choose between different Hessians.
    compare(Bench(device, 1), table, *sheets(128)[1:], 0.66)
    table.print()
