//! Floating-point functions that give the same bits on CPU and GPU, and are one instruction on both.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::Scalar;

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
    /// The correctly rounded square root.
    fn sqrt(self) -> Self;
    /// The largest whole number that is not greater.
    fn floor(self) -> Self;
    /// `self * factor + term` with one rounding.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// The nearest number to an integer.
    fn from_i32(integer: i32) -> Self;
    /// The floor as an `i32`, or `None` if it is out of range or not a number.
    fn floor_to_i32(self) -> Option<i32>;
}

macro_rules! real {
    ($type:ty, $sqrt:ident, $floor:ident, $fma:ident) => {
        impl Real for $type {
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

            #[inline(always)]
            fn from_i32(integer: i32) -> Self {
                integer as $type
            }

            #[inline(always)]
            fn floor_to_i32(self) -> Option<i32> {
                if !(-2_147_483_648.0..2_147_483_648.0).contains(&self) {
                    return None;
                }
                // SAFETY: the floor of a number in this range fits an `i32`.
                Some(unsafe { Real::floor(self).to_int_unchecked() })
            }
        }
    };
}
real!(f32, sqrtf32, floorf32, fmaf32);
real!(f64, sqrtf64, floorf64, fmaf64);
