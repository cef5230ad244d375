//! Owning the memory, checking arguments and launching the kernels.

mod grid;
mod lists;
mod points;
mod storage;

pub use grid::{CellGrid, CellStatus};
pub use points::Bins;

/// Returns an error with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(broadleaf_volume::Error::Invalid(format!($($message)+))),
        }
    };
}
use require;
