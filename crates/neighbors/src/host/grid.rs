//! The owner of a grid.

use std::fmt;
use std::sync::Arc;

use broadleaf_algorithms::{Flags, Monitor, Room, Subject, require};
use broadleaf_device::{Device, Stream};

use super::domain::{Domain, Periods};
use super::memory::{Entries, Kind, Memory};
use super::scratch::Scratch;
use crate::cloud::CloudSource;
use crate::{Cloud, HashGridView, RadiusView, Result};

const POINT: Subject = Subject {
    item: "point",
    fault: "is not finite, or has a group outside i32 or without a cell; mask it, or use skip_invalid",
};
const MOST_POINTS: usize = i32::MAX as usize;

/// How to build a [`HashGrid`].
#[derive(Clone, Debug)]
pub struct GridOptions {
    cell_size: f64,
    periods: Periods,
    capacity: usize,
}

impl GridOptions {
    /// Any radius can be searched. The quickest cell size is the radius that is searched most.
    pub fn new(cell_size: f64) -> Self {
        Self { cell_size, periods: Periods::Lengths([0.0; 3]), capacity: 0 }
    }

    /// Makes each axis with a length above 0 periodic. Points may lie outside the box.
    pub fn periodic(self, periods: [f64; 3]) -> Self {
        self.periods(Periods::Lengths(periods))
    }

    /// The same for periods of any kind, such as a tilted cell.
    pub fn periods(self, periods: Periods) -> Self {
        Self { periods, ..self }
    }

    /// Reserves room for at least this many points.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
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
    /// Whether another library has since replayed a graph that was captured before [`HashGrid::reserve`].
    pub ever_stale: bool,
}

/// Points in 2D or 3D, sorted into cells for exact neighbour queries. Its memory follows the number of
/// points, wherever they are. Rebuilds and queries are capturable.
///
/// A direct build waits, and fails if a point is invalid; the grid then holds the others. In a graph such a point is
/// skipped, and shows in the [`status`](Self::status).
///
/// Its dimension, its precision and whether it has groups are those of the first points.
pub struct HashGrid {
    pub(crate) memory: Memory,
    pub(crate) monitor: Monitor,
    /// Each set that has the grid has a clone.
    pub(crate) membership: Arc<()>,
    rows: Rows,
    pub(crate) domain: Domain,
    pub(crate) scratch: Scratch,
}

