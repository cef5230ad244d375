import gc
import pickle

import numpy as np
import pytest
import warp as wp
from warp import fem
from warp._src.fem.adaptivity import enforce_nanogrid_grading

import broadleaf as bl

CORNERS = np.array(list(np.ndindex(2, 2, 2)))
GRADINGS = [None, "face", "vertex"]


@pytest.fixture
def warp_device(device):
    wp.init()
    if device == "cpu" and not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    with wp.ScopedDevice(device):
        yield device


def host(array):
    return np.array(array.tolist())


def random_hierarchy(seed, level_count):
    """Each level's voxels, the finest first: round the origin, with holes and without overlaps."""
    rng, cubes, levels = np.random.default_rng(seed), np.array(list(np.ndindex(3, 3, 3))) - 2, []
    for level in reversed(range(level_count)):
        fate = rng.random(len(cubes))
        is_split = (fate < 0.25) & (level > 0)
        levels.insert(0, cubes[~is_split & (fate < 0.85)].astype(np.int32))
        cubes = (2 * cubes[is_split, None] + CORNERS).reshape(-1, 3)
    return levels


def rows(*columns):
    return sorted(map(tuple, np.column_stack(columns).tolist()))


def settled(peer, grading):
    """Warp stops after a fixed number of rounds, which may leave a few cells ungraded."""
    cells, levels, count = peer.cell_grid, peer._cell_level, 0
    while count != len(levels):
        count = len(levels)
        cells, levels = enforce_nanogrid_grading(cells, levels, peer.level_count, grading)
    return fem.AdaptiveNanogrid(cells, levels, peer.level_count, None)


def assert_equal_grids(grid, peer):
    assert grid.counts() == (peer.cell_count(), peer.side_count(), peer.boundary_side_count())
    environments = peer.cell_env.numpy()
    coords = peer.cell_grid.get_voxels().numpy() - peer.env_offsets.numpy()[environments]
    ours = map(host, (grid.cell_environments(), grid.cell_coords(), grid.cell_levels()))
    assert rows(*ours) == rows(environments, coords, peer._cell_level.numpy())


@pytest.mark.parametrize("grading", GRADINGS)
@pytest.mark.parametrize(("seed", "level_count"), [(0, 1), (1, 2), (2, 3), (3, 4), (4, 6), (5, 8)])
def test_a_hierarchy_gives_warps_grid(warp_device, seed, level_count, grading):
    voxels = [wp.array(level, dtype=wp.vec3i) for level in random_hierarchy(seed, level_count)]
    grid = bl.AdaptiveGrid.from_hierarchy([bl.Volume.from_points(level) for level in voxels], grading=grading)
    theirs = [wp.Volume.allocate_by_voxels(level, voxel_size=1.0) for level in voxels]
    assert (grid.device, grid.level_count) == (warp_device, level_count)
    assert_equal_grids(grid, settled(fem.adaptive_nanogrid_from_hierarchy(theirs, grading), grading))


@pytest.mark.parametrize("grading", GRADINGS)
def test_a_field_gives_warps_grid(warp_device, grading):
    """The field is constant on the eighths of a coarse cell, so both ways of sampling see all its values."""
    values = np.random.default_rng(6).choice([-1, 0.1, 0.3, 0.6, 0.9, 7], (6, 6, 6)).astype(np.float32)
    values[:2, :2, :2], values[4:, 4:, 4:] = -1, 0.9
    roots = wp.array(np.array(list(np.ndindex(3, 3, 3))) - 1, dtype=wp.vec3i)
    field = bl.Volume.from_dense(values, 0.5, origin=(-1.25,) * 3, device=warp_device)
    grid = bl.AdaptiveGrid.from_field(bl.Volume.from_points(roots), 4, field, grading=grading)

    box = fem.Grid3D(wp.vec3i(6), wp.vec3(-1.5), wp.vec3(1.5))
    their_field = fem.make_polynomial_space(box, degree=0).make_field()
    their_field.dof_values.assign(values.ravel())
    coarse = wp.Volume.allocate_by_voxels(roots, voxel_size=1.0)
    peer = fem.adaptive_nanogrid_from_field(coarse, 4, their_field, 128, grading)
    assert_equal_grids(grid, settled(peer, grading))
    assert grid.transform == bl.Transform(0.125, tuple(peer.cell_grid.get_grid_info().translation))
    assert set(grid.cell_levels().tolist()) >= {0, 1, 2}


