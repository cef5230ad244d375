//! The owner of a grid.

use std::fmt;
use std::mem::offset_of;

use broadleaf_device::{Device, Stream};
use broadleaf_pairs::require;

use super::inputs::Staging;
use super::memory::{Entries, Memory};
use crate::build::Header;
use crate::cells::Lattice;
use crate::cloud::CloudSource;
use crate::{Cloud, Error, HashGridView, KERNELS, Result};

/// How to build a [`HashGrid`].
#[derive(Clone, Debug)]
pub struct GridOptions {
    cell_size: f64,
    periods: [f64; 3],
    capacity: usize,
}

impl GridOptions {
    /// Any radius can be searched. The quickest cell size is the radius that is searched most.
    pub fn new(cell_size: f64) -> Self {
        Self { cell_size, periods: [0.0; 3], capacity: 0 }
    }

    /// Makes each axis with a length above 0 periodic. Points may lie outside the box.
    pub fn periodic(self, periods: [f64; 3]) -> Self {
        Self { periods, ..self }
    }

    /// Reserves room for at least this many points.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    fn lattice(&self, dimension: u32) -> Result<Lattice> {
        let Self { cell_size, periods, .. } = *self;
        require!(
            cell_size > 0.0 && cell_size.is_finite() && cell_size.recip().is_finite(),
            "the cell size must be positive and finite, not {cell_size}"
        );
        let is_usable = |period: &f64| *period == 0.0 || period.is_normal() && *period > 0.0;
        require!(periods.iter().all(is_usable), "periods must be finite and not negative, not {periods:?}");
        require!(dimension == 3 || periods[2] == 0.0, "2D points cannot be periodic along z");
        // A period has a whole number of cells, none smaller than was asked for unless it has only one.
        let turns =
            periods.map(|period| if period > 0.0 { (period / cell_size).clamp(1.0, 1e6) as i64 } else { 0 });
        let density = |axis: usize| {
            if turns[axis] > 0 { turns[axis] as f64 / periods[axis] } else { cell_size.recip() }
        };
        Ok(Lattice {
            density: [density(0), density(1), if dimension == 3 { density(2) } else { 0.0 }],
            periods,
            turns,
        })
    }
}

/// How builds and queries went. A build skips points that are not finite, or whose group is outside `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GridStatus {
    /// How many the last build skipped.
    pub skipped: u32,
    /// Whether its count was outside its array.
    pub count_was_clamped: bool,
    /// Whether either happened since the status was reset.
    pub ever_invalid: bool,
    /// Whether, since then, a graph has queried the grid's own points when there were more of them than its
    /// result has rows. That query found no neighbours, and its order was the identity.
    pub ever_lacked_rows: bool,
}

/// Points in 2D or 3D, sorted into cells for exact neighbour queries. Its memory follows the number of
/// points, wherever they are. Rebuilds and queries are capturable.
///
/// Its dimension, its precision and whether it has groups are those of the first points.
pub struct HashGrid {
    pub(crate) memory: Memory,
    pub(crate) dimension: u32,
    rows: Rows,
    pub(crate) lattice: Lattice,
}

/// What the host knows of the rows of the array that the grid holds.
#[derive(Clone, Copy)]
struct Rows {
    /// Those of the last call, which may only have been recorded.
    latest: usize,
    is_recorded: bool,
    /// Whether a replay can change them, so that only the device knows.
    vary: bool,
}

/// A position and its group.
type StoredPoint = ([f64; 3], i32);

