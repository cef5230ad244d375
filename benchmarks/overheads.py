"""What the Python package costs beyond the Rust library."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np
import warp as wp
from timing import Work, figure
from workloads import cube

import broadleaf as bl
from broadleaf import _core
from broadleaf._call import Call
from broadleaf._volume.options import point_arrays

START_UP = """
import sys, time, numpy
start = time.perf_counter()
import broadleaf as bl
imported = time.perf_counter()
stream = bl.Stream(sys.argv[1])
started = time.perf_counter()
bl.Volume.from_points([[0.0, 0.0, 0.0]], stream=stream).counts()
print(imported - start, time.perf_counter() - started)
"""


def start_up_ms(device: str, cache: str) -> list[float]:
    command, environment = [sys.executable, "-c", START_UP, device], {**os.environ, "CUDA_CACHE_PATH": cache}
    environment.pop("CUDA_CACHE_DISABLE", None)
    return [1000 * float(seconds) for seconds in subprocess.check_output(command, env=environment).split()]


def median_us(work: Work) -> float:
    times = []
    for _ in range(2000):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def added_us(points: Any) -> float:
    """A direct rebuild, less the same call with its stream and arrays prepared beforehand."""
    volume = bl.Volume.from_points(points, rebuildable=True)
    call = Call(volume._site, None, points)
    arguments = call.stream, point_arrays(call, points, None, None), _core.RebuildOptions()
    return median_us(lambda: volume.rebuild(points)) - median_us(lambda: volume._core.rebuild(*arguments))


def run(device: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        (_, cold), (importing, warm) = start_up_ms(device, cache), start_up_ms(device, cache)
    rows = {
        "Import after NumPy, ms": importing,
        "First use, cold driver cache, ms": cold,
        "First use, warm cache, ms": warm,
    }
    points = cube(100)
    inputs: dict[str, Any] = {"Warp": wp.array(points, dtype=wp.vec3)}
    if device == "cpu":
        inputs["NumPy"] = np.asarray(points)
    else:
        import torch

        inputs["PyTorch"] = torch.tensor(points, device=device)
    rows |= {f"Added to a direct rebuild from {name}, µs": added_us(array) for name, array in inputs.items()}
    print("\n| Python | |\n|---|---|")
    for row, value in rows.items():
        print(f"| {row} | {figure(value)} |")
