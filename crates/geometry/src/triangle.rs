//! A triangle against a point, a ray and a vertical line.
//!
//! Triangles that share an edge or a corner must agree about it to the bit. They do if each lists its corners in
//! [`sorted`] order.

use broadleaf_device::math::{Real, by_axis};

use crate::Point;
use crate::vector::{
    Vector, accurate_cross, add_scaled, cross, dot, fraction, length_squared, scale, select, sub,
    taxicab_length,
};

/// The corners in lexicographic order, and where each was before.
#[inline(always)]
pub fn sorted([a, b, c]: [Point; 3]) -> ([Point; 3], [u32; 3]) {
    let ordered = |(p, i): (Point, u32), (q, j): (Point, u32)| {
        let swaps = (q[0] < p[0]) | (q[0] == p[0]) & ((q[1] < p[1]) | (q[1] == p[1]) & (q[2] < p[2]));
        let swapped = (i ^ j) * u32::from(swaps);
        ((select(swaps, q, p), i ^ swapped), (select(swaps, p, q), j ^ swapped))
    };
    let (a, b) = ordered((a, 0), (b, 1));
    let (b, c) = ordered(b, (c, 2));
    let (a, b) = ordered(a, b);
    ([a.0, b.0, c.0], [a.1, b.1, c.1])
}

/// The squared distance from a point to a triangle, which may be degenerate, and the weights of the second and third corners
/// in the closest point.
#[inline(always)]
pub fn closest([a, b, c]: [Point; 3], point: Point) -> (f64, [f64; 2]) {
    let (u, v, from_a) = (sub(b, a), sub(c, a), sub(point, a));
    let normal = accurate_cross(u, v);
    let (across, whole) = (cross(normal, from_a), length_squared(normal));
    let (s, t) = (dot(across, v), -dot(across, u));
    let mut best = (f64::INFINITY, [0.0; 2]);
    // Within rounding of a side, it is the side's distance that other triangles have too.
    let margin = 8.0
        * f64::EPSILON
        * taxicab_length(normal)
        * taxicab_length(from_a)
        * (taxicab_length(u) + taxicab_length(v));
    let is_over_face = (s > margin) & (t > margin) & (s + t < whole - margin);
    if is_over_face {
        let (s, t) = (s / whole, t / whole);
        best = (length_squared(add_scaled(add_scaled(from_a, -s, u), -t, v)), [s, t]);
    }
    // The weights in a sliver are mostly rounding, but its sides are as good as its face.
    if !is_over_face || whole < 1e-8 * length_squared(u) * length_squared(v) {
        let side = |start: Point, end: Point| {
            let (line, from_start) = (sub(end, start), sub(point, start));
            let share = fraction(dot(from_start, line), length_squared(line));
            (
                length_squared(select(share == 1.0, sub(point, end), add_scaled(from_start, -share, line))),
                share,
            )
        };
        let mut keep = |squared: f64, s: f64, t: f64| {
            if squared < best.0 {
                best = (squared, [s, t]);
            }
        };
        let (first, second, third) = (side(a, b), side(a, c), side(b, c));
        keep(first.0, first.1, 0.0);
        keep(second.0, 0.0, second.1);
        keep(third.0, 1.0 - third.1, third.1);
    }
    best
}

/// `a.x b.y - a.y b.x`, with the right sign and nearly all its digits (Kahan's method).
#[inline(always)]
pub fn area<R: Real>(a: Vector<R>, b: Vector<R>) -> R {
    let product = a[1] * b[0];
    Real::mul_add(a[0], b[1], -product) - Real::mul_add(a[1], b[0], -product)
}

/// The sign of [`area`], as if the origin had moved a little along x, and far less along y. It is 0 only if `a` is above `b`.
#[inline(always)]
pub fn turn(a: Vector, b: Vector) -> i32 {
    let sign = |number: f64| i32::from(number > 0.0) - i32::from(number < 0.0);
    (4 * sign(area(a, b)) + 2 * sign(a[1] - b[1]) + sign(b[0] - a[0])).signum()
}

/// 1 if a triangle is above a point and faces up, -1 if it is above and faces down, and else 0. A line through a shared edge
/// or corner crosses exactly one of the triangles.
#[inline(always)]
pub fn crossing_above(corners: [Point; 3], point: Point) -> i32 {
    let [a, b, c] = by_axis(|corner| sub(corners[corner], point));
    let facing = (turn(a, b) + turn(b, c) + turn(c, a)) / 3;
    let height = dot([area(b, c), area(c, a), area(a, b)], [a[2], b[2], c[2]]);
    if height * f64::from(facing) > 0.0 { facing } else { 0 }
}

/// A ray's frame, in which it runs along z from the origin. Each corner has one place there, whichever triangle it is of, so no
/// ray slips between two (Woop, Benthin and Wald 2013).
#[derive(Clone, Copy)]
pub struct RayFrame<R> {
    origin: Vector<R>,
    rows: [Vector<R>; 3],
}

impl<R: Real> RayFrame<R> {
    /// A direction of zero hits nothing.
    #[inline(always)]
    pub fn new(origin: Vector<R>, direction: Vector<R>) -> Self {
        let ([x, y, z], zero, one) =
            (by_axis(|axis| direction[axis].at_least(-direction[axis])), R::from(0.0), R::from(1.0));
        let (is_x, is_y) = ((x >= y) & (x >= z), y >= z);
        let (along_x, along_y, along_z) = ([one, zero, zero], [zero, one, zero], [zero, zero, one]);
        let longest = select(is_x, along_x, select(is_y, along_y, along_z));
        let depth = scale(longest, one / dot(longest, direction));
        let sheared = |axis: Vector<R>| add_scaled(axis, -dot(axis, direction), depth);
        let rows = [
            sheared([longest[2], longest[0], longest[1]]),
            sheared([longest[1], longest[2], longest[0]]),
            depth,
        ];
        Self { origin, rows }
    }

    /// Where the ray meets a triangle, from either side: its `t`, and the weights of the second and third corners.
    #[inline(always)]
    pub fn hit(&self, corners: [Vector<R>; 3]) -> Option<(R, [R; 2])> {
        let [a, b, c] = by_axis(
            #[inline(always)]
            |corner| {
                let from_origin = sub(corners[corner], self.origin);
                by_axis(|row| dot(self.rows[row], from_origin))
            },
        );
        let ([u, v, w], zero) = ([area(b, c), area(c, a), area(a, b)], R::from(0.0));
        if (u.at_most(v).at_most(w) < zero) & (u.at_least(v).at_least(w) > zero) {
            return None;
        }
        let inverse = R::from(1.0) / (u + v + w);
        let (v, w) = (v * inverse, w * inverse);
        let t = Real::mul_add(v, b[2] - a[2], Real::mul_add(w, c[2] - a[2], a[2]));
        // A triangle that is seen edge on gives no number.
        ((t >= zero) & (t * zero == zero)).then_some((t + zero, [v + zero, w + zero]))
    }
}
