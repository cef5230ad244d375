//! Arithmetic on vectors and colours.

use crate::picture::camera::{Vector, dot};

#[inline]
pub fn scaled([x, y, z]: Vector, factor: f32) -> Vector {
    [factor * x, factor * y, factor * z]
}

/// `start + distance * direction`.
#[inline]
pub fn moved(start: Vector, direction: Vector, distance: f32) -> Vector {
    let [x, y, z] = scaled(direction, distance);
    [start[0] + x, start[1] + y, start[2] + z]
}

#[inline]
pub fn mix(from: Vector, to: Vector, share: f32) -> Vector {
    moved(scaled(from, 1.0 - share), to, share)
}

/// Zero stays zero.
#[inline]
pub fn unit(vector: Vector) -> Vector {
    scaled(vector, dot(vector, vector).sqrt().max(f32::MIN_POSITIVE).recip())
}

/// Rises smoothly from 0 where `value` is `from` to 1 where it is `to`.
#[inline]
pub fn ramp(value: f32, from: f32, to: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}
