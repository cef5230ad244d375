//! Clamping the eigenvalues of a small symmetric matrix in each of 32 lanes, by Jacobi's rotations.

use core::convert::identity;

use broadleaf_device::math::Real;
use broadleaf_device::{LaneRow, Lanes, Place, field};
use bytemuck::{Pod, Zeroable};

/// An entry is left alone once its square is below this share of the squared norm.
const NEGLIGIBLE: f64 = 1e-26;
/// Rotations converge quadratically, and take under ten sweeps.
const MOST_SWEEPS: u32 = 30;

/// The shared memory for matrices of `N` rows, whose triangles have `ENTRIES`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matrices<const N: usize, const ENTRIES: usize> {
    triangle: [LaneRow<f64>; ENTRIES],
    vectors: [[LaneRow<f64>; N]; N],
}

// SAFETY: it is all rows of numbers, so it has no padding.
unsafe impl<const N: usize, const ENTRIES: usize> Zeroable for Matrices<N, ENTRIES> {}
// SAFETY: as for `Zeroable`.
unsafe impl<const N: usize, const ENTRIES: usize> Pod for Matrices<N, ENTRIES> {}

type Entry<'a> = Place<'a, LaneRow<f64>>;

impl<const N: usize, const ENTRIES: usize> Matrices<N, ENTRIES> {
    #[inline(always)]
    pub fn entry(shared: Place<'_, Self>, row: usize, column: usize) -> Entry<'_> {
        let (high, low) = (row.max(column), row.min(column));
        field!(shared, triangle).at(high * (high + 1) / 2 + low)
    }

    /// Replaces each matrix by the nearest that has no negative eigenvalue. No lane's result depends on another's matrix.
    #[inline(always)]
    pub fn clamp(lanes: Lanes, shared: Place<'_, Self>) {
        let entry = |row: usize, column: usize| Self::entry(shared, row, column);
        let vector = |which: usize, component: usize| field!(shared, vectors).at(which).at(component);
        let zero = lanes.splat(0.0);
        let mut floor = zero;
        for row in 0..N {
            for column in 0..N {
                let value = lanes.load(entry(row, column));
                floor = (lanes.splat(NEGLIGIBLE) * value).mul_add(value, floor);
                lanes.store(vector(row, column), lanes.splat(f64::from(row == column)));
            }
        }

        for _ in 0..MOST_SWEEPS {
            let mut has_turned = false;
            for high in 1..N {
                for low in 0..high {
                    let between = lanes.load(entry(high, low));
                    let matters = |lane| between.of(lane) * between.of(lane) > floor.of(lane);
                    if lanes.mask(matters) == 0 {
                        continue;
                    }
                    has_turned = true;
                    let (first, second) = (lanes.load(entry(low, low)), lanes.load(entry(high, high)));
                    let tangent = lanes.each(
                        #[inline(always)]
                        |lane| {
                            let (half, off) = (0.5 * (second.of(lane) - first.of(lane)), between.of(lane));
                            let tangent = off / (half + Real::sqrt(half * half + off * off).copysign(half));
                            if matters(lane) { tangent } else { 0.0 }
                        },
                    );
                    let cosine = lanes.each(
                        #[inline(always)]
                        |lane| 1.0 / Real::sqrt(Real::mul_add(tangent.of(lane), tangent.of(lane), 1.0)),
                    );
                    let left = lanes.each(
                        #[inline(always)]
                        |lane| if matters(lane) { 0.0 } else { between.of(lane) },
                    );
                    lanes.store(entry(low, low), first - tangent * between);
                    lanes.store(entry(high, high), second + tangent * between);
                    lanes.store(entry(high, low), left);
                    let (sine, minus_sine) = (tangent * cosine, lanes.splat(-1.0) * tangent * cosine);
                    let rotate = identity(
                        #[inline(always)]
                        |first: Entry<'_>, second: Entry<'_>| {
                            let (x, y) = (lanes.load(first), lanes.load(second));
                            lanes.store(first, cosine.mul_add(x, minus_sine * y));
                            lanes.store(second, cosine.mul_add(y, sine * x));
                        },
                    );
                    for other in 0..N {
                        if other != low && other != high {
                            rotate(entry(other, low), entry(other, high));
                        }
                        rotate(vector(low, other), vector(high, other));
                    }
                }
            }
            if !has_turned {
                break;
            }
        }

        // With each vector scaled by the root of its eigenvalue, the matrix is the sum of their outer products.
        for which in 0..N {
            let value = lanes.load(entry(which, which));
            let root = lanes.each(
                #[inline(always)]
                |lane| Real::sqrt(0f64.at_least(value.of(lane))),
            );
            for component in 0..N {
                let unit = lanes.load(vector(which, component));
                lanes.store(vector(which, component), root * unit);
            }
        }
        for row in 0..N {
            for column in 0..row + 1 {
                let mut sum = zero;
                for which in 0..N {
                    sum = lanes.load(vector(which, row)).mul_add(lanes.load(vector(which, column)), sum);
                }
                lanes.store(entry(row, column), sum);
            }
        }
    }
}
