//! The build of a large grid on a GPU, where a scattered write or atomic costs many times one in order.
//!
//! A section is a run of buckets. The points are grouped by section, and then each section is sorted. Both passes order their
//! points in shared memory first, and so write whole runs.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Quad, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::build::{begin_header, end_run, place, read_header, sums_before};
use crate::cloud::{CloudSource, PackedCloud, Reading};
use crate::layout::Single;

const MOST_SECTIONS: u32 = 4096;
/// The least and the most buckets in a section.
const SPANS: [u32; 2] = [2048, 8192];
pub(crate) const MOST_BUCKETS: u32 = MOST_SECTIONS * SPANS[1];
/// The least and the most points that a block groups at once.
pub(crate) const CHUNKS: [u32; 2] = [1024, 8192];
/// The entries of a section that are ordered in shared memory. Any others are scattered.
const ORDERED: u32 = 15_360;

/// A number for each section. One more, after the last section in use, is for the points that are left out, and a block
/// counts the invalid among them in the next.
type BySection = [u32; MOST_SECTIONS as usize + 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    /// Zero between builds.
    counts: BySection,
    starts: BySection,
    /// The next free entry of each section.
    cursors: BySection,
    arrivals: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sections<'a> {
    pub cloud: CloudSource<'a>,
    pub packed: PackedCloud<'a>,
    /// The grid to build.
    pub grid: HashGridView<'a>,
    /// The same grid with scratch for its entries, where the first pass puts the points in order of section.
    pub grouped: HashGridView<'a>,
    pub tally: SliceMut<'a, Tally>,
}

impl Sections<'_> {
    pub fn is_plain(&self) -> bool {
        !self.packed.positions.is_empty() && !self.grid.is_double() && !self.grid.lattices.are_periodic()
    }

    /// See [`HashGridView::as_plain`].
    #[inline(always)]
    fn as_plain<const IS_PLAIN: bool>(&self) -> Self {
        Self { grid: self.grid.as_plain::<IS_PLAIN>(), grouped: self.grouped.as_plain::<IS_PLAIN>(), ..*self }
    }

    /// A point's position if the kernel is plain, for [`section`](Self::section) and [`group`](Self::group).
    #[inline(always)]
    fn fetch<const IS_PLAIN: bool>(&self, index: u32) -> [f32; 3] {
        if IS_PLAIN { self.packed.positions.load(index) } else { [0.0; 3] }
    }

    /// A point's section, or why it has none: whether it is invalid.
    #[inline(always)]
    fn section<const IS_PLAIN: bool>(
        &self,
        division: Division,
        index: u32,
        row: [f32; 3],
    ) -> Result<u32, bool> {
        let (PackedCloud { mask, groups, .. }, lattices) = (&self.packed, &self.grid.lattices);
        let bucket = if !IS_PLAIN {
            match self.cloud.read(index) {
                Reading::Usable(point, group) => lattices.bucket(point, group, division.buckets),
                other => return Err(matches!(other, Reading::Invalid)),
            }
        } else if mask.is_empty() || mask.load(index) != 0 {
            lattices
                .open_bucket(row, if groups.is_empty() { 0 } else { groups.load(index) }, division.buckets)
                .ok_or(true)?
        } else {
            return Err(false);
        };
        Ok(bucket >> division.shift)
    }

    /// Puts a point among those that are grouped.
    #[inline(always)]
    fn group<const IS_PLAIN: bool>(&self, slot: u32, index: u32, row: [f32; 3], is_left_out: bool) {
        let Self { grouped, packed, .. } = self;
        if !IS_PLAIN {
            return place(grouped, index, slot, self.cloud.read(index));
        }
        grouped.singles.store(
            slot,
            Single { position: by_axis(|axis| if is_left_out { f32::NAN } else { row[axis] }), index },
        );
        if !grouped.groups.is_empty() {
            grouped.groups.store(
                slot,
                if packed.groups.is_empty() || is_left_out { 0 } else { packed.groups.load(index) },
            );
        }
    }

    /// A grouped entry if the kernel is plain, for [`within`](Self::within) and [`put`](Self::put).
    #[inline(always)]
    fn entry<const IS_PLAIN: bool>(&self, slot: u32) -> Single {
        if IS_PLAIN { self.grouped.singles.load(slot) } else { Single::zeroed() }
    }

    /// A grouped entry's bucket within its section.
    #[inline(always)]
    fn within<const IS_PLAIN: bool>(&self, division: Division, slot: u32, entry: Single) -> u32 {
        let (lattices, group) = (&self.grid.lattices, self.grouped.group(slot));
        let bucket = match IS_PLAIN {
            true => lattices.open_bucket(entry.position, group, division.buckets).unwrap_or(0),
            false => lattices.bucket(self.grouped.entry(slot).0, group, division.buckets),
        };
        bucket & ((1 << division.shift) - 1)
    }

    /// Copies a grouped entry to the grid.
    #[inline(always)]
    fn put<const IS_PLAIN: bool>(&self, [source, target]: [u32; 2], entry: Single) {
        let (from, to) = (&self.grouped, &self.grid);
        if to.is_double() {
            to.doubles.store(target, from.doubles.load(source));
        } else {
            to.singles.store(target, if IS_PLAIN { entry } else { from.singles.load(source) });
        }
        if !to.groups.is_empty() {
            to.groups.store(target, from.groups.load(source));
        }
    }
}

