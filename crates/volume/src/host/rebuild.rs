//! Rebuilding in place, and growing.

use broadleaf_algorithms::{Room, require};
use broadleaf_device::{Buffer, Stream};

use super::capacity::{Policy, check_ceiling};
use super::grid::Summary;
use super::identity::Identity;
use super::stages::{Build, Drawing, Inheritance, Source};
use super::storage::Storage;
use super::workspace::{NodeRoom, NodeScratch, Stash, Workspace, sign_words};
use crate::build::Quad;
use crate::layout::LEAF_VOXELS;
use crate::{Capacity, Counts, Error, Flags, Grids, Operation, Points, Result, Status, Transform};

/// Where an optional result of a rebuild goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Output {
    /// Into a new buffer of the live size. Not capturable.
    New,
    /// Into this buffer.
    Into(Buffer<i32>),
}

impl From<&Buffer<i32>> for Output {
    fn from(buffer: &Buffer<i32>) -> Self {
        Self::Into(buffer.clone())
    }
}

/// What a rebuild does besides changing the topology.
#[derive(Clone, Debug, Default)]
pub struct RebuildOptions {
    point_indices: Option<Output>,
    carry_map: Option<Output>,
    keep_values: bool,
    without_waiting: bool,
}

impl RebuildOptions {
    /// A plain rebuild.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also gives each point's voxel index: -1 for a point that is masked, beyond the count or invalid,
    /// and for all points after an overflow. A given buffer has one item a point.
    pub fn point_indices(self, output: impl Into<Output>) -> Self {
        Self { point_indices: Some(output.into()), ..self }
    }

    /// Also gives each voxel's index before the rebuild: -1 for a new voxel, and the identity after an
    /// overflow. A given buffer needs an item for each voxel of the capacity, and limits its growth;
    /// items beyond the live count are left alone.
    pub fn carry_map(self, output: impl Into<Output>) -> Self {
        Self { carry_map: Some(output.into()), ..self }
    }

    /// Keeps the values of the leaves that remain, and a level set's inside, where a plain rebuild resets all to the background.
    /// Its first use allocates scratch as large as the values.
    pub fn keep_values(self) -> Self {
        Self { keep_values: true, ..self }
    }

    /// Only submits the work, as in a capture: the volume does not grow, and an overflow shows in the
    /// status alone.
    pub fn without_waiting(self) -> Self {
        Self { without_waiting: true, ..self }
    }
}

/// What a rebuild gives back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The status, if the call waited for it.
    pub status: Option<Status>,
    /// Whether the volume moved to more memory.
    pub grew: bool,
    /// Each point's voxel index, if asked for.
    pub point_indices: Option<Buffer<i32>>,
    /// Each voxel's old index, if asked for.
    pub carry_map: Option<Buffer<i32>>,
}

/// A buffer of at least `len` items, if the result is asked for.
fn buffer_for(
    output: &Option<Output>,
    stream: &Stream,
    len: usize,
    name: &str,
) -> Result<Option<Buffer<i32>>> {
    let Some(output) = output else { return Ok(None) };
    let Output::Into(buffer) = output else { return Ok(Some(Buffer::for_overwrite(stream, len)?)) };
    stream.device().expect_same(&buffer.device())?;
    require!(buffer.len() >= len, "the {name} needs {len} items, and its array has {}", buffer.len());
    Ok(Some(buffer.clone()))
}

impl Workspace {
    fn prepare_stash(&mut self, stream: &Stream, identity: &Identity, storage: &Storage) -> Result<()> {
        if self.stash.is_none() {
            let bytes =
                storage.capacity.leaves as usize * (LEAF_VOXELS * identity.layout.value_size) as usize;
            let words = if identity.has_inside(storage) { sign_words(storage.capacity) } else { 0 };
            self.stash = Some(stream.outside_capture(|stream| {
                let values = Buffer::for_overwrite(stream, bytes / size_of::<Quad>())?;
                Ok(Stash { values, inside: Buffer::for_overwrite(stream, words)? })
            })?);
        }
        Ok(())
    }
}

