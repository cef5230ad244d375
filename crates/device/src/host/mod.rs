//! The host side: devices, streams, memory and graphs.

mod allocation;
mod arena;
mod buffer;
mod control;
mod cpu;
mod cuda;
mod device;
mod error;
mod graph;
mod info;
mod input;
mod launch;
mod module;
mod sorter;
mod stream;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use allocation::Hold;
pub use arena::Arena;
pub use buffer::Buffer;
pub use device::Device;
pub use error::{Error, Result};
pub use graph::{Capture, Graph};
pub use info::DeviceInfo;
pub use input::Input;
pub use module::{Declared, DeclaredRounds, Declares, EntryPoint, Linked, Module};
pub use sorter::Sorter;
pub use stream::Stream;

/// Every lock here guards lists that stay consistent if a holder panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
