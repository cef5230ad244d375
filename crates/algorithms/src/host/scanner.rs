//! The memory and the launches of a prefix sum.

use broadleaf_device::{Arena, Buffer, Result, Slice, Stream};

use crate::pair_writer::PairWriter;
use crate::scan::*;

/// An exclusive prefix sum of counts that a kernel writes.
pub struct Scanner {
    counts: Buffer<Run>,
    sums: Buffer<u32>,
    chunk_sums: Buffer<[u32; 1]>,
    state: Buffer<ScanState>,
}

impl Scanner {
    /// Room for `len` counts.
    pub fn new(stream: &Stream, len: usize) -> Result<Self> {
        Arena::zeroed(stream, |arena| Self::take(arena, len))
    }

    /// The same beside other arrays.
    pub fn take(arena: &mut Arena, len: usize) -> Result<Self> {
        Ok(Self {
            counts: arena.take(len.div_ceil(RUN as usize))?,
            sums: arena.take(len + 1)?,
            chunk_sums: arena.take(len.div_ceil(CHUNK as usize))?,
            state: arena.take(1)?,
        })
    }

    /// A view for kernels.
    pub fn view(&self) -> Sums<'_> {
        Sums { counts: self.counts.slice_mut().cast(), before: self.sums.slice() }
    }

    /// The counts, for a caller that copies them in.
    pub fn counts(&self) -> Result<Buffer<u32>> {
        self.counts.cast()?.range(0..self.sums.len() - 1)
    }

    /// After a run, the sum before each count and then the total, which saturates.
    pub fn sums(&self) -> &Buffer<u32> {
        &self.sums
    }

    /// One number: after a run, the total.
    pub fn total(&self) -> Result<Buffer<u32>> {
        self.sums.range(self.sums.len() - 1..self.sums.len())
    }

    /// Sums all the counts. Capturable.
    pub fn run(&self, stream: &Stream) -> Result<()> {
        self.run_with(stream, Slice::empty(), PairWriter::absent())
    }

    /// Sums as many leading counts as `len` says, unless that is empty. Unless `list` is absent, this ends its search
    /// with the total, and all sums are zero if that does not fit. Capturable.
    pub fn run_with(&self, stream: &Stream, len: Slice<'_, u32>, list: PairWriter<'_>) -> Result<()> {
        let Self { counts, sums, chunk_sums, state } = self;
        let scan = Scan {
            counts: counts.slice_mut(),
            len,
            sums: sums.slice_mut(),
            chunk_sums: chunk_sums.slice_mut(),
            state: state.slice_mut(),
        };
        stream.launch_blocks(chunk_sums.len(), SumChunks { scan, list })?;
        stream.launch_blocks(chunk_sums.len(), WriteSums { scan })
    }
}
