//! The host side: owners of memory, and the decisions that need a wait.

mod device_list;
mod error;
mod growth;
mod kept;
mod monitor;
mod pair_list;
mod scanner;

pub use device_list::{DeviceList, PairStatus};
pub use error::{Error, Result};
pub use growth::{Room, with_headroom};
pub use kept::Kept;
pub use monitor::{Monitor, Subject};
pub use pair_list::PairList;
pub use scanner::Scanner;
