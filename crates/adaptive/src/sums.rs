//! Prefix sums of long arrays, in one launch.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut};

pub(crate) const CHUNK: u32 = 2048;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sums<'a> {
    /// The terms, which [`Accumulate`] replaces with the sums before them in their chunks.
    pub items: SliceMut<'a, u32>,
    pub chunks: SliceMut<'a, u32>,
}

impl Sums<'_> {
    /// The sum of the terms before one.
    #[inline(always)]
    pub fn before(&self, item: u32) -> u32 {
        self.chunks.load(item / CHUNK) + self.items.load(item)
    }
}

/// Its work items are the chunks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Accumulate<'a> {
    pub sums: Sums<'a>,
    /// One zero.
    pub arrivals: SliceMut<'a, u32>,
    /// One number, which saturates.
    pub total: SliceMut<'a, u32>,
}

impl BlockKernel for Accumulate<'_> {
    type Shared = ();
    const THREADS: u32 = 512;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Sums { items, chunks } = &self.sums;
        let count = chunks.len() as u32;
        for chunk in block.items(count) {
            let first = chunk * CHUNK;
            let total = block.scan(
                CHUNK.min(items.len() as u32 - first),
                |at| items.load(first + at),
                |at, before| items.store(first + at, before),
            );
            block.once(|| chunks.store(chunk, total));
        }
        if block.finishes_last(count, self.arrivals.at(0u32)) {
            let total = block.scan(count, |at| chunks.load(at), |at, before| chunks.store(at, before));
            block.once(|| self.total.store(0u32, total));
        }
    }
}
