"""A GPU builds from many points with kernels of its own. They give what NumPy, SciPy and the CPU do."""

import numpy as np
import pytest
from meshes import sheet
from scipy.spatial import cKDTree
from support import voxels_of

import broadleaf as bl


@pytest.mark.parametrize("dtype", ["f4", "i4"])
@pytest.mark.parametrize("first", [0, 2**20], ids=["near", "far"])
def test_a_volume_has_every_voxel(device, dtype, first):
    rng = np.random.default_rng(0)
    # Clumps 128 voxels apart share the entries of a block's recent leaves.
    clumps = np.array(
        [[0, 0, 0], [128, 0, 0], [0, -128, 128], [2**16, 0, 0], [2**17, 0, 0], [-(2**22), 0, 0]]
    )
    coords = clumps[rng.integers(6, size=2_200_000)] + rng.normal(0, 5, (2_200_000, 3)).astype(int)
    coords[::5000] += first
    mask = rng.random(len(coords)) < 0.9
    volume = bl.Volume.from_points(coords.astype(dtype), rebuildable=True, device=device)
    volume.rebuild(coords.astype(dtype), mask=mask)
    weights = np.array([1, 2**26, 2**48])
    assert np.array_equal(np.sort(volume.voxels().numpy() @ weights), np.unique(coords[mask] @ weights))


@pytest.mark.parametrize("group_dtype", [None, "i4", "i8"])
def test_a_hash_grid_has_every_neighbour(device, group_dtype):
    rng, count = np.random.default_rng(1), 300_000
    points = rng.uniform(-25, 25, (count, 3)).astype("f4")
    points[:20_000, 0], points[:20_000, 1:] = np.linspace(0, 900, 20_000), 0.5
    points[20_000:20_004], points[77_777, 1] = (
        [[3e30, 0, 0], [3e30, 0, 0.5], [1e13, 0, 0], [1e13, 0.5, 0]],
        np.nan,
    )
    mask, groups = rng.random(count) < 0.9, rng.integers(-1, 2, count) * (group_dtype is not None)
    mask[77_777] = True
    options = {"mask": mask, "groups": group_dtype and groups.astype(group_dtype), "device": device}
    with pytest.raises(bl.ArgumentError, match="point 77777 "):
        bl.HashGrid(points, 1.0, **options)
    grid = bl.HashGrid(points, 1.0, skip_invalid=True, **options)
    grid.validate()
    mask[77_777], expected = False, np.zeros(count, int)
    for members in (mask & (groups == group) for group in np.unique(groups)):
        expected[members] = (
            cKDTree(points[members]).query_ball_point(points[members], 1, return_length=True) - 1
        )
    assert np.array_equal(grid.counts(), expected) and grid.status().skipped == 1
    assert np.array_equal(np.sort(grid.order()), np.arange(count))


def test_a_batch_has_every_voxel(device):
    members = [np.random.default_rng(seed).normal(10 * seed, 6, (140_000, 3)) for seed in range(2)]
    for grid, points in zip(bl.VolumeBatch.from_points(members, device=device), members, strict=True):
        assert grid.voxels().tolist() == voxels_of(points)


def test_a_surface_with_a_distant_face_has_its_closest_points(device):
    vertices, faces = sheet(190)
    vertices[faces[-1]] += 1e9
    points = np.random.default_rng(3).uniform([0, 0, -1], [150, 150, 1], (100, 3))
    found = bl.Surface(vertices, faces, device=device).closest(points)
    assert np.allclose(found.distances.numpy(), np.abs(points[:, 2]))


def test_a_batch_of_many_upper_nodes_is_written_whole(device):
    members = list(np.random.default_rng(2).integers(-200, 200, (6, 300, 3)))
    dual = bl.VolumeBatch.from_points(members, device=device).dual()
    dual.validate()
    assert [own.to_bytes() for own in dual] == [
        bl.Volume.from_points(own, device="cpu").dual().to_bytes() for own in members
    ]
