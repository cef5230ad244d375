"""Warp is the oracle for voxel order and files, and a user of our memory."""

import gc

import numpy as np
import pytest
import warp as wp
from support import along_x, cloud, voxels_of

import broadleaf as bl


@wp.kernel
def look_up(volume: wp.uint64, coords: wp.array(dtype=wp.vec3i), indices: wp.array(dtype=int)):
    coord = coords[wp.tid()]
    indices[wp.tid()] = wp.volume_lookup_index(volume, coord[0], coord[1], coord[2])


@wp.kernel
def sample(volume: wp.uint64, positions: wp.array(dtype=wp.vec3), values: wp.array(dtype=float)):
    index = wp.volume_world_to_index(volume, positions[wp.tid()])
    values[wp.tid()] = wp.volume_sample_f(volume, index, wp.Volume.LINEAR)


@wp.kernel
def ask_mesh(
    mesh: wp.uint64,
    points: wp.array(dtype=wp.vec3),
    ways: wp.array(dtype=wp.vec3),
    distances: wp.array(dtype=wp.vec2),
):
    point = points[wp.tid()]
    near, hit = (
        wp.mesh_query_point_no_sign(mesh, point, 1.0e9),
        wp.mesh_query_ray(mesh, point, ways[wp.tid()], 1.0e9),
    )
    closest = wp.mesh_eval_position(mesh, near.face, near.u, near.v)
    distances[wp.tid()] = wp.vec2(wp.length(closest - point), wp.where(hit.result, hit.t, wp.inf))


@pytest.fixture
def compiling_device(device):
    wp.init()
    if device == "cpu" and not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    return device


def indices_in(alias, coords):
    indices = wp.zeros(len(coords), dtype=int, device=alias.device)
    inputs = [alias.id, wp.array(coords, dtype=wp.vec3i, device=alias.device), indices]
    wp.launch(look_up, len(coords), inputs, device=alias.device)
    return indices.numpy().tolist()


@pytest.mark.parametrize("side", [30, 9000])
def test_voxels_and_tiles_are_in_warps_order(device, side):
    points = wp.array(cloud(0, 300, side), dtype=wp.vec3, device=device)
    theirs = wp.Volume.allocate_by_voxels(points, 0.7, translation=(1, 2, 3), device=device)
    ours = bl.Volume.from_points(points, 0.7, origin=(1, 2, 3))
    assert ours.device == device
    assert np.array_equal(wp.from_dlpack(ours.voxels()).numpy(), theirs.get_voxels().numpy())
    assert np.array_equal(ours.leaves(), theirs.get_tiles().numpy())
    assert np.array_equal(bl.Volume.from_warp(theirs).voxels(), ours.voxels())


def test_warp_and_we_read_each_others_files(device, data, tmp_path, codec):
    points = bl.read_points(data / "cloth-ball/frames/cloth_ball92.ply")
    ours, path = bl.Volume.from_points(points, 0.25, device=device), tmp_path / "cloth.nvdb"
    assert ours.counts()[:2] == (16253, 228)
    ours.save(path, codec=codec)
    theirs = wp.Volume.load_from_nvdb(path.read_bytes(), device=device)
    assert np.array_equal(theirs.get_voxels().numpy(), ours.voxels())
    theirs.save_to_nvdb(str(path), codec)
    assert bl.load(path).to_bytes() == ours.to_bytes()


def test_warp_samples_our_values(compiling_device):
    device = compiling_device
    volume = bl.Volume.from_points(along_x(0), 0.5, background=1.0, device=device)
    volume.store(along_x(1, 2), [3.0, 5.0])
    alias, values = volume.to_warp(), wp.zeros(2, device=device)
    positions = wp.array(along_x(0.75, 100.0), dtype=wp.vec3, device=device)
    wp.launch(sample, 2, [alias.id, positions, values], device=device)
    assert values.numpy().tolist() == [4.0, 1.0]


