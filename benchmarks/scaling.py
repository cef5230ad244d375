"""Time and memory at a usual size and at ten times that."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import held_mib, median_ms
from timing import figure
from workloads import cube, on_surface, scaled, scene, sheets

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


def surface(factor: int, device: str) -> Build:
    start, _, faces = sheets(round(150 * factor**0.5))
    vertices, points = (
        bl.array(rows, device=device)
        for rows in (start, on_surface(start.astype(np.float32), faces, factor * 100_000))
    )
    return lambda: (built := bl.Surface(vertices, faces), built.closest(points))


def level_set(factor: int, device: str) -> Build:
    start, _, faces = scene("armadillo-rollers")
    vertices = bl.array(scaled(start, 160 * factor**0.5), device=device)
    return lambda: (solid := bl.LevelSet.from_mesh(vertices, faces, 1.0), bl.Isosurface(solid))


def forces(factor: int, device: str) -> Build:
    _, end, faces = sheets(round(40 * factor**0.5))
    positions = bl.array(end, device=device)
    return lambda: (
        contact := bl.Contact(bl.CollisionMesh(positions, faces=faces), 0.66, 1),
        contact.hessian(),
    )


def convolution(factor: int, device: str) -> Build:
    grid = bl.Volume.from_points(cube(factor * 1_000_000), device=device)
    features, weights = (
        bl.zeros(shape, device=device) for shape in [(grid.counts().voxels, 32), (32, 3, 3, 3, 32)]
    )
    return lambda: (taps := bl.KernelMap(grid), taps.convolve(features, weights))


CASES = {
    "Volume of 1M points": volume,
    "Cell grid of 1M points": cell_grid,
    "Hash grid of 1M points, and counts": neighbors,
    "Mesh of 178k triangles, and edge pairs": collision,
    "Fluid of 100k particles, and a step": fluid,
    "Surface of 178k triangles, and 100k closest points": surface,
    "Level set of armadillo-rollers 160 across, and its mesh": level_set,
    "Contact of 12k triangles, and its Hessian": forces,
    "Map of 125k voxels, and a convolution of 32 channels": convolution,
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
