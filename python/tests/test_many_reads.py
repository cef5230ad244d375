"""Calls that read many voxels go through a directory, and wide channels move in quads. Neither changes an answer."""

import numpy as np
import pytest
from support import cloud

import broadleaf as bl

MANY, FEW = 600_000, 15_000


def in_parts(call, points):
    return np.concatenate([call(points[at : at + FEW]).numpy() for at in range(0, len(points), FEW)])


def queries():
    points = np.random.default_rng(1).uniform(-45, 45, (MANY, 3)).astype("f4")
    points[:3] = [[np.nan, 0, 0], [3e9, 0, 0], [7, 7, 7]]
    return points


@pytest.mark.parametrize("stray", [[0, 0, 0], [1e6, -1e6, 1e6]], ids=["compact", "too wide a box"])
@pytest.mark.parametrize("leaves", [False, True], ids=["voxels", "whole leaves"])
def test_channels_and_indices(device, stray, leaves):
    sources = np.concatenate([cloud(0, 4000, 30) * [1, 0.3, 1], [stray]])
    volume = bl.Volume.from_points(sources, 1.0, tiles=leaves, device=device)
    points, rng = queries(), np.random.default_rng(2)
    features = bl.array(rng.random((volume.counts().voxels, 1), "f4"), device=device)
    for call in (volume.index_of, lambda some: volume.sample(some, features)):
        np.testing.assert_array_equal(call(points).numpy(), in_parts(call, points))
    assert (volume.index_of(points).numpy() >= 0).sum() > 1000

    ones = np.ones((MANY - 2, 1), "f4")
    whole = volume.splat(points[2:], ones, missing="drop").numpy()
    parts = [points[at : at + FEW] for at in range(2, MANY, FEW)]
    summed = sum(volume.splat(part, ones[: len(part)], missing="drop").numpy() for part in parts)
    np.testing.assert_allclose(whole, summed, rtol=1e-5)


@pytest.mark.parametrize("corner", [[5e5, 5e6, -300], [2**31 - 60, -(2**31) + 60, 0]])
def test_far_from_the_origin(device, corner):
    sources, points = cloud(0, 4000, 30).astype("f8").round(3), queries()[2:].astype("f8").round(3)
    near, far = (
        bl.Volume.from_points(np.rint(sources) + at, 1.0, device=device) for at in (0, np.array(corner))
    )
    assert far.counts().voxels == near.counts().voxels
    features = bl.array(((far.voxels().numpy() - corner) @ [1, 2, 3])[:, None], "f4", device=device)
    for call in (far.index_of, lambda some: far.sample(some, features)):
        np.testing.assert_array_equal(call(points + corner).numpy(), in_parts(call, points + corner))
    inside = far.index_of(np.rint(points) + corner).numpy() >= 0
    np.testing.assert_array_equal(inside, near.index_of(np.rint(points)).numpy() >= 0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_splat_into_a_valued_grid_is_that_into_a_channel(device, dtype):
    points, values = np.random.default_rng(5).uniform(-9, 9, (2, 500, 3)).astype(dtype)
    valued = bl.Volume.from_points(points, background=0.0, dtype=dtype, nearest_eight=True, device=device)
    indexed = bl.Volume.from_points(points, nearest_eight=True, device=device)
    valued.splat(points, values[:, 0])
    expected = indexed.splat(points, values[:, 0]).numpy()
    np.testing.assert_allclose(valued.lookup(indexed.voxels()).numpy(), expected, atol=1e-5)


def test_a_splat_of_points_in_order(device):
    points = cloud(6, MANY, 40)
    points = points[np.lexsort(np.floor(points).T)]
    volume = bl.Volume.from_points(points, 1.0, nearest_eight=True, device=device)
    values = np.random.default_rng(7).random((MANY, 1), "f4")
    in_double = volume.splat(points.astype("f8"), values.astype("f8")).numpy()
    np.testing.assert_allclose(volume.splat(points, values).numpy(), in_double, atol=1e-4)


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_stored_values(device, dtype, shape):
    dense = np.random.default_rng(3).random((40, 17, 33, *shape)).astype(dtype)
    dense[8:24] = 2
    volume = bl.Volume.from_dense(
        dense, 1.0, origin=(-21, -3, -16), background=np.full(shape, 2, dtype), device=device
    )
    points = queries()
    for call in (volume.lookup, volume.sample):
        np.testing.assert_array_equal(call(points).numpy(), in_parts(call, points))


def test_a_replay_follows_the_rebuild_before_it(device):
    sources, points = bl.array(cloud(0, 3000, 10), "f4", device=device), bl.array(queries(), device=device)
    volume = bl.Volume.from_points(cloud(1, 6000, 40), 1.0, rebuildable=True, device=device)
    found = bl.zeros(MANY, "i4", device=device)
    with bl.Graph(device) as graph:
        volume.rebuild(sources)
        volume.index_of(points, out=found)
    for seed, shift in enumerate([0, 25, -20]):
        sources.write((cloud(seed, 3000, 10) + shift).astype("f4"))
        graph.replay()
        np.testing.assert_array_equal(found.numpy(), in_parts(volume.index_of, queries()))
        assert (found.numpy() >= 0).any()


@pytest.mark.parametrize(("dtype", "width"), [("f4", 8), ("f8", 2), ("u1", 16)])
def test_quads_give_what_single_channels_do(device, dtype, width):
    volume, other = (bl.Volume.from_points(cloud(seed, 2000, 6), 1.0, device=device) for seed in (0, 1))
    features = np.random.default_rng(4).uniform(1, 200, (volume.counts().voxels, width)).astype(dtype)
    points = np.concatenate([cloud(5, 500, 8), [[np.nan, 0, 0]]]).astype("f4")
    calls = [
        lambda rows: volume.sample(points, rows, mode="nearest"),
        lambda rows: other.inject_from(volume, rows),
        lambda rows: volume.read_dense((-7, -7, -7), (15, 15, 15), rows),
    ]
    if dtype != "u1":
        calls += [lambda rows, at=at: volume.sample(at, rows) for at in (points, points.astype("f8"))]
    for call in calls:
        singly = [call(features[:, [channel]]).numpy() for channel in range(width)]
        np.testing.assert_array_equal(
            call(bl.array(features, device=device)).numpy(), np.concatenate(singly, -1)
        )
