"""Point and mesh files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import host_view, index_rows, real_number, whole_number
from ._array import as_numpy, on_host
from ._call import ArrayLike
from .errors import ArgumentError

Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Mesh:
    """A mesh as its file lists it. Polygons are split into triangles, and `edges` has only explicit lines."""

    vertices: NDArray[Any]
    triangles: NDArray[np.int32]
    edges: NDArray[np.int32]

    @property
    def faces(self) -> NDArray[np.int32]:
        """The triangles, under the name that calls take them by."""
        return self.triangles


def size_limit(max_bytes: int | None) -> int | None:
    return None if max_bytes is None else whole_number(max_bytes, "max_bytes", 0, 2**64 - 1)


def read_points(path: Path, *, max_bytes: int | None = None) -> NDArray[Any]:
    """The points or vertices of a file, as (n, 3) `float32` or `float64`: a binary file's own precision.

    The formats are PLY, OBJ, STL, OFF, NPY, LAS, LAZ and tables of text (XYZ, CSV, TSV, TXT, PTS and ASC).
    Text gives `float64`. A file whose points would take more than `max_bytes`, by default 16 GiB, raises
    `FormatError`.
    """
    return as_numpy(_core.read_points(path, size_limit(max_bytes)))


def read_mesh(path: Path, *, weld: float | None = None, max_bytes: int | None = None) -> Mesh:
    """Reads a PLY, OBJ, STL or OFF mesh, unless its arrays would take more than `max_bytes`.

    Every vertex keeps its place, whether or not anything refers to it. The equal corners of an STL file are
    welded, and numbered as they appear. With `weld`, so are the vertices of any mesh that are within that
    distance of each other.
    """
    if weld is not None and not 0 <= (weld := real_number(weld, "weld")) < np.inf:
        raise ArgumentError(f"weld must be a finite distance that is not negative, not {weld}")
    arrays = _core.read_mesh(path, size_limit(max_bytes), weld)
    return Mesh(**{name: as_numpy(array) for name, array in arrays.items()})


def _positions(array: ArrayLike, name: str) -> _core.View:
    rows = on_host(array)
    if rows.size == 0:
        rows = rows.reshape(0, 3)
    if rows.ndim != 2 or rows.shape[1] != 3 or rows.dtype.kind not in "fiu":
        raise ArgumentError(f"{name} must be numbers of shape (n, 3), not {rows.dtype} of {rows.shape}")
    return host_view(rows.astype("f4" if rows.dtype == "f4" else "f8"))


def write_mesh(path: Path, vertices: ArrayLike, faces: ArrayLike) -> None:
    """Writes triangles as binary PLY, OBJ or STL, by the name's extension, with all the vertices' digits.

    STL is binary if `float32` holds them exactly, and else text. A failure leaves an existing file as it was.
    """
    _core.write_mesh(path, _positions(vertices, "vertices"), host_view(index_rows(faces, "face", 3)))


def write_points(path: Path, points: ArrayLike) -> None:
    """Writes points as binary PLY, OBJ, XYZ or CSV, in the same way."""
    _core.write_mesh(path, _positions(points, "points"), None)
