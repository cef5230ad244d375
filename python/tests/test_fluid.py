import pickle

import numpy as np
import pytest
import warp as wp
from support import SANITIZING, long

import broadleaf as bl

BOWL = bl.Collider.bowl(2.0)


def landing(seed=0):
    """A block that is against the bowl from the first step."""
    lattice = np.indices((10, 10, 10)).reshape(3, -1).T + np.random.default_rng(seed).random((1000, 3))
    return (lattice - 5) / 8 + (0.2, -1.4, 0)


def measures(positions, velocities):
    return [*positions.mean(0, dtype=np.float64), np.square(velocities, dtype=np.float64).sum(1).mean() / 2]


@long
def test_the_bowl_follows_warps_example(device):
    wp.init()
    if device == "cpu" and not wp.is_cpu_available():
        pytest.skip("this Warp has no CPU compiler")
    from warp.examples.fem import example_apic_fluid

    wp.set_module_options({"enable_backward": False}, module=example_apic_fluid)
    # On the CPU, Warp takes minutes over the finer grid.
    size = 1.0 if device == "cpu" else 0.25
    with wp.ScopedDevice(device):
        peer = example_apic_fluid.Example(quiet=True, stage_path=None, voxel_size=size, grid_capacity_ratio=4)
        state = peer.state_0
        fluid = bl.Fluid(state.particle_q, size, collider=bl.Collider.bowl(10), method="nodal")
        ours, theirs = [], []
        for _ in range(100):
            peer.step()
            fluid.advance()
            theirs.append(measures(state.particle_q.numpy(), state.particle_qd.numpy()))
            ours.append(measures(fluid.positions.numpy(), fluid.velocities.numpy()))
    errors, peak = np.abs(np.subtract(ours, theirs)).max(0), np.max(theirs, 0)[3]
    print(
        f"centre of mass within {errors[:3].max():.4f}, kinetic energy within {errors[3] / peak:.4f} of its peak"
    )
    assert errors[:3].max() < 0.05 * size and errors[3] < 0.005 * peak
    assert fluid.status().unconverged == 0


def test_a_captured_step_follows_advance(device):
    replayed, driven = (bl.Fluid(landing(), 0.25, collider=BOWL, device=device) for _ in range(2))
    with bl.Graph(device) as graph:
        replayed.step()
        with pytest.raises(bl.CaptureError):
            replayed.advance()
    for _ in range(4):
        graph.replay()
    assert driven.advance(4).steps == replayed.status().steps == 4
    np.testing.assert_allclose(replayed.positions.numpy(), driven.positions.numpy(), atol=1e-4)


def test_fields_are_those_of_the_particles(device):
    ids = np.arange(2000) // 1000
    start = np.concatenate([landing(), np.add(landing(), (0, 9, 0))])
    fluid = bl.Fluid(start, 0.25, environments=ids, environment_count=2, collider=BOWL, device=device)
    fluid.step()
    fields, (landed, falling) = fluid.fields(), fluid.solves()
    assert landed.converged and landed.iterations > 10 and falling.iterations == 0
    centres = fields.vertex_positions[fields.cell_vertices].mean(1)
    np.testing.assert_allclose(centres, fields.cell_coords * 0.25)
    aloft = fields.cell_environments == 1
    assert fields.cell_pressures[~aloft].mean() > 0 and not fields.cell_pressures[aloft].any()
    np.testing.assert_allclose(fields.vertex_velocities[fields.cell_vertices[aloft], 1], -1 / 6, rtol=1e-5)


def resting():
    """An even lattice that fills four cells each way, from the vertex at 0.125."""
    return 0.1875 + 0.125 * np.indices((8, 8, 8)).reshape(3, -1).T


def test_a_tank_holds_water_at_rest(device):
    tank = bl.Collider.tank((0.125,) * 3, (1.125, np.inf, 1.125))
    fluid = bl.Fluid(resting(), 0.25, collider=tank, tolerance=1e-6, device=device)
    fluid.advance(5)
    fields = fluid.fields()
    np.testing.assert_allclose(fluid.positions.numpy(), resting(), atol=1e-5)
    np.testing.assert_allclose(
        fields.cell_pressures, 10 * (1.125 - 0.25 * fields.cell_coords[:, 1]), atol=1e-2
    )


@pytest.mark.parametrize("solid", ["plane", "level set"])
def test_water_slides_freely_on_a_floor(device, solid):
    heights = np.broadcast_to(0.5 * np.arange(-8, 8, dtype=np.float32)[:, None] - 0.13, (16, 16, 16))
    floor = {
        "plane": {"collider": bl.Collider.plane((0, 0.13, 0), (0, 2, 0))},
        "level set": {
            "level_set": bl.Volume.from_dense(
                heights, 0.5, lowest=(-8, -8, -8), background=4.0, device=device
            )
        },
    }[solid]
    fluid = bl.Fluid(resting(), 0.25, velocities=np.tile((1.0, 0, 0), (512, 1)), device=device, **floor)
    fluid.advance(20)
    assert fluid.positions.numpy()[:, 1].min() > 0.1
    assert fluid.velocities.numpy()[:, 0].mean() == pytest.approx(1, abs=0.01)


def test_a_particle_that_leaves_the_domain_stays_there(device):
    domain = (-9, -1, -9), (9, 99, 9)
    fluid = bl.Fluid([[0, 0, 0], [0, 50, 0]], 1.0, domain=domain, device=device)
    assert (fluid.advance(60).removed, fluid.alive.tolist()) == (1, [False, True])
    assert -1.1 < fluid.positions.numpy()[0, 1] < -1


