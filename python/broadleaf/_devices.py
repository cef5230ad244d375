"""Devices and streams. Inside the package a device is its CUDA ordinal, or `CPU`."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _core
from .errors import ArgumentError

CPU = -1

DeviceLike: TypeAlias = Any
"""`"auto"`, `"cpu"`, `"cuda"`, `"cuda:N"`, or a device of PyTorch, CuPy, Warp or JAX."""

StreamLike: TypeAlias = Any
"""A `Stream`, a stream of PyTorch, CuPy or Warp, anything with `__cuda_stream__`, or a raw handle."""


def device_name(ordinal: int) -> str:
    return "cpu" if ordinal == CPU else f"cuda:{ordinal}"


@functools.cache
def core_device(ordinal: int) -> _core.Device:
    return _core.Device(device_name(ordinal))


def _name_of(device: DeviceLike) -> str:
    """Our name for another library's device."""
    library = type(device).__module__.partition(".")[0]
    if library == "cupy":
        return f"cuda:{device.id}"
    if library == "torch" and device.type == "cuda" and device.index is None:
        cuda = sys.modules["torch"].cuda
        return f"cuda:{cuda.current_device() if cuda.is_initialized() else 0}"
    if library == "torch" and device.type == "cpu":
        return "cpu"
    if library == "warp":
        return device_name(device.ordinal if device.is_cuda else CPU)
    if library == "jaxlib" and device.platform == "cpu":
        return "cpu"
    if library == "jaxlib" and "cuda" in device.client.platform_version:
        # The number in its name counts the GPUs of all processes.
        return f"cuda:{device.local_hardware_id}"
    return str(device)


def parse_device(device: DeviceLike) -> int:
    is_device = type(device).__name__ in ("Device", "device")
    return _core.Device(_name_of(device) if is_device else str(device)).ordinal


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
    """The CPU, then each GPU. A driver that is there but fails raises `DeviceError`."""
    return [DeviceInfo(**info) for info in _core.Device.list()]
