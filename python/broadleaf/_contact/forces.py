"""IPC's barrier, and its friction."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arguments import host_view, instance, real_number, whole_number
from .._array import Array, as_numpy, on_host
from .._call import ArrayLike, Call
from .._devices import StreamLike
from ..errors import ArgumentError
from .mesh import CollisionMesh, step_of
from .potential import Potential


class Contact(Potential):
    """The barrier that keeps a mesh's primitives more than `dmin` apart, and acts within `dhat` of that."""

    def __init__(
        self,
        mesh: CollisionMesh,
        dhat: float,
        stiffness: float,
        dmin: float = 0.0,
        *,
        area_weighted: bool = False,
        convergent: bool = False,
        physical: bool = False,
        stream: StreamLike | None = None,
    ) -> None:
        """Copies the mesh, whose start positions are those at rest, with its filter and groups, and updates there.

        Args:
            area_weighted: Weights each term by the area that it stands for at rest.
            convergent: Adds the terms that keep a shared edge or vertex from counting twice.
            physical: Scales the barrier so that the stiffness is a pressure, as Young's modulus is.
        """
        instance(mesh, CollisionMesh, "mesh")
        self._site, self._shape = mesh._site.copy(), (mesh._vertex_count, mesh.dimension)
        self.group_ids = mesh.group_ids
        options = _core.BarrierOptions(
            dhat=real_number(dhat, "dhat"),
            stiffness=real_number(stiffness, "stiffness"),
            dmin=real_number(dmin, "dmin"),
            area_weighted=bool(area_weighted),
            convergent=bool(convergent),
            physical=bool(physical),
        )
        on = self._on(stream)
        rest = _core.Motion(host_view(as_numpy(mesh._core.motion(on)["paths"])[:, : mesh.dimension].copy()))
        self._core = _core.Potential.contact(on, rest, mesh._core_options(None), options)
        self._numbers = {name: Array(view, self._site) for name, view in self._core.numbers().items()}

    def update(
        self,
        positions: ArrayLike,
        *,
        swept: bool = False,
        mask: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Finds the active collisions at new positions. `mask` parks groups, as it does in a mesh.

        With `swept` it reuses the candidates and the mask of the last `sweep` or `max_step`, as in a line search. A vertex
        that is outside the box of its path there is an error, so no collision is missed.
        """
        if swept and mask is not None:
            raise ArgumentError("a swept update has the mask of its sweep")
        call = Call(self._site, stream, positions, mask)
        given = call.positions(positions, "positions", self._shape[1])
        self._core.update(call.stream, given, call.optional(mask, "mask", (None,)), bool(swept))

    def _motion(
        self, start: ArrayLike, end: ArrayLike, mask: ArrayLike | None, stream: StreamLike | None
    ) -> tuple[_core.Stream, _core.Motion]:
        call = Call(self._site, stream, start, end, mask, topology=True)
        first, last = (
            call.positions(start, "start", self._shape[1]),
            call.positions(end, "end", self._shape[1]),
        )
        return call.stream, _core.Motion(first, end=last, mask=call.optional(mask, "mask", (None,)))

    def sweep(
        self,
        start: ArrayLike,
        end: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> None:
        """Finds the candidates for every position between two, for `update(swept=True)`. The collisions stay as they are."""
        self._core.sweep(*self._motion(start, end, mask, stream))

    def max_step(
        self,
        start: ArrayLike,
        end: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        wait: bool = True,
        stream: StreamLike | None = None,
    ) -> Any:
        """Sweeps, and gives the largest `Step` that keeps pairs more than `dmin` apart.

        In a capture, or with `wait=False`, it returns `None` and leaves the step in `step_size` and `step_sizes`.
        """
        step = self._core.max_step(*self._motion(start, end, mask, stream), bool(wait))
        return step and step_of(step, self._site)

    @property
    def step_size(self) -> Array:
        """One `float64` on the device: the size of the last step."""
        return self._numbers["step_size"]

    @property
    def step_sizes(self) -> Array:
        """In place on the device: the last step of each group."""
        return self._numbers["step_sizes"]

    def min_distance(self, *, out: ArrayLike | None = None, stream: StreamLike | None = None) -> Any:
        """The least distance of any active collision, or infinity. `out` is as for `energy`."""
        return self._number("min_distance", out, stream)

    @property
    def stiffness(self) -> float:
        """Waits, and gives the factor of every result. A change needs no update."""
        return float(self._numbers["stiffness"].numpy()[0])

    def set_stiffness(self, stiffness: float, *, stream: StreamLike | None = None) -> None:
        """Sets the stiffness, which `adapt_stiffness` may then raise a hundredfold."""
        self._core.set_stiffness(self._on(stream), real_number(stiffness, "stiffness"))

    def balance_stiffness(
        self, other_gradient: ArrayLike, mean_mass: float, *, stream: StreamLike | None = None
    ) -> None:
        """IPC's first stiffness of a time step, at which the barrier best cancels the gradient of all other energies.

        It stays within bounds that follow from the vertices' mean mass and the size of the mesh at rest.
        """
        call = Call(self._site, stream, other_gradient)
        gradient = call.input(other_gradient, "other_gradient", self._shape)
        self._core.balance_stiffness(call.stream, gradient, real_number(mean_mass, "mean_mass"))

    def adapt_stiffness(self, *, stream: StreamLike | None = None) -> None:
        """IPC's rule after each Newton iteration: doubles the stiffness if a gap is tiny and has shrunk since the last call."""
        self._core.adapt_stiffness(self._on(stream))

    def reserve(self, collisions: int = 0, candidates: int = 0, *, stream: StreamLike | None = None) -> None:
        """Makes room for at least so many, of each type of candidate, and for the status's peaks. Earlier graphs are then stale."""
        counts = whole_number(collisions, "collisions"), whole_number(candidates, "candidates")
        self._core.reserve(self._on(stream), *counts)


class Friction(Potential):
    """Coulomb friction at the collisions that a contact had when it was last lagged, as a potential of the velocities."""

    def __init__(
        self, contact: Contact, mu: float | ArrayLike, eps_v: float, *, stream: StreamLike | None = None
    ) -> None:
        """Lags the contact as it is. `mu` is one coefficient, or one for each vertex. Below the speed `eps_v` friction fades."""
        instance(contact, Contact, "contact")
        self._contact, self._site = contact, contact._site.copy()
        self._shape, self.group_ids = contact._shape, contact.group_ids
        coefficients = np.atleast_1d(on_host(mu))
        if coefficients.ndim > 1 or coefficients.dtype.kind not in "iuf":
            raise ArgumentError("mu must be a number, or a number for each vertex")
        given = host_view(coefficients.astype(np.float64))
        self._core = contact._core.friction(self._on(stream), given, real_number(eps_v, "eps_v"))

    def lag(self, *, stream: StreamLike | None = None) -> None:
        """Takes the contact's present collisions, closest points, normals and normal forces. It grows as the contact has."""
        self._core.lag(self._on(stream), self._contact._core)

    def update(self, velocities: ArrayLike, *, stream: StreamLike | None = None) -> None:
        """Takes new velocities, which at first are zero."""
        call = Call(self._site, stream, velocities)
        self._core.update(call.stream, call.positions(velocities, "velocities", self._shape[1]), None, False)
