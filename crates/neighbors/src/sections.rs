//! The build of a grid that is larger than the cache, where a scattered write costs many times one in order.
//!
//! A section is a run of buckets, and a band is a run of sections. The points are grouped by band, then by section,
//! and each section is sorted. Every pass orders its points in shared memory first, and so writes whole runs.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::build::{begin_header, end_run, place, read_header};
use crate::cells::bucket_of;
use crate::cloud::{CloudSource, Reading};

pub(crate) const MOST_SECTIONS: u32 = 8192;
/// The least and the most buckets in a section.
pub(crate) const SPANS: [u32; 2] = [1024, 4096];
const SECTIONS_A_BAND: u32 = 64;
const MOST_BANDS: u32 = MOST_SECTIONS / SECTIONS_A_BAND;
/// The points that a block groups at once.
pub(crate) const CHUNK: u32 = 2048;
/// The entries of a section that are ordered in shared memory. Any others are scattered.
const ORDERED: u32 = 6144;

/// A number for each section. One more, after the last section in use, is for the points that are left out.
type BySection = [u32; MOST_SECTIONS as usize + 1];
/// The same for each band.
type ByBand = [u32; MOST_BANDS as usize + 1];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    /// Zero between builds.
    counts: BySection,
    starts: BySection,
    /// The next free entry of each section.
    section_cursors: BySection,
    band_cursors: ByBand,
    arrivals: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sections<'a> {
    pub cloud: CloudSource<'a>,
    /// The grid to build. The first pass borrows its entries to hold the points in order of band.
    pub grid: HashGridView<'a>,
    /// The same grid with scratch for its entries, where the second pass puts the points in order of section.
    pub grouped: HashGridView<'a>,
    pub tally: SliceMut<'a, Tally>,
}

impl Sections<'_> {
    pub fn is_plain(&self) -> bool {
        self.cloud.is_packed() && !self.grid.is_double() && !self.grid.lattices.are_periodic()
    }

    /// See [`HashGridView::as_plain`].
    #[inline(always)]
    fn as_plain<const IS_PLAIN: bool>(&self) -> Self {
        Self { grid: self.grid.as_plain::<IS_PLAIN>(), grouped: self.grouped.as_plain::<IS_PLAIN>(), ..*self }
    }
}

#[derive(Clone, Copy)]
struct Division {
    buckets: u32,
    /// The logarithm of the buckets in a section.
    shift: u32,
    /// A whole number of bands, even where the table has too few buckets for one.
    sections: u32,
}

impl Division {
    #[inline(always)]
    fn of(buckets: u32) -> Self {
        let shift = (buckets / MOST_SECTIONS).max(SPANS[0]).ilog2();
        Self { buckets, shift, sections: (buckets >> shift).max(SECTIONS_A_BAND) }
    }

    #[inline(always)]
    fn bucket(&self, grid: &HashGridView<'_>, slot: u32) -> u32 {
        bucket_of(grid.lattices.of(grid.group(slot)).cell(grid.entry(slot).0), grid.group(slot), self.buckets)
    }

    #[inline(always)]
    fn section(&self, grid: &HashGridView<'_>, reading: Reading) -> u32 {
        match reading {
            Reading::Usable(point, group) => {
                bucket_of(grid.lattices.of(group).cell(point), group, self.buckets) >> self.shift
            }
            _ => self.sections,
        }
    }
}

#[inline(always)]
fn copy(from: &HashGridView<'_>, source: u32, to: &HashGridView<'_>, target: u32) {
    if to.is_double() {
        to.doubles.store(target, from.doubles.load(source));
    } else {
        to.singles.store(target, from.singles.load(source));
    }
    if !to.groups.is_empty() {
        to.groups.store(target, from.groups.load(source));
    }
}

/// Adds one to a counter in shared memory, which on a CPU belongs to one thread, and gives what it held.
#[inline(always)]
fn next(counter: Place<'_, u32>) -> u32 {
    if cfg!(target_arch = "nvptx64") {
        return counter.fetch_add(1);
    }
    let held = counter.load();
    counter.store(held + 1);
    held
}

