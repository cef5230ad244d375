"""A call that waits never hands back what a failure left behind, unless the status was read since."""

import pickle

import numpy as np
import pytest
from support import on

import broadleaf as bl

NAN = [np.nan, 0, 0]


def replayed(device, work):
    with bl.Graph(device) as graph:
        work()
    graph.replay()
    return graph


def row(count):
    return np.arange(count, dtype="f4")[:, None] * np.array([1, 0, 0], "f4")


def test_an_overflowed_volume(device, tmp_path):
    volume, points = bl.Volume.from_points([[7, 7, 7]], max_voxels=1, device=device), on(device, row(1000))
    cells, plain = bl.CellGrid(volume), bl.Volume.from_points([[0, 0, 0]], device=device)
    graph = replayed(device, lambda: volume.rebuild(points))
    readers = [
        *(volume.voxels, volume.leaves, volume.counts, volume.bounding_box, volume.active_voxel_count),
        *(volume.to_bytes, volume.dilate, cells.counts, cells.cell_vertices),
        lambda: volume.save(tmp_path / "a.nvdb"),
        lambda: pickle.dumps(volume),
        lambda: plain.union(volume),
        lambda: bl.VolumeBatch.concatenate([volume]),
        lambda: bl.AdaptiveGrid.from_hierarchy([volume]),
    ]
    for read in readers * 2:
        with pytest.raises(bl.CapacityError, match="125 leaves"):
            read()
    assert not list(tmp_path.iterdir())
    assert volume.status().flags & bl.Flags.VOXEL_OVERFLOW
    assert volume.voxels().tolist() == [[7, 7, 7]]

    graph.replay()
    points.write(np.zeros((1000, 3), "f4"))
    graph.replay()
    assert volume.voxels().tolist() == [[0, 0, 0]], "a replay that fits leaves nothing of the one before"


def test_values_that_were_carried_through_an_overflow(device):
    points = on(device, row(2) * 8)
    volume = bl.Volume.from_points([[0, 0, 0]], background=0.0, max_leaves=1, device=device)
    graph = replayed(device, lambda: volume.rebuild(points, keep_values=True))
    points.write(row(2))
    graph.replay()
    with pytest.raises(bl.CapacityError):
        volume.to_bytes()


def test_overflowed_lists(device):
    points = on(device, np.zeros((100, 3), "f4"))
    grid, tree = bl.HashGrid(points, 1.0), bl.Bvh(points, points)
    near, overlapping = bl.PairList(10, device=device), bl.PairList(10, device=device)
    lists = bl.NeighborLists(100, 10, device=device)
    replayed(device, lambda: (grid.pairs(out=near), tree.self_pairs(out=overlapping), grid.lists(out=lists)))
    for results, read in (near, near.pairs), (overlapping, overlapping.pairs), (lists, lists.neighbors):
        with pytest.raises(bl.CapacityError, match=r"4950|9900"):
            read()
        assert results.status().overflowed
        read()


@pytest.mark.parametrize("kind", ["volume", "cells", "environments", "grid", "tree"])
def test_one_rule_for_data_that_is_not_finite(device, kind):
    points, ids = on(device, row(3)), on(device, np.zeros(3, "i4"))
    extra = {"environments": ids} if kind == "environments" else {}
    make, read = {
        "volume": (lambda: bl.Volume.from_points(points, rebuildable=True), bl.Volume.voxels),
        "cells": (lambda: bl.CellGrid.from_points(points), bl.CellGrid.cell_coords),
        "environments": (
            lambda: bl.CellGrid.from_points(points, environment_count=1, **extra),
            bl.CellGrid.counts,
        ),
        "grid": (lambda: bl.HashGrid(points, 1.0), bl.HashGrid.pairs),
        "tree": (lambda: bl.Bvh(points, points), bl.Bvh.self_pairs),
    }[kind]
    structure, arrays = make(), [points] * (1 + (kind == "tree"))
    points.write(np.array([[0, 0, 0], NAN, NAN], "f4"))
    for build in make, lambda: structure.rebuild(*arrays, **extra):
        with pytest.raises(bl.ArgumentError, match=r" 1 .*\(2 in all\)"):
            build()
    read(structure)

    replayed(device, lambda: structure.rebuild(*arrays, **extra))
    with pytest.raises(bl.ArgumentError, match=r"in a graph.* 1 .*\(2 in all\)"):
        read(structure)
    assert structure.status().skipped == 2
    read(structure)

    if kind != "tree":
        replayed(device, lambda: structure.rebuild(points, skip_invalid=True, **extra))
        read(structure)
        assert structure.status().skipped == 2