def test_masked_particles_can_be_brought_in():
    fluid = bl.Fluid([[0, 0, 0], [np.nan] * 3], 1.0, mask=[True, False], gravity=(6, 0, 0))
    fluid.advance(10)
    fluid.positions.numpy()[1], fluid.alive.numpy()[1] = (0, 9, 0), True
    fluid.advance(130)
    np.testing.assert_allclose(fluid.velocities.numpy()[:, 0], [14, 13], rtol=1e-4)


def test_a_pickle_goes_on_where_it_was(device):
    floor = bl.Volume.from_box((50, 0, 0), (51, 1, 1), background=1.0, device=device)
    options = {"time_step": 0.01, "collider_velocity": (0.5, 1, 0), "device": device}
    fluid = bl.Fluid(landing(), 0.25, collider=BOWL, level_set=floor, **options)
    fluid.advance(3)
    copy = pickle.loads(pickle.dumps(fluid))
    assert copy.advance(2).steps == fluid.advance(2).steps == 5
    np.testing.assert_allclose(copy.positions.numpy(), fluid.positions.numpy(), atol=1e-4)
    np.testing.assert_allclose(copy.affine.numpy(), fluid.affine.numpy(), atol=1e-2)


def test_each_environment_has_a_collider_that_a_replay_moves(device):
    tank, ids = bl.Collider.tank((0.125,) * 3, (1.125, np.inf, 1.125)), np.arange(1024) // 512
    start = np.tile(resting(), (2, 1))
    fluid = bl.Fluid(
        start, 0.25, collider=tank, environments=ids, environment_count=2, max_travel=3, device=device
    )
    with bl.Graph(device) as graph:
        fluid.step()
    fluid.collider_velocity.write([[0, 0, 0], [0, 60, 0]])
    for _ in range(3):
        # A captured step is a loop, in which compute-sanitizer cannot check these kernels.
        fluid.step() if SANITIZING else graph.replay()
    assert (fluid.status().steps, fluid.status().substeps) == (3, 6) and np.allclose(
        fluid.particles_per_cell, 8
    )
    np.testing.assert_allclose(fluid.collider_offset.numpy(), [[0, 0, 0], [0, 3, 0]], atol=1e-5)
    np.testing.assert_allclose(fluid.positions.numpy(), start + ids[:, None] * [0, 3, 0], atol=2e-3)


@long
def test_water_rests_in_a_bowl(device):
    cube = (
        np.indices((48, 16, 48)).reshape(3, -1).T + np.random.default_rng(0).random((36864, 3))
    ) / 40 - 0.6
    start = cube[np.linalg.norm(cube, axis=1) < 0.6]
    fluid = bl.Fluid(start, 0.05, collider=bl.Collider.bowl(0.6), device=device)
    fluid.advance(120)
    positions = fluid.positions.numpy()
    assert np.linalg.norm(positions, axis=1).max() < 0.6 and fluid.velocities.numpy().std() < 0.01
    assert positions[:, 1].mean() == pytest.approx(start[:, 1].mean(), abs=0.002)


def test_a_failed_solve_warns(device):
    fluid = bl.Fluid(landing(), 0.25, collider=BOWL, max_iterations=2, device=device)
    with pytest.warns(bl.BroadleafWarning, match="3 pressure solves did not converge"):
        fluid.advance(3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"velocities": [[0, 0, 0]]}, "velocities must have shape"),
        ({"environments": np.ones(1000, int)}, "particle 0 has an environment"),
        ({"gravity": 10}, "three numbers"),
        ({"collider": "bowl"}, "must be a Collider"),
        ({"domain": ((0, 0, 0), (0, 1, 1))}, "is empty"),
        ({"tolerance": 0}, "tolerance"),
        ({"method": "flip"}, "method must be"),
        ({"method": "nodal", "collider_velocity": (1, 0, 0)}, "no moving solids"),
        ({"collider_velocity": (np.nan, 0, 0)}, "must be finite"),
        ({"particles_per_cell": 0}, "particles a cell"),
    ],
)
def test_bad_arguments_name_the_cause(options, message):
    with pytest.raises(bl.ArgumentError, match=message):
        bl.Fluid(landing(), 0.25, **options)


@pytest.mark.parametrize("across", [2, 3, 4])
@long
def test_a_puddle_one_cell_deep_does_not_swell(device, across):
    water = (np.indices((10 * across, across, 10 * across)).reshape(3, -1).T + 0.5) * 0.05 / across
    fluid = bl.Fluid(water, 0.05, collider=bl.Collider.tank((0, 0, 0), (0.5, 1, 0.5)), device=device)
    fluid.advance(60)
    assert 2 * fluid.positions.numpy()[:, 1].mean() == pytest.approx(0.05, abs=0.01)


def test_a_thin_sheet_needs_no_density(device):
    sheet = np.random.default_rng(0).uniform(0, (1, 0.0125, 1), (800, 3))
    assert bl.Fluid(sheet, 0.05, device=device).advance().removed == 0


@pytest.mark.parametrize("seed", range(12))
@long
def test_a_splash_leaves_little_divergence_by_default(device, seed):
    block = np.random.default_rng(seed).uniform(-0.75, 0.75, (1700, 3))
    status = bl.Fluid(block, 0.25, collider=bl.Collider.bowl(radius=2.0), device=device).advance(40)
    assert status.unconverged == 0 and status.max_divergence < 1e-3


def test_a_reset_starts_the_counts_and_the_warnings_again(device):
    fluid = bl.Fluid(landing(), 0.25, collider=BOWL, max_iterations=1, device=device)
    for _ in range(2):
        with pytest.warns(bl.BroadleafWarning, match="did not converge"):
            assert fluid.advance(2).steps == 2
        fluid.reset_status()
        status = fluid.status()
        assert (status.steps, status.total_iterations, status.unconverged) == (0, 0, 0)
