"""Collision: against Warp's BVH on a GPU, and against IPC Toolkit on the CPU."""

from typing import Any

import numpy as np
import warp as wp
from harness import Table, captured, floor_ms, held_mib, median_ms
from timing import check
from workloads import SCENES, scene, sheets

import broadleaf as bl


def edge_boxes(start: Any, end: Any, edges: Any) -> tuple[Any, Any]:
    """IPC Toolkit's `float32` boxes, which Warp is given ready made."""
    corners = np.concatenate([start[edges], end[edges]], axis=1)

    def outward(bounds: Any, way: float) -> Any:
        return np.nextafter(np.nextafter(bounds, way).astype(np.float32), np.float32(way))

    return outward(corners.min(1), -np.inf), outward(corners.max(1), np.inf)


def compare_with_warp(table: Table, start: Any, end: Any, faces: Any) -> None:
    from warp_pairs import EdgePairs

    first, last = wp.array(start, dtype=wp.vec3d), wp.array(end, dtype=wp.vec3d)

    def set_up() -> tuple[bl.CollisionMesh, bl.PairList]:
        mesh = bl.CollisionMesh(first, last, faces=faces, pair_types=["ee"])
        return mesh, mesh.candidates("ee", out=bl.PairList(device=first.device))

    mesh, pairs = set_up()
    found = pairs.status().found
    lower, upper = edge_boxes(start, end, mesh.edges)
    peers = [EdgePairs(lower, upper, mesh.edges, found, *way) for way in EdgePairs.WAYS]

    def ours() -> None:
        mesh.rebuild(first, last)
        mesh.candidates("ee", out=pairs)

    table.compare("Build and edge pairs", captured(ours), *(captured(peer.run) for peer in peers))
    table.add("Its floor", floor_ms(2 * first.capacity + 8 * len(mesh.edges) + 8 * found, launches=9))
    table.add("Its peak, MiB", held_mib(set_up))
    table.compare(
        "Build alone", captured(lambda: mesh.rebuild(first, last)), *(captured(peer.build) for peer in peers)
    )
    keys = np.sort(pairs.pairs().numpy().view(np.int64).ravel())
    check(all(np.array_equal(peer.sorted_keys(), keys) for peer in peers), "edge pairs")
    whole = bl.CollisionMesh(first, last, faces=faces)
    table.add(
        "Build of all trees and step",
        median_ms(captured(lambda: whole.rebuild(first, last), whole.max_step)),
    )


def compare_with_ipctk(table: Table, start: Any, end: Any, faces: Any) -> None:
    import ipctk

    ipctk.set_num_threads(bl.devices()[0].processors)
    mesh, lists = bl.CollisionMesh(start, end, faces=faces), {"ee": bl.PairList(), "fv": bl.PairList()}
    # In Fortran order, so that the peer's calls convert nothing.
    first, last, edges, triangles = map(np.asfortranarray, (start, end, mesh.edges, faces))
    broad_phase, their_mesh = ipctk.LBVH(), ipctk.CollisionMesh(first, edges, triangles)

    def our_candidates() -> int:
        mesh.rebuild(start, end)
        return sum(mesh.candidates(name, out=pairs).status().found for name, pairs in lists.items())

    def their_candidates() -> int:
        broad_phase.build(first, last, edges, triangles, 0.0)
        return len(broad_phase.detect_collision_candidates())

    def our_step() -> Any:
        mesh.rebuild(start, end)
        return mesh.max_step().size

    def their_step() -> Any:
        return ipctk.compute_collision_free_stepsize(
            their_mesh, first, last, broad_phase=broad_phase, narrow_phase_ccd=ipctk.AdditiveCCD()
        )

    table.compare("Build and collision candidates", our_candidates, their_candidates)
    table.compare("Build and additive step", our_step, their_step)
    check(our_candidates() == their_candidates(), "the number of candidates")
    check(abs(our_step() / their_step() - 1) < 0.01, "the step")


def run(device: str) -> None:
    if device == "cpu":
        table = Table("Collision, ms: ours / IPC Toolkit", SCENES)
        for name in SCENES:
            compare_with_ipctk(table, *scene(name))
    else:
        table = Table("Collision, graph replay, ms: ours / Warp", [*SCENES, "sheets"])
        for frames in [*map(scene, SCENES), sheets()]:
            compare_with_warp(table, *frames)
    table.print()
