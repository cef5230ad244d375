"""Cell grids, against Warp's `fem.Nanogrid`, and then adaptive grids."""

from typing import Any

import adaptive
import numpy as np
import warp as wp
from harness import Table, captured, floor_ms, held_mib, median_ms, our_room, warp_room
from timing import check
from warp import fem
from workloads import CLOUDS, bowl, environments

import broadleaf as bl

ENVIRONMENTS = 1024


def their_room(volume: Any) -> dict[str, Any]:
    live = volume.get_active_stats()
    return warp_room((live.voxel_count, live.leaf_node_count, live.lower_node_count, live.upper_node_count))


def check_counts(ours: bl.CellGrid, theirs: Any) -> None:
    live = (grid.get_active_stats().voxel_count for grid in (theirs.cell_grid, theirs.vertex_grid))
    check(ours.counts()[:2] == tuple(live) and not ours.status().sticky, "the numbers of cells and vertices")


def compare_rebuilds(table: Table, host_points: Any, size: float) -> None:
    """Warp's rebuild numbers cells and vertices; ours numbers edges and faces too."""
    points = wp.array(host_points, dtype=wp.vec3)
    counts = bl.Volume.from_points(points, size).counts()
    ours = bl.CellGrid.from_points(points, size, **our_room(counts))
    room = their_room(wp.Volume.allocate_by_voxels(points, size))
    theirs = fem.Nanogrid(
        wp.Volume.allocate_by_voxels(points, size, rebuildable=True, **room), rebuildable=True
    )
    table.compare("Rebuild", captured(lambda: ours.rebuild(points)), captured(lambda: theirs.rebuild(points)))
    roomy = bl.CellGrid.from_points(points, size, **our_room(counts, 16))
    table.add("The same at 16x capacity", median_ms(captured(lambda: roomy.rebuild(points))))
    table.add("Its volume alone", median_ms(captured(lambda: ours.volume.rebuild(points))))
    table.add("Its floor", floor_ms(points.capacity + 336 * counts.leaves + 32 * counts.voxels, launches=7))
    table.add("Its peak, MiB", held_mib(lambda: bl.CellGrid.from_points(points, size, **our_room(counts))))
    check_counts(ours, theirs)
    check(np.array_equal(ours.cell_coords(), theirs.cell_grid.get_voxels().numpy()[: counts.voxels]), "cells")


def compare_environments(title: str) -> None:
    host, host_ids = environments(ENVIRONMENTS)
    points, ids = wp.array(host, dtype=wp.vec3), wp.array(host_ids)

    def our_grid(**room: Any) -> bl.CellGrid:
        return bl.CellGrid.from_points(points, 1.0, environments=ids, environment_count=ENVIRONMENTS, **room)

    def their_grid(**room: Any) -> Any:
        return fem.Nanogrid.from_environment_voxels(points, ids, ENVIRONMENTS, **room)

    room = our_room(our_grid().volume.counts())
    # Dropped memory is freed at the next wait.
    bl.synchronize(str(points.device))
    before = bl.allocated_bytes(str(points.device))
    ours, theirs = our_grid(**room), their_grid(rebuildable=True, **their_room(their_grid().cell_grid))
    table = Table(title, [f"{ENVIRONMENTS:,} environments of 1,000 particles"])
    table.compare(
        "Rebuild",
        captured(lambda: ours.rebuild(points, environments=ids)),
        captured(lambda: theirs.rebuild(points, ids)),
    )
    bl.synchronize(ours.device)
    table.add("Our grid with its scratch, MiB", (bl.allocated_bytes(ours.device) - before) / 2**20)
    check_counts(ours, theirs)
    live = ours.counts().cells
    their_ids = theirs.cell_env.numpy()[:live]
    their_coords = theirs.cell_grid.get_voxels().numpy()[:live] - theirs.env_offsets.numpy()[their_ids]
    cells = (ours.cell_environments(), ours.cell_coords()), (their_ids, their_coords)
    found, expected = (np.unique(np.column_stack(pair), axis=0) for pair in cells)
    check(np.array_equal(found, expected), "cells")
    table.print()


def run(device: str) -> None:
    names = ["cube-10k", "cube-1M"] if device == "cpu" else ["cube-10k", "cube-1M", "cube-10M"]
    title = f"Cell grids, {'' if device == 'cpu' else 'graph replay, '}ms: ours / Warp"
    table = Table(title, [*names, "bowl-0.25"])
    for name in names:
        compare_rebuilds(table, CLOUDS[name](), 1.0)
    compare_rebuilds(table, bowl(0.25), 0.25)
    table.print()
    compare_environments(title)
    adaptive.run(device)
