//! The owner, which launches the kernels.

mod grid;
mod inputs;
mod options;
mod seeds;
mod stages;

pub use grid::AdaptiveGrid;
pub use options::{AdaptiveOptions, Grading};
