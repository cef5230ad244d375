"""The arrays that results come in."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._call import ArrayLike, Call, Site, choose_site, current_streams, lent_stream
from ._devices import CPU, DeviceLike, StreamLike, device_name
from ._frameworks import DLPACK_CPU, DLPACK_CUDA, LEGACY_STREAM, framework_of
from ._pickle_format import VERSION, device_for, loader
from .errors import ArgumentError, ArrayTypeError, CaptureError


class Array:
    """A contiguous array on a device.

    `np.asarray`, `torch.from_dlpack`, `cupy.asarray` and `warp.from_dlpack` share its memory and keep it
    alive. From a GPU, `np.asarray` copies.
    """

    __slots__ = ("__weakref__", "_ordinal", "_site", "_view")

    def __init__(self, view: _core.View, site: Site) -> None:
        """Not for users: see `array` and `zeros`."""
        self._view, self._site, self._ordinal = view, site, site.ordinal

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._view.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its numbers."""
        return np.dtype(self._view.code)

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return device_name(self._ordinal)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __bool__(self) -> NoReturn:
        raise ArrayTypeError("an Array has no truth value; use len(), or np.asarray for its numbers")

    def __eq__(self, other: object) -> NoReturn:
        raise ArrayTypeError(
            "an Array has no arithmetic; give it to np.asarray, torch.from_dlpack or the like"
        )

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def numpy(self, *, stream: StreamLike | None = None) -> NDArray[Any]:
        """The same memory on the CPU. From a GPU, it waits and copies."""
        if self._ordinal == CPU:
            return np.asarray(_HostMemory(self))
        return as_numpy(self._view.to_host(Call(self._site, stream).stream))

    def tolist(self) -> Any:
        """The numbers as nested lists."""
        return self.numpy().tolist()

    def write(self, values: ArrayLike, *, stream: StreamLike | None = None) -> None:
        """Copies values of the same shape in. Those on a GPU must be contiguous and of the same type."""
        call = Call(self._site, stream, values)
        if framework_of(values).device_of(values) == CPU:
            if self._ordinal == CPU and call.stream.is_capturing() and not isinstance(values, Array):
                raise CaptureError("converting host values cannot be captured in a graph")
            values = exactly(np.asarray(on_host(values), order="C"), self.dtype, "values")
        source = call.input(values, "values", self.shape)
        if source.code != self._view.code:
            raise ArrayTypeError(f"values must hold {self.dtype}, not {np.dtype(source.code)}")
        self._view.copy_from(call.stream, source)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and self._ordinal != CPU:
            raise ArgumentError(f"an array on {self.device} cannot reach NumPy without a copy")
        wanted = self.dtype if dtype is None else np.dtype(dtype)
        if copy is False and wanted != self.dtype:
            raise ArgumentError(f"an array of {self.dtype} cannot become {wanted} without a copy")
        return self.numpy().astype(wanted, copy=bool(copy) and self._ordinal == CPU)

    def _interface(self) -> dict[str, Any]:
        address = 0 if 0 in self.shape and self._ordinal != CPU else self._view.address
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (address, False),
            "strides": None,
        }

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._ordinal == CPU:
            raise AttributeError("an array on the CPU has no CUDA array interface")
        return {**self._interface(), "stream": self._hand_over()}

    def _hand_over(self) -> int | None:
        """Orders every library's current stream after our work, since few consumers look at `stream`."""
        streams = current_streams(self._ordinal)
        capturing = [stream for stream in streams if stream.is_capturing()]
        for stream in capturing or [*streams, lent_stream(self._ordinal, LEGACY_STREAM)]:
            self._view.acquire(stream)
        return None if capturing else LEGACY_STREAM

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """PyTorch takes it as a tensor of the same memory, as in `features[grid.index_of(points)]`."""

        def shared(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(shared, value))
            return sys.modules["torch"].from_dlpack(value) if isinstance(value, Array) else value

        return function(
            *shared(tuple(args)), **{name: shared(value) for name, value in (kwargs or {}).items()}
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self._ordinal == CPU else (DLPACK_CUDA, self._ordinal)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        is_moved = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if is_moved and (copy is False or dl_device != (DLPACK_CPU, 0)):
            raise BufferError(f"an array on {self.device} cannot be shared with DLPack device {dl_device}")
        source = array(self, device="cpu" if is_moved else self.device) if copy or is_moved else self
        if source._ordinal != CPU and stream is None:
            source._hand_over()
        elif source._ordinal != CPU and stream is not None and stream >= 0:
            source._view.acquire(lent_stream(source._ordinal, stream))
        versioned = max_version is not None and max_version[0] >= 1
        return _core.to_dlpack(source._view, versioned=versioned, is_copy=source is not self)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_array, (VERSION, self.device, self.numpy())


@loader
def load_array(version: int, device: str, values: NDArray[Any]) -> Array:
    return array(values, device=device_for(version, device))


class _HostMemory:
    """Without `__array__`, so that NumPy shares the memory and keeps this as its base."""

    def __init__(self, owner: Array) -> None:
        self.owner, self.__array_interface__ = owner, owner._interface()


def as_numpy(view: _core.View) -> NDArray[Any]:
    memory = _HostMemory(Array(view, Site(CPU)))
    memory.__array_interface__["strides"] = tuple(view.strides)
    return np.asarray(memory)


def on_host(values: ArrayLike, *, topology: bool = False) -> NDArray[Any]:
    """Any array as NumPy's: the same memory if it is on the host, else a copy. `topology` is as for a `Call`."""
    site = choose_site(None, None, values)
    if site.ordinal == CPU:
        return as_numpy(Call(site, None, topology=topology).view(values))
    call = Call(site, None, values, topology=topology)
    return as_numpy(call.view(values).to_host(call.stream))


def exactly(values: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    """Converts, rounding floats but refusing to change an integer."""
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype, copy=False)
    if dtype.kind != "f" and not np.array_equal(converted, values):
        raise ArgumentError(f"{name} cannot be held exactly by {dtype}")
    return converted


def result(call: Call, out: ArrayLike | None, code: str, shape: Sequence[Any]) -> tuple[Any, _core.View]:
    """What a query returns and the memory that it writes: the caller's `out`, or a new array.

    With `out`, a length of `None` allows any.
    """
    if out is not None:
        return out, call.output(out, "out", code, shape)
    view = _core.View.allocate(call.stream, code, shape, False)
    return Array(view, call.site), view


def zeros(
    shape: int | Sequence[int],
    dtype: DTypeLike = np.float32,
    *,
    device: DeviceLike | None = None,
    stream: StreamLike | None = None,
) -> Array:
    """A new array of zeros, by default on the CPU."""
    lengths = [operator.index(length) for length in np.atleast_1d(shape)]
    if any(length < 0 for length in lengths):
        raise ArgumentError(f"a shape cannot be negative: {shape}")
    call = Call(choose_site(device, stream), stream)
    return Array(_core.View.allocate(call.stream, np.dtype(dtype).str[1:], lengths, True), call.site)


def array(
    values: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    stream: StreamLike | None = None,
) -> Array:
    """A copy of `values`, by default on their device. It serves programs that have no other GPU library."""
    source = choose_site(None, None, values)
    target = choose_site(device, stream, values)
    call = Call(source, stream if source.ordinal == target.ordinal else None, values)
    view = call.view(values)
    if source.ordinal not in (CPU, target.ordinal) or (source.ordinal != CPU and dtype is not None):
        values = on_host(values)
    dtype = view.code if dtype is None else dtype
    copy = zeros(view.shape, dtype, device=device_name(target.ordinal), stream=stream)
    copy.write(values, stream=stream)
    return copy
