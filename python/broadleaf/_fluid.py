"""An incompressible APIC fluid."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import one_of, real_number, whole_number
from ._array import Array, as_numpy, on_host
from ._call import ArrayLike, Call, Resident, choose_site
from ._devices import DeviceLike, StreamLike
from ._level_set import LevelSet
from ._pickle_format import VERSION, device_for, loader
from ._volume.options import CapacityOptions, room
from ._volume.status import Flags
from ._volume.volume import Volume
from .errors import ArgumentError, BroadleafWarning

if TYPE_CHECKING:
    from typing_extensions import Unpack

Vector = tuple[float, float, float]
# The steps between two chances for Python to handle an interrupt.
_BURST = 64
# In the order in which pickles store them.
_COUNTERS = "steps", "total_iterations", "unconverged", "removed", "substeps", "moved_out"


def _vector(values: Sequence[float], name: str) -> Vector:
    if np.shape(values) != (3,):
        raise ArgumentError(f"{name} must be three numbers, not {values!r}")
    x, y, z = (real_number(value, name) for value in values)
    return x, y, z


@dataclass(frozen=True)
class Collider:
    """What holds a fluid, with free slip. Make one with a class method."""

    _shape: tuple[str, Vector, Vector]

    def _for_core(self) -> _core.Collider:
        shape, first, second = self._shape
        return _core.Collider(shape=shape, first=first, second=second)

    @classmethod
    def bowl(cls, radius: float, centre: Sequence[float] = (0, 0, 0)) -> Collider:
        """The fluid is inside the lower half of a ball, and the cylinder that goes up along y from it."""
        return cls(("bowl", _vector(centre, "centre"), _vector([radius] * 3, "radius")))

    @classmethod
    def tank(cls, lowest: Sequence[float], highest: Sequence[float]) -> Collider:
        """The fluid is inside a box, whose sides may be infinite."""
        return cls(("tank", _vector(lowest, "lowest"), _vector(highest, "highest")))

    @classmethod
    def plane(cls, point: Sequence[float], normal: Sequence[float]) -> Collider:
        """The fluid is on the side that the normal points to."""
        return cls(("plane", _vector(point, "point"), _vector(normal, "normal")))


@dataclass
class FluidStatus:
    """Counts since the start or the reset, and then how the last step went. A step that overflowed is not counted.

    `substeps` exceeds `steps` where a step was divided. `moved_out` counts the particles that were found inside a solid.
    """

    steps: int
    total_iterations: int
    unconverged: int
    removed: int
    flags: Flags
    iterations: int
    max_divergence: float
    substeps: int = 0
    moved_out: int = 0


@dataclass
class Solve:
    """How one environment's last pressure solve went. `residual` is recomputed from the velocities."""

    iterations: int
    converged: bool
    initial_residual: float
    residual: float
    max_divergence: float


@dataclass
class FluidFields:
    """The grid of the last step, on the host. Pressure is over the density."""

    cell_coords: NDArray[np.integer]
    cell_environments: NDArray[np.int32]
    cell_vertices: NDArray[np.int32]
    cell_pressures: NDArray[np.float32]
    vertex_positions: NDArray[np.floating]
    vertex_velocities: NDArray[np.float32]


def _by_environment(values: ArrayLike | None, name: str, shape: tuple[int, ...]) -> list[Any]:
    """One item for all environments, or one for each."""
    if values is None:
        return []
    given = on_host(np.asarray(values, float) if np.isscalar(values) else values)
    if given.shape not in (shape, shape[1:]) or not np.isfinite(given).all():
        raise ArgumentError(f"{name} must be finite, and of shape {shape[1:]} or {shape}")
    return list(np.broadcast_to(given, shape).astype(float).tolist())


def _status(named: dict[str, Any]) -> FluidStatus:
    return FluidStatus(**{**named, "flags": Flags(named["flags"])})


