"""The largest inputs, and the end of memory. Their answers follow from how they are made."""

import contextlib

import numpy as np
import pytest
from meshes import CUBE, SIDES
from support import along_x, cloud, long

import broadleaf as bl

pytestmark = long


def test_a_hundred_million_points_make_a_volume(torch, cuda):
    side = 1024
    coords = torch.randint(0, side, (100_000_000, 3), dtype=torch.int32, device=cuda)
    volume = bl.Volume.from_points(coords.float() - 512.25, rebuildable=True)

    def keys(rows):
        return (rows[:, 0] * side + rows[:, 1]) * side + rows[:, 2]

    voxels = torch.from_dlpack(volume.voxels()) + 512
    assert torch.equal(keys(voxels).sort().values, keys(coords).unique())
    indices = torch.from_dlpack(volume.rebuild(coords - 512, point_indices=True).point_indices)
    assert torch.equal(voxels[indices.long()], coords)


def sheet_counts(side, device):
    """The candidates of a flat sheet that falls onto a copy of itself."""
    layer, i, j = np.indices((2, side, side)).reshape(3, -1)
    start = np.column_stack([i + 0.25 * layer, j + 0.375 * layer, layer]).astype(np.float32)
    corner = np.flatnonzero((i < side - 1) & (j < side - 1)).astype(np.int32)[:, None, None]
    faces = (corner + np.array([[0, side, side + 1], [0, side + 1, 1]], np.int32)).reshape(-1, 3)
    mesh = bl.CollisionMesh(start, start * np.float32([1, 1, -1]), faces=faces, device=device)
    assert 0.4 < mesh.max_step().size < 0.5
    return len(faces), len(mesh.candidates("ee")), len(mesh.candidates("fv"))


def test_ten_million_triangles_pass_the_broad_phase(device):
    side = 100 if device == "cpu" else 1583
    # On a regular sheet each count is a quadratic in the side, which three small sheets fix.
    a, b, c = (np.array(sheet_counts(small, "cpu")) for small in (8, 9, 10))
    steps = side - 8
    expected = a + steps * (b - a) + steps * (steps - 1) // 2 * (c - 2 * b + a)
    assert sheet_counts(side, device) == tuple(expected)
    assert device == "cpu" or expected[0] > 10_000_000


def test_work_goes_on_after_the_gpu_is_full(cuda):
    volume, grid = (
        bl.Volume.from_points(along_x(1), rebuildable=True, device=cuda),
        bl.HashGrid(cloud(1), 3.0, device=cuda),
    )
    many, counts = bl.array(cloud(2, 5_000_000, 3000.0), device=cuda), grid.counts().tolist()
    faces, dense = (
        np.arange(3_000_000).reshape(-1, 3),
        bl.Volume.from_box((0, 0, 0), (99, 99, 99), device=cuda),
    )
    features, weights = (
        bl.zeros(shape, device=cuda) for shape in [(dense.counts().voxels, 1), (1, 5, 5, 5, 1)]
    )
    solid = bl.LevelSet.from_particles([[0.0, 0, 0]], 2.0, 1.0, rebuildable=True, device=cuda)
    contact = bl.Contact(bl.CollisionMesh(CUBE, faces=SIDES, device=cuda), 0.8, 1.0)
    enclosed, push = solid.enclosed_volume(), contact.gradient().tolist()
    ballast = []
    for size in (2**33, 2**29, 2**24):
        with contextlib.suppress(bl.OutOfMemoryError):
            while True:
                ballast.append(bl.zeros(size, np.uint8, device=cuda))
    for call in (
        lambda: volume.rebuild(many),
        lambda: grid.rebuild(many),
        lambda: bl.Bvh(many, many),
        lambda: bl.Fluid(many, 1.0),
        lambda: bl.Surface(many, faces),
        lambda: bl.CollisionMesh(many, faces=faces),
        lambda: bl.LevelSet.from_mesh(CUBE * 2000, SIDES, 1.0, device=cuda),
        lambda: solid.rebuild(many),
        lambda: contact.reserve(collisions=5_000_000),
        lambda: bl.KernelMap(dense, size=5).convolve(features, weights),
    ):
        with pytest.raises(bl.OutOfMemoryError):
            call()
    ballast.clear()
    assert (volume.voxels().tolist(), grid.counts().tolist()) == (along_x(1), counts)
    contact.update(CUBE)
    assert np.any(push) and (solid.enclosed_volume(), contact.gradient().tolist()) == (enclosed, push)
    assert volume.rebuild(many).status.needed.voxels > 4_990_000
    bl.release_cached_memory(cuda)


def rows_without_memory(count, columns=3):
    return np.broadcast_to(np.zeros(columns, np.float32), (count, columns))


@pytest.mark.parametrize(
    "call",
    [
        lambda: bl.Volume.from_points(rows_without_memory(2**31)),
        lambda: bl.Volume.from_points(rows_without_memory(2**32 + 5)),
        lambda: bl.Volume.from_box((0, 0, 0), (2**20, 2**20, 2**20)),
        lambda: bl.VolumeBatch.from_points([], offsets=np.zeros(32_770, int)),
        lambda: bl.HashGrid(rows_without_memory(2**32 + 5), 1.0),
        lambda: bl.Bvh(rows_without_memory(2**30), rows_without_memory(2**30)),
        lambda: bl.PairList(2**31),
        lambda: bl.CellGrid.from_points(along_x(0), environments=[0], environment_count=2**24 + 1),
        lambda: bl.CellGrid.from_points(along_x(0), max_voxels=2**28, max_leaves=1),
        lambda: bl.Fluid(rows_without_memory(2**32 + 5), 1.0),
    ],
)
def test_passing_a_limit_is_an_error(call):
    with pytest.raises(
        (bl.ArgumentError, bl.CapacityError), match=r"limit|at most|from . to|larger|can have"
    ):
        call()
