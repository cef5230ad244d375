"""The results of a hash grid's searches, and room for them."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._arguments import whole_number
from .._array import Array
from .._call import choose_site
from .._devices import DeviceLike, StreamLike
from .._pairs import ResultRoom
from ..errors import ArgumentError


class Neighbors(NamedTuple):
    """The neighbours of query q are `indices[offsets[q]:offsets[q + 1]]`. `distances` may be `None`."""

    offsets: Array
    indices: Array
    distances: Array | None


def _distance_bytes(dtype: DTypeLike | None) -> int:
    if dtype is None:
        return 0
    with contextlib.suppress(TypeError, ValueError):
        if np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype).itemsize
    raise ArgumentError(f"distances must be float32, float64 or None, not {dtype!r}")


class Images(NamedTuple):
    """(n, 2) pairs, the lower index first, and the (n, 3) shifts that make `p[j] - p[i] + shift @ cell` their separation."""

    pairs: Array
    shifts: Array


class ImagePairs(ResultRoom):
    """Room on a device for so many pairs of images. Give it as `out=` to capture `HashGrid.image_pairs`."""

    _result = Images

    def __init__(
        self,
        capacity: int | None = None,
        *,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        self._site = choose_site(device, stream)
        room = None if capacity is None else whole_number(capacity, "capacity", 0, 2**63)
        self._core = _core.ImagePairs(self._on(stream), room)

    @property
    def count(self) -> Array:
        """One `int32` on the device: how many leading rows of the `buffers` are used."""
        return Array(self._core.count(), self._site)

    def arrays(self, *, stream: StreamLike | None = None) -> Images:
        """Waits, and gives the stored pairs and shifts in place. The next search overwrites them."""
        return Images(*self._wrap(self._core.arrays(self._on(stream))))

    def __repr__(self) -> str:
        return f"ImagePairs(capacity={self.capacity}, device={self.device!r})"


class NeighborLists(ResultRoom):
    """Room on a device for the lists of so many queries. Give it as `out=` to capture `HashGrid.lists`.

    It grows and overflows as a `PairList` does. `distances` is `float32`, `float64` or `None`, and `sort`
    sorts each list by index.
    """

    _result = Neighbors

    def __init__(
        self,
        queries: int,
        capacity: int | None = None,
        *,
        distances: DTypeLike | None = None,
        sort: bool = False,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        self._site, width = choose_site(device, stream), _distance_bytes(distances)
        self._has_distances = distances is not None
        room = None if capacity is None else whole_number(capacity, "capacity", 0, 2**63)
        self._core = _core.NeighborLists(
            self._on(stream), whole_number(queries, "queries"), room, width, bool(sort)
        )

    def neighbors(self, *, stream: StreamLike | None = None) -> Neighbors:
        """Waits, and gives the stored lists in place. The next search overwrites them."""
        return Neighbors(*self._wrap(self._core.arrays(self._on(stream))))

    def __repr__(self) -> str:
        offsets, indices, _ = self._wrap(self._core.arrays(None))
        return f"NeighborLists({offsets.shape[0] - 1}, capacity={indices.shape[0]}, device={self.device!r})"
