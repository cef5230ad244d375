import os

import numpy as np
import pytest

import broadleaf as bl

# compute-sanitizer is hundreds of times slower, so it skips the tests that only repeat the launches of shorter ones.
SANITIZING = "BROADLEAF_SANITIZING" in os.environ
long = pytest.mark.skipif(SANITIZING, reason="it is too long for a sanitizer")


def cloud(seed, count=2000, side=60.0):
    return ((np.random.default_rng(seed).random((count, 3)) - 0.5) * side).astype(np.float32)


def ordered(coords):
    """Each voxel once, in NanoVDB's order."""
    coords = np.unique(np.asarray(coords, np.int64).reshape(-1, 3), axis=0)
    keys = [coords[:, axis] >> bits for bits in (12, 7, 3, 0) for axis in range(3)]
    return coords[np.lexsort(keys[::-1])].tolist()


def voxels_of(points):
    return ordered(np.floor(points + np.float32(0.5)))


def along_x(*xs):
    return [[x, 0, 0] for x in xs]


def on(device, values):
    return bl.array(values, device=device)


def random_batch(device, side=12, share=0.3, seed=0):
    """Round the origin, so that floors of negative coordinates are tried. The middle member is empty."""
    mask = np.random.default_rng(seed).random((3, side, side, side)) < np.reshape(
        [share, 0, 2 * share], (3, 1, 1, 1)
    )
    return bl.VolumeBatch.from_mask(
        mask, [[0.5, 1, 2], [1, 1, 1], [3, 3, 3]], lowest=(-side // 2,) * 3, device=device
    )
