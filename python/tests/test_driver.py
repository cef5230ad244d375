"""Sharing a device with captures and green contexts. Broken drivers are tested in Rust, against a mock."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import along_x, cloud

import broadleaf as bl


def on_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_our_capture_outlasts_synchronize_and_a_release_of_memory(device):
    points = bl.array(along_x(1), device=device)
    volume = bl.Volume.from_points(along_x(0), rebuildable=True, device=device)
    dropped = bl.zeros(1 << 24, np.uint8, device=device)
    with bl.Graph(device) as graph:
        with pytest.raises(bl.CaptureError):
            bl.synchronize(device)
        if device != "cpu":
            with pytest.raises(bl.CaptureError):
                on_another_thread(bl.synchronize, device)
        before = bl.allocated_bytes(device)
        del dropped
        on_another_thread(bl.release_cached_memory, device)
        assert bl.allocated_bytes(device) <= before - (1 << 24)
        bl.release_cached_memory(device)
        volume.rebuild(points)
    graph.replay()
    bl.synchronize(device)
    assert volume.voxels().tolist() == along_x(1)


def test_so_does_a_capture_by_torch_that_has_none_of_our_calls(cuda, torch):
    total, graph = torch.zeros(1, device=cuda), torch.cuda.CUDAGraph()
    total += 1
    bl.zeros(1 << 20, device=cuda)
    with torch.cuda.graph(graph):
        with pytest.raises(bl.CaptureError):
            bl.synchronize(cuda)
        on_another_thread(bl.release_cached_memory, cuda)
        total += 1
    graph.replay()
    assert total.item() == 2


@pytest.mark.parametrize("is_freed_earlier", [False, True])
def test_released_memory_goes_back_to_the_driver(cuda, torch, is_freed_earlier):
    stream, size = bl.Stream(cuda), 1 << 28
    bl.release_cached_memory(cuda)
    array = bl.zeros(size, np.uint8, stream=stream)
    free = torch.cuda.mem_get_info(cuda)[0]
    del array
    if is_freed_earlier:
        stream.synchronize()
    bl.release_cached_memory(cuda)
    assert torch.cuda.mem_get_info(cuda)[0] - free > size / 2


def driver(name, *arguments):
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments) == 0, name


@pytest.fixture
def green_stream(cuda):
    """A stream that may use 16 multiprocessors. It lasts as long as the process."""
    bl.synchronize(cuda)
    whole, share = (ctypes.create_string_buffer(1024) for _ in range(2))
    description, context, stream = (ctypes.c_void_p() for _ in range(3))
    driver("cuDeviceGetDevResource", 0, whole, 1)
    driver("cuDevSmResourceSplitByCount", share, ctypes.byref(ctypes.c_uint(1)), whole, None, 0, 16)
    driver("cuDevResourceGenerateDesc", ctypes.byref(description), share, 1)
    driver("cuGreenCtxCreate", ctypes.byref(context), description, 0, 1)
    driver("cuGreenCtxStreamCreate", ctypes.byref(stream), context, 1, 0)
    return stream


def test_cooperative_launches_fit_a_green_context(cuda, green_stream):
    handle, points = green_stream.value, cloud(0, 400_000, 50.0)
    volume = bl.Volume.from_points(points * 8, device=cuda)
    assert volume.dilate(stream=handle).to_bytes() == volume.dilate().to_bytes()

    tank = bl.Collider.tank([-25] * 3, [25] * 3)
    green, plain = (bl.Fluid(points, 1.0, collider=tank, device=cuda) for _ in range(2))
    green.advance(stream=handle)
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
    driver("cuStreamBeginCapture_v2", green_stream, 2)
    try:
        green.step(stream=handle)
    finally:
        driver("cuStreamEndCapture", green_stream, ctypes.byref(graph))
    driver("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0))
    driver("cuGraphLaunch", executable, green_stream)
    driver("cuStreamSynchronize", green_stream)
    assert green.status().steps == plain.advance(2).steps == 2
    np.testing.assert_allclose(green.positions.numpy(), plain.positions.numpy(), atol=1e-2)
