"""IPC Toolkit is the oracle for candidates, distances and steps."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from meshes import scene
from support import SANITIZING, cloud

import broadleaf as bl

TYPES = {
    "vv": "vertex_vertex",
    "ev": "edge_vertex",
    "ee": "edge_edge",
    "fv": "face_vertex",
    "ef": "edge_face",
    "ff": "face_face",
}
FIELDS = {
    "vv": ("vertex0_id", "vertex1_id"),
    "ev": ("edge_id", "vertex_id"),
    "ee": ("edge0_id", "edge1_id"),
    "fv": ("face_id", "vertex_id"),
    "ef": ("edge_id", "face_id"),
    "ff": ("face0_id", "face1_id"),
}


def soup(seed, offset=0.0):
    """Small triangles, some sharing vertices, in motion."""
    rng = np.random.default_rng(seed)
    start = np.repeat(rng.random((100, 3)) * 4, 4, axis=0) + rng.normal(0, 0.15, (400, 3)) + offset
    faces = (np.arange(100)[:, None, None] * 4 + [[0, 1, 2], [1, 2, 3]]).reshape(-1, 3).astype(np.int32)
    return start, start + rng.normal(0, 0.1, start.shape), faces


def assert_same_candidates(broad_phase, mesh, types):
    for name in types:
        theirs = [
            [getattr(pair, field) for field in FIELDS[name]]
            for pair in getattr(broad_phase, f"detect_{TYPES[name]}_candidates")()
        ]
        assert mesh.candidates(name, sort=True).tolist() == sorted(
            map(sorted if name[0] == name[1] else list, theirs)
        )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("offset", "radius"), [(0, 0), (3e5, 0.01)])
def test_candidates_are_ipctks(device, ipctk, exact, offset, radius):
    start, end, faces = soup(0, offset)
    mesh = bl.CollisionMesh(start, end, faces=faces, radius=radius, exact=exact, device=device)
    assert np.array_equal(mesh.edges, ipctk.edges(faces))
    broad_phase = ipctk.BruteForce() if exact else ipctk.LBVH()
    broad_phase.build(start, end, mesh.edges, faces, radius)
    assert_same_candidates(broad_phase, mesh, TYPES)


def test_a_real_scene_has_ipctks_candidates(device, ipctk, data):
    start, end, faces = scene(data / "cloth-funnel")
    broad_phase = ipctk.LBVH()
    broad_phase.build(start, end, bl.edges_of(faces), faces, 0.0)
    assert_same_candidates(broad_phase, bl.CollisionMesh(start, end, faces=faces, device=device), TYPES)


@pytest.mark.parametrize("seed", range(4))
def test_steps_are_ipctks(device, ipctk, seed):
    start, end, faces = soup(seed)
    min_distance = 1e-5 * (seed % 2)
    theirs = ipctk.compute_collision_free_stepsize(
        ipctk.CollisionMesh(start, ipctk.edges(faces), faces),
        start,
        end,
        min_distance=min_distance,
        narrow_phase_ccd=ipctk.AdditiveCCD(),
    )
    assert bl.max_step(
        start, end, faces=faces, min_distance=min_distance, device=device
    ).size == pytest.approx(theirs, rel=0.01)


def test_distances_are_ipctks(device, ipctk):
    start, _, faces = soup(1)
    mesh = bl.CollisionMesh(start, faces=faces, radius=0.1, device=device)
    pairs = mesh.candidates("fv")
    theirs = [
        ipctk.point_triangle_distance(start[vertex], *start[faces[face]]) for face, vertex in pairs.numpy()
    ]
    assert len(theirs) > 100
    assert np.allclose(np.square(mesh.distances("fv", pairs)), theirs, rtol=1e-9)


def test_brute_force_gives_the_same_answers(device):
    start, end, faces = soup(3)
    tree, brute = (
        bl.CollisionMesh(start, end, faces=faces, brute_force=choice, device=device)
        for choice in (False, True)
    )
    for name in TYPES:
        assert brute.candidates(name, sort=True).tolist() == tree.candidates(name, sort=True).tolist() != []
    assert brute.intersections(sort=True).tolist() == tree.intersections(sort=True).tolist() != []
    assert brute.max_step().size == tree.max_step().size


def test_intersections_are_ipctks(device, ipctk):
    start, _, faces = soup(3)
    mesh = bl.CollisionMesh(start, faces=faces, device=device)
    crossing = [
        [edge, face]
        for edge, face in mesh.candidates("ef", sort=True).tolist()
        if ipctk.is_edge_intersecting_triangle(*start[mesh.edges[edge]], *start[faces[face]])
    ]
    assert mesh.intersections(sort=True).tolist() == crossing != []

    swept = bl.CollisionMesh(start, start[::-1], faces=faces, radius=0.01, device=device)
    before = swept.candidates("ee", sort=True).tolist()
    assert swept.intersections(sort=True).tolist() == crossing
    assert swept.candidates("ee", sort=True).tolist() == before


def test_only_different_components_pair(device):
    rule = bl.Filter.different_components()
    mesh = bl.CollisionMesh(np.zeros((4, 3)), edges=[[0, 1], [1, 2]], filter=rule, device=device)
    assert mesh.candidates("vv", sort=True).tolist() == [[0, 3], [1, 3], [2, 3]]


def test_resting_contact_that_tilts_takes_the_whole_step(device):
    start, end = ([[-1, -1, -tilt], [1, -1, tilt], [0, 1, 0], [0, 0, 1e-6]] for tilt in (0, 1))
    step = bl.max_step(start, end, faces=[[0, 1, 2]], device=device)
    assert (step.size, step.capped_pairs) == (1, 0)


def test_a_graph_rebuilds_and_steps(device):
    start, end, faces = soup(2)
    first, last, pairs = (
        bl.array(start, device=device),
        bl.array(start, device=device),
        bl.PairList(10, device=device),
    )
    mesh = bl.CollisionMesh(first, last, faces=faces)
    with bl.Graph(device) as graph:
        mesh.rebuild(first, last)
        assert mesh.max_step() is None
        assert mesh.candidates("ee", out=pairs, sort=True) is pairs
        with pytest.raises(bl.CaptureError, match="PairList"):
            mesh.candidates("ee")
    last.write(end)
    graph.replay()
    step = bl.max_step(start, end, faces=faces)
    assert (mesh.last_step().limiting_pair, mesh.step_size.tolist()) == (step.limiting_pair, [step.size])
    assert mesh.times_of_impact(step.limiting_pair[0], [step.limiting_pair[1:]]).tolist() == [step.size]
    status = pairs.status()
    assert (status.ever_overflowed, status.found, pairs.count.tolist()) == (
        True,
        mesh.count_candidates("ee"),
        [0],
    )


def test_capacity_is_learned_and_results_are_not_overwritten(device):
    mesh = bl.CollisionMesh(np.zeros((200, 3)), device=device)
    before = mesh.candidates("vv", sort=True)
    mesh.rebuild(np.arange(600.0).reshape(-1, 3) // 6)
    assert len(mesh.candidates("vv")) == 100
    mesh.refit(np.zeros((200, 3), np.float32))
    assert mesh.candidates("vv", sort=True).tolist() == before.tolist()
    assert (len(before), mesh.status().retries) == (19900, 1)


def is_odd_sum(a, b):
    return (a + b) % 2 == 1


def test_filters_combine_and_pickle(device):
    rule = (
        bl.Filter.different_patches([2**40, 2**40, 5, 5]) | bl.Filter.overrides({(1, 0): True}, default=False)
    ) & is_odd_sum
    mesh = bl.CollisionMesh(
        np.zeros((4, 2)), filter=rule & ~~bl.Filter.not_both_static([1, 0, 0, 1]), device=device
    )
    for copy in (mesh, pickle.loads(pickle.dumps(mesh))):
        assert (copy.device, copy.candidates("vv", sort=True).tolist()) == (device, [[0, 1], [1, 2]])


def test_a_callable_can_raise_and_cannot_deadlock(device):
    mesh = bl.CollisionMesh(np.zeros((2, 3)), filter=lambda a, b: 1 / 0, device=device)
    with pytest.raises(ZeroDivisionError):
        mesh.max_step()
    mesh = bl.CollisionMesh(np.zeros((2, 3)), filter=lambda a, b: mesh.candidates("vv"), device=device)
    with pytest.raises(bl.ArgumentError, match="callback"):
        mesh.candidates("vv")


def test_a_bvh(device):
    lower, groups = cloud(0, 300, 8), np.arange(300) % 2
    tree = bl.Bvh(lower, lower + 1, groups=groups, device=device)
    meets = ((lower[:, None] <= lower + 1) & (lower <= lower[:, None] + 1)).all(2)
    same = meets & (groups[:, None] == groups)
    for copy in (tree, pickle.loads(pickle.dumps(tree))):
        copy.validate()
        assert copy.self_pairs(sort=True).tolist() == np.argwhere(np.triu(same, 1)).tolist()
    assert tree.pairs_with(tree, sort=True).tolist() == np.argwhere(same).tolist()
    pairs = tree.query_boxes(lower, lower + 1, out=bl.PairList(device=device), sort=True)
    assert pickle.loads(pickle.dumps(pairs)).pairs().tolist() == np.argwhere(meets).tolist()
    flat = bl.Bvh([[0, 0], [5, 0]], [[1, 1], [6, 1]], device=device)
    assert flat.query_rays([[-1, 0.5]], [[2, 0]], 2.9).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"faces": [[0, 1, 2], [0, 1, -1]]}, "face 1 has vertex -1"),
        ({"faces": [[0, 1, 3]]}, "face 0 has vertex 3"),
        ({"faces": [[0.0, 1, 2]]}, "must be integers"),
        ({"end": np.zeros((2, 3))}, "shape"),
        ({"end": [[0, 0, 0], [0, np.nan, 0], [0, 0, 0]]}, "vertex 1 is not finite"),
        ({"filter": bl.Filter.overrides({(0, 9): True})}, "vertex 9"),
        ({"radius": -1}, "radius"),
        ({"pair_types": ["xx"]}, "unknown type of pair"),
        ({"filter": bl.Filter.different_patches([1])}, "1 entries"),
    ],
)
def test_bad_meshes(arguments, text):
    with pytest.raises(bl.ArgumentError, match=text):
        bl.CollisionMesh(np.zeros((3, 3)), **arguments)


def test_threads_get_their_own_steps(device):
    mesh = bl.CollisionMesh([[0, 0, 1], [0, 0, 0]], [[0, 0, -1], [0, 0, 0]], radius=0.3, device=device)
    with pytest.raises(bl.ArgumentError, match="no step"):
        mesh.last_step()
    repeats = 3 if SANITIZING else 500
    with ThreadPoolExecutor(2) as pool:
        sizes = list(pool.map(lambda distance: mesh.max_step(distance).size, [0, 0.5] * repeats))
    assert sizes == pytest.approx([0.45, 0.225] * repeats)


def test_each_group_has_a_step_of_its_own(device):
    start = np.tile([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.2, 0.2, 1]], (3, 1))
    end, faces = start.copy(), [[0, 1, 2], [4, 5, 6], [8, 9, 10]]
    end[3::4, 2] = [-1, 0.5, -3]
    mesh = bl.CollisionMesh(start, end, faces=faces, groups=np.repeat([5, -2, 9], 4), device=device)
    step = mesh.max_step()
    assert mesh.group_ids.tolist() == [-2, 5, 9] and np.allclose(step.sizes.numpy(), [1, 0.45, 0.225])
    assert step.limiting_pair == ("fv", 2, 11) and mesh.candidates("fv", sort=True).tolist() == [
        [0, 3],
        [2, 11],
    ]

    first, last, mask = (bl.array(values, device=device) for values in (start, end, np.ones(3, bool)))
    with bl.Graph(device) as graph:
        mesh.rebuild(first, last, mask=mask)
        sizes = mesh.max_step().sizes
    end[5] = np.nan
    last.write(end)
    mask.write([True, True, False])
    graph.replay()
    assert np.allclose(sizes.numpy(), [0, 0.45, 0]) and mesh.failed_groups.tolist() == [True, False, False]
    assert mesh.status().first_skipped == 5 and np.allclose(step.sizes.numpy(), [1, 0.45, 0.225])
    mask.write([False, True, True])
    graph.replay()
    assert np.allclose(pickle.loads(pickle.dumps(mesh)).max_step().sizes.numpy(), [0, 0.45, 0.225])
    with pytest.raises(bl.ArgumentError, match="face 0 spans groups 0 and 1"):
        bl.CollisionMesh(start, faces=faces, groups=np.arange(12))


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 1e-10])
def test_sheets_that_rest_on_each_other_turn_freely(device, gap):
    corner = np.flatnonzero((np.indices((8, 8)).reshape(2, -1) < 7).all(0))[:, None, None]
    faces = (corner + np.array([[0, 8, 9], [0, 9, 1]])).reshape(-1, 3)
    sheet = np.c_[np.indices((8, 8)).reshape(2, -1).T, np.zeros(64)]
    for offset in ([0, 0, gap], [0.31, 0.17, gap]):
        start = np.concatenate([sheet, sheet + offset])
        end = start @ [[np.cos(0.3), 0, np.sin(0.3)], [0, 1, 0], [-np.sin(0.3), 0, np.cos(0.3)]]
        assert bl.max_step(start, end, faces=np.r_[faces, faces + 64], device=device) == bl.Step(1, None, 0)
