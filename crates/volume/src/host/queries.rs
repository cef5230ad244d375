//! Queries over arrays. Each has a form that allocates its result, and an `_into` form for graphs.

use broadleaf_algorithms::{Monitor, Subject, require};
use broadleaf_device::{Buffer, Element, Input, Stream};

use crate::batch_view::Span;
use crate::query::{Convert, IndexOf, ListLeaves, ListMembers, ListVoxels, LookUp, Store};
use crate::{Coord, Counts, Grids, Points, Precision, Result, Value};

const MISSED: Subject = Subject {
    item: "the value of point",
    fault: "was not stored: the point is outside the leaves, or the value is beyond the grid's type",
};

fn allocated<T: Element>(
    stream: &Stream,
    len: usize,
    fill: impl FnOnce(&Buffer<T>) -> Result<()>,
) -> Result<Buffer<T>> {
    let buffer = Buffer::for_overwrite(stream, len)?;
    fill(&buffer)?;
    Ok(buffer)
}

/// [`launch_for`] with the form of a kernel that suits its points.
macro_rules! launch_for_points {
    ($stream:expr, $points:ident, $kernel:ident $fields:tt) => {
        match $points.positions.rows() as usize {
            rows if $points.is_plain() => Ok($stream.launch_threads(rows, $kernel::<true> $fields)?),
            rows => Ok($stream.launch_threads(rows, $kernel::<false> $fields)?),
        }
    };
}

fn expect_one_each(rows: usize, len: usize) -> Result<()> {
    require!(len == rows, "there are {rows} points, and the array that goes with them has {len} items");
    Ok(())
}

impl Grids {
    /// Waits, and gives the coordinates of the voxels in index order.
    pub fn voxels(&self, stream: &Stream) -> Result<Buffer<Coord>> {
        allocated(stream, self.live(stream)?.voxels as usize, |coords| self.list_voxels(stream, coords))
    }

    /// Writes the coordinates of the voxels in index order, and leaves the rest of `coords` alone. In a
    /// capture, `coords` needs an item for each voxel of the capacity.
    pub fn voxels_into(&self, stream: &Stream, coords: &Buffer<Coord>) -> Result<()> {
        self.expect_room(stream, "array", coords.len(), "voxels", |counts| counts.voxels)?;
        self.list_voxels(stream, coords)
    }

    fn list_voxels(&self, stream: &Stream, coords: &Buffer<Coord>) -> Result<()> {
        let kernel = ListVoxels { volume: self.members(stream)?, coords: coords.slice_mut() };
        Ok(stream.launch_threads(8 * self.capacity().leaves as usize, kernel)?)
    }

    /// Waits, and gives the first voxel of each leaf, in index order.
    pub fn leaves(&self, stream: &Stream) -> Result<Buffer<Coord>> {
        allocated(stream, self.live(stream)?.leaves as usize, |origins| self.list_leaves(stream, origins))
    }

    /// Writes the first voxel of each leaf, as [`voxels_into`](Self::voxels_into) does the voxels.
    pub fn leaves_into(&self, stream: &Stream, origins: &Buffer<Coord>) -> Result<()> {
        self.expect_room(stream, "array", origins.len(), "leaves", |counts| counts.leaves)?;
        self.list_leaves(stream, origins)
    }

    fn list_leaves(&self, stream: &Stream, origins: &Buffer<Coord>) -> Result<()> {
        let word = (self.member_count() * size_of::<Span>() + std::mem::offset_of!(Counts, leaves))
            / size_of::<u32>();
        let count = self.storage.spans.slice().cast().range(word..word + 1);
        Ok(stream.launch_counted(
            origins.len(),
            count,
            ListLeaves { volume: self.members(stream)?, origins: origins.slice_mut() },
        )?)
    }

    /// The member of each voxel, in index order.
    pub fn voxel_members(&self, stream: &Stream) -> Result<Buffer<i32>> {
        allocated(stream, self.live(stream)?.voxels as usize, |members| {
            self.voxel_members_into(stream, members)
        })
    }

    /// Writes them, and -1 in spare items. In a capture, `members` needs an item for each voxel of the capacity.
    pub fn voxel_members_into(&self, stream: &Stream, members: &Buffer<i32>) -> Result<()> {
        self.expect_room(stream, "array", members.len(), "voxels", |counts| counts.voxels)?;
        Ok(stream.launch(
            members.len(),
            ListMembers { grids: self.members(stream)?, members: members.slice_mut() },
        )?)
    }

    /// The live counts, to size a result by. It waits only where they can differ from the capacity.
    pub fn live(&self, stream: &Stream) -> Result<Counts> {
        stream.refuse_capture("a result whose size is a live count")?;
        if self.storage.policy.is_some() || self.storage.selection.is_some() {
            self.counts(stream)
        } else {
            Ok(self.capacity())
        }
    }

    /// Fails unless `what` has a row for each item of a level. It waits only for fewer rows than the capacity.
    #[doc(hidden)]
    pub fn expect_room(
        &self,
        stream: &Stream,
        what: &str,
        len: usize,
        name: &str,
        level: fn(Counts) -> u32,
    ) -> Result<()> {
        let mut needed = level(self.capacity()) as usize;
        if len < needed && !stream.is_capturing()? {
            needed = level(self.live(stream)?) as usize;
        }
        require!(len >= needed, "{len} rows in the {what} are too few: there can be {needed} {name}");
        Ok(())
    }

