"""The mesh on which a grid's values have one level."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._arguments import is_float64, real_number, whole_number
from .._array import Array
from .._call import ArrayLike, Call, Monitored
from .._devices import StreamLike
from .._files import Mesh
from ..errors import ArgumentError


class MeshArrays(NamedTuple):
    """A mesh in place. `offsets` has a row for each member with its first vertex and face, and then the totals."""

    vertices: Array
    faces: Array
    offsets: Array


@dataclass
class IsosurfaceStatus:
    """Whether the last rebuild did not fit and so left the mesh as it was, whether any has since the reset, and the most needed."""

    overflowed: bool
    ever_overflowed: bool
    peak_vertices: int
    peak_faces: int


class Isosurface(Monitored):
    """A mesh that stays on its grid's device, and can be rebuilt in a graph. `to_mesh` has the arguments."""

    def __init__(
        self,
        source: Any,
        level: float = 0.0,
        channel: ArrayLike | None = None,
        *,
        background: float | None = None,
        dtype: DTypeLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """`source` is a `LevelSet`, a `Volume` or a `VolumeBatch`."""
        self._grids = getattr(source, "volume", source)
        if not isinstance(getattr(self._grids, "_core", None), _core.Volume):
            raise ArgumentError(
                f"source must be a LevelSet, a Volume or a VolumeBatch, not {type(source).__name__}"
            )
        if (channel is None) != (background is None):
            raise ArgumentError(
                "a channel needs background=, its value where there is no voxel, and a grid has its own"
            )
        self._site, self._channel = self._grids._site.copy(), channel
        self._level = real_number(level, "level")
        self._background = real_number(background or 0, "background")
        self._core: _core.Isosurface = _core.Isosurface(*self._values(stream), is_float64(dtype))

    def _values(self, stream: StreamLike | None) -> tuple[_core.Stream, _core.Values]:
        call = Call(self._site, stream, self._channel)
        channel = call.optional(self._channel, "channel", (None,), (None, 1))
        return call.stream, _core.Values(self._grids._core, self._level, channel, self._background)

    def rebuild(self, channel: ArrayLike | None = None, *, stream: StreamLike | None = None) -> None:
        """Meshes the values as they are now, or a new channel. A direct call grows; a replay that does not fit changes nothing."""
        if channel is not None and self._channel is None:
            raise ArgumentError("this is the mesh of the grid's own values, so it takes no channel")
        self._channel = self._channel if channel is None else channel
        self._core.rebuild(*self._values(stream))

    def reserve(self, vertices: int = 0, faces: int = 0, *, stream: StreamLike | None = None) -> None:
        """Moves it to memory for at least so many, and for the status's peak. Earlier graphs are then stale."""
        counts = whole_number(vertices, "vertices", 0, 2**31 - 1), whole_number(faces, "faces", 0, 2**31 - 1)
        self._core.reserve(self._on(stream), *counts)

    def arrays(self, *, stream: StreamLike | None = None) -> MeshArrays:
        """Waits, and gives the live rows. Faces count vertices from the first of all members."""
        views = self._core.arrays(self._on(stream))
        return MeshArrays(**{name: Array(view, self._site) for name, view in views.items()})

    @property
    def buffers(self) -> MeshArrays:
        """The arrays with their spare rows, for the work that follows in a graph. While they are referenced it does not grow."""
        views = self._core.arrays(None)
        return MeshArrays(**{name: Array(view.held(), self._site) for name, view in views.items()})

    def to_mesh(self, *, stream: StreamLike | None = None) -> Any:
        """Waits, and copies it to the host: a `Mesh`, or for a batch a list of them."""
        vertices, faces, offsets = (array.numpy(stream=stream) for array in self.arrays(stream=stream))
        vertices = vertices.copy() if self.device == "cpu" else vertices
        meshes = [
            Mesh(vertices[first[0] : end[0]], faces[first[1] : end[1]] - first[0], np.empty((0, 2), np.int32))
            for first, end in pairwise(offsets)
        ]
        return meshes if self._grids._is_batch else meshes[0]

    def status(self, *, stream: StreamLike | None = None) -> IsosurfaceStatus:
        """Waits, and says how the rebuilds went."""
        return IsosurfaceStatus(**self._core.status(self._on(stream)))
