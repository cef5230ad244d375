"""Sharing a volume's memory with Warp."""

from __future__ import annotations

import functools
import threading
import weakref
from typing import Any

from .._array import Array
from .._call import Call
from .._devices import CPU
from .._frameworks import WARP
from .grids import Grids

# Warp refuses a second volume over one address, so the first is handed out again.
_aliases: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_making_alias = threading.RLock()


@functools.cache
def _alias_class() -> Any:
    import warp

    class Alias(warp.Volume):  # type: ignore[misc]
        """Warp caches the counts, and would list a rebuilt volume into an array of the old size."""

        volume: Any
        memory: Array

        def _live(self) -> Any:
            is_attached = self.volume._core.grid().address == self.memory._view.address
            return self.volume if is_attached else type(self.volume).from_warp(self)

        def _stream(self) -> Any:
            return self.device.stream if self.device.is_cuda else None

        def get_voxel_count(self) -> int:
            return int(self._live().counts(stream=self._stream()).voxels)

        def get_tile_count(self) -> int:
            return int(self._live().counts(stream=self._stream()).leaves)

        def _listed(self, query: Any, out: Any) -> Any:
            coords = query(out=out, stream=self._stream())
            return warp.from_dlpack(coords) if out is None else out

        def get_voxels(self, out: Any = None) -> Any:
            return self._listed(self._live().voxels, out)

        def get_tiles(self, out: Any = None) -> Any:
            return self._listed(self._live().leaves, out)

    return Alias


def alias_of(volume: Grids) -> Any:
    alias_class, site = _alias_class(), volume._site
    with _making_alias:
        grid = volume._core.grid()
        if (alias := _aliases.get(grid.address)) is not None:
            return alias
        if site.ordinal != CPU:
            # Warp reads the header on a stream of its choice.
            stream = Call(site, None).stream
            grid.acquire(stream)
            stream.synchronize()
            if not site.framework.has_streams:
                site.framework = WARP
        alias = _aliases[grid.address] = alias_class.load_from_address(
            grid.address, grid.shape[0], volume.device
        )
        alias.volume, alias.memory = volume, Array(grid.held(), site)
        return alias
