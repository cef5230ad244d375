"""Reading a binary PLY file from the page cache, beside NumPy reading its bytes and extracting the coordinates."""

import functools
import pathlib
import tempfile
from typing import Any

import numpy as np
from harness import Table
from numpy.typing import NDArray
from timing import check

import broadleaf as bl

COUNT = 10_000_000
AXES = ["x", "y", "z"]
TYPE_NAMES = {"f4": "float", "f8": "double", "u1": "uchar"}
LAYOUTS = {
    "float": [(axis, "<f4") for axis in AXES],
    "double": [(axis, "<f8") for axis in AXES],
    "float, normals, colours": [(name, "<f4") for name in [*AXES, "nx", "ny", "nz"]]
    + [(name, "u1") for name in ["red", "green", "blue"]],
    "big-endian float": [(axis, ">f4") for axis in AXES],
}


def write_ply(path: pathlib.Path, fields: list[tuple[str, str]]) -> int:
    """Gives the size of the header."""
    rows = np.zeros(COUNT, fields)
    for seed, axis in enumerate(AXES):
        rows[axis] = np.random.default_rng(seed).random(COUNT)
    order = "big" if fields[0][1].startswith(">") else "little"
    properties = "".join(f"property {TYPE_NAMES[code[-2:]]} {name}\n" for name, code in fields)
    header = f"ply\nformat binary_{order}_endian 1.0\nelement vertex {COUNT}\n{properties}end_header\n"
    with path.open("wb") as file:
        file.write(header.encode())
        rows.tofile(file)
    return len(header)


def read_with_numpy(path: pathlib.Path, fields: list[tuple[str, str]], offset: int) -> NDArray[Any]:
    rows = np.fromfile(path, fields, offset=offset)
    return np.stack([rows[axis] for axis in AXES], axis=1)


def run(device: str) -> None:
    table = Table("10M points: ms, Broadleaf / NumPy", list(LAYOUTS))
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "cloud.ply")
        for name, fields in LAYOUTS.items():
            ours = functools.partial(bl.read_points, path)
            theirs = functools.partial(read_with_numpy, path, fields, write_ply(path, fields))
            check(np.array_equal(ours(), theirs()), f"the points of a PLY file of {name}")
            table.compare("Binary PLY", ours, theirs)
    table.print()
