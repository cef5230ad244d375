//! Checking arguments and launching the kernels.

/// Gives `$launch!` the precision, `IS_STORED` and `IS_PLAIN` of the trilinear kernel to launch.
macro_rules! by_kind {
    ($launch:ident, $scalar:expr, $is_stored:expr, $points:expr) => {
        match ($scalar == broadleaf_device::ScalarType::F32, $is_stored, $points.are_plain_floats()) {
            (true, true, true) => $launch!(f32, true, true),
            (true, false, true) => $launch!(f32, false, true),
            (true, true, false) => $launch!(f32, true, false),
            (true, false, false) => $launch!(f32, false, false),
            (false, true, _) => $launch!(f64, true, false),
            (false, false, _) => $launch!(f64, false, false),
        }
    };
}

mod field;
mod field_mut;
mod neighbors;
mod sizes;

pub use field::{Field, Interpolation};
pub use field_mut::{FieldMut, zero_channels};
pub use neighbors::{neighbors, neighbors_into, neighbors_of, neighbors_of_into};
