//! Lists of index pairs that searches fill on the device, and that never overflow in silence.
#![cfg_attr(target_arch = "nvptx64", no_std)]

#[cfg(not(target_arch = "nvptx64"))]
mod error;
#[cfg(not(target_arch = "nvptx64"))]
mod list;
mod writer;

#[doc(hidden)]
pub use writer::{PairWriter, STAGED, Staged, Stager, pack, unpack};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    error::{Error, Result},
    list::{PairList, PairStatus},
};
