//! Blending vectors and colours.

pub use broadleaf_geometry::vector::{add_scaled, normalized, scale};

use crate::picture::camera::Vector;

#[inline]
pub fn mix(from: Vector, to: Vector, share: f32) -> Vector {
    add_scaled(scale(from, 1.0 - share), share, to)
}

/// Rises smoothly from 0 where `value` is `from` to 1 where it is `to`.
#[inline]
pub fn ramp(value: f32, from: f32, to: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}