/// Its work items, and those of the two grouping kernels, are chunks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountSections<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for CountSections<'_, IS_PLAIN> {
    type Shared = BySection;
    const THREADS: u32 = 512;
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };

    #[inline(always)]
    fn run(&self, block: Block, own: Place<'_, BySection>) {
        let Sections { cloud, grid, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let ((live, buckets), tally) = (begin_header(block, grid, cloud), tally.at(0u32));
        let (division, counts) = (Division::of(buckets), field!(tally, counts));
        let len = division.sections + 1;
        block.for_each(len, |section| own.at(section).store(0));
        block.share(
            live,
            #[inline(always)]
            |index| {
                _ = next(
                    own.at(division.section(grid, cloud.reported(index, cloud.read_as::<IS_PLAIN>(index)))),
                )
            },
        );
        block.for_each(len, |section| _ = counts.at(section).fetch_add(own.at(section).load()));
        if block.finishes_last(block.count(), field!(tally, arrivals)) {
            block.for_each(len, |section| own.at(section).store(counts.at(section).load()));
            block.scan(
                len,
                |section| own.at(section).load(),
                |section, before| {
                    counts.at(section).store(0);
                    field!(tally, starts).at(section).store(before);
                    field!(tally, section_cursors).at(section).store(before);
                    if section % SECTIONS_A_BAND == 0 {
                        field!(tally, band_cursors).at(section / SECTIONS_A_BAND).store(before);
                    }
                },
            );
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ChunkOrder {
    /// By group: its count, and then its first place in the chunk.
    firsts: ByBand,
    /// By group, from a place in the chunk to a slot.
    offsets: ByBand,
    /// By point, its group and its rank there.
    ranks: [u32; CHUNK as usize],
    /// By place, the point's group and its position in the chunk.
    order: [u32; CHUNK as usize],
}

/// Deals the `len` points of a chunk to `groups` groups, each with its `cursor`. `write` gets a point's position in
/// the chunk and its slot. Slots are right only if the input is as it was counted, so `write` must bound them.
#[inline(always)]
fn deal<'a>(
    block: Block,
    shared: Place<'_, ChunkOrder>,
    [len, groups]: [u32; 2],
    group_of: impl Fn(u32) -> u32,
    cursor: impl Fn(u32) -> Place<'a, u32>,
    write: impl Fn(u32, u32),
) {
    let (firsts, offsets) = (field!(shared, firsts), field!(shared, offsets));
    let (ranks, order) = (field!(shared, ranks), field!(shared, order));
    block.for_each(groups, |group| firsts.at(group).store(0));
    block.for_each(
        len,
        #[inline(always)]
        |at| {
            let group = group_of(at);
            ranks.at(at).store(group * CHUNK + next(firsts.at(group)));
        },
    );
    block.scan(
        groups,
        |group| firsts.at(group).load(),
        |group, before| {
            offsets.at(group).store(cursor(group).fetch_add(firsts.at(group).load()).wrapping_sub(before));
            firsts.at(group).store(before);
        },
    );
    block.for_each(len, |at| {
        let ranked = ranks.at(at).load();
        order.at(firsts.at(ranked / CHUNK).load() + ranked % CHUNK).store(ranked / CHUNK * CHUNK + at);
    });
    block.for_each(
        len,
        #[inline(always)]
        |place| {
            let ordered = order.at(place).load();
            write(ordered % CHUNK, offsets.at(ordered / CHUNK).load().wrapping_add(place));
        },
    );
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupByBand<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for GroupByBand<'_, IS_PLAIN> {
    type Shared = ChunkOrder;
    const THREADS: u32 = 512;
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, ChunkOrder>) {
        let Sections { cloud, grid, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let (live, buckets) = read_header(grid);
        let (division, cursors) = (Division::of(buckets), field!(tally.at(0u32), band_cursors));
        for first in block.items(live.div_ceil(CHUNK)).map(|chunk| chunk * CHUNK) {
            deal(
                block,
                shared,
                [CHUNK.min(live - first), division.sections / SECTIONS_A_BAND + 1],
                #[inline(always)]
                |at| division.section(grid, cloud.read_as::<IS_PLAIN>(first + at)) / SECTIONS_A_BAND,
                |band| cursors.at(band),
                #[inline(always)]
                |at, slot| place(grid, first + at, slot.min(live - 1), cloud.read_as::<IS_PLAIN>(first + at)),
            );
        }
    }
}

/// The points that are left out need no order, so they stay where they are.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupBySection<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for GroupBySection<'_, IS_PLAIN> {
    type Shared = ChunkOrder;
    const THREADS: u32 = 512;
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, ChunkOrder>) {
        end_run(block, &self.sections.cloud);
        let Sections { grid, grouped, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let (division, tally) = (Division::of(field!(grid.header.at(0u32), buckets).load()), tally.at(0u32));
        let start_of = |section: u32| field!(tally, starts).at(section).load();
        let placed = start_of(division.sections);
        // A block's chunks rise, so the search for their bands goes on from where it was.
        let mut base = 0;
        for mut first in block.items(placed.div_ceil(CHUNK)).map(|chunk| chunk * CHUNK) {
            let end = placed.min(first + CHUNK);
            while first < end {
                while start_of(base + SECTIONS_A_BAND) <= first {
                    base += SECTIONS_A_BAND;
                }
                let len = end.min(start_of(base + SECTIONS_A_BAND)) - first;
                deal(
                    block,
                    shared,
                    [len, SECTIONS_A_BAND],
                    #[inline(always)]
                    |at| (division.bucket(grid, first + at) >> division.shift) % SECTIONS_A_BAND,
                    |section| field!(tally, section_cursors).at(base + section),
                    #[inline(always)]
                    |at, slot| copy(grid, first + at, grouped, slot.min(placed - 1)),
                );
                first += len;
            }
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SectionOrder {
    /// By bucket: its count, and then its next place.
    places: [u32; SPANS[1] as usize],
    /// By place, the entry's position in the section.
    order: [u16; ORDERED as usize],
}

/// Its work items are the sections.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SortSections<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for SortSections<'_, IS_PLAIN> {
    type Shared = SectionOrder;
    const THREADS: u32 = 256;
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, SectionOrder>) {
        let Sections { grid, grouped, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let (buckets, starts) =
            (field!(grid.header.at(0u32), buckets).load(), field!(tally.at(0u32), starts));
        let (division, places, order) =
            (Division::of(buckets), field!(shared, places), field!(shared, order));
        if block.index() == 0 {
            block.once(|| grid.starts.store(buckets, starts.at(division.sections).load()));
        }
        let span = buckets.min(1 << division.shift);
        for section in block.items(buckets / span) {
            let first = starts.at(section).load();
            let len = starts.at(section + 1).load() - first;
            let ordered = if len <= u16::MAX.into() { len.min(ORDERED) } else { 0 };
            block.for_each(span, |bucket| places.at(bucket).store(0));
            block.for_each(
                len,
                #[inline(always)]
                |at| _ = next(places.at(division.bucket(grouped, first + at) & (span - 1))),
            );
            block.scan(
                span,
                |bucket| places.at(bucket).load(),
                |bucket, before| {
                    places.at(bucket).store(before);
                    grid.starts.store(section * span + bucket, first + before);
                },
            );
            block.for_each(
                len,
                #[inline(always)]
                |at| match next(places.at(division.bucket(grouped, first + at) & (span - 1))) {
                    place if place < ordered => order.at(place).store(at as u16),
                    place => copy(grouped, first + at, grid, first + place),
                },
            );
            block.for_each(
                ordered,
                #[inline(always)]
                |place| copy(grouped, first + u32::from(order.at(place).load()), grid, first + place),
            );
        }
    }
}
