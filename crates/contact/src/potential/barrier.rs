//! The barrier as a function of distance, and the mollifier of nearly parallel edges.

use broadleaf_device::KernelArg;
use broadleaf_device::math::Real;
use broadleaf_geometry::vector::{Vector, accurate_cross, cross, length_squared, scale};

/// The natural logarithm of a positive, normal number. Unlike a library's, it has the same bits on every device.
#[inline(always)]
fn ln(number: f64) -> f64 {
    let exponent = (number.to_bits() as i64 - core::f64::consts::FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let near_one = f64::from_bits((number.to_bits() as i64 - (exponent << 52)) as u64);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let mut series = 0.0;
    for power in (0..11).rev() {
        series = Real::mul_add(series, ratio * ratio, 2.0 / f64::from(2 * power + 1));
    }
    Real::mul_add(exponent as f64, core::f64::consts::LN_2, ratio * series)
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Barrier {
    pub dhat: f64,
    pub dmin: f64,
    /// 1, or what gives the physical barrier its units.
    pub factor: f64,
}

impl Barrier {
    /// What the squared distance less `dmin²` is where the barrier ends.
    #[inline(always)]
    pub fn width(&self) -> f64 {
        self.dhat * (2.0 * self.dmin + self.dhat)
    }

    /// Its value and two derivatives by the squared distance. `None` at or within `dmin`, or so near that they would overflow.
    #[inline(always)]
    pub fn at(&self, distance: f64) -> Option<[f64; 3]> {
        let (excess, width) = ((distance - self.dmin) * (distance + self.dmin), self.width());
        (excess > 1e-100 * width).then(
            #[inline(always)]
            || {
                let excess = excess.at_most(width);
                let (short, log) = (excess - width, ln(excess / width));
                let ratio = short / excess;
                scale(
                    [-short * short * log, -short * (2.0 * log + ratio), ratio * (ratio - 4.0) - 2.0 * log],
                    self.factor,
                )
            },
        )
    }
}

/// A factor that takes a term of two edges smoothly to zero as they become parallel.
#[derive(Clone, Copy)]
pub struct Mollifier {
    /// Its value and two derivatives by the edges' squared cross product.
    pub derivatives: [f64; 3],
    /// The gradient of that product by each edge.
    pub gradients: [Vector; 2],
}

impl Mollifier {
    /// A threshold of zero gives the constant 1.
    #[inline(always)]
    pub fn new([first, second]: [Vector; 2], threshold: f64) -> Self {
        let product = accurate_cross(first, second);
        let (share, rate) =
            if threshold > 0.0 { (length_squared(product) / threshold, 1.0 / threshold) } else { (1.0, 0.0) };
        Self {
            derivatives: [share * (2.0 - share), 2.0 * (1.0 - share) * rate, -2.0 * rate * rate],
            gradients: [scale(cross(second, product), 2.0), scale(cross(product, first), 2.0)],
        }
    }
}

#[cfg(test)]
#[test]
fn the_logarithm_is_right_to_rounding() {
    for number in (0..4000).map(|step| 0.95f64.powi(step)).chain([1.0 - 1e-12, 0.707, 0.708, 3.0]) {
        assert!((ln(number) - number.ln()).abs() <= 4e-16 * number.ln().abs(), "{number}");
    }
}