impl HashGrid {
    /// Builds a grid on the stream's device. Not capturable.
    pub fn new<'a>(stream: &Stream, points: impl Into<Cloud<'a>>, options: &GridOptions) -> Result<Self> {
        stream.refuse_capture("creating a grid")?;
        KERNELS.prepare(&stream.device())?;
        let mut staging = Staging::default();
        let cloud = points.into().resolve(stream, &mut staging)?;
        let (rows, dimension) = (cloud.positions.rows() as usize, cloud.positions.columns());
        let lattice = options.lattice(dimension)?;
        let memory =
            Memory::new(stream, rows.max(options.capacity), cloud.is_double(), !cloud.groups.is_absent())?;
        let grid =
            Self { memory, dimension, rows: Rows { latest: rows, is_recorded: false, vary: false }, lattice };
        grid.memory.build(stream, cloud, lattice)?;
        Ok(grid)
    }

    /// Replaces the points in place, without waiting. Invalid points are skipped, and show in the
    /// [`status`](Self::status). A direct call grows the grid if it must, unless a graph or a set relies on it.
    pub fn rebuild<'a>(&mut self, stream: &Stream, points: impl Into<Cloud<'a>>) -> Result<()> {
        let mut staging = Staging::default();
        let cloud = points.into().resolve(stream, &mut staging)?;
        self.expect_like(stream, &cloud)?;
        let (rows, capacity) = (cloud.positions.rows() as usize, self.capacity());
        require!(
            self.is_double() || !cloud.is_double() || rows == 0,
            "the grid holds f32 points, so f64 points would be rounded"
        );
        if rows > capacity {
            if stream.is_capturing()? || self.memory.header.is_held() {
                let reason = "a grid does not grow in a capture, or under a graph or a set; make one with more capacity";
                return Err(Error::Overflow { what: "points", needed: rows as u64, capacity, reason });
            }
            let larger = Memory::new(
                stream,
                rows.max(capacity + capacity / 2).min(i32::MAX as usize),
                self.is_double(),
                self.has_groups(),
            )?;
            larger.header.copy_from(stream, &self.memory.header)?;
            self.memory = larger;
        }
        let is_recorded = stream.is_capturing()? || self.rows.is_recorded && self.memory.header.is_held();
        let vary = is_recorded && (self.rows.vary || rows != self.rows.latest);
        self.rows = Rows { latest: rows, is_recorded, vary };
        self.memory.build(stream, cloud, self.lattice)
    }

    pub(crate) fn expect_like(&self, stream: &Stream, cloud: &CloudSource<'_>) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let found = cloud.positions.columns();
        require!(found == self.dimension, "the grid is {}D, and the points are {found}D", self.dimension);
        require!(
            cloud.groups.is_absent() != self.has_groups(),
            "the grid and the points must both have groups, or neither"
        );
        Ok(())
    }

    /// A view for kernels. That of a CPU grid also answers on the host.
    pub fn view(&self) -> HashGridView<'_> {
        self.memory.view(self.lattice)
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.memory.header.device()
    }

    /// 2 or 3.
    pub fn dimension(&self) -> u32 {
        self.dimension
    }

    /// Whether it holds `f64` points, and not `f32`.
    pub fn is_double(&self) -> bool {
        self.memory.entries.singles.is_empty()
    }

    /// Whether its points have groups.
    pub fn has_groups(&self) -> bool {
        !self.memory.entries.groups.is_empty()
    }

    /// The rows of the array that it was last built from, which results for its own points have too.
    ///
    /// It waits only if a graph can rebuild it from another number. In a capture it gives those of the last call
    /// of [`rebuild`](Self::rebuild).
    pub fn rows(&self, stream: &Stream) -> Result<usize> {
        if self.rows.vary && !stream.is_capturing()? {
            return Ok(self.memory.header.get(stream, 0)?.rows as usize);
        }
        Ok(self.rows.latest)
    }

    /// The points that it has room for.
    pub fn capacity(&self) -> usize {
        self.memory.ranks.len()
    }

    /// Waits, and says which points were skipped.
    pub fn status(&self, stream: &Stream) -> Result<GridStatus> {
        let header = self.memory.header.get(stream, 0)?;
        Ok(GridStatus {
            skipped: header.skipped,
            count_was_clamped: header.count_was_clamped != 0,
            ever_invalid: header.ever_invalid != 0,
            ever_lacked_rows: header.ever_lacked_rows != 0,
        })
    }

    /// Clears what the status keeps of earlier builds and queries.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        let word = offset_of!(Header, ever_invalid) / size_of::<u32>();
        Ok(self.memory.header.cast::<u32>()?.range(word..word + 2)?.clear(stream)?)
    }

    /// Waits, and gives each row's position and group, or `None` if it was left out. In 2D, z is 0.
    pub fn points(&self, stream: &Stream) -> Result<Vec<Option<StoredPoint>>> {
        let mut points = vec![None; self.rows(stream)?];
        for (position, index, group) in self.entries(stream)? {
            if let Some(point) = points.get_mut(index as usize).filter(|_| !position[0].is_nan()) {
                *point = Some((position, group));
            }
        }
        Ok(points)
    }

    fn entries(&self, stream: &Stream) -> Result<Vec<([f64; 3], u32, i32)>> {
        let Memory { entries: Entries { singles, doubles, groups }, header, .. } = &self.memory;
        let singles =
            singles.to_vec(stream)?.into_iter().map(|entry| (entry.position.map(f64::from), entry.index));
        let entries = singles
            .chain(doubles.to_vec(stream)?.into_iter().map(|entry| (entry.position, entry.index as u32)));
        let entries = entries.zip(groups.to_vec(stream)?.into_iter().chain(std::iter::repeat(0)));
        Ok(entries
            .take(header.get(stream, 0)?.live as usize)
            .map(|((position, index), group)| (position, index, group))
            .collect())
    }

    /// Waits, and checks that each point is there once, in the bucket of its cell.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        let (entries, starts) = (self.entries(stream)?, self.memory.buckets.sums.to_vec(stream)?);
        let (buckets, mut seen) = (self.memory.header.get(stream, 0)?.buckets, vec![false; entries.len()]);
        for (slot, (position, index, group)) in (0..).zip(entries) {
            let bucket = crate::cells::bucket_of(self.lattice.cell(position), group, buckets) as usize;
            let home = if position[0].is_nan() {
                starts[buckets as usize]..u32::MAX
            } else {
                starts[bucket]..starts[bucket + 1]
            };
            let is_new = seen.get_mut(index as usize).is_some_and(|seen| !std::mem::replace(seen, true));
            require!(
                is_new && home.contains(&slot),
                "point {index} is there twice, or is in the wrong bucket"
            );
        }
        Ok(())
    }
}

impl fmt::Debug for HashGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashGrid({}D, room for {} points on {})", self.dimension, self.capacity(), self.device())
    }
}
