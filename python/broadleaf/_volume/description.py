"""What valued grids say about their values: their class, metadata, active voxels and range."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .. import _core
from .._array import result
from .._call import ArrayLike, Call, Resident
from .._devices import StreamLike
from ..errors import ArgumentError
from .jagged import by_voxel

# OpenVDB's names for the types of metadata that are numbers, with NumPy's type and the shape.
_NUMBERS: dict[str, tuple[str, tuple[int, ...]]] = {
    "bool": ("b1", ()),
    "int32": ("i4", ()),
    "int64": ("i8", ()),
    "float": ("f4", ()),
    "double": ("f8", ()),
    **{
        f"vec{size}{letter}": (code, (size,))
        for size in (2, 3, 4)
        for letter, code in zip("isd", ("i4", "f4", "f8"), strict=True)
    },
    "mat4s": ("f4", (4, 4)),
    "mat4d": ("f8", (4, 4)),
}


def _decoded(type_name: str, bytes: bytes) -> Any:
    if type_name == "string":
        return bytes.decode(errors="replace")
    code, shape = _NUMBERS.get(type_name, ("u1", (-1,)))
    if type_name not in _NUMBERS or len(bytes) != np.empty(shape, code).nbytes:
        return bytes
    numbers = np.frombuffer(bytes, code).reshape(shape).tolist()
    return tuple(numbers) if shape else numbers


def _encoded(value: Any) -> tuple[str, bytes]:
    if isinstance(value, str):
        return "string", value.encode()
    numbers = np.asarray(value)
    for name, (code, shape) in sorted(
        _NUMBERS.items(), key=lambda entry: entry[1][0] != numbers.dtype.str[1:]
    ):
        is_alike = shape == numbers.shape and numbers.dtype.kind.replace("u", "i") == code[0]
        if is_alike and np.array_equal(numbers.astype(code), numbers, equal_nan=True):
            return name, numbers.astype(code).tobytes()
    raise ArgumentError(f"metadata must be text, a number, 2 to 4 numbers or a 4 x 4 matrix, not {value!r}")


class Description(Resident):
    """For a batch, what is each member's own comes as a list."""

    _core: _core.Volume
    _value: tuple[str, int] | None
    _is_batch: bool

    def _each(self, members: list[Any]) -> Any:
        return members if self._is_batch else members[0]

    @property
    def grid_class(self) -> Any:
        """`"unknown"`, `"level set"`, `"fog volume"` or `"staggered"`."""
        return self._each(self._core.classes())

    @property
    def metadata(self) -> Any:
        """The named values that are saved with it. One of a type that only OpenVDB knows comes as bytes."""
        members: list[Mapping[str, Any]] = [
            MappingProxyType({key: _decoded(**entry) for key, entry in own.items()})
            for own in self._core.metadata()
        ]
        return self._each(members)

    def set_metadata(self, key: str, value: Any) -> None:
        """Sets an entry, in every member, to text, a number, 2 to 4 numbers or a 4 x 4 matrix. `None` removes it."""
        if not isinstance(key, str):
            raise ArgumentError(f"a key must be text, not {key!r}")
        self._core.set_metadata(key, *((None, b"") if value is None else _encoded(value)))

    def update_statistics(self, *, stream: StreamLike | None = None) -> None:
        """Gives each node its least and greatest active value, for NanoVDB's renderers. A store or a rebuild drops them."""
        self._core.update_statistics(self._on(stream))

    def value_range(self, *, stream: StreamLike | None = None) -> Any:
        """Updates the statistics, waits, and gives the least and greatest active value, or `None` if there is none."""
        ranges = self._core.value_ranges(self._on(stream))
        code = self._value[0] if self._value else "u1"
        return self._each([own and tuple(np.frombuffer(own, code).tolist()) for own in ranges])

    def active(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """For each voxel index of a valued grid, whether that voxel is active. In a capture `out` has the capacity's rows."""
        call = Call(self._site, stream, out)
        rows = self._core.counts(call.stream)["voxels"] if out is None else None
        out, view = result(call, out, "b1", (rows,))
        self._core.active(call.stream, view)
        return out

    def set_active(self, mask: ArrayLike, *, stream: StreamLike | None = None) -> None:
        """Makes active just the voxels whose entry, by voxel index, is not zero. Values and indices stay."""
        mask = by_voxel(mask)
        call = Call(self._site, stream, mask, topology=True)
        self._core.set_active(call.stream, call.input(mask, "mask", (None,)))
