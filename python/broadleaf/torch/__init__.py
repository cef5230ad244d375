"""Sparse networks in PyTorch. Every call takes and gives tensors with a row for each voxel or point, and has gradients.

Importing this registers the operators `torch.ops.broadleaf`, and teaches `DataLoader` to collate volumes into a batch.
"""

from ._functions import avg_pool, max_pool, sample, splat, upsample
from ._layers import SparseConv3d, SparseConvTranspose3d

__all__ = ["SparseConv3d", "SparseConvTranspose3d", "avg_pool", "max_pool", "sample", "splat", "upsample"]
