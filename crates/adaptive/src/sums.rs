//! Prefix sums in place.

use broadleaf_cells::__private::sum_in_chunks;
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
        let (len, places) = (items.len() as u32, [self.arrivals.at(0u32), self.total.at(0u32)]);
        sum_in_chunks::<CHUNK>(
            block,
            len,
            |at| items.load(at),
            |at, before| items.store(at, before),
            chunks,
            places,
        );
    }
}
