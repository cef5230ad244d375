//! Each pair of neighbours once.

use broadleaf_algorithms::{PairWriter, pack};
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::images::ImageSearch;
use crate::unit_cell::Shift;
use crate::view::{Probe, for_each_bit};

const POINTS: u32 = 128;
/// The runs of hits that are kept for a point. One that has more searches again.
const RUNS: u32 = 12;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Findings<const IMAGES: usize> {
    /// The first entry of a run, and its bits.
    runs: [[[u32; 2]; POINTS as usize]; RUNS as usize],
    run_counts: [u32; POINTS as usize],
    /// Where each point's pairs start in the block's.
    starts: [u32; POINTS as usize],
    start: u64,
    /// Each run's image, if images are wanted: a byte for each axis.
    images: [[[i8; 4]; POINTS as usize]; IMAGES],
}

// SAFETY: all fields are integers, and those before `start` and after it fill a multiple of eight bytes.
unsafe impl<const IMAGES: usize> Zeroable for Findings<IMAGES> {}
// SAFETY: as for `Zeroable`.
unsafe impl<const IMAGES: usize> Pod for Findings<IMAGES> {}

/// The `IMAGES` of a search that wants them.
pub(crate) const WITH_IMAGES: usize = RUNS as usize;

/// A point pairs with the entries after its own. Its work items are runs of 128 points, whose pairs are
/// counted, given room with one atomic, and then written.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindPairs<'a, const IS_PLAIN: bool, const IMAGES: usize = 0> {
    pub grid: HashGridView<'a>,
    pub list: PairWriter<'a>,
    pub radius: f64,
}

impl<const IS_PLAIN: bool, const IMAGES: usize> FindPairs<'_, IS_PLAIN, IMAGES> {
    /// Gives `found` each run of hits, and its image from the point's own period.
    #[inline(always)]
    fn search(&self, slot: u32, mut found: impl FnMut(u32, u32, Shift)) {
        let grid = self.grid.as_plain::<IS_PLAIN>();
        if IMAGES > 0 {
            return ImageSearch::new(&grid, slot).run(self.radius, slot, self.list.status(), found);
        }
        let probe = Probe {
            centre: grid.entry(slot).0,
            radius: self.radius,
            group: grid.group(slot),
            from: slot + 1,
        };
        grid.search::<IS_PLAIN>(
            probe,
            #[inline(always)]
            |first, hits| found(first, hits, [0; 3]),
        );
    }
}

impl<const IS_PLAIN: bool, const IMAGES: usize> BlockKernel for FindPairs<'_, IS_PLAIN, IMAGES> {
    type Shared = Findings<IMAGES>;
    const THREADS: u32 = POINTS;
    const REGISTERS: u32 = if IMAGES > 0 { 128 } else { 64 };
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Findings<IMAGES>>) {
        let (grid, list, placed) = (self.grid.as_plain::<IS_PLAIN>(), &self.list, self.grid.placed());
        let (runs, run_counts, starts) =
            (field!(shared, runs), field!(shared, run_counts), field!(shared, starts));
        for item in block.items(placed.div_ceil(POINTS)) {
            let (first, points) = (item * POINTS, POINTS.min(placed - item * POINTS));
            block.for_each(
                points,
                #[inline(always)]
                |point| {
                    let (mut pairs, mut run_count) = (0u32, 0);
                    self.search(
                        first + point,
                        #[inline(always)]
                        |slot, hits, image| {
                            if IMAGES > 0 {
                                let [x, y, z] = by_axis(|axis| image[axis] as i8);
                                field!(shared, images)
                                    .at(run_count.min(RUNS - 1))
                                    .at(point)
                                    .store([x, y, z, 0]);
                                if (i32::from(x) != image[0])
                                    | (i32::from(y) != image[1])
                                    | (i32::from(z) != image[2])
                                {
                                    run_count = RUNS;
                                }
                            }
                            runs.at(run_count.min(RUNS - 1)).at(point).store([slot, hits]);
                            (pairs, run_count) =
                                (pairs.saturating_add(hits.count_ones()), run_count + u32::from(hits != 0));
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
                    let images = (IMAGES > 0).then(
                        #[inline(always)]
                        || ImageSearch::new(&grid, first + point),
                    );
                    let mut write = inlined(
                        #[inline(always)]
                        |slot: u32, hits: u32, image: Shift| {
                            for_each_bit(
                                hits,
                                #[inline(always)]
                                |at| {
                                    let other = grid.index(slot + at);
                                    list.store(position, pack([own.min(other), own.max(other)]));
                                    if let Some(images) = &images {
                                        list.second_column()
                                            .store(position as usize, images.shift(slot + at, image));
                                    }
                                    position += 1;
                                },
                            );
                        },
                    );
                    let image = |run: u32| {
                        let image =
                            if IMAGES > 0 { field!(shared, images).at(run).at(point).load() } else { [0; 4] };
                        by_axis(|axis| image[axis].into())
                    };
                    // The last place is overwritten by any later run, with hits or without.
                    match run_counts.at(point).load() {
                        count @ ..RUNS => {
                            for run in 0..count {
                                let [slot, hits] = runs.at(run).at(point).load();
                                write(slot, hits, image(run));
                            }
                        }
                        _ => self.search(first + point, write),
                    }
                },
            );
        }
        if block.finishes_last(placed.div_ceil(POINTS), list.arrivals()) {
            block.once(|| list.finish());
        }
    }
}

/// A closure can have an attribute only as an argument.
#[inline(always)]
fn inlined<F>(closure: F) -> F {
    closure
}
