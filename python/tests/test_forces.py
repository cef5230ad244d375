"""The barrier and friction, against IPC Toolkit and finite differences."""

import itertools

import numpy as np
import pytest
from meshes import scene, sheet
from support import SANITIZING, long

import broadleaf as bl

SCENES = "cloth-funnel", "armadillo-rollers", "cloth-ball"
KINDS = "vv", "ev", "ee", "fv"
STYLES = {
    "plain": {},
    "weighted": {"area_weighted": True},
    "convergent": {"area_weighted": True, "convergent": True, "physical": True},
}
TRIANGLE = [[0.0, 0, 0], [1, 0, 0], [0, 1, 0]]


def stack(side=7, layers=3, seed=0, noise=0.05, turn=0.4):
    """Sheets 0.3 apart, each turned against the last."""
    flat, faces = sheet(side)
    flat -= flat.mean(0)
    rotations = [
        np.linalg.matrix_power(
            [[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]], n
        )
        for n in range(layers)
    ]
    vertices = np.concatenate(
        [flat @ rotation + [0.13 * n, 0.21 * n, 0.3 * n] for n, rotation in enumerate(rotations)]
    )
    vertices += np.random.default_rng(seed).uniform(-noise, noise, vertices.shape)
    return vertices, np.concatenate([faces + n * side**2 for n in range(layers)]).astype(np.int32)


def assert_close(found, expected, tolerance=1e-9):
    found = found.numpy() if isinstance(found, bl.Array) else found
    size = lambda array: np.sqrt(abs(array * array if hasattr(array, "nnz") else np.square(array)).sum())
    assert size(expected) > 0 and size(found - expected) <= tolerance * size(expected)


def assert_derivatives_match(ipctk, ours, theirs, arguments, shape, compares_clamped=True):
    import scipy.sparse

    assert ours.energy() == pytest.approx(theirs(*arguments), rel=1e-9, abs=0)
    assert_close(ours.gradient(), theirs.gradient(*arguments).reshape(shape))
    vector = np.random.default_rng(0).normal(size=shape)
    for clamp, method, tolerance in [(False, "NONE", 1e-9), (True, "CLAMP", 1e-6)][: 1 + compares_clamped]:
        expected = scipy.sparse.csr_array(
            theirs.hessian(*arguments, getattr(ipctk.PSDProjectionMethod, method))
        )
        found = ours.hessian(clamp=clamp).to_scipy()
        assert found.has_canonical_format and abs(found - found.T).max() < 1e-14 * abs(found).max()
        assert_close(found.tocsr(), expected, tolerance)
        assert_close(ours.hessian_product(vector, clamp=clamp), (found @ vector.ravel()).reshape(shape))
        rows = np.repeat(np.arange(shape[0]), np.diff(found.indptr))
        diagonal = ours.hessian_diagonal(clamp=clamp).numpy()
        assert_close(diagonal[rows[rows == found.indices]], found.data[rows == found.indices])


def reference(ipctk, mesh, positions, dhat, dmin, area_weighted=False, convergent=False, physical=False):
    mesh.init_adjacencies()
    collisions = ipctk.NormalCollisions()
    collisions.use_area_weighting = area_weighted
    if convergent:
        collisions.collision_set_type = collisions.CollisionSetType.IMPROVED_MAX_APPROX
    collisions.build(mesh, positions, dhat, dmin)
    return ipctk.BarrierPotential(dhat, 3.0, physical), collisions, mesh


