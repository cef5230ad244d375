"""Cell grids, adaptive grids and the fluid."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from workloads import bowl, sphere_field

import broadleaf as bl

from .rows import Bench, Row

TABLES = ["cell_coords", "cell_environments", "face_cells", "face_sides", "boundary_faces"]


def queries(
    grid: bl.CellGrid | bl.AdaptiveGrid, name: str, tables: list[str], parts: list[str], points: bl.Array
) -> Iterator[Row]:
    # A table is made from 16 bytes or more for each cell.
    kind, cells = type(grid).__name__, 16 * grid.counts().cells
    for table in TABLES + tables:
        found = getattr(grid, table)()
        yield Row(f"{kind}.{table}", name, partial(getattr(grid, table), out=found), [cells, found])
    for part in parts:
        found = grid.positions(part)  # type: ignore[arg-type]
        yield Row(f"{kind}.positions, {part}", name, partial(grid.positions, part, out=found), [cells, found])  # type: ignore[arg-type]
    located = grid.locate(points)
    yield Row(f"{kind}.locate", name, partial(grid.locate, points, out=located), [points, *located])


def cell_grid(bench: Bench) -> Iterator[Row]:
    name, points = bench.named("surface", 4_000_000), bench.array(bench.surface)
    grid = bl.CellGrid(bl.Volume.from_points(points, nearest_eight=True))
    tables = ["cell_vertices", "cell_edges", "cell_faces", "edge_vertices", "face_vertices"]
    yield from queries(grid, name, tables, ["cells", "vertices", "edges", "faces"], points)
    counts, bins = bench.zeros(5, np.int32), (bench.zeros(len(points), np.int32) for _ in range(2))
    out = next(bins), bench.zeros(grid.capacity + 1, np.int32), next(bins)
    yield Row("CellGrid.bin", name, partial(grid.bin, points, out=out), [points, *out], 4)
    yield Row("CellGrid.counts", name, partial(grid.counts, out=counts), [counts])
    own = 32 * grid.counts().cells
    yield Row("CellGrid.refresh", name, grid.refresh, [grid.volume, own], 2)
    yield Row("CellGrid", name, partial(bl.CellGrid, grid.volume), [grid.volume, own], 2, is_direct=True)

    plain = bl.CellGrid.from_points(points)
    moved = [points, 32 * plain.counts().cells]
    yield Row(
        "CellGrid.from_points", name, partial(bl.CellGrid.from_points, points), moved, 7, is_direct=True
    )
    yield Row("CellGrid.rebuild", name, partial(plain.rebuild, points), moved, 7)
    ids = bench.array(np.arange(len(points)) * 64 // len(points))
    packed = bl.CellGrid.from_points(points, environments=ids, environment_count=64)
    work = partial(packed.rebuild, points, environments=ids)
    yield Row("CellGrid.rebuild, 64 environments", name, work, [*moved, ids], 10, beside="CellGrid.rebuild")


def adaptive_grid(bench: Bench) -> Iterator[Row]:
    roots = max(2, round(20 * bench.scale**0.5))
    name, coarse = f"sphere-{roots}", bl.Volume.from_box((0, 0, 0), (roots - 1,) * 3, device=bench.device)
    field = bl.Volume.from_dense(sphere_field(roots), 0.5, origin=(-0.25,) * 3, device=bench.device)
    grid = bl.AdaptiveGrid.from_field(coarse, 5, field)
    coords, levels = grid.cell_coords(), grid.cell_levels()
    volumes = [
        bl.Volume.from_points(bench.array(coords.numpy()[levels.numpy() == level] >> level))
        for level in range(5)
    ]
    made = [16 * grid.counts().cells, 8 * grid.counts().faces]
    for call, build in {
        "from_field": partial(bl.AdaptiveGrid.from_field, coarse, 5, field),
        "from_hierarchy": partial(bl.AdaptiveGrid.from_hierarchy, volumes),
        "from_hierarchy, graded": partial(bl.AdaptiveGrid.from_hierarchy, volumes, grading="vertex"),
        "from_points": partial(bl.AdaptiveGrid.from_points, coords, levels, 5),
    }.items():
        yield Row(f"AdaptiveGrid.{call}", name, build, made, 30, is_direct=True)
    yield from queries(
        grid, name, ["cell_levels", "face_levels"], ["cells", "faces"], grid.positions("cells")
    )


def fluid(bench: Bench) -> Iterator[Row]:
    size = 0.25 / bench.scale ** (1 / 3)
    name, points = f"bowl-{size:.2g}", bench.array(bowl(size))
    # A tank that just holds the block, so that every step has a pressure to solve for.
    make = partial(bl.Fluid, points, size, collider=bl.Collider.tank((-5, -5, -5), (5, 99, 5)))
    water, moved = make(), [120 * len(points)]
    yield Row("Fluid", name, make, moved, 7, is_direct=True)
    # Each iteration has two barriers, which cost about as much as a launch each.
    launches = 19 + 2 * water.advance(20).iterations
    yield Row("Fluid.advance", name, water.advance, moved, launches, is_direct=True)
    yield Row("Fluid.step", name, water.step, moved, launches)


def rows(bench: Bench) -> Iterator[Row]:
    for part in cell_grid, adaptive_grid, fluid:
        yield from part(bench)
