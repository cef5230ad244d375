"""What the soak test replays.

From its first input and its constants, a case makes three functions: the step, its answer, and whether the last step failed.
"""

import numpy as np
from meshes import CUBE, SIDES, sheet
from support import cloud

import broadleaf as bl

# The last input of each case does not fit, or where nothing can overflow is not finite.
INPUTS = 7


def rows(array):
    return sorted(array.tolist())


class Near:
    """Arrays that may differ in their rounding."""

    def __init__(self, *arrays):
        self.arrays = [np.array(array.tolist(), float) for array in arrays]

    def __eq__(self, other):
        return all(
            own.shape == theirs.shape and np.allclose(own, theirs, rtol=1e-4, atol=1e-4)
            for own, theirs in zip(self.arrays, other.arrays, strict=True)
        )


def has_overflowed(*structures):
    """It reads every status, so that none is left to raise."""
    flags = [structure.status().flags for structure in structures]
    return any(found & bl.Flags.OVERFLOW for found in flags)


def clouds(side, last_side, count=2000):
    return [cloud(seed, count, side + seed / 4) for seed in range(INPUTS - 1)] + [cloud(9, count, last_side)]


def volume(points):
    built = bl.Volume.from_points(points, max_voxels=1900)
    return (
        lambda: built.rebuild(points),
        lambda: built.voxels().tolist(),
        lambda: has_overflowed(built),
    )


def batch(points, offsets):
    built = bl.VolumeBatch.from_points(
        points, offsets=offsets, max_voxels=1950, max_leaves=2000, max_upper_nodes=64, max_lower_nodes=64
    )
    dual = built.dual()
    dual.reserve(max_voxels=16_000, max_leaves=2000, max_upper_nodes=64, max_lower_nodes=64)
    return (
        lambda: (built.rebuild(points, offsets=offsets), built.dual(out=dual)),
        lambda: dual.voxels().tolist(),
        lambda: has_overflowed(built),
    )


def cells(points, ids):
    grid = bl.CellGrid.from_points(
        points, environments=ids, environment_count=3, max_voxels=1950, max_leaves=2000
    )
    return (
        lambda: grid.rebuild(points, environments=ids),
        lambda: grid.cell_vertices().tolist(),
        lambda: has_overflowed(grid),
    )


def pair_search(device, rebuild, search, extra=tuple):
    pairs = bl.PairList(20_000, device=device)
    return (
        lambda: (rebuild(), search(pairs)),
        lambda: (rows(pairs.pairs()), extra()),
        lambda: pairs.status().overflowed,
    )


def hash_grid(points):
    grid = bl.HashGrid(points, 1.0)
    return pair_search(grid.device, lambda: grid.rebuild(points), lambda pairs: grid.pairs(out=pairs))


def tree(corners):
    lower, upper = corners[:, :3], corners[:, 3:]
    built = bl.Bvh(lower, upper)
    return pair_search(
        built.device, lambda: built.rebuild(lower, upper), lambda pairs: built.self_pairs(out=pairs)
    )


def mesh(motion, groups=None):
    start, end = motion[:, :3], motion[:, 3:]
    built = bl.CollisionMesh(start, end, faces=np.arange(900).reshape(-1, 3), groups=groups)
    return pair_search(
        built.device,
        lambda: (built.rebuild(start, end), built.max_step()),
        lambda pairs: built.candidates("ee", out=pairs),
        lambda: built.last_step().size if groups is None else built.last_step().sizes.tolist(),
    )


def surface(vertices, points):
    built = bl.Surface(vertices, SIDES)
    distances, hits = built.signed_distance(points), built.cast_rays(points, points)
    return (
        lambda: (
            built.rebuild(vertices),
            built.signed_distance(points, out=distances),
            built.cast_rays(points, points, out=hits),
        ),
        lambda: Near(distances, hits.distances),
        lambda: built.status().skipped > 0,
    )


def meshed(solid, points):
    skin = bl.Isosurface(solid)
    skin.reserve(vertices=20_000, faces=40_000)
    return (
        lambda: (solid.rebuild(points), skin.rebuild()),
        lambda: Near(*skin.arrays()[:2]),
        lambda: has_overflowed(solid),
    )


