import itertools
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import along_x, cloud, ordered, random_batch, voxels_of

import broadleaf as bl


def members_of(batch):
    batch.validate()
    voxels, offsets = batch.voxels().numpy(), batch.voxel_offsets()
    return [voxels[start:end].tolist() for start, end in itertools.pairwise(offsets)]


def test_lists_offsets_views_and_copies(device, tmp_path):
    clouds = [cloud(0, 50), [], cloud(1, 9)]
    expected = [voxels_of(cloud(0, 50)), [], voxels_of(cloud(1, 9) / 2)]
    batch = bl.VolumeBatch.from_points(
        clouds, transforms=[bl.Transform(size) for size in (1, 5, 2)], device=device
    )
    assert members_of(batch) == expected == [volume.voxels().tolist() for volume in batch]
    assert members_of(batch[::-1]) == expected[::-1]
    assert members_of(batch[[True, False, True]][[-1]].compact()) == expected[2:]
    assert (members_of(batch[[]]), batch[-1].transform, len(batch.leaf_offsets())) == ([], bl.Transform(2), 4)
    assert batch.index_of(expected[2][:1], offsets=[0, 0, 0, 1]).tolist() == [len(expected[0])]
    batch.save(tmp_path / "batch.nvdb")
    for copy in (
        bl.VolumeBatch.load(tmp_path / "batch.nvdb", device=device),
        pickle.loads(pickle.dumps(batch)),
        batch.to("cpu"),
    ):
        assert (members_of(copy), copy.transforms) == (expected, batch.transforms)
    assert members_of(bl.VolumeBatch.concatenate([batch[2], batch[:1]])) == [expected[2], expected[0]]
    with pytest.raises(IndexError):
        batch[3]
    with pytest.raises(bl.ArgumentError, match="need offsets"):
        batch.index_of(along_x(0))
    with pytest.raises(bl.ArgumentError, match="all integers or all floats"):
        bl.VolumeBatch.from_points([along_x(0), along_x(0.5)])


def test_threads_read_one_selection():
    members, points = 3000, np.zeros((50_000, 3), "f4")
    batch = bl.VolumeBatch.from_points(along_x(0, 0, 0, 0), offsets=np.minimum(np.arange(members + 1), 4))
    view, offsets, done = batch[::-1], [0] * members + [len(points)], threading.Event()

    def read_offsets():
        while not done.is_set():
            view.voxel_offsets()

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read_offsets)
        try:
            for _ in range(50):
                assert (view.index_of(points, offsets=offsets).numpy() == 3).all()
                assert (
                    view.sample(points, [1.0, 2, 3, 4], offsets=offsets, mode="nearest").numpy() == 4
                ).all()
        finally:
            done.set()
        reader.result()


def test_a_list_of_tensors(torch, device):
    batch = bl.VolumeBatch.from_points([torch.tensor(cloud(seed), device=device) for seed in range(3)])
    assert (batch.device, members_of(batch)) == (device, [voxels_of(cloud(seed)) for seed in range(3)])


def test_operations_match_scipys_morphology(device):
    ndimage = pytest.importorskip("scipy.ndimage")
    masks = np.pad(np.random.default_rng(0).random((2, 12, 12, 12)) < 0.97, [(0, 0), (3, 3), (3, 3), (3, 3)])
    batch = bl.VolumeBatch.from_mask(np.asfortranarray(masks), lowest=(-9, -9, -9), device=device)
    for rank, connectivity in enumerate((6, 18, 26), 1):
        structure = ndimage.generate_binary_structure(3, rank)
        for ours, theirs in ((batch.dilate, ndimage.binary_dilation), (batch.erode, ndimage.binary_erosion)):
            assert members_of(ours(2, connectivity)) == [
                ordered(np.argwhere(theirs(mask, structure, 2)) - 9) for mask in masks
            ]


