"""A sparse matrix of blocks."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._arguments import whole_number
from .._array import Array
from .._call import Resident, Site
from .._devices import StreamLike
from .._pairs import PairStatus


class BlockRows(NamedTuple):
    """In SciPy's order: the (k, 3, 3) blocks, each one's column of blocks, and each row's first block and then k."""

    blocks: Array
    columns: Array
    offsets: Array


class Hessian(Resident):
    """A symmetric matrix on a device, with a row and a column of blocks for each vertex. `hessian()` makes one.

    As `out=`, it grows and overflows as a `PairList` does, with blocks for pairs.
    """

    def __init__(self, core: _core.Hessian, site: Site, shape: tuple[int, int]) -> None:
        self._core, self._site, (self._vertices, self._dimension) = core, site, shape

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns of numbers."""
        return self._vertices * self._dimension, self._vertices * self._dimension

    def arrays(self, *, stream: StreamLike | None = None) -> BlockRows:
        """Waits, and gives the blocks in place. The next `hessian(out=)` overwrites them."""
        views = self._core.arrays(self._on(stream), self._dimension)
        return BlockRows(**{name: Array(view, self._site) for name, view in views.items()})

    @property
    def buffers(self) -> BlockRows:
        """The same with their spare rows, for the work that follows in a graph. While they are referenced it does not grow."""
        views = self._core.arrays(None, self._dimension)
        return BlockRows(**{name: Array(view.held(), self._site) for name, view in views.items()})

    def to_scipy(self, *, stream: StreamLike | None = None) -> Any:
        """Waits, and copies it to a `scipy.sparse.bsr_array`."""
        import scipy.sparse

        arrays = tuple(array.numpy(stream=stream) for array in self.arrays(stream=stream))
        return scipy.sparse.bsr_array(arrays, shape=self.shape, copy=self.device == "cpu")

    def status(self, *, stream: StreamLike | None = None) -> PairStatus:
        """Waits, and says how many blocks were needed."""
        return PairStatus(**self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier assemblies."""
        self._core.reset_status(self._on(stream))

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves it to memory for so many blocks. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity", 0, 2**63))

    def __repr__(self) -> str:
        return f"Hessian(shape={self.shape}, device={self.device!r})"
