use broadleaf_geometry::Primitives::{EdgeEdge, TrianglePoint};
use broadleaf_geometry::distance_squared;
use broadleaf_testkit::Rng;

use crate::exact;
use crate::shapes::{any_kind, any_point, as_kind, awkward, diameter, moved};

#[test]
fn distances_are_right_to_rounding_at_any_place_and_scale() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let kind = any_kind(&mut rng);
        let (away, direction) = ([0.0, 0.0, 1e3, 1e12][rng.usize(..4)], any_point(&mut rng));
        let scale = 2f64.powi([0, 0, -400, 400][rng.usize(..4)]);
        let placed = awkward(&mut rng).map(|point| moved(point, away, direction).map(|x| x * scale));
        let points = as_kind(kind, placed);
        let (found, expected) = (distance_squared(kind, points).sqrt(), exact::distance(kind, points));
        let tolerance = 3.0 * f64::EPSILON * diameter(&points);
        assert!((found - expected).abs() <= tolerance, "{kind:?} {points:?}: {found:e}, not {expected:e}");
    }
}

#[test]
fn nearly_collinear_edges_a_unit_apart_are_a_unit_apart() {
    for exponent in 8..320 {
        let tilt = 10f64.powi(-exponent);
        let edges = [[0.0, 0.0, 0.0], [1.0, tilt, 0.0], [2.0, 0.0, 0.0], [3.0, -tilt, 0.0]];
        assert!((distance_squared(EdgeEdge, edges) - 1.0).abs() < 1e-15, "at a tilt of {tilt:e}");
    }
}

#[test]
fn edges_crossing_at_a_tiny_angle_are_as_near_as_their_middles() {
    let gap = 2f64.powi(-50);
    for exponent in 1..50 {
        let tilt = 2f64.powi(-exponent);
        let edges = [[-1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [-1.0, -tilt, gap], [1.0, tilt, gap]];
        assert_eq!(distance_squared(EdgeEdge, edges), gap * gap);
    }
}

#[test]
fn a_collapsed_triangle_is_its_longest_edge() {
    let [a, b, c] = [0.0, 1.0, 4.0].map(|x| [x, 0.0, 0.0]);
    for [a, b, c] in [[a, b, c], [b, c, a], [c, a, b], [b, a, c], [a, a, c], [a, c, c], [c, a, c]] {
        assert_eq!(distance_squared(TrianglePoint, [a, b, c, [3.0, 2.0, 0.0]]), 4.0);
        assert_eq!(distance_squared(TrianglePoint, [a, b, c, [-3.0, 0.0, 4.0]]), 25.0);
    }
}
