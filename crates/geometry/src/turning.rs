//! Showing that a pair stays apart while it turns, which no fixed plane can.
//!
//! The separating direction is the cross product of two vectors that move in straight lines, so each corner's height along it
//! is a cubic in time, and is no less than the least of its Bernstein coefficients. With an edge of the shape for one
//! vector, the direction stays square to that edge at all times, and the bound is tight however narrow the gap.

use broadleaf_device::math::Real;
use broadleaf_device::rolled;

use crate::difference::Difference;
use crate::vector::{
    Vector, accurate_cross, add, dot, length, length_squared, max, min, rescaled, scale, select, sub,
};

/// Whether a shape stays `distance` from the origin while it moves from `first` to `last`. `distance` includes the error of
/// a height along a unit vector.
#[inline(always)]
pub fn stays_apart(first: Difference, last: Difference, distance: f64) -> bool {
    // The shape's own plane, and then each direction of its sides.
    rolled(if first.is_triangle { 4 } else { 3 }).any(
        #[inline(always)]
        |way| {
            let ([a, b], [c, d]) = (spanning(first, way), spanning(last, way));
            let middle = scale(add(accurate_cross(a, d), accurate_cross(c, b)), 0.5);
            clears(first, last, [accurate_cross(a, b), middle, accurate_cross(c, d)], distance)
        },
    )
}

/// Two vectors of a plane that may separate the shape from the origin.
#[inline(always)]
fn spanning(Difference { corner, u, v, is_triangle }: Difference, way: u32) -> [Vector; 2] {
    let side = select(way < 2, u, select(way == 2, v, sub(v, u)));
    // Of a parallelogram's two sides in one direction, the nearer.
    let other = add(corner, select(way < 2, v, u));
    let (near, far) = (accurate_cross(corner, side), accurate_cross(other, side));
    let takes_other = way == 3 || !is_triangle && length_squared(far) < length_squared(near);
    let across = rescaled(select(takes_other, far, near));
    [side, select(way == 0, v, scale(across, 1.0 / length(across)))]
}

/// `normals` are the Bernstein coefficients of a quadratic direction. Any will do, so their own rounding does not matter.
#[inline(always)]
fn clears(first: Difference, last: Difference, normals: [Vector; 3], distance: f64) -> bool {
    let [start, middle, end] = normals;
    let longest = max(max(length_squared(start), length_squared(middle)), length_squared(end));
    let sign = if dot(first.corner, start) < 0.0 { -1.0 } else { 1.0 };
    let least = |heights: [f64; 4], others: [f64; 4]| {
        let sum = |corner: usize| sign * (2.0 * heights[corner] + others[corner]);
        min(min(sum(0), sum(1)), min(sum(2), sum(3)))
    };
    let (at_start, at_end) = (first.heights(start), last.heights(end));
    let ends = min(least(at_start, at_start), least(at_end, at_end)) / 3.0;
    let between = min(
        least(first.heights(middle), last.heights(start)),
        least(last.heights(middle), first.heights(end)),
    ) / 3.0;
    // A direction that is not a number makes `between` none either. Outside this range products may have lost digits or overflowed.
    (1e-200..1e200).contains(&longest)
        && ends > distance * Real::sqrt(longest)
        && between > distance * Real::sqrt(longest)
}
