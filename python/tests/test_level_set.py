import pickle

import numpy as np
import pytest
from meshes import CUBE, SIDES, closed_volume, ring, sheet, soup
from support import SANITIZING, long

import broadleaf as bl

H = 0.05


def ball(device, centre=(0, 0, 0), radius=1.0, **options):
    return bl.LevelSet.from_particles(np.array([centre], float), radius, H, device=device, **options)


def box_round(level_set, margin=10):
    """The positions of all voxels near it, and their values."""
    low, high = np.array(level_set.volume.bounding_box())
    voxels = np.indices(high - low + 1 + 2 * margin).reshape(3, -1).T + low - margin
    return level_set.volume.index_to_world(voxels).numpy(), level_set.volume.lookup(voxels).numpy()


def assert_distances(level_set, exact, voxels):
    """Every voxel, in the band or not, is within so many voxels of `exact`, and just those in the band are active."""
    (points, values), volume = box_round(level_set), level_set.volume
    reach = volume.background
    assert np.abs(values - np.clip(exact(points), -reach, reach)).max() <= voxels * level_set.voxel_size
    assert abs(volume.active_voxel_count() - np.sum(np.abs(values) < reach)) <= 1e-3 * len(values)
    assert volume.grid_class == "level set"
    volume.validate()


def from_ball(centre=(0, 0, 0), radius=1.0):
    return lambda points: np.linalg.norm(points - centre, axis=1) - radius


def own_distances(level_set):
    mesh = level_set.to_mesh(dtype=float)
    surface = bl.Surface(mesh.vertices, mesh.triangles, device=level_set.device)
    return lambda points: surface.signed_distance(points, 4 * H).numpy()


MESHES = {
    "ring": lambda: ring(24),
    "a cube on the voxels": lambda: (CUBE, SIDES),
    "inside out": lambda: (CUBE * 1.23, SIDES[:, ::-1]),
    "unwelded": lambda: (ring(12)[0][ring(12)[1]].reshape(-1, 3), np.arange(864).reshape(-1, 3)),
    "overlapping": lambda: (np.r_[CUBE, CUBE * 0.9 + 0.47], np.r_[SIDES, SIDES + 8]),
    "at survey coordinates": lambda: (ring(16)[0] * 0.5 + [5e5, 4e6, 100], ring(16)[1]),
}


@pytest.mark.parametrize("name", MESHES)
@pytest.mark.parametrize("half_width", [1.5, 3, 9.5])
def test_a_closed_mesh_gives_the_distances_of_its_surface(device, name, half_width):
    vertices, faces = MESHES[name]()
    level_set = bl.LevelSet.from_mesh(vertices, faces, 2 * H, half_width, device=device)
    surface = bl.Surface(vertices, faces, device=device)
    assert_distances(level_set, lambda points: surface.signed_distance(points).numpy(), 1e-4)
    assert level_set.half_width == half_width


def test_degenerate_faces_have_their_distances(device):
    vertices, faces = soup(np.random.default_rng(0), 60)
    level_set = bl.LevelSet.from_mesh(vertices, faces, H, device=device)
    points, values = box_round(level_set, 0)
    exact = bl.Surface(vertices, faces, device=device).closest(points, 3 * H).distances.numpy()
    assert np.abs(np.abs(values) - exact)[exact < 2.99 * H].max() < 1e-4 * H


@pytest.mark.parametrize("turn", range(3))
@pytest.mark.parametrize("name", ["box", "ring", "pinholes"])
def test_holes_are_closed_where_the_winding_number_passes_a_half(device, name, turn):
    vertices, faces = (CUBE * 3.03 + 0.01, SIDES[2:]) if name == "box" else ring(32)
    if name != "box":
        kept = (
            vertices[faces].mean(1) @ [1, 0.2, 0.4] < 2 if name == "ring" else np.arange(len(faces)) % 97 > 0
        )
        faces = faces[kept]
    vertices = np.roll(vertices, turn, axis=1)
    level_set, surface = (
        bl.LevelSet.from_mesh(vertices, faces, H, device=device),
        bl.Surface(vertices, faces, device=device),
    )
    points, values = (array[::7] for array in box_round(level_set))
    numbers, exact = (
        np.abs(surface.winding_number(points).numpy()),
        surface.closest(points, 3 * H).distances.numpy(),
    )
    assert np.all(((values < 0) == (numbers > 0.5)) | (np.abs(numbers - 0.5) < 5e-3) | (exact < 1e-4 * H))
    assert np.abs(np.abs(values) - exact)[exact < 2.99 * H].max() < 1e-4 * H
    assert closed_volume(level_set.to_mesh()) == pytest.approx(np.sum(numbers > 0.5) * 7 * H**3, rel=0.03)


