"""SciPy is the oracle."""

import gc
import pickle

import numpy as np
import pytest
from scipy.spatial import cKDTree
from support import cloud

import broadleaf as bl


@pytest.mark.parametrize(
    ("dtype", "dimension", "period"), [("f4", 3, None), ("f8", 2, None), ("f8", 3, 10.0), ("f4", 2, 10.0)]
)
@pytest.mark.parametrize("radius", [0.7, 1.9])
def test_answers_are_scipys(device, dtype, dimension, period, radius):
    points, probes = (
        (cloud(seed, count, 10) + 5).astype(dtype)[:, :dimension] for seed, count in ((0, 3000), (1, 200))
    )
    grid, tree = bl.HashGrid(points, 0.7, periodic=period, device=device), cKDTree(points, boxsize=period)
    grid.validate()
    assert grid.pairs(radius, sort=True).tolist() == sorted(map(list, tree.query_pairs(radius)))
    assert np.array_equal(grid.counts(radius), tree.query_ball_point(points, radius, return_length=True) - 1)
    offsets, indices, distances = grid.lists(radius, at=probes, sort=True, distances=True)
    lists = tree.query_ball_point(probes, radius, return_sorted=True)
    assert [part.tolist() for part in np.split(indices.numpy(), offsets.numpy()[1:-1])] == list(lists)
    assert (distances.dtype, distances.numpy().max() <= radius) == (dtype, True)
    expected, nearest = tree.query(probes, 4, distance_upper_bound=radius)
    indices, distances = grid.nearest(4, radius, at=probes)
    assert np.array_equal(indices, np.where(np.isinf(expected), -1, nearest))
    assert np.allclose(distances, expected)


def test_groups_masks_and_pickles(device):
    points, options = [[0, 0]] * 4 + [[np.nan, 0]], {"groups": [5, -1, 5, 5, 5], "mask": [1, 1, 1, 0, 1]}
    with pytest.raises(bl.ArgumentError, match="point 4 is not finite"):
        bl.HashGrid(points, 1, **options, device=device)
    grid = bl.HashGrid(points, 1, **options, skip_invalid=True, device=device)
    for copy in (grid, pickle.loads(pickle.dumps(bl.HashGridSet([grid])))[0]):
        assert copy.pairs().tolist() == [[0, 2]]
        assert copy.counts(at=[[0, 0]] * 3, groups=[5, -1, 0]).tolist() == [2, 1, 0]
        assert sorted(copy.order().tolist()[3:]) == [3, 4]
    with pytest.raises(bl.ArgumentError, match="both have groups"):
        grid.counts(at=[[0, 0]])


def test_a_graph_rebuilds_and_lists(device):
    points = bl.array(cloud(0, 500, 50), device=device)
    grid, lists = bl.HashGrid(points, 1.0), bl.NeighborLists(500, 5000, sort=True, device=device)
    with bl.Graph(device) as step:
        grid.rebuild(points)
        assert grid.lists(out=lists) is lists
        with pytest.raises(bl.CaptureError):
            grid.lists()
    points.write(cloud(1, 500, 10))
    step.replay()
    assert (
        lists.neighbors().indices.tolist()
        == bl.HashGrid(cloud(1, 500, 10), 1.0).lists(sort=True).indices.tolist()
    )
    points.write(np.zeros((500, 3)))
    step.replay()
    assert (lists.status().found, lists.status().overflowed, len(lists.neighbors().indices)) == (
        500 * 499,
        True,
        0,
    )


def test_rebuilds_of_different_lengths_give_right_answers_or_a_flag(device):
    many, few = (bl.array(cloud(0, count, 3), device=device) for count in (100, 10))
    grid, counts = bl.HashGrid(many, 1.0), bl.array(np.ones(10, np.int32), device=device)
    expected = grid.counts().tolist()
    with bl.Graph(device) as rebuild:
        grid.rebuild(many)
    grid.rebuild(few)
    with bl.Graph(device) as count:
        grid.counts(out=counts)
    rebuild.replay()
    assert (grid.counts().tolist(), grid.status().ever_lacked_rows) == (expected, False)
    count.replay()
    assert (counts.tolist(), grid.status().ever_lacked_rows) == ([0] * 10, True)


def test_repeated_lists_are_arrays_of_their_own(device):
    grid, found = bl.HashGrid(cloud(0, 900, 5), 1.0, device=device), []
    for side in (5, 5, 2, 9):
        grid.rebuild(cloud(0, 900, side))
        found.append((side, grid.lists(sort=True).indices))
    for side, indices in found:
        assert np.array_equal(indices, bl.HashGrid(cloud(0, 900, side), 1.0).lists(sort=True).indices)


def test_bad_room_for_results_is_named():
    with pytest.raises(bl.ArgumentError, match="a pair of arrays"):
        bl.HashGrid(cloud(0, 4), 1.0).nearest(1, out=(np.zeros((4, 1), np.int32),))
    with pytest.raises(bl.ArgumentError, match="distances must be"):
        bl.NeighborLists(4, distances=True)


def test_a_sets_table_keeps_its_grids():
    gc.collect()
    before = bl.allocated_bytes("cpu")
    table = np.asarray(bl.HashGridSet([bl.HashGrid(cloud(seed), 1.0) for seed in range(2)]).table)
    gc.collect()
    assert (table.shape, bl.allocated_bytes("cpu") - before > 2 * 2000 * 16) == ((2, 12), True)
    del table
    assert bl.allocated_bytes("cpu") == before


