"""The voxels along rays."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core
from .._array import Array
from .._call import Site
from .._pairs import ResultArrays


class RayItems(NamedTuple):
    """Ray `r` has the items from `offsets[r]` up to `offsets[r + 1]`, in order along it.

    A row of `times` is where it enters and leaves an item, in lengths of its direction. One of `voxels` has the three
    coordinates of the item's first voxel, and then that voxel's index.
    """

    offsets: Array
    times: Array
    voxels: Array


class RayLists(ResultArrays[RayItems]):
    """The result of `voxels_along_rays` or `segments_along_rays`, which can be their `out=` for as many rays."""

    _result = RayItems

    def __init__(self, core: _core.RayLists, site: Site) -> None:
        self._core, self._site = core, site