def test_a_cap_has_distances_and_a_sheet_has_no_inside(device):
    open_box = bl.LevelSet.from_mesh(CUBE * 3.03 + 0.01, SIDES[2:], H, device=device)
    across = np.linspace(-0.1, 0.1, 5)
    assert np.allclose(open_box.sample(np.c_[0.01 - across, [[1.4, 1.6]] * 5]).numpy(), across, atol=0.1 * H)
    flat = bl.LevelSet.from_mesh(sheet(5)[0] + 0.01, sheet(5)[1], H, device=device)
    assert flat.volume.value_range()[0] >= 0 and len(flat.to_mesh().triangles) == 0


@long
def test_memory_follows_the_band(device):
    far = bl.LevelSet.from_mesh(np.r_[CUBE, CUBE + 2**20], np.r_[SIDES, SIDES + 8], 1 / 16, device=device)
    near = bl.LevelSet.from_mesh(CUBE, SIDES, 1 / 16, device=device)
    assert far.volume.counts().leaves == 2 * near.volume.counts().leaves
    assert far.enclosed_volume() == pytest.approx(2 * near.enclosed_volume(), rel=1e-4)
    sliver = bl.LevelSet.from_mesh(
        [[0, 0, 0], [9000, 9000, 9000], [1.0, 0, 0]], [[0, 1, 2]], 1, device=device
    )
    assert sliver.volume.counts().leaves < 12_000
    large = ball(device, radius=8.0)
    assert large.volume.counts().leaves < 2.2 * 4 * np.pi * 20**2 * 1.5
    assert np.array_equal(
        np.sign(large.sample([[0.0, 0, 0], [4, 4, 3], [7, 7, 0], [1e6, 0, 0]]).numpy()), [-1, -1, 1, 1]
    )


def test_particles_have_exact_distances_outside_and_a_solid_inside(device):
    rng = np.random.default_rng(1)
    points = (np.indices((14,) * 3).reshape(3, -1).T + rng.uniform(-0.3, 0.3, (14**3, 3))) * 0.1
    radii = rng.uniform(0.13, 0.17, len(points))
    level_set = bl.LevelSet.from_particles(points, radii, H, device=device)
    near, values = (array[::31] for array in box_round(level_set, 3))
    exact = (np.linalg.norm(near[:, None] - points, axis=2) - radii).min(1)
    assert np.abs(values - np.minimum(exact, 3 * H))[exact > 0].max() < 1e-4 * H
    assert_distances(level_set, own_distances(level_set), 0.5)
    assert level_set.sample([[0.65] * 3]).tolist() == [-level_set.volume.background]
    masked = bl.LevelSet.from_particles(
        [[0, 0, 0], [np.nan] * 3, [9, 9, 9]], 1, H, mask=[1, 0, 1], count=[2], device=device
    )
    assert masked.volume.to_bytes() == ball(device).volume.to_bytes()


@pytest.mark.parametrize(
    ("operation", "volume"), [("union", 9 / 4), ("intersection", 5 / 12), ("difference", 11 / 12)]
)
def test_combinations_are_valid_level_sets(device, operation, volume):
    first, second = ball(device, (0.013, 0, 0)), ball(device, (0.613, 0.8, 0))
    combined = getattr(first, operation)(second)
    assert combined.enclosed_volume() == pytest.approx(np.pi * volume, rel=0.005)
    assert_distances(combined, own_distances(combined), 1)
    with pytest.raises(bl.ArgumentError, match=r"transforms of the level sets differ.*resample"):
        getattr(first, operation)(ball(device, origin=(0.01, 0, 0)))


def test_solids_that_touch_become_one(device):
    left, right = (
        bl.LevelSet.from_mesh(CUBE + np.array([x, 0, 0]), SIDES, 1 / 16, device=device) for x in (0, 1)
    )
    joined = left.union(right)
    assert joined.sample([[1, 0.5, 0.5]]).tolist() == [-3 / 16]
    assert joined.offset(-0.25).enclosed_volume() == pytest.approx(1.5 * 0.5**2, rel=0.1)