/// What the host knows of the rows of the array that the grid holds.
#[derive(Default)]
struct Rows {
    /// The rows of the last call, which may only have been recorded.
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
        let points = points.into();
        let cloud = points.resolve(stream)?;
        let (rows, dimension) = (cloud.positions.rows() as usize, cloud.positions.columns());
        let domain = Domain::new(stream, options.periods.clone(), options.cell_size, dimension)?;
        let (capacity, has_groups) = (rows.max(options.capacity), !cloud.groups.is_absent());
        require!(domain.group_count() == 0 || has_groups, "a cell for each group needs points with groups");
        require!(capacity <= MOST_POINTS, "a grid can have {MOST_POINTS} points, not {capacity}");
        let is_rounded = cloud.is_double() || domain.lattices().are_periodic();
        let kind = Kind { is_double: cloud.is_double(), has_groups, is_rounded };
        let (memory, monitor) = (Memory::new(stream, capacity, kind)?, Monitor::new(stream, POINT)?);
        let (membership, rows, scratch) = Default::default();
        let mut grid = Self { memory, monitor, membership, rows, domain, scratch };
        grid.rebuild(stream, points).map(|()| grid)
    }

    /// Replaces the points in place. A direct call grows the grid if it must, unless a graph or a set relies on it.
    pub fn rebuild<'a>(&mut self, stream: &Stream, points: impl Into<Cloud<'a>>) -> Result<()> {
        self.build(stream, &points.into(), true)
    }

    /// Only submits a [`rebuild`](Self::rebuild), as in a capture: invalid points show in the status.
    pub fn rebuild_without_waiting<'a>(
        &mut self,
        stream: &Stream,
        points: impl Into<Cloud<'a>>,
    ) -> Result<()> {
        self.build(stream, &points.into(), false)
    }

    /// [`rebuild`](Self::rebuild) in other cells: one if the grid has one, and else one for each group. Not capturable, but
    /// graphs from before search the new cells if there are as many.
    pub fn rebuild_in_cells<'a>(
        &mut self,
        stream: &Stream,
        points: impl Into<Cloud<'a>>,
        cells: Periods,
    ) -> Result<()> {
        stream.refuse_capture("changing a grid's cells")?;
        let is_alike = std::mem::discriminant(&cells) == std::mem::discriminant(&self.domain.periods);
        require!(
            is_alike && !matches!(cells, Periods::Lengths(_)),
            "the grid was not made with periodic cells of this kind"
        );
        let (points, domain) = (points.into(), self.domain.with_periods(stream, cells)?);
        let (old, is_as_many) =
            (&self.domain.unit_cells, domain.unit_cells.len() == self.domain.unit_cells.len());
        require!(
            is_as_many || !old.is_held(),
            "a graph or a set relies on the grid having {} cells",
            old.len()
        );
        // Nothing changes unless the points will do.
        self.make_room(stream, &points.resolve(stream)?)?;
        if is_as_many {
            self.domain.unit_cells.copy_from(stream, &domain.unit_cells)?;
            self.domain.periods = domain.periods;
        } else {
            self.domain = domain;
        }
        self.rebuild(stream, points)
    }

    fn room(&self, stream: &Stream) -> Result<Room> {
        let is_held = self.memory.header.is_held() || stream.is_capturing()?;
        Ok(Room { capacity: self.capacity(), limit: MOST_POINTS, is_fixed: false, is_held })
    }

    /// Moves the grid, points and all, to memory for `capacity` points. Not capturable. Graphs that were captured before
    /// are stale. It fails while a set has the grid.
    pub fn reserve(&mut self, stream: &Stream, capacity: usize) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        require!(
            Arc::strong_count(&self.membership) == 1,
            "a set has the grid, and could not follow it; drop the set first"
        );
        self.room(stream)?.expect_reservable("points", self.rows(stream)?, capacity)?;
        let memory = Memory::new(stream, capacity, self.memory.kind)?;
        memory.copy_from(stream, &self.memory)?;
        self.rows = Rows { latest: self.rows(stream)?, is_recorded: false, vary: false };
        self.monitor.leave(stream, &self.memory.header)?;
        self.memory = memory;
        Ok(())
    }

    fn make_room(&mut self, stream: &Stream, cloud: &CloudSource<'_>) -> Result<()> {
        self.expect_like(stream, cloud)?;
        let rows = cloud.positions.rows() as usize;
        require!(
            self.is_double() || !cloud.is_double() || rows == 0,
            "the grid holds f32 points, so f64 points would be rounded"
        );
        if let Some(capacity) = self.room(stream)?.growth_for("points", rows as u64)? {
            self.memory = Memory::new(stream, capacity, self.memory.kind)?;
        }
        Ok(())
    }

    fn build(&mut self, stream: &Stream, points: &Cloud<'_>, may_wait: bool) -> Result<()> {
        let cloud = points.resolve(stream)?;
        self.make_room(stream, &cloud)?;
        self.scratch.builds += 1;
        let rows = cloud.positions.rows() as usize;
        let is_recorded = stream.is_capturing()? || self.is_rebuilt_by_a_graph();
        let vary = is_recorded && (self.rows.vary || rows != self.rows.latest);
        self.rows = Rows { latest: rows, is_recorded, vary };
        let cloud =
            CloudSource { status: self.monitor.reporter(), group_count: self.domain.group_count(), ..cloud };
        self.memory.build(stream, cloud, self.domain.lattices())?;
        Ok(self.monitor.settle(stream, may_wait)?)
    }

    pub(crate) fn expect_like(&self, stream: &Stream, cloud: &CloudSource<'_>) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let found = cloud.positions.columns();
        require!(
            found == self.domain.dimension,
            "the grid is {}D, and the points are {found}D",
            self.domain.dimension
        );
        require!(
            cloud.groups.is_absent() != self.has_groups(),
            "the grid and the points must both have groups, or neither"
        );
        Ok(())
    }

    /// Whether a replay may rebuild it at any time.
    pub(crate) fn is_rebuilt_by_a_graph(&self) -> bool {
        self.rows.is_recorded && self.memory.header.is_held()
    }

    /// A view for kernels. That of a CPU grid also answers on the host.
    pub fn view(&self) -> HashGridView<'_> {
        self.memory.view(self.domain.lattices())
    }

    /// A view for kernels that search a fixed radius in `f32`, and are about twice as fast for it. The grid must have `f32` points
    /// and no periods, and the radius must be at most 1.4 cells.
    pub fn view_within(&self, radius: f64) -> Result<RadiusView<'_>> {
        require!(
            self.view().is_plain(radius),
            "view_within needs float32 points, no periods and a radius above 0 and up to 1.4 cells, not {radius}; use view"
        );
        Ok(RadiusView { grid: self.view(), radius })
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.memory.header.device()
    }

    /// 2 or 3.
    pub fn dimension(&self) -> u32 {
        self.domain.dimension
    }

    /// The periods that it was given.
    pub fn periods(&self) -> &Periods {
        &self.domain.periods
    }

    /// Whether it holds `f64` points, and not `f32`.
    pub fn is_double(&self) -> bool {
        self.memory.kind.is_double
    }

    /// Whether its points have groups.
    pub fn has_groups(&self) -> bool {
        self.memory.kind.has_groups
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
        let record = self.monitor.read(stream)?;
        Ok(GridStatus {
            skipped: record.skipped.count,
            count_was_clamped: record.skipped.has_bad_extent(),
            ever_invalid: record.sticky.intersects(Flags::INVALID_INPUT),
            ever_lacked_rows: record.sticky.intersects(Flags::TRUNCATED),
            ever_stale: record.sticky.intersects(Flags::STALE),
        })
    }

    /// Clears what the status keeps of earlier builds and queries.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        Ok(self.monitor.reset(stream)?)
    }

    /// Waits, and gives each row's position and group, or `None` if it was left out. In 2D, z is 0.
    pub fn points(&self, stream: &Stream) -> Result<Vec<Option<StoredPoint>>> {
        self.monitor.check_input(stream)?;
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
        let (entries, starts) = (self.entries(stream)?, self.memory.buckets.sums().to_vec(stream)?);
        let on_host = self.domain.with_periods(&Stream::new(&Device::cpu())?, self.domain.periods.clone())?;
        let (buckets, mut seen) = (self.memory.header.get(stream, 0)?.buckets, vec![false; entries.len()]);
        for (slot, (position, index, group)) in (0..).zip(entries) {
            let bucket = on_host.lattices().bucket(position, group, buckets) as usize;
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
        write!(
            f,
            "HashGrid({}D, room for {} points on {})",
            self.domain.dimension,
            self.capacity(),
            self.device()
        )
    }
}

#[cfg(test)]
#[test]
fn sections_sort_crowded_and_invalid_points() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};

    use super::memory::CACHED_POINTS;

    let (stream, mut points) = (cpu_stream(), cube(&mut Rng::with_seed(3), CACHED_POINTS + 1, 200.0));
    points[..10_000].fill([1.0; 3]);
    points[100_000..200_000].fill([2.0; 3]);
    points[60_000][1] = f32::NAN;
    for period in [0.0, 90.0] {
        let mut grid = HashGrid::new(&stream, &points[..9], &GridOptions::new(1.0).periodic([period; 3]))?;
        assert!(grid.rebuild(&stream, &points).unwrap_err().to_string().starts_with("point 60000 "));
        assert!(grid.memory.sections.is_some());
        grid.validate(&stream)?;
        assert_eq!(grid.status(&stream)?.skipped, 1);
        grid.rebuild(&stream, Cloud::new(&points).count(&[70]))?;
        grid.validate(&stream)?;
        assert_eq!(grid.points(&stream)?.into_iter().flatten().count(), 70);
    }
    Ok(())
}
