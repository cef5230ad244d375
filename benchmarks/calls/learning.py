"""The layers of sparse networks, and the voxels along rays."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from workloads import mesh_queries, scaled

import broadleaf as bl

from .rows import Bench, Row


def rows(bench: Bench) -> Iterator[Row]:
    points, row = bench.array(bench.surface), partial(Row, workload=bench.named("surface", 4_000_000))
    grid = bl.Volume.from_points(points, 1)
    coarse, count = grid.coarsen(2), grid.counts().voxels
    features, weights, values = (
        bench.random(count, 32),
        bench.random(32, 3, 3, 3, 32),
        bench.random(len(points), 32),
    )
    same, halving, out = (
        bl.KernelMap(grid),
        bl.KernelMap(grid, coarse, 2, 2, centred=False),
        bench.zeros((count, 32)),
    )
    pooled, members = halving.pool(features), grid.voxel_members()
    calls: list[tuple[str, Any, list[Any]]] = [
        ("convolve", partial(same.convolve, features, weights, out=out), [features, out, 108 * count]),
        (
            "weight_gradient",
            partial(same.weight_gradient, features, out, out=bench.zeros(weights.shape)),
            [features, out, 108 * count],
        ),
        ("pool, mean", partial(halving.pool, features, out=pooled), [features, pooled]),
        ("pool, max", partial(halving.pool, features, "max", out=pooled), [features, pooled]),
        ("upsample", partial(halving.upsample, pooled, out=out), [out, pooled]),
    ]
    for mode in "trilinear", "quadratic":
        sampler, samples, gradients = (
            bl.Sampler(grid, points, mode),
            bench.zeros(values.shape),
            bench.zeros(points.shape),
        )
        calls += [
            (f"Sampler.sample, {mode}", partial(sampler.sample, features, out=samples), [features, samples]),
            (
                f"Sampler.splat, {mode}",
                partial(sampler.splat, values, missing="drop", out=out),
                [values, out],
            ),
            (
                f"point_gradients, {mode}",
                partial(sampler.point_gradients, features, values, out=gradients),
                [features, values],
            ),
        ]
    for call, work, moved in calls:
        yield row(f"{call}, 32 channels", work=work, moved=moved, launches=2)
    yield row(
        "output_grid",
        work=partial(bl.KernelMap.output_grid, grid, 3, 2),
        moved=[grid],
        launches=6,
        is_direct=True,
    )
    yield row("voxel_members", work=partial(grid.voxel_members, out=members), moved=[members])

    start, _, faces = bench.scene("cloth-ball")
    origins, directions = map(
        bench.array, mesh_queries(scaled(start, bench.across), faces, bench.count(1_000_000)).camera
    )
    for find in grid.voxels_along_rays, grid.segments_along_rays:
        lists = find(origins, directions)
        yield row(
            find.__name__,
            work=partial(find, origins, directions, out=lists),
            moved=[origins, directions, *lists.arrays()],
            launches=4,
        )
