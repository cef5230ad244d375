"""A sparse matrix of blocks."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._array import Array
from .._call import Site
from .._devices import StreamLike
from .._pairs import ResultArrays


class BlockRows(NamedTuple):
    """In SciPy's order: the (k, 3, 3) blocks, each one's column of blocks, and each row's first block and then k."""

    blocks: Array
    columns: Array
    offsets: Array


class Hessian(ResultArrays[BlockRows]):
    """A symmetric matrix on a device, with a row and a column of blocks for each vertex. `hessian()` makes one.

    As `out=`, it grows and overflows as a `PairList` does, with blocks for pairs.
    """

    _result = BlockRows

    def __init__(self, core: _core.Hessian, site: Site, shape: tuple[int, int]) -> None:
        self._core, self._site, (self._vertices, self._dimension) = core, site, shape

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns of numbers."""
        return self._vertices * self._dimension, self._vertices * self._dimension

    def to_scipy(self, *, stream: StreamLike | None = None) -> Any:
        """Waits, and copies it to a `scipy.sparse.bsr_array`."""
        import scipy.sparse

        arrays = tuple(array.numpy(stream=stream) for array in self.arrays(stream=stream))
        return scipy.sparse.bsr_array(arrays, shape=self.shape, copy=self.device == "cpu")

    def __repr__(self) -> str:
        return f"Hessian(shape={self.shape}, device={self.device!r})"
