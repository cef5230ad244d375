"""Trains a small U-Net to say which of three overlapping solids each point of a scene is on, from the voxels alone.

Every step has new scenes, whose grids the workers of a `DataLoader` build. Usage: python sparse_unet.py [device]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import broadleaf as bl
import broadleaf.torch as bt

SIDE, VOXEL_SIZE = 9, 0.125


def solids() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The vertices of a box, a ball and a thin rod, each a cube's six sides bent to its shape, and the faces of all three."""
    across = np.linspace(-1, 1, SIDE)
    side = np.stack([*np.meshgrid(across, across), np.ones((SIDE, SIDE))], -1).reshape(-1, 3)
    box = np.concatenate([sign * np.roll(side, turn, axis=1) for sign in (1, -1) for turn in range(3)])
    ball = box / np.linalg.norm(box, axis=1, keepdims=True)
    at = np.arange(18 * SIDE**2).reshape(18, SIDE, SIDE)
    a, b, c, d = at[:, :-1, :-1], at[:, 1:, :-1], at[:, 1:, 1:], at[:, :-1, 1:]
    return np.stack([0.8 * box, 0.6 * ball, box * [0.1, 0.1, 1.4]]), np.stack([a, b, c, a, c, d], -1).reshape(
        -1, 3
    )


class Scenes(torch.utils.data.Dataset):
    """Each is its grid, its vertices, and the solid that each of those is on."""

    def __init__(self, count: int) -> None:
        self.count, (self.solids, self.faces) = count, solids()

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> tuple[bl.Volume, Any, Any]:
        random = np.random.default_rng(number)
        turns = Rotation.from_quat(random.normal(size=(3, 4))).as_matrix()
        vertices = (self.solids @ turns + random.uniform(2, 4.5, (3, 1, 3))).reshape(-1, 3).astype(np.float32)
        labels = np.repeat(np.arange(3), len(vertices) // 3)
        return bl.Volume.from_points(vertices, VOXEL_SIZE, faces=self.faces), vertices, labels


class Block(torch.nn.Module):
    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, torch.nn.BatchNorm1d(convolution.out_channels)

    def forward(self, grid: Any, features: Any, target: Any = None) -> Any:
        return self.norm(self.convolution(grid, features, target)).relu()


class UNet(torch.nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.first = Block(bt.SparseConv3d(1, width, 3, bias=False))
        self.down = Block(bt.SparseConv3d(width, 2 * width, 2, stride=2, bias=False))
        self.middle = Block(bt.SparseConv3d(2 * width, 2 * width, 3, bias=False))
        self.bottom = Block(bt.SparseConv3d(2 * width, 2 * width, 3, bias=False))
        self.up = Block(bt.SparseConvTranspose3d(4 * width, width, 2, stride=2, bias=False))
        self.last = bt.SparseConv3d(2 * width, 3, 3)

    def forward(self, fine: Any, coarse: Any, coarsest: Any, features: Any) -> Any:
        near = self.first(fine, features)
        wide = self.middle(coarse, self.down(fine, near, coarse))
        far = self.bottom(coarsest, bt.max_pool(coarse, wide, coarsest))
        wide = torch.cat([wide, bt.upsample(coarsest, far, coarse)], 1)
        return self.last(fine, torch.cat([near, self.up(coarse, wide, fine)], 1))


def train(device: str, steps: int = 300, members: int = 4, workers: int = 1) -> Iterator[float]:
    """After each step, the share of its points that were labelled rightly. The network had never seen them."""
    torch.manual_seed(0)
    network = UNet().to(device)
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for grids, points, labels in torch.utils.data.DataLoader(
        Scenes(steps * members), members, num_workers=workers
    ):
        fine, labels = grids.to(device), labels.ravel().to(device)
        coarse = fine.coarsen(2)
        with torch.autocast("cuda", torch.bfloat16, enabled=device != "cpu"):
            scores = network(
                fine, coarse, coarse.coarsen(2), torch.ones(fine.counts().voxels, 1, device=device)
            )
        scores = bt.sample(fine, list(points.to(device)), scores.float())
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        yield float((scores.argmax(1) == labels).float().mean())


if __name__ == "__main__":
    for step, share in enumerate(train([*sys.argv[1:], "cpu"][0])):
        if step % 20 == 0:
            print(f"step {step}: {share:.0%} right")
