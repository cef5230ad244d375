"""The results of a hash grid's searches, and room for them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._arguments import whole_number
from .._array import Array
from .._call import Resident, choose_site
from .._devices import DeviceLike, StreamLike
from .._pairs import PairStatus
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


class _Room(Resident):
    """Room for a result of several arrays, which grows and overflows as a `PairList` does."""

    _core: Any
    _result: Callable[..., Any]

    def _wrap(self, views: dict[str, Any]) -> Any:
        return self._result(**{name: view and Array(view, self._site) for name, view in views.items()})

    @property
    def buffers(self) -> Any:
        """All of its room, for kernels. While this is referenced it does not grow."""
        return self._wrap({name: view and view.held() for name, view in self._core.arrays(None).items()})

    def status(self, *, stream: StreamLike | None = None) -> PairStatus:
        """Waits, and says how the searches went."""
        return PairStatus(**self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Clears what the status keeps of earlier searches."""
        self._core.reset_status(self._on(stream))

    def reserve(self, capacity: int, *, stream: StreamLike | None = None) -> None:
        """Moves the result to memory for this many items in all. Earlier graphs are then stale."""
        self._core.reserve(self._on(stream), whole_number(capacity, "capacity", 0, 2**63))

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("this is room for results; pickle the arrays in it instead")


class ImagePairs(_Room):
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

    def images(self, *, stream: StreamLike | None = None) -> Images:
        """Waits, and gives the stored pairs and shifts in place. The next search overwrites them."""
        return Images(*self._wrap(self._core.arrays(self._on(stream))))

    def __repr__(self) -> str:
        return f"ImagePairs(capacity={self._core.arrays(None)['pairs'].shape[0]}, device={self.device!r})"


class NeighborLists(_Room):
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
