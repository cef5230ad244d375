import contextlib
import gc
import importlib

import numpy as np
import pytest
from support import along_x, cloud, ordered, voxels_of

import broadleaf as bl
from broadleaf._devices import _name_of


def test_tensors_go_in_and_out_without_copies(torch, device):
    coords = torch.randint(
        -50, 50, (3, 400), device=device, generator=torch.Generator(device).manual_seed(0)
    ).T
    mask = coords[:, 0] > 0
    voxels = bl.Volume.from_points(coords, mask=mask).voxels()
    first, second = torch.from_dlpack(voxels), torch.from_dlpack(voxels)
    del voxels
    gc.collect()
    assert (str(first.device), first.data_ptr()) == (device, second.data_ptr())
    assert first.tolist() == ordered(coords[mask].cpu())
    assert torch.from_dlpack(bl.Volume.from_points(coords[:0]).voxels()).shape == (0, 3)
    assert bl.Volume.from_points(coords.float().requires_grad_()).counts().voxels == len(
        ordered(coords.cpu())
    )
    with contextlib.suppress(ImportError):
        importlib.import_module("ml_dtypes")
    with pytest.raises(bl.ArrayTypeError, match="bfloat16"):
        bl.Volume.from_points(coords.bfloat16())


def test_torchs_devices(torch, monkeypatch):
    assert bl.zeros(1, device=torch.device("cpu", 0)).device == "cpu"
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 63)
    assert _name_of(torch.device("cuda")) == "cuda:63"
    assert _name_of(torch.device("cuda", 2)) == "cuda:2"


@pytest.mark.filterwarnings("ignore:.*prototype")
def test_tensors_without_memory_of_their_own_are_refused(torch):
    points = torch.ones(2, 3)
    for tensor in (torch.masked.masked_tensor(points, points > 0), torch.nested.nested_tensor([points])):
        with pytest.raises(bl.ArrayTypeError):
            bl.Volume.from_points(tensor)
    with pytest.raises(bl.ArrayTypeError):
        torch.vmap(bl.Volume.from_points)(points[None])


def test_work_follows_torchs_current_stream(torch, cuda):
    points = torch.zeros(2000, 3, device=cuda)
    moved, volume = torch.tensor(cloud(0), device=cuda), bl.Volume.from_points(points, max_leaves=1000)
    side, other = torch.cuda.Stream(), torch.cuda.Stream()
    for given in (None, other):
        points.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(50_000_000)
            points.copy_(moved)
            volume.rebuild(points, wait=False, stream=given)
            indices = volume.index_of(points, stream=given)
        assert torch.from_dlpack(indices).max().item() == len(voxels_of(cloud(0))) - 1


def test_torch_captures_a_rebuild_and_keeps_the_volume(torch, cuda):
    points = torch.tensor(cloud(0), device=cuda).double().T.contiguous().T
    alive, indices = (
        torch.ones(2000, dtype=torch.bool, device=cuda),
        torch.zeros(2000, dtype=torch.int32, device=cuda),
    )
    volume = bl.Volume.from_points(points, 1.0, background=0.0, rebuildable=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        volume.rebuild(points + 0, mask=alive, keep_values=True)
        volume.store(points, points[:, 0], mask=alive)
        volume.index_of(points, out=indices)
        with pytest.raises(bl.CaptureError):
            volume.rebuild(cloud(1))
        with pytest.raises(bl.CaptureError):
            volume.status()
    points.copy_(torch.tensor(cloud(1)))
    alive[1:] = False
    graph.replay()
    assert (volume.status().sticky, volume.counts().leaves) == (bl.Flags.NONE, 1)
    assert volume.lookup(cloud(1)[:1]).tolist() == [cloud(1)[0, 0]]
    del volume
    gc.collect()
    bl.release_cached_memory(cuda)
    points.zero_()
    graph.replay()
    assert indices.eq(0).all()


def test_a_stale_torch_graph_is_flagged_and_changes_nothing(torch, cuda):
    points = torch.zeros(1, 3, device=cuda)
    volume, graph = bl.Volume.from_points(points, rebuildable=True), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        volume.rebuild(points)
    volume.reserve(max_leaves=500)
    points += 1
    graph.replay()
    assert (volume.status().sticky, volume.voxels().tolist()) == (bl.Flags.STALE, along_x(0))


def test_torch_captures_calls_that_have_none_of_its_arrays(torch, cuda):
    points = bl.array(along_x(1), device=cuda)
    volume, graph = bl.Volume.from_points(along_x(0), rebuildable=True, device=cuda), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        volume.rebuild(points)
    assert volume.voxels().tolist() == along_x(0)
    graph.replay()
    assert volume.voxels().tolist() == along_x(1)


def test_cupy(cupy, cuda):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        points = cupy.asarray(cloud(0))[::-1]
        volume = bl.Volume.from_points(points, rebuildable=True)
        stream.begin_capture()
        volume.rebuild(points)
        graph = stream.end_capture()
        points[:] = cupy.asarray(cloud(1))
        graph.launch(stream)
        voxels = volume.voxels()
        shared = cupy.asarray(voxels)
        assert shared.data.ptr == cupy.from_dlpack(voxels).data.ptr
        assert shared.tolist() == np.asarray(voxels).tolist() == voxels_of(cloud(1))
    assert bl.zeros(1, device=cupy.cuda.Device(0)).device == cuda