@pytest.mark.parametrize("distance", [0, 0.03, 0.52, -0.41, 0.1, 0.2, 0.5, -0.2])
def test_an_offset_moves_the_surface(device, distance):
    assert_distances(ball(device).offset(distance), from_ball(radius=1 + distance), 0.12)


def from_box(lowest, highest):
    def distances(points):
        beyond = np.maximum(np.subtract(lowest, points), np.subtract(points, highest))
        return np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(1), 0)

    return distances


def test_values_that_tie_with_the_level_leave_no_lumps(device):
    box = bl.LevelSet.from_mesh(CUBE, SIDES, H, device=device)
    assert_distances(box.offset(0.2), lambda points: from_box(0, 1)(points) - 0.2, 0.2)
    for radius in 0.25, 0.65, 0.85:
        assert_distances(ball(device, radius=radius).redistance(), from_ball(radius=radius), 0.12)


def test_buried_faces_are_no_part_of_the_surface_that_moves(device):
    vertices, faces = np.r_[CUBE, CUBE + np.array([0.5, 0, 0])] + 0.01, np.r_[SIDES, SIDES + 8]
    pair = bl.LevelSet.from_mesh(vertices, faces, H, device=device)
    # Marching cubes cut a corner by most of a voxel.
    assert_distances(pair.offset(-0.2), from_box(0.21, [1.31, 0.81, 0.81]), 1)
    hollow = bl.LevelSet.from_mesh(CUBE * 4 - 1.3, SIDES, H, device=device).difference(pair)
    assert hollow.offset(0.2).sample([[0.51, 0.5, 0.5], [1.01, 0.5, 0.5]]).numpy().min() > 0.14


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", range(3))
def test_faces_on_planes_of_voxels_leave_no_cracks_or_holes(device, axis, dtype):
    def slab(lowest, highest, inset=0.0):
        corners = CUBE * [highest - lowest, 1.2 - 2 * inset, 1.2 - 2 * inset] + [lowest, inset, inset]
        return bl.LevelSet.from_mesh(
            np.roll(corners.round(6), axis, 1).astype(dtype), SIDES, 0.1, device=device
        )

    for joint in np.arange(-7, 14, 21 if SANITIZING else 1) / 10:
        on_joint = np.roll([[joint, y / 10, z / 10] for y in range(5, 8) for z in range(5, 8)], axis, 1)
        below, above = slab(joint - 0.8, joint), slab(joint, joint + 0.8, 0.1)
        for first, second in (
            (below, above),
            (slab(joint - 0.8, joint - 0.2).offset(0.2), above),
            (below, slab(joint + 0.2, joint + 0.8).offset(0.2)),
        ):
            assert first.union(second).offset(-0.2).sample(on_joint).numpy().max() < -0.15, joint
        way = np.roll([[1.0, 0, 0]] * len(on_joint), axis, 1)
        hits = slab(joint, joint + 0.1).cast_rays(on_joint - way, way)
        assert np.allclose(hits.distances.numpy(), 1, atol=1e-3), joint


def test_integers_are_not_taken_for_voxels(device):
    solid = bl.LevelSet.from_particles([[0, 0, 0]], 1, H, device=device)
    assert solid.sample([[1, 0, 0]]).tolist() == pytest.approx([0], abs=1e-6)
    with pytest.raises(bl.ArrayTypeError, match="world positions"):
        solid.sample(np.array([[1, 0, 0]]))
    with pytest.raises(bl.ArrayTypeError, match="integer coordinates"):
        bl.LevelSet.from_voxels([[1.0, 0, 0]], [0.01], H, device=device)


def test_one_reserve_makes_room_for_a_mesh_that_has_grown_tenfold(device):
    centre, radius = (bl.array(values, device=device) for values in ([[0.0, 0, 0]], [0.25]))
    solid = bl.LevelSet.from_particles(centre, radius, H, max_leaves=2000)
    skin = bl.Isosurface(solid)
    radius.write([1.5])
    for overflows in True, False:
        with bl.Graph(device) as graph:
            solid.rebuild(centre, radius)
            skin.rebuild()
        graph.replay()
        assert skin.status().overflowed == overflows
        skin.reserve()


