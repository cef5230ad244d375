"""Particles fall on a ball whose lobes swell and shrink, and slide off it. On a GPU this needs CuPy.

python examples/particles_on_mesh.py [device]
"""

import importlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import broadleaf as bl

RINGS, RADIUS, TIME_STEP = 40, 0.02, 1 / 120


def ball(xp: Any, time: float) -> Any:
    """Its seam and poles are not welded, and need not be."""
    down, around = xp.meshgrid(xp.linspace(0, np.pi, RINGS), xp.linspace(0, 2 * np.pi, RINGS), indexing="ij")
    reach = 1 + 0.25 * np.sin(6 * time) * xp.sin(down) ** 2 * xp.cos(3 * around)
    unit = xp.stack([xp.sin(down) * xp.cos(around), xp.sin(down) * xp.sin(around), xp.cos(down)], -1)
    return (reach[..., None] * unit).reshape(-1, 3)


def simulate(device: str, count: int = 2000, steps: int = 100) -> Iterator[tuple[bl.Surface, Any, int]]:
    """After each step: the surface, the particles, and how many of them touch it."""
    xp = np if device == "cpu" else importlib.import_module("cupy")
    corners = np.arange(RINGS**2).reshape(RINGS, RINGS)
    a, b, c, d = corners[:-1, :-1], corners[1:, :-1], corners[1:, 1:], corners[:-1, 1:]
    surface = bl.Surface(ball(xp, 0), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))
    positions = xp.asarray(np.random.default_rng(0).uniform((-1, -1, 1.1), (1, 1, 1.6), (count, 3)))
    velocities = xp.zeros_like(positions)
    closest, distances = bl.Closest(points=xp.empty_like(positions)), xp.empty(count)

    for step in range(1, steps + 1):
        velocities[:, 2] -= 10 * TIME_STEP
        moved = positions + TIME_STEP * velocities
        surface.refit(ball(xp, step * TIME_STEP))
        surface.closest(moved, out=closest)
        surface.signed_distance(moved, out=distances)
        # The sign turns the way from the closest point outward, for a particle that has gone inside too.
        outward = (moved - closest.points) / xp.where(distances == 0, 1, distances)[:, None]
        touches = distances < RADIUS
        moved = xp.where(touches[:, None], closest.points + RADIUS * outward, moved)
        positions, velocities = moved, (moved - positions) / TIME_STEP
        yield surface, positions, int(touches.sum())


if __name__ == "__main__":
    for _, positions, touching in simulate(sys.argv[1] if len(sys.argv) > 1 else "cpu"):
        print(f"{touching:5} touch the ball; the mean height is {float(positions[:, 2].mean()):.3f}")