def test_every_operation_on_a_volume(device):
    volume, other = (bl.Volume.from_points(along_x(*xs), device=device) for xs in ((-2, -1, 3), (3, 4)))
    for result, expected in [
        (volume.coarsen(4), along_x(-1, 0)),
        (volume.refine((2, 1, 1), [False, False, True]), along_x(6, 7)),
        (volume.union(other), along_x(-2, -1, 3, 4)),
        (volume.intersection(other), along_x(3)),
        (volume.difference(other), along_x(-2, -1)),
        (volume.prune([0, 1, 0]), along_x(-1)),
        (volume.clip((-1, 0, 0), (9, 0, 0)), along_x(-1, 3)),
        (volume.pad(0, 1).pad(0, 1, exclude_border=True), along_x(-2, -1, 3)),
        (volume.dual().dual(exclude_border=True), along_x(-2, -1, 3)),
    ]:
        assert (type(result), result.voxels().tolist()) == (bl.Volume, expected)
    with pytest.raises(bl.ArgumentError, match="6, 18 or 26"):
        volume.dilate(1, 8)
    with pytest.raises(bl.ArgumentError, match="outside the range of int32"):
        bl.Volume.from_points(along_x(2**31 - 1), device=device).dilate()


def test_a_rebuild_and_an_operation_in_one_graph(device):
    points, offsets = bl.array(along_x(0, 20), device=device), bl.array([0, 1, 2], device=device)
    batch = bl.VolumeBatch.from_points(points, offsets=offsets, rebuildable=True)
    coarse = batch.coarsen(8)
    coarse.reserve()
    with bl.Graph(device) as step:
        batch.rebuild(points, offsets=offsets)
        assert batch.coarsen(8, out=coarse) is coarse
    offsets.write([0, 0, 2])
    step.replay()
    assert members_of(coarse) == [[], along_x(0, 2)]


def test_more_builders(device):
    assert bl.Volume.from_points([[0.2, 0.2, -0.2]], nearest_eight=True, device=device).bounding_box() == (
        (0, 0, -1),
        (1, 1, 0),
    )
    line = bl.Volume.from_points(along_x(0.0, 3.2), faces=[[0, 1, 1]], device=device)
    assert line.voxels().tolist() == along_x(0, 1, 2, 3)
    assert members_of(bl.VolumeBatch.from_box(2, (0, 0, 0), (1, 0, 0), device=device)) == [along_x(0, 1)] * 2
    values = np.random.default_rng(0).random((2, 3, 9, 2, 3))
    batch = bl.VolumeBatch.from_dense(values, lowest=(-1, 0, 5), device=device)
    assert (batch.grid_type, batch.read_dense((-1, 0, 5), (3, 9, 2)).tolist()) == ("Vec3d", values.tolist())
    volume = bl.Volume.from_dense(values[0, ..., 0].astype("f4"), background=2.0, device=device)
    assert volume.lookup([[2, 8, 1], [3, 0, 0]]).tolist() == [np.float32(values[0, 2, 8, 1, 0]), 2.0]


def test_lists_stand_for_offsets_and_channels_have_any_shape(device):
    grid, rng = random_batch(device), np.random.default_rng(0)
    points, offsets = [rng.normal(size=(count, 3)) for count in (5, 0, 7)], [0, 5, 5, 12]
    flat, values = np.concatenate(points), [rng.normal(size=(len(own), 2, 3)) for own in points]
    assert np.array_equal(grid.voxel_members(), np.repeat([0, 1, 2], np.diff(grid.voxel_offsets())))
    for call in (
        grid.index_of,
        grid.world_to_index,
        grid.index_to_world,
        lambda points, **more: grid.neighbors(points=points, **more),
    ):
        assert np.array_equal(call(points), call(flat, offsets=offsets))
    channels = grid.splat(points, values, missing="drop")
    rows = grid.splat(flat, np.concatenate(values).reshape(12, 6), offsets=offsets, missing="drop")
    np.testing.assert_allclose(channels, rows.numpy().reshape(-1, 2, 3))
    samples, gradients = grid.sample_with_gradients(points, channels)
    np.testing.assert_allclose(samples, grid.sample(points, rows).numpy().reshape(12, 2, 3))
    assert gradients.shape == (12, 2, 3, 3) and np.array_equal(grid.inject_from(grid, channels), channels)
    assert np.array_equal(
        grid.write_dense(grid.read_dense((-6,) * 3, (12,) * 3, channels), (-6,) * 3), channels
    )
    with pytest.raises(bl.ArgumentError, match=r"values must have \[5, 0, 7\] rows"):
        grid.splat(points, values[::-1])
    solids = bl.LevelSet.from_particles(points, 0.5, 0.2, device=device)
    meshes = solids.to_mesh()
    again = bl.LevelSet.from_mesh(
        [own.vertices for own in meshes], [own.triangles for own in meshes], 0.2, device=device
    )
    assert (
        again.enclosed_volume() == pytest.approx(solids.enclosed_volume(), rel=0.1)
        and max(solids.sample(points).tolist()) < 0
    )
