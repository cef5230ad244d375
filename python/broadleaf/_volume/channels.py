"""The channels that grids carry into and out of files."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .. import _core
from .._arguments import host_view
from .._array import Array, array, as_numpy, exactly, on_host
from .._call import ArrayLike, Call, Resident
from .._devices import StreamLike
from ..errors import ArgumentError


class Channels(Resident):
    """Named arrays with a row for each voxel, which are saved, pickled and copied with the grids."""

    _core: _core.Volume

    @property
    def channels(self) -> Mapping[str, Array]:
        """The channels that it was loaded with or has been given, in place. `sample` takes one.

        It raises if a replay has replaced the voxels that one was set for.
        """
        names = self._core.channel_names()
        return MappingProxyType({name: Array(self._core.channel(name, False), self._site) for name in names})

    def set_channel(
        self, name: str, values: ArrayLike, *, background: ArrayLike = 0, stream: StreamLike | None = None
    ) -> None:
        """Waits, and attaches a copy of (voxels,) or (voxels, C) values until the next rebuild.

        Rebuildable grids leave out spare rows. `background` is what other NanoVDB code reads where a
        voxel has no index.
        """
        if not isinstance(name, str):
            raise ArgumentError(f"a channel's name must be a string, not {name!r}")
        call = Call(self._site, stream, values)
        call.refuse_capture("attaching a channel cannot be captured in a graph")
        given = call.input(values, "values", (None,), (None, None))
        outside, shape = exactly(on_host(background), np.dtype(given.code), "background"), given.shape[1:]
        if outside.shape not in ((), tuple(shape)):
            raise ArgumentError(
                f"background must be one number or a row of {tuple(shape)}, not {outside.shape}"
            )
        packed = values if given.flat() is not None else on_host(values)
        copy = array(packed, device=self.device, stream=stream)
        self._core.set_channel(call.stream, name, copy._view, host_view(np.full(shape, outside)))

    def remove_channel(self, name: str) -> None:
        """Detaches a channel. An array of it that is still referenced stays valid."""
        self._core.remove_channel(name)

    def channel_background(self, name: str) -> Any:
        """What other NanoVDB code reads from a channel where a voxel has no index. `sample` gives zeros there."""
        row = as_numpy(self._core.channel(name, True))
        return row[0] if len(row) == 1 else row
