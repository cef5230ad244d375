"""Other libraries' arrays: where they are, which stream their library is using, and their memory.

No library is imported here. One whose array arrives has been imported by the caller.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._devices import CPU, core_device
from .errors import ArgumentError, ArrayTypeError, CaptureError

LEGACY_STREAM = 1
DLPACK_CPU, DLPACK_CUDA, DLPACK_PINNED, DLPACK_MANAGED = 1, 2, 3, 13
# For NumPy's float16 and longdouble, which kernels cannot read.
_NEAREST_FLOAT = {"e": "f", "g": "d"}
# The protocol asks for BufferError, and libraries raise all of these.
_EXPORT_ERRORS = (BufferError, AttributeError, RuntimeError, TypeError, ValueError)


def _from_interface(owner: Any, interface: dict[str, Any], ordinal: int) -> _core.View:
    (address, is_read_only), typestr = interface["data"], interface["typestr"]
    if typestr[0] == ">" or interface.get("mask") is not None:
        raise ArrayTypeError("big-endian and masked device arrays are not supported")
    layout = interface["shape"], interface.get("strides")
    return _core.View.borrow(
        owner, core_device(ordinal), address or 0, typestr[1:], *layout, not is_read_only
    )


def _is_usable(host: NDArray[Any]) -> bool:
    return host.dtype.isnative and host.dtype.char not in _NEAREST_FLOAT and host.flags.aligned


def is_host_copy(array: Any, view: _core.View) -> bool:
    """Whether the view that `HOST` gave is of a copy."""
    if isinstance(array, np.ndarray):
        return not _is_usable(array)
    # A second copy cannot lie where the first still does.
    return HOST.borrow(array, 0).address != view.address


class Framework:
    """Host arrays, and anything else that NumPy can convert."""

    has_streams = False

    def device_of(self, array: Any) -> int:
        return CPU

    def is_started(self, ordinal: int) -> bool:
        """Whether it can be asked for its stream without that starting it."""
        return False

    def current_stream(self, ordinal: int) -> int:
        return 0

    def stream_of(self, array: Any, ordinal: int) -> int | None:
        """The stream on which the array may have pending work."""
        return self.current_stream(ordinal) if self.has_streams else None

    def records_gradients(self) -> bool:
        """Whether it now expects gradients through the arrays that require them."""
        return True

    def borrow_to_write(self, array: Any, stream: int) -> _core.View:
        """As `borrow`, for an array that the call will change."""
        view = self.borrow(array, stream)
        if self is HOST and is_host_copy(array, view):
            raise ArgumentError(
                f"this {type(array).__name__} is not writable in place, so a result would be lost"
            )
        return view

    def borrow(self, array: Any, stream: int) -> _core.View:
        """`stream` is where the array will be used."""
        if isinstance(array, (list, tuple)) and _MASKED in map(_framework_of_type, set(map(type, array))):
            raise ArrayTypeError(_MASKED.reason)
        try:
            host = np.asarray(array)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ArgumentError(f"cannot make an array of {type(array).__name__}: {error}") from error
        if host.dtype.kind not in "biuf":
            raise ArrayTypeError(f"expected an array of numbers, not {type(array).__name__} of {host.dtype}")
        if not _is_usable(host):
            host = host.astype(_NEAREST_FLOAT.get(host.dtype.char, host.dtype.char))
        return _from_interface(host, host.__array_interface__, CPU)


class _Refused(Framework):
    """A kind of array that no call can use."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def device_of(self, array: Any) -> int:
        raise ArrayTypeError(self.reason)

    def borrow(self, array: Any, stream: int) -> _core.View:
        raise ArrayTypeError(self.reason)


