"""Small meshes, and what is measured of any."""

import functools

import numpy as np

import broadleaf as bl

CUBE = np.indices((2, 2, 2)).reshape(3, -1).T.astype(float)
QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
SIDES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@functools.cache
def scene(folder):
    """Where a shared scene's vertices start and end, and its faces."""
    first, second = (
        bl.read_mesh(path) for path in sorted(folder.glob("frames/*.ply")) or sorted(folder.glob("*.ply"))[:2]
    )
    return first.vertices.astype(float), second.vertices.astype(float), first.triangles


def sheet(side):
    corners = np.arange(side**2).reshape(side, side)
    a, b, c, d = corners[:-1, :-1], corners[1:, :-1], corners[1:, 1:], corners[:-1, 1:]
    return np.indices((side, side, 1)).reshape(3, -1).T.astype(float), np.stack(
        [a, b, c, a, c, d], -1
    ).reshape(-1, 3)


def ring(side=40):
    flat, faces = sheet(side + 1)
    around, tube = 2 * np.pi / side * (flat[:, :2].T % side)
    return np.c_[
        (2 + np.cos(tube)) * np.cos(around), (2 + np.cos(tube)) * np.sin(around), np.sin(tube)
    ], faces


def soup(rng, count=300):
    """Faces of all sizes, of which some are points, segments or slivers."""
    corners = rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) * 10 ** rng.uniform(
        -3, 0, (count, 1, 1)
    )
    corners[:10, 1] = corners[:10, 0]
    corners[5:15, 2] = corners[5:15, 0]
    corners[20:30, 2] = 0.3 * corners[20:30, 0] + 0.7 * corners[20:30, 1]
    return corners.reshape(-1, 3), rng.permutation(np.arange(3 * count).reshape(-1, 3))


def closed_volume(mesh):
    """What a mesh encloses, once it is seen to be welded, closed, and a manifold whose faces all turn the same way."""
    faces, count = mesh.triangles.astype(np.int64), len(mesh.vertices)
    starts, ends, thirds = (np.roll(faces, -turn, axis=1).ravel() for turn in range(3))
    sides = starts * count + ends
    order = np.argsort(sides)
    assert np.all(np.diff(sides[order]) > 0) and np.array_equal(sides[order], np.sort(ends * count + starts))
    # Going from side to side round a vertex must reach all its sides, so they all come to one label.
    following, labels = order[np.searchsorted(sides[order], starts * count + thirds)], np.arange(len(sides))
    for _ in range(5):
        labels, following = np.minimum(labels, labels[following]), following[following]
    assert len(np.unique(labels)) == count == len(np.unique(mesh.vertices, axis=0))
    corners = mesh.vertices.astype(float)[faces] - mesh.vertices[:1]
    return np.linalg.det(corners).sum() / 6
