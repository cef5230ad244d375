import itertools

import numpy as np
import pytest
import warp as wp
from support import along_x, cloud

import broadleaf as bl

SHEARED = bl.Transform.affine([[0.6, -0.8, 0.1], [0.8, 0.6, 0], [0, 0.2, 1.5]], (1, 2, -3))


def voxel_map(batch):
    members = np.repeat(np.arange(len(batch)), np.diff(batch.voxel_offsets())).tolist()
    return {(m, *voxel): i for i, (m, voxel) in enumerate(zip(members, batch.voxels().tolist(), strict=True))}


def sliced_batch(device, seed, **options):
    """Three members out of order: sheared, empty, and of half size."""
    clouds = [cloud(seed + member, count, 10) for member, count in enumerate((900, 0, 50, 700))]
    transforms = [bl.Transform(0.5), bl.Transform(), bl.Transform(), SHEARED]
    return bl.VolumeBatch.from_points(clouds, transforms=transforms, device=device, **options)[[3, 1, 0]]


def weight_matrix(batch, points, offsets):
    indices, matrix = voxel_map(batch), np.zeros((len(points), batch.counts().voxels))
    for member, transform in enumerate(batch.transforms):
        for row in range(offsets[member], offsets[member + 1]):
            at = np.linalg.solve(transform.matrix, points[row] - transform.origin)
            for voxel in np.floor(at).astype(int) + list(itertools.product((0, 1), repeat=3)):
                if (member, *voxel) in indices:
                    matrix[row, indices[(member, *voxel)]] = np.prod(1 - np.abs(at - voxel))
    return matrix


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_sampling_and_splatting_are_one_matrix_and_its_transpose(device, dtype, tolerance):
    batch, rng = sliced_batch(device, 0), np.random.default_rng(0)
    points, offsets = cloud(9, 300, 11).astype(np.float64), [0, 140, 160, 300]
    matrix = weight_matrix(batch, points, offsets)
    channels, values = rng.random((7, matrix.shape[1]), dtype).T, rng.random((300, 7), dtype)
    samples, sums = (
        batch.sample(points, channels, offsets=offsets),
        batch.splat(points, values, missing="drop", offsets=offsets),
    )
    assert (samples.dtype, sums.dtype, sums.device) == (dtype, dtype, device)
    assert matrix.sum() > 20
    np.testing.assert_allclose(samples, matrix @ channels, atol=tolerance)
    np.testing.assert_allclose(sums, matrix.T @ values, atol=tolerance)
    assert batch.splat(points, values, missing="drop", offsets=offsets, out=sums) is sums
    np.testing.assert_allclose(sums, 2 * matrix.T @ values, atol=2 * tolerance)


def test_packed_float32_points_interpolate_a_few_channels(device):
    volume = bl.Volume.from_box((-9, -9, -9), (9, 9, 9), device=device)
    points = bl.array(cloud(2, 100, 8).astype(np.float32), device=device)
    samples = volume.sample(points, volume.voxels().numpy().astype(np.float32))
    np.testing.assert_allclose(samples, points.numpy(), atol=1e-5)


def test_gradients_are_in_world_space(device):
    volume = bl.Volume.from_box((-20, -20, -20), (20, 20, 20), transform=SHEARED, device=device)
    slopes, points = np.array([[1.0, -2, 3], [0, 5, 0]]), cloud(1, 100, 12)
    channels = np.asarray(volume.index_to_world(volume.voxels())) @ slopes.T
    samples, gradients = volume.sample_with_gradients(points, channels)
    np.testing.assert_allclose(samples, points @ slopes.T, atol=1e-4)
    np.testing.assert_allclose(gradients, np.broadcast_to(slopes, (100, 2, 3)), atol=1e-9)
    assert volume.sample_with_gradients(points, channels[:, 0])[1].shape == (100, 3)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32])
def test_nearest_rounds_as_building_does_and_moves_any_type(device, dtype):
    points = np.array(along_x(-2.5, -1.5, -0.5, 0.5, 2.5, 1.5, np.nan), np.float32)
    volume, channels = bl.Volume.from_points(points[:5], device=device), np.arange(1, 6).astype(dtype)
    samples = volume.sample(points, channels, mode="nearest")
    assert samples.dtype == dtype
    np.testing.assert_array_equal(samples, [*channels.tolist(), 0, np.nan if dtype is np.float32 else 0])


