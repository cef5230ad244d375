"""What every pickle begins with: the format's version and a device."""

import contextlib
import warnings

from ._devices import devices
from .errors import BroadleafWarning, DeviceError, FormatError

VERSION = 1


def device_for(version: int, device: str) -> str:
    """Where to load a pickle. Loading takes no `device=`, so a GPU that cannot be had is not an error."""
    if version > VERSION:
        raise FormatError(f"the pickle has format {version}, and this release reads up to {VERSION}")
    with contextlib.suppress(DeviceError):
        if device == "cpu" or any(info.id == device for info in devices()):
            return device
    warnings.warn(
        f"there is no {device} here, so the pickle is loaded on the CPU", BroadleafWarning, stacklevel=3
    )
    return "cpu"
