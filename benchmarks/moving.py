"""Builds from points that move a little between steps, as a simulation's do."""

from typing import Any

import numpy as np
import warp as wp
from harness import Table, captured, median_ms, our_room, warp_room
from timing import check
from warp_neighbors import Neighbors
from warp_steps import Orbits
from workloads import Points, cube, in_cell_order

import broadleaf as bl


def volumes(table: Table, orbits: Any) -> None:
    points, counts = orbits.points, bl.Volume.from_points(orbits.points).counts()
    ours = bl.Volume.from_points(points, **our_room(counts))
    theirs = wp.Volume.allocate_by_voxels(points, 1.0, rebuildable=True, **warp_room(counts))
    steps = [captured(orbits.move, lambda volume=volume: volume.rebuild(points)) for volume in (ours, theirs)]  # type: ignore[misc]
    table.compare("Move, and rebuild a volume", *steps)
    captured(lambda: ours.rebuild(points), lambda: theirs.rebuild(points))()
    expected = theirs.get_voxels().numpy()[: theirs.get_active_stats().voxel_count]
    check(np.array_equal(ours.voxels(), expected), "voxels")


def neighbors(table: Table, orbits: Any, host: Points) -> None:
    points = orbits.points
    grid, counts = bl.HashGrid(points, 1.0), wp.empty(len(points), dtype=int)
    peers = [Neighbors(points, side, 1) for side in Neighbors.sides(host)]

    def ours() -> None:
        grid.rebuild(points, wait=False)
        grid.counts(out=counts)

    table.compare(
        "Move, build a hash grid and count",
        captured(orbits.move, ours),
        *(captured(orbits.move, peer.count) for peer in peers),
    )
    captured(ours, peers[0].count)()
    check(np.abs(peers[0].counts.numpy() - counts.numpy()).sum() <= 4 + counts.numpy().sum() * 1e-6, "counts")


def trees(table: Table, orbits: Any) -> None:
    """A refit keeps the last build's order. The boxes are the points themselves."""
    points = orbits.points
    ours, theirs = (
        bl.Bvh(points, points),
        wp.Bvh(points, points, constructor="lbvh" if points.device.is_cuda else "sah"),
    )
    for name in "rebuild", "refit":
        table.compare(
            f"Move, and {name} a tree",
            captured(orbits.move, lambda name=name: getattr(ours, name)(points, points)),  # type: ignore[misc]
            captured(orbits.move, getattr(theirs, name)),
        )
    ours.refit(points, points)
    host = points.numpy()
    inside = np.flatnonzero((np.abs(host) <= 3).all(1))
    check(
        np.array_equal(ours.query_boxes([[-3.0] * 3], [[3.0] * 3], sort=True).numpy()[:, 1], inside),
        "the boxes",
    )


def run(device: str) -> None:
    count = 100_000 if device == "cpu" else 1_000_000
    clouds = {"In random order": cube(count), "In the order of an earlier step": in_cell_order(cube(count))}
    table = Table(f"{count:,} moving points, ms: ours / Warp", list(clouds))
    for host in clouds.values():
        orbits = Orbits(host)  # type: ignore[no-untyped-call]
        table.add("The move alone", median_ms(captured(orbits.move)))
        volumes(table, orbits)
        neighbors(table, orbits, host)
        trees(table, orbits)
    table.print()