impl Grids {
    /// Replaces the topology, in place, with that of `points`, and lets go of any channels and blind data.
    ///
    /// Called directly it waits for the result, and if that does not fit it grows, or fails with
    /// [`Error::Overflow`] where the capacity is fixed or a graph or a hold relies on the memory. It also fails,
    /// and changes nothing, if a point is invalid.
    ///
    /// In a capture it allocates nothing and waits for nothing. A replay that does not fit keeps the
    /// previous contents, and one with invalid points skips them; the [`status`](Self::status) says so. Channels then
    /// stay until a replay takes effect, after which using them is an error.
    pub fn rebuild<'a>(&mut self, stream: &Stream, points: impl Into<Points<'a>>) -> Result<Rebuilt> {
        self.rebuild_with(stream, points, &RebuildOptions::new())
    }

    /// [`rebuild`](Self::rebuild) with options.
    pub fn rebuild_with<'a>(
        &mut self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        options: &RebuildOptions,
    ) -> Result<Rebuilt> {
        let (points, identity) = (points.into(), self.identity.clone());
        self.rebuild_source(stream, points.source(stream, &identity)?, options)
    }

    /// Replaces the topology with the result of an operation on `source`, as [`rebuild`](Self::rebuild) does
    /// with points. Capturable. The transforms must be those that the operation gives, so make the target
    /// with `apply` and [`reserve`](Self::reserve).
    pub fn rebuild_from(
        &mut self,
        stream: &Stream,
        source: &Grids,
        operation: &Operation<'_>,
        options: &RebuildOptions,
    ) -> Result<Rebuilt> {
        if !options.without_waiting && !stream.is_capturing()? {
            operation.check_operands(stream, source)?;
        }
        let transforms = operation.transforms(source)?;
        Transform::expect_alike("the target and the result", self.transforms(), &transforms)?;
        self.rebuild_source(stream, Source::Derived(operation.on(stream, source)?), options)
    }

    /// Replaces the topology with a drawing, as [`rebuild`](Self::rebuild) does with points. A level set then needs
    /// [`fill_inside`](Self::fill_inside).
    #[doc(hidden)]
    pub fn redraw(&mut self, stream: &Stream, drawing: &Drawing<'_>, may_wait: bool) -> Result<Rebuilt> {
        let options = RebuildOptions { without_waiting: !may_wait, ..RebuildOptions::new() };
        self.rebuild_source(stream, Source::Drawn(drawing), &options)
    }

    fn rebuild_source(
        &mut self,
        stream: &Stream,
        source: Source<'_>,
        options: &RebuildOptions,
    ) -> Result<Rebuilt> {
        stream.device().expect_same(&self.device())?;
        require!(self.storage.selection.is_none(), "a selection cannot be rebuilt; compact it first");
        let rows = source.points().map(|points| points.positions.rows() as usize);
        require!(
            rows.is_some() || options.point_indices.is_none(),
            "an operation has no points to give indices"
        );
        let state = self.monitor().memory().clone();
        let (_alone, Self { identity, storage, workspace }) = (state.exclusively(), &mut *self);
        let (Some(workspace), Some(mut policy)) = (workspace, storage.policy) else {
            return Err(Error::Invalid(
                "the volume has exact size; make it rebuildable, or reserve capacity first".into(),
            ));
        };
        let (capacity, rows) = (storage.capacity, rows.unwrap_or(0));
        let waits = !options.without_waiting && !stream.is_capturing()?;

        let keep_values = options.keep_values;
        require!(
            !(keep_values && identity.layout.is_index),
            "an index grid has no values to keep; ask for the carry map"
        );
        require!(
            !(keep_values && storage.root_has_values && identity.has_inside(storage)),
            "the level set's inside fills a whole upper node of 4,096³ voxels, which a rebuild cannot keep"
        );
        let is_new_map = matches!(options.carry_map, Some(Output::New));
        require!(
            !(is_new_map && options.without_waiting),
            "a new carry map has the live size, which needs a wait; give it an array"
        );
        let point_indices = buffer_for(&options.point_indices, stream, rows, "point index")?;
        let length = point_indices.as_ref().map_or(rows, Buffer::len);
        require!(
            length == rows,
            "there are {rows} points, and the array for their indices has {length} items"
        );
        let new_map =
            |room: Counts| buffer_for(&options.carry_map, stream, room.voxels as usize, "carry map");
        let mut carry_map = new_map(capacity)?;
        if keep_values {
            workspace.prepare_stash(stream, identity, storage)?;
        }

        identity.is_from_coords &= source.is_of_coords();
        let build = Build { stream, identity, source, waits, inherits: keep_values || carry_map.is_some() };
        let finish = |storage: &Storage, workspace: &Workspace, old, carry_map: Option<&Buffer<i32>>| {
            build.write(storage, workspace, Some(&Inheritance { old, carry_map, keep_values }))?;
            point_indices.as_ref().map_or(Ok(()), |indices| build.index_points(storage, workspace, indices))
        };
        let is_held = storage.grid.is_held();
        let will_grow = if waits && !is_held { Flags::OVERFLOW.without(policy.fixed) } else { Flags::NONE };
        build.sketch(workspace, capacity, identity.layout.is_sparse)?;
        build.count(workspace, capacity, will_grow)?;
        finish(storage, workspace, identity.view(storage), carry_map.as_ref())?;
        if !waits {
            identity.monitor.defer();
            return Ok(Rebuilt { status: None, grew: false, point_indices, carry_map });
        }

        let mut status = build.status()?;
        let grew = status.flags.intersects(Flags::OVERFLOW);
        if grew {
            check_ceiling(status.needed, Some(&policy))?;
            if is_held {
                return Err(Error::Overflow { needed: status.needed, capacity, reason: Room::HELD });
            }
            let fixed = policy.fixed;
            if let Some(Output::Into(map)) = &options.carry_map
                && !fixed.intersects(Flags::VOXEL_OVERFLOW)
            {
                policy.least.voxels = map.len().min(Counts::LIMIT.voxels as usize) as u32;
                policy.fixed = fixed | Flags::VOXEL_OVERFLOW;
            }
            let (mut larger, mut workspace, fitted) = build.size(Some(&policy), status.needed)?;
            larger.policy = larger.policy.map(|policy| Policy { fixed, ..policy });
            larger.is_foreign = identity.has_inside(storage);
            carry_map = new_map(larger.capacity)?;
            if keep_values {
                workspace.prepare_stash(stream, identity, &larger)?;
            }
            finish(&larger, &workspace, identity.view(storage), carry_map.as_ref())?;
            self.move_to(stream, larger, workspace)?;
            status = fitted;
        }
        if !self.identity.attachments.is_empty() {
            self.identity.attachments = Default::default();
        }
        (self.storage.tile_voxels, self.storage.root_has_values) = Default::default();
        if is_new_map {
            carry_map = carry_map.map(|map| map.range(0..status.needed.voxels as usize)).transpose()?;
        }
        Ok(Rebuilt { status: Some(status), grew, point_indices, carry_map })
    }

    /// Moves the volume, contents and all, to memory of this capacity, and so makes it rebuildable.
    /// Levels that are not given keep their room, or grow to hold the status's peak. Not capturable.
    ///
    /// Graphs and aliases made before stay with the old memory. Replaying such a graph fails if it is
    /// ours, and raises the sticky [`Flags::STALE`] if it is another library's.
    pub fn reserve(&mut self, stream: &Stream, capacity: impl Into<Capacity>) -> Result<()> {
        require!(self.storage.selection.is_none(), "a selection cannot be rebuilt; compact it first");
        let (layout, spans) = (self.identity.layout, self.spans(stream)?);
        let (live, end) = (spans[self.member_count()].first, spans[self.member_count()].start as usize);
        let policy = capacity.into().policy(self.storage.policy.as_ref(), layout.is_sparse)?;
        check_ceiling(live, Some(&policy))?;
        let peak = Status::from(self.monitor().peek(stream)?).peak.min(policy.ceiling());
        let capacity = policy.choose(live.max(peak));
        let grid = if self.identity.is_batch {
            let grid = Buffer::zeros(stream, self.identity.grid_size(capacity).max(end))?;
            grid.range(0..end)?.copy_from(stream, &self.grid().range(0..end)?)?;
            grid
        } else {
            let summary = Summary::read(stream, self.grid())?;
            summary.relocate(stream, self.grid(), &layout, summary.levels_with_room(&layout, capacity))?
        };
        let spans = Buffer::from_slice(stream, &spans)?;
        let nodes = NodeScratch::new(stream, NodeRoom::holding(capacity), self.member_count())?;
        let workspace = Workspace::new(stream, nodes, capacity.leaves, layout.is_sparse)?;
        let (policy, directory) = (Some(policy.settle(capacity)), Default::default());
        self.move_to(
            stream,
            Storage { grid, spans, capacity, policy, directory, ..self.storage.clone() },
            workspace,
        )
    }

    fn move_to(&mut self, stream: &Stream, storage: Storage, workspace: Workspace) -> Result<()> {
        self.identity.monitor.leave(stream, &self.storage.grid)?;
        (self.storage, self.workspace) = (storage, Some(workspace));
        Ok(())
    }
}
