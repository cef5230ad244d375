import importlib
import pickle

import numpy as np
import pytest
from meshes import CUBE, SIDES, ring, sheet, soup
from support import SANITIZING

import broadleaf as bl


@pytest.fixture
def igl(device):
    if device != "cpu" and importlib.util.find_spec("igl") is None:
        pytest.skip("libigl is absent")
    return pytest.importorskip("igl")


def dot(a, b):
    return (a * b).sum(-1)


def seen(vertices, faces, points):
    return np.moveaxis(vertices.astype(float)[faces] - points.astype(float)[:, None, None], 2, 0)


def all_distances(vertices, faces, points):
    a, b, c = seen(vertices, faces, points)
    normal, sides = np.cross(b - a, c - a), ((a, b), (b, c), (c, a))
    with np.errstate(all="ignore"):
        shares = (np.nan_to_num(-dot(p, q - p) / dot(q - p, q - p)).clip(0, 1)[..., None] for p, q in sides)
        edges = np.min(
            [np.linalg.norm(p + t * (q - p), axis=-1) for (p, q), t in zip(sides, shares, strict=True)], 0
        )
        is_over = np.all([dot(np.cross(p, q), normal) > 1e-25 for p, q in sides], 0) & (
            dot(normal, normal) > 1e-26
        )
        return np.where(is_over, abs(dot(a, normal)) / np.linalg.norm(normal, axis=-1), edges)


def solid_angles(vertices, faces, points):
    a, b, c = seen(vertices, faces, points)
    la, lb, lc = np.linalg.norm([a, b, c], axis=-1)
    return np.arctan2(
        dot(a, np.cross(b, c)), la * lb * lc + dot(a, b) * lc + dot(b, c) * la + dot(c, a) * lb
    ).sum(1) / (2 * np.pi)


def all_hits(vertices, faces, origins, directions):
    a, b, c = seen(vertices, faces, origins)
    weights = np.array(
        [dot(np.cross(p, q), directions[:, None].astype(float)) for p, q in ((b, c), (c, a), (a, b))]
    )
    with np.errstate(all="ignore"):
        t = dot(a, np.cross(b, c)) / weights.sum(0)
    return np.where(((weights > 0).all(0) | (weights < 0).all(0)) & (t >= 0), t, np.inf)


@pytest.mark.parametrize(("dtype", "offset", "error"), [("f4", 0, 1e-5), ("f8", 0, 1e-11), ("f8", 6e6, 1e-8)])
def test_a_soup_has_the_answers_of_brute_force(device, dtype, offset, error):
    rng = np.random.default_rng(0)
    vertices, faces = soup(rng)
    points = rng.normal(size=(700, 3)) * rng.choice([0.5, 3], (700, 1))
    vertices, points, directions = (
        (vertices + offset).astype(dtype),
        (points + offset).astype(dtype),
        rng.normal(size=(700, 3)).astype(dtype),
    )
    surface, distances = bl.Surface(vertices, faces, device=device), all_distances(vertices, faces, points)
    found = bl.Closest(*(array.numpy() for array in surface.closest(points)))
    assert found.distances.dtype == dtype and found.barycentric.min() >= 0
    np.testing.assert_allclose(found.distances, distances.min(1), atol=error)
    np.testing.assert_allclose(distances[np.arange(700), found.faces], found.distances, atol=error)
    np.testing.assert_allclose(np.linalg.norm(found.points - points, axis=1), found.distances, atol=error)
    np.testing.assert_allclose(
        np.einsum("qc,qca->qa", found.barycentric, vertices[faces[found.faces]]),
        found.points,
        rtol=0,
        atol=error,
    )
    assert np.array_equal(
        surface.closest(points, 0.2).faces.numpy(), np.where(found.distances <= 0.2, found.faces, -1)
    )
    np.testing.assert_allclose(
        surface.winding_number(points).numpy(), solid_angles(vertices, faces, points), atol=error
    )

    hits, times = (
        bl.Hits(*(array.numpy() for array in surface.cast_rays(points, directions))),
        all_hits(vertices, faces, points, directions),
    )
    is_hit = np.isfinite(times.min(1))
    assert is_hit.sum() > 200 and np.array_equal(hits.faces, np.where(is_hit, times.argmin(1), -1))
    np.testing.assert_allclose(hits.distances, times.min(1), atol=10 * error)
    corners = vertices[faces[hits.faces[is_hit]]].astype(float)
    ends = points[is_hit] + hits.distances[is_hit, None] * directions[is_hit]
    np.testing.assert_allclose(
        np.einsum("qc,qca->qa", hits.barycentric[is_hit], corners), ends, rtol=0, atol=10 * error
    )
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.testing.assert_allclose(
        hits.normals[is_hit], normals / np.linalg.norm(normals, axis=1, keepdims=True), atol=1e-5
    )
    assert np.array_equal(surface.occluded(points, directions, 0.5).numpy(), times.min(1) <= 0.5)


