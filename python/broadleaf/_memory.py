"""A device's memory, and the waits that free it."""

from __future__ import annotations

import contextlib

from ._call import Call, Site, current_streams, lent_stream
from ._devices import CPU, DeviceLike, core_device, parse_device
from ._frameworks import LEGACY_STREAM
from .errors import CaptureError


def synchronize(device: DeviceLike = "auto") -> None:
    """Waits for all work on a device, and frees the memory that was dropped. It cannot be captured."""
    ordinal = parse_device(device)
    Call(Site(ordinal), None).refuse_capture("waiting for the whole device cannot be captured in a graph")
    core_device(ordinal).synchronize()


def allocated_bytes(device: DeviceLike = "auto") -> int:
    """The memory that this package has allocated on a device and not yet freed."""
    return core_device(parse_device(device)).allocated_bytes()


def release_cached_memory(device: DeviceLike = "auto") -> None:
    """Waits, and hands back to the driver the GPU memory that is kept for quick reuse. It harms no capture."""
    ordinal = parse_device(device)
    if ordinal != CPU:
        # Other libraries may still be reading results that have been dropped.
        for stream in [*current_streams(ordinal), lent_stream(ordinal, LEGACY_STREAM)]:
            with contextlib.suppress(CaptureError):
                stream.synchronize()
    core_device(ordinal).release_cached_memory()
