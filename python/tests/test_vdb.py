"""`.vdb` files and level sets against OpenVDB itself."""

import pathlib
import shutil
import subprocess

import numpy as np
import pytest
from meshes import closed_volume, ring

import broadleaf as bl

BOX = """
def box(grid, low, side):
    values = np.zeros((side,) * 3 + np.shape(grid.background), "f4")
    grid.copyToArray(values, ijk=low)
    return values
"""


def test_distances_agree_and_openvdb_reads_a_level_set(device, openvdb, tmp_path):
    igl = pytest.importorskip("igl")
    vertices, faces = ring(30)
    welded, places = np.unique(vertices.astype("f4"), axis=0, return_inverse=True)
    faces, path = places[faces].astype("u4"), str(tmp_path / "ring.vdb")
    ours = bl.LevelSet.from_mesh(welded, faces, 0.05, name="ring", device=device)
    ours.volume.set_metadata("author", "é")
    ours.volume.set_metadata("frames", (1, 24))
    code = """
grid, made = vdb.read(path, "ring"), vdb.FloatGrid.createLevelSetFromPolygons(
    vertices, faces, transform=vdb.createLinearTransform(0.05))
result = box(grid, (-70,) * 3, 140), box(made, (-70,) * 3, 140), dict(grid.metadata), grid.activeVoxelCount(), grid.evalMinMax()
"""
    for codec in "none", "zip", "blosc":
        ours.save(path, codec=codec)
        read, made, metadata, count, extremes = openvdb.run(
            BOX + code, path=path, vertices=welded, faces=faces
        )
        assert np.array_equal(read, ours.volume.read_dense((-70,) * 3, (140,) * 3).numpy())
        assert (count, extremes) == (ours.volume.active_voxel_count(), ours.volume.value_range())
        assert (
            metadata.items()
            >= {"class": "level set", "author": "é", "frames": (1, 24), "name": "ring"}.items()
        )
    # OpenVDB is off in a few voxels of a concave mesh, so libigl settles each disagreement.
    differs = np.abs(read - made) > 0.01 * 0.05
    assert differs.sum() < 0.05 * count
    points = (np.argwhere(differs) - 70) * 0.05
    exact = np.sqrt(igl.point_mesh_squared_distance(points, welded.astype(float), faces.astype("i8"))[0])
    assert np.abs(np.abs(read[differs]) - np.minimum(exact, 0.15)).max() < 1e-4 * 0.05


@pytest.mark.parametrize("is_half", [False, True])
def test_openvdbs_files_are_read_and_written_back(device, openvdb, tmp_path, is_half):
    first, second = str(tmp_path / "first.vdb"), str(tmp_path / "second.VDB")
    make = """
ball = vdb.createLevelSetSphere(6.0, (1, 2, 3), 0.25)
ball.name, ball["scale"], ball["tags"], ball["is_final"] = "ball", 0.5, (1.5, 2.0, 3.0), True
fog = vdb.FloatGrid(0.0)
fog.name, fog.gridClass = "fog", vdb.GridClass.FOG_VOLUME
fog.fill((-3, -3, -3), (260, 140, 140), 1.0)
fog.fill((4096,) * 3, (8191,) * 3, 0.25)
for at in range(9):
    fog.getAccessor().setValueOff((-20, at // 3, at % 3 * 9), at // 2 + 0.5 * (at % 3 > 0) * at)
    fog.getAccessor().setValueOff((-21, 0, -at - 1), 7.0)
fog.transform = vdb.createLinearTransform([[0, 2, 0, 0], [1, 0, 0, 0], [0, 0.5, 3, 0], [4, 5, 6, 1]])
wind = vdb.Vec3SGrid((0, 0, 1))
wind.name = "wind"
wind.copyFromArray(np.random.default_rng(0).integers(-9, 9, (9, 9, 9, 3)).astype("f4"), ijk=(-4, -4, -4))
for grid in ball, fog, wind:
    grid.saveFloatAsHalf = is_half
vdb.write(path, [ball, fog, wind], {"creator": "a test"})
"""
    read = """
result = {
    grid.name: (box(grid, (-40,) * 3, 90), grid.activeVoxelCount(), grid.transform.indexToWorld((1, 2, 3)), dict(grid.metadata))
    for grid in vdb.readAll(path)[0]
}
"""
    expected = openvdb.run(BOX + make + read, path=first, is_half=is_half)
    volumes = bl.load_all(first, device=device)
    bl.save_all(second, volumes, codec="blosc")
    again = openvdb.run(BOX + read, path=second)
    for volume in volumes:
        volume.validate()
        for values, count, position, metadata in expected[volume.name], again[volume.name]:
            assert np.array_equal(volume.read_dense((-40,) * 3, (90,) * 3).numpy(), values)
            assert (volume.active_voxel_count(), volume.grid_class) == (
                count,
                metadata.get("class", "unknown"),
            )
            assert np.allclose(volume.index_to_world([[1, 2, 3]]).numpy(), position)
        assert again[volume.name][3].items() >= volume.metadata.items()
    assert volumes[0].metadata == {"scale": 0.5, "tags": (1.5, 2, 3), "is_final": True, "creator": "a test"}
    assert bl.LevelSet(bl.load(first, "ball")).enclosed_volume() == pytest.approx(288 * np.pi, rel=2e-3)
    volumes[0].save(tmp_path / "ball.nvdb")
    assert bl.load(tmp_path / "ball.nvdb").metadata == volumes[0].metadata


