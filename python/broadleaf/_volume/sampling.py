"""Sampling, splatting and copying values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._arguments import host_view, one_of, outputs, whole_number
from .._array import Array, on_host, result
from .._call import ArrayLike, Call, Resident, choose_site
from .._devices import CPU, StreamLike
from ..errors import ArgumentError, ArrayTypeError
from .options import coord, point_arrays

# Inside the class, `_core` is its attribute.
_Field: TypeAlias = _core.Field

MOST_OFFSETS = 1024
MOST_CELLS = 2**31 - 1
HIGHEST = 2**31 - 1


class _Format(NamedTuple):
    """What one voxel has: the type code of its numbers, and their shape, which a valued grid has at most one axis of."""

    code: str
    shape: tuple[int, ...]

    def expect_floats(self, action: str) -> None:
        if self.code not in ("f4", "f8"):
            raise ArrayTypeError(f"{action} needs float32 or float64 values, not {np.dtype(self.code)}")


def _corners(lowest: Sequence[int], shape: Sequence[int]) -> tuple[list[int], list[int]]:
    low = coord(lowest, "lowest")
    if 0 in shape:
        return [0] * 3, [-1] * 3
    high = [start + length - 1 for start, length in zip(low, shape, strict=True)]
    if max(high) > HIGHEST:
        raise ArgumentError(f"the box reaches {tuple(high)}, beyond the range of int32")
    return low, high


def _contiguous(call: Call, values: ArrayLike, view: _core.View) -> _core.View:
    if view.flat() is not None:
        return view
    if choose_site(None, None, values).ordinal != CPU:
        raise ArgumentError("dense values on a GPU must be contiguous, in C order")
    call.refuse_capture("values had to be copied, so a replay would not see it change")
    return host_view(on_host(values))


def _as_rows(view: _core.View, name: str) -> _core.View:
    """With its trailing axes as one."""
    rows = view if len(view.shape) <= 2 else view.reshaped([view.shape[0], math.prod(view.shape[1:])])
    if rows is None:
        raise ArgumentError(f"{name} of more than two axes must be contiguous, in C order")
    return rows


def _any_rows(rows: int | None) -> list[tuple[int | None, ...]]:
    return [(rows, *[None] * axes) for axes in range(6)]


class Sampling(Resident):
    """Reads and writes values, which a valued grid stores or `channels` holds, with a row for each voxel.

    A write goes to the channels `out` if they are given, else to a valued grid itself, else to new channels
    that start as zeros. It returns those channels, if any; `clear` zeroes `out` first. The channels of
    rebuildable grids may have spare rows, and in a capture they need the capacity's.
    """

    _core: _core.Volume
    _value: tuple[str, int] | None
    _grid_type: str
    _member_count: int
    _is_batch: bool

    def _stored_format(self, remedy: str) -> _Format:
        if self._value is None:
            raise ArgumentError(f"the grid's type is {self._grid_type}, so it has no values; {remedy}")
        code, components = self._value
        return _Format(code, () if components == 1 else (components,))

    def _source(self, call: Call, channels: ArrayLike | None) -> tuple[_Field, _Format]:
        if channels is None:
            return _Field(self._core, None, False), self._stored_format("channels are needed")
        view = call.input(channels, "channels", *_any_rows(None))
        return _Field(self._core, _as_rows(view, "channels"), False), _Format(
            view.code, tuple(view.shape[1:])
        )

    def _target(self, call: Call, given: _Format, out: ArrayLike | None, clear: bool) -> tuple[_Field, Any]:
        if out is not None:
            view = call.output(out, "out", None, (None, *given.shape))
            return _Field(self._core, _as_rows(view, "out"), bool(clear)), out
        if self._value is not None:
            return _Field(self._core, None, bool(clear)), None
        view = _core.View.allocate(call.stream, given.code, (self._live_voxels(call), *given.shape), True)
        return _Field(self._core, _as_rows(view, "out"), False), Array(view, call.site)

    def _live_voxels(self, call: Call) -> int:
        call.refuse_capture("allocating a result cannot be captured in a graph; give out")
        return int(self._core.counts(call.stream)["voxels"])

    def _voxel_rows(self, call: Call, out: ArrayLike | None) -> int | None:
        """The rows of a result by voxel. The caller's array may have spare ones."""
        return self._live_voxels(call) if out is None else None

    def _member_axis(self) -> tuple[int, ...]:
        return (self._member_count,) if self._is_batch else ()

    def sample(
        self,
        points: ArrayLike,
        channels: ArrayLike | None = None,
        *,
        mode: Literal["trilinear", "nearest"] = "trilinear",
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The grid's value, or the row of `channels`, at each point. Only floats can be trilinear.

        A missing voxel, and a point that is left out, has the background, or zeros for channels. A point that
        is not finite gives NaN.
        """
        one_of(mode, "mode", "trilinear", "nearest")
        call = Call(self._site, stream, points, channels, mask, count, offsets, out)
        arrays, (field, each) = point_arrays(call, points, mask, count, offsets), self._source(call, channels)
        if mode == "trilinear":
            each.expect_floats("trilinear sampling")
        samples, view = result(call, out, each.code, (arrays.positions.shape[0], *each.shape))
        field.sample(call.stream, arrays, mode == "nearest", view)
        return samples

    def sample_with_gradients(
        self,
        points: ArrayLike,
        channels: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: tuple[ArrayLike, ArrayLike] | None = None,
        stream: StreamLike | None = None,
    ) -> tuple[Any, Any]:
        """Trilinear samples, and their world-space gradients, which have one more axis, of 3."""
        first, second = outputs(out, "samples", "gradients")
        call = Call(self._site, stream, points, channels, mask, count, offsets, first, second)
        arrays, (field, each) = point_arrays(call, points, mask, count, offsets), self._source(call, channels)
        each.expect_floats("trilinear sampling")
        shape = (arrays.positions.shape[0], *each.shape)
        samples, samples_view = result(call, first, each.code, shape)
        gradients, gradients_view = result(call, second, each.code, (*shape, 3))
        field.sample_with_gradients(call.stream, arrays, samples_view, gradients_view)
        return samples, gradients

    def splat(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        missing: Literal["share", "drop"] | None = None,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        clear: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Adds each point's values to the eight voxels nearest it: the transpose of trilinear `sample`.

        It adds to the channels `out`, which `clear` zeroes first, else to a valued grid, else to new channels.
        If weight would fall on voxels that the grid lacks, it raises and adds nothing, or in a graph flags that.
        `missing="share"` gives that weight to the point's other voxels, and `"drop"` loses it and never waits.
        """
        one_of(missing, "missing", None, "share", "drop")
        call = Call(self._site, stream, points, values, mask, count, offsets, out)
        arrays = point_arrays(call, points, mask, count, offsets)
        view = call.input(values, "values", *_any_rows(arrays.positions.shape[0]))
        each = _Format("f8" if view.code == "f8" else "f4", tuple(view.shape[1:]))
        field, channels = self._target(call, each, out, clear)
        field.splat(call.stream, arrays, _as_rows(view, "values"), missing)
        return channels

    def inject_from(
        self,
        source: Sampling,
        channels: ArrayLike | None = None,
        *,
        out: ArrayLike | None = None,
        clear: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Copies the values of `source`, or its `channels`, to the voxels that have the same coordinates here.

        The transforms must agree. Other voxels are left alone. It writes where `splat` does.
        """
        if not isinstance(source, Sampling):
            raise ArgumentError(f"source must be a Volume or a VolumeBatch, not {type(source).__name__}")
        if source._site.ordinal != self._site.ordinal:
            raise ArgumentError(f"the source is on {source.device}, but the work runs on {self.device}")
        call = Call(self._site, stream, channels, out)
        read, each = source._source(call, channels)
        field, copied = self._target(call, each, out, clear)
        field.inject_from(call.stream, read)
        return copied

    def write_dense(
        self,
        values: ArrayLike,
        lowest: Sequence[int] = (0, 0, 0),
        *,
        out: ArrayLike | None = None,
        clear: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """Sets voxel `lowest + (i, j, k)`, where there is one, to `values[i, j, k]`, a number or a row.

        A batch's values have a leading axis for the members. It writes where `splat` does.
        """
        call, members = Call(self._site, stream, values, out), self._member_axis()
        view = call.input(values, "values", *((*members, None, None, *shape) for shape in _any_rows(None)))
        box = view.shape[len(members) :]
        low, high = _corners(lowest, box[:3])
        view = _contiguous(call, values, view)
        field, channels = self._target(call, _Format(view.code, tuple(box[3:])), out, clear)
        field.write_dense(call.stream, low, high, view, math.prod(box[3:]))
        return channels

    def read_dense(
        self,
        lowest: Sequence[int],
        shape: Sequence[int],
        channels: ArrayLike | None = None,
        *,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The grid's values, or `channels`, over a box, laid out as `write_dense` takes them."""
        if np.shape(shape) != (3,):
            raise ArgumentError(f"shape must be three integers, not {shape!r}")
        x, y, z = (whole_number(length, "shape", 0, MOST_CELLS) for length in shape)
        if self._member_count * x * y * z > MOST_CELLS:
            raise ArgumentError(f"a box of {(x, y, z)} for each member makes more than {MOST_CELLS} cells")
        call, (low, high) = Call(self._site, stream, channels, out), _corners(lowest, (x, y, z))
        field, each = self._source(call, channels)
        cells, view = result(call, out, each.code, (*self._member_axis(), x, y, z, *each.shape))
        field.read_dense(call.stream, low, high, view)
        return cells

    def neighbors(
        self,
        lowest: int = -1,
        highest: int = 1,
        *,
        points: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        count: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """For each voxel, or that of each of `points`, the indices of the voxels round it, or -1.

        Entry `[v, i, j, k]`, an `int32`, is for the offset `lowest + (i, j, k)`, up to `highest` on each axis.
        """
        lowest = whole_number(lowest, "lowest", -HIGHEST - 1, HIGHEST)
        highest = whole_number(highest, "highest", lowest, min(lowest + MOST_OFFSETS - 1, HIGHEST))
        call = Call(self._site, stream, points, mask, count, offsets, out, topology=True)
        arrays = None if points is None else point_arrays(call, points, mask, count, offsets)
        if arrays is None and not (mask is None and count is None and offsets is None):
            raise ArgumentError("mask, count and offsets go with points")
        rows = self._voxel_rows(call, out) if arrays is None else arrays.positions.shape[0]
        table, view = result(call, out, "i4", (rows, *[highest - lowest + 1] * 3))
        _Field(self._core, None, False).neighbors(call.stream, arrays, lowest, highest, view)
        return table