def compare_with_ipctk(ipctk, device, rest, positions, edges, faces, dhat, dmin=0.0, static=None, **style):
    rule = None if static is None else bl.Filter.not_both_static(static)
    ours = bl.Contact(
        bl.CollisionMesh(rest, edges=edges, faces=faces, filter=rule, device=device), dhat, 3.0, dmin, **style
    )
    ours.update(positions)
    mesh = ipctk.CollisionMesh(rest, edges, faces)
    if static is not None:
        mesh.can_collide = ipctk.make_static_obstacle_filter(int(np.argmax(static)))
    barrier, collisions, _ = reference(ipctk, mesh, positions, dhat, dmin, **style)
    # In the convergent set, ipctk leaves some equal terms of mollified edges unmerged, and so clamps them one by one.
    is_merged = len(ours.collisions()["ee"].pairs) == len(collisions.ee_collisions)
    assert_derivatives_match(ipctk, ours, barrier, (collisions, mesh, positions), rest.shape, is_merged)
    assert ours.min_distance() ** 2 == pytest.approx(
        collisions.compute_minimum_distance(mesh, positions), rel=1e-9
    )
    if not style.get("convergent"):
        assert [len(ours.collisions()[kind].pairs) for kind in KINDS] == [
            len(getattr(collisions, f"{kind}_collisions")) for kind in KINDS
        ]

    rng, tangential = np.random.default_rng(1), ipctk.TangentialCollisions()
    mu, velocities = (
        rng.random(len(rest)),
        rng.normal(0, 1e-3, rest.shape) * (rng.random((len(rest), 1)) < 0.6),
    )
    tangential.build(mesh, positions, collisions, barrier, mu, mu)
    friction = bl.Friction(ours, mu, 1e-3)
    friction.update(velocities)
    assert_derivatives_match(
        ipctk, friction, ipctk.FrictionPotential(1e-3), (tangential, mesh, velocities), rest.shape
    )
    return ours, barrier, collisions, mesh


@pytest.mark.parametrize(
    ("name", "style"), [*itertools.product(SCENES, ["plain", "weighted"]), ("cloth-ball", "convergent")]
)
def test_the_scenes_match_ipctk(ipctk, device, data, name, style):
    start, _, faces = scene(data / name)
    compare_with_ipctk(ipctk, device, start, start, bl.edges_of(faces), faces, 1e-3, **STYLES[style])


def test_the_convergent_set_does_not_depend_on_the_edges_directions(ipctk, device, data):
    """ipctk's does, by millionths: it merges terms of two edges whose closest features differ. Some directions avoid that."""
    start, _, faces = scene(data / "cloth-funnel")
    edges, errors, energies = bl.edges_of(faces), [], []
    for seed in range(12):
        turned = np.where(np.random.default_rng(seed).random((len(edges), 1)) < 0.5, edges, edges[:, ::-1])
        mesh = bl.CollisionMesh(start, edges=turned, faces=faces, device=device)
        energies.append(bl.Contact(mesh, 1e-3, 3, **STYLES["convergent"]).energy())
        barrier, collisions, mesh = reference(
            ipctk, ipctk.CollisionMesh(start, turned, faces), start, 1e-3, 0, **STYLES["convergent"]
        )
        errors.append(abs(barrier(collisions, mesh, start) / energies[-1] - 1))
    assert np.ptp(energies) < 1e-12 * energies[0] and min(errors) < 1e-9 and max(errors) < 1e-4


def test_the_funnel_has_its_reference_values(device, data):
    start, end, faces = scene(data / "cloth-funnel")
    contact = bl.Contact(bl.CollisionMesh(start, faces=faces, device=device), 1e-3, 1)
    friction = bl.Friction(contact, 0.3, 1e-3)
    friction.update(end - start)
    assert [len(found.pairs) for found in contact.collisions().values()] == [31, 527, 1023, 168]
    assert friction.status().collisions == 1735
    found = [contact.energy(), np.linalg.norm(contact.hessian().arrays().blocks.numpy()), friction.energy()]
    np.testing.assert_allclose(found, [8.614506082074e-09, 308.747100864, 2.2103766946676e-08], rtol=1e-9)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("kind", ["turned", "nearly parallel", "filtered", "codimensional", "2D"])
def test_other_meshes_match_ipctk(ipctk, device, kind, style):
    rest, faces = stack(noise=0.01, turn=0.0) if kind == "nearly parallel" else stack()
    edges, static = bl.edges_of(faces), np.arange(len(rest)) >= 70 if kind == "filtered" else None
    if kind == "codimensional":
        faces, edges = (
            faces[:72],
            edges[(edges.max(1) < 49) | (edges.max(1) < 98) & (np.ptp(edges, axis=1) == 1)],
        )
        rest[98:] = rest[98:] * [0.4, 0.4, 1] + [0, 0, 0.1]
    if kind == "2D":
        rest = np.indices((3, 20)).reshape(2, -1).T[:, ::-1] * [0.5, 0.3] + np.random.default_rng(2).uniform(
            -0.05, 0.05, (60, 2)
        )
        faces, edges = faces[:0], np.array([[at, at + 1] for at in range(39) if at != 19], np.int32)
    positions = rest + np.random.default_rng(3).uniform(-0.004, 0.004, rest.shape)
    compare_with_ipctk(ipctk, device, rest, positions, edges, faces, 0.55, 0.02, static, **STYLES[style])


