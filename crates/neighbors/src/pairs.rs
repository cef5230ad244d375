//! Each pair of neighbours once.

use broadleaf_algorithms::{PairWriter, pack};
use broadleaf_device::math::for_each_bit;
use broadleaf_device::{Block, BlockKernel, Element, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::view::Probe;

pub(crate) const POINTS: u32 = 128;

/// Which pairs are wanted, and what is stored of each.
pub(crate) trait Pairing: KernelArg {
    /// Up to 32 hits among entries in a row.
    type Run: Element;
    const REGISTERS: u32;
    /// Whether its search is small enough to be compiled once for counting and once more for writing.
    const IS_SMALL: bool;

    fn grid(&self) -> HashGridView<'_>;

    /// Gives `found` each run of an entry's pairs with those after it, and their count.
    fn search(&self, slot: u32, list: &PairWriter<'_>, found: impl FnMut(Self::Run, u32));

    /// Stores a run's pairs from `position` on, and moves that past them.
    fn write(&self, slot: u32, run: Self::Run, list: &PairWriter<'_>, position: &mut u64);
}

/// Pairs of points, in whichever image is nearest.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Neighbors<'a, const IS_PLAIN: bool> {
    pub grid: HashGridView<'a>,
    pub radius: f64,
}

impl<const IS_PLAIN: bool> Pairing for Neighbors<'_, IS_PLAIN> {
    /// The first entry, and the bits.
    type Run = [u32; 2];
    const REGISTERS: u32 = 64;
    const IS_SMALL: bool = IS_PLAIN;

    #[inline(always)]
    fn grid(&self) -> HashGridView<'_> {
        self.grid.as_plain::<IS_PLAIN>()
    }

    #[inline(always)]
    fn search(&self, slot: u32, _: &PairWriter<'_>, mut found: impl FnMut([u32; 2], u32)) {
        let (grid, radius) = (self.grid(), self.radius);
        grid.search::<IS_PLAIN>(
            Probe { centre: grid.entry(slot).0, radius, group: grid.group(slot), from: slot + 1 },
            #[inline(always)]
            |first, hits| found([first, hits], hits.count_ones()),
        );
    }

    #[inline(always)]
    fn write(&self, slot: u32, [first, hits]: [u32; 2], list: &PairWriter<'_>, position: &mut u64) {
        let own = self.grid().index(slot);
        for_each_bit(
            hits,
            #[inline(always)]
            |at| {
                let other = self.grid().index(first + at);
                list.store(*position, pack([own.min(other), own.max(other)]));
                *position += 1;
            },
        );
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Findings<Run, const RUNS: usize> {
    runs: [[Run; POINTS as usize]; RUNS],
    run_counts: [u32; POINTS as usize],
    /// Where each point's pairs start in the block's.
    starts: [u32; POINTS as usize],
    start: u64,
    /// Whether they have been counted, and are to be written.
    writes: u64,
}

// SAFETY: all fields are plain data, and those before `start` fill a multiple of 128 bytes.
unsafe impl<Run: Pod, const RUNS: usize> Zeroable for Findings<Run, RUNS> {}
// SAFETY: as for `Zeroable`.
unsafe impl<Run: Pod, const RUNS: usize> Pod for Findings<Run, RUNS> {}

/// Its work items are runs of 128 points, whose pairs are counted, given room with one atomic, and then written. A point that has
/// more runs of hits than are kept searches again.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindPairs<'a, P, const RUNS: usize> {
    pub pairing: P,
    pub list: PairWriter<'a>,
}

impl<P: Pairing, const RUNS: usize> BlockKernel for FindPairs<'_, P, RUNS> {
    type Shared = Findings<P::Run, RUNS>;
    const THREADS: u32 = POINTS;
    const REGISTERS: u32 = P::REGISTERS;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Self::Shared>) {
        let placed = self.pairing.grid().placed();
        for item in block.items(placed.div_ceil(POINTS)) {
            let (first, points) = (item * POINTS, POINTS.min(placed - item * POINTS));
            if P::IS_SMALL {
                self.visit(block, shared, first, points, || false);
                if self.take_room(block, shared, points) {
                    self.visit(block, shared, first, points, || true);
                }
                continue;
            }
            // The flag is read from shared memory at each use, or the compiler would copy the search for each of its values.
            let writes = field!(shared, writes);
            block.once(|| writes.store(0));
            loop {
                self.visit(block, shared, first, points, || writes.load() != 0);
                if writes.load() != 0 || !self.take_room(block, shared, points) {
                    break;
                }
                block.once(|| writes.store(1));
            }
        }
        if block.finishes_last(placed.div_ceil(POINTS), self.list.arrivals()) {
            block.once(|| self.list.finish());
        }
    }
}

impl<P: Pairing, const RUNS: usize> FindPairs<'_, P, RUNS> {
    /// Counts the pairs of some points and keeps their runs, or writes them.
    #[inline(always)]
    fn visit(
        &self,
        block: Block,
        shared: Place<'_, Findings<P::Run, RUNS>>,
        first: u32,
        points: u32,
        writes: impl Fn() -> bool,
    ) {
        let Self { pairing, list } = self;
        let (runs, run_counts, starts) =
            (field!(shared, runs), field!(shared, run_counts), field!(shared, starts));
        block.for_each(
            points,
            #[inline(always)]
            |point| {
                let (slot, mut position, mut run_count) = (first + point, 0, 0);
                if writes() {
                    position = field!(shared, start).load() + u64::from(starts.at(point).load());
                    run_count = run_counts.at(point).load();
                    // The last place is overwritten by any later run, with hits or without.
                    if run_count < RUNS as u32 {
                        for run in 0..run_count {
                            pairing.write(slot, runs.at(run).at(point).load(), list, &mut position);
                        }
                        return;
                    }
                }
                pairing.search(
                    slot,
                    list,
                    #[inline(always)]
                    |run, hits| {
                        if writes() {
                            return pairing.write(slot, run, list, &mut position);
                        }
                        runs.at(run_count.min(RUNS as u32 - 1)).at(point).store(run);
                        (position, run_count) =
                            (position + u64::from(hits), run_count + u32::from(hits != 0));
                    },
                );
                if !writes() {
                    run_counts.at(point).store(run_count);
                    starts.at(point).store(position.min(u32::MAX.into()) as u32);
                }
            },
        );
    }

    /// Turns the counts into starts, and says whether the list had room.
    #[inline(always)]
    fn take_room(&self, block: Block, shared: Place<'_, Findings<P::Run, RUNS>>, points: u32) -> bool {
        let starts = field!(shared, starts);
        // In two halves, since a block's pairs may not fit 32 bits. The list then has no room anyway.
        let halves = |point| [starts.at(point).load() & 0xffff, starts.at(point).load() >> 16];
        let [low, high] = block.reduce(points, [0; 2], halves, |a, b| [a[0] + b[0], a[1] + b[1]]);
        let total = u64::from(low) + (u64::from(high) << 16);
        block.once(|| field!(shared, start).store(self.list.take(total)));
        block.scan(points, |point| starts.at(point).load(), |point, before| starts.at(point).store(before));
        field!(shared, start).load() + total <= self.list.capacity()
    }
}
