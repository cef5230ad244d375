//! The host side: owning grids and lists, and launching builds and queries.

/// Runs `$launches` with `$is_plain` as the constant `$name`, which chooses a kernel's plain form or its general one.
macro_rules! in_either_form {
    ($name:ident = $is_plain:expr, $launches:expr) => {
        if $is_plain {
            const $name: bool = true;
            $launches
        } else {
            const $name: bool = false;
            $launches
        }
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
