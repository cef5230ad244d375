"""Filters."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _core
from .._arguments import host_view, index_rows
from .._array import on_host
from .._call import ArrayLike
from ..errors import ArgumentError

if TYPE_CHECKING:
    from .._core import Filter as CoreFilter


def _per_vertex(values: ArrayLike, name: str) -> Any:
    column = on_host(values)
    if column.ndim != 1 or (column.size and column.dtype.kind not in "biu"):
        raise ArgumentError(
            f"{name} must be one integer or boolean a vertex, not {column.dtype} of {column.shape}"
        )
    return column.copy()


class Filter:
    """Says whether two vertices can collide. Primitives stay if any vertex of one passes with any of the other.

    Combine up to 16 with `&`, `|` and `~`. All but `custom` run on the device. Their arrays are copied.
    """

    _core: _core.Filter
    _recipe: tuple[Callable[..., Filter], tuple[Any, ...]]

    @classmethod
    def _of(cls, core: CoreFilter, maker: Callable[..., Filter], *arguments: Any) -> Filter:
        made = cls.__new__(cls)
        made._core, made._recipe = core, (maker, arguments)
        return made

    def __init__(self) -> None:
        raise ArgumentError("make a filter with one of Filter's class methods")

    @classmethod
    def different_patches(cls, labels: ArrayLike) -> Filter:
        """Vertices pass if their labels differ."""
        labels = _per_vertex(labels, "labels")
        dense = np.unique(labels, return_inverse=True)[1].astype(np.int32)
        return cls._of(_core.Filter.patches(host_view(dense)), cls.different_patches, labels)

    @classmethod
    def different_components(cls) -> Filter:
        """Vertices pass if no path of edges and faces joins them."""
        return cls._of(_core.Filter.components(), cls.different_components)

    @classmethod
    def not_both_static(cls, is_static: ArrayLike) -> Filter:
        """Vertices pass unless both are static."""
        flags = _per_vertex(is_static, "is_static") != 0
        return cls._of(_core.Filter.not_both_static(host_view(flags)), cls.not_both_static, flags)

    @classmethod
    def overrides(cls, entries: Mapping[tuple[int, int], bool], default: bool = True) -> Filter:
        """Listed pairs of vertices, in either order, pass or not as they say, and others as `default`."""
        rows = np.column_stack(
            [index_rows(list(entries), "override", 2), [bool(value) for value in entries.values()]]
        )
        core = _core.Filter.overrides(host_view(rows.astype(np.int32)), bool(default))
        return cls._of(core, cls.overrides, dict(entries), default)

    @classmethod
    def custom(cls, passes: Callable[[int, int], bool]) -> Filter:
        """Any symmetric function. It runs on the host, so a search with it is slow and cannot be captured."""
        if not callable(passes):
            raise ArgumentError(f"a filter must be a Filter or a function of two vertices, not {passes!r}")
        return cls._of(_core.Filter.custom(passes), cls.custom, passes)

    def __and__(self, other: Filter | Callable[[int, int], bool]) -> Filter:
        return self._of(self._core.combine("and", as_filter(other)._core), operator.and_, self, other)

    def __or__(self, other: Filter | Callable[[int, int], bool]) -> Filter:
        return self._of(self._core.combine("or", as_filter(other)._core), operator.or_, self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Filter:
        return self._of(self._core.combine("not", self._core), operator.invert, self)

    def __bool__(self) -> NoReturn:
        raise ArgumentError("combine filters with &, | and ~, and not with and, or and not")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def __repr__(self) -> str:
        return f"Filter({self._recipe[0].__name__.strip('_')})"


def as_filter(given: Filter | Callable[[int, int], bool]) -> Filter:
    return given if isinstance(given, Filter) else Filter.custom(given)