PAIRS = {
    "face": ([*TRIANGLE, [0.2, 0.3, 0.1]], [[0, 1, 2]], None),
    "side": ([*TRIANGLE, [0.4, -0.1, 0.1]], [[0, 1, 2]], None),
    "corner": ([*TRIANGLE, [-0.1, -0.1, 0.1]], [[0, 1, 2]], None),
    "nearly touching": ([*TRIANGLE, [0.2, 0.3, 1e-5]], [[0, 1, 2]], None),
    "face with no area": ([[0, 0, 0], [1, 0, 0], [0.5, 0, 0], [-0.1, 0.1, 0.1]], [[0, 1, 2]], None),
    "crossing": ([[0, 0, 0], [1, 0, 0], [0.3, -0.5, 0.1], [0.6, 0.5, 0.12]], None, [[0, 1], [2, 3]]),
    "nearly parallel": ([[0, 0, 0], [1, 0, 0], [0.1, -0.01, 0.1], [0.9, 0.01, 0.1]], None, [[0, 1], [2, 3]]),
    "mollified end": ([[0, 0, 0], [1, 0, 0], [0.5, 0, 0.1], [1.5, 0.01, 0.11]], None, [[0, 1], [2, 3]]),
    "mollified ends": ([[0, 0, 0], [1, 0, 0], [2.1, 0.01, 0.11], [1.1, 0, 0.1]], None, [[0, 1], [2, 3]]),
    "parallel": ([[0, 0, 0], [1, 0, 0], [0.2, 0, 0.1], [1.3, 0, 0.1]], None, [[0, 1], [2, 3]]),
    "edge with no length": ([[0, 0, 0], [1, 0, 0], [0.5, 0, 0.1], [0.5, 0, 0.1]], None, [[0, 1], [2, 3]]),
}


@pytest.mark.parametrize("name", PAIRS)
@long
def test_derivatives_match_finite_differences(device, name):
    points, faces, edges = PAIRS[name]
    points = np.array(points, float)
    contact = bl.Contact(bl.CollisionMesh(points, faces=faces, edges=edges, device=device), 0.3, 2.0)
    gradient, exact, step = (
        contact.gradient().numpy(),
        contact.hessian(clamp=False).to_scipy().toarray(),
        1e-6 * contact.min_distance(),
    )
    values, vectors = np.linalg.eigh(exact)
    assert_close(contact.hessian().to_scipy().toarray(), vectors * np.maximum(values, 0) @ vectors.T)
    # The two ends of an edge with no length move together, since the closer one takes the whole force.
    ways = (
        np.eye(12)[:9] + np.eye(12, k=3)[:9] * (np.arange(9) >= 6)[:, None]
        if "no length" in name
        else np.eye(12)
    )
    for way in ways:
        sides = []
        for sign in 1, -1:
            contact.update(points + sign * step * way.reshape(4, 3))
            sides.append(np.r_[contact.energy(), contact.gradient().numpy().ravel()])
        slopes = (sides[0] - sides[1]) / (2 * step)
        assert slopes[0] == pytest.approx(gradient.ravel() @ way, abs=1e-4 * max(abs(gradient).max(), 1e-3))
        np.testing.assert_allclose(slopes[1:], exact @ way, atol=1e-4 * abs(exact).max())


def test_a_touching_pair_has_infinite_energy_and_is_named(device):
    points = bl.array([*TRIANGLE, [5, 5, 5], [0.2, 0.3, 0.125]], np.float64, device=device)
    contact = bl.Contact(bl.CollisionMesh(points, faces=[[0, 1, 2]]), 0.1, 1, dmin=0.125)
    assert (contact.energy(), contact.min_distance()) == (np.inf, 0.125)
    for call in (
        contact.gradient,
        contact.hessian,
        contact.hessian_diagonal,
        lambda: bl.Friction(contact, 1, 1),
    ):
        with pytest.raises(bl.ArgumentError, match="face 0 and vertex 4 are at or within dmin"):
            call()
    gradient = bl.zeros((5, 3), np.float64, device=device)
    with bl.Graph(device) as graph:
        contact.gradient(out=gradient)
    graph.replay()
    with pytest.raises(bl.ArgumentError, match="in a graph, face 0 and vertex 4"):
        contact.energy()
    assert contact.status().sticky == bl.Flags.TOUCHING and not gradient.numpy().any()
    contact.update(points.numpy() * 1.1)
    assert 0 < contact.energy() < np.inf


