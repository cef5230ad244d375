"""The inputs. Every run draws new random numbers."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float32]
rng = np.random.default_rng()


def uniform(count: int, side: float) -> Points:
    return (rng.random((count, 3), np.float32) - np.float32(0.5)) * np.float32(side)


def cube(count: int) -> Points:
    """Eight points a unit voxel."""
    return uniform(count, (count / 8) ** (1 / 3))


CLOUDS = {
    "cube-10k": lambda: cube(10_000),
    "cube-1M": lambda: cube(1_000_000),
    "cube-10M": lambda: cube(10_000_000),
    "scatter-1M": lambda: uniform(1_000_000, 1000),
}
