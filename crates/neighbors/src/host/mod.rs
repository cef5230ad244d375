//! The host side: owning grids and lists, and launching builds and queries.

/// Launches a kernel in its plain form or its general one.
macro_rules! launch {
    ($stream:ident.$launch:ident($count:expr, $is_plain:expr, $kernel:ident $fields:tt)) => {
        if $is_plain { $stream.$launch($count, $kernel::<true> $fields) } else { $stream.$launch($count, $kernel::<false> $fields) }
    };
}

mod domain;
mod grid;
mod images;
mod inputs;
mod lists;
mod memory;
mod nearest;
mod queries;
mod scratch;
mod set;

pub use domain::Periods;
pub use grid::{GridOptions, GridStatus, HashGrid};
pub use images::ImagePairs;
pub use inputs::{Cloud, Query};
pub use lists::{Distances, ListOptions, NeighborLists};
pub use set::HashGridSet;