def test_a_line_search_reuses_the_sweep(device):
    start, faces = stack()
    end = start + np.random.default_rng(1).normal(0, 0.3, start.shape)
    mesh = bl.CollisionMesh(start, end, faces=faces, radius=0.005, device=device)
    contact, fresh = (bl.Contact(mesh, 0.3, 1, 0.01, **STYLES["convergent"]) for _ in range(2))
    step = contact.max_step(start, end)
    assert step == mesh.max_step(0.01) and contact.step_size.tolist() == [step.size]
    for share in 0, step.size, 1:
        contact.update(start + share * (end - start), swept=True)
        fresh.update(start + share * (end - start))
        assert contact.energy() == fresh.energy() > 0
    end[17, 2] += 5
    with pytest.raises(bl.ArgumentError, match=r"vertex 17 .* outside the last sweep"):
        contact.update(end, swept=True)
    assert contact.energy() == np.inf
    with pytest.raises(bl.ArgumentError, match="the last update failed"):
        contact.gradient()


def test_a_floor_under_a_cloth_gives_the_same_bits_everywhere(device):
    cloth, faces = sheet(90)
    cloth += np.random.default_rng(0).uniform(0.1, 0.2, cloth.shape)
    vertices = np.r_[[[-1, -1, 0], [300, -1, 0], [-1, 300, 0]], cloth]
    results = []
    for where, shift in ("cpu", 0), (device, 0), (device, 2.0**22):
        mesh = bl.CollisionMesh(
            np.round(vertices * 2**20) / 2**20 + shift, faces=np.r_[[[0, 1, 2]], faces + 3], device=where
        )
        contact = bl.Contact(mesh, 0.3, 1, area_weighted=True)
        results.append(
            [
                contact.energy(),
                contact.gradient().numpy(),
                *(array.numpy() for array in contact.hessian().arrays()),
            ]
        )
    assert all(np.array_equal(*pair) for other in results[1:] for pair in zip(results[0], other, strict=True))
    gradient = results[0][1]
    assert contact.status().collisions == 8100 and gradient[:3, 2].sum() == pytest.approx(
        -gradient[3:, 2].sum(), rel=1e-12
    )
    assert np.abs(contact.hessian_product(np.ones_like(vertices)).numpy()).max() == 0
    assert np.abs(contact.hessian().to_scipy() @ np.ones(vertices.size)).max() < 1e-9


def test_groups_have_their_own_energies(device):
    copies = [stack(seed=seed) for seed in range(3)]
    alone = [bl.Contact(bl.CollisionMesh(rest, faces=faces), 0.4, 2) for rest, faces in copies]
    rest, count = np.concatenate([rest for rest, _ in copies]), len(copies[0][0])
    faces = np.concatenate([faces + at * count for at, (_, faces) in enumerate(copies)])
    contact = bl.Contact(
        bl.CollisionMesh(rest, faces=faces, groups=np.repeat([5, -2, 9], count), device=device), 0.4, 2
    )
    expected = np.array([alone[at].energy() for at in (1, 0, 2)])
    np.testing.assert_allclose(contact.group_energies().numpy(), expected, rtol=1e-12)
    assert_close(contact.gradient(), np.concatenate([own.gradient() for own in alone]), 1e-12)
    assert bl.Friction(contact, 0.5, 0.1).group_energies().numpy()[0] == pytest.approx(
        bl.Friction(alone[1], 0.5, 0.1).energy()
    )

    rest[[0, count]] = np.nan
    positions, mask, energies = (bl.array(values, device=device) for values in (rest, [1, 0, 1], expected))
    with bl.Graph(device) as graph:
        contact.update(positions, mask=mask)
        contact.group_energies(out=energies)
    graph.replay()
    np.testing.assert_allclose(energies.numpy(), [np.inf, 0, expected[2]], rtol=1e-12)
    with pytest.raises(bl.ArgumentError, match=f"vertex {count} is not finite"):
        contact.gradient()
    assert contact.status().skipped == 1 and np.isfinite(contact.gradient().numpy()).all()


