import pickle

import numpy as np
import pytest
import warp as wp
from support import along_x, cloud
from warp import fem

import broadleaf as bl

CORNERS = np.array(list(np.ndindex(2, 2, 2)))


def grid_of(points, device, **options):
    return bl.CellGrid.from_points(points, device=device, **options)


def host(array):
    return np.array(array.tolist())


@pytest.mark.parametrize(
    ("coords", "counts"),
    [
        ([], (0, 0, 0, 0, 0)),
        (along_x(0), (1, 8, 12, 6, 6)),
        (along_x(0, 1), (2, 12, 20, 11, 10)),
        (CORNERS, (8, 27, 54, 36, 24)),
        (along_x(0, 2**20), (2, 16, 24, 12, 12)),
    ],
)
def test_known_counts_and_shapes(device, coords, counts):
    grid = grid_of(coords, device)
    cells, vertices, edges, faces, boundary = counts
    assert grid.counts() == counts
    assert grid.positions().shape == (vertices, 3)
    assert grid.cell_edges().shape == (cells, 12)
    assert grid.edge_vertices().shape == (edges, 2)
    assert grid.face_cells().shape == (faces, 2)
    assert grid.boundary_faces().shape == (boundary,)


@pytest.mark.parametrize("side", [14.0, 60.0])
def test_counts_are_those_of_nanogrid(device, side):
    wp.init()
    if device == "cpu" and not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    grid = grid_of(cloud(1, side=side), device)
    with wp.ScopedDevice(device):
        voxels = wp.array(host(grid.volume.voxels()), dtype=wp.vec3i)
        theirs = wp.Volume.allocate_by_voxels(voxels, voxel_size=1.0)
        peer = fem.Nanogrid(theirs)
        counts = peer.cell_count(), peer.vertex_count(), peer.edge_count(), peer.side_count()
        assert grid.counts() == (*counts, peer.boundary_side_count())
    assert bl.CellGrid(bl.Volume.from_warp(theirs)).counts() == grid.counts()


def test_tables_agree_with_positions(device):
    points = cloud(2, side=8.0)
    grid = bl.CellGrid(bl.Volume.from_points(points, 0.5, origin=(1, 2, 3), device=device))
    vertices, cells, edges, faces = (
        host(grid.positions(of, dtype=np.float64)) for of in ("vertices", "cells", "edges", "faces")
    )
    assert (cells == host(grid.volume.voxels()) * 0.5 + (1, 2, 3)).all()
    assert (vertices[host(grid.cell_vertices())] == cells[:, None] + (CORNERS - 0.5) * 0.5).all()
    assert (vertices[host(grid.edge_vertices())].mean(1) == edges).all()
    assert (vertices[host(grid.face_vertices())].mean(1) == faces).all()
    assert (edges[host(grid.cell_edges())].mean(1) == cells).all()
    inner, outer = host(grid.face_cells()).T
    assert (host(grid.cell_faces())[inner, host(grid.face_sides())] == np.arange(len(faces))).all()
    assert grid.boundary_faces().tolist() == np.flatnonzero(outer < 0).tolist()

    found, local = grid.locate(points)
    assert local.dtype == np.float32
    np.testing.assert_allclose(cells[host(found)] + (host(local) - 0.5) * 0.5, points, atol=1e-5)
    _, offsets, order = grid.bin(points)
    assert sorted(order.tolist()) == list(range(len(points)))
    assert (np.diff(host(found)[host(order)]) >= 0).all()
    assert np.diff(host(offsets)).tolist() == np.bincount(host(found)).tolist()


def test_points_that_are_left_out_have_no_cell(device):
    grid = grid_of(along_x(0), device)
    points = np.array([[0.25, 0, -0.5], [0.5, 0, 0], [np.nan, 0, 0], [0, 0, 0], [0, 0, 0]])
    options = {"mask": [True, True, True, False, True], "count": [4]}
    cells, local = grid.locate(points, **options)
    assert cells.tolist() == [0, -1, -1, -1, -1]
    assert local.dtype == np.float64
    assert local.tolist() == [[0.75, 0.5, 0]] + [[0, 0, 0]] * 4
    assert [array.tolist() for array in grid.bin(points, **options)[1:]] == [[0, 1], [0]]


def test_a_whole_step_replays(device):
    grid = grid_of(along_x(0), device)
    points = bl.array(np.array(along_x(5, 4, 9, 4), np.int32), device=device)
    mask = bl.array(np.array([1, 1, 0, 1], np.uint8), device=device)
    counts, boundary, offsets, order, cells = (
        bl.zeros(rows, np.int32, device=device) for rows in (5, 12, grid.capacity + 1, 4, 4)
    )
    local = bl.zeros((4, 3), device=device)
    with bl.Graph(device) as step:
        grid.rebuild(points, mask=mask)
        grid.counts(out=counts)
        grid.boundary_faces(out=boundary)
        grid.bin(points, mask=mask, out=(cells, offsets, order))
        grid.locate(points, out=(cells, local))
        with pytest.raises(bl.CaptureError):
            grid.cell_vertices()
    assert grid.counts().cells == 1
    step.replay()
    assert counts.tolist() == [2, 12, 20, 11, 10]
    assert boundary.tolist()[:10] == grid.boundary_faces().tolist()
    assert (offsets.tolist()[:3], order.tolist()[2], cells.tolist()) == ([0, 2, 3], 0, [1, 0, -1, 0])


