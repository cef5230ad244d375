"""Level sets, and the meshes of grids."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import bowl, mesh_queries, scaled

import broadleaf as bl

from .rows import Bench, Row


def rows(bench: Bench) -> Iterator[Row]:
    for name in "cloth-ball", "armadillo-rollers":
        start, _, faces = bench.scene(name)
        host = scaled(start, bench.across)
        vertices, workload = bench.array(host), f"{name}, {bench.across:.0f} across"
        solid = bl.LevelSet.from_mesh(vertices, faces, 1, rebuildable=True)
        yield Row("LevelSet.rebuild, mesh", workload, partial(solid.rebuild, vertices), [solid.volume], 28)
    grid, band = solid.volume, [solid.volume] * 2
    direct = partial(Row, workload=workload, is_direct=True)
    yield direct("LevelSet.from_mesh", work=partial(bl.LevelSet.from_mesh, vertices, faces, 1), moved=[grid])
    yield direct(
        "LevelSet.rebuild, mesh, wait=False", work=partial(solid.rebuild, vertices, wait=False), moved=[grid]
    )

    other, out = (
        bl.LevelSet.from_mesh(host + shift, faces, 1, rebuildable=True, device=bench.device)
        for shift in (9.3, 0)
    )
    for call in "union", "intersection", "difference":
        yield Row(
            call + " of level sets",
            workload,
            partial(getattr(solid, call), other, out=out),
            [*band, grid],
            20,
        )
    yield Row("offset, 2 voxels", workload, partial(solid.offset, 2, out=out), band, 20)
    yield Row("smooth", workload, partial(solid.smooth, out=out), band, 23)
    yield Row("redistance", workload, partial(solid.redistance, out=out), band, 20)
    mesh = bl.Isosurface(solid)
    meshed = [grid, *mesh.arrays()]
    yield Row("Isosurface.rebuild", workload, mesh.rebuild, meshed, 12)
    mask = grid.active(out=bench.zeros(grid.capacity.voxels, bool))
    yield Row("active", workload, partial(grid.active, out=mask), [mask])
    yield Row("set_active", workload, partial(grid.set_active, mask), [grid, mask], 5)
    yield Row("update_statistics", workload, grid.update_statistics, [grid], 4)
    voxels = bench.array(grid.voxels().numpy()[grid.active().numpy()])
    distances = grid.lookup(voxels)
    plain = bl.Volume.from_points(voxels, background=3.0)
    plain.store(voxels, distances)
    allocating: list[tuple[str, Any, list[Any]]] = [
        ("Isosurface", partial(bl.Isosurface, solid), meshed),
        ("LevelSet.to_mesh", solid.to_mesh, meshed),
        ("Volume.to_mesh", grid.to_mesh, meshed),
        ("enclosed_volume", solid.enclosed_volume, [grid]),
        ("area", solid.area, [grid]),
        ("value_range", grid.value_range, [grid]),
        ("solid_voxels", solid.solid_voxels, [grid]),
        ("resample", partial(solid.resample, 2), band),
        ("LevelSet of a plain volume", partial(bl.LevelSet, plain), band),
        ("from_voxels", partial(bl.LevelSet.from_voxels, voxels, distances, 1), [voxels, distances, grid]),
    ]
    for call, work, moved in allocating:
        yield direct(call, work=work, moved=moved)

    asked = mesh_queries(host, faces, bench.count(1_000_000))
    points = bench.array(asked.near)
    samples = solid.sample(points)
    yield Row("LevelSet.sample", workload, partial(solid.sample, points, out=samples), [points, samples])
    for label, arrays in ("camera", asked.camera), ("random", asked.random):
        rays = bench.array(arrays[0]), bench.array(arrays[1])
        hits = solid.cast_rays(*rays)
        yield Row(
            f"LevelSet.cast_rays, {label}",
            workload,
            partial(solid.cast_rays, *rays, out=hits),
            [*rays, *hits],
        )

    size = 0.25 / np.cbrt(bench.scale)
    particles, workload = bench.array(bowl(size)), f"bowl-{size:.2g}"
    build = partial(bl.LevelSet.from_particles, particles, 0.7 * size, size / 2, rebuildable=True)
    water = build()
    yield Row(
        "LevelSet.rebuild, particles",
        workload,
        partial(water.rebuild, particles),
        [particles, water.volume],
        30,
    )
    work = partial(water.rebuild, particles, skip_invalid=True, wait=False)
    yield Row(
        "LevelSet.rebuild, skip_invalid, wait=False",
        workload,
        work,
        [particles, water.volume],
        is_direct=True,
    )
    yield Row("from_particles", workload, build, [particles, water.volume], is_direct=True)
