//! A counting sort of the points by bucket: count, scan, place.

use broadleaf_algorithms::Outcome;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Quad, SliceMut, field};

use crate::HashGridView;
use crate::cells::{SPARE_BUCKETS, buckets_for};
use crate::cloud::{CloudSource, Reading};
use crate::layout::{Double, Single};

/// For a build's first kernel. Returns the live points and the buckets.
#[inline(always)]
pub(crate) fn begin_header(block: Block, grid: &HashGridView<'_>, cloud: &CloudSource<'_>) -> (u32, u32) {
    let (header, (live, is_clamped)) = (grid.header.at(0u32), cloud.live());
    let buckets = buckets_for(live);
    if block.index() == 0 {
        block.once(|| {
            field!(header, buckets).store(buckets);
            field!(header, live).store(live);
            field!(header, rows).store(cloud.positions.rows());
            field!(header, counters).store(buckets + SPARE_BUCKETS);
            if is_clamped && !cloud.are_queries {
                cloud.status.skip_extent();
            }
        });
    }
    (live, buckets)
}

/// For a later kernel, with the same results.
#[inline(always)]
pub(crate) fn read_header(grid: &HashGridView<'_>) -> (u32, u32) {
    let header = grid.header.at(0u32);
    (field!(header, live).load(), field!(header, buckets).load())
}

/// Ends the run in the status, after the kernel that reported invalid points. The last block has the least else to do.
#[inline(always)]
pub(crate) fn end_run(block: Block, cloud: &CloudSource<'_>) {
    if block.index() == block.count() - 1 && !cloud.are_queries {
        block.once(|| {
            _ = cloud.status.finish(Outcome { skips_invalid: cloud.skips_invalid, ..Outcome::default() })
        });
    }
}

#[inline(always)]
fn bucket(grid: &HashGridView<'_>, reading: &Reading, index: u32, buckets: u32) -> u32 {
    match *reading {
        Reading::Usable(point, group) => grid.lattices.bucket(point, group, buckets),
        _ => buckets + index % SPARE_BUCKETS,
    }
}

/// The sums before each of four counts, from that before the first.
#[inline(always)]
pub(crate) fn sums_before([a, b, c, _]: [u32; 4], before: u32) -> [u32; 4] {
    [before, before + a, before + a + b, before + a + b + c]
}

/// Its work items are runs of as many points as a block has threads. If it `SCANS`, its last block then sums the counters, which for
/// a small table is quicker than two more launches.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountPoints<'a, const SCANS: bool> {
    pub cloud: CloudSource<'a>,
    pub grid: HashGridView<'a>,
    /// By bucket; zero between builds.
    pub counters: SliceMut<'a, u32>,
    /// Each point's place in its bucket.
    pub ranks: SliceMut<'a, u32>,
}

impl<const SCANS: bool> BlockKernel for CountPoints<'_, SCANS> {
    type Shared = ();
    const THREADS: u32 = if SCANS { 1024 } else { 256 };
    const REGISTERS: u32 = if SCANS { 64 } else { 255 };
    const GRAIN: u32 = (1 << 14) / Self::THREADS;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (live, buckets) = begin_header(block, &self.grid, &self.cloud);
        block.share_staged(
            live,
            #[inline(always)]
            |index| {
                let reading = self.cloud.reported(index, self.cloud.read(index));
                Some((index, self.counters.at(bucket(&self.grid, &reading, index, buckets)).prefetch()))
            },
            |(index, counter)| self.ranks.store(index, counter.fetch_add(1)),
        );
        if !SCANS || !block.finishes_last(block.count(), field!(self.grid.header.at(0u32), arrivals)) {
            return;
        }
        let (counts, starts) =
            (self.counters.cast::<[Quad<u32>; 4]>(), self.grid.starts.cast::<[Quad<u32>; 4]>());
        let sum = |Quad([a, b, c, d]): Quad<u32>| a + b + c + d;
        block.scan(
            (buckets + SPARE_BUCKETS) / 16,
            |run| counts.load(run).into_iter().map(sum).sum(),
            #[inline(always)]
            |run, before| {
                let [a, b, c, d] = counts.load(run);
                let befores = sums_before([sum(a), sum(b), sum(c), 0], before);
                let of = |quad: Quad<u32>, at: usize| Quad(sums_before(quad.0, befores[at]));
                starts.store(run, [of(a, 0), of(b, 1), of(c, 2), of(d, 3)]);
                counts.store(run, [Quad([0; 4]); 4]);
            },
        );
    }
}

/// Stores the points themselves in bucket order, so that no query gathers through an index.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PlacePoints<'a> {
    pub cloud: CloudSource<'a>,
    pub grid: HashGridView<'a>,
    pub ranks: SliceMut<'a, u32>,
}

impl BlockKernel for PlacePoints<'_> {
    type Shared = ();
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        end_run(block, &self.cloud);
        let (grid, (live, buckets)) = (&self.grid, read_header(&self.grid));
        block.share(
            live,
            #[inline(always)]
            |index| {
                let reading = self.cloud.read(index);
                // The limit matters only if the input changed since it was counted.
                let slot = (grid.starts.load(bucket(grid, &reading, index, buckets))
                    + self.ranks.load(index))
                .min(live - 1);
                place(grid, index, slot, reading);
            },
        );
    }
}

#[inline(always)]
pub(crate) fn place(grid: &HashGridView<'_>, index: u32, slot: u32, reading: Reading) {
    let (position, group) =
        if let Reading::Usable(point, group) = reading { (point, group) } else { ([f64::NAN; 3], 0) };
    if grid.is_double() {
        grid.doubles.store(slot, Double { position, index: index.into() });
    } else {
        grid.singles.store(slot, Single { position: by_axis(|axis| position[axis] as f32), index });
    }
    if !grid.groups.is_empty() {
        grid.groups.store(slot, group);
    }
}
