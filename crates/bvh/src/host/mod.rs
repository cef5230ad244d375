//! The host side: trees over boxes, and the handling of input that other structures share.

mod bvh;
mod connectivity;
mod inputs;
mod query_order;

pub use bvh::Bvh;
pub use connectivity::{VertexGroups, expect_vertices};
pub use inputs::{Boxes, Rays, positions_shape};
pub use query_order::QueryOrder;
