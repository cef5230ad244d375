"""`.nvdb` files, with Warp and C-Blosc as the oracles."""

import pathlib
import pickle
import struct
import zlib

import numpy as np
import pytest
import warp as wp
from support import along_x, cloud

import broadleaf as bl

WARPS_FILES = sorted(pathlib.Path(wp.__file__).parent.glob("*/assets/*.nvdb"))


@wp.kernel
def look_up_floats(volume: wp.uint64, coords: wp.array(dtype=wp.vec3i), values: wp.array(dtype=float)):
    coord = coords[wp.tid()]
    values[wp.tid()] = wp.volume_lookup_f(volume, coord[0], coord[1], coord[2])


@wp.kernel
def look_up_ints(volume: wp.uint64, coords: wp.array(dtype=wp.vec3i), values: wp.array(dtype=int)):
    coord = coords[wp.tid()]
    values[wp.tid()] = wp.volume_lookup_i(volume, coord[0], coord[1], coord[2])


@wp.kernel
def look_up_vectors(volume: wp.uint64, coords: wp.array(dtype=wp.vec3i), values: wp.array(dtype=wp.vec3)):
    coord = coords[wp.tid()]
    values[wp.tid()] = wp.volume_lookup_v(volume, coord[0], coord[1], coord[2])


def warps_grids(path):
    grids = [wp.Volume.load_from_nvdb(path.read_bytes(), device="cpu")]
    while (following := grids[-1].load_next_grid()) is not None:
        grids.append(following)
    return grids


def assert_same_values(ours, theirs):
    if ours.background is None:
        assert np.array_equal(ours.voxels(), theirs.get_voxels().numpy())
        return
    if not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    kernel = {"float": look_up_floats, "int32": look_up_ints, "Vec3f": look_up_vectors}[ours.grid_type]
    coords = np.concatenate([ours.voxels(), cloud(0, 5000, 300).astype(np.int32)])
    values = wp.zeros(len(coords), dtype=theirs.dtype, device="cpu")
    wp.launch(
        kernel, len(coords), [theirs.id, wp.array(coords, wp.vec3i, device="cpu"), values], device="cpu"
    )
    assert np.array_equal(ours.lookup(coords), values.numpy())


@pytest.mark.parametrize("path", WARPS_FILES, ids=lambda path: path.name)
def test_warps_own_files_have_the_values_that_it_reads_before_and_after_we_save_them(device, tmp_path, path):
    assert len(WARPS_FILES) == 6
    loaded, resaved = bl.load_all(path, device=device), tmp_path / "again.nvdb"
    bl.save_all(resaved, loaded, codec="zip")
    for grids in (warps_grids(path), warps_grids(resaved)):
        for ours, theirs in zip(loaded, grids, strict=True):
            assert ours.name == theirs.get_grid_info().name
            assert_same_values(ours, theirs)
            arrays = map(theirs.feature_array, range(theirs.get_feature_array_count()))
            assert list(ours.blind_data.values()) == [array.numpy().tobytes() for array in arrays]
            assert ours.pad(0, 0).counts().voxels == ours.active_voxel_count() > 0


@pytest.mark.parametrize(
    "name", ["small_fp8_zip", "small_fpn_zip", "tiles_all_levels_zip", "onindex_stats_channel_zip"]
)
def test_warp_reads_what_we_decoded(data, tmp_path, name):
    ours = bl.load(data / "nvdb" / f"{name}.nvdb")
    ours.save(tmp_path / "again.nvdb")
    assert_same_values(ours, warps_grids(tmp_path / "again.nvdb")[0])
    assert (ours.stored_type != ours.grid_type) == name.startswith("small")


def test_warp_reads_names_and_channels_and_we_read_them_back(device, tmp_path, codec):
    path, name = tmp_path / "channels.nvdb", "n" * 300
    first = bl.Volume.from_points(along_x(1, 20), name=name, device=device)
    first.set_channel("v", np.arange(6, dtype=np.float32).reshape(3, 2).T, background=[7, 8, 9])
    first.set_channel("wide", np.arange(10, dtype=np.int32).reshape(2, 5), background=-1)
    bl.save_all(path, [first, bl.Volume.from_points(along_x(3), name="b", device=device)], codec=codec)
    theirs, second = warps_grids(path)
    assert theirs.feature_array(0).numpy().tolist() == [[7, 8, 9], [0, 2, 4], [1, 3, 5]]
    assert theirs.feature_array(1).numpy().tolist() == [-1] * 5 + list(range(10))
    assert (theirs.get_feature_array_info(0).name, second.get_voxels().numpy().tolist()) == ("v", along_x(3))
    theirs.save_to_nvdb(str(path), codec)
    assert bl.load(path, name).to_bytes() == first.to_bytes()


