"""What every pickle begins with: the format's version and a device."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from ._devices import devices
from .errors import BroadleafWarning, DeviceError, FormatError

# Format 2 adds arguments: a mesh's groups, periodic cells, and a fluid's method, which in format 1 is the nodal one.
VERSION = 2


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


Loader = TypeVar("Loader", bound=Callable[..., Any])


def loader(function: Loader) -> Loader:
    """Marks a function that pickles call. They find it in `_pickles`, wherever it is defined."""
    function.__module__ = "broadleaf._pickles"
    return function


@loader
def load_by_arguments(version: int, device: str, kind: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    return kind(**arguments, device=device_for(version, device))
