"""What a row is, and how it is timed."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from timing import Work, timed_ms
from workloads import Frames, Points, on_surface, rng, scaled, scene

import broadleaf as bl


@dataclass
class Row:
    call: str
    workload: str
    work: Work
    moved: Sequence[Any]
    """What it has to read and write: arrays, grids and numbers of bytes."""
    launches: int = 1
    is_direct: bool = False
    """Whether it cannot be captured, so that its time includes allocation and waits."""
    peer: Callable[[Any], Sequence[Work]] | None = None
    """Given the module of peers, checks the answer and gives the ways in which a peer does the same."""
    beside: str | None = None
    """An earlier call on the same workload that it should be about as quick as."""


def bytes_of(item: Any) -> int:
    if isinstance(item, bl.Volume | bl.VolumeBatch):
        # Of the nodes above the leaves, a query reads little.
        values = 0 if item.background is None else 512 * int(item.background.nbytes)
        return item.counts().leaves * (96 + values)
    return item if isinstance(item, int) else int(math.prod(item.shape) * item.dtype.itemsize)


class Bench:
    """A device, and the workloads at a share of their full size."""

    def __init__(self, device: str, scale: float) -> None:
        self.device, self.scale = device, scale
        self.across = 512 * scale**0.5

    def count(self, full: int) -> int:
        return 64 * max(1, round(full * self.scale / 64))

    def named(self, kind: str, full: int) -> str:
        count = full * self.scale
        return f"{kind}-{count / 1e6:g}M" if count >= 1e6 else f"{kind}-{count / 1e3:g}k"

    def array(self, values: Any, dtype: Any = None) -> bl.Array:
        return bl.array(values, dtype, device=self.device)

    def zeros(self, shape: Any, dtype: Any = np.float32) -> bl.Array:
        return bl.zeros(shape, dtype, device=self.device)

    def random(self, *shape: int, dtype: Any = np.float32) -> bl.Array:
        return self.array(rng.random(shape, dtype))

    def scene(self, name: str) -> Frames:
        """Below a hundredth of the full size, only as large a share of its faces."""
        start, end, faces = scene(name)
        if self.scale >= 0.01:
            return start, end, faces
        used, kept = np.unique(faces[: self.count(len(faces))], return_inverse=True)
        return start[used], end[used], kept.reshape(-1, 3).astype(np.int32)

    @functools.cached_property
    def surface(self) -> Points:
        start, _, faces = self.scene("cloth-ball")
        return on_surface(scaled(start, self.across), faces, self.count(4_000_000))

    def captured(self, work: Work) -> Work:
        work()
        with bl.Graph(self.device) as graph:
            work()
        return graph.replay

    def prepared(self, row: Row) -> Work:
        return row.work if row.is_direct else self.captured(row.work)

    def time_ms(self, work: Work) -> float:
        return timed_ms(work, functools.partial(bl.synchronize, self.device), seconds=0.05)

    @functools.cached_property
    def bytes_a_ms(self) -> float:
        source, target = (self.zeros(self.count(1 << 30), np.uint8) for _ in range(2))
        return 2 * bytes_of(source) / self.time_ms(lambda: target.write(source))

    def floor_ms(self, row: Row) -> float:
        """The time to read the input and write the output once, or that of as many idle launches if it is longer."""
        volume, point = bl.Volume.from_points([[0, 0, 0]], device=self.device), self.zeros((1, 3))
        idle = self.captured(lambda: [volume.world_to_index(point, out=point) for _ in range(row.launches)])
        return max(sum(map(bytes_of, row.moved)) / self.bytes_a_ms, self.time_ms(idle))
