//! What becomes of the overlapping pairs that a search finds.

use broadleaf_algorithms::{PairWriter, Staged, unpack};
use broadleaf_device::{Block, KernelArg, Lanes, Place};

pub(crate) trait Sink: KernelArg {
    /// See [`BlockKernel::REGISTERS`](broadleaf_device::BlockKernel::REGISTERS).
    const REGISTERS: u32 = 128;

    /// Takes the first `count` staged pairs, which it may change.
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32);

    /// One thread calls it when the search is over.
    fn finish(&self);
}

/// Stores every pair.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Everything<'a> {
    pub list: PairWriter<'a>,
}

impl Sink for Everything<'_> {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        self.list.append(block.lanes(), staged, count);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}

/// Moves the pairs that pass to the front, and returns their count.
#[inline(always)]
pub(crate) fn retain(
    lanes: Lanes,
    staged: Place<'_, Staged>,
    count: u32,
    passes: impl Fn([u32; 2]) -> bool,
) -> u32 {
    let mut kept = 0;
    for first in (0..count).step_by(32) {
        let pairs =
            lanes.each(
                |lane| if first + lane.index() < count { staged.at(first + lane.index()).load() } else { 0 },
            );
        let passed = lanes.filter(
            Lanes::first(count - first),
            #[inline(always)]
            |lane| passes(unpack(pairs.of(lane))),
        );
        lanes.sync();
        lanes.for_each(passed, |lane, rank| staged.at(kept + rank).store(pairs.of(lane)));
        kept += passed.count_ones();
    }
    lanes.sync();
    kept
}
