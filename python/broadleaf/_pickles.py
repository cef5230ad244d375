"""What pickles call. Stored pickles name this module and its functions, so none can be renamed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from ._adaptive import AdaptiveGrid
from ._array import load_array
from ._cells import CellGrid
from ._fluid import Collider, Fluid
from ._pairs import PairList
from ._pickle_format import VERSION
from ._pickle_format import device_for as _device_for
from ._volume.batch import VolumeBatch
from ._volume.volume import Volume, restore

__all__ = ["VERSION", "load_array"]


def load_volume(version: int, device: str, grid: bytes, room: tuple[bool, Sequence[int], int]) -> Volume:
    return restore(grid, room, _device_for(version, device))


def load_batch(
    version: int, device: str, grids: Sequence[bytes], room: tuple[bool, Sequence[int], int]
) -> VolumeBatch:
    return VolumeBatch._restore(grids, room, _device_for(version, device))


def load_pair_list(version: int, device: str, room: str, capacity: int, pairs: NDArray[Any]) -> PairList:
    return PairList._restore(_device_for(version, device), room, capacity, pairs)


def load_environments(
    version: int, device: str, arguments: dict[str, Any], room: tuple[bool, Sequence[int], int]
) -> CellGrid:
    grid = CellGrid.from_points(**arguments, device=_device_for(version, device))
    grid.volume._reserve_like(room)
    grid.refresh()
    return grid


def load_adaptive(version: int, device: str, arguments: dict[str, Any]) -> AdaptiveGrid:
    return AdaptiveGrid.from_points(**arguments, device=_device_for(version, device))


def load_fluid(version: int, device: str, arguments: dict[str, Any], counters: list[int]) -> Fluid:
    collider = arguments["collider"] and Collider(arguments["collider"])
    fluid = Fluid(**{**arguments, "collider": collider}, device=_device_for(version, device))
    fluid._core.resume(fluid._on(None), counters)
    fluid._unconverged = fluid.status().unconverged
    return fluid


def load_by_arguments(version: int, device: str, kind: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """For the structures that their public constructor's arguments describe whole."""
    return kind(**arguments, device=_device_for(version, device))
