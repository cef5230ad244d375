//! One shape for every kind of pair: the set of vectors from the second primitive to the first.

use crate::vector::{Vector, add_scaled, dot, max, min, select, sub, taxicab_length};
use crate::{Point, Primitives};

/// The Minkowski difference `corner + s u + t v`: a triangle, or a parallelogram that may have collapsed
/// to a segment or a point. It is as far from the origin as the primitives are from each other, and its
/// rounding errors depend on the pair's size, not on where the pair lies.
#[derive(Clone, Copy)]
pub struct Difference {
    pub corner: Vector,
    pub u: Vector,
    pub v: Vector,
    pub is_triangle: bool,
}

impl Difference {
    #[inline(always)]
    pub fn new(kind: Primitives, [a, b, c, d]: [Point; 4]) -> Self {
        let is_triangle = kind == Primitives::TrianglePoint;
        let v = sub(select(is_triangle, c, d), select(is_triangle, a, c));
        Self { corner: sub(a, d), u: sub(b, a), v, is_triangle }
    }

    /// The change from this shape to a later one.
    #[inline(always)]
    pub fn motion_to(self, end: Self) -> Self {
        Self { corner: sub(end.corner, self.corner), u: sub(end.u, self.u), v: sub(end.v, self.v), ..self }
    }

    #[inline(always)]
    pub fn advanced(self, time: f64, motion: Self) -> Self {
        Self {
            corner: add_scaled(self.corner, time, motion.corner),
            u: add_scaled(self.u, time, motion.u),
            v: add_scaled(self.v, time, motion.v),
            ..self
        }
    }

    /// An upper bound on the distance between any two of the four points.
    #[inline(always)]
    pub fn size(self) -> f64 {
        taxicab_length(self.corner) + taxicab_length(self.u) + taxicab_length(self.v)
    }

    /// The widest gap between the primitives along an axis: a lower bound on their distance.
    #[inline(always)]
    pub fn axis_gap(self) -> f64 {
        let Self { corner, u, v, is_triangle } = self;
        // A weight of zero puts a triangle's fourth corner on its first, without a branch.
        let fourth_weight = f64::from(!is_triangle);
        let x = gap_to_zero(corner[0], u[0], v[0], fourth_weight);
        let y = gap_to_zero(corner[1], u[1], v[1], fourth_weight);
        let z = gap_to_zero(corner[2], u[2], v[2], fourth_weight);
        max(max(x, y), z)
    }

    /// The dot product of each corner with a direction. A triangle repeats its first.
    #[inline(always)]
    pub fn heights(self, direction: Vector) -> [f64; 4] {
        let (corner, u, v) = (dot(self.corner, direction), dot(self.u, direction), dot(self.v, direction));
        [corner, corner + u, corner + v, if self.is_triangle { corner } else { corner + u + v }]
    }
}

#[inline(always)]
fn gap_to_zero(corner: f64, u: f64, v: f64, fourth_weight: f64) -> f64 {
    let opposite = fourth_weight * (u + v);
    max(corner + min(min(0.0, u), min(v, opposite)), -corner - max(max(0.0, u), max(v, opposite)))
}