class _Torch(Framework):
    has_streams = True

    def device_of(self, array: Any) -> int:
        if array.is_cuda:
            return array.get_device()  # type: ignore[no-any-return]
        if not array.is_cpu:
            raise ArgumentError(f"arrays must be on the CPU or a CUDA GPU, not on {array.device}")
        return CPU

    def is_started(self, ordinal: int) -> bool:
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        return cuda is not None and bool(cuda.is_initialized())

    @functools.cached_property
    def _raw_stream(self) -> Callable[[int], int]:
        torch = sys.modules["torch"]
        # The private function is ten times quicker.
        quick = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        return quick or (lambda ordinal: torch.cuda.current_stream(ordinal).cuda_stream)

    def current_stream(self, ordinal: int) -> int:
        return self._raw_stream(ordinal)

    def stream_of(self, array: Any, ordinal: int) -> int | None:
        return self._raw_stream(ordinal)

    @staticmethod
    @functools.cache
    def _item(dtype: Any, layout: Any) -> tuple[str, int]:
        if layout is not sys.modules["torch"].strided:
            raise ArrayTypeError(f"a tensor must be dense, not {layout}")
        name = str(dtype).removeprefix("torch.")
        # Other packages teach NumPy names such as bfloat16, whose codes then say nothing.
        is_native = name in np.sctypeDict and np.dtype(name).isbuiltin == 1
        return (np.dtype(name).str[1:], np.dtype(name).itemsize) if is_native else (name, 1)

    def borrow(self, array: Any, stream: int) -> _core.View:
        code, size = self._item(array.dtype, array.layout)
        if array.is_neg():
            raise ArrayTypeError("a tensor cannot be a lazily negated view; call resolve_neg()")
        try:
            strides = None if array.is_contiguous() else [stride * size for stride in array.stride()]
            # The storage is kept and not the tensor, which could be given another.
            owner, address, shape = array.untyped_storage(), array.data_ptr(), array.shape
        except RuntimeError as error:
            raise ArrayTypeError(f"a tensor must have memory and a shape of its own: {error}") from error
        return _core.View.borrow(owner, core_device(array.get_device()), address, code, shape, strides, True)

    def records_gradients(self) -> bool:
        return bool(sys.modules["torch"].is_grad_enabled())

    def borrow_to_write(self, array: Any, stream: int) -> _core.View:
        view = self.borrow(array, stream)
        # A backward pass that needs the old values then fails, as it does after PyTorch's own writes.
        if not array.is_inference():
            self._mark_changed(array)
        return view

    @functools.cached_property
    def _mark_changed(self) -> Callable[[Any], None]:
        """PyTorch before 2.1 has no way to."""
        return getattr(sys.modules["torch"].autograd.graph, "increment_version", lambda _: None)


class _Cupy(Framework):
    has_streams = True

    def device_of(self, array: Any) -> int:
        return int(array.device.id)

    def is_started(self, ordinal: int) -> bool:
        return hasattr(sys.modules.get("cupy"), "cuda")

    def current_stream(self, ordinal: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)

    def borrow(self, array: Any, stream: int) -> _core.View:
        device, code = core_device(array.device.id), array.dtype.str[1:]
        return _core.View.borrow(array, device, array.data.ptr, code, array.shape, array.strides, True)


class _Warp(Framework):
    has_streams = True

    def __init__(self) -> None:
        self._items: dict[type, tuple[str, tuple[int, ...], tuple[int, ...]]] = {}

    def device_of(self, array: Any) -> int:
        return int(array.device.ordinal) if array.device.is_cuda else CPU

    def is_started(self, ordinal: int) -> bool:
        runtime = getattr(sys.modules.get("warp._src.context"), "runtime", None)
        return (
            runtime is not None
            and ordinal < len(runtime.cuda_devices)
            and bool(runtime.cuda_devices[ordinal].has_context)
        )

    def current_stream(self, ordinal: int) -> int:
        return int(sys.modules["warp._src.context"].runtime.cuda_devices[ordinal].stream.cuda_stream or 0)

    def stream_of(self, array: Any, ordinal: int) -> int | None:
        return int(array.device.stream.cuda_stream or 0)

    def records_gradients(self) -> bool:
        return sys.modules["warp._src.context"].runtime.tape is not None

    def borrow(self, array: Any, stream: int) -> _core.View:
        ordinal, axes = self.device_of(array), array.ndim
        if array.dtype not in self._items:
            # Warp makes the interface slowly, so only what it says about the type is taken from it.
            interface = array.__array_interface__ if ordinal == CPU else array.__cuda_array_interface__
            item = (
                interface["typestr"][1:],
                tuple(interface["shape"][axes:]),
                tuple(interface["strides"][axes:]),
            )
            self._items[array.dtype] = item
        code, shape, strides = self._items[array.dtype]
        layout = (*array.shape, *shape), (*array.strides, *strides)
        return _core.View.borrow(array, core_device(ordinal), array.ptr or 0, code, *layout, True)


def _not_shared(array: Any, cause: Exception) -> ArrayTypeError:
    return ArrayTypeError(f"{type(array).__name__} cannot share its memory as one array: {cause}")


