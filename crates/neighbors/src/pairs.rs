//! Each pair of neighbours once.

use broadleaf_algorithms::{PairWriter, pack};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::view::{Probe, for_each_bit};

const POINTS: u32 = 128;
/// The runs of hits that are kept for a point. One that has more searches again.
const RUNS: u32 = 12;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Findings {
    /// The first entry of a run, and its bits.
    runs: [[[u32; 2]; POINTS as usize]; RUNS as usize],
    run_counts: [u32; POINTS as usize],
    /// Where each point's pairs start in the block's.
    starts: [u32; POINTS as usize],
    start: u64,
}

/// A point pairs with the entries after its own. Its work items are runs of 128 points, whose pairs are
/// counted, given room with one atomic, and then written.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindPairs<'a, const IS_PLAIN: bool> {
    pub grid: HashGridView<'a>,
    pub list: PairWriter<'a>,
    pub radius: f64,
}

impl<const IS_PLAIN: bool> FindPairs<'_, IS_PLAIN> {
    #[inline(always)]
    fn probe(&self, slot: u32) -> Probe {
        Probe {
            centre: self.grid.as_plain::<IS_PLAIN>().entry(slot).0,
            radius: self.radius,
            group: self.grid.group(slot),
            from: slot + 1,
        }
    }
}

impl<const IS_PLAIN: bool> BlockKernel for FindPairs<'_, IS_PLAIN> {
    type Shared = Findings;
    const THREADS: u32 = POINTS;
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Findings>) {
        let (grid, list, placed) = (self.grid.as_plain::<IS_PLAIN>(), &self.list, self.grid.placed());
        let (runs, run_counts, starts) =
            (field!(shared, runs), field!(shared, run_counts), field!(shared, starts));
        for item in block.items(placed.div_ceil(POINTS)) {
            let (first, points) = (item * POINTS, POINTS.min(placed - item * POINTS));
            block.for_each(
                points,
                #[inline(always)]
                |point| {
                    let (mut pairs, mut run_count) = (0, 0);
                    grid.search::<IS_PLAIN>(
                        self.probe(first + point),
                        #[inline(always)]
                        |slot, hits| {
                            runs.at(run_count.min(RUNS - 1)).at(point).store([slot, hits]);
                            (pairs, run_count) =
                                (pairs + hits.count_ones(), run_count + u32::from(hits != 0));
                        },
                    );
                    run_counts.at(point).store(run_count);
                    starts.at(point).store(pairs);
                },
            );
            // In two halves, since a block's pairs may not fit 32 bits. The list then has no room anyway.
            let halves = |point| [starts.at(point).load() & 0xffff, starts.at(point).load() >> 16];
            let [low, high] = block.reduce(points, [0; 2], halves, |a, b| [a[0] + b[0], a[1] + b[1]]);
            let total = u64::from(low) + (u64::from(high) << 16);
            block.once(|| field!(shared, start).store(list.take(total)));
            let start = field!(shared, start).load();
            if start + total > list.capacity() {
                continue;
            }
            block.scan(
                points,
                |point| starts.at(point).load(),
                |point, before| starts.at(point).store(before),
            );
            block.for_each(
                points,
                #[inline(always)]
                |point| {
                    let (own, mut position) =
                        (grid.index(first + point), start + u64::from(starts.at(point).load()));
                    let mut write = |slot: u32, hits: u32| {
                        for_each_bit(hits, |at| {
                            let other = grid.index(slot + at);
                            list.store(position, pack([own.min(other), own.max(other)]));
                            position += 1;
                        });
                    };
                    // The last place is overwritten by any later run, with hits or without.
                    match run_counts.at(point).load() {
                        count @ ..RUNS => (0..count)
                            .map(|run| runs.at(run).at(point).load())
                            .for_each(|[slot, hits]| write(slot, hits)),
                        _ => grid.search::<IS_PLAIN>(self.probe(first + point), write),
                    }
                },
            );
        }
        if block.finishes_last(placed.div_ceil(POINTS), list.arrivals()) {
            block.once(|| list.finish());
        }
    }
}
