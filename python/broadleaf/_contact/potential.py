"""What contact and friction share: an energy and its derivatives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import instance
from .._array import Array, as_numpy, result
from .._call import ArrayLike, Call, Monitored
from .._devices import StreamLike
from .._volume.status import Flags
from .hessian import Hessian


@dataclass
class ContactStatus:
    """The last update's `flags`, `collisions` and `skipped` vertices, and all flags and the greatest counts since the reset."""

    flags: Flags
    sticky: Flags
    collisions: int
    peak_collisions: int
    peak_candidates: int
    skipped: int


class Collisions(NamedTuple):
    """The terms of one type: (n, 2) indices in the order of its letters, and their weights."""

    pairs: NDArray[np.int32]
    weights: NDArray[np.float64]


class Potential(Monitored):
    """A sum of terms at the last `update`. Results are `float64`, and a call that is given `out=` can be captured."""

    _core: _core.Potential
    _shape: tuple[int, int]
    group_ids: Any
    """Its mesh's group ids, in the order of results by group, or `None`."""

    def _write(
        self,
        what: str,
        shape: tuple[int, ...],
        out: ArrayLike | None,
        stream: StreamLike | None,
        clamp: bool = True,
    ) -> Any:
        call = Call(self._site, stream, out)
        found, view = result(call, out, "f8", shape)
        self._core.write(call.stream, what, bool(clamp), view)
        return found

    def _number(self, what: str, out: ArrayLike | None, stream: StreamLike | None) -> Any:
        if out is None:
            return self._core.number(self._on(stream), what == "min_distance")
        return self._write(what, (1,) if getattr(out, "ndim", 1) else (), out, stream)

    def energy(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """A float, which is infinite if a pair is at or within `dmin`. With `out`, an array of one number, it does not wait."""
        return self._number("energy", out, stream)

    def group_energies(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The energy of each of the mesh's groups, in order of id."""
        if out is None:
            return Array(self._core.group_energies(self._on(stream)), self._site)
        count = 1 if self.group_ids is None else max(1, len(self.group_ids))
        return self._write("group_energies", (count,), out, stream)

    def gradient(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """A row for each vertex. Like the other derivatives, it raises for a pair that is at or within `dmin`, and names it."""
        return self._write("gradient", self._shape, out, stream)

    def hessian(
        self, *, clamp: bool = True, out: Hessian | None = None, stream: StreamLike | None = None
    ) -> Hessian:
        """With `clamp`, each term's negative eigenvalues are set to zero. `out` is an earlier result."""
        on = self._on(stream)
        if out is None:
            out = Hessian(_core.Hessian(on, self._core), self._site.copy(), self._shape)
        instance(out, Hessian, "out")
        self._core.hessian(on, bool(clamp), out._core)
        return out

    def hessian_product(
        self,
        vector: ArrayLike,
        *,
        clamp: bool = True,
        out: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """The Hessian times a vector that has a row for each vertex, with no assembly."""
        call = Call(self._site, stream, vector, out)
        given = call.input(vector, "vector", self._shape)
        product, view = result(call, out, "f8", self._shape)
        self._core.hessian_product(call.stream, bool(clamp), given, view)
        return product

    def hessian_diagonal(
        self, *, clamp: bool = True, out: ArrayLike | None = None, stream: StreamLike | None = None
    ) -> Any:
        """Each vertex's diagonal block, with no assembly."""
        return self._write("hessian_diagonal", (*self._shape, self._shape[1]), out, stream, clamp)

    def collisions(self, *, stream: StreamLike | None = None) -> dict[str, Collisions]:
        """Waits, and copies the terms to the host, by type: `"vv"`, `"ev"`, `"ee"` and `"fv"`."""
        found = {kind: self._core.collisions(self._on(stream), kind) for kind in ("vv", "ev", "ee", "fv")}
        return {
            kind: Collisions(as_numpy(own["pairs"]), as_numpy(own["weights"])) for kind, own in found.items()
        }

    def status(self, *, stream: StreamLike | None = None) -> ContactStatus:
        """Waits, and says how the updates went."""
        named = self._core.status(self._on(stream))
        return ContactStatus(**{**named, "flags": Flags(named["flags"]), "sticky": Flags(named["sticky"])})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._shape[1]}D, vertices={self._shape[0]}, device={self.device!r})"
