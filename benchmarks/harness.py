"""Timing beside Warp, and printing tables."""

import functools
import gc
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import warp as wp
from timing import Work, figure, timed_ms

import broadleaf as bl


def median_ms(work: Work, seconds: float = 0.15) -> float:
    """Timed until Warp's current stream is idle."""
    device = wp.get_device()
    wait = functools.partial(wp.synchronize_stream, device.stream) if device.is_cuda else lambda: None
    return timed_ms(work, wait, seconds)


def captured(*steps: Work) -> Work:
    """A replay of the steps as a CUDA graph; on the CPU, the steps themselves."""

    def work() -> None:
        for step in steps:
            step()

    if not wp.get_device().is_cuda:
        return work
    work()
    with wp.ScopedCapture() as capture:
        work()
    return functools.partial(wp.capture_launch, capture.graph)


@functools.cache
def bytes_a_ms() -> float:
    """The bytes that a large copy reads and writes in a millisecond."""
    size = 1 << (30 if wp.get_device().is_cuda else 27)
    source, target = wp.ones(size, dtype=wp.uint8), wp.empty(size, dtype=wp.uint8)
    return 2 * size / median_ms(lambda: wp.copy(target, source))


@functools.cache
def launches_ms(count: int) -> float:
    """A replay of this many kernels that do next to nothing, with the wait for it."""
    source, target = wp.zeros(1, dtype=float), wp.zeros(1, dtype=int)
    return median_ms(captured(*[lambda: wp.utils.array_cast(source, target)] * count))


def floor_ms(size: float, launches: int) -> float:
    """The time to read the input and write the output once, or on a GPU that of the launches if it is longer."""
    return max(size / bytes_a_ms(), launches_ms(launches) if wp.get_device().is_cuda else 0)


def held_mib(build: Work) -> float:
    """The device memory of what `build` returns. A replay allocates nothing, so that is its peak too."""
    device = str(wp.get_device())
    gc.collect()
    bl.synchronize(device)
    before, kept = bl.allocated_bytes(device), build()
    bl.synchronize(device)
    after = bl.allocated_bytes(device)
    del kept
    return (after - before) / 2**20


def our_room(counts: bl.Counts, factor: int = 2) -> dict[str, Any]:
    return {f"max_{level}": factor * count for level, count in counts._asdict().items()}


def warp_room(counts: Iterable[int], factor: int = 2) -> dict[str, Any]:
    """From the numbers of voxels, leaves, lower nodes and upper nodes."""
    limits = "max_active_voxels", "max_leaf_nodes", "max_lower_nodes", "max_upper_nodes"
    return {limit: factor * count for limit, count in zip(limits, counts, strict=True)}


class Table:
    """A Markdown table with a column for each workload."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self.title, self.columns = title, list(columns)
        self.rows: dict[str, list[tuple[float, float | None]]] = {}

    def add(self, row: str, ours: float, peer: float | None = None) -> None:
        """The next workload's figure, and the peer's if there is one."""
        self.rows.setdefault(row, []).append((ours, peer))

    def compare(self, row: str, ours: Work, *peers: Work) -> None:
        """Of several ways to run the peer, the quickest counts."""
        self.add(row, median_ms(ours), min(map(median_ms, peers)))

    def print(self) -> None:
        print(f"\n| {self.title} | {' | '.join(self.columns)} | Geometric mean |")
        print("|---" * (len(self.columns) + 2) + "|")
        for row, pairs in self.rows.items():
            cells = [
                figure(ours) if peer is None else f"{figure(ours)} / {figure(peer)} = {peer / ours:.1f}x"
                for ours, peer in pairs
            ]
            ratios = [peer / ours for ours, peer in pairs if peer is not None]
            mean = f"**{statistics.geometric_mean(ratios):.1f}x**" if ratios else ""
            print(f"| {row} | {' | '.join(cells)} | {mean} |", flush=True)
