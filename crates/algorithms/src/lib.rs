//! What every structure would otherwise write for itself: its status, its growth, prefix sums, a set of keys, and
//! lists whose length only the device knows.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod flags;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod key_set;
mod pair_writer;
mod scan;
mod status;

pub use flags::Flags;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    DeviceList, Error, Kept, Monitor, PairList, PairStatus, Result, Room, Scanner, Subject, with_headroom,
};
pub use key_set::{KeySet, ListedKeySet};
pub use pair_writer::{PairWriter, STAGED, Staged, Stager, pack, unpack};
pub use scan::{Sums, scan_chunks};
pub use status::{Needs, Outcome, Record, Rejects, Reporter};

use scan::{SumChunks, WriteSums};

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [];
    per_block: [SumChunks, WriteSums];
}
