"""Time and memory at a usual size and at ten times that."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import held_mib, median_ms
from timing import figure
from workloads import cube, sheets

import broadleaf as bl

Build = Callable[[], Any]


def volume(factor: int, device: str) -> Build:
    points = bl.array(cube(factor * 1_000_000), device=device)
    return lambda: bl.Volume.from_points(points)


def cell_grid(factor: int, device: str) -> Build:
    points = bl.array(cube(factor * 1_000_000), device=device)
    return lambda: bl.CellGrid.from_points(points)


def neighbors(factor: int, device: str) -> Build:
    points = bl.array(cube(factor * 1_000_000), device=device)
    return lambda: (grid := bl.HashGrid(points, 1.0), grid.counts())


def collision(factor: int, device: str) -> Build:
    start, end, faces = sheets(round(150 * factor**0.5))
    edges, motion = bl.edges_of(faces), [bl.array(ends, device=device) for ends in (start, end)]
    return lambda: (mesh := bl.CollisionMesh(*motion, edges=edges, faces=faces), mesh.candidates("ee"))


def fluid(factor: int, device: str) -> Build:
    points = cube(factor * 100_000)
    velocities = np.random.default_rng().normal(size=points.shape)
    return lambda: (water := bl.Fluid(points, 1.0, velocities=velocities, device=device), water.advance())


CASES = {
    "Volume of 1M points": volume,
    "Cell grid of 1M points": cell_grid,
    "Hash grid of 1M points, and counts": neighbors,
    "Mesh of 178k triangles, and edge pairs": collision,
    "Fluid of 100k particles, and a step": fluid,
}


def measure(build: Build, device: str) -> tuple[float, float]:
    def finished() -> Any:
        built = build()
        bl.synchronize(device)
        return built

    return median_ms(finished), held_mib(build)


def run(device: str) -> None:
    print(
        "\n| From nothing | ms | At ten times the size | MiB held | At ten times the size |\n|---|---|---|---|---|"
    )
    for name, case in CASES.items():
        (ms, mib), (more_ms, more_mib) = (measure(case(factor, device), device) for factor in (1, 10))
        print(
            f"| {name} | {figure(ms)} | {more_ms / ms:.1f}x | {figure(mib)} | {more_mib / mib:.1f}x |",
            flush=True,
        )
