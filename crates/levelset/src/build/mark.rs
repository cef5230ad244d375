//! Finding the leaves near shapes, any of which may be far larger than the others.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use super::Draft;

const THREADS: u32 = 128;

/// A thread that would get more columns of leaves than this shares them with its whole block.
const MOST_COLUMNS: f64 = 48.0;

pub(crate) trait Shapes: KernelArg {
    fn count(&self) -> u32;

    /// Adds the share of thread `slice` of `slices` of the leaves near a shape. It adds none, and returns false, if that has more
    /// than `most_columns`.
    fn mark(&self, draft: &Draft<'_>, shape: u32, part: [u32; 2], most_columns: f64) -> bool;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Postponed {
    shapes: [u32; THREADS as usize],
    count: u32,
}

/// Its work items are one slice of as many shapes as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Mark<'a, S> {
    pub shapes: S,
    pub draft: Draft<'a>,
    /// The base-2 logarithm of the slices.
    pub slice_bits: u32,
}

impl<S: Shapes> Mark<'_, S> {
    #[inline(always)]
    pub fn items(&self) -> u32 {
        self.shapes.count().div_ceil(THREADS) << self.slice_bits
    }
}

impl<S: Shapes> BlockKernel for Mark<'_, S> {
    type Shared = Postponed;
    const THREADS: u32 = THREADS;
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, postponed: Place<'_, Postponed>) {
        let (large, count, slices) =
            (field!(postponed, shapes), field!(postponed, count), 1 << self.slice_bits);
        for item in block.items(self.items()) {
            let (first, slice, mut turn) = ((item >> self.slice_bits) * THREADS, item % slices, 0);
            block.once(|| count.store(0));
            // After the first turn, in which each thread has a shape, all take a large one.
            while turn <= count.load() {
                block.for_each(
                    THREADS,
                    #[inline(always)]
                    |thread| {
                        let shape = if turn == 0 { first + thread } else { large.at(turn - 1).load() };
                        let part = if turn == 0 {
                            [slice, slices]
                        } else {
                            [slice * THREADS + thread, slices * THREADS]
                        };
                        let most_columns = if turn == 0 { MOST_COLUMNS } else { f64::INFINITY };
                        if shape < self.shapes.count()
                            && !self.shapes.mark(&self.draft, shape, part, most_columns)
                        {
                            large.at(count.fetch_add(1)).store(shape);
                        }
                    },
                );
                turn += 1;
            }
        }
    }
}
