"""The slowest first calls when the driver has compiled nothing yet."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

from calls import PARTS
from calls.rows import Bench
from timing import figure

import broadleaf as bl


def longest_calls_ms(part: str, device: str) -> dict[str, float]:
    """Runs a part of the suite `calls` on tiny inputs, and gives the longest time of each call that it makes."""
    longest: dict[str, float] = {}
    outermost, start = None, 0.0

    def note(frame: FrameType, event: str, _: Any) -> None:
        nonlocal outermost, start
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        is_ours = frame.f_globals["__name__"].startswith("broadleaf") and frame.f_code.co_name != "wrapper"
        if event == "call" and is_ours and not outermost:
            outermost, start = frame, time.perf_counter()
        elif event == "return" and frame is outermost:
            longest[name], outermost = max(longest.get(name, 0), 1000 * (time.perf_counter() - start)), None

    bl.Stream(device)
    sys.setprofile(note)
    for row in importlib.import_module(part).rows(Bench(device, scale=1 / 2000)):
        row.work()
    sys.setprofile(None)
    return longest


def in_fresh_process(part: str, device: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "CUDA_CACHE_PATH": cache}
        return dict(
            json.loads(subprocess.check_output([sys.executable, __file__, part, device], env=environment))
        )


def run(device: str) -> None:
    parts = [part.__name__ for part in PARTS]
    # A call compiles on several cores.
    with ThreadPoolExecutor(max(1, bl.devices()[0].processors // 8)) as threads:
        found = list(threads.map(in_fresh_process, parts, [device] * len(parts)))
    print("\n| Cold driver cache | The slowest first calls, ms |\n|---|---|")
    for part, longest in zip(parts, found, strict=True):
        slowest = sorted(longest, key=longest.__getitem__, reverse=True)[:3]
        print(
            f"| {part.removeprefix('calls.')} | {', '.join(f'`{name}` {figure(longest[name])}' for name in slowest)} |"
        )


if __name__ == "__main__":
    print(json.dumps(longest_calls_ms(*sys.argv[1:])))