def test_a_tie_goes_to_the_lowest_face(device):
    rng = np.random.default_rng(1)
    vertices, faces = ring()
    faces = rng.permutation(faces)
    # The ring is convex at its rim, so these points are closest to a vertex, and the others are one.
    rim = np.flatnonzero(np.hypot(*vertices[:, :2].T) > 2.999)
    at = np.r_[rim, np.arange(len(vertices))]
    points = np.r_[vertices[rim] * 1.37, vertices]
    lowest = (vertices[faces][None] == vertices[at, None, None]).all(-1).any(-1).argmax(1)
    assert np.array_equal(bl.Surface(vertices, faces, device=device).closest(points).faces.numpy(), lowest)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_no_ray_slips_through_an_edge_or_a_vertex(device, dtype):
    rng = np.random.default_rng(2)
    flat, faces = sheet(30)
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    for vertices, up in ((flat, np.array([0, 0, 1.0])), (0.37 * flat @ turn, turn[2])):
        inner = vertices[faces[((flat[faces, :2] > 0) & (flat[faces, :2] < 29)).all((1, 2))]].astype(dtype)
        targets = np.concatenate(
            [
                inner[:, 0] + share * (inner[:, side] - inner[:, 0])
                for side in (1, 2)
                for share in (0, 0.3, 0.5)
            ]
        )
        surface = bl.Surface(vertices.astype(dtype), faces, device=device)
        for way in (up, 40 * up + rng.normal(0, 9, targets.shape)):
            origins = (targets + way).astype(dtype)
            np.testing.assert_allclose(
                surface.cast_rays(origins, targets - origins).distances.numpy(), 1, atol=1e-4
            )


@pytest.mark.parametrize("kind", ["closed", "inside out", "unwelded", "with a hole", "overlapping"])
def test_the_inside_of_a_cube(device, kind):
    vertices, faces = {
        "closed": (CUBE, SIDES),
        "inside out": (CUBE, SIDES[:, ::-1]),
        "unwelded": (CUBE[SIDES].reshape(-1, 3), np.arange(36).reshape(-1, 3)),
        "with a hole": (CUBE, SIDES[:-1]),
        "overlapping": (np.r_[CUBE * [0.8, 1, 1], CUBE * [0.8, 1, 1] + [0.2, 0, 0]], np.r_[SIDES, SIDES + 8]),
    }[kind]
    # Many are straight below corners, edges and diagonals, or in the plane of a side.
    points = np.indices((9, 9, 9)).reshape(3, -1).T / 4 - 0.5
    depths = abs(points - 0.5).max(1) - 0.5
    points, surface = points[depths != 0], bl.Surface(vertices, faces, device=device)
    np.testing.assert_allclose(
        surface.winding_number(points).numpy(), solid_angles(vertices, faces, points), atol=1e-12
    )
    assert np.array_equal(surface.contains(points).numpy(), depths[depths != 0] < 0)
    expected = np.sign(depths[depths != 0]) * all_distances(vertices, faces, points).min(1)
    np.testing.assert_allclose(surface.signed_distance(points).numpy(), expected, atol=1e-12)
    assert np.array_equal(surface.signed_distance(points, 0.01).numpy(), np.inf * np.sign(expected))


def test_inside_tests_agree_with_winding_numbers_beside_long_boundaries(device):
    rng = np.random.default_rng(3)
    vertices, faces = ring(30 if SANITIZING else 120)
    faces = faces[(rng.random(len(faces)) > 0.2) & (vertices[faces, 0].max(1) < 2)]
    surface, points = bl.Surface(vertices, faces, device=device), rng.uniform(-3, 3, (3000, 3)) * [1, 1, 0.4]
    numbers = surface.winding_number(points).numpy()
    np.testing.assert_allclose(numbers[:50], solid_angles(vertices, faces, points[:50]), atol=1e-10)
    assert (abs(numbers - 0.5) < 0.05).sum() > 10 and np.array_equal(
        surface.contains(points).numpy(), numbers > 0.5
    )


