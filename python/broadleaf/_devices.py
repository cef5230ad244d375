"""Devices and streams. Inside the package a device is its CUDA ordinal, or `CPU`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _core
from .errors import ArgumentError

CPU = -1

DeviceLike: TypeAlias = Any
"""`"auto"`, `"cpu"`, `"cuda"`, `"cuda:N"`, or a device of PyTorch, CuPy or Warp."""

StreamLike: TypeAlias = Any
"""A `Stream`, a stream of PyTorch, CuPy or Warp, anything with `__cuda_stream__`, or a raw handle."""


def device_name(ordinal: int) -> str:
    return "cpu" if ordinal == CPU else f"cuda:{ordinal}"


@functools.cache
def core_device(ordinal: int) -> _core.Device:
    return _core.Device(device_name(ordinal))


def parse_device(device: DeviceLike) -> int:
    is_cupys = type(device).__module__.startswith("cupy")
    return _core.Device(f"cuda:{device.id}" if is_cupys else str(device)).ordinal


def foreign_handle(stream: StreamLike) -> int:
    if isinstance(stream, int) and not isinstance(stream, bool) and stream >= 0:
        return stream
    for attribute in ("cuda_stream", "ptr"):
        if hasattr(stream, attribute):
            return int(getattr(stream, attribute) or 0)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise ArgumentError(f"stream must be a CUDA stream, not {stream!r}")


class Stream:
    """A queue of work on one device, which does not synchronize with CUDA's default stream."""

    def __init__(self, device: DeviceLike = "auto") -> None:
        self._ordinal = parse_device(device)
        self._core = _core.Stream(core_device(self._ordinal))

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return device_name(self._ordinal)

    @property
    def cuda_stream(self) -> int:
        """The raw handle, for `torch.cuda.ExternalStream` and its like. It lasts as long as this object."""
        return self._core.handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def synchronize(self) -> None:
        """Waits for the work submitted so far."""
        self._core.synchronize()

    def __repr__(self) -> str:
        return f"Stream({self.device!r})"


@dataclass(frozen=True)
class DeviceInfo:
    """What a device is. `id` selects it, and `processors` counts CPU threads or GPU multiprocessors."""

    id: str
    name: str
    processors: int
    memory: int | None
    compute_capability: tuple[int, int] | None


def devices() -> list[DeviceInfo]:
    """The CPU, then each GPU."""
    return [DeviceInfo(*info) for info in _core.Device.list()]


def synchronize(device: DeviceLike = "auto") -> None:
    """Waits for all work on a device, and frees the memory that was dropped."""
    core_device(parse_device(device)).synchronize()


def allocated_bytes(device: DeviceLike = "auto") -> int:
    """The memory that this package has allocated on a device and not yet freed."""
    return core_device(parse_device(device)).allocated_bytes()


def release_cached_memory(device: DeviceLike = "auto") -> None:
    """Waits, and hands back to the driver the GPU memory that is kept for quick reuse."""
    core_device(parse_device(device)).release_cached_memory()
