//! The parts of a linear BVH, 32 wide. Leaves are in Hilbert order, and each run of 32 nodes has one parent, so the shape
//! follows from the count alone: there are no links, and no input makes a tree deeper than six levels.
//!
//! A node's children are tested together, by a warp or by SIMD. A node of leaves is a *packet*.
//!
//! A structure implements [`Source`] for its leaves and [`Sink`] for what becomes of their pairs, lists the generic kernels
//! `by` those types in its own `kernels!`, and owns a `Trees`.

mod crowded;
mod curve;
mod fit;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod keys;
mod leaf_pairs;
mod nearest;
mod node;
mod pairs;
mod probe;
mod sink;
mod source;
mod walk;
mod walk_alone;
mod walk_with_lanes;

pub use crowded::SortCrowded;
pub use fit::FitNodes;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    forest::{BuildStatus, FULL_GPU, MOST_BLOCKS, Trees},
    order::CurveOrder,
};
pub use keys::{CurveKeys, GroupKeys, leaves_of_group, signed_group_key};
pub use leaf_pairs::Join;
pub use nearest::Scope;
pub use node::*;
pub use pairs::{Counters, TreePairs};
pub use sink::{Everything, Sink};
pub use source::{Leaf, Source};
pub(crate) use {probe::Probe, sink::retain_map, walk::Walk};

/// Lets the crate of each kernel's parameter declare it.
#[cfg(not(target_arch = "nvptx64"))]
macro_rules! declared_by_parameter {
    ($($kernel:ident),*) => {$(
        // SAFETY: that is what the other trait promises.
        unsafe impl<S: broadleaf_device::Declares<Self>> broadleaf_device::Declared for $kernel<'_, S> {
            fn entry_point() -> (&'static broadleaf_device::Module, usize) {
                S::entry_point()
            }
        }
    )*};
}

#[cfg(not(target_arch = "nvptx64"))]
declared_by_parameter!(CurveKeys, SortCrowded, GroupKeys, FitNodes, TreePairs);
