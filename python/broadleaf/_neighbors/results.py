"""The results of a hash grid's searches, and room for them."""

from __future__ import annotations

from typing import NamedTuple

from numpy.typing import DTypeLike

from .. import _core
from .._arguments import is_float64, whole_number
from .._array import Array
from .._call import choose_site
from .._devices import DeviceLike, StreamLike
from .._pairs import ResultArrays


class Neighbors(NamedTuple):
    """The neighbours of query q are `indices[offsets[q]:offsets[q + 1]]`. `distances` may be `None`."""

    offsets: Array
    indices: Array
    distances: Array | None


class Images(NamedTuple):
    """(n, 2) pairs, the lower index first, and the (n, 3) shifts that make `p[j] - p[i] + shift @ cell` their separation."""

    pairs: Array
    shifts: Array


class ImagePairs(ResultArrays[Images]):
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

    def __repr__(self) -> str:
        return f"ImagePairs(capacity={self.capacity}, device={self.device!r})"


class NeighborLists(ResultArrays[Neighbors]):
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
        self._site, is_double = choose_site(device, stream), is_float64(distances, "distances")
        self._has_distances = distances is not None
        room = None if capacity is None else whole_number(capacity, "capacity", 0, 2**63)
        self._core = _core.NeighborLists(
            self._on(stream), whole_number(queries, "queries"), room, is_double, bool(sort)
        )

    def neighbors(self, *, stream: StreamLike | None = None) -> Neighbors:
        """Waits, and gives the stored lists in place. The next search overwrites them."""
        return self.arrays(stream=stream)

    def __repr__(self) -> str:
        offsets, indices, _ = self._wrap(self._core.arrays(None))
        return f"NeighborLists({offsets.shape[0] - 1}, capacity={indices.shape[0]}, device={self.device!r})"