def shapes(kind, count):
    rng = np.random.default_rng(5)
    points = rng.random((count, 3))
    if kind == "clustered":
        return 1e-3 * points + rng.integers(3, size=(count, 3)) * 1e3
    return points * {"uniform": [1, 1, 1], "flat": [1, 1, 0], "a line": [1e5, 1e-3, 1e-3]}[kind]


@pytest.mark.parametrize("kind", ["uniform", "flat", "clustered", "a line"])
@pytest.mark.parametrize("cell_size", [1e-7, 1e4])
def test_the_nearest_at_any_distance_are_scipys(device, kind, cell_size):
    points = shapes(kind, 70_000)
    grid, tree = bl.HashGrid(points, cell_size, device=device), cKDTree(points)
    distances, indices = tree.query(points, 9)
    found = grid.nearest(8, np.inf)
    assert np.array_equal(found[0], indices[:, 1:]) and np.allclose(found[1], distances[:, 1:], 1e-14, 0)
    for queries in (points[::-1] * 0.999, cloud(1, 100, 1e4).astype("f8")):
        assert np.allclose(grid.nearest(3, np.inf, at=queries)[1], tree.query(queries, 3)[0], 1e-14, 0)


def test_the_nearest_follow_a_replayed_rebuild(device):
    points, groups = (
        bl.array(cloud(0, 5000, 9), device=device),
        bl.array(np.arange(5000) % 3 - 1, device=device),
    )
    grid = bl.HashGrid(points, 1.0, groups=groups)
    found = grid.nearest(4, np.inf)
    with bl.Graph(device) as graph:
        grid.rebuild(points, groups=groups)
        grid.nearest(4, np.inf, out=found)
    for seed in (1, 2):
        points.write(cloud(seed, 5000, 9))
        graph.replay()
        own = cloud(seed, 5000, 9)[1::3]
        expected = 3 * cKDTree(own).query(own, 5)[1][:, 1:] + 1
        assert np.array_equal(found[0].numpy()[1::3], expected)
        assert np.array_equal(grid.nearest(4, np.inf)[0].numpy()[1::3], expected)


def by_ase(points, cell, is_periodic, radius):
    from_ase = pytest.importorskip("ase.neighborlist").primitive_neighbor_list(
        "ijS", is_periodic, cell, points, radius
    )
    rows = np.column_stack(from_ase).tolist()
    return sorted(row for row in rows if (row[0], [0, 0, 0]) < (row[1], row[2:] if row[0] == row[1] else [1]))


def rows_of(images):
    return np.column_stack([images.pairs.numpy(), images.shifts.numpy()]).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_image_pairs_are_ases(device, seed):
    rng = np.random.default_rng(seed)
    cell = (np.eye(3) + rng.uniform(-0.4, 0.4, (3, 3))) * [1.2, 4, 11][seed % 3]
    is_periodic = [[1, 1, 1], [1, 0, 1], [0, 1, 0], [1, 1, 1]][seed % 4]
    points = (rng.uniform(-1, 2, ([3, 30, 300][seed % 3], 3)) @ cell).astype("f4" if seed % 2 else "f8")
    grid = bl.HashGrid(points, 2.5, periodic=cell * np.c_[is_periodic], device=device)
    expected = by_ase(points.astype("f8"), cell, is_periodic, 2.5)
    assert rows_of(grid.image_pairs(sort=True)) == expected == sorted(rows_of(grid.image_pairs()))
    distinct = sorted({(i, j) for i, j, *_ in expected if i != j})
    assert grid.pairs(sort=True).tolist() == list(map(list, distinct))
    assert rows_of(pickle.loads(pickle.dumps(grid)).image_pairs(sort=True)) == expected


def test_each_group_has_a_cell_which_a_rebuild_can_change(device):
    atoms, cells = np.zeros((2, 3)), np.array([np.eye(3), np.diag([2.0, 0, 0])])
    grid = bl.HashGrid(atoms, 1.0, groups=[0, 1], periodic=cells, device=device)
    found = bl.ImagePairs(4, device=device)
    with bl.Graph(device) as graph:
        grid.image_pairs(out=found, sort=True)
    graph.replay()
    assert rows_of(found.arrays()) == [[0, 0, 0, 0, 1], [0, 0, 0, 1, 0], [0, 0, 1, 0, 0]]
    grid.rebuild(atoms, groups=[0, 1], periodic=cells * 0.45)
    graph.replay()
    with pytest.raises(bl.CapacityError):
        found.arrays()
    assert found.status().found == len(grid.image_pairs().pairs) == 17
    with pytest.raises(bl.ArgumentError, match="cell 1 is singular"):
        grid.rebuild(atoms, groups=[0, 1], periodic=[np.eye(3), np.ones((3, 3))])
    with pytest.raises(bl.ArgumentError, match="flat arrays"):
        bl.HashGridSet([grid])
    assert len(grid.image_pairs().pairs) == 17


def test_a_hexagonal_lattice_in_the_plane(device):
    grid = bl.HashGrid([[0.3, 7.0]], 1.01, periodic=[[1, 0], [0.5, 0.75**0.5]], device=device)
    assert rows_of(grid.image_pairs(sort=True)) == [[0, 0, 0, 1, 0], [0, 0, 1, -1, 0], [0, 0, 1, 0, 0]]


@pytest.mark.parametrize("periodic", [True, [True, True, False]])
def test_booleans_are_not_taken_for_a_period_of_one(periodic):
    with pytest.raises(bl.ArgumentError, match="not booleans"):
        bl.HashGrid([[0.0, 0, 0]], 0.5, periodic=periodic)
