"""The inputs. Every run draws new random numbers."""

import os
import pathlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import broadleaf as bl

Points = NDArray[np.float32]
Frames = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]
SCENES = ["cloth-funnel", "armadillo-rollers", "cloth-ball"]
rng = np.random.default_rng()


def uniform(count: int, side: float) -> Points:
    return (rng.random((count, 3), np.float32) - np.float32(0.5)) * np.float32(side)


def cube(count: int) -> Points:
    """Eight points a unit voxel."""
    return uniform(count, (count / 8) ** (1 / 3))


def environments(count: int) -> tuple[Points, NDArray[np.int32]]:
    """Cubes of 1,000 points, all in one place and in random order, and which each point is of."""
    points, order = np.concatenate([cube(1000) for _ in range(count)]), rng.permutation(1000 * count)
    return points[order], (order // 1000).astype(np.int32)


CLOUDS: dict[str, Callable[[], Points]] = {
    "cube-10k": lambda: cube(10_000),
    "cube-1M": lambda: cube(1_000_000),
    "cube-10M": lambda: cube(10_000_000),
    "scatter-1M": lambda: uniform(1_000_000, 1000),
}


def in_cell_order(points: Points) -> Points:
    return points[np.lexsort(np.floor(points + 0.5).T[::-1])]


def scene(name: str) -> Frames:
    """Where a scene's vertices start and end, and its faces."""
    data = pathlib.Path(os.environ.get("BROADLEAF_DATA", pathlib.Path(__file__).parents[2] / "shared/data"))
    first, second = map(bl.read_mesh, sorted((data / name / "frames").glob("*.ply")))
    return first.vertices.astype(float), second.vertices.astype(float), first.triangles


def scaled(vertices: NDArray[np.float64], across: float) -> Points:
    return np.asarray(vertices * (across / np.ptp(vertices, axis=0).max()), np.float32)


def on_surface(vertices: Points, faces: NDArray[np.int32], count: int) -> Points:
    """Points that are spread by area, in the order of the faces."""
    a, b, c = vertices[faces].swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1).astype(float)
    face = np.repeat(np.arange(len(faces)), rng.multinomial(count, areas / areas.sum()))
    u, v = rng.random((2, count, 1), np.float32)
    u, v = np.where(u + v > 1, [1 - u, 1 - v], [u, v])
    return np.asarray(a[face] + u * (b - a)[face] + v * (c - a)[face], np.float32)


def sphere_field(roots: int) -> Points:
    """Two values along each coarse cell of an adaptive grid, which ask for the finest level on a sphere."""
    middles = np.moveaxis(np.indices((2 * roots,) * 3), 0, -1) + 0.5 - roots
    return np.asarray(np.abs(np.linalg.norm(middles, axis=-1) - 0.75 * roots) / 2, np.float32)


def sheets(side: int = 500) -> Frames:
    """Four stacked, wavy, triangulated sheets: where they start and end, and their faces."""
    layer, i, j = np.indices((4, side, side)).reshape(3, -1)
    start = np.column_stack(
        [i + 0.37 * layer, j + 0.21 * layer, 4 * np.sin(i / 9) * np.cos(j / 7) + 0.6 * layer]
    )
    corner = np.flatnonzero((i < side - 1) & (j < side - 1))[:, None, None]
    faces = (corner + np.array([[0, side, side + 1], [0, side + 1, 1]])).reshape(-1, 3)
    return start, start + rng.uniform(-0.1, 0.1, start.shape), faces.astype(np.int32)


def random128() -> NDArray[np.int32]:
    return rng.integers(-64, 64, (100_000, 3), np.int32)


def shell64() -> NDArray[np.int32]:
    """A sphere's shell of 10,000 to 14,000 voxels, inside one upper node."""
    coords = np.indices((70, 70, 70), np.int32).reshape(3, -1).T
    distances = np.linalg.norm(coords - 34.5, axis=1)
    shell: NDArray[np.int32] = coords[np.abs(distances - rng.uniform(28.5, 33)) < 0.5]
    return shell


def clustered(count: int) -> Points:
    """A hundred Gaussian clumps in a wide box, about 200 points a unit cell at their centres."""
    centres = uniform(100, 2000)[rng.integers(100, size=count)]
    return centres + rng.normal(0, 1.5, (count, 3)).astype(np.float32)


def bowl(cell_size: float) -> Points:
    """The particles that start the bowl scene: a jittered lattice in [-5, 5]^3, eight to a cell."""
    spacing = cell_size / 2
    lattice = np.indices((round(10 / spacing) + 1,) * 3).reshape(3, -1).T * spacing - 5
    return np.ascontiguousarray(lattice + uniform(len(lattice), spacing), np.float32)


class MeshQueries(NamedTuple):
    """Points in random order, and the origins and directions of rays."""

    near: Points
    box: Points
    camera: tuple[Points, Points]
    random: tuple[Points, Points]


def mesh_queries(vertices: Points, faces: NDArray[np.int32], count: int) -> MeshQueries:
    """Points near random faces and in the mesh's box, a square picture of all of it, and rays from those in the box."""
    low, high = vertices.min(0), vertices.max(0)
    on_faces = (
        rng.dirichlet(np.ones(3), count)[..., None] * vertices[faces[rng.integers(len(faces), size=count)]]
    ).sum(1)
    near, box, ways = (
        on_faces + rng.normal(0, 5, (count, 3)),
        rng.uniform(low, high, (count, 3)),
        rng.normal(size=(count, 3)),
    )
    axes = np.linalg.qr(np.array([[1.0, 0, 0], [0.6, 1, 0], [0.8, 0, 1]]))[0].T
    eye = (low + high) / 2 - 1.2 * np.linalg.norm(high - low) * axes[0]
    seen = (vertices - eye) @ axes.T
    slopes = seen[:, 1:] / seen[:, :1]
    rows, columns = np.meshgrid(*np.linspace(slopes.min(0), slopes.max(0), round(count**0.5)).T)
    lens = axes[0] + rows.reshape(-1, 1) * axes[1] + columns.reshape(-1, 1) * axes[2]
    single = partial(np.ascontiguousarray, dtype=np.float32)
    camera = single(np.broadcast_to(eye, lens.shape)), single(lens)
    return MeshQueries(single(near), single(box), camera, (single(box), single(ways)))
