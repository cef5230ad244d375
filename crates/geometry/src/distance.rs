//! The distance between two primitives.

use crate::difference::Difference;
use crate::vector::{
    Vector, accurate_cross, add, add_scaled, cross, dot, fraction, length_squared, rescaled, scale, select,
    sub,
};
use crate::{Point, Primitives};

/// The square of the distance between two primitives, which may be degenerate or parallel.
///
/// The distance is right to a few units in the last place of the pair's extent, wherever the pair lies,
/// as long as squares neither overflow nor underflow (lengths from 1e-150 to 1e150).
#[inline(always)]
pub fn distance_squared(kind: Primitives, points: [Point; 4]) -> f64 {
    length_squared(Nearest::on(Difference::new(kind, points)).offset)
}

/// The point of a [`Difference`] that is nearest to the origin.
#[derive(Clone, Copy)]
pub struct Nearest {
    pub offset: Vector,
    feature: Feature,
    /// The face's normal, or the edge's direction.
    axis: Vector,
}

#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Corner,
    Edge,
    Face,
}

impl Nearest {
    /// Three clamped projections, after Lumelsky 1985, "On fast computation of distance between line
    /// segments". The first two find the nearest point of the unbounded strip 0 <= t <= 1. If that is
    /// beyond a side of the shape then, by convexity, the answer is on that side.
    ///
    /// No threshold decides what is parallel. With an accurate normal, `t` is exact for an origin moved
    /// by a rounding error, however thin the shape; and where the normal is zero, any `t` will do.
    #[inline(always)]
    pub fn on(shape: Difference) -> Self {
        let Difference { corner, u, v, is_triangle } = shape;
        let area = accurate_cross(u, v);
        let normal = rescaled(area);
        let t = fraction(dot(corner, cross(u, normal)), dot(area, normal));

        let slice_start = add_scaled(corner, t, v);
        let slice_length = if is_triangle { 1.0 - t } else { 1.0 };
        let along = -dot(slice_start, u);
        let is_past_start = along > 0.0;
        let is_in_slice = is_past_start && along < slice_length * length_squared(u);

        let side_start = select(is_past_start, add(corner, u), corner);
        let side = select(is_past_start && is_triangle, sub(v, u), v);
        let (start, line) = (select(is_in_slice, slice_start, side_start), select(is_in_slice, u, side));
        let position = fraction(-dot(start, line), length_squared(line));

        let is_on_face = is_in_slice && t > 0.0 && t < 1.0;
        let feature = if is_on_face {
            Feature::Face
        } else if position > 0.0 && position < 1.0 {
            Feature::Edge
        } else {
            Feature::Corner
        };
        Self { offset: add_scaled(start, position, line), feature, axis: select(is_on_face, normal, line) }
    }

    /// The direction of the offset, at a length near 1. Across a narrow gap the offset itself is mostly
    /// rounding error, so this is made perpendicular to the nearest feature.
    #[inline(always)]
    pub fn direction(self) -> Vector {
        let axis = rescaled(self.axis);
        let along_axis = scale(axis, dot(self.offset, axis));
        let across_axis = sub(scale(self.offset, length_squared(axis)), along_axis);
        let corrected = select(self.feature == Feature::Face, along_axis, across_axis);
        rescaled(select(self.feature == Feature::Corner, self.offset, corrected))
    }
}