class _Dlpack(Framework):
    def device_of(self, array: Any) -> int:
        try:
            kind, ordinal = array.__dlpack_device__()
        except _EXPORT_ERRORS as error:
            raise _not_shared(array, error) from error
        if kind not in (DLPACK_CPU, DLPACK_CUDA, DLPACK_PINNED, DLPACK_MANAGED):
            raise ArgumentError(f"arrays must be on the CPU or a CUDA GPU, not on DLPack device {kind}")
        return int(ordinal) if kind in (DLPACK_CUDA, DLPACK_MANAGED) else CPU

    def borrow(self, array: Any, stream: int) -> _core.View:
        ordinal = self.device_of(array)
        on = {} if ordinal == CPU else {"stream": stream}
        try:
            try:
                capsule = array.__dlpack__(**on, max_version=(1, 0))
            except TypeError:
                capsule = array.__dlpack__(**on)
        except _EXPORT_ERRORS as error:
            raise _not_shared(array, error) from error
        return _core.from_dlpack(capsule, core_device(ordinal))

    def borrow_to_write(self, array: Any, stream: int) -> _core.View:
        view, ordinal = self.borrow(array, stream), self.device_of(array)
        if view.writable:
            return view
        # An unversioned capsule cannot say that it is writable, but the library's array interface can.
        interface = getattr(
            array, "__array_interface__" if ordinal == CPU else "__cuda_array_interface__", None
        )
        is_same_memory = interface is not None and interface["data"][0] == view.address
        return _from_interface(array, interface, ordinal) if interface and is_same_memory else view


class _Jax(_Dlpack):
    def borrow(self, array: Any, stream: int) -> _core.View:
        ordinal = self.device_of(array)
        # JAX would make the stream wait for work outside the capture, which breaks the capture.
        if ordinal != CPU and _core.Stream.lent(core_device(ordinal), stream).is_capturing():
            raise CaptureError("a JAX array cannot be captured in a graph; copy it with bl.array beforehand")
        return super().borrow(array, stream)

    def borrow_to_write(self, array: Any, stream: int) -> _core.View:
        raise ArgumentError("a JAX array is immutable, so a result cannot be written to it")


class _CudaInterface(Framework):
    def device_of(self, array: Any) -> int:
        address = array.__cuda_array_interface__["data"][0]
        return _core.Device.cuda_holding(address).ordinal if address else 0

    def stream_of(self, array: Any, ordinal: int) -> int | None:
        stream: int | None = array.__cuda_array_interface__.get("stream")
        return stream

    def borrow(self, array: Any, stream: int) -> _core.View:
        return _from_interface(array, array.__cuda_array_interface__, self.device_of(array))


class Ours(Framework):
    """Work on our own arrays is ordered by the memory that it uses, whatever the stream."""

    def device_of(self, array: Any) -> int:
        return int(array._ordinal)

    def borrow(self, array: Any, stream: int) -> _core.View:
        view: _core.View = array._view
        return view


HOST, WARP = Framework(), _Warp()
_MASKED = _Refused("a masked array's mask would be ignored; pass its data, and `mask=`")
_BY_BASE_CLASS = {
    ("torch", "Tensor"): _Torch(),
    ("cupy", "ndarray"): _Cupy(),
    ("warp", "array"): WARP,
    ("jax", "Tracer"): _Refused("a JAX tracer has no values yet; call this outside jit, grad and vmap"),
    ("jax", "Array"): _Jax(),
    ("jaxlib", "ArrayImpl"): _Jax(),
    ("numpy", "MaskedArray"): _MASKED,
    ("numpy", "ndarray"): HOST,
    ("broadleaf", "Array"): Ours(),
}
WITH_STREAMS = [framework for framework in _BY_BASE_CLASS.values() if framework.has_streams]
_DLPACK, _CUDA_INTERFACE = _Dlpack(), _CudaInterface()


@functools.lru_cache(maxsize=256)
def _framework_of_type(kind: type) -> Framework | None:
    for base in kind.__mro__:
        if known := _BY_BASE_CLASS.get((base.__module__.partition(".")[0], base.__name__)):
            return known
    return HOST if kind in (list, tuple) else None


def framework_of(array: Any) -> Framework:
    if known := _framework_of_type(type(array)):  # type: ignore[arg-type]
        return known
    if hasattr(array, "__dlpack__"):
        return _DLPACK
    return _CUDA_INTERFACE if hasattr(array, "__cuda_array_interface__") else HOST