@wp.kernel
def warp_samples(volume: wp.uint64, positions: wp.array(dtype=wp.vec3), found: wp.array2d(dtype=float)):
    point, gradient = wp.tid(), wp.vec3()
    index = wp.volume_world_to_index(volume, positions[point])
    found[point, 0] = wp.volume_sample_f(volume, index, wp.Volume.CLOSEST)
    found[point, 1] = wp.volume_sample_grad_f(volume, index, wp.Volume.LINEAR, gradient)
    for axis in range(3):
        found[point, 2 + axis] = gradient[axis]


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("is_narrow", [True, False])
def test_single_voxels_are_read_and_written_from_narrow_and_wide_points(device, dtype, is_narrow):
    grid = bl.Volume.from_points([[0, 0, 0]], background=-1.0, device=device)
    rows = np.array([[0, 0, 1], [2, 3, 4], [99, 0, 0], [7, 7, 7], [1, 1, 1], [5, 5, 5]], dtype)
    missed = -1
    if dtype == np.float32:
        rows[[2, 3, 5], 1], missed = np.nan, np.nan
    points = bl.array(rows if is_narrow else rows.astype(dtype(0).dtype.kind + "8"), device=device)
    live = {"mask": np.array([1, 1, 1, 0, 1, 1], bool), "count": np.array([5], np.int32)}
    grid.store(points, np.arange(6, dtype="f4"), mask=np.array([0, 1, 0, 0, 1, 1], bool), count=live["count"])
    values, indices = [-1, 1, missed, -1, 4, -1], [1, 156, -1, -1, 73, -1]
    np.testing.assert_array_equal(grid.lookup(points, **live), values)
    np.testing.assert_array_equal(grid.sample(points, mode="nearest", **live), values)
    np.testing.assert_array_equal(grid.index_of(points, **live), indices)
    channel = grid.sample(points, np.arange(512, dtype="i4"), mode="nearest", **live)
    np.testing.assert_array_equal(channel, np.maximum(indices, 0))


def test_a_valued_grid_samples_as_in_warp(device):
    wp.init()
    if not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    dense, points = np.random.default_rng(2).random((12, 20, 9), np.float32), cloud(2, 500, 20)
    volume = bl.Volume.from_dense(
        dense, transform=SHEARED, lowest=(-7, -9, -3), background=2.0, device=device
    )
    theirs, found = volume.to("cpu").to_warp(), wp.zeros((500, 5), dtype=float, device="cpu")
    wp.launch(
        warp_samples, 500, [theirs.id, wp.array(points, dtype=wp.vec3, device="cpu"), found], device="cpu"
    )
    samples, gradients = volume.sample_with_gradients(points)
    assert np.array_equal(volume.sample(points, mode="nearest"), found.numpy()[:, 0])
    np.testing.assert_allclose(samples, found.numpy()[:, 1], atol=1e-4)
    # Warp's gradients are in index space.
    np.testing.assert_allclose(np.asarray(gradients) @ SHEARED.matrix, found.numpy()[:, 2:], atol=1e-4)


def test_a_level_set_keeps_the_sign_of_its_interior(device, data):
    sphere = bl.load(next(data.rglob("sphere_f32_zip.nvdb")), device=device)
    assert sphere.sample([[0.01, 0.01, 0.01]]).tolist() == pytest.approx([-0.3])
    assert sphere.read_dense((0, 0, 0), (1, 1, 1)).numpy().item() == pytest.approx(-0.3)


def test_neighbour_tables(device):
    batch = sliced_batch(device, 3)
    indices, steps = voxel_map(batch), list(itertools.product(range(-2, 1), repeat=3))
    expected = [[indices.get((m, x + i, y + j, z + k), -1) for i, j, k in steps] for m, x, y, z in indices]
    table = batch.neighbors(-2, 0)
    assert table.shape == (len(indices), 3, 3, 3)
    assert table.numpy().reshape(-1, 27).tolist() == expected
    assert np.array_equal(batch.neighbors(-2, 0, points=batch.voxels(), offsets=batch.voxel_offsets()), table)


def test_injection_goes_member_by_member(device):
    source, target = sliced_batch(device, 4), sliced_batch(device, 14)
    theirs = voxel_map(source)
    channels = np.arange(1, len(theirs) + 1)
    expected = np.array([theirs.get(voxel, -1) + 1 for voxel in voxel_map(target)])
    assert 0 < np.count_nonzero(expected) < len(expected)
    assert np.array_equal(target.inject_from(source, channels), expected)
    out = bl.array(np.full(len(expected), -5), device=device)
    assert np.array_equal(target.inject_from(source, channels, out=out), np.where(expected, expected, -5))
    assert np.array_equal(target.inject_from(source, channels, out=out, clear=True), expected)