def test_a_mesh_with_a_crack_round_every_face_has_an_inside(device):
    rng = np.random.default_rng(4)
    vertices, faces = ring(30 if SANITIZING else 120)
    corners = vertices[faces].reshape(-1, 3) + 1e-4 * rng.normal(size=(faces.size, 3))
    cracked = bl.Surface(corners, np.arange(len(corners)).reshape(-1, 3), device=device)
    points = rng.uniform(-3, 3, (600 if SANITIZING else 3000, 3)) * [1, 1, 0.4]
    depths = bl.Surface(vertices, faces, device=device).signed_distance(points).numpy()
    clear = abs(depths) > 0.01
    assert (depths < 0).sum() > 100 and np.array_equal(
        cracked.contains(points[clear]).numpy(), depths[clear] < 0
    )


@pytest.mark.parametrize("length", [1e-30, 1e30])
def test_a_ray_hits_whatever_the_length_of_its_direction(device, length):
    origins, directions = np.float32([[-1, -2, 0.3]]), np.float32([[1, 2.5, 0]]) * np.float32(length)
    hits = bl.Surface(CUBE.astype("f4"), SIDES, device=device).cast_rays(origins, directions)
    np.testing.assert_allclose(hits.distances.numpy(), 1 / length, rtol=1e-6)


def test_a_replay_follows_a_mesh_that_tears_and_mends(device):
    rng = np.random.default_rng(4)
    whole, faces = CUBE[SIDES].reshape(-1, 3), np.arange(36).reshape(-1, 3)
    vertices, points = (
        bl.array(whole, device=device),
        bl.array(rng.uniform(-0.5, 1.5, (200, 3)), device=device),
    )
    surface, numbers = bl.Surface(vertices, faces), bl.zeros(200, "f8", device=device)
    found = bl.Closest(distances=bl.zeros(200, "f8", device=device))
    with bl.Graph(device) as graph:
        surface.rebuild(vertices)
        surface.winding_number(points, out=numbers)
        assert surface.closest(points, out=found).faces is None
    for moved in (whole + rng.normal(0, 0.2, whole.shape), 2 * whole):
        vertices.write(moved)
        graph.replay()
        np.testing.assert_allclose(numbers.numpy(), solid_angles(moved, faces, points.numpy()), atol=1e-12)
        np.testing.assert_allclose(
            found.distances.numpy(), all_distances(moved, faces, points.numpy()).min(1)
        )
    for array, name in ((points, "query 7"), (vertices, "vertex 7")):
        array.write(np.where(np.arange(len(array))[:, None] == 7, np.nan, array.numpy()))
        graph.replay()
        with pytest.raises(bl.ArgumentError, match=name):
            surface.contains([[0, 0, 0]])
        assert surface.status().ever_invalid_query and np.flatnonzero(np.isnan(numbers.numpy())).tolist() == [
            7
        ]
    assert surface.status().first_skipped == 7


def test_each_group_has_the_answers_that_it_has_alone(device):
    rng, ids = np.random.default_rng(5), [9, -4, 2**31 - 1]
    meshes = [soup(rng), ring(), (CUBE, SIDES[1:])]
    firsts = np.cumsum([[0, 0]] + [list(map(len, mesh)) for mesh in meshes], axis=0)
    faces = np.concatenate([mesh[1] + first[0] for mesh, first in zip(meshes, firsts, strict=False)])
    together = bl.Surface(
        np.concatenate([mesh[0] for mesh in meshes]),
        faces,
        groups=np.repeat(ids, np.diff(firsts[:, 0])),
        device=device,
    )
    together = pickle.loads(pickle.dumps(together))
    # There are enough for them to be sorted.
    points, groups = rng.uniform(-2, 2, (70_000, 3)), rng.choice([*ids, 5], 70_000)
    found, distances = (
        together.closest(points, groups=groups).faces.numpy(),
        together.signed_distance(points, groups=groups).numpy(),
    )
    hits = together.cast_rays(points, -points, groups=groups).distances.numpy()
    assert (found[groups == 5] == -1).all() and np.isposinf([distances[groups == 5], hits[groups == 5]]).all()
    for mesh, first, group in zip(meshes, firsts, ids, strict=False):
        alone, rows = bl.Surface(*mesh), np.flatnonzero(groups == group)[:3000]
        assert np.array_equal(alone.closest(points[rows]).faces.numpy() + first[1], found[rows])
        assert np.array_equal(alone.signed_distance(points[rows]).numpy(), distances[rows])
        assert np.array_equal(alone.cast_rays(points[rows], -points[rows]).distances.numpy(), hits[rows])
    nearest = np.min([bl.Surface(*mesh).closest(points[:99]).distances.numpy() for mesh in meshes], 0)
    assert np.array_equal(together.closest(points[:99]).distances.numpy(), nearest)