@pytest.mark.parametrize("style", ["plain", "convergent"])
def test_a_loop_in_a_graph_overflows_and_recovers(device, style):
    near, faces = stack(side=24)
    far = near * [1, 1, 4]
    contact, fresh = (
        bl.Contact(bl.CollisionMesh(far, faces=faces, device=device), 0.4, 1, **STYLES[style])
        for _ in range(2)
    )
    friction, hessian = bl.Friction(contact, 0.3, 0.1), contact.hessian()
    positions, goes_on = bl.array(near, device=device), bl.zeros(1, np.int32, device=device)
    energy, product = bl.zeros(1, np.float64, device=device), bl.zeros(near.shape, np.float64, device=device)
    nothing = bl.zeros(1, np.int32, device=device)

    def iteration(_):
        contact.update(positions)
        contact.energy(out=energy)
        contact.hessian(out=hessian)
        friction.lag()
        friction.update(positions)
        friction.hessian_product(positions, out=product)
        goes_on.write(nothing)

    tries = 0
    while True:
        with bl.Graph(device) as graph:
            # compute-sanitizer cannot check these kernels inside a loop, so it gets the loop's one round.
            iteration(None) if SANITIZING else bl.repeat_while(goes_on, iteration)
        goes_on.write(np.ones(1, np.int32))
        graph.replay()
        if tries == 0:
            assert energy.tolist() == [np.inf]
            with pytest.raises(bl.CapacityError, match="reserve"):
                contact.gradient()
        if not (contact.status().flags or hessian.status().overflowed):
            break
        contact.reserve()
        hessian.reserve(hessian.status().peak)
        tries += 1
    fresh.update(near)
    expected = bl.Friction(fresh, 0.3, 0.1)
    expected.update(near)
    assert 1 <= tries <= 4 and energy.tolist() == [fresh.energy()]
    assert (hessian.to_scipy() != fresh.hessian().to_scipy()).nnz == 0
    assert np.array_equal(product.numpy(), expected.hessian_product(near).numpy())
    contact.reserve(100_000)
    assert contact.energy() == fresh.energy()
    with pytest.raises(bl.BroadleafError, match="graph"):
        graph.replay()


def test_the_stiffness_adapts_as_ipctks_does(ipctk, device):
    rest, faces = stack()
    contact, barrier, collisions, mesh = compare_with_ipctk(
        ipctk, device, rest, rest, bl.edges_of(faces), faces, 0.4
    )
    unit, diagonal = barrier.gradient(collisions, mesh, rest) / 3, np.linalg.norm(np.ptp(rest, axis=0))
    for force in 0, 1e-2, 1e9:
        contact.balance_stiffness(-force * unit.reshape(-1, 3), 2.0)
        expected, _ = ipctk.initial_barrier_stiffness(
            diagonal, barrier.barrier, 0.4, 2.0, -force * unit, unit
        )
        assert contact.stiffness == pytest.approx(expected, rel=1e-9)
        assert_close(contact.gradient(), expected * unit.reshape(-1, 3))
    pair, stiffnesses = (
        bl.Contact(bl.CollisionMesh([*TRIANGLE, [0.2, 0.2, 1]], faces=[[0, 1, 2]], device=device), 0.1, 1),
        [],
    )
    for gap in 1e-3, 1e-9, 5e-10, 6e-10, *np.geomspace(1e-10, 1e-11, 7):
        pair.update([*TRIANGLE, [0.2, 0.2, gap]])
        pair.adapt_stiffness()
        stiffnesses.append(pair.stiffness)
    assert stiffnesses == [1, 1, 2, 2, 4, 8, 16, 32, 64, 100, 100]


def test_a_gradient_that_is_not_finite_leaves_the_stiffness(device):
    contact = bl.Contact(
        bl.CollisionMesh([*TRIANGLE, [0.2, 0.2, 0.1]], faces=[[0, 1, 2]], device=device), 0.2, 1e4
    )
    with pytest.raises(bl.ArgumentError, match="row 2 of the other gradient is not finite"):
        contact.balance_stiffness([[0, 0, 0], [0, 0, 0], [0, np.nan, 0], [0, 0, 1]], 1.0)
    assert contact.stiffness == 1e4 and contact.energy() > 0


def test_a_hessian_without_room_speaks_of_blocks(device):
    mesh = bl.CollisionMesh([*TRIANGLE, [0.2, 0.2, 0.1]], faces=[[0, 1, 2]], device=device)
    with pytest.raises(bl.CapacityError, match="16 blocks, and room for 3"):
        bl.Contact(mesh, 0.2, 1).hessian().reserve(capacity=3)