def test_smoothing_redistancing_and_resampling(device):
    assert ball(device).offset(-1.2).volume.counts().leaves == 0
    assert_distances(ball(device).redistance(10), from_ball(), 0.05)
    rough = ball(device)
    voxels = rough.volume.voxels().numpy()[rough.volume.active().numpy()]
    noise = np.random.default_rng(2).uniform(-0.4 * H, 0.4 * H, len(voxels))
    rough.volume.store(voxels, 0.5 * (from_ball()(voxels * H) + noise))
    assert_distances(rough.redistance(), from_ball(), 0.5)
    assert_distances(rough.smooth(3), from_ball(radius=1 - 1.5 * H**2), 0.25)
    assert rough.area() > 1.03 * 4 * np.pi and rough.smooth(3).area() == pytest.approx(4 * np.pi, rel=0.015)
    turned = bl.Transform.affine(
        0.08 * np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0], origin=(1, 2, 3)
    )
    other = ball(device).resample(turned)
    assert_distances(other, from_ball(), 0.02)
    assert_distances(
        ball(device, (3, 0, 0)).resample(other).union(other),
        lambda at: np.minimum(from_ball()(at), from_ball((3, 0, 0))(at)),
        0.03,
    )


def test_distances_from_elsewhere_get_their_inside(device):
    voxels = np.indices((60,) * 3).reshape(3, -1).T - 30
    distances = from_ball()(voxels * H)
    in_band = np.abs(distances) < 3 * H
    assert_distances(
        bl.LevelSet.from_voxels(voxels[in_band], distances[in_band], H, device=device), from_ball(), 1e-5
    )
    dense = bl.Volume.from_dense(
        distances.reshape(60, 60, 60).astype("f4"), H, lowest=[-30] * 3, background=3 * H, device=device
    )
    level_set = bl.LevelSet(dense)
    assert_distances(level_set, from_ball(), 1e-5)
    assert level_set.volume.active_voxel_count() == pytest.approx(in_band.sum(), abs=80)
    assert bl.LevelSet(level_set.volume).volume is level_set.volume
    assert sorted(level_set.solid_voxels().voxels().tolist()) == voxels[distances.astype("f4") < 0].tolist()


@pytest.mark.parametrize("distance", [-4 * H, -2 * H, 2 * H, 4 * H])
def test_an_offset_to_the_edge_of_the_band_keeps_every_sign(device, distance):
    moved = bl.LevelSet.from_mesh(*ring(), H, device=device).offset(distance).volume
    voxels = moved.voxels().numpy()
    exact = np.hypot(np.hypot(*(H * voxels[:, :2].T)) - 2, H * voxels[:, 2]) - 1 - distance
    assert np.abs(moved.lookup(voxels).numpy() - np.clip(exact, -3 * H, 3 * H)).max() < 0.4 * H


def test_the_mesh_is_closed_and_the_same_on_both_devices(device):
    here, there = (bl.LevelSet.from_mesh(*ring(), H, device=name) for name in (device, "cpu"))
    assert here.volume.to_bytes() == there.volume.to_bytes()
    assert here.offset(0.2).smooth().volume.to_bytes() == there.offset(0.2).smooth().volume.to_bytes()
    for level in 0, 2 * H, -H:
        mesh, other = here.to_mesh(level), there.to_mesh(level)
        assert np.array_equal(mesh.vertices, other.vertices) and np.array_equal(
            mesh.triangles, other.triangles
        )
        assert closed_volume(mesh) == pytest.approx(4 * np.pi**2 * (1 + level) ** 2, rel=0.012)
    assert here.area() == pytest.approx(8 * np.pi**2, rel=0.005) and mesh.vertices.dtype == np.float32
    far = ball(device, (5e5, 4e6, 0)).to_mesh()
    assert np.abs(from_ball((5e5, 4e6, 0))(far.vertices)).max() < 0.02 * H


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_any_values_give_a_closed_manifold(device, dtype):
    values = np.random.default_rng(4).integers(-2, 3, (21, 19, 26)).astype(dtype)
    mirrored = bl.Transform.affine(np.diag([1, -2, 0.5]))
    volume = bl.Volume.from_dense(values, lowest=(-9, 120, 4090), transform=mirrored, device=device)
    mesh = volume.to_mesh(0.5)
    assert (
        closed_volume(mesh) > 0
        and closed_volume(volume.to_mesh(-1)) > 0
        and closed_volume(volume.to_mesh(0)) > 0
    )
    grid = bl.Volume.from_mask(values != 0, lowest=(-9, 120, 4090), transform=mirrored, device=device)
    of_channel = grid.to_mesh(0.5, volume.lookup(grid.voxels()), background=0)
    assert np.array_equal(of_channel.vertices, mesh.vertices) and np.array_equal(
        of_channel.triangles, mesh.triangles
    )


