"""Grids with cells of several sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from numpy.typing import DTypeLike

from . import _core
from ._arguments import instance, one_of, whole_number
from ._call import ArrayLike, Call, Site, choose_site
from ._devices import DeviceLike, StreamLike
from ._pickle_format import VERSION, device_for, loader
from ._tables import Tables, checked_environment_count
from ._volume.options import build_options, point_arrays
from ._volume.status import Flags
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
    return one_of(grading, "grading", None, "face", "vertex")


class AdaptiveGrid(Tables):
    """Cubic cells of up to eight levels that fill a region, and the faces between them. It never changes.

    A cell of level l is `2**l` finest voxels wide. `grading` splits cells until those that share a `"face"`, or
    even a `"vertex"`, differ by at most one level.

    A query returns `out` if it is given, and can then be captured in a graph.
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
        cores = [instance(volume, Volume, f"level {level}")._core for level, volume in enumerate(volumes)]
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
        coarse_core, field_core = (
            instance(coarse, Volume, "coarse")._core,
            instance(field, Volume, "field")._core,
        )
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
        environment_count = checked_environment_count(environments, environment_count)
        finest = build_options(voxel_size, origin=origin, transform=transform).transform
        level_count = whole_number(level_count, "level_count")
        site = choose_site(device, stream, points)
        call = Call(site, stream, points, levels, mask, count, environments, topology=True)
        particles = point_arrays(call, points, mask, count, environments=environments)
        each = call.input(levels, "levels", particles.positions.shape[:1])
        core = _core.AdaptiveGrid.from_points(
            call.stream, particles, each, level_count, environment_count, finest, _checked(grading)
        )
        return cls._wrap(core, call.site)

    @property
    def level_count(self) -> int:
        """The number of levels, some of which may have no cells."""
        return self._core.level_count()

    @property
    def transform(self) -> Transform:
        """The transform of the finest voxels."""
        return Transform._wrap(self._core.transform())

    def counts(self) -> AdaptiveCounts:
        """The numbers of cells and of faces. It does not wait."""
        return AdaptiveCounts(**self._core.counts())

    def status(self, *, stream: StreamLike | None = None) -> Flags:
        """Waits, and gives `INVALID_INPUT` if the count of a `locate` has not suited its points since the reset."""
        return Flags(self._core.status(self._on(stream)))

    def _live_rows(self, call: Call, of: str) -> int:
        return int(self._core.counts()[of])

    def cell_levels(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each cell's level."""
        return self._table("cell_levels", out, stream, "cells")

    def face_levels(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """Each face's level. A side is divided evenly into faces as wide as the finest cell across it."""
        return self._table("face_levels", out, stream, "faces")

    def positions(
        self,
        of: Literal["cells", "faces"],
        *,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """World positions of the middles of the cells or faces, typed as those of a `CellGrid` are."""
        return self._positions(one_of(of, "of", "cells", "faces"), dtype, out, stream)

    def __reduce__(self) -> tuple[Any, ...]:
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


@loader
def load_adaptive(version: int, device: str, arguments: dict[str, Any]) -> AdaptiveGrid:
    return AdaptiveGrid.from_points(**arguments, device=device_for(version, device))