def test_a_refresh_follows_a_shared_volume(device):
    volume = bl.Volume.from_points(along_x(0), rebuildable=True, device=device)
    grid = bl.CellGrid(volume)
    assert volume.rebuild(along_x(*range(0, 10_000, 2))).grew
    assert grid.counts().cells == 1
    grid.refresh()
    assert grid.counts().vertices == 8 * 5000
    grid.rebuild(along_x(3))
    assert volume.voxels().tolist() == along_x(3)


def test_an_overflow_keeps_the_grid_until_it_reserves(device):
    grid = grid_of(along_x(0), device, max_voxels=1)
    with pytest.raises(bl.CapacityError):
        grid.rebuild(along_x(3, 7))
    assert grid.status().sticky == bl.Flags.VOXEL_OVERFLOW
    assert grid.positions("cells").tolist() == along_x(0)
    grid.reserve(max_voxels=2)
    points = [[np.nan, 0, 0], [3, 0, 0], [7, 0, 0]]
    with pytest.raises(bl.ArgumentError, match="point 0 is not finite"):
        grid.rebuild(points)
    assert grid.positions("cells").tolist() == along_x(0)
    grid.rebuild(points, skip_invalid=True)
    assert grid.positions("cells").tolist() == along_x(3, 7)


def test_environments_overlap_and_share_nothing(device):
    points, ids = np.array(along_x(0, 1, 1, 2)), np.array([0, 0, 2, 2])
    grid = grid_of(points, device, environments=ids, environment_count=3)
    assert grid.counts() == (4, 24, 40, 22, 20)
    assert (grid.cell_coords().tolist(), grid.cell_environments().tolist()) == (points.tolist(), ids.tolist())
    assert grid.locate(points, environments=[2, 2, 1, 0])[0].tolist() == [-1, 2, -1, -1]
    with pytest.raises(bl.ArgumentError, match="too wide"):
        grid.rebuild(along_x(-(2**31), 2**31 - 1, 5, 6), environments=ids)
    assert grid.environment_offsets() == [None, (0, 0, 0), (0, 0, 0)]
    assert grid.status().flags & bl.Flags.UNPLACED


def test_bad_arguments_name_the_cause(device):
    grid, tiles = grid_of(along_x(0), device), bl.Volume.from_points(along_x(0), tiles=True, device=device)
    for call, message in [
        (lambda: bl.CellGrid(along_x(0)), "must be a Volume, not list"),
        (lambda: grid.rebuild(along_x(0), environments=[0]), "no environments"),
        (lambda: grid.reserve(max_voxels=-1), "max_voxels"),
        (lambda: grid.positions("corners"), "of must be"),
        (lambda: grid.positions(dtype=np.int32), "float32, float64 or None"),
        (lambda: grid.face_sides(out=bl.zeros(5, np.int32, device=device)), "room for 5 rows"),
        (lambda: grid.bin(along_x(0), out=bl.zeros(2, np.int32, device=device)), "3 arrays"),
    ]:
        with pytest.raises(bl.ArgumentError, match=message):
            call()
    assert bl.CellGrid(tiles).counts().vertices == 9**3


@pytest.mark.parametrize("options", [{}, {"environments": [0, 2, 2], "environment_count": 4}])
def test_a_grid_pickles(device, options):
    grid = grid_of(along_x(40, 40, 41), device, voxel_size=0.5, **options)
    copy = pickle.loads(pickle.dumps(grid))
    assert (copy.capacity, copy.environment_count) == (grid.capacity, grid.environment_count)
    assert copy.positions().tolist() == grid.positions().tolist()


def test_a_pickle_keeps_the_channels_of_environments(device):
    points, ids = np.random.default_rng(0).integers(-20, 20, (300, 3)), np.arange(300) % 3
    grid = bl.CellGrid.from_points(points, 1.0, environments=ids, environment_count=3, device=device)

    def labels(cells):
        return np.c_[cells.cell_coords().numpy(), cells.cell_environments().numpy()].astype(np.float32)

    grid.volume.set_channel("label", labels(grid), background=7)
    copy = pickle.loads(pickle.dumps(grid))
    assert np.array_equal(copy.volume.channels["label"].numpy(), labels(copy))
    assert np.all(copy.volume.channel_background("label") == 7)