def test_rays_hit_from_either_side(device):
    rng = np.random.default_rng(5)
    centre, radius = np.array([5e5, 4e6, 0]), 8.0
    origins, directions = rng.uniform(-14, 14, (4000, 3)), rng.normal(size=(4000, 3))
    directions[:300] *= np.eye(3)[np.arange(300) % 3]
    origins[300:400] -= 1e5 * directions[300:400]
    hits = ball(device, centre, radius).cast_rays(origins + centre, directions)
    a, b, c = (directions**2).sum(1), (origins * directions).sum(1), (origins**2).sum(1) - radius**2
    gap = b**2 / a - c
    exact = (-b + np.where(c > 0, -1, 1) * np.sqrt(a * np.abs(gap))) / a
    hit, missed = (gap > 0.5) & (exact > 0.01), (gap < -0.01) | (exact < -0.01)
    assert hit.sum() > 500 and np.all(hits.distances.numpy()[missed] == np.inf)
    assert np.abs((hits.distances.numpy() - exact) * np.sqrt(a))[hit].max() < 0.05 * H
    assert np.allclose(
        hits.normals.numpy()[hit], (origins + exact[:, None] * directions)[hit] / radius, atol=2e-3
    )
    odd = ball(device).cast_rays([[3.0, 0, 0]] * 3, [[-1, 0, 0], [0, 0, 0], [-0.5, 0, 0]], 3)
    assert np.allclose(odd.distances.numpy(), [2, np.inf, np.inf])
    with pytest.raises(bl.ArgumentError, match="ray 1 is not finite"):
        ball(device).cast_rays([[3.0, 0, 0]] * 2, [[-1, 0, 0], [np.nan, 0, 0]])
    with pytest.raises(bl.ArgumentError, match="groups go with a batch"):
        ball(device).cast_rays([[3.0, 0, 0]], [[-1, 0, 0]], groups=[7])


def test_a_mesh_stays_where_its_buffers_are(device):
    solid = bl.LevelSet.from_particles([[0.0, 0, 0]], 0.3, 0.1, origin=None, rebuildable=True, device=device)
    mesh = bl.Isosurface(solid)
    buffers = mesh.buffers
    solid.rebuild([[0.0, 0, 0]], 3.0)
    with pytest.raises(bl.CapacityError):
        mesh.rebuild()
    del buffers
    mesh.rebuild()
    assert np.array_equal(mesh.to_mesh().faces, solid.to_mesh().triangles)
    with pytest.raises(bl.ArgumentError, match="Isosurface does not pickle"):
        pickle.dumps(mesh)


def test_level_sets_are_saved_together(tmp_path):
    bl.save_all(tmp_path / "both.vdb", [ball("cpu"), ball("cpu").volume])
    assert [bl.LevelSet(own).area() for own in bl.load_all(tmp_path / "both.vdb", device="cpu")] == [
        ball("cpu").area()
    ] * 2