@pytest.mark.parametrize("compressor", ["blosclz", "lz4", "lz4hc"])
def test_every_shape_of_blosc_frame_is_read(tmp_path, compressor):
    blosc = pytest.importorskip("blosc")
    rng, path = np.random.default_rng(0), tmp_path / "blosc.nvdb"
    # Noise that repeats after 16 kB needs BloscLZ's far copies.
    values = np.tile(rng.random((8, 8, 64), np.float32), (5, 3, 1))
    volume = bl.Volume.from_dense(values)
    volume.save(path, codec="blosc")
    grid, records = volume.to_bytes(), path.read_bytes()[: 16 + 176 + 1]
    for size, level, shuffle in [(8, 9, 1), (1, 5, 1), (4, 9, 0), (3, 1, 1), (24, 9, 1), (4, 0, 1)]:
        frames = [
            blosc.compress(part, size, level, shuffle, compressor) for part in (grid[:1008], grid[1008:])
        ]
        path.write_bytes(records + b"".join(struct.pack("<Q", len(frame)) + frame for frame in frames))
        assert bl.load(path).to_bytes() == grid


def test_a_loaded_channel_is_sampled_as_the_grid_that_it_came_from(device, data):
    indexed = bl.load(data / "nvdb/onindex_stats_channel_zip.nvdb", device=device)
    valued, voxels = bl.load(data / "nvdb/small_f32_zip.nvdb", device=device), indexed.voxels()
    assert list(indexed.channels) == ["channel_0", "stored_index"]
    assert np.array_equal(indexed.sample(voxels, indexed.channels["channel_0"]), valued.lookup(voxels))
    assert indexed.channel_background("channel_0") == valued.background


def test_pickles_and_copies_carry_names_and_channels(device):
    batch = bl.VolumeBatch.from_points([along_x(1, 2), [], along_x(3)], name="é" * 200, device=device)
    batch.set_channel("heat", [1.0, 2.0, 3.0], background=0.5)
    batch.reserve()
    for copy in (pickle.loads(pickle.dumps(batch)), batch.to("cpu"), batch.compact()):
        assert (copy.names, copy.channels["heat"].tolist()) == (["é" * 200] * 3, [1, 2, 3])
    last = pickle.loads(pickle.dumps(batch[2]))
    assert (last.name, last.channels["heat"].tolist(), last.channel_background("heat")) == (
        "é" * 200,
        [3],
        0.5,
    )
    last.channels["heat"].write([4.0])
    assert last.to("cpu").channels["heat"].tolist() == [4]
    last.remove_channel("heat")
    assert not last.channels


def test_bad_channels_are_refused(device):
    volume = bl.Volume.from_points(along_x(1, 2), device=device)
    for values, background, cause in [
        ([1.0], 0, "each of the 2 voxels, not 1 rows"),
        ([1.0] * 3, 0, "each of the 2 voxels, not 3 rows"),
        (np.zeros((2, 2, 2)), 0, "must have shape"),
        (np.zeros((2, 0)), 0, "columns"),
        ([True, False], 0, "a channel must hold"),
        ([1, 2], 0.5, "cannot be held exactly"),
        (np.zeros((2, 3)), [1, 2], "background must be"),
    ]:
        with pytest.raises(bl.BroadleafError, match=cause):
            volume.set_channel("c", values, background=background)
    for call in (volume.remove_channel, volume.channel_background):
        with pytest.raises(bl.ArgumentError, match="no channel named"):
            call("c")


def test_the_size_limit_can_be_set(tmp_path):
    volume, path = bl.Volume.from_points(along_x(0)), tmp_path / "one.nvdb"
    volume.save(path, codec="zip")
    grid = volume.to_bytes()
    for load, source in [
        (bl.load, path),
        (bl.load_all, path),
        (bl.VolumeBatch.load, path),
        (bl.Volume.from_bytes, grid),
    ]:
        load(source, max_bytes=len(grid))
        with pytest.raises(bl.FormatError, match=f"at least {len(grid)} bytes"):
            load(source, max_bytes=len(grid) - 1)


def test_a_damaged_pickle_is_a_format_error():
    volume = bl.Volume.from_points(along_x(0))
    grid = volume.to_bytes()
    damaged = grid[:840] + b"\xff" * 8 + grid[848:]
    with pytest.raises(bl.FormatError, match="child offset"):
        pickle.loads(pickle.dumps(volume).replace(grid, damaged))


def test_a_name_of_another_format_is_refused(tmp_path):
    scan = tmp_path / "scan.ply"
    scan.write_text("ply")
    with pytest.raises(bl.ArgumentError, match=r"end the name with \.nvdb"):
        bl.Volume.from_points(along_x(1), device="cpu").save(scan)
    assert scan.read_text() == "ply"


def test_a_saved_grid_has_nanovdbs_full_checksum(tmp_path):
    path = tmp_path / "a.nvdb"
    bl.Volume.from_points(along_x(1), background=1.0, device="cpu").save(path)
    saved = bytearray(path.read_bytes())
    grid = saved[16 + 176 + 1 :]
    starts = range(736, len(grid) - 4095, 4096)
    sums = [zlib.crc32(grid[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
    expected = [zlib.crc32(grid[16:736]), zlib.crc32(np.array(sums, "<u4").tobytes())]
    assert np.frombuffer(grid[8:16], "<u4").tolist() == expected
    saved[-4] ^= 1
    path.write_bytes(saved)
    with pytest.raises(bl.FormatError, match="checksum"):
        bl.load(path)
