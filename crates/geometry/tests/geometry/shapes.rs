//! Random input that favours the degenerate.

use std::array::from_fn;

use broadleaf_geometry::Primitives::{EdgeEdge, EdgePoint, PointPoint, TrianglePoint};
use broadleaf_geometry::{Point, Primitives};
use broadleaf_testkit::Rng;

pub fn any_kind(rng: &mut Rng) -> Primitives {
    [PointPoint, EdgePoint, EdgeEdge, EdgeEdge, TrianglePoint, TrianglePoint][rng.usize(..6)]
}

/// Repeats points in the slots that a kind does not use.
pub fn as_kind(kind: Primitives, [a, b, c, d]: [Point; 4]) -> [Point; 4] {
    match kind {
        PointPoint => [a, a, d, d],
        EdgePoint => [a, b, d, d],
        EdgeEdge | TrianglePoint => [a, b, c, d],
    }
}

pub fn any_point(rng: &mut Rng) -> Point {
    from_fn(|_| 2.0 * rng.f64() - 1.0)
}

pub fn moved(point: Point, factor: f64, by: Point) -> Point {
    from_fn(|axis| point[axis] + factor * by[axis])
}

/// Points in a slanted box whose width and height may be anything down to nothing, so that they are
/// nearly or exactly coplanar, collinear or repeated.
pub fn awkward<const N: usize>(rng: &mut Rng) -> [Point; N] {
    let mut thinness = || [1.0, 0.0, 2f64.powi(-rng.i32(0..60))][rng.usize(..3)];
    let extents = [1.0, thinness(), thinness()];
    let sides: [Point; 3] = from_fn(|_| any_point(rng));
    let on_lattice = rng.bool();
    from_fn(|_| {
        sides.iter().zip(extents).fold([0.0; 3], |point, (side, extent)| {
            let share = if on_lattice { f64::from(rng.i32(-2..=2)) / 2.0 } else { 2.0 * rng.f64() - 1.0 };
            moved(point, extent * share, *side)
        })
    })
}

/// The greatest distance between two of the points.
pub fn diameter(points: &[Point]) -> f64 {
    let between = |a: &Point, b: &Point| (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2]);
    points.iter().flat_map(|a| points.iter().map(move |b| between(a, b))).fold(0.0, f64::max)
}
