"""A volume's voxels as a hexahedral mesh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import whole_number
from ._array import Array, result
from ._call import ArrayLike, Call, Resident, Site, choose_site
from ._devices import DeviceLike, StreamLike
from ._volume.options import BuildOptions, CapacityOptions, build_options, point_arrays, room
from ._volume.status import Status, make_status, warn_of_invalid_input
from ._volume.volume import Volume
from .errors import ArgumentError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CellCounts(NamedTuple):
    """How many of each a cell grid has."""

    cells: int
    vertices: int
    edges: int
    faces: int
    boundary_faces: int


class Bins(NamedTuple):
    """Each point's cell or -1; and cell c has the points `order[offsets[c]:offsets[c + 1]]`, in any order."""

    cells: Any
    offsets: Any
    order: Any


def particle_arrays(
    call: Call,
    points: ArrayLike,
    mask: ArrayLike | None,
    count: ArrayLike | None,
    environments: ArrayLike | None,
) -> _core.Particles:
    arrays = point_arrays(call, points, mask, count)
    return arrays, call.optional(environments, "environments", arrays[0].shape[:1])


def _outputs(out: tuple[ArrayLike, ...] | None, count: int) -> tuple[ArrayLike, ...]:
    if out is None:
        return (None,) * count
    if not isinstance(out, tuple) or len(out) != count:
        raise ArgumentError(f"out must be a tuple of {count} arrays")
    return out


def locate_points(
    core: _core.CellGrid | _core.AdaptiveGrid,
    site: Site,
    points: ArrayLike,
    mask: ArrayLike | None,
    count: ArrayLike | None,
    environments: ArrayLike | None,
    out: tuple[ArrayLike, ArrayLike] | None,
    stream: StreamLike | None,
) -> tuple[Any, Any]:
    cells, local = _outputs(out, 2)
    call = Call(site, stream, points, mask, count, environments, cells, local)
    particles = particle_arrays(call, points, mask, count, environments)
    positions = particles[0][0]
    is_double = (positions if local is None else call.view(local)).code == "f8"
    cells, cells_view = result(call, cells, "i4", positions.shape[:1])
    local, local_view = result(call, local, "f8" if is_double else "f4", positions.shape)
    core.locate(call.stream, particles, cells_view, local_view)
    return cells, local


def position_code(call: Call, dtype: DTypeLike, out: ArrayLike | None) -> str:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ArgumentError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    return "f8" if np.dtype(dtype if out is None else call.view(out).code) == np.float64 else "f4"