def test_an_alias_follows_rebuilds_and_outlives_the_volume(compiling_device):
    volume = bl.Volume.from_points(along_x(1), rebuildable=True, device=compiling_device)
    alias = volume.to_warp()
    assert volume.to_warp() is alias
    volume.rebuild(along_x(-300, 1, 9))
    assert indices_in(alias, along_x(9, 1, 2)) == [2, 1, -1]
    assert (alias.get_voxel_count(), alias.get_tile_count()) == (3, 3)
    assert alias.get_voxels().numpy().tolist() == along_x(-300, 1, 9)
    with pytest.raises(bl.CapacityError, match="alias"):
        volume.rebuild(cloud(0, side=500))
    volume.reserve()
    volume.rebuild(along_x(2))
    assert indices_in(volume.to_warp(), along_x(2)) == [0]
    del volume
    gc.collect()
    assert (indices_in(alias, along_x(9)), alias.get_voxel_count()) == ([2], 3)


def test_warp_captures_a_rebuild_with_its_own_kernels(cuda):
    points = wp.array(cloud(0), dtype=wp.vec3, device=cuda)
    volume = bl.Volume.from_points(points, rebuildable=True)
    alias, expected = volume.to_warp(), voxels_of(cloud(1))
    coords = wp.array(expected, dtype=wp.vec3i, device=cuda)
    alive, indices = wp.ones(2000, dtype=bool, device=cuda), wp.zeros(len(expected), dtype=int, device=cuda)
    with wp.ScopedCapture(cuda) as capture:
        volume.rebuild(points, mask=alive)
        wp.launch(look_up, len(expected), [alias.id, coords, indices], device=cuda)
    points.assign(cloud(1))
    wp.capture_launch(capture.graph)
    assert volume.voxels().tolist() == expected
    assert indices.numpy().tolist() == list(range(len(expected)))


def test_warps_types_are_backgrounds():
    for background, grid_type in ((wp.vec3d(1, 2, 3), "Vec3d"), (wp.float64(1), "double")):
        assert bl.Volume.from_points(along_x(0), background=background).grid_type == grid_type


def test_a_warp_capture_on_the_cpu_is_refused():
    points = wp.array(cloud(0), dtype=wp.vec3, device="cpu")
    volume = bl.Volume.from_points(points, rebuildable=True)
    with wp.ScopedCapture("cpu"), pytest.raises(bl.CaptureError):
        volume.rebuild(points)


def test_a_torch_capture_records_a_call_on_warps_array(cuda, torch):
    points = wp.array(along_x(1), dtype=wp.vec3i, device=cuda)
    volume, graph = bl.Volume.from_points(along_x(0), rebuildable=True, device=cuda), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        volume.rebuild(points)
    assert volume.voxels().tolist() == along_x(0)
    graph.replay()
    torch.cuda.synchronize()
    assert volume.voxels().tolist() == along_x(1)


@pytest.mark.parametrize("scene", ["armadillo-rollers", "cloth-ball"])
def test_a_surface_has_the_closest_points_and_hits_of_warps_mesh(compiling_device, data, scene):
    read, rng = bl.read_mesh(min((data / scene / "frames").glob("*.ply"))), np.random.default_rng(0)
    host = read.vertices / np.ptp(read.vertices) * 500
    with wp.ScopedDevice(compiling_device):
        vertices, points, ways = (
            wp.array(array.astype("f4"), dtype=wp.vec3)
            for array in (
                host,
                rng.choice(host, 70_000) + rng.normal(0, 20, (70_000, 3)),
                rng.normal(size=(70_000, 3)),
            )
        )
        mesh, expected = wp.Mesh(vertices, wp.array(read.triangles.ravel())), wp.empty(70_000, wp.vec2)
        wp.launch(ask_mesh, 70_000, [mesh.id, points, ways, expected])
        surface = bl.Surface(vertices, read.triangles)
        found = np.c_[
            surface.closest(points).distances.numpy(), surface.cast_rays(points, ways).distances.numpy()
        ]
    # Warp works in float32, so a few grazing rays differ.
    assert (~np.isclose(found, expected.numpy(), rtol=1e-4, atol=2e-3)).sum() < 20
