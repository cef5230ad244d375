//! A linear BVH, 32 wide. Leaves are in Hilbert order, and each run of 32 nodes has one parent, so the shape
//! follows from the count alone: there are no links, and no input makes a tree deeper than six levels.
//!
//! A node's children are tested together, by a warp or by SIMD. A node of leaves is a *packet*.

mod curve;
mod fit;
mod keys;
mod leaf_pairs;
mod node;
mod pairs;
mod view;

pub(crate) use fit::FitNodes;
pub(crate) use keys::CurveKeys;
pub(crate) use node::*;
pub(crate) use pairs::{Backlog, Counters, Deferred, TreePairs};
pub use view::BvhView;