#[derive(Clone, Copy)]
struct Division {
    buckets: u32,
    /// The logarithm of the buckets in a section.
    shift: u32,
    sections: u32,
}

impl Division {
    #[inline(always)]
    fn of(buckets: u32) -> Self {
        // Up to a million points have few enough sections for a large GPU to sort them all at once.
        let least = (buckets / 128).clamp(SPANS[0], 2 * SPANS[0]);
        let shift = (buckets / (MOST_SECTIONS / 2)).clamp(least, SPANS[1]).min(buckets).ilog2();
        Self { buckets, shift, sections: buckets >> shift }
    }
}

/// [`Block::for_each_fetched`], several at a time only in the plain kernels, which have the registers for it.
#[inline(always)]
fn for_each_fetched<T: Copy>(
    block: Block,
    is_plain: bool,
    count: u32,
    fetch: impl Fn(u32) -> T,
    body: impl Fn(u32, T),
) {
    if is_plain {
        block.for_each_fetched::<T, 4>(count, fetch, body)
    } else {
        block.for_each_fetched::<T, 1>(count, fetch, body)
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

/// Its work items, and those of the grouping, are chunks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountSections<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for CountSections<'_, IS_PLAIN> {
    type Shared = BySection;
    const THREADS: u32 = 1024;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, own: Place<'_, BySection>) {
        let all @ Sections { cloud, grid, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let ((live, buckets), tally) = (begin_header(block, grid, cloud), tally.at(0u32));
        let (division, counts, points) =
            (Division::of(buckets), field!(tally, counts), block.own_range(live));
        let len = division.sections + 1;
        block.for_each(len + 1, |section| own.at(section).store(0));
        for_each_fetched(
            block,
            IS_PLAIN,
            points.end - points.start,
            #[inline(always)]
            |at| all.fetch::<IS_PLAIN>(points.start + at),
            #[inline(always)]
            |at, row| {
                let section = all.section::<IS_PLAIN>(division, points.start + at, row);
                next(own.at(section.unwrap_or_else(|is_invalid| division.sections + u32::from(is_invalid))));
            },
        );
        let invalid = own.at(len).load();
        if invalid > 0 {
            block.for_each(
                points.end - points.start,
                #[inline(always)]
                |at| _ = cloud.reported(points.start + at, cloud.read(points.start + at)),
            );
            block.once(|| _ = own.at(division.sections).fetch_add(invalid));
        }
        block.for_each(len, |section| _ = counts.at(section).fetch_add(own.at(section).load()));
        if block.finishes_last(block.count(), field!(tally, arrivals)) {
            block.for_each(len, |section| own.at(section).store(counts.at(section).load()));
            block.scan(
                len,
                |section| own.at(section).load(),
                |section, before| {
                    counts.at(section).store(0);
                    field!(tally, starts).at(section).store(before);
                    field!(tally, cursors).at(section).store(before);
                },
            );
        }
    }
}

/// What shared memory holds for a point of a chunk.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Staged {
    /// See [`Sections::fetch`].
    row: [f32; 3],
    /// Its section, above its rank among the chunk's points there.
    rank: u32,
    /// The section and the number of the point that comes here in order.
    order: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ChunkOrder {
    /// By section: its count, and then its first place in the chunk.
    firsts: BySection,
    /// By section, from a place in the chunk to a slot.
    offsets: BySection,
    /// A GPU has these in its spare shared memory.
    #[cfg(not(target_arch = "nvptx64"))]
    staged: [Staged; 512],
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupBySection<'a, const IS_PLAIN: bool> {
    pub sections: Sections<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for GroupBySection<'_, IS_PLAIN> {
    type Shared = ChunkOrder;
    const THREADS: u32 = 1024;
    const REGISTERS: u32 = 64;
    const TAKES_SPARE_SHARED: bool = true;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, ChunkOrder>) {
        const MOST: u32 = CHUNKS[1];
        end_run(block, &self.sections.cloud);
        let all @ Sections { packed, grid, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let ((live, buckets), firsts, offsets) =
            (read_header(grid), field!(shared, firsts), field!(shared, offsets));
        let (division, cursors, points) =
            (Division::of(buckets), field!(tally.at(0u32), cursors), block.own_range(live));
        #[cfg(target_arch = "nvptx64")]
        let (room, staged) = {
            let spare = broadleaf_device::SpareShared::get();
            (spare.room_for::<Staged>().min(MOST), move |at: u32| spare.at::<Staged>(at))
        };
        #[cfg(not(target_arch = "nvptx64"))]
        let (room, staged) = (512, |at: u32| field!(shared, staged).at(at));
        let (sections, mut first) = (division.sections + 1, points.start);
        while first < points.end {
            let len = (points.end - first).div_ceil((points.end - first).div_ceil(room));
            block.for_each(sections, |section| firsts.at(section).store(0));
            for_each_fetched(
                block,
                IS_PLAIN,
                len,
                #[inline(always)]
                |at| all.fetch::<IS_PLAIN>(first + at),
                #[inline(always)]
                |at, row| {
                    let section =
                        all.section::<IS_PLAIN>(division, first + at, row).unwrap_or(division.sections);
                    field!(staged(at), row).store(row);
                    field!(staged(at), rank).store(section * MOST + next(firsts.at(section)));
                },
            );
            block.for_each(sections, |section| {
                let count = firsts.at(section).load();
                offsets.at(section).store(if count > 0 { cursors.at(section).fetch_add(count) } else { 0 });
            });
            block.scan(
                sections,
                |section| firsts.at(section).load(),
                |section, before| {
                    offsets.at(section).store(offsets.at(section).load().wrapping_sub(before));
                    firsts.at(section).store(before);
                },
            );
            block.for_each(
                len,
                #[inline(always)]
                |at| {
                    packed.positions.prefetch((first + len + at).min(points.end - 1));
                    let rank = field!(staged(at), rank).load();
                    field!(staged(firsts.at(rank / MOST).load() + rank % MOST), order)
                        .store(rank / MOST * MOST + at);
                },
            );
            block.for_each(
                len,
                #[inline(always)]
                |position| {
                    let order = field!(staged(position), order).load();
                    // The limit matters only if the input changed since it was counted.
                    let (at, slot) =
                        (order % MOST, offsets.at(order / MOST).load().wrapping_add(position).min(live - 1));
                    let (row, is_left_out) =
                        (field!(staged(at), row).load(), order / MOST == division.sections);
                    all.group::<IS_PLAIN>(slot, first + at, row, is_left_out);
                },
            );
            first += len;
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SectionOrder {
    /// By bucket: its count, and then its next place.
    places: [Quad<u32>; SPANS[1] as usize / 4],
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
    const THREADS: u32 = 1024;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, SectionOrder>) {
        let all @ Sections { grid, grouped, tally, .. } = &self.sections.as_plain::<IS_PLAIN>();
        let ((live, buckets), starts) = (read_header(grid), field!(tally.at(0u32), starts));
        let (division, quads, order) = (Division::of(buckets), field!(shared, places), field!(shared, order));
        let (places, span) = (quads.cast::<[u32; SPANS[1] as usize]>(), 1 << division.shift);
        let (placed, start_of) = (starts.at(division.sections).load(), |section: u32| {
            starts.at(section.min(division.sections)).load()
        });
        // The points that are left out need no order.
        block.share(live - placed, |at| all.put::<false>([placed + at; 2], Single::zeroed()));
        if block.index() == 0 {
            block.once(|| grid.starts.store(buckets, placed));
        }
        for section in block.items(division.sections) {
            let (first, later) = (start_of(section), section.saturating_add(block.count()));
            let (len, [next_first, next_end]) =
                (start_of(section + 1) - first, [start_of(later), start_of(later + 1)]);
            let source = |place: u32| first + u32::from(order.at(place).load());
            let ordered = if len <= u16::MAX.into() { len.min(ORDERED) } else { 0 };
            block.for_each(span / 4, |quad| quads.at(quad).store(Quad([0; 4])));
            for_each_fetched(
                block,
                IS_PLAIN,
                len,
                #[inline(always)]
                |at| all.entry::<IS_PLAIN>(first + at),
                #[inline(always)]
                |at, entry| _ = next(places.at(all.within::<IS_PLAIN>(division, first + at, entry))),
            );
            block.for_each((next_end - next_first).div_ceil(2), |pair| {
                grouped.singles.prefetch(next_first + 2 * pair)
            });
            block.scan(
                span / 4,
                |quad| quads.at(quad).load().0.into_iter().sum(),
                |quad, before| {
                    let sums = sums_before(quads.at(quad).load().0, before);
                    quads.at(quad).store(Quad(sums));
                    grid.starts.cast().store(section * (span / 4) + quad, Quad(sums.map(|sum| first + sum)));
                },
            );
            for_each_fetched(
                block,
                IS_PLAIN,
                len,
                #[inline(always)]
                |at| all.entry::<IS_PLAIN>(first + at),
                #[inline(always)]
                |at, entry| match next(places.at(all.within::<IS_PLAIN>(division, first + at, entry))) {
                    place if place < ordered => order.at(place).store(at as u16),
                    place => all.put::<IS_PLAIN>([first + at, first + place], entry),
                },
            );
            for_each_fetched(
                block,
                IS_PLAIN,
                ordered,
                #[inline(always)]
                |place| all.entry::<IS_PLAIN>(source(place)),
                #[inline(always)]
                |place, entry| all.put::<IS_PLAIN>([source(place), first + place], entry),
            );
        }
    }
}