class Fluid(Resident):
    """Particles of equal mass, stepped on a sparse grid that is rebuilt each time.

    Its arrays are in place: they keep their order and their memory, and may be written between steps.
    """

    def __init__(
        self,
        positions: ArrayLike,
        voxel_size: float,
        *,
        velocities: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        environments: ArrayLike | None = None,
        environment_count: int = 1,
        time_step: float = 1 / 60,
        gravity: Sequence[float] = (0, -10, 0),
        collider: Collider | None = None,
        level_set: LevelSet | Volume | None = None,
        collider_velocity: ArrayLike | None = None,
        collider_offset: ArrayLike | None = None,
        level_set_velocity: ArrayLike | None = None,
        level_set_offset: ArrayLike | None = None,
        domain: tuple[Sequence[float], Sequence[float]] | None = None,
        method: Literal["staggered", "nodal"] = "staggered",
        max_travel: float = 5.0,
        damping: float = 2.5,
        particles_per_cell: float | ArrayLike | None = None,
        tolerance: float | None = None,
        max_iterations: int = 1000,
        device: DeviceLike | None = None,
        stream: StreamLike | None = None,
        **capacity: Unpack[CapacityOptions],
    ) -> None:
        """Copies the particles, about eight to a cell, to where `positions` live or to `device`.

        Args:
            level_set: A solid, beside any `collider`: a `LevelSet`, or any float grid that is negative inside it.
            collider_velocity, collider_offset, level_set_velocity, level_set_offset: Those properties at the start.
            domain: The lowest and highest corner of the box outside which particles are masked out.
            method: `"nodal"` is that of Warp's example, which loses volume.
            max_travel: A step in which anything would cross more cells is divided.
            damping: How quickly waves die down.
            particles_per_cell: The density of water at rest. By default it is measured from the particles.
            capacity: The grid's room, as in `Volume.from_points`.
        """
        level_set = level_set.volume if isinstance(level_set, LevelSet) else level_set
        if not isinstance(collider, Collider | None) or not isinstance(level_set, Volume | None):
            raise ArgumentError("collider must be a Collider, and level_set a LevelSet or a Volume")
        if domain is not None and np.shape(domain) != (2, 3):
            raise ArgumentError(f"domain must be two corners, not {domain!r}")
        one_of(method, "method", "staggered", "nodal")
        self._site = choose_site(device, stream, positions)
        call = Call(self._site, stream, positions, velocities, affine, mask, environments)
        points = call.input(positions, "positions", (None, 3))
        rows = points.shape[0]
        gradients = call.optional(affine, "affine", (rows, 3, 3), (rows, 9))
        if gradients is not None and len(gradients.shape) == 3:
            gradients = call.view(on_host(affine).reshape(rows, 9))
        self._options: dict[str, Any] = {
            "voxel_size": real_number(voxel_size, "voxel_size"),
            "time_step": real_number(time_step, "time_step"),
            "gravity": _vector(gravity, "gravity"),
            "collider": None if collider is None else collider._shape,
            "level_set": level_set,
            "domain": None if domain is None else [_vector(corner, "domain") for corner in domain],
            "max_travel": real_number(max_travel, "max_travel"),
            "damping": real_number(damping, "damping"),
            "tolerance": None if tolerance is None else real_number(tolerance, "tolerance"),
            "max_iterations": whole_number(max_iterations, "max_iterations"),
            "environment_count": whole_number(environment_count, "environment_count"),
        }
        self._capacity, self._method, count = capacity, method, self._options["environment_count"]
        particles = _core.Points(
            points,
            mask=call.optional(mask, "mask", (rows,)),
            groups=call.optional(environments, "environments", (rows,)),
        )
        for_core: dict[str, Any] = {
            "level_set": None if level_set is None else level_set._core,
            "collider": None if collider is None else collider._for_core(),
            "collider_offset": _by_environment(collider_offset, "collider_offset", (count, 3)),
            "level_set_offset": _by_environment(level_set_offset, "level_set_offset", (count, 3)),
            "particles_per_cell": _by_environment(particles_per_cell, "particles_per_cell", (count,)),
        }
        options = _core.FluidOptions(
            **self._options | for_core, is_nodal=method == "nodal", capacity=room(**capacity)
        )
        speeds = call.optional(velocities, "velocities", (rows, 3))
        self._core = _core.Fluid(call.stream, particles, speeds, gradients, options)
        views = self._core.arrays(points.code == "f8")
        self._arrays = {name: Array(view, self._site) for name, view in views.items()}
        self._unconverged = 0
        for name, given in (
            ("collider_velocity", collider_velocity),
            ("level_set_velocity", level_set_velocity),
        ):
            if given is not None:
                self._motion(name).write(_by_environment(given, name, (count, 3)), stream=stream)

    def _warn(self, status: FluidStatus) -> None:
        # A count that has fallen was reset by a replay.
        known = self._unconverged if self._unconverged <= status.unconverged else 0
        failures, self._unconverged = status.unconverged - known, status.unconverged
        if failures > 0:
            warnings.warn(f"{failures} pressure solves did not converge", BroadleafWarning, stacklevel=3)

    def step(self, *, stream: StreamLike | None = None) -> None:
        """Takes one step, launch by launch, and grows if it must; or in a capture, records the step.

        A replay that does not fit stops there, and is not counted: `reserve`, capture again and go on.
        """
        on = self._on(stream)
        self._core.step(on)
        if not on.is_capturing():
            self._warn(_status(self._core.status(on)))

    def advance(self, steps: int = 1, *, stream: StreamLike | None = None) -> FluidStatus:
        """Takes exactly this many steps by replaying its own graph, growing as needed, and waits for them."""
        on, (bursts, rest) = self._on(stream), divmod(whole_number(steps, "steps", 0, 2**63), _BURST)
        for _ in range(bursts):
            self._core.advance(on, _BURST)
        status = _status(self._core.advance(on, rest))
        self._warn(status)
        return status

    def reserve(self, *, stream: StreamLike | None = None, **capacity: Unpack[CapacityOptions]) -> None:
        """Moves the grid to memory that holds the next step, and any levels given. Earlier graphs are stale."""
        self._core.reserve(self._on(stream), room(**capacity))
        self._capacity = {**self._capacity, **capacity}

    def status(self, *, stream: StreamLike | None = None) -> FluidStatus:
        """Waits, and says how the steps went."""
        return _status(self._core.status(self._on(stream)))

    def reset_status(self, *, stream: StreamLike | None = None) -> None:
        """Sets the status's counts, `steps` among them, back to zero."""
        self._core.reset_status(self._on(stream))
        self._unconverged = 0

    def solves(self, *, stream: StreamLike | None = None) -> list[Solve]:
        """Waits, and says how each environment's last solve went."""
        return [Solve(**solve) for solve in self._core.solves(self._on(stream))]

    def fields(self, *, stream: StreamLike | None = None) -> FluidFields:
        """Waits, and copies the last step's grid, with its pressures and velocities, to the host."""
        views = self._core.fields(self._on(stream))
        origin = as_numpy(views.pop("origin"))
        fields = FluidFields(**{name: as_numpy(view) for name, view in views.items()})
        if origin.any():
            fields.cell_coords = fields.cell_coords + np.rint(origin / self._options["voxel_size"]).astype(
                np.int64
            )
            fields.vertex_positions = fields.vertex_positions + origin
        return fields

    @property
    def positions(self) -> Array:
        """(n, 3) `float32`, or `float64` if they were given so more than 4,096 cells from the origin."""
        return self._arrays["positions"]

    @property
    def velocities(self) -> Array:
        """(n, 3) `float32`."""
        return self._arrays["velocities"]

    @property
    def affine(self) -> Array:
        """(n, 3, 3) `float32`: row i is the gradient of component i of the velocity."""
        return self._arrays["affine"]

    @property
    def alive(self) -> Array:
        """False for a particle that is masked out, which stays where it was when it left the domain."""
        return self._arrays["mask"]

    @property
    def environments(self) -> Array:
        """Each particle's environment."""
        return self._arrays["environments"]

    def _motion(self, name: str) -> Array:
        return Array(self._core.motions()[name], self._site)

    @property
    def collider_velocity(self) -> Array:
        """(environments, 3) `float32`, in place: how fast the collider moves. A replay reads it afresh."""
        return self._motion("collider_velocity")

    @property
    def collider_offset(self) -> Array:
        """In the same way, how far the collider has moved from where it was given."""
        return self._motion("collider_offset")

    @property
    def level_set_velocity(self) -> Array:
        """`collider_velocity` for the level set."""
        return self._motion("level_set_velocity")

    @property
    def level_set_offset(self) -> Array:
        """`collider_offset` for the level set."""
        return self._motion("level_set_offset")

    @property
    def particles_per_cell(self) -> list[float]:
        """Each environment's density of water at rest, as it was given or measured."""
        return self._core.particles_per_cell(self._on(None))

    def __reduce__(self) -> tuple[Any, ...]:
        self._core.check(self._on(None))
        status, arrays = self.status(), {name: array.numpy() for name, array in self._arrays.items()}
        counters = [getattr(status, name) for name in _COUNTERS]
        options = {**self._options, **self._capacity, "method": self._method}
        if self._method == "staggered":
            arrays |= {name: self._motion(name).numpy() for name in self._core.motions()}
            options["particles_per_cell"] = self.particles_per_cell
        return load_fluid, (VERSION, self.device, arrays | options, counters)

    def __repr__(self) -> str:
        size, count = self._options["voxel_size"], self._options["environment_count"]
        return f"Fluid({len(self.positions)} particles, voxel_size={size}, environment_count={count}, device={self.device!r})"


@loader
def load_fluid(version: int, device: str, arguments: dict[str, Any], counters: list[int]) -> Fluid:
    if version == 1:
        arguments, counters = {**arguments, "method": "nodal"}, [*counters, counters[0], 0]
    collider = arguments["collider"] and Collider(arguments["collider"])
    fluid = Fluid(**{**arguments, "collider": collider}, device=device_for(version, device))
    fluid._core.resume(fluid._on(None), _core.Counters(**dict(zip(_COUNTERS, counters, strict=True))))
    fluid._unconverged = fluid.status().unconverged
    return fluid
