"""Point and mesh files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._array import Array
from ._call import Site
from ._devices import CPU

Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Mesh:
    """A mesh as its file lists it. Polygons are split into triangles, and `edges` has only explicit lines."""

    vertices: NDArray[Any]
    triangles: NDArray[np.int32]
    edges: NDArray[np.int32]


def _to_numpy(view: _core.View) -> NDArray[Any]:
    return Array(view, Site(CPU)).numpy()


def read_points(path: Path) -> NDArray[Any]:
    """The points or vertices of a file, as (n, 3) `float32` or `float64`: the file's own precision."""
    return _to_numpy(_core.read_points(path))


def read_mesh(path: Path) -> Mesh:
    """Reads a mesh. Every vertex keeps its place, whether or not anything refers to it."""
    return Mesh(*map(_to_numpy, _core.read_mesh(path)))
