"""Threads, forks, imports, pickles and the command."""

import doctest
import gzip
import json
import os
import pathlib
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import along_x, cloud, voxels_of

import broadleaf as bl


def run_python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=120, check=True
    ).stdout


def test_the_packages_example():
    assert doctest.testmod(bl) == (0, 3)


def test_only_numpy_is_imported():
    loaded = run_python("-c", "import sys, broadleaf; print(*sys.modules)").split()
    assert not {"torch", "cupy", "warp", "jax", "typing_extensions"} & set(loaded)


def test_threads_share_a_volume(device):
    volume = bl.Volume.from_points(cloud(0), rebuildable=True, device=device)
    answers = [voxels_of(cloud(seed)) for seed in range(4)]

    def rebuild_and_read(seed):
        volume.rebuild(cloud(seed % 4), stream=bl.Stream(device))
        return volume.voxels().tolist() in answers

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(rebuild_and_read, range(40)))


def test_the_gil_is_released():
    """With switching turned off, the other thread can run only while a call has let go of the GIL."""
    points, go, ran = cloud(0, 200_000), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    volume, interval = bl.Volume.from_points(points, rebuildable=True), sys.getswitchinterval()
    other.start()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(volume.rebuild(points) and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_works_on_the_cpu_and_is_told_about_the_gpu(device):
    script = f"""
import os, numpy as np, broadleaf as bl
points = np.random.default_rng(0).random((300_000, 3)) * 50
expected, there = bl.Volume.from_points(points).to_bytes(), bl.Volume.from_points(points, device={device!r})
if os.fork() == 0:
    print(bl.Volume.from_points(points).to_bytes() == expected, flush=True)
    try:
        there.counts()
    except bl.DeviceError as error:
        print("forked" in str(error), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python("-c", script).split() == ["True"] * (1 if device == "cpu" else 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_auto_names_a_fork_after_pytorch_has_started_cuda(cuda, torch):
    script = """
import os, torch, broadleaf as bl
torch.zeros(1, device="cuda")
if os.fork() == 0:
    try:
        print(bl.zeros(1, device="auto").device, flush=True)
    except bl.DeviceError as error:
        print(error, bl.zeros(1, device="cpu").tolist(), flush=True)
    os._exit(0)
os.wait()
"""
    message = run_python("-c", script)
    assert "forked" in message and 'device="cpu"' in message and "[0.0]" in message


def test_results_reach_another_process_through_torch(device, torch, tmp_path):
    script = tmp_path / "send.py"
    script.write_text(f"""
import torch, torch.multiprocessing, broadleaf as bl

def receive(*results):
    print(*(result.tolist() for result in results), flush=True)

if __name__ == "__main__":
    voxels = bl.Volume.from_points([[1, 2, 3]], device={device!r}).voxels()
    torch.multiprocessing.set_start_method("spawn")
    results = voxels, torch.from_dlpack(voxels).clone()
    child = torch.multiprocessing.Process(target=receive, args=results)
    child.start()
    child.join()
""")
    assert run_python(script).strip() == "[[1, 2, 3]] [[1, 2, 3]]"


def test_a_pickle_of_format_1_opens():
    stored = gzip.decompress((pathlib.Path(__file__).parent / "format-1.pickle.gz").read_bytes())
    volume, array, transform, status = pickle.loads(stored)
    assert (volume.name, volume.lookup(along_x(3, 4)).tolist(), volume.capacity.leaves) == (
        "v",
        [2.0, 1.5],
        2,
    )
    assert (array.tolist(), transform.voxel_size, status.needed.leaves) == ([1, 2], (0.5, 0.5, 0.5), 1)


def test_the_other_structures_of_format_1_open():
    path = pathlib.Path(__file__).parent / "format-1-structures.pickle.gz"
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    assert stored["channels"].channels["heat"].tolist() == [1, 2, 3]
    assert [member.counts().voxels for member in stored["batch"]] == [2, 1]
    assert (stored["cells"].counts().vertices, stored["environments"].counts().vertices) == (20, 24)
    assert stored["adaptive"].cell_levels().tolist() == [0, 0, 0, 1]
    assert stored["fluid"].advance().steps == 3
    assert stored["fluid"].velocities.numpy()[:, 1] == pytest.approx(-0.5, rel=1e-4)
    for pairs in (stored["grid"].pairs(), stored["pairs"].pairs(), stored["tree"].self_pairs()):
        assert pairs.tolist() == [[0, 1]]
    assert sorted(stored["mesh"].edges.tolist()) == [[0, 1], [0, 2], [1, 2]]


def test_a_pickle_from_another_gpu_or_a_later_release_says_so():
    load, (version, _, *rest) = bl.Volume.from_points(along_x(1)).__reduce__()
    with pytest.warns(bl.BroadleafWarning, match="no cuda:99 here"):
        assert load(version, "cuda:99", *rest).voxels().tolist() == along_x(1)
    with pytest.raises(bl.FormatError, match=f"format {version + 1}"):
        load(version + 1, "cpu", *rest)


def test_the_command_and_the_readers(device, tmp_path):
    path = tmp_path / "square.obj"
    path.write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\nl 1 3\n")
    report = json.loads(
        run_python("-m", "broadleaf", "voxelize", path, "--voxel-size=1", "--json", "--device", device)
    )
    assert (report["voxels"], report["device"]) == (4, device)
    mesh = bl.read_mesh(path)
    assert (mesh.triangles.tolist(), mesh.edges.tolist()) == ([[0, 1, 2], [0, 2, 3]], [[0, 2]])
    assert bl.read_points(path).tolist() == mesh.vertices.tolist()


def test_numpy_reads_the_commands_pairs(tmp_path):
    path, out = tmp_path / "two.obj", tmp_path / "pairs.npz"
    path.write_text("v 0 0 0\nv 1 1 0\nv 1 0 0\nv 0 1 0\nl 1 2\nl 3 4\n")
    run_python("-m", "broadleaf", "collide", path, "-o", out)
    with np.load(out) as arrays:
        assert (arrays["ee"].tolist(), arrays["edges"].tolist(), arrays["fv"].shape) == (
            [[0, 1]],
            [[0, 1], [2, 3]],
            (0, 2),
        )
