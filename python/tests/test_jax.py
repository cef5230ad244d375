import numpy as np
import pytest
from support import along_x, cloud, voxels_of

import broadleaf as bl


@pytest.fixture
def put(jax, device):
    """Makes a JAX array on the test's device."""
    target = jax.devices("cpu" if device == "cpu" else "cuda")[0]
    return lambda values: jax.device_put(np.array(values), target)


def test_arrays_go_in_and_out(jax, put, device):
    points = put(cloud(0))
    voxels = bl.Volume.from_points(points * 1).voxels()
    assert voxels.device == bl.zeros(1, device=points.device).device == device
    assert jax.dlpack.from_dlpack(voxels).tolist() == voxels_of(cloud(0))


def test_an_array_is_never_written(put, device):
    volume = bl.Volume.from_points(along_x(1, 2), device=device)
    indices, channel = put(np.full(2, 9, np.int32)), put(np.full(2, 9, np.float32))
    for call in (
        lambda: volume.index_of(along_x(2, 5), out=indices),
        lambda: volume.splat(np.float32(along_x(1)), np.float32([1]), out=channel),
    ):
        with pytest.raises(bl.ArgumentError, match="immutable"):
            call()
    assert (indices + 0).tolist() == (channel + 0).tolist() == [9, 9]


def test_tracers_and_sharded_and_deleted_arrays_are_refused(jax):
    points, cpus = np.ones((4, 3), np.float32), jax.devices("cpu")
    for transformed in (jax.jit, jax.grad, jax.vmap):
        with pytest.raises(bl.ArrayTypeError, match="tracer"):
            transformed(lambda rows: bl.Volume.from_points(rows))(jax.device_put(points, cpus[0]))
    halves = jax.sharding.NamedSharding(
        jax.sharding.Mesh(np.array(cpus), "x"), jax.sharding.PartitionSpec("x")
    )
    deleted = jax.device_put(points, cpus[0])
    deleted.delete()
    for array in (jax.device_put(points, halves), deleted):
        with pytest.raises(bl.ArrayTypeError, match="cannot share its memory"):
            bl.Volume.from_points(array)


def test_a_capture_takes_an_array_or_refuses_it_and_stays_valid(put, device):
    points = put(cloud(1))
    volume, copy = bl.Volume.from_points(cloud(0), rebuildable=True, device=device), bl.array(points)
    with bl.Graph(device) as graph:
        if device == "cpu":
            volume.rebuild(points)
        else:
            with pytest.raises(bl.CaptureError, match="JAX"):
                volume.rebuild(points)
            volume.rebuild(copy)
    del points
    graph.replay()
    assert volume.voxels().tolist() == voxels_of(cloud(1))
