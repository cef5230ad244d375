"""What a rebuild reports."""

from __future__ import annotations

import enum
import functools
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _core
from ..errors import BroadleafWarning


class Flags(enum.IntFlag):
    """What went wrong in a rebuild."""

    NONE = 0
    LEAF_OVERFLOW = 1
    LOWER_OVERFLOW = 2
    UPPER_OVERFLOW = 4
    VOXEL_OVERFLOW = 8
    INVALID_INPUT = 16
    STALE = 32
    UNPLACED = 64
    TRUNCATED = 128
    OVERFLOW = 15


LEVEL_FLAGS = Flags.VOXEL_OVERFLOW, Flags.LEAF_OVERFLOW, Flags.LOWER_OVERFLOW, Flags.UPPER_OVERFLOW


class Counts(NamedTuple):
    """A number of voxels, and of nodes at each level of the tree."""

    voxels: int
    leaves: int
    lower_nodes: int
    upper_nodes: int


@dataclass
class Status:
    """How the last rebuild went (`flags`, `needed`, `skipped`), and all since the reset (`sticky`, `peak`).

    After an overflow the volume is as it was before, and `needed` may be a lower bound.
    """

    flags: Flags
    sticky: Flags
    needed: Counts
    peak: Counts
    skipped: int


_flags = functools.cache(Flags)


def make_status(raw: _core.StatusTuple) -> Status:
    flags, sticky, needed, peak, skipped = raw
    return Status(
        _flags(flags), _flags(sticky), tuple.__new__(Counts, needed), tuple.__new__(Counts, peak), skipped
    )


@dataclass
class Rebuilt:
    """What a rebuild gives back. `status` is `None` if it did not wait, as in a capture."""

    status: Status | None
    grew: bool
    point_indices: Any
    carry_map: Any


def warn_of_invalid_input(status: Status, stacklevel: int) -> None:
    if status.flags & Flags.UNPLACED:
        message = "an environment was too wide to be packed beside the others, and was left out"
    elif status.skipped:
        message = f"{status.skipped} points were skipped for being non-finite or out of range (or triangles, or leaves of a result)"
    elif status.flags & Flags.INVALID_INPUT:
        message = "a count, the offsets or a mask did not fit its array, and was clamped"
    else:
        return
    warnings.warn(message, BroadleafWarning, stacklevel=stacklevel)
