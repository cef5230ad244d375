"""The channels that grids carry into and out of files."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .. import _core
from .._arguments import host_view
from .._array import Array, array, as_numpy, exactly, on_host
from .._call import ArrayLike, Call, Site
from .._devices import StreamLike, device_name
from ..errors import ArgumentError, CaptureError


class Channels:
    """Named arrays with a row for each voxel, which are saved, pickled and copied with the grids."""

    _core: _core.Volume
    _site: Site

    @property
    def channels(self) -> Mapping[str, Array]:
        """The channels that it was loaded with or has been given, in place. `sample` takes one."""
        return MappingProxyType({name: Array(rows, self._site) for name, rows, _ in self._core.channels()})

    def set_channel(
        self, name: str, values: ArrayLike, *, background: ArrayLike = 0, stream: StreamLike | None = None
    ) -> None:
        """Waits, and attaches a copy of (voxels,) or (voxels, C) values until the next rebuild.

        They may have spare rows, which are left out. `background` is what other NanoVDB code reads where a
        voxel has no index.
        """
        if not isinstance(name, str):
            raise ArgumentError(f"a channel's name must be a string, not {name!r}")
        call = Call(self._site, stream, values)
        if call.stream.is_capturing():
            raise CaptureError("attaching a channel cannot be captured in a graph")
        given = call.input(values, "values", (None,), (None, None))
        outside, shape = exactly(on_host(background), np.dtype(given.code), "background"), given.shape[1:]
        if outside.shape not in ((), tuple(shape)):
            raise ArgumentError(
                f"background must be one number or a row of {tuple(shape)}, not {outside.shape}"
            )
        packed = values if given.flat() is not None else on_host(values)
        copy = array(packed, device=device_name(self._site.ordinal), stream=stream)
        self._core.set_channel(call.stream, name, copy._view, host_view(np.full(shape, outside)))

    def remove_channel(self, name: str) -> None:
        """Detaches a channel. An array of it that is still referenced stays valid."""
        self._core.remove_channel(name)

    def channel_background(self, name: str) -> Any:
        """What other NanoVDB code reads from a channel where a voxel has no index. `sample` gives zeros there."""
        rows = {own: as_numpy(row) for own, _, row in self._core.channels()}
        if name not in rows:
            raise ArgumentError(f"there is no channel named {name!r}, only {list(rows)}")
        return rows[name][0] if len(rows[name]) == 1 else rows[name]
