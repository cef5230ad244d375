//! The memory and the launch of a prefix sum.

use broadleaf_device::{Arena, Buffer, Result, Stream};

use crate::sums::{Accumulate, CHUNK, Sums};

pub(super) struct Summer {
    items: Buffer<u32>,
    chunks: Buffer<u32>,
    arrivals: Buffer<u32>,
}

impl Summer {
    pub fn new(arena: &mut Arena, len: usize) -> Result<Self> {
        let chunks = len.div_ceil(CHUNK as usize);
        Ok(Self { items: arena.take(len)?, chunks: arena.take(chunks)?, arrivals: arena.take(1)? })
    }

    pub fn view(&self) -> Sums<'_> {
        Sums { items: self.items.slice_mut(), chunks: self.chunks.slice_mut() }
    }

    /// Leaves the total in `totals[at]`.
    pub fn accumulate(&self, stream: &Stream, totals: &Buffer<u32>, at: usize) -> Result<()> {
        let (arrivals, total) = (self.arrivals.slice_mut(), totals.slice_mut().range(at..at + 1));
        stream.launch_blocks(self.chunks.len(), Accumulate { sums: self.view(), arrivals, total })
    }
}