def test_tiles_are_meshed_and_other_types_are_named(openvdb, tmp_path):
    code = """
block, flags = vdb.FloatGrid(0.0), vdb.BoolGrid()
block.name, flags.name = "block", "flags"
block.fill((0, 0, -8), (255, 127, 135), 1.0)
vdb.write(path, [flags, block])
"""
    openvdb.run(code, path=str(tmp_path / "a.vdb"))
    block = bl.load(tmp_path / "a.vdb", "block")
    assert block.counts().leaves == 0
    assert closed_volume(block.to_mesh(0.5)) == pytest.approx(256 * 128 * 144, rel=1e-4)
    with pytest.raises(bl.FormatError, match=r"flags.*Tree_bool"):
        bl.load_all(tmp_path / "a.vdb")
    with pytest.raises(bl.ArgumentError, match=r"cannot hold a grid of OnIndex; save it as \.nvdb"):
        bl.Volume.from_points([[0, 0, 0]]).save(tmp_path / "b.vdb")


def test_every_type_and_codec_goes_through_openvdb(openvdb, tmp_path):
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler")
    source, prefix = pathlib.Path(__file__).with_name("openvdb_copy.cpp"), openvdb.PREFIX
    program = prefix / "openvdb_copy"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        paths = [
            f"-I{prefix}/include",
            f"-L{prefix}/lib",
            f"-Wl,-rpath,{prefix}/lib",
            "-Wl,--allow-shlib-undefined",
        ]
        subprocess.run(
            ["c++", "-std=c++17", "-w", source, *paths, "-lopenvdb", "-ltbb", "-o", program], check=True
        )
    numbers = np.random.default_rng(0).integers(-9, 9, (9, 20, 5, 3))
    kinds = [numbers[..., 0].astype(code) for code in ("f4", "f8", "i4", "i8")] + [
        numbers.astype("f4"),
        numbers.astype("f8"),
    ]
    volumes = [bl.Volume.from_dense(values, (1, 2, 3), lowest=(-4, 4090, 0), name="same") for values in kinds]
    for volume in volumes:
        volume.set_active(volume.voxels().numpy()[:, 2] < 5)
    for codec, compression, is_half in (
        ("none", 0, 0),
        ("zip", 1, 1),
        ("blosc", 3, 0),
        ("none", 6, 1),
        ("zip", 2, 0),
    ):
        bl.save_all(tmp_path / "ours.vdb", volumes, codec=codec)
        command = [program, tmp_path / "ours.vdb", tmp_path / "theirs.vdb", str(compression), str(is_half)]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        assert lines == [
            f"{volumes[0].active_voxel_count()} {values.astype(int).sum((0, 1, 2)).tolist()}"
            for values in kinds
        ]
        expected = [volume.to_bytes() for volume in volumes for _ in range(2)]
        assert [volume.to_bytes() for volume in bl.load_all(tmp_path / "theirs.vdb")] == expected


def test_warp_reads_a_level_set(device):
    wp = pytest.importorskip("warp")
    level_set = bl.LevelSet.from_particles([[0.0, 0, 0]], 3, 0.1, device=device)
    alias = bl.Volume.from_warp(level_set.volume.to_warp())
    assert alias.grid_class == "level set" and alias.lookup([[0, 0, 0]]).tolist() == [
        -level_set.volume.background
    ]
    assert (
        wp.Volume(wp.array(np.frombuffer(level_set.volume.to_bytes(), "u1"), device=device)).dtype
        is wp.float32
    )


@pytest.mark.parametrize("codec", ["none", "zip", "blosc"])
def test_a_damaged_file_is_a_format_error(tmp_path, codec):
    path, rng = tmp_path / "a.vdb", np.random.default_rng(0)
    bl.LevelSet.from_particles([[9.0, 9, 9]], 4, 1, name="a").save(path, codec=codec)
    whole, refused = np.fromfile(path, "u1"), 0
    with pytest.raises(bl.FormatError, match="max_bytes"):
        bl.load(path, max_bytes=100_000)
    for trial in range(400):
        damaged = whole[: rng.integers(len(whole))].copy() if trial % 4 == 0 else whole.copy()
        if trial % 4:
            damaged[rng.integers(600 if trial % 2 else len(whole), size=2)] = rng.choice([0, 1, 127, 255], 2)
        damaged.tofile(path)
        try:
            for volume in bl.load_all(path):
                volume.validate()
                assert trial % 4
        except bl.FormatError:
            refused += 1
    assert refused > 150
