//! The memory and the launches of a prefix sum.

use broadleaf_device::{Arena, Buffer, Slice, Stream};
use broadleaf_pairs::PairWriter;

use crate::Result;
use crate::scan::*;

pub(crate) struct Scanner {
    pub counts: Buffer<Run>,
    pub sums: Buffer<u32>,
    chunk_sums: Buffer<u32>,
    state: Buffer<ScanState>,
}

impl Scanner {
    pub fn new(stream: &Stream, len: usize) -> Result<Self> {
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                counts: arena.take(len.div_ceil(RUN as usize))?,
                sums: arena.take(len + 1)?,
                chunk_sums: arena.take(len.div_ceil(CHUNK as usize))?,
                state: arena.take(1)?,
            })
        })?)
    }

    pub fn run(&self, stream: &Stream, len: Slice<'_, u32>, list: PairWriter<'_>) -> Result<()> {
        let Self { counts, sums, chunk_sums, state } = self;
        let scan = Scan {
            counts: counts.slice_mut(),
            len,
            sums: sums.slice_mut(),
            chunk_sums: chunk_sums.slice_mut(),
            state: state.slice_mut(),
        };
        stream.launch_blocks(chunk_sums.len(), SumChunks { scan, list })?;
        Ok(stream.launch_blocks(chunk_sums.len(), WriteSums { scan })?)
    }
}
