//! Arithmetic on three components, written out so that nothing is indexed at run time.

use core::hint::select_unpredictable;

use broadleaf_device::math::Real;

/// Three `f64` or `f32`.
pub type Vector<R = f64> = [R; 3];

/// `a + b`.
#[inline(always)]
pub fn add<R: Real>(a: Vector<R>, b: Vector<R>) -> Vector<R> {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// `a - b`.
#[inline(always)]
pub fn sub<R: Real>(a: Vector<R>, b: Vector<R>) -> Vector<R> {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// `factor * a`.
#[inline(always)]
pub fn scale<R: Real>(a: Vector<R>, factor: R) -> Vector<R> {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

/// `a + factor * b`, with one rounding.
#[inline(always)]
pub fn add_scaled<R: Real>(a: Vector<R>, factor: R, b: Vector<R>) -> Vector<R> {
    [Real::mul_add(factor, b[0], a[0]), Real::mul_add(factor, b[1], a[1]), Real::mul_add(factor, b[2], a[2])]
}

/// The dot product, with fused additions.
#[inline(always)]
pub fn dot<R: Real>(a: Vector<R>, b: Vector<R>) -> R {
    Real::mul_add(a[0], b[0], Real::mul_add(a[1], b[1], a[2] * b[2]))
}

/// The square of the length.
#[inline(always)]
pub fn length_squared<R: Real>(a: Vector<R>) -> R {
    dot(a, a)
}

/// The Euclidean length.
#[inline(always)]
pub fn length<R: Real>(a: Vector<R>) -> R {
    Real::sqrt(length_squared(a))
}

/// The part of `a` that is perpendicular to a unit vector.
#[inline(always)]
pub fn perpendicular_part<R: Real>(a: Vector<R>, unit: Vector<R>) -> Vector<R> {
    add_scaled(a, -dot(a, unit), unit)
}

/// The same direction at length 1. Zero stays zero.
#[inline(always)]
pub fn normalized<R: Real>(a: Vector<R>) -> Vector<R> {
    let (length, zero) = (length(a), R::from(0.0));
    if length > zero { [a[0] / length, a[1] / length, a[2] / length] } else { [zero; 3] }
}

/// An upper bound on the length that needs no square root.
#[inline(always)]
pub fn taxicab_length(a: Vector) -> f64 {
    a[0].abs() + a[1].abs() + a[2].abs()
}

/// Accurate only when the vectors are far from parallel.
#[inline(always)]
pub fn cross<R: Real>(a: Vector<R>, b: Vector<R>) -> Vector<R> {
    [
        Real::mul_add(a[1], b[2], -(a[2] * b[1])),
        Real::mul_add(a[2], b[0], -(a[0] * b[2])),
        Real::mul_add(a[0], b[1], -(a[1] * b[0])),
    ]
}

/// Accurate in every component at any angle, since the rounding of the subtracted products is put back
/// (Kahan's method for 2 x 2 determinants).
#[inline(always)]
pub fn accurate_cross<R: Real>(a: Vector<R>, b: Vector<R>) -> Vector<R> {
    let lost = [product_error(a[2], b[1]), product_error(a[0], b[2]), product_error(a[1], b[0])];
    sub(cross(a, b), lost)
}

#[inline(always)]
fn product_error<R: Real>(a: R, b: R) -> R {
    Real::mul_add(a, b, -(a * b))
}

/// Exactly the same direction at a length near 1, so that products with it stay in range.
#[inline(always)]
pub(crate) fn rescaled(a: Vector) -> Vector {
    let exponent = taxicab_length(a).to_bits() & f64::INFINITY.to_bits();
    scale(a, f64::from_bits((2 * 1f64.to_bits()).wrapping_sub(exponent)))
}

/// Chooses by component: a choice between whole arrays can become one between their addresses, which
/// puts them in a GPU's local memory.
#[inline(always)]
pub fn select<R: Real>(condition: bool, yes: Vector<R>, no: Vector<R>) -> Vector<R> {
    let ([yes_x, yes_y, yes_z], [no_x, no_y, no_z]) = (yes, no);
    [
        if condition { yes_x } else { no_x },
        if condition { yes_y } else { no_y },
        if condition { yes_z } else { no_z },
    ]
}

/// Unlike `f64::min`, this treats signed zeros alike on every target. A plain `if` becomes a branch in
/// vectorised code, which a CPU mispredicts.
#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    select_unpredictable(a < b, a, b)
}

/// Unlike `f64::max`, this treats signed zeros alike on every target.
#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    select_unpredictable(a > b, a, b)
}

/// `part / whole` clamped to [0, 1], and 0 for 0 / 0. It divides only when it must.
#[inline(always)]
pub(crate) fn fraction(part: f64, whole: f64) -> f64 {
    if part <= 0.0 {
        0.0
    } else if part >= whole {
        1.0
    } else {
        part / whole
    }
}
