"""Topology operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._arguments import whole_number
from .._call import ArrayLike, Call, Site
from .._devices import StreamLike
from ..errors import ArgumentError
from .options import coord
from .status import make_status, warn_of_invalid_input

if TYPE_CHECKING:
    from typing_extensions import Self

    from .._core import Volume as CoreVolume

MOST = 1024


def _factors(factor: int | Sequence[int]) -> list[int]:
    if np.shape(factor) not in ((), (3,)):
        raise ArgumentError(f"factor must be one integer or three, not {factor!r}")
    return [whole_number(each, "factor", 1, MOST) for each in np.broadcast_to(np.asarray(factor), 3)]


class Operations:
    """New sets of voxels from each member's active voxels.

    Each returns a new volume or batch of exact size. Given a rebuildable `out`, it rebuilds that and can be
    captured; make `out` with the same operation and `reserve`, so that its transforms are right.
    """

    def __init__(self, core: CoreVolume, site: Site) -> None:
        self._core, self._site = core, site

    def _apply(
        self,
        name: str,
        numbers: Sequence[int],
        out: Self | None,
        stream: StreamLike | None,
        mask: ArrayLike | None = None,
        other: Operations | None = None,
    ) -> Self:
        if not all(isinstance(given, Operations) for given in (out, other) if given is not None):
            raise ArgumentError("the other operand and out must be a Volume or a VolumeBatch")
        call = Call(self._site, stream, mask, topology=True)
        operation = (
            name,
            numbers,
            call.optional(mask, "mask", (None,)),
            None if other is None else other._core,
        )
        if out is None:
            return type(self)(self._core.apply(call.stream, operation), self._site.copy())
        out._site.framework = self._site.framework
        raw = out._core.rebuild_from(call.stream, self._core, operation, (False, False, False, True))[0]
        if raw is not None and raw[0]:
            warn_of_invalid_input(make_status(raw), 4)
        return out

    def pad(
        self,
        lowest: int,
        highest: int,
        *,
        exclude_border: bool = False,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Each voxel plus each offset in [lowest, highest]³.

        Excluding the border, it is instead the voxels whose sum with every such offset is active.
        """
        numbers = [whole_number(lowest, "lowest", -MOST, MOST), whole_number(highest, "highest", -MOST, MOST)]
        return self._apply("pad", [*numbers, bool(exclude_border)], out, stream)

    def dual(
        self, *, exclude_border: bool = False, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels' corners: `pad(0, 1)`, with the origin moved back by half a voxel each time."""
        return self._apply("dual", [bool(exclude_border)], out, stream)

    def dilate(
        self,
        steps: int = 1,
        connectivity: int = 26,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Adds the voxels within so many steps to 6, 18 or 26 neighbours."""
        return self._apply(
            "dilate",
            [whole_number(steps, "steps", 0, MOST), whole_number(connectivity, "connectivity", 6, 26)],
            out,
            stream,
        )

    def erode(
        self,
        steps: int = 1,
        connectivity: int = 26,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Removes the voxels within so many steps of an inactive one."""
        return self._apply(
            "erode",
            [whole_number(steps, "steps", 0, MOST), whole_number(connectivity, "connectivity", 6, 26)],
            out,
            stream,
        )

    def coarsen(
        self, factor: int | Sequence[int], *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """`ijk // factor`, in larger voxels that cover the same space."""
        return self._apply("coarsen", _factors(factor), out, stream)

    def refine(
        self,
        factor: int | Sequence[int],
        mask: ArrayLike | None = None,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Splits each voxel, or each that `prune(mask)` would keep, into smaller ones."""
        return self._apply("refine", _factors(factor), out, stream, mask)

    def union(self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None) -> Self:
        """The voxels of either, member by member. The transforms must agree."""
        return self._apply("union", [], out, stream, other=other)

    def intersection(
        self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels of both."""
        return self._apply("intersection", [], out, stream, other=other)

    def difference(
        self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels that are not in `other`."""
        return self._apply("difference", [], out, stream, other=other)

    def prune(self, mask: ArrayLike, *, out: Self | None = None, stream: StreamLike | None = None) -> Self:
        """The voxels whose entry, by voxel index, is not zero."""
        if mask is None:
            raise ArgumentError("prune needs a mask")
        return self._apply("prune", [], out, stream, mask)

    def clip(
        self,
        lowest: Sequence[int],
        highest: Sequence[int],
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """The voxels between two corners, both included."""
        return self._apply("clip", [*coord(lowest, "lowest"), *coord(highest, "highest")], out, stream)
