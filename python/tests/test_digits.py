"""float64 input far from the origin gives the answers that it gives near it."""

import pickle

import numpy as np
import pytest
from support import SANITIZING, long, on

import broadleaf as bl

SURVEY = np.array([5e5, 0.0, 5.4e6])


def as_set(pairs):
    return set(map(tuple, pairs.tolist()))


def overlaps(lower, upper, other_lower, other_upper):
    meets = ((lower[:, None] <= other_upper) & (other_lower <= upper[:, None])).all(axis=2)
    return as_set(np.argwhere(meets))


def test_a_ray_hits_at_survey_coordinates(device):
    lower = np.array([[0, 5400000.0, 0]])
    tree = bl.Bvh(lower, lower + 0.1, device=device)
    assert tree.query_rays([[0.05, 5400010.2, 10.05]], [[0, -10.15, -10]]).tolist() == [[0, 0]]


def test_rays_hit_exactly_the_boxes_that_they_cross(device):
    rng = np.random.default_rng(1)
    lower = SURVEY + rng.uniform(0, 5, (300, 3))
    directions = rng.normal(size=(300, 3))
    origins = lower + 0.05 - 10 * directions
    ends = (np.stack([lower, lower + 0.1])[:, None] - origins[:, None]) / directions[:, None]
    expected = as_set(np.argwhere(ends.min(0).max(2).clip(0) <= ends.max(0).min(2)))
    assert {(ray, ray) for ray in range(300)} <= expected
    assert as_set(bl.Bvh(lower, lower + 0.1, device=device).query_rays(origins, directions)) == expected


def test_boxes_overlap_only_where_they_do(device):
    rng = np.random.default_rng(2)
    lower, other = (SURVEY + rng.uniform(0, 3, (400, 3)) for _ in range(2))
    boxes, others = (lower, lower + 0.2), (other, other + 0.2)
    singles = [corner.astype("f4") for corner in others]
    tree = bl.Bvh(*[corner[:9].astype("f4") for corner in boxes], device=device)
    tree.rebuild(*boxes)
    for same in tree, pickle.loads(pickle.dumps(tree)):
        same.reserve(1000)
        assert as_set(same.self_pairs()) == {(a, b) for a, b in overlaps(*boxes, *boxes) if a < b}
    for given in others, singles:
        second = bl.Bvh(*given, device=device)
        assert (
            as_set(tree.pairs_with(second)) == as_set(second.query_boxes(*boxes)) == overlaps(*boxes, *given)
        )
        assert as_set(second.pairs_with(tree)) == as_set(tree.query_boxes(*given)) == overlaps(*given, *boxes)


def block():
    return np.indices((8, 8, 8)).reshape(3, -1).T * 0.125 - 0.45


@pytest.mark.parametrize("solid", ["bowl", "tank", "plane", "level set"])
@long
def test_a_distant_fluid_is_the_one_at_the_origin_moved(device, solid):
    def run(at):
        heights = np.indices((24, 16, 24))[1].astype("f4") * 0.25 - 1.1
        level_set = bl.Volume.from_dense(heights, 0.25, origin=at - [3, 2, 3], background=1.0, device=device)
        options = {
            "bowl": {"collider": bl.Collider.bowl(1.3, at)},
            "tank": {"collider": bl.Collider.tank(at - 0.9, at + 0.9)},
            "plane": {"collider": bl.Collider.plane(at - [0, 0.9, 0], [0.1, 1, 0])},
            "level set": {"level_set": level_set},
        }
        fluid = bl.Fluid(block() + at, 0.25, device=device, **options[solid])
        assert fluid.advance(10).removed == 0
        falling = fluid.positions.numpy() - at
        fluid = pickle.loads(pickle.dumps(fluid))
        fluid.advance(15)
        return falling, fluid.positions.numpy() - at, fluid.fields().vertex_positions.min(axis=0) - at

    (near_falling, near, near_corner), (far_falling, far, far_corner) = run(np.zeros(3)), run(SURVEY)
    assert np.ptp(near[:, 1]) < 0.85, "it has landed"
    np.testing.assert_allclose(far_falling, near_falling, atol=1e-5)
    # The splash magnifies the order of a GPU's sums, so two runs in one place also end up to 0.06 apart.
    np.testing.assert_allclose(far.mean(axis=0), near.mean(axis=0), atol=5e-3)
    assert np.median(np.abs(far - near)) < 5e-3
    np.testing.assert_allclose(far_corner, near_corner, atol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_default_domain_lies_round_the_particles(device, dtype):
    start = (block() + np.array([1e4, 0, 0])).astype(dtype)
    # In all but the shortened form, one step is less than float32 can add to these positions.
    steps = 2 if SANITIZING else 100
    velocities = np.full_like(start, 0.6 / steps)
    fluid = bl.Fluid(start, 0.25, gravity=(0, 0, 0), velocities=velocities, device=device)
    assert fluid.advance(steps).removed == 0 and fluid.positions.dtype == dtype
    np.testing.assert_allclose(fluid.positions.numpy() - start, 0.01, atol=1e-3)
    fluid.positions.write(start + 1)
    fluid.step()
    np.testing.assert_allclose(fluid.positions.numpy() - start, 1 + 0.01 / steps, atol=2e-3)
    with pytest.raises(bl.ArgumentError, match="particle 512 has a position more than 32768 cells"):
        bl.Fluid(np.concatenate([block(), start]), 0.25, device=device)


def test_positions_of_distant_cells_keep_their_digits(device):
    points = on(device, block() + SURVEY)
    cells = bl.CellGrid.from_points(points, 0.125)
    adaptive = bl.AdaptiveGrid.from_points(points, np.zeros(512, "i4"), 2, 0.125)
    for grid in cells, adaptive:
        assert np.array_equal(grid.positions("cells").numpy(), grid.cell_coords().numpy() * 0.125)
    assert bl.CellGrid.from_points(block(), 0.125, device=device).positions().dtype == np.float32
