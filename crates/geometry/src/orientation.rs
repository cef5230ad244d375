//! Exact orientation tests: a floating-point filter in front of the integer determinant.
//!
//! The relative error bounds are those of Shewchuk 1997, "Adaptive Precision Floating-Point Arithmetic
//! and Fast Robust Geometric Predicates", rounded up, with an absolute term added for underflow. After an
//! overflow the bound is infinite or not a number, and so decides nothing.

use crate::Point;
use crate::determinant::{sign_3x3, sign_4x4};
use crate::vector::{sub, taxicab_length};

/// 1 or -1 for the side of the line through `a` and `b` that `point` is on; 0 if the three are collinear.
#[inline(always)]
pub fn side_of_line(a: [f64; 2], b: [f64; 2], point: [f64; 2]) -> i32 {
    let (u, v) = ([a[0] - point[0], a[1] - point[1]], [b[0] - point[0], b[1] - point[1]]);
    let minor = Minor::new(u[0], u[1], v[0], v[1]);
    if minor.value.abs() > 2.0 * f64::EPSILON * minor.magnitude + f64::MIN_POSITIVE {
        return if minor.value > 0.0 { 1 } else { -1 };
    }
    if minor.has_only_zero_terms {
        return 0;
    }
    sign_3x3([[a[0], a[1], 1.0], [b[0], b[1], 1.0], [point[0], point[1], 1.0]])
}

/// 1 or -1 for the side of the plane through `a`, `b` and `c` that `point` is on; 0 if the four are
/// coplanar.
#[inline(always)]
pub fn side_of_plane(a: Point, b: Point, c: Point, point: Point) -> i32 {
    let (u, v, w) = (sub(a, point), sub(b, point), sub(c, point));
    let x = Minor::new(v[1], v[2], w[1], w[2]);
    let y = Minor::new(v[2], v[0], w[2], w[0]);
    let z = Minor::new(v[0], v[1], w[0], w[1]);
    let value = u[0] * x.value + u[1] * y.value + u[2] * z.value;
    let magnitude = u[0].abs() * x.magnitude + u[1].abs() * y.magnitude + u[2].abs() * z.magnitude;
    if value.abs() > 4.0 * f64::EPSILON * magnitude + f64::MIN_POSITIVE * (1.0 + taxicab_length(u)) {
        return if value > 0.0 { 1 } else { -1 };
    }
    if (x.has_only_zero_terms | (u[0] == 0.0))
        & (y.has_only_zero_terms | (u[1] == 0.0))
        & (z.has_only_zero_terms | (u[2] == 0.0))
    {
        return 0;
    }
    sign_4x4([a, b, c, point])
}

/// The determinant `a d - b c` of differences of coordinates.
struct Minor {
    value: f64,
    magnitude: f64,
    /// A rounded difference is zero only if the true one is, so this settles flat, axis-aligned input.
    has_only_zero_terms: bool,
}

impl Minor {
    #[inline(always)]
    fn new(a: f64, b: f64, c: f64, d: f64) -> Self {
        Self {
            value: a * d - b * c,
            magnitude: (a * d).abs() + (b * c).abs(),
            has_only_zero_terms: ((a == 0.0) | (d == 0.0)) & ((b == 0.0) | (c == 0.0)),
        }
    }
}
