"""Values never end up on voxels that they were not given for."""

import pickle

import numpy as np
import pytest
from support import on

import broadleaf as bl


def heated(device, **options):
    volume = bl.Volume.from_points([[1, 0, 0], [2, 0, 0]], device=device, **options)
    volume.set_channel("heat", np.array([10, 20], "f4"))
    return volume


def test_a_channel_does_not_outlive_its_voxels(device, tmp_path):
    volume, points = heated(device, rebuildable=True), on(device, np.array([[2, 0, 0], [7, 0, 0]], "i4"))
    with bl.Graph(device) as graph:
        volume.rebuild(points)
    assert pickle.loads(pickle.dumps(volume)).channels["heat"].tolist() == [10, 20]
    graph.replay()
    for use in lambda: volume.save(tmp_path / "a.nvdb"), lambda: volume.channels, volume.to_bytes:
        with pytest.raises(bl.ArgumentError, match=r"heat.*replaced"):
            use()
    volume.set_channel("heat", np.array([20, 0], "f4"))
    assert bl.Volume.from_bytes(volume.to_bytes()).channels["heat"].tolist() == [20, 0]


def test_a_rebuild_that_fails_keeps_the_channels(device):
    volume = heated(device, max_voxels=2)
    volume.rebuild([[1, 0, 0], [2, 0, 0], [3, 0, 0]], wait=False)
    assert volume.status().flags == bl.Flags.VOXEL_OVERFLOW
    with pytest.raises(bl.ArgumentError):
        volume.rebuild([[np.nan, 0, 0]])
    assert bl.Volume.from_bytes(volume.to_bytes()).channels["heat"].tolist() == [10, 20]


def test_a_view_of_a_batch_does_not_keep_channels_through_a_rebuild(device):
    batch = bl.VolumeBatch.from_points([[[1, 0, 0]], [[2, 0, 0]]], rebuildable=True, device=device)
    batch.set_channel("heat", np.array([10, 20], "f4"))
    view = batch[1:]
    assert view.compact().channels["heat"].tolist() == [20]
    batch.rebuild([[5, 0, 0], [6, 0, 0]], offsets=[0, 1, 2])
    with pytest.raises(bl.ArgumentError, match="replaced"):
        view.compact()


def test_a_level_set_keeps_its_inside(device, data):
    sphere = bl.load(data / "nvdb/sphere_f32_zip.nvdb", device=device)
    low, high = (np.array(corner) for corner in sphere.bounding_box())
    box = low - 20, high - low + 41
    before = sphere.read_dense(*box).numpy()
    assert before.min() == -sphere.background and sphere.index_of([(low + high) // 2]).tolist() == [-1]

    larger = bl.Volume.from_box(
        low - 20, high + 20, transform=sphere.transform, background=sphere.background, device=device
    )
    larger.inject_from(sphere)
    assert np.array_equal(larger.read_dense(*box), before)

    voxels = sphere.voxels().numpy()
    scattered = np.indices((9, 9, 9)).reshape(3, -1).T * 300 + 1000
    for grids, offsets in (bl.VolumeBatch.concatenate([sphere]), lambda n: [0, n]), (sphere, lambda n: None):
        grids.reserve()
        for points in voxels, voxels, np.concatenate([voxels, scattered]):
            grids.rebuild(points, offsets=offsets(len(points)), keep_values=True)
            grids.validate()
            assert np.array_equal(grids.read_dense(*box).numpy().reshape(before.shape), before)
        grids.rebuild(voxels, offsets=offsets(len(voxels)))
        assert grids.read_dense(*box).numpy().min() == sphere.background


def test_transforms_must_agree(device):
    def volume(*arguments, **options):
        return bl.Volume.from_points([[1, 0, 0]], *arguments, device=device, **options)

    for other in volume(2.0), volume(origin=(0.5, 0, 0)):
        with pytest.raises(bl.ArgumentError, match="transforms"):
            volume().inject_from(other, np.ones(1, "f4"))
    with pytest.raises(bl.ArgumentError, match="origin"):
        bl.AdaptiveGrid.from_hierarchy([volume(), volume(2.0, origin=(8, 0, 0))])
    assert bl.AdaptiveGrid.from_hierarchy([volume(), volume().coarsen(2)]).counts().cells == 8


def test_a_mesh_keeps_its_radius(device):
    vertices = np.array([[0, 0, 0], [0.15, 0, 0]])
    mesh = bl.CollisionMesh(vertices, radius=0.1, device=device)
    for build in mesh.rebuild, mesh.refit:
        build(vertices)
        assert mesh.count_candidates("vv") == 1
    mesh.rebuild(vertices, radius=0)
    assert mesh.count_candidates("vv") == 0


def test_channels_and_offsets_must_suit_a_batch(device):
    points = np.random.default_rng(4).uniform(0, 1, (9000, 3))
    batch = bl.VolumeBatch.from_points(points, 0.1, offsets=[0, 3000, 6000, 9000], device=device)
    rows = on(device, np.ones(batch.counts().voxels + 500, "f4"))
    for use in (
        lambda: batch.sample(points, rows, offsets=[0, 3000, 6000, 9000]),
        lambda: batch.set_channel("a", rows),
    ):
        with pytest.raises(bl.ArgumentError, match="a row for each"):
            use()
    for offsets in [0, 6000, 3000, 9000], [0, 3000, 6000, 12000]:
        with pytest.raises(bl.ArgumentError, match="offset"):
            batch.index_of(points, offsets=offsets)
        with pytest.raises(bl.ArgumentError, match="offset"):
            bl.VolumeBatch.from_points(points, 0.1, offsets=offsets, device=device)


def test_a_cell_grid_behind_its_volume_does_not_pickle(device):
    volume = bl.Volume.from_points([[0, 0, 0]], rebuildable=True, device=device)
    grid = bl.CellGrid(volume)
    volume.rebuild([[5, 5, 5]])
    with pytest.raises(bl.ArgumentError, match="refresh"):
        pickle.dumps(grid)
    grid.refresh()
    assert pickle.loads(pickle.dumps(grid)).cell_coords().tolist() == [[5, 5, 5]]


def test_a_view_reports_the_room_of_its_batch(device):
    points, offsets = bl.zeros((100, 3), np.int32, device=device), bl.array([0, 50, 100], device=device)
    batch = bl.VolumeBatch.from_points(points, offsets=offsets, max_leaves=64)
    view = batch[[0, 0]]
    with bl.Graph(device) as graph:
        batch.rebuild(points, offsets=offsets)
    points.write(8 * np.arange(300, dtype=np.int32).reshape(100, 3))
    graph.replay()
    with pytest.raises(bl.CapacityError, match="64 leaves"):
        view.counts()
