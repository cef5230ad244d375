"""Arrays that require gradients: a call either has no use for them or refuses."""

import numpy as np
import pytest
from support import along_x, cloud

import broadleaf as bl

POINTS = cloud(0, 50, 4.0)


def volume_on(device, **options):
    return bl.Volume.from_points(POINTS, nearest_eight=True, device=device, **options)


# Each takes the points, as the array under test, and the device.
COMPUTING = {
    "sample": lambda x, on: volume_on(on, background=1.0).sample(x),
    "sample_with_gradients": lambda x, on: volume_on(on, background=1.0).sample_with_gradients(x),
    "channels": lambda x, on: bl.Volume.from_points(along_x(*range(50)), device=on).sample(POINTS, x),
    "splat points": lambda x, on: volume_on(on).splat(x, POINTS),
    "splat values": lambda x, on: volume_on(on).splat(POINTS, x),
    "store": lambda x, on: volume_on(on, background=[0.0] * 3).store(POINTS, x),
    "set_channel": lambda x, on: bl.Volume.from_points(along_x(*range(50)), device=on).set_channel("a", x),
    "world_to_index": lambda x, on: volume_on(on).world_to_index(x),
    "out": lambda x, on: volume_on(on).world_to_index(POINTS, out=x),
    "locate": lambda x, on: bl.CellGrid.from_points(POINTS, 1.0, device=on).locate(x),
    "nearest": lambda x, on: bl.HashGrid(POINTS, 1.0, device=on).nearest(1, at=x),
    "distances": lambda x, on: bl.HashGrid(POINTS, 1.0, device=on).lists(at=x, distances=True),
    "fluid": lambda x, on: bl.Fluid(x, 1.0),
    "array": lambda x, on: bl.array(x),
    "write": lambda x, on: bl.zeros((50, 3), device=on).write(x),
}
FINDING = {
    "volume": lambda x, on: bl.Volume.from_points(x).voxels(),
    "batch": lambda x, on: bl.VolumeBatch.from_points([x, x]).voxels(),
    "rebuild": lambda x, on: volume_on(on, rebuildable=True).rebuild(x, point_indices=True).point_indices,
    "index_of": lambda x, on: volume_on(on).index_of(x),
    "neighbors": lambda x, on: volume_on(on).neighbors(points=x),
    "cells": lambda x, on: bl.CellGrid.from_points(x, 1.0).cell_coords(),
    "counts": lambda x, on: bl.HashGrid(x, 1.0).counts(at=x),
    "lists": lambda x, on: bl.HashGrid(x, 1.0).lists(at=x, sort=True).indices,
    "tree": lambda x, on: bl.Bvh(x, x).query_boxes(x, x, sort=True),
    "mesh": lambda x, on: bl.CollisionMesh(x, faces=[[0, 1, 2]], radius=1.0).candidates("fv", sort=True),
}


@pytest.mark.parametrize("name", COMPUTING)
def test_a_call_that_computes_values_refuses_while_gradients_are_recorded(torch, device, name):
    points = torch.tensor(POINTS, device=device, requires_grad=True)
    with pytest.raises(bl.ArgumentError, match="requires_grad=True"):
        COMPUTING[name](points, device)
    with torch.no_grad():
        COMPUTING[name](points, device)


@pytest.mark.parametrize("name", FINDING)
def test_a_call_that_finds_indices_takes_them(torch, device, name):
    points = torch.tensor(POINTS, device=device, requires_grad=True)
    assert FINDING[name](points, device).tolist() == FINDING[name](points.detach(), device).tolist() != []


def test_warps_arrays_are_refused_under_a_tape(device):
    wp = pytest.importorskip("warp")
    points = wp.array(POINTS, dtype=wp.vec3, device=device, requires_grad=True)
    with wp.Tape():
        volume = bl.Volume.from_points(points, background=1.0)
        with pytest.raises(bl.ArgumentError, match="requires_grad=True"):
            volume.sample(points)
    np.testing.assert_allclose(volume.sample(points).numpy(), 1, rtol=1e-5)


def test_a_backward_pass_notices_that_out_has_changed(torch, device):
    weights, saved = torch.ones(50, device=device, requires_grad=True), torch.zeros(50, device=device)
    loss, volume = (weights * saved).sum(), volume_on(device, background=1.0)
    volume.sample(POINTS, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert volume.sample(POINTS, out=torch.zeros(50, device=device)).min() > 0.99
