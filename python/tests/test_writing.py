import numpy as np
import pytest

import broadleaf as bl

FACES = [[0, 1, 2], [0, 2, 3], [3, 2, 1]]


def corners(dtype):
    return np.random.default_rng(0).normal((5e6, 0, 0), size=(4, 3)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["a.ply", "a.OBJ", "a.stl"])
def test_a_mesh_comes_back_to_the_bit_here_and_in_libigl(tmp_path, name, dtype):
    vertices, path = corners(dtype), tmp_path / name
    bl.write_mesh(path, vertices, FACES)
    mesh = bl.read_mesh(path)
    assert np.array_equal(mesh.vertices, vertices) and mesh.triangles.tolist() == FACES
    theirs, faces = pytest.importorskip("igl").read_triangle_mesh(path)
    assert np.array_equal(theirs[faces], vertices[FACES])
    bl.write_mesh(path, [], [])
    assert bl.read_mesh(path).triangles.shape == (0, 3)


@pytest.mark.parametrize("extension", ["ply", "obj", "xyz", "csv"])
def test_points_come_back_to_the_bit(device, tmp_path, extension):
    points, path = np.r_[corners("f8"), [[1e-300, np.inf, np.nan]]], tmp_path / f"a.{extension}"
    bl.write_points(path, bl.array(points, device=device))
    np.testing.assert_array_equal(bl.read_points(path), points)


def test_a_refused_write_leaves_the_file(tmp_path):
    for name, faces, cause in (
        ("a.ply", [[0, 1, 4]], "face 0 has vertex 4"),
        ("a.nvdb", FACES, ".ply, .obj, .stl"),
    ):
        (tmp_path / name).write_text("kept")
        with pytest.raises(bl.ArgumentError, match=cause):
            bl.write_mesh(tmp_path / name, corners("f4"), faces)
        assert (tmp_path / name).read_text() == "kept"
    with pytest.raises(bl.FileError):
        bl.write_points(tmp_path / "absent" / "a.ply", corners("f4"))
