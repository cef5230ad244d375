//! The host side: owning grids and lists, and launching builds and queries.

mod grid;
mod inputs;
mod lists;
mod queries;
mod scanner;
mod set;

pub use grid::{GridOptions, GridStatus, HashGrid};
pub use inputs::{Cloud, Query};
pub use lists::{Distances, ListOptions, NeighborLists};
pub use set::HashGridSet;