def test_empty_meshes_miss_and_bad_input_is_named(device):
    point, up = [[0.5, 0.5, 0.5]], [[0, 0, 1]]
    for vertices, groups in ((np.empty((0, 3)), None), (CUBE, None), (np.empty((0, 3)), np.empty(0, int))):
        empty = bl.Surface(vertices, [], groups=groups, device=device)
        assert (empty.closest(point).faces.tolist(), empty.cast_rays(point, up).distances.tolist()) == (
            [-1],
            [np.inf],
        )
        assert (empty.contains(point).tolist(), empty.signed_distance(point).tolist()) == ([False], [np.inf])
    surface = bl.Surface(CUBE.astype("f4"), SIDES, device=device)
    assert surface.closest(np.empty((0, 3))).points.shape == (0, 3) and surface.occluded(
        point, [[0, 0, 0]]
    ).tolist() == [False]
    for cause, call in {
        "face 1 has vertex 8": lambda: bl.Surface(CUBE, [[0, 1, 2], [0, 1, 8]], device=device),
        "vertex 7 is not finite": lambda: bl.Surface(np.r_[CUBE[:7], [[np.inf] * 3]], SIDES, device=device),
        "face 4 spans groups 0 and 1": lambda: bl.Surface(
            CUBE, SIDES, groups=CUBE[:, 0].astype(int), device=device
        ),
        "query 1 is not finite": lambda: surface.signed_distance([*point, [0, np.nan, 0]]),
        "query 0 is not finite": lambda: surface.cast_rays(point, [[np.inf, 0, 0]]),
        "no groups": lambda: surface.contains(point, groups=[0]),
        "cannot be -1": lambda: surface.closest(point, -1),
        "8 vertices, not 7": lambda: surface.refit(CUBE[:7]),
    }.items():
        with pytest.raises(bl.ArgumentError, match=cause):
            call()
    surface.refit(CUBE + 1e9)
    assert surface.signed_distance(np.add(point, 1e9)).tolist() == [-0.5]


@pytest.mark.parametrize("scene", ["armadillo-rollers", "cloth-ball"])
def test_the_scenes_have_libigls_answers(device, igl, data, scene):
    mesh, rng = bl.read_mesh(min((data / scene / "frames").glob("*.ply"))), np.random.default_rng(6)
    vertices, faces = mesh.vertices.astype(float), mesh.triangles.astype(np.int64)
    points = vertices[rng.integers(len(vertices), size=2000)] + rng.normal(
        0, 0.02 * np.ptp(vertices), (2000, 3)
    )
    surface, numbers = bl.Surface(vertices, faces, device=device), igl.winding_number(vertices, faces, points)
    np.testing.assert_allclose(surface.winding_number(points).numpy(), numbers, atol=1e-9)
    distances = np.sqrt(igl.point_mesh_squared_distance(points, vertices, faces)[0])
    np.testing.assert_allclose(
        surface.signed_distance(points).numpy(), np.where(abs(numbers) > 0.5, -distances, distances)
    )


def test_the_depth_camera_sees_each_scene(device, example):
    camera = example("depth_camera")
    depths, scene = camera.film(device, count=4, pixels=15), camera.scenes(4, 0.2).reshape(4, -1, 3)
    faces = np.r_[camera.patch_faces(), camera.patch_faces() + camera.SIDE**2]
    directions = np.c_[np.linspace(-0.45, 0.45, 15), np.full(15, 0.45 * 3 / 7), -np.ones(15)]
    expected = [all_hits(own, faces, np.tile([0, 0, 4], (15, 1)), directions).min(1) for own in scene]
    np.testing.assert_allclose(depths[:, 4], expected, atol=1e-4)
    assert depths.min() < 3 and 3.8 < depths.max() < 4.2


def test_particles_stay_outside_a_deforming_ball(device, example):
    most = 0
    for surface, positions, touching in example("particles_on_mesh").simulate(device, count=300, steps=60):
        assert surface.signed_distance(positions).numpy().min() > 0.01
        most = max(most, touching)
    assert most > 50
