//! Arithmetic for kernels, which gives the same bits on CPU and GPU.

use core::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use crate::Scalar;

/// A value for each axis. It has no loop, so on a GPU the array stays in registers.
#[inline(always)]
pub fn by_axis<T>(value: impl Fn(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}

/// The same for each of four.
#[inline(always)]
pub fn by_four<T>(value: impl Fn(usize) -> T) -> [T; 4] {
    [value(0), value(1), value(2), value(3)]
}

/// The same for each corner of a cell, or each plane of a leaf.
#[inline(always)]
pub fn by_eight<T>(value: impl Fn(usize) -> T) -> [T; 8] {
    [value(0), value(1), value(2), value(3), value(4), value(5), value(6), value(7)]
}

/// Whether no component is infinite or NaN. It has no branch.
#[inline(always)]
pub fn is_finite([x, y, z]: [f64; 3]) -> bool {
    x.is_finite() & y.is_finite() & z.is_finite()
}

/// The last index below `len` at which `holds` is true, or 0. It must be true for a prefix, and is not asked of 0.
#[inline(always)]
pub fn last_where(len: u32, holds: impl Fn(u32) -> bool) -> u32 {
    let (mut found, mut remaining) = (0, len);
    while remaining > 1 {
        let half = remaining / 2;
        found = core::hint::select_unpredictable(holds(found + half), found + half, found);
        remaining -= half;
    }
    found
}

/// The positions of the set bits of a word, lowest first.
#[inline(always)]
pub fn set_bits<W>(mut bits: W) -> impl Iterator<Item = u32>
where
    W: Copy + From<u8> + Into<u64> + Sub<Output = W> + BitAnd<Output = W>,
{
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let lowest = (bits.into() != 0).then(|| bits.into().trailing_zeros())?;
            bits = bits & (bits - W::from(1));
            Some(lowest)
        },
    )
}

/// A loop over [`set_bits`] for a hot path. It compiles to less code than the iterator, and on a GPU takes fewer registers.
#[inline(always)]
pub fn for_each_bit(mut bits: u32, mut visit: impl FnMut(u32)) {
    while bits != 0 {
        visit(bits.trailing_zeros());
        bits &= bits - 1;
    }
}

/// Division by a number that is known before the launch, in two multiplications. A GPU has no instruction for it.
#[derive(Clone, Copy, crate::KernelArg)]
#[repr(C)]
pub struct Divisor {
    /// `(2⁶⁴ - 1) / divisor`, which is exact for 32-bit numbers (Lemire, Kaser and Kurz 2019).
    reciprocal: u64,
    divisor: u32,
}

impl Divisor {
    /// Zero is taken as one.
    pub fn new(divisor: u32) -> Self {
        Self { reciprocal: u64::MAX / u64::from(divisor.max(1)), divisor: divisor.max(1) }
    }

    /// The number that it divides by.
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.divisor
    }

    /// The quotient and the remainder of a number below `u32::MAX`.
    #[inline(always)]
    pub fn split(&self, number: u32) -> (u32, u32) {
        let next = u64::from(number + 1);
        let low = (self.reciprocal as u32 as u64 * next) >> 32;
        let quotient = (((self.reciprocal >> 32) * next + low) >> 32) as u32;
        (quotient, number - quotient * self.divisor)
    }
}

/// `f32` or `f64`. Call these as `Real::sqrt(x)`: the inherent methods do not exist on the GPU.
pub trait Real:
    Scalar
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + From<f32>
    + Into<f64>
{
    /// The gap between 1 and the next number.
    const EPSILON: Self;

    /// The correctly rounded square root.
    fn sqrt(self) -> Self;
    /// The largest whole number that is not greater.
    fn floor(self) -> Self;
    /// `self * factor + term` with one rounding.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// The larger of this, which is a number, and another, which counts for nothing if it is not.
    fn at_least(self, other: Self) -> Self;
    /// The smaller, in the same way.
    fn at_most(self, other: Self) -> Self;
    /// The nearest number to an integer.
    fn from_i32(integer: i32) -> Self;
    /// The nearest number to an `f64`.
    fn from_f64(number: f64) -> Self;
    /// The floor as an `i32`, or `None` if it is out of range or not a number.
    fn floor_to_i32(self) -> Option<i32>;
}

macro_rules! real {
    ($type:ty, $sqrt:ident, $floor:ident, $fma:ident) => {
        impl Real for $type {
            const EPSILON: Self = <$type>::EPSILON;

            #[inline(always)]
            fn sqrt(self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::intrinsics::$sqrt(self);
                #[cfg(not(target_arch = "nvptx64"))]
                <$type>::sqrt(self)
            }

            #[inline(always)]
            fn floor(self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::intrinsics::$floor(self);
                #[cfg(not(target_arch = "nvptx64"))]
                <$type>::floor(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::intrinsics::$fma(self, factor, term);
                #[cfg(not(target_arch = "nvptx64"))]
                <$type>::mul_add(self, factor, term)
            }

            // Each form is one instruction on its own device.
            #[inline(always)]
            fn at_least(self, other: Self) -> Self {
                if cfg!(target_arch = "nvptx64") {
                    self.max(other)
                } else if other > self {
                    other
                } else {
                    self
                }
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> Self {
                if cfg!(target_arch = "nvptx64") {
                    self.min(other)
                } else if other < self {
                    other
                } else {
                    self
                }
            }

            #[inline(always)]
            fn from_i32(integer: i32) -> Self {
                integer as $type
            }

            #[inline(always)]
            fn from_f64(number: f64) -> Self {
                number as $type
            }

            #[inline(always)]
            fn floor_to_i32(self) -> Option<i32> {
                #[expect(
                    clippy::manual_range_contains,
                    reason = "with no branch, a position's three overlap"
                )]
                let fits = (-2_147_483_648.0 <= self) & (self < 2_147_483_648.0);
                // SAFETY: the floor of a number in this range fits an `i32`.
                fits.then_some(unsafe { Real::floor(if fits { self } else { 0.0 }).to_int_unchecked() })
            }
        }
    };
}
real!(f32, sqrtf32, floorf32, fmaf32);
real!(f64, sqrtf64, floorf64, fmaf64);

#[cfg(test)]
#[test]
fn a_divisor_divides_exactly() {
    for divisor in [1, 2, 3, 7, 27, 641, 65_536, (1 << 31) + 1, u32::MAX] {
        let last_multiple = (u32::MAX - 1) / divisor * divisor;
        for number in [0, 1, divisor - 1, last_multiple.saturating_sub(1), last_multiple, u32::MAX - 1] {
            assert_eq!(Divisor::new(divisor).split(number), (number / divisor, number % divisor));
        }
    }
}
