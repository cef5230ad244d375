"""A volume's voxels as a hexahedral mesh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import instance, one_of, outputs
from ._array import Array
from ._call import ArrayLike, Call, choose_site
from ._devices import DeviceLike, StreamLike
from ._pickle_format import VERSION, device_for, loader
from ._tables import Tables, checked_environment_count
from ._volume.grids import StoredCapacity
from ._volume.options import BuildOptions, CapacityOptions, build_options, point_arrays, room
from ._volume.status import Status, make_status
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


class CellGrid(Tables):
    """The voxels of a volume as cells, with numbered vertices, edges and faces. Cell i is voxel i.

    A query returns `out` if it is given, and can then be captured in a graph.
    """

    _core: _core.CellGrid

    def __init__(self, volume: Volume, *, stream: StreamLike | None = None) -> None:
        """The grid shares `volume`, and follows it at each `refresh`."""
        self._volume, self._site = instance(volume, Volume, "volume"), volume._site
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
        skip_invalid: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[BuildOptions],
    ) -> CellGrid:
        """A rebuildable grid of the cells that hold `points`. The options are those of `Volume.from_points`.

        `environments` gives each point an id below `environment_count`. Environments share no cell, vertex,
        edge or face, even where they overlap in space.
        """
        environment_count = checked_environment_count(environments, environment_count)
        settings = build_options(voxel_size, **options)
        site = choose_site(device, stream, points)
        call = Call(site, stream, points, mask, count, environments, topology=True)
        grid = cls.__new__(cls)
        grid._core = _core.CellGrid.from_particles(
            call.stream,
            point_arrays(call, points, mask, count, environments=environments, skip_invalid=skip_invalid),
            environment_count,
            settings,
        )
        grid._volume, grid._site = Volume(grid._core.volume, call.site), call.site
        return grid

    @property
    def volume(self) -> Volume:
        """Its volume, in which each environment is moved by its offset."""
        return self._volume

    @property
    def capacity(self) -> int:
        """The most cells that it has room for."""
        return self._core.capacity()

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
        skip_invalid: bool = False,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> Status | None:
        """Replaces the cells as `Volume.rebuild` does the voxels, and gives the status if it waited."""
        call = Call(self._site, stream, points, mask, count, environments, topology=True)
        arrays = point_arrays(call, points, mask, count, environments=environments, skip_invalid=skip_invalid)
        raw = self._core.rebuild(call.stream, arrays, bool(wait))
        self._volume._renew()
        return None if raw is None else make_status(raw)

    def refresh(self, *, stream: StreamLike | None = None) -> None:
        """Catches up with the volume after it was rebuilt elsewhere. Capturable, unless the volume grew."""
        self._core.refresh(self._on(stream))

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """Moves to more memory, as `Volume.reserve` does. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), room(**capacity))
        self._volume._renew()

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
            return CellCounts(**self._core.counts(call.stream))
        self._core.counts_into(call.stream, call.output(out, "out", "i4", (5,)))
        return out

    def _live_rows(self, call: Call, of: str) -> int:
        return int(self._core.counts(call.stream)[of])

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

    def positions(
        self,
        of: Literal["vertices", "cells", "edges", "faces"] = "vertices",
        *,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """World positions of the vertices, or of the others' middles, in the type of `out` or else `dtype`.

        By default they are `float32`, or `float64` in a grid more than 4,096 cells from the origin.
        """
        return self._positions(one_of(of, "of", *CellCounts._fields[:4]), dtype, out, stream)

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
        given = outputs(out, *Bins._fields)
        call = Call(self._site, stream, points, mask, count, environments, *given, topology=True)
        particles = point_arrays(call, points, mask, count, environments=environments)
        if out is None:
            views = self._core.bin(call.stream, particles)
            return Bins(**{name: Array(view, self._site) for name, view in views.items()})
        views = {
            name: call.output(array, name, "i4", (None,))
            for array, name in zip(given, Bins._fields, strict=True)
        }
        self._core.bin_into(call.stream, particles, **views)
        return Bins._make(given)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._core.is_current(self._on(None)):
            raise ArgumentError(
                "its volume has been rebuilt, so the cells would not come back; call refresh() first"
            )
        if self.environment_count is None:
            return CellGrid, (self._volume,)
        arguments = {
            "points": self.cell_coords().numpy(),
            "environments": self.cell_environments().numpy(),
            "environment_count": self.environment_count,
            "transform": self._volume.transform,
            "name": self._volume.name,
        }
        order = self._in_stable_order()
        channels = {
            name: (values.numpy()[order], self._volume.channel_background(name))
            for name, values in self._volume.channels.items()
        }
        return load_environments, (VERSION, self.device, arguments, self._volume._room()), channels or None

    def __setstate__(self, channels: dict[str, tuple[Any, Any]]) -> None:
        places = np.argsort(self._in_stable_order())
        for name, (values, background) in channels.items():
            self._volume.set_channel(name, values[places], background=background)

    def _in_stable_order(self) -> Any:
        """Its cells in an order that does not depend on where the environments were placed."""
        return np.lexsort([*self.cell_coords().numpy().T, self.cell_environments().numpy()])

    def __repr__(self) -> str:
        return f"CellGrid(capacity={self.capacity}, device={self.device!r})"


@loader
def load_environments(version: int, device: str, arguments: dict[str, Any], room: StoredCapacity) -> CellGrid:
    grid = CellGrid.from_points(**arguments, device=device_for(version, device))
    grid.volume._reserve_like(room)
    grid.refresh()
    return grid
