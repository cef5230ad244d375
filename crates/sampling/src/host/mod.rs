//! Checking arguments and launching the kernels.

mod field;
mod field_mut;
mod neighbors;
mod sizes;

pub use field::{Field, Interpolation};
pub use field_mut::{FieldMut, zero_channels};
pub use neighbors::{neighbors, neighbors_into, neighbors_of, neighbors_of_into};
