"""Topology operations."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _core
from .._arguments import three, whole_number
from .._call import ArrayLike, Call, Site
from .._devices import StreamLike
from ..errors import ArgumentError
from .jagged import by_voxel
from .options import coord

if TYPE_CHECKING:
    from typing_extensions import Self

    from .._core import Volume as CoreVolume

MOST = 1024

BY_SERIAL: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_SERIALS = itertools.count(2)


def _reach(steps: int, connectivity: int) -> dict[str, Any]:
    return {
        "steps": whole_number(steps, "steps", 0, MOST),
        "connectivity": whole_number(connectivity, "connectivity", 6, 26),
    }


class Operations:
    """New sets of voxels from each member's active voxels.

    Each returns a new volume or batch of exact size. Given a rebuildable `out`, it rebuilds that and can be
    captured; make `out` with the same operation and `reserve`, so that its transforms are right.
    """

    def __init__(self, core: CoreVolume, site: Site) -> None:
        self._core, self._site = core, site
        # The batch that it is a view of, and the views of it.
        self._viewed: Operations | None = None
        self._views: weakref.WeakSet[Operations] = weakref.WeakSet()
        self._renew()

    def _renew(self) -> None:
        """Called whenever the voxels may have changed, so that nothing which was worked out from the old ones is used."""
        # Operators of PyTorch take only numbers, and `torch.compile` reads only plain attributes.
        BY_SERIAL.pop(getattr(self, "_serial", 0), None)
        self._serial = next(_SERIALS)
        self._derived: dict[Any, Any] = {}
        # The room for voxels, and whether a replay can change them unseen.
        room = self._core.room()
        self._rows: int = room["capacity"]["voxels"]
        self._can_change: bool = room["can_change"]
        BY_SERIAL[self._serial] = self
        for view in list(self._views):
            view._renew()

    def _as_grids(self) -> Any:
        """A level set has this too."""
        return self

    def _apply(
        self,
        name: str,
        out: Self | None,
        stream: StreamLike | None,
        mask: ArrayLike | None = None,
        other: Operations | None = None,
        **numbers: Any,
    ) -> Self:
        if not all(isinstance(given, Operations) for given in (out, other) if given is not None):
            raise ArgumentError("the other operand and out must be a Volume or a VolumeBatch")
        mask = by_voxel(mask)
        call = Call(self._site, stream, mask, topology=True)
        operation = _core.Operation(name, mask=call.optional(mask, "mask", (None,)), **numbers)
        second = None if other is None else other._core
        if out is None:
            return type(self)(self._core.apply(call.stream, operation, second), self._site.copy())
        out._site.framework = self._site.framework
        out._core.rebuild_from(call.stream, self._core, operation, second)
        out._renew()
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
        low, high = whole_number(lowest, "lowest", -MOST, MOST), whole_number(highest, "highest", -MOST, MOST)
        return self._apply(
            "pad", out, stream, lowest=[low] * 3, highest=[high] * 3, exclude_border=bool(exclude_border)
        )

    def dual(
        self, *, exclude_border: bool = False, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels' corners: `pad(0, 1)`, with the origin moved back by half a voxel each time."""
        return self._apply("dual", out, stream, exclude_border=bool(exclude_border))

    def dilate(
        self,
        steps: int = 1,
        connectivity: int = 26,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Adds the voxels within so many steps to 6, 18 or 26 neighbours."""
        return self._apply("dilate", out, stream, **_reach(steps, connectivity))

    def erode(
        self,
        steps: int = 1,
        connectivity: int = 26,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Removes the voxels within so many steps of an inactive one."""
        return self._apply("erode", out, stream, **_reach(steps, connectivity))

    def coarsen(
        self, factor: int | Sequence[int], *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """`ijk // factor`, in larger voxels that cover the same space."""
        return self._apply("coarsen", out, stream, factors=three(factor, "factor"))

    def refine(
        self,
        factor: int | Sequence[int],
        mask: ArrayLike | None = None,
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """Splits each voxel, or each that `prune(mask)` would keep, into smaller ones."""
        return self._apply("refine", out, stream, mask, factors=three(factor, "factor"))

    def union(self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None) -> Self:
        """The voxels of either, member by member. The transforms must agree."""
        return self._apply("union", out, stream, other=other)

    def intersection(
        self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels of both."""
        return self._apply("intersection", out, stream, other=other)

    def difference(
        self, other: Operations, *, out: Self | None = None, stream: StreamLike | None = None
    ) -> Self:
        """The voxels that are not in `other`."""
        return self._apply("difference", out, stream, other=other)

    def prune(self, mask: ArrayLike, *, out: Self | None = None, stream: StreamLike | None = None) -> Self:
        """The voxels whose entry, by voxel index, is not zero."""
        if mask is None:
            raise ArgumentError("prune needs a mask")
        return self._apply("prune", out, stream, mask)

    def clip(
        self,
        lowest: Sequence[int],
        highest: Sequence[int],
        *,
        out: Self | None = None,
        stream: StreamLike | None = None,
    ) -> Self:
        """The voxels between two corners, both included."""
        return self._apply(
            "clip", out, stream, lowest=coord(lowest, "lowest"), highest=coord(highest, "highest")
        )
