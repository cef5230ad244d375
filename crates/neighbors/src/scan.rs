//! Prefix sums over a whole array, in two launches whose work items are its chunks.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field};
use broadleaf_pairs::PairWriter;
use bytemuck::{Pod, Zeroable};

/// The numbers of one thread.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Run([u32; RUN as usize]);

pub(crate) const RUN: u32 = 8;
const RUNS: u32 = 256;
pub(crate) const CHUNK: u32 = RUN * RUNS;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ScanState {
    total: u64,
    arrivals: u32,
    /// The total, or 0 if the list has no room for it.
    kept: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Scan<'a> {
    /// Zero beyond the length, and all zero afterwards.
    pub counts: SliceMut<'a, Run>,
    /// One number that limits the length, or none.
    pub len: Slice<'a, u32>,
    /// The sum before each count, and then the total.
    pub sums: SliceMut<'a, u32>,
    pub chunk_sums: SliceMut<'a, u32>,
    pub state: SliceMut<'a, ScanState>,
}

impl Scan<'_> {
    #[inline(always)]
    fn len(&self) -> u32 {
        let room = self.sums.len() as u32 - 1;
        if self.len.is_empty() { room } else { room.min(self.len.load(0u32)) }
    }

    #[inline(always)]
    fn runs_in(&self, chunk: u32) -> u32 {
        RUNS.min(self.len().div_ceil(RUN) - chunk * RUNS)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SumChunks<'a> {
    pub scan: Scan<'a>,
    /// Absent, or the list that the total has to fit, and whose search this ends.
    pub list: PairWriter<'a>,
}

impl BlockKernel for SumChunks<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Scan { counts, chunk_sums, state, .. } = &self.scan;
        let (state, chunks) = (state.at(0u32), self.scan.len().div_ceil(CHUNK));
        for chunk in block.items(chunks) {
            // In halves, so that the count of a result that is far too large is still exact.
            let halves = |run: u32| {
                counts
                    .load(chunk * RUNS + run)
                    .0
                    .into_iter()
                    .fold([0, 0], |[low, high], count| [low + (count & 0xffff), high + (count >> 16)])
            };
            let [low, high] =
                block.reduce(self.scan.runs_in(chunk), [0; 2], halves, |a, b| [a[0] + b[0], a[1] + b[1]]);
            block.once(|| {
                let sum = u64::from(low) + (u64::from(high) << 16);
                chunk_sums.store(chunk, sum as u32);
                field!(state, total).fetch_add(sum);
            });
        }
        if block.finishes_last(chunks, field!(state, arrivals)) {
            block.scan(
                chunks,
                |chunk| chunk_sums.load(chunk),
                |chunk, before| chunk_sums.store(chunk, before),
            );
            block.once(|| {
                let total = field!(state, total).swap(0);
                field!(state, kept).store(if self.list.is_absent() {
                    total as u32
                } else {
                    self.list.finish_with(total)
                });
            });
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteSums<'a> {
    pub scan: Scan<'a>,
}

impl BlockKernel for WriteSums<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Scan { counts, chunk_sums, sums, state, .. }, len) = (&self.scan, self.scan.len());
        let (kept, whole_runs) = (field!(state.at(0u32), kept).load(), sums.cast::<Run>());
        if block.index() == 0 {
            block.once(|| sums.store(len, kept));
        }
        for chunk in block.items(len.div_ceil(CHUNK)) {
            let (first, start) = (chunk * RUNS, chunk_sums.load(chunk));
            let total = |run: u32| counts.load(first + run).0.into_iter().fold(0, u32::wrapping_add);
            block.scan(
                self.scan.runs_in(chunk),
                total,
                #[inline(always)]
                |run, before| {
                    let (Run(mut numbers), mut sum, at) =
                        (counts.load(first + run), start.wrapping_add(before), (first + run) * RUN);
                    for number in &mut numbers {
                        (*number, sum) = (if kept == 0 { 0 } else { sum }, sum.wrapping_add(*number));
                    }
                    counts.store(first + run, Run::zeroed());
                    if at + RUN <= len {
                        return whole_runs.store(first + run, Run(numbers));
                    }
                    // Straight from the numbers, by an index known at compile time, so that they stay in registers.
                    let store = |offset: usize| {
                        if at + (offset as u32) < len {
                            sums.store(at + offset as u32, numbers[offset]);
                        }
                    };
                    _ = (store(0), store(1), store(2), store(3), store(4), store(5), store(6));
                },
            );
        }
    }
}
