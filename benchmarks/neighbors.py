"""Neighbour search: against Warp's hash grid on a GPU, and against SciPy on the CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp
from harness import Table, captured, floor_ms, held_mib, median_ms
from timing import check
from workloads import CLOUDS, Points, clustered, cube, environments

import broadleaf as bl

CUBES = {name: make for name, make in CLOUDS.items() if name.startswith("cube")}
CLUSTERS: dict[str, Callable[[], Points]] = {"clustered-1M": lambda: clustered(1_000_000)}


def compare_with_warp(table: Table, host_points: Any) -> None:
    from warp_neighbors import Neighbors

    points = wp.array(host_points, dtype=wp.vec3)
    grid, counts = bl.HashGrid(points, 1.0), wp.empty(len(points), dtype=int)
    total = int(grid.counts().numpy().sum())
    lists = bl.NeighborLists(len(points), total, device=points.device)
    peers = [Neighbors(points, side, total + 1000) for side in Neighbors.sides(host_points)]

    def build() -> None:
        grid.rebuild(points, wait=False)

    table.compare(
        "Build and count",
        captured(build, lambda: grid.counts(out=counts)),
        *(captured(peer.count) for peer in peers),
    )
    table.add("Its floor", floor_ms(16 * len(points), launches=5))
    table.add("Its peak, MiB", held_mib(lambda: (built := bl.HashGrid(points, 1.0), built.counts())))
    table.compare("Build alone", captured(build), *(captured(peer.build) for peer in peers))
    table.compare(
        "Build and lists",
        captured(build, lambda: grid.lists(out=lists)),
        *(captured(peer.lists) for peer in peers),
    )
    # Warp's distances are rounded to float32, which decides about one pair in ten million the other way.
    check(
        all(np.abs(peer.counts.numpy() - counts.numpy()).sum() <= 4 + total * 1e-6 for peer in peers),
        "counts",
    )
    check(lists.status().found == total, "lists")


def grouped_ms() -> float:
    host, ids = environments(1024)
    points, groups = wp.array(host, dtype=wp.vec3), wp.array(ids)
    grid, counts = bl.HashGrid(points, 1.0, groups=groups), wp.empty(len(host), dtype=int)
    return median_ms(captured(lambda: grid.rebuild(points, groups=groups), lambda: grid.counts(out=counts)))


def compare_with_scipy(table: Table, points: Any) -> None:
    from scipy.spatial import cKDTree

    found = {}

    def ours() -> None:
        found["ours"] = bl.HashGrid(points, 1.0).pairs(out=pairs).status().found

    def theirs() -> None:
        found["theirs"] = len(cKDTree(points).query_pairs(1.0, output_type="ndarray"))

    pairs = bl.PairList()
    table.compare("Build and all pairs", ours, theirs)
    check(found["ours"] == found["theirs"], "the number of pairs")


def run(device: str) -> None:
    if device == "cpu":
        table = Table("Neighbours, ms: ours / SciPy", ["cube-1M"])
        compare_with_scipy(table, cube(1_000_000))
        table.print()
        return
    for workloads in (CUBES, CLUSTERS):
        table = Table("Neighbours, graph replay, ms: ours / Warp", list(workloads))
        for make in workloads.values():
            compare_with_warp(table, make())
        table.print()
    print(f"\nBuild and count of 1,024 groups of 1,000 points: {grouped_ms():.3f} ms")
