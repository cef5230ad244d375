//! The memory of a grid, and the launches that fill it.

use std::mem::offset_of;

use broadleaf_device::{Arena, BlockKernel, Buffer, Stream};
use broadleaf_pairs::{PairWriter, require};

use super::scanner::Scanner;
use crate::build::{CountPoints, Header, PlacePoints};
use crate::cells::{Lattice, SPARE_BUCKETS, buckets_for};
use crate::cloud::CloudSource;
use crate::screen::OVERREAD;
use crate::sections::*;
use crate::view::{Double, Single};
use crate::{HashGridView, Result};

/// About the entries that a large GPU's cache holds.
const CACHED_POINTS: usize = 3 << 19;

fn is_sorted_by_sections(points: usize) -> bool {
    points > CACHED_POINTS && buckets_for(points as u32) <= MOST_SECTIONS * SPANS[1]
}

pub(crate) struct Entries {
    pub singles: Buffer<Single>,
    pub doubles: Buffer<Double>,
    pub groups: Buffer<i32>,
}

impl Entries {
    fn take(
        arena: &mut Arena,
        room: usize,
        is_double: bool,
        has_groups: bool,
    ) -> broadleaf_device::Result<Self> {
        Ok(Self {
            singles: arena.take(if is_double { 0 } else { room + OVERREAD as usize })?,
            doubles: arena.take(if is_double { room } else { 0 })?,
            groups: arena.take(if has_groups { room } else { 0 })?,
        })
    }
}

pub(crate) struct Memory {
    pub entries: Entries,
    pub header: Buffer<Header>,
    pub ranks: Buffer<u32>,
    pub buckets: Scanner,
    /// For a grid that may be built by sections.
    sections: Option<(Entries, Buffer<Tally>)>,
}

impl Memory {
    pub fn new(stream: &Stream, capacity: usize, is_double: bool, has_groups: bool) -> Result<Self> {
        require!(capacity <= i32::MAX as usize, "a grid can have {} points, not {capacity}", i32::MAX);
        // Which arrays are empty says what kind of grid it is, so there is always room for a point.
        let room = capacity.max(1);
        let buckets = Scanner::new(stream, (buckets_for(capacity as u32) + SPARE_BUCKETS) as usize)?;
        // A CPU gains no speed for the second copy of the points, so there it only lets the kernels be tested.
        let has_sections = (stream.device().is_cuda() || cfg!(test)) && is_sorted_by_sections(capacity);
        let (entries, header, ranks, sections) = Arena::zeroed(stream, |arena| {
            let sections = match has_sections {
                true => Some((Entries::take(arena, room, is_double, has_groups)?, arena.take(1)?)),
                false => None,
            };
            Ok((
                Entries::take(arena, room, is_double, has_groups)?,
                arena.take(1)?,
                arena.take(room)?,
                sections,
            ))
        })?;
        Ok(Self { entries, header, ranks, buckets, sections })
    }

    pub fn view(&self, lattice: Lattice) -> HashGridView<'_> {
        self.view_of(&self.entries, lattice)
    }

    fn view_of<'a>(&'a self, entries: &'a Entries, lattice: Lattice) -> HashGridView<'a> {
        HashGridView {
            singles: entries.singles.slice_mut(),
            doubles: entries.doubles.slice_mut(),
            groups: entries.groups.slice_mut(),
            starts: self.buckets.sums.slice_mut(),
            header: self.header.slice_mut(),
            lattice,
        }
    }

    pub fn build(&self, stream: &Stream, cloud: CloudSource<'_>, lattice: Lattice) -> Result<()> {
        let (rows, grid, ranks) =
            (cloud.positions.rows() as usize, self.view(lattice), self.ranks.slice_mut());
        let _alone = self.header.exclusively();
        if let Some((entries, tally)) = self.sections.as_ref().filter(|_| is_sorted_by_sections(rows)) {
            let (grouped, tally) = (self.view_of(entries, lattice), tally.slice_mut());
            let sections = Sections { cloud, grid, grouped, tally };
            let (tiles, is_plain) = (rows.div_ceil(TILE as usize), sections.is_plain());
            launch!(stream.launch_blocks(tiles, is_plain, CountSections { sections }))?;
            launch!(stream.launch_blocks(tiles, is_plain, GroupByBand { sections }))?;
            launch!(stream.launch_blocks(tiles, is_plain, GroupBySection { sections }))?;
            return Ok(launch!(stream.launch_blocks(tiles, is_plain, SortSections { sections }))?);
        }
        let runs = rows.div_ceil(CountPoints::THREADS as usize);
        let counters = self.buckets.counts.slice_mut().cast();
        stream.launch_blocks(runs, CountPoints { cloud, grid, counters, ranks })?;
        let word = offset_of!(Header, counters) / size_of::<u32>();
        self.buckets.run(stream, self.header.slice().cast().range(word..word + 1), PairWriter::absent())?;
        Ok(stream.launch_blocks(runs, PlacePoints { cloud, grid, ranks })?)
    }
}

#[cfg(test)]
#[test]
fn sections_sort_crowded_and_invalid_points() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};

    use crate::{Cloud, GridOptions, HashGrid};

    let (stream, mut points) = (cpu_stream(), cube(&mut Rng::with_seed(3), CACHED_POINTS + 1, 200.0));
    points[..10_000].fill([1.0; 3]);
    points[100_000..200_000].fill([2.0; 3]);
    points[60_000][1] = f32::NAN;
    for period in [0.0, 90.0] {
        let mut grid = HashGrid::new(&stream, &points, &GridOptions::new(1.0).periodic([period; 3]))?;
        assert!(grid.memory.sections.is_some());
        grid.validate(&stream)?;
        assert_eq!(grid.status(&stream)?.skipped, 1);
        grid.rebuild(&stream, Cloud::new(&points).count(&[70]))?;
        grid.validate(&stream)?;
        assert_eq!(grid.points(&stream)?.into_iter().flatten().count(), 70);
    }
    Ok(())
}
