"""A volume's voxels as a hexahedral mesh."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import whole_number
from ._array import result
from ._call import ArrayLike, Call
from ._devices import StreamLike
from ._volume.options import point_arrays, room
from ._volume.status import Counts, Flags
from ._volume.volume import Volume
from .errors import ArgumentError, CapacityError


class CellCounts(NamedTuple):
    """How many of each a cell grid has, or has room for."""

    cells: int
    vertices: int
    edges: int
    faces: int
    boundary_faces: int


@dataclass
class CellStatus:
    """How the last refresh and the volume's rebuild before it went (`flags`), and all since the reset.

    `volume_sticky` is the part of `sticky` that came from the volume. `needed` and `peak` are the grid's own
    room, with vertices as `voxels`. After an overflow the grid is as it was before.
    """

    flags: Flags
    sticky: Flags
    volume_sticky: Flags
    needed: Counts
    peak: Counts


def _room(
    vertices: int | None, leaves: int | None, lower_nodes: int | None, upper_nodes: int | None, grow: bool
) -> _core.Room:
    return room(
        max_voxels=None if vertices is None else whole_number(vertices, "max_vertices", 0, 2**29),
        max_leaves=leaves,
        max_lower_nodes=lower_nodes,
        max_upper_nodes=upper_nodes,
        grow=grow,
    )


def _pair(out: tuple[ArrayLike, ArrayLike] | None) -> tuple[ArrayLike, ArrayLike]:
    if out is None:
        return None, None
    if not isinstance(out, tuple) or len(out) != 2:
        raise ArgumentError("out must be a tuple of two arrays")
    return out


class CellGrid:
    """The active voxels of a volume as cells, with numbered vertices, edges and faces. Cell i is voxel i.

    Tables are `int32`. A query returns `out` if it is given, and leaves its spare rows alone. With `out` it
    can be captured in a graph, where a table needs the rows that `capacity` gives.
    """

    def __init__(
        self,
        volume: Volume,
        *,
        max_vertices: int | None = None,
        max_leaves: int | None = None,
        max_lower_nodes: int | None = None,
        max_upper_nodes: int | None = None,
        grow: bool = False,
        stream: StreamLike | None = None,
    ) -> None:
        """The limits are those of the vertices and their tree, and work as a volume's do."""
        if not isinstance(volume, Volume):
            raise ArgumentError(f"a cell grid needs a Volume, not {type(volume).__name__}")
        self._volume, self._site = volume, volume._site
        limits = _room(max_vertices, max_leaves, max_lower_nodes, max_upper_nodes, grow)
        self._core = _core.CellGrid(self._on(stream), volume._core, limits)

    def _on(self, stream: StreamLike | None) -> _core.Stream:
        return Call(self._site, stream).stream

    @property
    def volume(self) -> Volume:
        """The volume that it follows."""
        return self._volume

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return self._volume.device

    @property
    def capacity(self) -> CellCounts:
        """The most that it can hold."""
        return CellCounts._make(self._core.capacity())

    def rebuild(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Rebuilds the volume from points, and refreshes."""
        # The points choose the stream, and the refresh has none to choose by.
        on = Call(self._site, stream, points, mask, count).stream
        try:
            self._volume.rebuild(points, mask=mask, count=count, stream=stream)
        except CapacityError:
            # This brings the overflow into the status.
            self._core.refresh(on, self._volume._core)
            raise
        self._core.refresh(on, self._volume._core)

    def refresh(self, *, stream: StreamLike | None = None) -> None:
        """Catches up with the volume after it was rebuilt elsewhere.

        A direct call waits, and grows or raises `CapacityError`. A replay that does not fit leaves the grid as
        it was and shows in `status`.
        """
        self._core.refresh(self._on(stream), self._volume._core)

    def reserve(
        self,
        *,
        max_vertices: int | None = None,
        max_leaves: int | None = None,
        max_lower_nodes: int | None = None,
        max_upper_nodes: int | None = None,
        grow: bool = False,
        stream: StreamLike | None = None,
    ) -> None:
        """Moves the grid to new memory, as `Volume.reserve` does a volume. Earlier graphs are then stale."""
        self._core.reserve(
            self._on(stream), _room(max_vertices, max_leaves, max_lower_nodes, max_upper_nodes, grow)
        )

    def status(self, *, stream: StreamLike | None = None) -> CellStatus:
        """Waits, and says how the rebuilds and refreshes went."""
        flags, sticky, of_volume, needed, peak = self._core.status(self._on(stream))
        return CellStatus(
            Flags(flags), Flags(sticky), Flags(of_volume), Counts._make(needed), Counts._make(peak)
        )

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears the sticky flags and the peaks. The volume keeps its own."""
        self._core.reset_status(self._on(stream))

    def counts(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Waits, and gives the live `CellCounts`; or without waiting writes them to five `int32` in `out`."""
        call = Call(self._site, stream, out)
        if out is None:
            return CellCounts._make(self._core.counts(call.stream))
        self._core.counts_into(call.stream, call.output(out, "out", "i4", (5,)))
        return out

    def _rows(
        self, call: Call, out: ArrayLike | None, code: str, of: str, *columns: int, extra: int = 0
    ) -> tuple[Any, _core.View]:
        if out is not None:
            return out, call.output(out, "out", code, (None, *columns))
        live = self._core.counts(call.stream)[CellCounts._fields.index(of)]
        return result(call, None, code, (live + extra, *columns))

    def _table(
        self, name: str, out: ArrayLike | None, stream: StreamLike | None, of: str, *columns: int
    ) -> Any:
        call = Call(self._site, stream, out)
        table, view = self._rows(call, out, "i4", of, *columns)
        self._core.table(call.stream, name, view)
        return table

    def cell_vertices(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 8). The vertex at offset (x, y, z) is in column `4 x + 2 y + z`."""
        return self._table("cell_vertices", out, stream, "cells", 8)

    def cell_edges(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 12): four along x, then y, then z, each four in the order of their first vertices."""
        return self._table("cell_edges", out, stream, "cells", 12)

    def cell_faces(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 6): the sides -x, +x, -y, +y, -z and +z."""
        return self._table("cell_faces", out, stream, "cells", 6)

    def edge_vertices(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(edges, 2), the lower vertex first."""
        return self._table("edge_vertices", out, stream, "edges", 2)

    def face_vertices(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(faces, 4), in the order that they have in the face's cells."""
        return self._table("face_vertices", out, stream, "faces", 4)

    def face_cells(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(faces, 2): the inner cell, which is the lower or the only one, and the outer cell or -1."""
        return self._table("face_cells", out, stream, "faces", 2)

    def face_sides(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each face's column in its inner cell's `cell_faces`, which gives its outward direction."""
        return self._table("face_sides", out, stream, "faces")

    def boundary_faces(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The faces that have one cell, in rising order."""
        return self._table("boundary_faces", out, stream, "boundary_faces")

    def positions(
        self,
        of: Literal["vertices", "cells", "edges", "faces"] = "vertices",
        *,
        dtype: DTypeLike = np.float32,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """World positions of the vertices, or of the others' middles, in the type of `out` or else `dtype`."""
        if of not in CellCounts._fields[:4]:
            raise ArgumentError(f"of must be 'vertices', 'cells', 'edges' or 'faces', not {of!r}")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ArgumentError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        call = Call(self._site, stream, out)
        is_double = np.dtype(dtype if out is None else call.view(out).code) == np.float64
        positions, view = self._rows(call, out, "f8" if is_double else "f4", of, 3)
        self._core.positions(call.stream, of, view)
        return positions

    def locate(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> tuple[Any, Any]:
        """Each point's cell, and its (n, 3) local coordinates there from 0 to 1; or -1 and zeros.

        The coordinates have the type of `out`'s, or else are `float64` only if the points are.
        """
        cells, local = _pair(out)
        call = Call(self._site, stream, points, mask, count, cells, local)
        arrays = point_arrays(call, points, mask, count)
        is_double = (arrays[0] if local is None else call.view(local)).code == "f8"
        cells, cells_view = result(call, cells, "i4", arrays[0].shape[:1])
        local, local_view = result(call, local, "f8" if is_double else "f4", arrays[0].shape)
        self._core.locate(call.stream, arrays, cells_view, local_view)
        return cells, local

    def bin(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> tuple[Any, Any]:
        """`offsets` and `order`: cell c has the points `order[offsets[c]:offsets[c + 1]]`, in rising order.

        `order` has every point once, and those in no cell last. `offsets` has one item more than the cells.
        """
        offsets, order = _pair(out)
        call = Call(self._site, stream, points, mask, count, offsets, order)
        arrays = point_arrays(call, points, mask, count)
        offsets, offsets_view = self._rows(call, offsets, "i4", "cells", extra=1)
        order, order_view = result(call, order, "i4", arrays[0].shape[:1])
        self._core.bin(call.stream, arrays, offsets_view, order_view)
        return offsets, order

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a cell grid is derived from its volume; pickle that instead")

    def __repr__(self) -> str:
        return f"CellGrid(capacity={self.capacity}, device={self.device!r})"
