"""The voxels along rays, against testing every voxel."""

import itertools

import numpy as np
import pytest
from support import random_batch

import broadleaf as bl


def test_rays_list_every_voxel_in_order(device):
    grid, rng = random_batch(device), np.random.default_rng(0)
    origins, directions = rng.normal(0, 6, (3, 300, 3)), rng.normal(size=(3, 300, 3))
    directions[:, :20, :2] = directions[:, :5] = 0
    lists = grid.voxels_along_rays(list(origins), list(directions), 9.0)
    offsets, times, voxels = (array.numpy().copy() for array in lists.arrays())
    starts, spans, _ = (
        array.numpy() for array in grid.segments_along_rays(list(origins), list(directions), 9.0).arrays()
    )
    coords, members = grid.voxels().numpy(), grid.voxel_members().numpy()
    assert np.array_equal(voxels[:, :3], coords[voxels[:, 3]]) and len(times) > 1000
    for ray, (member, own) in enumerate(itertools.product(range(3), range(300))):
        size = grid.transforms[member].voxel_size
        with np.errstate(divide="ignore"):
            planes = (
                (coords + np.reshape([-0.5, 0.5], (2, 1, 1))) * size - origins[member, own]
            ) / directions[member, own]
        entries, exits = planes.min(0).max(1).clip(min=0), planes.max(0).min(1).clip(max=9)
        hit = np.flatnonzero((entries < exits) & (members == member))
        hit, items = hit[np.argsort(entries[hit])], slice(*offsets[ray : ray + 2])
        assert np.array_equal(voxels[items, 3], hit) and np.allclose(
            times[items], np.c_[entries[hit], exits[hit]]
        )
        ends, counts = np.unique(times[items], return_counts=True)
        assert np.array_equal(spans[slice(*starts[ray : ray + 2])].ravel(), ends[counts == 1])


def test_ray_lists_are_never_cut(device):
    line = bl.Volume.from_box((0, 0, 0), (9999, 0, 0), device=device)
    origins, directions = bl.array([[-1.0, 9, 0]], device=device), bl.array([[1.0, 0, 0]], device=device)
    lists = line.voxels_along_rays(origins, directions)
    with bl.Graph(device) as graph:
        line.voxels_along_rays(origins, directions, out=lists)
    origins.write([[-1.0, 0, 0]])
    graph.replay()
    with pytest.raises(bl.CapacityError, match="10000 items along the rays"):
        lists.arrays()
    lists.reserve(lists.status().peak)
    assert line.voxels_along_rays(origins, directions, out=lists).arrays().offsets.tolist() == [0, 10_000]
    with pytest.raises(bl.ArgumentError, match="ray 0 is not finite"):
        line.segments_along_rays([[0, np.nan, 0]], [[1, 0, 0]])


def test_all_rays_refuse_a_negative_distance_alike(device):
    ball = bl.LevelSet.from_particles([[0.0, 0, 0]], 1, 0.5, device=device)
    surface = bl.Surface(np.eye(3), [[0, 1, 2]], device=device)
    tree = bl.Bvh(np.zeros((1, 3)), np.ones((1, 3)), device=device)
    for cast in ball.cast_rays, ball.volume.voxels_along_rays, surface.cast_rays, tree.query_rays:
        with pytest.raises(bl.ArgumentError, match="the greatest distance cannot be -1"):
            cast([[0.0, 0, 0]], [[1.0, 0, 0]], -1)