def test_a_valued_grid_is_written_in_place(device):
    source = bl.Volume.from_points(along_x(0), background=1.0, device=device)
    target = bl.Volume.from_points(along_x(0, 8), background=5.0, device=device)
    assert source.splat(along_x(0.25), [4.0]) is None
    assert target.inject_from(source) is None
    assert target.lookup(along_x(0, 1, 2, 8)).tolist() == [4, 2, 1, 5]


def test_dense_boxes_go_in_and_come_back(device):
    batch = sliced_batch(device, 5)
    dense = np.random.default_rng(5).random((2, 9, 10, 11, 3)).T
    is_present = np.zeros((3, 11, 10, 9, 1), bool)
    for member, x, y, z in voxel_map(batch):
        if -5 <= x < 6 and -8 <= y < 2 and 0 <= z < 9:
            is_present[member, x + 5, y + 8, z] = True
    channels = batch.write_dense(dense, (-5, -8, 0))
    assert is_present.any()
    assert np.array_equal(batch.read_dense((-5, -8, 0), (11, 10, 9), channels), dense * is_present)
    assert batch.read_dense((0, 0, 0), (4, 0, 2), channels).shape == (3, 4, 0, 2, 2)
    assert not batch.write_dense(np.zeros((3, 4, 0, 2))).numpy().any()

    volume = bl.Volume.from_points(along_x(0), background=-1.0, device=device)
    volume.write_dense(np.arange(3).reshape(3, 1, 1), (6, 0, 0))
    assert volume.read_dense((5, 0, 0), (4, 1, 1)).numpy().ravel().tolist() == [-1, 0, 1, -1]


def test_a_replay_follows_the_rebuild(device):
    points, masses = bl.zeros((3, 3), device=device), bl.array([4, 4, 4], np.float32, device=device)
    volume = bl.Volume.from_points(points, max_voxels=4)
    sums, samples, gradients = (bl.zeros(shape, device=device) for shape in (4, 3, (3, 3)))
    table = bl.zeros((4, 1, 1, 1), np.int32, device=device)
    with bl.Graph(device) as step:
        volume.rebuild(points)
        with pytest.raises(bl.CaptureError, match="give out"):
            volume.splat(points, masses)
        volume.splat(points, masses, out=sums, clear=True)
        volume.sample_with_gradients(points, sums, out=(samples, gradients))
        volume.neighbors(0, 0, out=table)
    points.write(along_x(-0.75, 0, 9))
    for _ in range(2):
        step.replay()
        assert (sums.tolist(), samples.tolist()) == ([3, 5, 4, 0], [3.5, 5, 4])
        assert gradients.numpy()[:, 0].tolist() == [2, -5, -4]
        assert table.numpy().ravel().tolist() == [0, 1, 2, 0]


def test_bad_arguments_say_what_is_wrong(device):
    points, floats = along_x(0, 1), bl.zeros(2, device=device)
    volume, batch = bl.Volume.from_points(points, device=device), sliced_batch(device, 6)
    for message, call in {
        "channels are needed": lambda: volume.sample(points),
        "mode must be": lambda: volume.sample(points, floats, mode="cubic"),
        "each of the 2 voxels, not 1 rows": lambda: volume.sample(points, [1.0]),
        "channels, not 0": lambda: volume.sample(points, np.zeros((2, 0))),
        "a pair of arrays": lambda: volume.sample_with_gradients(points, floats, out=floats),
        "values must have shape": lambda: volume.splat(points, [1.0]),
        "writable": lambda: volume.splat(points, [1.0, 2.0], out=[0.0, 0.0]),
        "need offsets": lambda: batch.splat(points, floats),
        "share memory": lambda: volume.inject_from(volume, floats, out=floats),
        "1 and 3 members": lambda: batch.inject_from(volume, floats),
        "source must be": lambda: volume.inject_from(floats),
        "beyond the range": lambda: volume.read_dense((2**31 - 1, 0, 0), (2, 1, 1), floats),
        "cells": lambda: volume.read_dense((0, 0, 0), (2000, 2000, 2000), floats),
        "highest must be": lambda: volume.neighbors(1, 0),
        "go with points": lambda: volume.neighbors(mask=[1, 1]),
    }.items():
        with pytest.raises(bl.ArgumentError, match=message):
            call()
    with pytest.raises(bl.ArrayTypeError, match="not int64"):
        volume.sample(points, np.arange(2))
