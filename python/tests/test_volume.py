import copy
import pickle

import numpy as np
import pytest
from support import along_x, cloud, ordered, voxels_of

import broadleaf as bl


def test_build_query_and_describe(device):
    points = cloud(0)
    volume = bl.Volume.from_points(points, name="smoke", device=device)
    voxels = voxels_of(points)
    volume.validate()
    assert volume.voxels().tolist() == voxels
    assert volume.leaves().tolist() == ordered(np.array(voxels) // 8 * 8)
    assert volume.index_of([*voxels[:3], [999, 0, 0]]).tolist() == [0, 1, 2, -1]
    assert volume.bounding_box() == (tuple(np.min(voxels, 0)), tuple(np.max(voxels, 0)))
    assert volume.counts() == volume.capacity
    assert volume.active_voxel_count() == len(voxels)
    assert (volume.device, volume.grid_type, volume.background) == (device, "OnIndex", None)
    assert repr(volume).startswith(f"Volume('smoke', OnIndex, device='{device}'")


def test_a_box_and_no_points(device):
    assert bl.Volume.from_box((-1, 0, 0), (1, 0, 0), device=device).voxels().tolist() == along_x(-1, 0, 1)
    empty = bl.Volume.from_points([], device=device)
    assert (empty.voxels().numpy().shape, empty.bounding_box(), empty.index_of([]).tolist()) == (
        (0, 3),
        None,
        [],
    )


def test_transforms(device):
    transform = bl.Transform.affine([[0, -2, 0], [2, 0, 0], [0, 0, 4]], origin=(1, 1, 1))
    volume = bl.Volume.from_points([[-3.0, 3.0, 13.0]], transform=transform, device=device)
    assert volume.index_to_world(volume.voxels()).tolist() == [[-3, 3, 13]]
    index = volume.world_to_index(np.float32([[-3, 3, 13]]))
    assert (index.dtype, index.tolist()) == (np.float32, [[1, 2, 3]])
    assert volume.transform == pickle.loads(pickle.dumps(transform)) != bl.Transform()
    assert transform.voxel_size == (2, 2, 4)
    assert repr(bl.Transform(0.5)) == "Transform(voxel_size=(0.5, 0.5, 0.5), origin=(0.0, 0.0, 0.0))"


@pytest.mark.parametrize(
    ("background", "dtype", "grid_type"),
    [
        (1, None, "int32"),
        (1, "u4", "uint32"),
        (np.int64(1), None, "int64"),
        (0.5, None, "float"),
        (0.1, float, "double"),
        ((1, 2, 3), None, "Vec3f"),
        (np.ones(4), None, "Vec4d"),
    ],
)
def test_values(device, background, dtype, grid_type):
    volume = bl.Volume.from_points(
        along_x(0, 20), background=background, dtype=dtype, rebuildable=True, device=device
    )
    stored = np.full(np.shape(background), 7).tolist()
    volume.store(along_x(20), [stored])
    volume.rebuild(along_x(20, 99), keep_values=True)
    assert volume.grid_type == grid_type
    assert np.array_equal(volume.background, background)
    assert np.array_equal(volume.lookup(along_x(20, 99, 0)), [stored, background, background])


def test_rebuild_gives_indices_and_grows(device):
    volume = bl.Volume.from_points(along_x(5, 7), max_voxels=2, grow=True, device=device)
    rebuilt = volume.rebuild(along_x(7, 1, 5, 9), mask=[1, 1, 1, 0], point_indices=True, carry_map=True)
    assert (rebuilt.grew, rebuilt.status.flags, rebuilt.status.needed.voxels) == (True, bl.Flags.NONE, 3)
    assert (rebuilt.point_indices.tolist(), rebuilt.carry_map.tolist()) == ([2, 0, 1, -1], [-1, 0, 1])


def test_a_fixed_capacity_raises_or_flags(device):
    volume = bl.Volume.from_points(along_x(5), max_voxels=2, device=device)
    with pytest.raises(bl.CapacityError, match="needs at least 3 voxels"):
        volume.rebuild(along_x(1, 2, 3))
    assert volume.rebuild(along_x(1, 2, 3, 4), wait=False).status is None
    assert (volume.status().sticky, volume.status().peak.voxels) == (bl.Flags.VOXEL_OVERFLOW, 4)
    assert volume.voxels().tolist() == along_x(5)
    volume.reserve(max_voxels=4)
    volume.reset_status()
    assert volume.rebuild(along_x(1, 2, 3, 4)).status.sticky == bl.Flags.NONE


def test_invalid_points_are_skipped_only_on_request(device):
    points = along_x(2.0, np.nan, 3e9)
    with pytest.raises(bl.ArgumentError, match=r"point 1 is not finite.*\(2 in all\)"):
        bl.Volume.from_points(points, device=device)
    volume = bl.Volume.from_points(points, rebuildable=True, skip_invalid=True, device=device)
    with pytest.raises(bl.ArgumentError, match="point 1 "):
        volume.rebuild(along_x(3, 2**40))
    with pytest.raises(bl.ArgumentError, match="from 0 to the 1 points, not 5"):
        volume.rebuild(along_x(3), count=5)
    assert volume.voxels().tolist() == along_x(2)


def test_files(device, tmp_path):
    path = tmp_path / "a.nvdb"
    first, second = (bl.Volume.from_points(cloud(1), size, name=str(size), device=device) for size in (1, 2))
    first.save(path, codec="zip")
    assert bl.load(path, device=device).to_bytes() == first.to_bytes()
    bl.save_all(path, [second, first, second])
    assert [volume.name for volume in bl.load_all(path)] == ["2", "1", "2"]
    assert bl.load(str(path), "1").to_bytes() == first.to_bytes()
    with pytest.raises(FileNotFoundError, match=r"b\.nvdb"):
        bl.load(tmp_path / "b.nvdb")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(bl.FormatError, match=r"a\.nvdb: grid 2 .*: truncated"):
        bl.load_all(path)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda volume: volume.to("cpu"), lambda v: pickle.loads(pickle.dumps(v))]
)
def test_copies_keep_contents_and_capacity(device, clone):
    volume = bl.Volume.from_points(along_x(3), 0.5, background=1.5, max_leaves=2, name="v", device=device)
    volume.store(along_x(3), [2.0])
    twin = clone(volume)
    assert (twin.to_bytes(), twin.capacity) == (volume.to_bytes(), volume.capacity)
    with pytest.raises(bl.CapacityError):
        twin.rebuild(along_x(0, 8, 16))
    status = volume.status()
    assert pickle.loads(pickle.dumps(status)) == status


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"points": np.zeros((4, 2))}, bl.ArgumentError, r"shape \(n, 3\), not \(4, 2\)"),
        ({"points": [[1, 2, 3], [1]]}, bl.ArgumentError, "cannot make an array"),
        ({"points": "points.ply"}, bl.ArrayTypeError, "array of numbers"),
        ({"points": np.zeros((1, 3), complex)}, bl.ArrayTypeError, "complex"),
        ({"points": np.ma.zeros((1, 3))}, bl.ArrayTypeError, "masked"),
        ({"mask": [True, True]}, bl.ArgumentError, r"mask must have shape \(1,\)"),
        ({"mask": [0.5]}, bl.ArgumentError, "not 1 x 1 floats"),
        ({"voxel_size": -1}, bl.ArgumentError, "positive"),
        ({"voxel_size": 1, "transform": bl.Transform()}, bl.ArgumentError, "either"),
        ({"max_leaves": -1}, bl.ArgumentError, "max_leaves must be from 0"),
        ({"max_leaves": 2**28, "background": np.zeros(4)}, bl.OutOfMemoryError, "out of memory"),
        ({"background": (1, 2)}, bl.ArgumentError, "1, 3 or 4"),
        ({"background": 2**40}, bl.ArgumentError, "exactly"),
        ({"device": "cuda:99"}, bl.DeviceError, "not available"),
        ({"device": "gpu"}, bl.ArgumentError, "unknown device"),
        ({"max_tiles": 3}, TypeError, "max_tiles"),
    ],
)
def test_bad_arguments(arguments, error, text):
    with pytest.raises(error, match=text):
        bl.Volume.from_points(**{"points": along_x(0), **arguments})


