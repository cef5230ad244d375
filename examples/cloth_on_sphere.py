"""Sheets of cloth fall on a sphere with friction: implicit Euler, by Newton's method and conjugate gradients.

Every array stays on the device, and the host reads only the numbers that end its loops.
Usage: python cloth_on_sphere.py [device] [picture.png]
"""

import sys
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import broadleaf as bl

TIME_STEP, DHAT, STRETCHING, BENDING = 0.02, 0.01, 200.0, 2.0


def patch(rows: int, columns: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Points of the unit square, and triangles on them."""
    at = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]
    points = np.indices((rows, columns)).reshape(2, -1).T / [rows - 1, columns - 1]
    return points, np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)


def sphere(rings: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """One of radius 0.5, with its seam and its poles welded."""
    square, faces = patch(rings + 1, 2 * rings + 1)
    down, around = (square * [np.pi, 2 * np.pi]).T
    points = 0.5 * np.c_[np.cos(down), np.sin(down) * np.cos(around), np.sin(down) * np.sin(around)]
    points, places = np.unique(points.round(9) + 0.0, axis=0, return_inverse=True)
    faces = places[faces]
    return points, faces[(faces != np.roll(faces, 1, axis=1)).all(1)]


class Cloth:
    """Masses joined by springs along the edges, and by weaker ones across them."""

    def __init__(self, device: str, sheets: int, side: int) -> None:
        square, faces = patch(side, side)
        flat = 1.6 * (square - 0.5) @ [1, 1j] * np.exp(0.5j * np.arange(sheets))[:, None]
        heights = np.broadcast_to(0.55 + 0.04 * np.arange(sheets)[:, None], flat.shape)
        ball, ball_faces = sphere(side)
        firsts = side**2 * np.arange(sheets)[:, None, None]
        self.rest = np.r_[np.stack([flat.real, flat.imag, heights], -1).reshape(-1, 3), ball]
        self.faces = np.r_[(faces + firsts).reshape(-1, 3), ball_faces + flat.size].astype(np.int32)
        is_static = np.arange(len(self.rest)) >= flat.size

        at = np.arange(side**2).reshape(side, side)
        across = np.c_[np.r_[at[:-2].ravel(), at[:, :-2].ravel()], np.r_[at[2:].ravel(), at[:, 2:].ravel()]]
        springs = np.r_[bl.edges_of(faces), across]
        strengths = np.where(np.arange(len(springs)) < len(springs) - len(across), STRETCHING, BENDING)
        self.ends = torch.tensor((springs + firsts).reshape(-1, 2).T, device=device)
        self.strengths = torch.tensor(TIME_STEP**2 * np.tile(strengths, sheets)[:, None], device=device)
        self.positions, self.mass = torch.tensor(self.rest, device=device), 0.5 / side**2
        self.velocities, self.is_free = 0 * self.positions, torch.tensor(~is_static[:, None], device=device)
        self.lengths = self.spans(self.positions).norm(dim=1, keepdim=True)

        mesh = bl.CollisionMesh(self.positions, faces=self.faces, filter=bl.Filter.not_both_static(is_static))
        self.contact = bl.Contact(mesh, DHAT, stiffness=1e4 * self.mass)
        # Friction is given the displacement of a step as its velocity.
        self.friction = bl.Friction(self.contact, mu=0.4, eps_v=0.05 * TIME_STEP)

    def spans(self, values: Any) -> Any:
        return values[self.ends[1]] - values[self.ends[0]]

    def at_ends(self, values: Any, sign: int = -1) -> Any:
        zeros = values.new_zeros(len(self.rest), *values.shape[1:])
        return zeros.index_add(0, self.ends[1], values).index_add(0, self.ends[0], sign * values)

    def energy(self, positions: Any, coasting: Any) -> float:
        self.contact.update(positions, swept=True)
        self.friction.update(positions - self.positions)
        stretch = self.spans(positions).norm(dim=1, keepdim=True) - self.lengths
        own = self.mass * (positions - coasting).square().sum() + (self.strengths * stretch**2).sum()
        return float(own / 2 + self.contact.energy() + self.friction.energy())

    def newton_direction(self, positions: Any, coasting: Any) -> Any:
        spans, identity = self.spans(positions), torch.eye(3).to(positions)
        lengths = spans.norm(dim=1, keepdim=True)
        strain, along = 1 - self.lengths / lengths, (spans / lengths)[:, :, None] * (spans / lengths)[:, None]
        springs = self.strengths[:, None] * (along + strain.clamp(min=0)[:, None] * (identity - along))

        def of_contact(call: str, *arguments: Any) -> Any:
            return sum(
                torch.from_dlpack(getattr(each, call)(*arguments)) for each in (self.contact, self.friction)
            )

        def times(vector: Any) -> Any:
            elastic = self.at_ends((springs * self.spans(vector)[:, None]).sum(2))
            return self.is_free * (self.mass * vector + elastic + of_contact("hessian_product", vector))

        gradient = (
            self.mass * (positions - coasting)
            + self.at_ends(self.strengths * strain * spans)
            + of_contact("gradient")
        )
        inverses = (
            self.mass * identity + self.at_ends(springs, 1) + of_contact("hessian_diagonal")
        ).inverse()
        direction, residual, search, size, first = (
            0 * gradient,
            self.is_free * -gradient,
            0 * gradient,
            1.0,
            None,
        )
        while True:
            smoothed = (inverses * residual[:, None]).sum(2)
            size, last = float((residual * smoothed).sum()), size
            first = first or size
            if size <= 1e-4 * first:
                return direction
            search = smoothed + size / last * search
            product = times(search)
            share = size / (search * product).sum()
            direction, residual = direction + share * search, residual - share * product

    def step(self) -> None:
        self.velocities[:, 2] -= 9.8 * TIME_STEP
        positions, coasting = self.positions, self.positions + self.is_free * TIME_STEP * self.velocities
        self.friction.lag()
        energy = self.energy(positions, coasting)
        for _ in range(50):
            direction = self.newton_direction(positions, coasting)
            share = self.contact.max_step(positions, positions + direction).size
            while (trial := self.energy(positions + share * direction, coasting)) > energy:
                share /= 2
            positions, energy = positions + share * direction, trial
            if direction.abs().max() < 0.05 * TIME_STEP:
                break
        self.positions, self.velocities = positions, (positions - self.positions) / TIME_STEP

    def picture(self, pixels: int = 1400) -> NDArray[np.float64]:
        """Each sheet in a colour of its own, lit from above with shadows."""
        surface = bl.Surface(self.positions, self.faces)
        eye, sun = np.array([1.5, -2.6, 1.6]), np.array([0.1, -0.5, 0.86])
        right = np.cross(-eye, [0, 0, 1])
        axes = np.array([axis / np.linalg.norm(axis) for axis in (np.cross(-eye, right), right, -eye)])
        directions = np.c_[0.55 * (patch(pixels, pixels)[0] - 0.5), np.ones(pixels**2)] @ axes
        hits = surface.cast_rays(np.broadcast_to(eye, directions.shape), directions)
        faces, normals = hits.faces.numpy(), hits.normals.numpy()
        normals *= -np.sign((normals * directions).sum(1, keepdims=True))
        points = eye + np.minimum(hits.distances.numpy(), 9)[:, None] * directions + 1e-4 * normals
        is_lit = ~surface.occluded(points, np.broadcast_to(sun, points.shape)).numpy()
        light = 0.3 - 0.25 * normals @ axes[2] + 0.5 * is_lit * np.maximum(normals @ sun, 0)
        paints = np.array([[0.25, 0.55, 0.85], [0.95, 0.75, 0.25], [0.9, 0.35, 0.3], [0.75, 0.75, 0.75]])
        sheet = self.faces[faces, 0] // (int(self.is_free.sum()) // 3)
        colours = np.where(faces[:, None] < 0, 1, (paints[sheet.clip(max=3)] * light[:, None]).clip(0, 1))
        return np.asarray(colours.reshape(pixels // 2, 2, pixels // 2, 2, 3).mean((1, 3)))


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    device, path = [*sys.argv[1:], *["cpu", "cloth.png"][len(sys.argv) - 1 :]]
    cloth = Cloth(device, sheets=3, side=32)
    for _ in range(30):
        cloth.step()
    plt.imsave(path, cloth.picture())
