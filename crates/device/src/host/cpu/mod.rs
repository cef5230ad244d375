//! The CPU back end.

mod memory;
mod pool;
mod recorder;
mod run;
mod sort;

pub(super) use memory::{ALIGNMENT, ALLOCATED, allocate, copy, free};
pub(super) use pool::thread_count;
pub(super) use recorder::{Recorder, Steps};
pub(super) use run::{run_blocks, run_indices};
pub(super) use sort::scatter_digit;
