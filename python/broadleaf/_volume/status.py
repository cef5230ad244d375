"""What a rebuild reports."""

from __future__ import annotations

import enum
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple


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
    SOLID_TOO_LARGE = 256
    TOUCHING = 512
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


def make_status(named: dict[str, Any]) -> Status:
    flags, sticky = _flags(named["flags"]), _flags(named["sticky"])
    return Status(flags, sticky, Counts(**named["needed"]), Counts(**named["peak"]), named["skipped"])


@dataclass
class Rebuilt:
    """What a rebuild gives back. `status` is `None` if it did not wait, as in a capture."""

    status: Status | None
    grew: bool
    point_indices: Any
    carry_map: Any
