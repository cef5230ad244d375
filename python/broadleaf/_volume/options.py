"""The keyword arguments that say what kind of volume to build."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._arguments import whole_number
from .._array import exactly, on_host
from .._call import ArrayLike, Call
from ..errors import ArgumentError
from .transform import Transform

if TYPE_CHECKING:
    from typing_extensions import Unpack

LEVELS = "max_voxels", "max_leaves", "max_lower_nodes", "max_upper_nodes"


class CapacityOptions(TypedDict, total=False):
    max_voxels: int | None
    max_leaves: int | None
    max_lower_nodes: int | None
    max_upper_nodes: int | None
    grow: bool


class BuildOptions(CapacityOptions, total=False):
    origin: Sequence[float] | None
    transform: Transform | None
    tiles: bool
    background: ArrayLike | None
    dtype: DTypeLike | None
    rebuildable: bool
    name: str
    grid_class: str


def room(*, grow: bool = False, **sizes: Any) -> _core.Capacity:
    if unknown := set(sizes) - set(LEVELS):
        known = ", ".join(BuildOptions.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}: expected any of {known}")
    given = {name: whole_number(size, name) for name, size in sizes.items() if size is not None}
    return _core.Capacity(**given, grow=bool(grow))


def room_if(rebuildable: bool, /, **capacity: Any) -> _core.Capacity | None:
    """`None` for exact size. Any option of the capacity makes a grid rebuildable."""
    sizes = room(**capacity)
    is_sized = any(capacity.get(level) is not None for level in LEVELS)
    return sizes if rebuildable or sizes.grow or is_sized else None


def _background(value: ArrayLike | None, dtype: DTypeLike | None) -> tuple[str | None, bytes]:
    if value is None and dtype is None:
        return None, b""
    if hasattr(value, "_type_") and hasattr(value, "value"):
        # A scalar of Warp or of ctypes.
        value = np.dtype(value._type_).type(value.value)  # type: ignore[union-attr]
    numbers = np.asarray(0 if value is None else value)
    if numbers.dtype.kind not in "iuf":
        raise ArgumentError(f"background must be a number or 3 or 4 numbers, not {value!r}")
    if dtype is None and type(value) in (int, float, list, tuple):
        dtype = np.int32 if numbers.dtype.kind == "i" and numbers.size == 1 else np.float32
    numbers = exactly(numbers, numbers.dtype if dtype is None else np.dtype(dtype), "the background")
    return numbers.dtype.str[1:], numbers.astype(numbers.dtype.newbyteorder("=")).tobytes()


def _axes(numbers: Any) -> int:
    return 0 if numbers is None or isinstance(numbers, int | float) else on_host(numbers).ndim


def _each_transform(members: int, voxel_size: Any, origin: Any) -> list[Transform]:
    given = [
        on_host(1.0 if voxel_size is None else voxel_size),
        on_host([0, 0, 0] if origin is None else origin),
    ]
    if any(
        rows.ndim > 2 or (rows.ndim == 2 and len(rows) != members) or rows.shape[-1:] not in ((), (1,), (3,))
        for rows in given
    ):
        raise ArgumentError(
            f"voxel_size and origin must each be shared, or have a row for each of the {members} members"
        )
    sizes, origins = (np.broadcast_to(rows, (members, 3)).tolist() for rows in given)
    return [Transform(size, own) for size, own in zip(sizes, origins, strict=True)]


def build_options(
    voxel_size: float | Sequence[float] | None,
    members: Sequence[Transform] | int | None = None,
    /,
    *,
    origin: Sequence[float] | None = None,
    transform: Transform | None = None,
    tiles: bool = False,
    background: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    rebuildable: bool = False,
    name: str = "",
    grid_class: str = "unknown",
    **capacity: Unpack[CapacityOptions],
) -> _core.BuildOptions:
    """`members` is for a batch: its members' transforms, or their number if they share one."""
    if isinstance(members, Sequence) and not (voxel_size is None and origin is None and transform is None):
        raise ArgumentError("give either transforms, or what the members share")
    if isinstance(members, int) and transform is None and 2 in (_axes(voxel_size), _axes(origin)):
        members, voxel_size, origin = _each_transform(members, voxel_size, origin), None, None
    if transform is None:
        transform = Transform(
            1.0 if voxel_size is None else voxel_size, (0, 0, 0) if origin is None else origin
        )
    elif voxel_size is not None or origin is not None or not isinstance(transform, Transform):
        raise ArgumentError("give either a Transform, or voxel_size and origin")
    if not isinstance(name, str):
        raise ArgumentError(f"name must be text, not {name!r}")
    sizes, (code, value) = room_if(rebuildable, **capacity), _background(background, dtype)
    each = [transform] * members if isinstance(members, int) else members
    if each is not None and not all(isinstance(own, Transform) for own in each):
        raise ArgumentError("transforms must be a list of Transform")
    return _core.BuildOptions(
        transform=transform._core,
        whole_leaves=bool(tiles),
        code=code,
        background=value,
        capacity=sizes,
        name=name,
        grid_class=str(grid_class),
        members=None if each is None else [own._core for own in each],
    )


def point_arrays(
    call: Call,
    points: ArrayLike,
    mask: ArrayLike | None,
    count: ArrayLike | None,
    offsets: ArrayLike | None = None,
    environments: ArrayLike | None = None,
    nearest_eight: bool = False,
    faces: ArrayLike | None = None,
    skip_invalid: bool = False,
) -> _core.Points:
    positions = call.input(points, "points", (None, 3))
    if mask is count is offsets is environments is faces is None and not (nearest_eight or skip_invalid):
        return _core.Points(positions)
    if nearest_eight and faces is not None:
        raise ArgumentError("give either faces or nearest_eight")
    return _core.Points(
        positions,
        mask=call.optional(mask, "mask", positions.shape[:1]),
        count=call.optional(count, "count", (1,), ()),
        offsets=call.optional(offsets, "offsets", (None,)),
        groups=call.optional(environments, "environments", positions.shape[:1]),
        nearest_eight=bool(nearest_eight),
        faces=call.optional(faces, "faces", (None, 3)),
        skip_invalid=bool(skip_invalid),
    )


def coord(values: Sequence[int], name: str) -> list[int]:
    if np.shape(values) != (3,):
        raise ArgumentError(f"{name} must be three integers, not {values!r}")
    return [whole_number(value, name, -(2**31), 2**31 - 1) for value in values]


def dense_mask(
    call: Call, mask: ArrayLike, axes: int, lowest: Sequence[int]
) -> tuple[list[int], list[int], _core.View, list[int]]:
    """The box that a mask covers, its entries in C order, and its shape."""
    view = call.input(mask, "mask", (None,) * axes)
    flat = view.flat() or call.view(np.ravel(on_host(mask, topology=True)))
    return *_box(lowest, view.shape[-3:]), flat, view.shape


def dense_values(
    call: Call, values: ArrayLike, axes: int, lowest: Sequence[int], options: BuildOptions
) -> tuple[list[int], list[int], BuildOptions]:
    """The box that values cover, and the options with a background of their type unless one is given."""
    view = call.input(values, "values", *((None,) * axes + vector for vector in ((), (3,), (4,))))
    zero = np.zeros(view.shape[axes:], options.get("dtype") or view.code)
    return *_box(lowest, view.shape[axes - 3 : axes]), {"background": zero, "dtype": zero.dtype, **options}


def _box(lowest: Sequence[int], sides: Sequence[int]) -> tuple[list[int], list[int]]:
    corner = coord(lowest, "lowest")
    return corner, coord([low + side - 1 for low, side in zip(corner, sides, strict=True)], "the far corner")
