//! What becomes of the overlapping pairs that a search finds.

use broadleaf_algorithms::{PairWriter, STAGED, Staged, unpack};
use broadleaf_device::{Block, KernelArg, Lane, Lanes, Place};

/// No index has this bit, which a staged pair may have. See [`Sink::MARKS_DEPTH`].
pub(super) const DEEP: u32 = 1 << 31;

pub trait Sink: KernelArg {
    /// See [`BlockKernel::REGISTERS`](broadleaf_device::BlockKernel::REGISTERS).
    const REGISTERS: u32 = 128;

    /// The work items for each block that a backlog is sliced into. The more their times vary, the more it needs.
    const PIECES: u32 = 8;

    /// Whether a pair costs it little. A query may then go on for longer before the rest of it is deferred.
    const IS_QUICK: bool = false;

    /// Whether [`take`](Self::take) is so much code that a search compiles it in one place only, which slows its walk a little.
    const IS_LARGE: bool = false;

    /// Whether a pair whose boxes overlap by more than their rounding is marked as deep, for [`retain`](Self::retain).
    const MARKS_DEPTH: bool = false;

    /// Whether the trees may have origins, which costs a search some registers.
    const MEETS_ORIGINS: bool = true;

    /// Takes the first `count` staged pairs, which it may change.
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32);

    /// One thread calls it when the search is over.
    fn finish(&self);

    /// Moves the staged pairs that pass to the front, and returns their count. `passes` is also told if a pair is deep.
    #[inline(always)]
    fn retain(
        block: Block,
        staged: Place<'_, Staged>,
        count: u32,
        passes: impl Fn([u32; 2], bool) -> bool,
    ) -> u32 {
        let mark = if Self::MARKS_DEPTH { DEEP } else { 0 };
        retain_map(
            block.lanes(),
            staged,
            count,
            #[inline(always)]
            |marked| {
                let pair = marked & !u64::from(mark);
                passes(unpack(pair), marked as u32 & mark != 0).then_some(pair)
            },
        )
    }
}

/// Stores every pair.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Everything<'a> {
    pub list: PairWriter<'a>,
}

impl Sink for Everything<'_> {
    const REGISTERS: u32 = 80;
    const IS_QUICK: bool = true;
    const MEETS_ORIGINS: bool = false;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        self.list.append(block.lanes(), staged, count);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}

/// Moves what `map` makes of the packed pairs that pass to the front, and returns their count.
#[inline(always)]
pub(crate) fn retain_map(
    lanes: Lanes,
    staged: Place<'_, Staged>,
    count: u32,
    map: impl Fn(u64) -> Option<u64>,
) -> u32 {
    let mut kept = 0;
    for first in (0..count).step_by(32) {
        let place = |lane: Lane| staged.at((first + lane.index()) % STAGED);
        let passed = lanes.filter(
            Lanes::first(count - first),
            #[inline(always)]
            |lane| map(place(lane).load()).map(|pair| place(lane).store(pair)).is_some(),
        );
        let pairs = lanes.each(|lane| if passed >> lane.index() & 1 != 0 { place(lane).load() } else { 0 });
        lanes.sync();
        lanes.for_each(passed, |lane, rank| staged.at(kept + rank).store(pairs.of(lane)));
        kept += passed.count_ones();
    }
    lanes.sync();
    kept
}