def test_one_rule_for_queries_that_are_not_finite(device):
    good, bad = on(device, row(2)), on(device, np.array([[0, 0, 0], NAN], "f4"))
    tree, grid, pairs = bl.Bvh(good, good), bl.HashGrid(good, 1.0), bl.PairList(device=device)
    for search in tree.query_boxes, tree.query_rays, lambda at, _: grid.lists(at=at):
        with pytest.raises(bl.ArgumentError, match="query 1 is not finite"):
            search(bad, good)
    replayed(device, lambda: tree.query_rays(good, bad, out=pairs))
    with pytest.raises(bl.ArgumentError, match="query 1 is not finite"):
        pairs.pairs()
    assert pairs.status().skipped == 1

    field = bl.Volume.from_points(good, background=2.0)
    for values in field.lookup(bad), field.sample(bad), field.sample(bad, mode="nearest"):
        np.testing.assert_equal(values.numpy(), [2, np.nan])
    assert field.index_of(bad).tolist() == [0, -1]


def test_a_store_counts_what_it_lost(device):
    volume = bl.Volume.from_points([[0, 0, 0]], background=0, device=device)
    with pytest.raises(bl.ArgumentError, match=r"point 1 was not stored.*\(2 in all\)"):
        volume.store([[0, 0, 0], [9, 0, 0], [1, 0, 0]], [5, 6, 2**40])
    assert volume.lookup([[0, 0, 0], [1, 0, 0]]).tolist() == [5, 0]


def test_a_splat_loses_no_mass_unless_told_to(device):
    points = on(device, np.random.default_rng(3).uniform(0, 10, (500, 3)).astype("f4"))
    ones, volume = on(device, np.ones(500, "f4")), bl.Volume.from_points(points, 0.1)
    kept = volume.splat(points, ones, missing="drop").numpy().sum()
    sums = bl.zeros(volume.counts().voxels, device=device)
    with pytest.raises(bl.ArgumentError, match=rf"lose {100 - kept / 5:.1f}%.*nearest_eight.*share.*drop"):
        volume.splat(points, ones, out=sums)
    assert not sums.numpy().any()
    assert volume.splat(points, ones, missing="share").numpy().sum() == pytest.approx(500)
    whole = bl.Volume.from_points(points, 0.1, nearest_eight=True)
    assert whole.splat(points, ones).numpy().sum() == pytest.approx(500)
    centres = volume.index_to_world(volume.voxels()).numpy().astype("f4")
    assert volume.splat(centres, np.ones(len(centres), "f4")).numpy() == pytest.approx(1, abs=1e-3)
    with pytest.raises(bl.ArgumentError, match=r"100\.0%"):
        volume.splat([[-5.0, 0, 0]], [1.0], missing="share")

    graph = replayed(device, lambda: volume.splat(points, ones, out=sums))
    with pytest.raises(bl.ArgumentError, match="splat"):
        volume.counts()
    assert graph.device == volume.device and volume.status().sticky == bl.Flags.INVALID_INPUT


def test_a_fluid_that_stood_still(device):
    start = np.indices((8, 8, 8)).reshape(3, -1).T * 0.125
    fluid = bl.Fluid(start, 0.25, max_voxels=200, device=device)
    fluid.positions.write((start * 4).astype("f4"))
    replayed(device, fluid.step)
    for read in fluid.fields, fluid.solves, fluid.advance, lambda: pickle.dumps(fluid):
        with pytest.raises(bl.CapacityError):
            read()
    assert fluid.status().steps == 0
    fluid.reserve(max_voxels=1000)
    assert fluid.advance().steps == 1


def test_reserve_keeps_the_contents_and_makes_graphs_stale(device):
    points = on(device, row(50))
    grid, tree = bl.HashGrid(points, 1.5), bl.Bvh(points, on(device, row(50) + 1))
    for structure, search, arrays in (grid, grid.pairs, [points]), (tree, tree.self_pairs, [points] * 2):
        with bl.Graph(device) as graph:
            structure.rebuild(*arrays)
        with pytest.raises(bl.CapacityError, match="lost"):
            structure.reserve(49)
        structure.reserve(5000)
        assert (structure.capacity, search(sort=True).tolist()) == (5000, [[a, a + 1] for a in range(49)])
        with pytest.raises(bl.StaleGraphError):
            graph.replay()
    grids = bl.HashGridSet([grid])
    with pytest.raises(bl.ArgumentError, match="set"):
        grids[0].reserve(6000)


@pytest.mark.parametrize("make", [bl.CellGrid, lambda volume: bl.AdaptiveGrid.from_hierarchy([volume])])
def test_a_count_beyond_the_points_to_locate(device, make):
    grid = make(bl.Volume.from_points(row(4), 1.0, device=device))
    points, count = on(device, row(4)), on(device, np.array([9], "i4"))
    found = grid.locate(points)
    replayed(device, lambda: grid.locate(points, count=count, out=found))
    with pytest.raises(bl.ArgumentError, match="count"):
        grid.cell_coords()
    status = grid.status()
    assert getattr(status, "sticky", status) == bl.Flags.INVALID_INPUT
    assert len(grid.cell_coords()) == 4 and found[0].tolist() == [0, 1, 2, 3]
