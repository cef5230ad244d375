//! The memory of a grid, and the launches that fill it.

use broadleaf_algorithms::{PairWriter, Scanner};
use broadleaf_device::{Arena, BlockKernel, Buffer, Element, Slice, Stream};

use crate::build::{CountPoints, PlacePoints};
use crate::cells::{Lattices, SPARE_BUCKETS, buckets_for};
use crate::cloud::CloudSource;
use crate::layout::{Double, Header, Single};
use crate::rounded::RoundEntries;
use crate::screen::OVERREAD;
use crate::sections::*;
use crate::{HashGridView, Result};

/// Up to this many points, one block sums the table.
const FEW_POINTS: usize = 1 << 15;
/// With more points, a GPU sorts by sections.
pub(crate) const MANY_POINTS: usize = 1 << 18;

/// About the entries that a large GPU's cache holds. Below that, sections pay only for the plain kernels.
pub(crate) const CACHED_POINTS: usize = 3 << 19;

fn is_sorted_by_sections(points: usize) -> bool {
    points > MANY_POINTS && buckets_for(points as u32) <= MOST_BUCKETS
}

pub(crate) struct Entries {
    pub singles: Buffer<Single>,
    pub doubles: Buffer<Double>,
    pub groups: Buffer<i32>,
}

impl Entries {
    fn take(arena: &mut Arena, room: usize, kind: Kind) -> broadleaf_device::Result<Self> {
        Ok(Self {
            singles: arena.take(if kind.is_double { 0 } else { room + OVERREAD as usize })?,
            doubles: arena.take(if kind.is_double { room } else { 0 })?,
            groups: arena.take(if kind.has_groups { room } else { 0 })?,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub is_double: bool,
    pub has_groups: bool,
    pub is_rounded: bool,
}

pub(crate) struct Memory {
    pub kind: Kind,
    pub entries: Entries,
    /// Empty unless the screen needs a [copy](crate::rounded) of the entries.
    rounded: Buffer<Single>,
    pub header: Buffer<Header>,
    pub ranks: Buffer<u32>,
    pub buckets: Scanner,
    /// The second copy of the entries, and the sections' counts, if the grid may be built by sections.
    pub sections: Option<(Entries, Buffer<Tally>)>,
}

impl Memory {
    pub fn new(stream: &Stream, capacity: usize, kind: Kind) -> Result<Self> {
        // Which arrays are empty says what kind of grid it is, so there is always room for a point.
        let room = capacity.max(1);

        // A CPU gains no speed for the second copy of the points, so there it only lets the kernels be tested.
        let has_sections = (stream.device().is_cuda() || cfg!(test)) && is_sorted_by_sections(capacity);
        Ok(Arena::zeroed(stream, |arena| {
            let sections = match has_sections {
                true => Some((Entries::take(arena, room, kind)?, arena.take(1)?)),
                false => None,
            };
            let buckets = Scanner::take(arena, (buckets_for(capacity as u32) + SPARE_BUCKETS) as usize)?;
            let entries = Entries::take(arena, room, kind)?;
            let rounded = arena.take(if kind.is_rounded { room + OVERREAD as usize } else { 0 })?;
            let (header, ranks) = (arena.take(1)?, arena.take(room)?);
            Ok(Self { kind, entries, rounded, header, ranks, buckets, sections })
        })?)
    }

    /// Takes over the points of a grid of the same kind, which must fit. Where they lie does not depend on the room.
    pub fn copy_from(&self, stream: &Stream, old: &Self) -> Result<()> {
        fn shared_part<T: Element>(stream: &Stream, to: &Buffer<T>, from: &Buffer<T>) -> Result<()> {
            let both = 0..to.len().min(from.len());
            Ok(to.range(both.clone())?.copy_from(stream, &from.range(both)?)?)
        }
        shared_part(stream, &self.entries.singles, &old.entries.singles)?;
        shared_part(stream, &self.entries.doubles, &old.entries.doubles)?;
        shared_part(stream, &self.rounded, &old.rounded)?;
        shared_part(stream, &self.entries.groups, &old.entries.groups)?;
        shared_part(stream, self.buckets.sums(), old.buckets.sums())?;
        shared_part(stream, &self.header, &old.header)
    }

    /// The number of entries, for a launch that it limits.
    pub fn live(&self) -> Slice<'_, u32> {
        self.header.field_slice(|header| &header.live)
    }

    pub fn view<'a>(&'a self, lattices: Lattices<'a>) -> HashGridView<'a> {
        self.view_of(&self.entries, lattices)
    }

    fn view_of<'a>(&'a self, entries: &'a Entries, lattices: Lattices<'a>) -> HashGridView<'a> {
        HashGridView {
            singles: entries.singles.slice_mut(),
            doubles: entries.doubles.slice_mut(),
            rounded: if self.rounded.is_empty() { &entries.singles } else { &self.rounded }.slice_mut(),
            groups: entries.groups.slice_mut(),
            starts: self.buckets.sums().slice_mut(),
            header: self.header.slice_mut(),
            lattices,
        }
    }

    pub fn build(&self, stream: &Stream, cloud: CloudSource<'_>, lattices: Lattices<'_>) -> Result<()> {
        let _alone = self.header.exclusively();
        self.sort(stream, cloud, lattices)?;
        if !self.rounded.is_empty() {
            stream.launch_threads(
                cloud.positions.rows() as usize,
                RoundEntries { grid: self.view(lattices) },
            )?;
        }
        Ok(())
    }

    fn sort(&self, stream: &Stream, cloud: CloudSource<'_>, lattices: Lattices<'_>) -> Result<()> {
        let (rows, grid, ranks) =
            (cloud.positions.rows() as usize, self.view(lattices), self.ranks.slice_mut());
        if let Some((entries, tally)) = self.sections.as_ref().filter(|_| is_sorted_by_sections(rows)) {
            let (grouped, tally) = (self.view_of(entries, lattices), tally.slice_mut());
            let sections = Sections { cloud, packed: cloud.packed(), grid, grouped, tally };
            let (chunks, is_plain) = (rows.div_ceil(CHUNKS[0] as usize), sections.is_plain());
            if is_plain || rows > CACHED_POINTS {
                return in_either_form!(PLAIN = is_plain, {
                    stream.launch_blocks(chunks, CountSections::<PLAIN> { sections })?;
                    stream.launch_blocks(chunks, GroupBySection::<PLAIN> { sections })?;
                    Ok(stream.launch_blocks(chunks, SortSections::<PLAIN> { sections })?)
                });
            }
        }
        let (runs, counters) = (rows.div_ceil(PlacePoints::THREADS as usize), self.buckets.view().counts);
        if rows <= FEW_POINTS {
            stream.launch_threads(rows, CountPoints::<true> { cloud, grid, counters, ranks })?;
        } else {
            stream.launch_threads(rows, CountPoints::<false> { cloud, grid, counters, ranks })?;
            let len = self.header.field_slice(|header| &header.counters);
            self.buckets.run_with(stream, len, PairWriter::absent())?;
        }
        // In a small launch the spare block ends the run while the others place.
        Ok(stream.launch_blocks(runs + 1, PlacePoints { cloud, grid, ranks })?)
    }
}