def test_valued_grids_have_active_masks_and_ranges(device):
    values = np.random.default_rng(6).integers(-1000, 1000, (16, 16, 8))
    for dtype in "f4", "f8", "i4", "i8":
        volume = bl.Volume.from_dense(
            values.astype(dtype), lowest=(120, -8, 0), grid_class="fog volume", device=device
        )
        assert volume.value_range() == (values.min(), values.max()) and volume.active().numpy().all()
        voxels = volume.voxels().numpy()
        mask = (voxels[:, 0] > 130) & (voxels.sum(1) % 3 == 0)
        volume.set_active(mask)
        kept, copy = volume.lookup(voxels[mask]).numpy(), bl.Volume.from_bytes(volume.to_bytes())
        assert volume.value_range() == (kept.min(), kept.max()) and np.array_equal(
            copy.active().numpy(), mask
        )
        assert (
            volume.bounding_box()
            == copy.bounding_box()
            == (tuple(voxels[mask].min(0)), tuple(voxels[mask].max(0)))
        )
        assert volume.active_voxel_count() == mask.sum() == volume.dilate(0).counts().voxels
        volume.set_active(np.zeros_like(mask))
        assert (volume.value_range(), volume.bounding_box(), copy.grid_class) == (None, None, "fog volume")
        volume.validate()