def test_a_batch_has_what_its_members_have_alone(device):
    (vertices, faces), count = ring(12), len(ring(12)[0])
    both = np.r_[vertices, CUBE], np.r_[faces, SIDES[2:] + count]
    batch = bl.LevelSet.from_mesh(*both, 0.1, offsets=[0, count, count, count + 8], device=device)
    alone = [
        bl.LevelSet.from_mesh(*mesh, 0.1, device=device)
        for mesh in ((vertices, faces), (CUBE, []), (CUBE, SIDES[2:]))
    ]
    for member, (own, mesh) in enumerate(zip(alone, batch.to_mesh(), strict=True)):
        assert batch.volume[member].to_bytes() == own.volume.to_bytes()
        assert batch.offset(0.3).volume[member].to_bytes() == own.offset(0.3).volume.to_bytes()
        assert np.array_equal(mesh.triangles, own.to_mesh().triangles)
    assert batch.area() == [own.area() for own in alone]
    balls = bl.LevelSet.from_particles(np.zeros((2, 3)), [1.0, 0.5], H, offsets=[0, 1, 2], device=device)
    assert balls.volume[1].to_bytes() == ball(device, radius=0.5).volume.to_bytes()
    assert np.allclose(
        balls.cast_rays([[2.0, 0, 0]] * 2, [[-1.0, 0, 0]] * 2, groups=[1, 0]).distances.numpy(), [1.5, 1]
    )
    assert balls.resample(0.1).enclosed_volume() == pytest.approx([4.19, 0.52], rel=0.03)
    assert balls.solid_voxels().counts().voxels == pytest.approx(4.71 / H**3, rel=0.01)


def test_the_rays_of_a_batch_take_offsets_or_lists(device):
    balls = bl.LevelSet.from_particles(np.zeros((2, 3)), [1.0, 0.5], H, offsets=[0, 1, 2], device=device)
    origins, directions = np.array([[2.0, 0, 0]] * 3), np.array([[-1.0, 0, 0]] * 3)
    for hits in (
        balls.cast_rays(origins, directions, offsets=[0, 1, 3]),
        balls.cast_rays([origins[:1], origins[1:]], [directions[:1], directions[1:]]),
    ):
        assert np.allclose(hits.distances.numpy(), [1, 1.5, 1.5])
    for options, cause in [
        ({"offsets": [0, 3]}, "for 1 members"),
        ({"offsets": [0, 1, 4]}, "the 3 rays"),
        ({"offsets": [0, 1, 3], "groups": [0, 1, 1]}, "either"),
    ]:
        with pytest.raises(bl.ArgumentError, match=cause):
            balls.cast_rays(origins, directions, **options)
    rays = bl.array(origins, device=device), bl.array(directions, device=device)
    with pytest.raises(bl.CaptureError, match="give groups"), bl.Graph(device):
        balls.cast_rays(*rays, offsets=[0, 1, 3], out=hits)


@pytest.mark.parametrize("source", ["mesh", "holed mesh", "particles"])
def test_a_replay_follows_its_input_and_an_overflow_loses_nothing(device, source):
    vertices, faces = ring(12)

    def build(points, **options):
        if source == "particles":
            return bl.LevelSet.from_particles(points, 0.4, 0.1, device=device, **options)
        return bl.LevelSet.from_mesh(points, faces[9 * (source != "mesh") :], 0.1, device=device, **options)

    points = bl.array(vertices, device=device)
    level_set, grown = build(points, rebuildable=True), build(vertices, rebuildable=True)
    mesh = bl.Isosurface(level_set.offset(0.1, out=grown))

    def record():
        with bl.Graph(device) as graph:
            level_set.rebuild(points)
            level_set.offset(0.1, out=grown)
            mesh.rebuild()
        return graph

    graph, moved = record(), vertices * 1.05 + 0.3
    # A direct call takes scratch of its own, and the graph must keep what it was captured with.
    level_set.rebuild(vertices - 0.2)
    assert level_set.volume.to_bytes() == build(vertices - 0.2).volume.to_bytes()
    points.write(moved)
    graph.replay()
    assert level_set.volume.to_bytes() == build(moved).volume.to_bytes()
    assert np.array_equal(mesh.to_mesh().vertices, build(moved).offset(0.1).to_mesh().vertices)

    points.write(vertices * 4)
    graph.replay()
    with pytest.raises(bl.CapacityError):
        level_set.to_mesh()
    assert level_set.status().flags & bl.Flags.OVERFLOW
    assert level_set.volume.to_bytes() == build(moved).volume.to_bytes()
    for _ in range(8):
        for part in level_set, grown, mesh:
            part.reserve()
        record().replay()
        if not any([level_set.status().flags, grown.status().flags, mesh.status().overflowed]):
            break
    assert np.array_equal(mesh.to_mesh().triangles, build(vertices * 4).offset(0.1).to_mesh().triangles)

    points.write(np.where(np.arange(len(vertices))[:, None] == 50, np.nan, vertices))
    record().replay()
    with pytest.raises(bl.ArgumentError, match="not finite"):
        level_set.to_mesh()
    assert level_set.status().skipped > 0


