//! The host side: owning trees, and launching their builds and searches.

mod bvh;
pub(crate) mod connectivity;
pub(crate) mod forest;
pub(crate) mod inputs;
pub(crate) mod order;
mod validate;

pub use bvh::Bvh;
pub use forest::BuildStatus;
pub use inputs::{Boxes, Rays};
