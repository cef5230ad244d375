"""The layers of a sparse network and their transposes, for arrays of any library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import one_of, three
from ._array import result
from ._call import ArrayLike, Call, Resident
from ._devices import CPU, StreamLike, device_name
from ._frameworks import framework_of
from ._volume.grids import Grids, expect_grids
from ._volume.jagged import is_listed, joined, joined_like
from ._volume.options import point_arrays
from .errors import ArgumentError, ArrayTypeError

Half = Literal["float16", "bfloat16"] | None


class _Arrays:
    """The arrays of one call. Each has a row along its first axis, of any shape."""

    def __init__(self, call: Call, half: Half) -> None:
        self.call, self.half = call, one_of(half, "half", None, "float16", "bfloat16")

    def view(self, array: ArrayLike, name: str) -> _core.View:
        if self.call.site.ordinal != CPU and framework_of(array).device_of(array) == CPU:
            raise ArgumentError(
                f"the {name} are on cpu, but the grid is on {device_name(self.call.site.ordinal)}"
            )
        view = self.call.input(array, name, *[(None,) * axes for axes in range(1, 9)])
        if view.code not in (("i2", "u2") if self.half else ("f4", "f8")):
            expected = f"the bits of {self.half} as 16-bit integers" if self.half else "float32 or float64"
            raise ArrayTypeError(f"the {name} must be {expected}, not {np.dtype(view.code)}")
        return view

    def rows(self, view: _core.View, name: str = "features") -> _core.Features:
        return _core.Features(view, name, self.half == "bfloat16")

    def result(
        self, out: ArrayLike | None, code: str, rows: Grids | int, row: Sequence[int]
    ) -> tuple[Any, _core.Features]:
        if out is not None and isinstance(rows, Grids):
            return out, self.rows(self.call.output(out, "out", code, (None, *row)), "out")
        found, view = result(
            self.call, out, code, (rows._live_voxels(self.call) if isinstance(rows, Grids) else rows, *row)
        )
        return found, self.rows(view, "out")


def _of_sums(view: _core.View) -> str:
    return "f8" if view.code == "f8" else "f4"


class KernelMap(Resident):
    """The pairs of voxels that a window makes between a fine grid and a coarse one, which by default is the same.

    Features are contiguous, with a row for each voxel. With `half=`, they are 16-bit integers that hold the bits of such
    floats, and sums are `float32`. A call with `out=` can be captured, and follows the grids' rebuilds until they move.
    """

    def __init__(
        self,
        fine: Grids,
        coarse: Grids | None = None,
        size: int | Sequence[int] = 3,
        stride: int | Sequence[int] = 1,
        *,
        centred: bool = True,
    ) -> None:
        """A window is `centred` on its coarse voxel `c`, as a convolution's is, or else starts at `stride * c`."""
        self._fine, self._coarse = (
            expect_grids(fine, "fine"),
            fine if coarse is None else expect_grids(coarse, "coarse"),
        )
        self._site, self.size, self.stride = fine._site.copy(), three(size, "size"), three(stride, "stride")
        other = None if self._coarse is fine else self._coarse._core
        self._core = _core.KernelMap(fine._core, other, self.size, self.stride, bool(centred))

    @staticmethod
    def output_grid(
        grid: Grids,
        size: int | Sequence[int],
        stride: int | Sequence[int],
        *,
        transposed: bool = False,
        stream: StreamLike | None = None,
    ) -> Any:
        """All the voxels that a convolution reaches from a grid's, with the same origin."""
        window = three(size, "size"), three(stride, "stride"), bool(transposed)
        core = _core.KernelMap.reached(expect_grids(grid, "grid")._on(stream), grid._core, *window)
        return type(grid)(core if grid._is_batch else core.member(grid._on(stream), 0), grid._site.copy())

    def convolve(
        self,
        features: ArrayLike,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        transposed: bool = False,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """From the fine grid to the coarse one, or if `transposed` the other way. The weights are (out, x, y, z, in)."""
        arrays = _Arrays(Call(self._site, stream, features, weights, bias, out), half)
        given, kernel = arrays.view(features, "features"), arrays.view(weights, "weights")
        if len(given.shape) != 2 or tuple(kernel.shape[1:]) != (*self.size, given.shape[1]):
            raise ArgumentError(
                f"features of shape {tuple(given.shape)} do not go with weights of shape {tuple(kernel.shape)} and size {self.size}"
            )
        added = None if bias is None else arrays.view(bias, "biases").reshaped([1, kernel.shape[0]])
        if bias is not None and added is None:
            raise ArgumentError(f"the bias must be {kernel.shape[0]} contiguous numbers")
        found, target = arrays.result(
            out, given.code, self._fine if transposed else self._coarse, kernel.shape[:1]
        )
        self._core.convolve(
            arrays.call.stream,
            arrays.rows(given),
            arrays.rows(kernel, "weights"),
            added and arrays.rows(added),
            bool(transposed),
            target,
        )
        return found

    def weight_gradient(
        self,
        fine: ArrayLike,
        coarse: ArrayLike,
        *,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The gradient of `convolve` by its weights. Its last bits can differ between runs.

        It takes that call's input, and the gradient of its output.
        """
        arrays = _Arrays(Call(self._site, stream, fine, coarse, out), half)
        first, second = arrays.view(fine, "fine features"), arrays.view(coarse, "coarse features")
        found, target = arrays.result(out, _of_sums(first), second.shape[-1], (*self.size, first.shape[-1]))
        self._core.weight_gradient(arrays.call.stream, arrays.rows(first), arrays.rows(second), target)
        return found

    def _combine(
        self,
        mode: str | None,
        features: ArrayLike,
        winners: ArrayLike | None,
        half: Half,
        out: ArrayLike | None,
        stream: StreamLike | None,
    ) -> Any:
        arrays = _Arrays(Call(self._site, stream, features, winners, out), half)
        given = arrays.view(features, "features")
        found, target = arrays.result(out, given.code, self._coarse if mode else self._fine, given.shape[1:])
        chosen = (
            None
            if winners is None
            else arrays.call.output(winners, "winners", "i4", (None, *given.shape[1:]))
        )
        self._core.pool(arrays.call.stream, mode, arrays.rows(given), chosen, target)
        return found

    def pool(
        self,
        features: ArrayLike,
        mode: str = "mean",
        *,
        winners: ArrayLike | None = None,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The `"sum"`, `"mean"`, `"mean of active"` or `"max"` of each window. A maximum can write where each came from to `winners`."""
        one_of(mode, "mode", "sum", "mean", "mean of active", "max")
        return self._combine(mode, features, winners, half, out, stream)

    def upsample(
        self,
        features: ArrayLike,
        *,
        winners: ArrayLike | None = None,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Gives each fine voxel the coarse one whose window holds it: the transpose of a sum, or with `winners` of a maximum."""
        return self._combine(None, features, winners, half, out, stream)


class Sampler(Resident):
    """Points on a grid, with the weights `"trilinear"`, `"nearest"` or `"quadratic"`. Arrays are as for a `KernelMap`."""

    def __init__(
        self, grid: Grids, points: ArrayLike, mode: str = "trilinear", *, offsets: ArrayLike | None = None
    ) -> None:
        """It keeps the points, and reads them in each call."""
        self._grid, self._site, self._mode = expect_grids(grid, "grid"), grid._site.copy(), str(mode)
        self._is_listed = offsets is None and is_listed(points)
        self._offsets: Any
        self._points, self._offsets = joined(points) if self._is_listed else (points, offsets)
        one_of(mode, "mode", "trilinear", "nearest", "quadratic")

    def _begin(
        self, half: Half, stream: StreamLike | None, *given: ArrayLike | None
    ) -> tuple[_Arrays, _core.Sampler, int]:
        call = Call(self._site, stream, *given, self._points, self._offsets)
        points = point_arrays(call, self._points, None, None, self._offsets)
        return (
            _Arrays(call, half),
            _core.Sampler(self._grid._core, points, self._mode),
            points.positions.shape[0],
        )

    def _values(self, values: ArrayLike) -> ArrayLike:
        return joined_like(values, self._offsets, "values") if self._is_listed else values

    def sample(
        self,
        features: ArrayLike,
        *,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """A row for each point, in which a missing voxel counts as zero."""
        arrays, core, count = self._begin(half, stream, features, out)
        given = arrays.view(features, "features")
        found, target = arrays.result(out, given.code, count, given.shape[1:])
        core.sample(arrays.call.stream, arrays.rows(given), target)
        return found

    def splat(
        self,
        values: ArrayLike,
        *,
        missing: Literal["drop"] | None = None,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The transpose, which replaces `out`. Weight on a missing voxel is an error, unless it is to be dropped."""
        one_of(missing, "missing", None, "drop")
        values = self._values(values)
        arrays, core, _ = self._begin(half, stream, values, out)
        given = arrays.view(values, "values")
        found, target = arrays.result(out, _of_sums(given), self._grid, given.shape[1:])
        core.splat(arrays.call.stream, arrays.rows(given, "values"), missing == "drop", target)
        return found

    def point_gradients(
        self,
        features: ArrayLike,
        values: ArrayLike,
        *,
        half: Half = None,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """For each point, the gradient by its position of the dot product of its row of `values` and its sample."""
        values = self._values(values)
        arrays, core, count = self._begin(half, stream, features, values, out)
        first, second = arrays.view(features, "features"), arrays.view(values, "values")
        found, target = arrays.result(out, _of_sums(first), count, (3,))
        core.point_gradients(arrays.call.stream, arrays.rows(first), arrays.rows(second, "values"), target)
        return found