def test_a_refused_call_leaves_the_last_results(device):
    rest = np.array([*TRIANGLE, [0.2, 0.2, 0.1]])
    contact = bl.Contact(bl.CollisionMesh(rest, faces=[[0, 1, 2]], device=device), 0.2, 1e4)
    friction, bad = bl.Friction(contact, 0.5, 0.1), 2 * rest
    friction.update(rest)
    bad[3, 0] = np.nan

    def results():
        return [
            (own.energy(), own.gradient().tolist(), own.hessian_diagonal(clamp=clamp).tolist())
            for own in (contact, friction)
            for clamp in (False, True)
        ]

    before = results()
    for call in friction.update, contact.update, lambda end: contact.sweep(rest, end):
        with pytest.raises(bl.ArgumentError, match="3 is not finite"):
            call(bad)
        assert results() == before
        friction.lag()
        assert results() == before
    # The refused sweep found no candidates, so nothing may rely on it.
    with pytest.raises(bl.ArgumentError, match="outside the last sweep"):
        contact.update(rest, swept=True)
    contact.update(rest)
    assert results() == before


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch_takes_the_hessian_in_place(device, torch):
    rest, faces = stack()
    contact = bl.Contact(bl.CollisionMesh(torch.tensor(rest, device=device), faces=faces), 0.4, 1)
    hessian, energy = contact.hessian(), torch.zeros((), dtype=torch.float64, device=device)
    blocks, columns, offsets = map(torch.from_dlpack, hessian.arrays())
    matrix = torch.sparse_bsr_tensor(offsets, columns, blocks, hessian.shape, check_invariants=True)
    assert np.array_equal(matrix.to_dense().cpu().numpy(), hessian.to_scipy().toarray())
    assert blocks.data_ptr() == torch.from_dlpack(hessian.buffers.blocks).data_ptr()
    assert contact.energy(out=energy).item() == contact.energy()


def test_no_collisions_and_bad_input(device):
    for vertices in np.empty((0, 3)), np.array(TRIANGLE):
        empty = bl.Contact(bl.CollisionMesh(vertices, device=device), 0.1, 1)
        assert (empty.energy(), empty.min_distance(), empty.hessian().to_scipy().nnz) == (0, np.inf, 0)
        assert not bl.Friction(empty, 1, 1).gradient().numpy().any()
    mesh = bl.CollisionMesh(TRIANGLE, faces=[[0, 1, 2]], device=device)
    for call, cause in [
        (lambda: bl.Contact(mesh, 0, 1), "dhat must be positive"),
        (lambda: bl.Contact(mesh, 1, np.nan), "stiffness"),
        (lambda: bl.Contact(mesh, 1, 1, -1), "dmin"),
        (
            lambda: bl.Contact(bl.CollisionMesh(TRIANGLE, faces=[[0, 1, 1]]), 1, 1),
            "face 0 has vertex 1 twice",
        ),
        (
            lambda: bl.Contact(bl.CollisionMesh(TRIANGLE, faces=[[0, 1, 2]], edges=[[0, 1]]), 1, 1),
            "not among the edges",
        ),
        (lambda: empty.update(TRIANGLE[:2]), "shape"),
        (lambda: empty.update([*TRIANGLE[:2], [0, np.inf, 0]]), "vertex 2 is not finite"),
        (lambda: bl.Friction(empty, [1, 1], 1), "1 coefficient of friction or 3"),
        (lambda: bl.Friction(empty, [1, -1, 1], 1), "coefficient 1"),
        (
            lambda: bl.Friction(empty, 1, 1).update([*TRIANGLE[:2], [0, np.nan, 0]]),
            "velocity 2 is not finite",
        ),
    ]:
        with pytest.raises(bl.ArgumentError, match=cause):
            call()


@long
def test_cloth_falls_on_a_sphere_and_never_intersects(ipctk, device, torch, example):
    cloth = example("cloth_on_sphere").Cloth(device, sheets=3, side=9)
    mesh = ipctk.CollisionMesh(cloth.rest, bl.edges_of(cloth.faces), cloth.faces)
    for _ in range(24):
        cloth.step()
        assert not ipctk.has_intersections(mesh, cloth.positions.cpu().numpy())
    heights = cloth.positions[: 3 * 81, 2].reshape(3, 81).cpu().numpy()
    assert np.all(np.diff(heights[:, 40]) > 0) and 0.45 < heights[0, 40] < heights[2, 40] < 0.6
    assert heights[:, 0].max() < 0.3 and cloth.friction.status().collisions > 50
