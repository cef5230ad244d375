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