def level_set(vertices):
    return meshed(bl.LevelSet.from_mesh(vertices, SIDES, 1.0, max_leaves=40), vertices)


def drops(points):
    return meshed(bl.LevelSet.from_particles(points, 2.0, 1.0, max_leaves=40), points)


LAYER, LAYER_FACES = sheet(24)


def forces(positions, rest, velocities):
    faces = np.vstack([LAYER_FACES, LAYER_FACES + len(LAYER)])
    contact = bl.Contact(bl.CollisionMesh(rest, faces=faces), 0.2, 1e3)
    friction, hessian = bl.Friction(contact, 0.5, 1e-3), contact.hessian()
    contact.reserve(collisions=2000, candidates=40_000)
    hessian.reserve(20_000)
    push, drag = contact.gradient(), friction.gradient()

    def step():
        contact.update(positions)
        contact.gradient(out=push)
        contact.hessian(out=hessian)
        friction.lag()
        friction.update(velocities)
        friction.gradient(out=drag)

    return step, lambda: Near(push, drag, *hessian.arrays()), lambda: has_overflowed(contact, friction)


def two_layers(seed, slope):
    """They are near along one side, or with no slope all over."""
    upper = LAYER + [0.3, 0.15, 0.1] + slope * LAYER[:, :1] * [0, 0, 1]
    return np.vstack([LAYER, upper]) + cloud(seed, 2 * len(LAYER), 0.05)


def network(points, features, weights):
    grid = bl.Volume.from_points(points, max_voxels=len(features))
    taps, sampler = bl.KernelMap(grid), bl.Sampler(grid, points)
    hidden = bl.zeros(tuple(features.shape), device=grid.device)
    scores = sampler.sample(hidden)
    return (
        lambda: (
            grid.rebuild(points),
            taps.convolve(features, weights, out=hidden),
            sampler.sample(hidden, out=scores),
        ),
        lambda: Near(scores),
        lambda: has_overflowed(grid),
    )


def rays(directions, points):
    grid = bl.Volume.from_points(points)
    origins = bl.zeros((len(directions), 3), device=grid.device)
    lists = grid.voxels_along_rays(origins, directions, 1.0)
    lists.reserve(2000)
    return (
        lambda: grid.voxels_along_rays(origins, directions, 1.0, out=lists),
        lambda: Near(*lists.arrays()),
        lambda: lists.status().overflowed,
    )


def boxes(last):
    return [(CUBE * (6 + seed) + cloud(seed, 8, 1.0)).astype(np.float32) for seed in range(INPUTS - 1)] + [
        last.astype(np.float32)
    ]


def triangles(seed, side):
    start = np.repeat(cloud(seed, 300, side), 3, 0) + cloud(seed + 20, 900, 1.0)
    return np.hstack([start, start + cloud(seed + 40, 900, 0.02)])


SOUPS = [triangles(seed, 12) for seed in range(INPUTS - 1)] + [triangles(9, 1)]

CASES = [
    (volume, clouds(10, 30), []),
    (batch, clouds(10, 40), [np.array([0, 700, 700, 2000])]),
    (cells, clouds(10, 40), [np.arange(2000) % 3]),
    (hash_grid, clouds(12, 5), []),
    (tree, [np.hstack([points, points + 1]) for points in clouds(14, 6)], []),
    (mesh, SOUPS, []),
    (mesh, SOUPS, [np.arange(900) // 600]),
    (surface, boxes(CUBE + np.nan), [cloud(1, 200, 20.0)]),
    (level_set, boxes(CUBE * 60), []),
    (drops, clouds(8, 100, 30), []),
    (
        forces,
        [two_layers(seed, 0.05) for seed in range(INPUTS - 1)] + [two_layers(9, 0)],
        [two_layers(8, 0.05), cloud(1, 2 * len(LAYER), 1.0).astype(float)],
    ),
    (network, clouds(4, 40), [cloud(1, 400, 1.0).reshape(-1, 4), cloud(2, 144, 1.0).reshape(4, 3, 3, 3, 4)]),
    (rays, clouds(3, 30, 200), [cloud(1, 20_000, 20.0)]),
]
