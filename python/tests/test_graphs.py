import gc

import numpy as np
import pytest
from support import along_x, cloud, voxels_of

import broadleaf as bl


def test_a_graph_follows_its_arrays_and_keeps_what_it_uses(device):
    points, count = bl.array(cloud(0), device=device), bl.array([2000], device=device)
    indices = bl.zeros(2000, np.int32, device=device)
    volume = bl.Volume.from_points(points, rebuildable=True)
    with bl.Graph(device) as step:
        assert volume.rebuild(points, count=count, point_indices=indices).point_indices is indices
    points.write(cloud(1))
    step.replay()
    assert volume.voxels().tolist() == voxels_of(cloud(1))
    count.write([1])
    del volume, points, count
    gc.collect()
    step.replay()
    assert indices.tolist() == [0] + [-1] * 1999


def test_a_cpu_graph_reads_numpy_arrays_in_place():
    points = np.zeros((3, 2)).T
    volume = bl.Volume.from_points(points, rebuildable=True)
    with bl.Graph("cpu") as step:
        volume.rebuild(points)
        for copied in (points.astype("f2"), points.tolist()):
            with pytest.raises(bl.CaptureError, match="had to be copied"):
                volume.rebuild(copied)
    points[:, 0] = 4, 5
    step.replay()
    assert volume.voxels().tolist() == along_x(4, 5)


def test_refused_calls_leave_the_capture_valid(device):
    points = bl.array(along_x(1), device=device)
    volume = bl.Volume.from_points(along_x(0), rebuildable=True, device=device)
    with bl.Graph(device) as step:
        volume.rebuild(points)
        for call in (
            volume.status,
            volume.voxels,
            lambda: volume.index_of(points),
            bl.Graph(device).__enter__,
        ):
            with pytest.raises(bl.CaptureError):
                call()
        assert "capacity" in repr(volume)
    step.replay()
    assert volume.voxels().tolist() == along_x(1)
    volume.reserve()
    with pytest.raises(bl.StaleGraphError):
        step.replay()


def test_an_exception_abandons_the_capture(device):
    graph = bl.Graph(device)
    with pytest.raises(KeyError), graph:
        raise KeyError
    with pytest.raises(bl.CaptureError, match="nothing has been captured"):
        graph.replay()
    assert bl.Volume.from_points(along_x(0), device=device).counts().voxels == 1


def test_a_loop_runs_on_the_device(device):
    """Each round shifts a queue of three numbers along, until its head is zero."""
    head, second, third = (bl.array([number], np.int32, device=device) for number in (1, 1, 0))
    seen = bl.zeros(1, np.int32, device=device)

    def shift(stream):
        seen.write(second)
        head.write(second, stream=stream)
        second.write(third)

    with bl.Graph(device) as graph:
        bl.repeat_while(head, shift)
    seen.write([9])
    graph.replay()
    assert (head.tolist(), seen.tolist()) == ([0], [0])
