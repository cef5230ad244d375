//! Telling that a grid was rebuilt between a forward pass and its backward pass.

use broadleaf_algorithms::{Flags, Reporter};
use broadleaf_device::{Kernel, KernelArg, SliceMut};

/// Its one index notes a grid's version, or compares it with the note.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct WatchVersion<'a> {
    pub status: Reporter<'a>,
    pub noted: SliceMut<'a, u32>,
    pub compares: bool,
}

impl Kernel for WatchVersion<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        if !self.compares {
            self.noted.store(0u32, self.status.version());
        } else if self.noted.load(0u32) != self.status.version() {
            self.status.raise(Flags::STALE);
        }
    }
}