class CellGrid(Resident):
    """The voxels of a volume as cells, with numbered vertices, edges and faces. Cell i is voxel i.

    Tables are `int32`. A query returns `out` if it is given, leaves its spare rows alone, and can then be
    captured in a graph. In a grid of several environments, points come with `environments`, an id for each.
    """

    def __init__(self, volume: Volume, *, stream: StreamLike | None = None) -> None:
        """The grid shares `volume`, and follows it at each `refresh`."""
        if not isinstance(volume, Volume):
            raise ArgumentError(f"a cell grid needs a Volume, not {type(volume).__name__}")
        self._volume, self._site = volume, volume._site
        self._core = _core.CellGrid(self._on(stream), volume._core)

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        voxel_size: float | Sequence[float] | None = None,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        environment_count: int | None = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> CellGrid:
        """A rebuildable grid of the cells that hold `points`. The options are those of `Volume.from_points`.

        `environments` gives each point an id below `environment_count`. Environments share no cell, vertex,
        edge or face, even where they overlap in space.
        """
        if environments is not None and environment_count is None:
            raise ArgumentError("environments needs environment_count too")
        settings = build_options(voxel_size, **options)
        call = Call(
            choose_site(device, stream, points), stream, points, mask, count, environments, topology=True
        )
        grid = cls.__new__(cls)
        grid._core = _core.CellGrid.from_particles(
            call.stream,
            particle_arrays(call, points, mask, count, environments),
            None if environment_count is None else whole_number(environment_count, "environment_count"),
            settings,
        )
        grid._volume, grid._site = Volume(grid._core.volume, call.site), call.site
        if environment_count is not None:
            warn_of_invalid_input(grid.status(stream=stream), 3)
        return grid

    @property
    def volume(self) -> Volume:
        """Its volume, in which each environment is moved by its offset."""
        return self._volume

    @property
    def capacity(self) -> int:
        """The most cells that it has room for."""
        return self._core.shape()[0]

    @property
    def environment_count(self) -> int | None:
        """`None` if it was made without environments."""
        return self._core.shape()[1]

    def environment_offsets(self, *, stream: StreamLike | None = None) -> list[tuple[int, ...] | None]:
        """Waits, and gives each environment's offset in voxels, or `None` if there was no room for it."""
        return [None if at is None else tuple(at) for at in self._core.environment_offsets(self._on(stream))]

    def rebuild(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> Status | None:
        """Replaces the cells as `Volume.rebuild` does the voxels, and gives the status if it waited."""
        call = Call(self._site, stream, points, mask, count, environments, topology=True)
        raw = self._core.rebuild(
            call.stream, particle_arrays(call, points, mask, count, environments), bool(wait)
        )
        if raw is None:
            return None
        status = make_status(raw)
        warn_of_invalid_input(status, 3)
        return status

    def refresh(self, *, stream: StreamLike | None = None) -> None:
        """Catches up with the volume after it was rebuilt elsewhere. Capturable, unless the volume grew."""
        self._core.refresh(self._on(stream))

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """Moves to more memory, as `Volume.reserve` does. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), room(**capacity))

    def status(self, *, stream: StreamLike | None = None) -> Status:
        """Waits, and says how the rebuilds went. It is the volume's status, which covers the whole grid."""
        return self._volume.status(stream=stream)

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears the sticky flags and the peaks."""
        self._volume.reset_status(stream=stream)

    def counts(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Waits, and gives the live `CellCounts`; or without waiting writes them to five `int32` in `out`."""
        call = Call(self._site, stream, out)
        if out is None:
            return CellCounts._make(self._core.counts(call.stream))
        self._core.counts_into(call.stream, call.output(out, "out", "i4", (5,)))
        return out

    def _rows(
        self, call: Call, out: ArrayLike | None, code: str, of: str, *columns: int
    ) -> tuple[Any, _core.View]:
        if out is not None:
            return out, call.output(out, "out", code, (None, *columns))
        live = self._core.counts(call.stream)[CellCounts._fields.index(of)]
        return result(call, None, code, (live, *columns))

    def _table(
        self, name: str, out: ArrayLike | None, stream: StreamLike | None, of: str, *columns: int
    ) -> Any:
        call = Call(self._site, stream, out)
        table, view = self._rows(call, out, "i4", of, *columns)
        self._core.table(call.stream, name, view)
        return table

    def cell_coords(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 3): the voxel coordinates, within the environment."""
        return self._table("cell_coords", out, stream, "cells", 3)

    def cell_environments(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each cell's environment."""
        return self._table("cell_environments", out, stream, "cells")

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
        """(faces, 4), anticlockwise as seen from the outer side."""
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
        call = Call(self._site, stream, out)
        positions, view = self._rows(call, out, position_code(call, dtype, out), of, 3)
        self._core.positions(call.stream, of, view)
        return positions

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
        return locate_points(self._core, self._site, points, mask, count, environments, out, stream)

    def bin(
        self,
        points: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> Bins:
        """Sorts points by cell. In a capture the offsets in `out` need one item more than the capacity."""
        given = _outputs(out, 3)
        call = Call(self._site, stream, points, mask, count, environments, *given, topology=True)
        particles = particle_arrays(call, points, mask, count, environments)
        if out is None:
            return Bins._make(Array(view, self._site) for view in self._core.bin(call.stream, particles))
        views = [
            call.output(array, name, "i4", (None,)) for array, name in zip(given, Bins._fields, strict=True)
        ]
        self._core.bin_into(call.stream, particles, views)
        return Bins._make(given)

    def __reduce__(self) -> tuple[Any, ...]:
        from ._pickles import VERSION, load_environments

        if self.environment_count is None:
            return CellGrid, (self._volume,)
        arguments = {
            "points": self.cell_coords().numpy(),
            "environments": self.cell_environments().numpy(),
            "environment_count": self.environment_count,
            "transform": self._volume.transform,
            "name": self._volume.name,
        }
        return load_environments, (VERSION, self.device, arguments, self._volume._core.room())

    def __repr__(self) -> str:
        return f"CellGrid(capacity={self.capacity}, device={self.device!r})"