    /// The index of each point's voxel: -1 where it has none, or the point is left out or invalid.
    pub fn index_of<'a>(&self, stream: &Stream, points: impl Into<Points<'a>>) -> Result<Buffer<i32>> {
        let points = points.into();
        allocated(stream, points.rows()?, |indices| self.index_of_into(stream, points, indices))
    }

    /// [`index_of`](Self::index_of) into a buffer with one item a point.
    pub fn index_of_into<'a>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        indices: &Buffer<i32>,
    ) -> Result<()> {
        let points = points.into();
        expect_one_each(points.rows()?, indices.len())?;
        let (points, volume) = (self.resolve(stream, &points)?, self.members_for(stream, indices.len())?);
        launch_for_points!(stream, points, IndexOf { volume, points, indices: indices.slice_mut() })
    }

    /// The value of each point's voxel: the background where the point is left out or out of range. One that is
    /// not finite gets NaN, if the values are floats.
    pub fn lookup<'a, T: Value>(&self, stream: &Stream, points: impl Into<Points<'a>>) -> Result<Buffer<T>> {
        let points = points.into();
        allocated(stream, points.rows()?, |values| self.lookup_into(stream, points, values))
    }

    /// [`lookup`](Self::lookup) into a buffer with one item a point.
    pub fn lookup_into<'a, T: Value>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        values: &Buffer<T>,
    ) -> Result<()> {
        let points = points.into();
        self.expect_values::<T>()?;
        expect_one_each(points.rows()?, values.len())?;
        let is_float = self.components()?.0.is_float();
        require!(self.member_count() > 0 || values.is_empty(), "a batch without members has no values");
        let (points, volume) = (self.resolve(stream, &points)?, self.members_for(stream, values.len())?);
        launch_for_points!(
            stream,
            points,
            LookUp { volume, points, words: values.slice_mut().cast(), is_float }
        )
    }

    /// Stores one value a point in its voxel. Where points share a voxel, any of their values, or a mix
    /// of their parts, remains.
    ///
    /// Values are converted to the grid's type, except floats to integers. A point outside the leaves, or
    /// an integer out of range, stores nothing. A direct call waits, and then fails with their count; the other values
    /// are stored. In a graph they raise the sticky [`INVALID_INPUT`](crate::Flags::INVALID_INPUT).
    pub fn store<'a>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        values: impl Into<Input<'a>>,
    ) -> Result<()> {
        let (points, values, name) = (points.into(), values.into(), self.grid_type().name());
        let ((scalar, components), given) = (self.components()?, values.table()?);
        expect_one_each(points.rows()?, given.rows() as usize)?;
        require!(
            given.columns() == components,
            "a {name} value has {components} components, not {}",
            given.columns()
        );
        require!(scalar.is_float() || !given.scalar().is_float(), "a grid of {name} cannot store floats");

        let points = self.resolve(stream, &points)?;
        let values = values.resolve(stream)?;
        let volume = self.members_for(stream, values.rows() as usize)?;
        let store = |volume| launch_for_points!(stream, points, Store { volume, points, values, scalar });
        if stream.is_capturing()? {
            self.monitor().defer();
            return store(volume);
        }
        self.check(stream)?;
        // The call has a status of its own, so that it hears of no other thread's stores.
        let own = Monitor::new(stream, MISSED)?;
        store(volume.reporting_to(own.reporter()))?;
        Ok(own.refuse_losses(stream)?)
    }

    /// The index-space positions of world positions, computed in the precision of the result. A position
    /// that is left out gives NaN.
    pub fn world_to_index<'a, R: Precision>(
        &self,
        stream: &Stream,
        world: impl Into<Points<'a>>,
    ) -> Result<Buffer<[R; 3]>> {
        let world = world.into();
        allocated(stream, world.rows()?, |index| self.world_to_index_into(stream, world, index))
    }

    /// [`world_to_index`](Self::world_to_index) into a buffer with one item a position.
    pub fn world_to_index_into<'a, R: Precision>(
        &self,
        stream: &Stream,
        world: impl Into<Points<'a>>,
        index: &Buffer<[R; 3]>,
    ) -> Result<()> {
        convert(stream, self, world.into(), index, false)
    }

    /// The world positions of voxels or index-space positions, computed in the precision of the result.
    pub fn index_to_world<'a, R: Precision>(
        &self,
        stream: &Stream,
        index: impl Into<Points<'a>>,
    ) -> Result<Buffer<[R; 3]>> {
        let index = index.into();
        allocated(stream, index.rows()?, |world| self.index_to_world_into(stream, index, world))
    }

    /// [`index_to_world`](Self::index_to_world) into a buffer with one item a position.
    pub fn index_to_world_into<'a, R: Precision>(
        &self,
        stream: &Stream,
        index: impl Into<Points<'a>>,
        world: &Buffer<[R; 3]>,
    ) -> Result<()> {
        convert(stream, self, index.into(), world, true)
    }
}

fn convert<R: Precision>(
    stream: &Stream,
    grids: &Grids,
    points: Points<'_>,
    to: &Buffer<[R; 3]>,
    to_world: bool,
) -> Result<()> {
    expect_one_each(points.rows()?, to.len())?;
    let points = grids.resolve(stream, &points)?;
    let (converted, in_double) = (to.slice_mut().cast(), size_of::<R>() == size_of::<f64>());
    Ok(stream.launch_threads(to.len(), Convert { points, converted, to_world, in_double })?)
}
