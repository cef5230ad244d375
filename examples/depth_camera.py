"""A depth camera in each of many environments, whose scenes move. One graph refits them all and takes every picture.

python examples/depth_camera.py [device] [picture.png]
"""

import sys

import numpy as np
from numpy.typing import NDArray

import broadleaf as bl

SIDE = 32
"""The vertices along each side of a patch."""


def patch_faces() -> NDArray[np.int64]:
    corners = np.arange(SIDE**2).reshape(SIDE, SIDE)
    a, b, c, d = corners[:-1, :-1], corners[1:, :-1], corners[1:, 1:], corners[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def scenes(count: int, time: float) -> NDArray[np.float32]:
    """Two patches for each environment: a wavy floor, and a ring that turns above it. All are in the same place."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2, indexing="ij")
    phase = time + np.arange(count)[:, None, None] * np.pi / count
    floor = np.broadcast_arrays(3 * u, 3 * v, 0.15 * np.sin(5 * u + 4 * phase) * np.cos(4 * v))
    reach, height = 0.7 + 0.25 * np.cos(np.pi * v), 0.25 * np.sin(np.pi * v)
    x, y = reach * np.cos(np.pi * u), reach * np.sin(np.pi * u)
    ring = np.broadcast_arrays(
        x * np.cos(phase) - height * np.sin(phase), y, 1.2 + x * np.sin(phase) + height * np.cos(phase)
    )
    return np.stack([np.stack(floor, -1), np.stack(ring, -1)], 1).reshape(-1, 3).astype(np.float32)


def film(device: str, count: int = 16, pixels: int = 96, frames: int = 3) -> NDArray[np.float32]:
    """The last frame's depths along the view, by environment, row and column. The cameras look down from a height of 4."""
    vertices = bl.array(scenes(count, 0), device=device)
    faces = (patch_faces() + SIDE**2 * np.arange(2 * count)[:, None, None]).reshape(-1, 3)
    surface = bl.Surface(vertices, faces, groups=np.repeat(np.arange(count), 2 * SIDE**2))

    # A direction is one unit deep, so a distance in its lengths is a depth.
    across, down = np.meshgrid(*[np.linspace(-0.45, 0.45, pixels)] * 2)
    lens = np.stack([across, -down, -np.ones_like(down)], -1).reshape(-1, 3)
    directions = bl.array(np.tile(lens, (count, 1)), np.float32, device=device)
    origins = bl.array(np.tile([0, 0, 4], (len(directions), 1)), np.float32, device=device)
    groups = bl.array(np.repeat(np.arange(count), len(lens)), device=device)

    depths = bl.zeros(len(directions), device=device)
    with bl.Graph(device) as frame:
        surface.refit(vertices)
        surface.cast_rays(origins, directions, groups=groups, out=bl.Hits(distances=depths))
    for number in range(frames):
        vertices.write(scenes(count, 0.1 * number))
        frame.replay()
    return depths.numpy().reshape(count, pixels, pixels)


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    device, path = [*sys.argv[1:], *["auto", "depth-camera.png"][len(sys.argv) - 1 :]]
    plt.imsave(path, np.block([list(row) for row in np.split(film(device), 2)]), cmap="bone_r")
