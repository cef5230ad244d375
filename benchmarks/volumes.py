"""Building and rebuilding volumes, against Warp."""

from typing import Any

import numpy as np
import warp as wp
from harness import Table, captured, floor_ms, held_mib, median_ms, our_room, warp_room
from timing import check
from workloads import CLOUDS

import broadleaf as bl


def compare_voxels(table: Table, points: Any) -> None:
    exact = bl.Volume.from_points(points)
    counts = exact.counts()

    def set_up_ours(factor: int = 2) -> bl.Volume:
        return bl.Volume.from_points(points, **our_room(counts, factor))

    def set_up_theirs() -> Any:
        return wp.Volume.allocate_by_voxels(points, 1.0, rebuildable=True, **warp_room(counts))

    ours, theirs, roomy = set_up_ours(), set_up_theirs(), set_up_ours(16)
    replay = captured(lambda: ours.rebuild(points))
    table.compare(
        "Voxels, graph replay" if points.device.is_cuda else "Voxels, rebuild",
        replay,
        captured(lambda: theirs.rebuild(points)),
    )
    table.add("The same at 16x capacity", median_ms(captured(lambda: roomy.rebuild(points))))
    table.add("Its floor", floor_ms(points.capacity + 96 * counts.leaves, launches=5))
    table.add("Its peak, MiB", held_mib(set_up_ours))
    if points.device.is_cuda:
        table.compare("Voxels, direct rebuild", lambda: ours.rebuild(points), lambda: theirs.rebuild(points))
    table.compare(
        "Voxels, fresh",
        lambda: bl.Volume.from_points(points),
        lambda: wp.Volume.allocate_by_voxels(points, 1.0),
    )
    table.compare("Voxels, rebuildable set-up", set_up_ours, set_up_theirs)
    expected = theirs.get_voxels().numpy()[: theirs.get_active_stats().voxel_count]
    check(all(np.array_equal(volume.voxels(), expected) for volume in (exact, ours, roomy)), "voxels")


def compare_tiles(table: Table, points: Any) -> None:
    sizes = our_room(bl.Volume.from_points(points, tiles=True).counts(), 2)
    _, leaves, lowers, uppers = sizes.values()
    ours = bl.Volume.from_points(points, background=1.0, **sizes)
    limits = {"max_tiles": leaves, "max_lower_nodes": lowers, "max_upper_nodes": uppers}
    theirs = wp.Volume.allocate_by_tiles(points, 1.0, bg_value=1.0, rebuildable=True, **limits)
    row = "f32 leaves, graph replay" if points.device.is_cuda else "f32 leaves, rebuild"
    table.compare(row, captured(lambda: ours.rebuild(points)), captured(lambda: theirs.rebuild(points)))
    table.add("Their floor", floor_ms(points.capacity + 2144 * ours.counts().leaves, launches=5))
    table.add("Their peak, MiB", held_mib(lambda: bl.Volume.from_points(points, background=1.0, **sizes)))
    check(
        np.array_equal(
            ours.leaves(), theirs.get_tiles().numpy()[: theirs.get_active_stats().leaf_node_count]
        ),
        "tiles",
    )


def run(device: str) -> None:
    names = ["cube-1M", "scatter-1M"] if device == "cpu" else list(CLOUDS)
    table = Table("Volumes, ms: ours / Warp", names)
    for name in names:
        points = wp.array(CLOUDS[name](), dtype=wp.vec3)
        compare_voxels(table, points)
        compare_tiles(table, points)
    table.print()
