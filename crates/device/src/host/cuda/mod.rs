//! The CUDA back end: the only code that calls the driver.

mod capture;
mod context;
mod cooperative;
mod driver;
mod function;
mod library;
mod loading;
mod memory;
mod queue;
mod recording;
mod tracker;
mod while_node;

pub(super) use capture::Executable;
pub(super) use context::Context;
pub(super) use driver::{describe, device_count, ordinal_holding};
pub(super) use function::Function;

pub(super) use queue::{Queue, Start};