def test_environments_and_masks_give_warps_grid(warp_device):
    cells = np.concatenate(
        [
            np.column_stack([voxels << level, np.full((len(voxels), 2), (level, environment))])
            for environment in (0, 1, 3)
            for level, voxels in enumerate(random_hierarchy(7 + environment, 4))
        ]
    )
    points, levels = wp.array(cells[:, :3], dtype=wp.vec3i), wp.array(cells[:, 3], dtype=wp.uint8)
    ids = wp.array(cells[:, 4], dtype=int)
    mask = wp.array(np.random.default_rng(8).random(len(cells)) < 0.9, dtype=int)
    grid = bl.AdaptiveGrid.from_points(points, levels, 4, mask=mask, environments=ids, environment_count=4)
    assert_equal_grids(
        grid, fem.AdaptiveNanogrid.from_environment_voxels(points, levels, ids, 4, 4, point_mask=mask)
    )

    (inner, outer), environments = host(grid.face_cells()).T, host(grid.cell_environments())
    assert (environments[inner] == environments[outer])[outer >= 0].all()
    found, local = grid.locate(grid.positions("cells"), environments=grid.cell_environments())
    assert found.tolist() == list(range(len(environments)))
    assert (host(local) == 0.5).all()


def test_every_cell_is_closed_by_its_faces(device):
    volumes = [
        bl.Volume.from_points(voxels, 0.5 * 2**level, origin=(1, 2, 3), rebuildable=True, device=device)
        for level, voxels in enumerate(random_hierarchy(9, 4))
    ]
    grid = bl.AdaptiveGrid.from_hierarchy(volumes)
    (inner, outer), sides = host(grid.face_cells()).T, host(grid.face_sides())
    cells, faces = (host(grid.positions(of, dtype=np.float64)) for of in ("cells", "faces"))
    widths = 0.5 * 2.0 ** host(grid.cell_levels())
    assert (cells == (host(grid.cell_coords()) - 0.5) * 0.5 + widths[:, None] / 2 + (1, 2, 3)).all()
    assert grid.boundary_faces().tolist() == np.flatnonzero(outer < 0).tolist()

    # The flux of the position out of a cell is three times its volume.
    areas = (0.5 * 2.0 ** host(grid.face_levels())) ** 2
    flux = areas * faces[np.arange(len(faces)), sides // 2] * (sides % 2 * 2 - 1)
    sums = np.bincount(inner, flux, len(cells)) - np.bincount(outer[outer >= 0], flux[outer >= 0], len(cells))
    assert (sums == 3 * widths**3).all()


def test_queries_replay_and_builds_refuse_a_capture(device):
    grid = bl.AdaptiveGrid.from_points([[1, 2, 3], [-1, 0, 0]], [2, 0], 3, device=device)
    volume = bl.Volume.from_points([[0, 0, 0]], device=device)
    points = bl.array(np.array([[3, 1, 0], [9, 9, 9]], np.float32), device=device)
    cells, levels = (bl.zeros(length, np.int32, device=device) for length in (2, 3))
    local = bl.zeros((2, 3), device=device)
    with bl.Graph(device) as step:
        grid.locate(points, out=(cells, local))
        grid.cell_levels(out=levels)
        with pytest.raises(bl.CaptureError):
            bl.AdaptiveGrid.from_hierarchy([volume])
    del grid
    step.replay()
    assert (cells.tolist(), levels.tolist()) == ([1, -1], [0, 2, 0])
    assert local.tolist() == [[0.875, 0.375, 0.125], [0, 0, 0]]


def test_a_coarse_volume_of_positions_is_never_moved(device):
    points = np.random.default_rng(0).uniform(-9, 9, (40, 3))
    fine = bl.Volume.from_points([[50, 0, 0]], 0.5, device=device)
    straddling = bl.Volume.from_points(points, 1.0, device=device)
    for coarse in straddling, straddling.dilate(), bl.Volume.from_points(points, 0.5, device=device):
        with pytest.raises(bl.ArgumentError, match=r"volume 1 would move.*\[0.25, 0.25, 0.25\]"):
            bl.AdaptiveGrid.from_hierarchy([fine, coarse])
    aligned = bl.Volume.from_points(points, transform=fine.coarsen(2).transform, device=device)
    assert min(bl.AdaptiveGrid.from_hierarchy([fine, aligned]).locate(points)[0].tolist()) >= 0


def test_empty_input_gives_an_empty_grid(device):
    nothing = bl.Volume.from_points([], device=device)
    for grid in (
        bl.AdaptiveGrid.from_points([], [], 3, device=device),
        bl.AdaptiveGrid.from_hierarchy([nothing] * 3),
    ):
        assert grid.counts() == (0, 0, 0)
        assert (grid.face_cells().shape, grid.positions("cells").shape) == ((0, 2), (0, 3))
        assert grid.locate([[0, 0, 0]])[0].tolist() == [-1]


def test_bad_arguments_name_the_cause(device):
    one = [[0, 0, 0]]
    volume, adaptive = bl.Volume.from_points(one, device=device), bl.AdaptiveGrid
    grid = adaptive.from_hierarchy([volume])
    for call, message in [
        (lambda: adaptive.from_hierarchy(volume), "list of 1 to 8"),
        (lambda: adaptive.from_hierarchy([volume, one]), "level 1 must be a Volume"),
        (lambda: adaptive.from_hierarchy([volume] * 9), "1 to 8 levels, not 9"),
        (lambda: adaptive.from_hierarchy([volume], grading="edge"), "grading must be"),
        (lambda: adaptive.from_field(volume, 2, abs), "field must be a Volume"),
        (lambda: adaptive.from_field(volume, 2, volume), "OnIndex"),
        (lambda: adaptive.from_field(volume, 2.5, volume), "level_count must be an integer"),
        (lambda: adaptive.from_points(one, [0, 0], 2, device=device), "levels must have shape"),
        (lambda: adaptive.from_points(one, [0.5], 2, device=device), "levels must be 1 integers"),
        (lambda: adaptive.from_points(one, [2], 2, device=device), "level of point 0"),
        (lambda: adaptive.from_points(one, [0], 2, environments=[0], device=device), "environment_count"),
        (lambda: grid.locate(one, environments=[0]), "no environments"),
        (lambda: grid.positions("vertices"), "of must be"),
        (lambda: grid.face_sides(out=bl.zeros(5, np.int32, device=device)), "room for 5 rows"),
    ]:
        with pytest.raises(bl.ArgumentError, match=message):
            call()


@pytest.mark.parametrize("count", [0, 200])
@pytest.mark.parametrize("environment_count", [None, 3])
def test_a_pickle_has_the_same_cells_and_faces(device, count, environment_count):
    rng = np.random.default_rng(count)
    grid = bl.AdaptiveGrid.from_points(
        rng.uniform(-9, 9, (count, 3)),
        rng.integers(0, 3, count),
        4,
        0.5,
        origin=(1, 2, 3),
        environments=environment_count and rng.integers(0, 2, count),
        environment_count=environment_count,
        grading="vertex",
        device=device,
    )
    copy = pickle.loads(pickle.dumps(grid))
    for name in ("device", "level_count", "environment_count", "transform"):
        assert getattr(copy, name) == getattr(grid, name)
    for table in ("cell_coords", "cell_levels", "cell_environments", "face_cells"):
        assert getattr(copy, table)().tolist() == getattr(grid, table)().tolist()


def test_a_grid_of_environments_holds_nothing_for_each_point():
    def held(count):
        points, ids = np.zeros((count, 3), np.int32), np.zeros(count, np.int32)
        gc.collect()
        before = bl.allocated_bytes("cpu")
        grid = bl.AdaptiveGrid.from_points(points, ids, 2, environments=ids, environment_count=2)
        return bl.allocated_bytes("cpu") - before, grid.counts()

    assert held(100_000) == held(10)
