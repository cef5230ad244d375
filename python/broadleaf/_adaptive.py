"""Grids with cells of several sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import whole_number
from ._array import result
from ._call import ArrayLike, Call, Resident, Site, choose_site
from ._cells import locate_points, particle_arrays, position_code
from ._devices import DeviceLike, StreamLike
from ._volume.options import build_options
from ._volume.transform import Transform
from ._volume.volume import Volume
from .errors import ArgumentError

Grading = Literal["face", "vertex"] | None


class AdaptiveCounts(NamedTuple):
    """How many of each an adaptive grid has."""

    cells: int
    faces: int
    boundary_faces: int


def _checked(grading: Grading) -> Grading:
    if grading not in (None, "face", "vertex"):
        raise ArgumentError(f"grading must be None, 'face' or 'vertex', not {grading!r}")
    return grading


def _core_of(volume: Volume, name: str) -> _core.Volume:
    if not isinstance(volume, Volume):
        raise ArgumentError(f"{name} must be a Volume, not {type(volume).__name__}")
    return volume._core


class AdaptiveGrid(Resident):
    """Cubic cells of up to eight levels that tile a region, and the faces between them. It never changes.

    A cell of level l is `2**l` finest voxels wide. `grading` splits cells until those that share a `"face"`, or
    even a `"vertex"`, differ by at most one level.

    Tables are `int32`. A query returns `out` if it is given, leaves its spare rows alone, and can then be
    captured in a graph.
    """

    _core: _core.AdaptiveGrid

    def __init__(self) -> None:
        raise TypeError("use AdaptiveGrid.from_hierarchy, from_field or from_points")

    @classmethod
    def _wrap(cls, core: Any, site: Site) -> AdaptiveGrid:
        grid = cls.__new__(cls)
        grid._core, grid._site = core, site
        return grid

    @classmethod
    def from_hierarchy(
        cls, volumes: Sequence[Volume], *, grading: Grading = None, stream: StreamLike | None = None
    ) -> AdaptiveGrid:
        """Voxel c of `volumes[l]` is the cell of level l at `c * 2**l`. The first gives the transform.

        A cell that overlaps finer ones is split until they are cells of it, so the grid covers the union.
        """
        if not isinstance(volumes, Sequence) or not volumes:
            raise ArgumentError("volumes must be a list of 1 to 8 volumes, the finest first")
        cores = [_core_of(volume, f"level {level}") for level, volume in enumerate(volumes)]
        call = Call(volumes[0]._site.copy(), stream)
        return cls._wrap(_core.AdaptiveGrid.from_hierarchy(call.stream, cores, _checked(grading)), call.site)

    @classmethod
    def from_field(
        cls,
        coarse: Volume,
        level_count: int,
        field: Volume,
        *,
        samples: int = 4,
        grading: Grading = None,
        stream: StreamLike | None = None,
    ) -> AdaptiveGrid:
        """Refines the voxels of `coarse` as `field`, a volume of `float32`, says.

        A cell reads the field's voxels at `samples**3` points. A value v of 0 or more asks for level
        `floor(v * level_count)`, and the cell is split if any asks for a finer one than its own. A cell with no
        such value at all is removed.
        """
        coarse_core, field_core = _core_of(coarse, "coarse"), _core_of(field, "field")
        level_count, samples = whole_number(level_count, "level_count"), whole_number(samples, "samples")
        call = Call(coarse._site.copy(), stream)
        core = _core.AdaptiveGrid.from_field(
            call.stream, coarse_core, level_count, field_core, samples, _checked(grading)
        )
        return cls._wrap(core, call.site)

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        levels: ArrayLike,
        level_count: int,
        voxel_size: float | Sequence[float] | None = None,
        *,
        origin: Sequence[float] | None = None,
        transform: Transform | None = None,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        environment_count: int | None = None,
        grading: Grading = None,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> AdaptiveGrid:
        """Each point asks for the cell that holds it, at its level. Overlaps are treated as in a hierarchy.

        Integer points and the transform are of the finest voxels. `environments` gives each point an id below
        `environment_count`; environments share no cell or face, even where they overlap in space.
        """
        if environments is not None and environment_count is None:
            raise ArgumentError("environments needs environment_count too")
        finest = build_options(voxel_size, origin=origin, transform=transform)[0]
        counts = (
            whole_number(level_count, "level_count"),
            None if environment_count is None else whole_number(environment_count, "environment_count"),
        )
        call = Call(
            choose_site(device, stream, points),
            stream,
            points,
            levels,
            mask,
            count,
            environments,
            topology=True,
        )
        particles = particle_arrays(call, points, mask, count, environments)
        each = call.input(levels, "levels", particles[0][0].shape[:1])
        core = _core.AdaptiveGrid.from_points(call.stream, particles, each, counts, finest, _checked(grading))
        return cls._wrap(core, call.site)

    @property
    def level_count(self) -> int:
        """The number of levels, some of which may have no cells."""
        return self._core.shape()[0]

    @property
    def environment_count(self) -> int | None:
        """`None` if it was made without environments."""
        return self._core.shape()[1]

    @property
    def transform(self) -> Transform:
        """That of the finest voxels."""
        return Transform._wrap(self._core.transform())

    def counts(self) -> AdaptiveCounts:
        """The numbers of cells and of faces. It does not wait."""
        return AdaptiveCounts._make(self._core.counts())

    def _rows(self, call: Call, out: ArrayLike | None, code: str, of: str, *columns: int) -> tuple[Any, Any]:
        if out is not None:
            return out, call.output(out, "out", code, (None, *columns))
        return result(call, None, code, (getattr(self.counts(), of), *columns))

    def _table(
        self, name: str, out: ArrayLike | None, stream: StreamLike | None, of: str, *columns: int
    ) -> Any:
        call = Call(self._site, stream, out)
        table, view = self._rows(call, out, "i4", of, *columns)
        self._core.table(call.stream, name, view)
        return table

    def cell_coords(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(cells, 3): the lowest of each cell's finest voxels, within its environment."""
        return self._table("cell_coords", out, stream, "cells", 3)

    def cell_levels(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each cell's level."""
        return self._table("cell_levels", out, stream, "cells")

    def cell_environments(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each cell's environment."""
        return self._table("cell_environments", out, stream, "cells")

    def face_cells(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """(faces, 2): the inner cell, which is the lower or the only one, and the outer cell or -1."""
        return self._table("face_cells", out, stream, "faces", 2)

    def face_sides(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The side of its inner cell that each face is on: -x, +x, -y, +y, -z or +z, as 0 to 5."""
        return self._table("face_sides", out, stream, "faces")

    def face_levels(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each face's level. A side is divided evenly into faces as wide as the finest cell across it."""
        return self._table("face_levels", out, stream, "faces")

    def boundary_faces(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The faces that have one cell, in rising order."""
        return self._table("boundary_faces", out, stream, "boundary_faces")

    def positions(
        self,
        of: Literal["cells", "faces"],
        *,
        dtype: DTypeLike = np.float32,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """World positions of the middles of the cells or faces, in the type of `out` or else `dtype`."""
        if of not in ("cells", "faces"):
            raise ArgumentError(f"of must be 'cells' or 'faces', not {of!r}")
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
        """Each point's cell and its local coordinates there, as `CellGrid.locate` gives them."""
        return locate_points(self._core, self._site, points, mask, count, environments, out, stream)

    def __reduce__(self) -> tuple[Any, ...]:
        from ._pickles import VERSION, load_adaptive

        arguments = {
            "points": self.cell_coords().numpy(),
            "levels": self.cell_levels().numpy(),
            "level_count": self.level_count,
            "transform": self.transform,
            "environments": None if self.environment_count is None else self.cell_environments().numpy(),
            "environment_count": self.environment_count,
        }
        return load_adaptive, (VERSION, self.device, arguments)

    def __repr__(self) -> str:
        return f"AdaptiveGrid(cells={self.counts().cells}, level_count={self.level_count}, device={self.device!r})"