def test_a_direct_rebuild_grows_and_a_pickle_keeps_the_mesh(device):
    level_set = bl.LevelSet.from_mesh(CUBE, SIDES, H, rebuildable=True, device=device)
    mesh = bl.Isosurface(level_set)
    for own in level_set, pickle.loads(pickle.dumps(level_set)):
        own.rebuild(CUBE * 6)
        assert (
            own.volume.to_bytes()
            == bl.LevelSet.from_mesh(CUBE * 6, SIDES, H, device=device).volume.to_bytes()
        )
    mesh.rebuild()
    assert closed_volume(mesh.to_mesh()) == pytest.approx(216, rel=2e-3)


def test_bad_input_is_named(device):
    good = ball(device, max_leaves=400)
    before = good.volume.to_bytes()
    for message, call in {
        "vertex 1 is not finite": lambda: bl.LevelSet.from_mesh(
            [[0, 0, 0], [np.inf, 0, 0], [0, 1, 0]], [[0, 1, 2]], H, device=device
        ),
        "triangle 0 .* range of int32": lambda: bl.LevelSet.from_mesh(CUBE + 1e12, SIDES, H, device=device),
        "particle 1 is not finite": lambda: good.rebuild([[0, 0, 0], [np.nan, 0, 0]]),
        "particle 0 .* radius": lambda: good.rebuild([[0.0, 0, 0]], [-1.0]),
        "radius must be positive": lambda: ball(device, radius=0),
        "half width must be": lambda: ball(device, half_width=1),
        "offsets": lambda: bl.LevelSet.from_particles(CUBE, 1, H, offsets=[0, 9], device=device),
        "member 1 has vertices but no face": lambda: bl.LevelSet.from_mesh(
            np.r_[CUBE, CUBE], np.r_[SIDES, SIDES], H, offsets=[0, 8, 16], device=device
        ),
        "have 1 and 2 members$": lambda: good.union(
            bl.LevelSet.from_particles(CUBE, 1, H, offsets=[0, 4, 8], device=device)
        ),
        "outside the band": lambda: good.to_mesh(1),
        "must be finite": lambda: good.offset(np.nan),
        "exact size": lambda: ball(device).rebuild(CUBE),
        "grid of float": lambda: bl.LevelSet(good.solid_voxels()),
        "cannot be 0": lambda: bl.LevelSet(bl.Volume.from_points(CUBE, background=0.0)),
        "cubic voxels": lambda: bl.LevelSet(bl.Volume.from_points(CUBE, (1, 2, 1), background=3.0)),
        "not a number": lambda: bl.LevelSet.from_voxels([[0, 0, 0]], [np.nan], H, device=device),
    }.items():
        with pytest.raises(bl.ArgumentError, match=message):
            call()
    with pytest.raises(bl.CapacityError):
        good.rebuild(CUBE * 3)
    assert good.status() and good.volume.to_bytes() == before
    assert len(bl.LevelSet.from_particles([], 1, H, device=device).to_mesh().vertices) == 0


def test_a_rebuild_skips_particles_or_does_not_wait(device):
    drops = np.array([[0.0, 0, 0], [np.nan, 0, 0]])
    water = bl.LevelSet.from_particles(drops, 0.6, 0.1, skip_invalid=True, rebuildable=True, device=device)
    area = water.area()
    for wait in True, False:
        water.rebuild(drops, skip_invalid=True, wait=wait)
        assert water.area() == area and water.status().skipped == 1
    water.rebuild(drops, wait=False)
    with pytest.raises(bl.ArgumentError, match="without a wait"):
        water.area()
    assert water.status().skipped == 1 and water.area() == area


def test_a_mesh_is_rebuilt_without_a_wait(device):
    solid = bl.LevelSet.from_mesh(CUBE, SIDES, H, rebuildable=True, device=device)
    solid.rebuild(CUBE * 0.8, wait=False)
    assert (
        solid.volume.to_bytes()
        == bl.LevelSet.from_mesh(CUBE * 0.8, SIDES, H, device=device).volume.to_bytes()
    )
    solid.rebuild(CUBE * np.nan, wait=False)
    with pytest.raises(bl.ArgumentError, match="without a wait"):
        solid.area()
