"""Point and mesh files, against other libraries' readers and writers."""

import numpy as np
import pytest

import broadleaf as bl

SURVEY = np.random.default_rng(0).uniform(-50, 50, (120_000, 3)).round(3) + np.array([500_000, 5_400_000, 0])


@pytest.fixture
def meshio():
    return pytest.importorskip("meshio")


# meshio cannot read the others, whose counts and volumes the Rust tests know.
@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize(
    "name",
    [
        "20mm-xyz-cube.stl",
        "angle_block.STL",
        "multibody.stl",
        "unit_sphere.STL",
        "cube.ply",
        "tet.ply",
    ],
)
def test_real_meshes_agree_with_meshio(data, meshio, name):
    ours, theirs = bl.read_mesh(data / "mesh-formats" / name), meshio.read(data / "mesh-formats" / name)
    assert np.array_equal(ours.vertices, theirs.points)
    assert np.array_equal(ours.triangles, theirs.cells_dict["triangle"])


@pytest.mark.parametrize(
    ("suffix", "options"), [("ply", {}), ("ply", {"binary": False}), ("obj", {}), ("off", {}), ("stl", {})]
)
def test_meshes_keep_survey_precision(meshio, tmp_path, suffix, options):
    path, triangles = tmp_path / f"a.{suffix}", np.array([[0, 1, 2], [2, 1, 3]], np.int32)
    meshio.write_points_cells(path, SURVEY[:4], [("triangle", triangles)], **options)
    mesh = bl.read_mesh(path)
    assert np.array_equal(mesh.vertices, SURVEY[:4])
    assert np.array_equal(mesh.triangles, triangles)


def test_welding_closes_the_cracks_of_a_cad_model(data):
    path = data / "mesh-formats/angle_block.STL"
    cracked, welded = bl.read_mesh(path), bl.read_mesh(path, weld=1e-9)
    assert (len(cracked.vertices), len(welded.vertices)) == (398, 352)
    steps = [
        bl.max_step(mesh.vertices, mesh.vertices, faces=mesh.triangles).size for mesh in (cracked, welded)
    ]
    assert steps == [0, 1]
    with pytest.raises(bl.ArgumentError, match="weld"):
        bl.read_mesh(path, weld=-1)


@pytest.mark.parametrize("suffix", ["las", "LAZ"])
@pytest.mark.parametrize(
    ("version", "point_format"), [("1.2", 0), ("1.2", 3), ("1.3", 5), ("1.4", 6), ("1.4", 10)]
)
def test_lidar_files_agree_with_laspy(tmp_path, suffix, version, point_format):
    laspy, path = pytest.importorskip("laspy"), tmp_path / f"a.{suffix}"
    cloud = laspy.create(point_format=point_format, file_version=version)
    cloud.header.scales, cloud.header.offsets = [0.001] * 3, [500_000, 5_400_000, 0]
    cloud.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    cloud.x, cloud.y, cloud.z = SURVEY.T
    if point_format:
        cloud.gps_time = 3e8 + SURVEY[:, 2]
    cloud.write(path)
    points = bl.read_points(path)
    assert np.array_equal(points, laspy.read(path).xyz)
    assert np.abs(points - SURVEY).max() < 1e-8


def test_what_numpy_saves_keeps_survey_precision(tmp_path):
    points = SURVEY[:1000]
    records = np.zeros(
        len(points),
        np.dtype([("id", "u1"), ("z", "f8"), ("when", "M8[s]"), ("x", "f8"), ("y", "f8")], align=True),
    )
    records["x"], records["y"], records["z"] = points.T
    np.save(tmp_path / "records.npy", records)
    np.save(tmp_path / "fortran.npy", np.asfortranarray(points))
    np.savetxt(tmp_path / "plain.xyz", points)
    np.savetxt(tmp_path / "named.csv", points[:, ::-1], delimiter=",", header="z y x")
    np.savetxt(tmp_path / "wide.TXT", points, delimiter="\t", encoding="utf-16", newline="\r\n")
    for path in tmp_path.iterdir():
        assert np.array_equal(bl.read_points(path), points), path


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("index", [False, True])
def test_what_pandas_saves_has_no_extra_point(tmp_path, separator, index):
    pandas, path, points = pytest.importorskip("pandas"), tmp_path / "a.csv", SURVEY[:200]
    pandas.DataFrame(points).to_csv(path, sep=separator, index=index)
    assert np.array_equal(bl.read_points(path), points)
    notes = pandas.DataFrame(points, columns=list("xyz"))
    notes.insert(0, "a\nnote", 'two\nlines; "quoted",\tto')
    notes.to_csv(path, sep=separator, index=index)
    assert np.array_equal(bl.read_points(path), points)
    pandas.DataFrame(points).to_csv(path, sep=separator, header=False)
    with pytest.raises(bl.FormatError, match="may number the points"):
        bl.read_points(path)


@pytest.mark.parametrize("read", [bl.read_points, bl.read_mesh])
def test_the_size_limit_can_be_set(tmp_path, read):
    path = tmp_path / "a.obj"
    path.write_text("v 1 2 3\n")
    read(path, max_bytes=24)
    with pytest.raises(bl.FormatError, match=r"a\.obj: .* 24 bytes, and the limit is 23; raise max_bytes"):
        read(path, max_bytes=23)
    with pytest.raises(bl.ArgumentError, match="max_bytes"):
        read(path, max_bytes=-1)
