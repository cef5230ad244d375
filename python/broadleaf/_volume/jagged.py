"""Lists with an array for each member of a batch, in place of one array and offsets."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._array import on_host
from .._call import ArrayLike
from ..errors import ArgumentError

Method = TypeVar("Method", bound=Callable[..., Any])


def is_listed(points: Any) -> bool:
    """Whether it is a list of arrays of points, and not a list of points."""
    if not (isinstance(points, list | tuple) and points):
        return False
    first = points[0]
    return (
        not first or hasattr(first[0], "__len__")
        if isinstance(first, list | tuple)
        else len(getattr(first, "shape", ())) == 2
    )


def end_to_end(members: Sequence[ArrayLike], *, topology: bool = False) -> ArrayLike:
    """Arrays of PyTorch and CuPy are joined on their device."""
    filled = [member for member in members if len(member)] or [
        member for member in members[:1] if hasattr(member, "shape")
    ]
    library = type(filled[0]).__module__.partition(".")[0] if filled else ""
    arrays = (
        filled if library in ("torch", "cupy") else [on_host(member, topology=topology) for member in filled]
    )
    if len({(tuple(array.shape[1:]), "float" in str(array.dtype)) for array in arrays}) > 1:
        raise ArgumentError(
            "the members' arrays must have rows of one shape, and be all integers or all floats"
        )
    return sys.modules[library if arrays is filled else "numpy"].concatenate(arrays) if filled else []


def joined(members: Sequence[ArrayLike]) -> tuple[ArrayLike, NDArray[np.int64]]:
    """One array of points, and its offsets."""
    offsets, points = np.cumsum([0, *map(len, members)]), end_to_end(members, topology=True)
    if len(points) and tuple(points.shape[1:]) != (3,):
        raise ArgumentError("without offsets, points must be a list of (n, 3) arrays, one for each member")
    return points, offsets


def joined_like(members: Any, offsets: NDArray[np.int64], name: str) -> Any:
    """What goes with listed points: joined if it is listed too, and else as it is."""
    if not (
        isinstance(members, list | tuple)
        and len(members) == len(offsets) - 1
        and all(hasattr(own, "__len__") for own in members)
    ):
        return members
    if [len(own) for own in members] != np.diff(offsets).tolist():
        raise ArgumentError(
            f"the members of {name} must have {np.diff(offsets).tolist()} rows, as their points do"
        )
    return end_to_end(members)


def by_voxel(mask: Any) -> Any:
    """A mask, which may be a list with one for each member."""
    is_jagged = (
        isinstance(mask, list | tuple)
        and mask
        and (isinstance(mask[0], list | tuple) or len(getattr(mask[0], "shape", ())) == 1)
    )
    return end_to_end(mask, topology=True) if is_jagged else mask


def taking_lists(method: Method, points: str = "points") -> Method:
    """Lets a method that has `offsets` take a list for its points, and for the arrays that go with them."""
    names = list(inspect.signature(method).parameters)

    @functools.wraps(method)
    def wrapper(*positional: Any, **named: Any) -> Any:
        given = dict(zip(names, positional, strict=False))
        if named.get("offsets") is not None or not is_listed(given.get(points, named.get(points))):
            return method(*positional, **named)
        given = {**given, **named}
        given[points], given["offsets"] = joined(given[points])
        for name in {"values", "mask", "directions", "radius"} & set(given):
            given[name] = joined_like(given[name], given["offsets"], name)
        return method(**given)

    return cast(Method, wrapper)
