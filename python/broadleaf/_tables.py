"""What cell grids and adaptive grids share: tables, positions and point location."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from ._arguments import is_float64, outputs, whole_number
from ._array import result
from ._call import ArrayLike, Call, Monitored
from ._devices import StreamLike
from ._volume.options import point_arrays
from .errors import ArgumentError


def checked_environment_count(environments: ArrayLike | None, count: int | None) -> int | None:
    if environments is not None and count is None:
        raise ArgumentError("environments needs environment_count too")
    return None if count is None else whole_number(count, "environment_count")


class Tables(Monitored):
    """Tables are `int32`. A query returns `out` if it is given, leaves its spare rows alone, and can then be
    captured in a graph. In a grid of several environments, points come with `environments`, an id for each.
    """

    def _live_rows(self, call: Call, of: str) -> int:
        raise NotImplementedError

    def _rows(self, call: Call, out: ArrayLike | None, code: str, of: str, *columns: int) -> tuple[Any, Any]:
        return result(call, out, code, (self._live_rows(call, of) if out is None else None, *columns))

    def _table(
        self, name: str, out: ArrayLike | None, stream: StreamLike | None, of: str, *columns: int
    ) -> Any:
        call = Call(self._site, stream, out)
        table, view = self._rows(call, out, "i4", of, *columns)
        self._core.table(call.stream, name, view)
        return table

    def _positions(
        self, of: str, dtype: DTypeLike | None, out: ArrayLike | None, stream: StreamLike | None
    ) -> Any:
        call, is_double = Call(self._site, stream, out), is_float64(dtype)
        if out is not None:
            is_double = call.view(out).code == "f8"
        elif is_double is None:
            is_double = self._core.is_far(call.stream)
        positions, view = self._rows(call, out, "f8" if is_double else "f4", of, 3)
        self._core.positions(call.stream, of, view)
        return positions

    @property
    def environment_count(self) -> int | None:
        """`None` if it was made without environments."""
        count: int | None = self._core.environment_count()
        return count

    def cell_coords(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 3): each cell's voxel, or the lowest of its finest voxels, within its environment."""
        return self._table("cell_coords", out, stream, "cells", 3)

    def cell_environments(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each cell's environment."""
        return self._table("cell_environments", out, stream, "cells")

    def face_cells(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(faces, 2): the inner cell, which is the lower or the only one, and the outer cell or -1."""
        return self._table("face_cells", out, stream, "faces", 2)

    def face_sides(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The side of its inner cell that each face is on: -x, +x, -y, +y, -z or +z, as 0 to 5."""
        return self._table("face_sides", out, stream, "faces")

    def boundary_faces(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The faces that have one cell, in rising order."""
        return self._table("boundary_faces", out, stream, "boundary_faces")

    def locate(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> tuple[Any, Any]:
        """Each point's cell, and its (n, 3) local coordinates there from 0 to 1; or -1 and zeros.

        The coordinates have the type of `out`'s, or else are `float64` only if the points are.
        """
        cells, local = outputs(out, "cells", "local coordinates")
        call = Call(self._site, stream, points, mask, count, environments, cells, local)
        particles = point_arrays(call, points, mask, count, environments=environments)
        positions = particles.positions
        is_double = (positions if local is None else call.view(local)).code == "f8"
        cells, cells_view = result(call, cells, "i4", positions.shape[:1])
        local, local_view = result(call, local, "f8" if is_double else "f4", positions.shape)
        self._core.locate(call.stream, particles, cells_view, local_view)
        return cells, local
