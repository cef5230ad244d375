//! Prefix sums of arrays that are longer than one block takes.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::pair_writer::PairWriter;

/// The part of `N` prefix sums that spans blocks, for a kernel to fuse with other work. Every block calls it.
///
/// The items below `len` are dealt out in chunks of `chunk_len`. `sum_chunk` gets the first item and the length of one,
/// and gives its sums, usually from [`Block::scan`]. The block that finishes last leaves in `starts` the sums before
/// each chunk, and is the only one to get the totals, which saturate. `arrivals` is as for [`Block::finishes_last`].
#[inline(always)]
pub fn scan_chunks<const N: usize>(
    block: Block,
    [len, chunk_len]: [u32; 2],
    starts: &SliceMut<'_, [u32; N]>,
    arrivals: Place<'_, u32>,
    sum_chunk: impl Fn(u32, u32) -> [u32; N],
) -> Option<[u32; N]> {
    let chunks = len.div_ceil(chunk_len);
    for chunk in block.items(chunks) {
        let sums = sum_chunk(chunk * chunk_len, chunk_len.min(len - chunk * chunk_len));
        block.once(|| starts.store(chunk, sums));
    }
    if !block.finishes_last(chunks, arrivals) {
        return None;
    }
    let mut totals = [0; N];
    for sum in 0..N {
        let start = |chunk: u32| starts.at(chunk).at(sum);
        let total =
            block.scan(chunks, |chunk| start(chunk).load(), |chunk, before| start(chunk).store(before));
        // Shifting and not indexing keeps the totals in a GPU's registers.
        totals = core::array::from_fn(|at| if at + 1 < N { totals[(at + 1) % N] } else { total });
    }
    Some(totals)
}

/// A [`Scanner`](crate::Scanner) as the kernels before and after its run see it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Sums<'a> {
    /// The counts, which are zero at first and after each run. A few spare ones at the end must stay zero.
    pub counts: SliceMut<'a, u32>,
    /// After a run, the sum before each count and then the total, which saturates.
    pub before: Slice<'a, u32>,
}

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
    /// The total, saturated, or 0 if the list has no room for it.
    kept: u32,
}

/// A sum of a whole array, in two launches whose work items are its chunks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Scan<'a> {
    /// Zero beyond the length, and all zero afterwards.
    pub counts: SliceMut<'a, Run>,
    /// One number that limits the length, or none.
    pub len: Slice<'a, u32>,
    /// The sum before each count, and then the total.
    pub sums: SliceMut<'a, u32>,
    pub chunk_sums: SliceMut<'a, [u32; 1]>,
    pub state: SliceMut<'a, ScanState>,
}

impl Scan<'_> {
    #[inline(always)]
    fn len(&self) -> u32 {
        let room = self.sums.len() as u32 - 1;
        if self.len.is_empty() { room } else { room.min(self.len.load(0u32)) }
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
        let (state, runs) = (state.at(0u32), self.scan.len().div_ceil(RUN));
        let scanned = scan_chunks(
            block,
            [runs, RUNS],
            chunk_sums,
            field!(state, arrivals),
            #[inline(always)]
            |first, runs| {
                // In halves, so that the count of a result that is far too large is still exact.
                let add = |[low, high]: [u32; 2], count: u32| [low + (count & 0xffff), high + (count >> 16)];
                let halves = |run: u32| counts.load(first + run).0.into_iter().fold([0, 0], add);
                let [low, high] = block.reduce(runs, [0; 2], halves, |a, b| [a[0] + b[0], a[1] + b[1]]);
                let sum = u64::from(low) + (u64::from(high) << 16);
                block.once(|| _ = field!(state, total).fetch_add(sum));
                [sum as u32]
            },
        );
        if scanned.is_some() {
            block.once(|| {
                let total = field!(state, total).swap(0);
                let saturated = total.min(u32::MAX.into()) as u32;
                field!(state, kept).store(if self.list.is_absent() {
                    saturated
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
            let (first, [start]) = (chunk * RUNS, chunk_sums.load(chunk));
            let total = |run: u32| counts.load(first + run).0.into_iter().fold(0, u32::wrapping_add);
            block.scan(
                RUNS.min(len.div_ceil(RUN) - first),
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
