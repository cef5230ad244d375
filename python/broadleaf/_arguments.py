"""Checks on arguments that are read on the host."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._array import exactly, on_host
from ._call import ArrayLike
from ._frameworks import HOST
from .errors import ArgumentError

Kind = TypeVar("Kind")


def instance(value: object, kind: type[Kind], name: str) -> Kind:
    if not isinstance(value, kind):
        raise ArgumentError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def one_of(value: Kind, name: str, *choices: str | None) -> Kind:
    if not isinstance(value, str | None) or value not in choices:
        *others, last = map(repr, choices)
        raise ArgumentError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")
    return value


def is_float64(dtype: DTypeLike | None, name: str = "dtype") -> bool | None:
    """Which of the two floats is asked for, if either is."""
    if dtype is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if np.dtype(dtype) in (np.float32, np.float64):
            return bool(np.dtype(dtype) == np.float64)
    raise ArgumentError(f"{name} must be float32, float64 or None, not {dtype!r}")


def outputs(out: Sequence[ArrayLike] | None, *names: str) -> Sequence[ArrayLike]:
    """The caller's arrays for several results, or a `None` for each."""
    if out is not None and not (isinstance(out, tuple | list) and len(out) == len(names)):
        how_many = "a pair of" if len(names) == 2 else len(names)
        raise ArgumentError(f"out must be {how_many} arrays: {', '.join(names)}")
    return out or [None] * len(names)


def whole_number(value: object, name: str, lowest: int = 0, highest: int = 2**32 - 1) -> int:
    try:
        number = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None
    if not lowest <= number <= highest:
        raise ArgumentError(f"{name} must be from {lowest} to {highest}, not {number}")
    return number


def three(lengths: int | Sequence[int], name: str) -> tuple[int, ...]:
    if np.shape(lengths) not in ((), (3,)):
        raise ArgumentError(f"{name} must be one integer or three, not {lengths!r}")
    return tuple(whole_number(length, name, 1, 1024) for length in np.broadcast_to(np.asarray(lengths), 3))


def real_number(value: object, name: str) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} must be a number, not {value!r}") from None


def index_rows(values: ArrayLike, noun: str, columns: int) -> NDArray[np.int32]:
    """A copy on the host of rows of vertex indices."""
    rows = on_host(values)
    if rows.size == 0:
        return np.empty((0, columns), np.int32)
    if rows.ndim != 2 or rows.shape[1] != columns or rows.dtype.kind not in "iu":
        raise ArgumentError(
            f"{noun}s must be integers of shape (n, {columns}), not {rows.dtype} of {rows.shape}"
        )
    if rows.min() < 0 or rows.max() >= 2**31:
        row, column = np.argwhere((rows < 0) | (rows >= 2**31))[0]
        raise ArgumentError(f"{noun} {row} has vertex {rows[row, column]}")
    return np.array(rows, np.int32, order="C")


def vertex_groups(groups: ArrayLike | None) -> NDArray[np.int32] | None:
    """A copy on the host of a group for each vertex."""
    if groups is None:
        return None
    ids = np.array(exactly(on_host(groups), np.dtype("i4"), "groups"))
    if ids.ndim != 1:
        raise ArgumentError(f"groups must have one integer for each vertex, not shape {ids.shape}")
    return ids


def host_view(array: NDArray[Any]) -> _core.View:
    return HOST.borrow(np.ascontiguousarray(array), 0)
