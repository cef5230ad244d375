//! Launching the stages of a build.

use broadleaf_device::{BlockKernel, Buffer, SliceMut, Stream};

use super::capacity::{Policy, check_ceiling};
use super::volume::{Identity, Storage};
use super::workspace::{LeafScratch, NodeRoom, NodeScratch, Workspace};
use crate::build::*;
use crate::layout::{LEAF_VOXELS, Levels};
use crate::points::PointSource;
use crate::{BoundingBox, Counts, Flags, Result, Status, VolumeView};

#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "there is one, on the stack, for the length of a call")]
pub(crate) enum Source<'a> {
    Points(PointSource<'a>),
    /// A box, and the number of leaves that it touches.
    Box(BoundingBox, usize),
}

/// What a rebuild takes over from the grid that it replaces.
pub(crate) struct Inheritance<'a> {
    pub old: VolumeView<'a>,
    pub carry_map: Option<&'a Buffer<i32>>,
    pub keep_values: bool,
}

/// One build of a volume from one source.
pub(crate) struct Build<'a> {
    pub stream: &'a Stream,
    pub identity: &'a Identity,
    pub source: Source<'a>,
}

/// A build that has been counted into memory of its own, and has yet to be written.
pub(crate) struct Sized {
    pub storage: Storage,
    pub workspace: Workspace,
    pub status: Status,
}

fn runs(points: &PointSource<'_>) -> usize {
    points.positions.rows().div_ceil(MarkPoints::THREADS) as usize
}

impl Build<'_> {
    /// The stages that leave the grid alone.
    pub fn plan(&self, workspace: &Workspace, capacity: Counts, will_grow: Flags) -> Result<()> {
        self.mark(&workspace.nodes)?;
        self.rank(&workspace.nodes, capacity)?;
        self.fill_and_count(workspace, capacity, will_grow)
    }

    fn mark(&self, scratch: &NodeScratch) -> Result<()> {
        let nodes = scratch.view();
        Ok(match self.source {
            Source::Points(points) => self.stream.launch_blocks(runs(&points), MarkPoints { points, nodes }),
            Source::Box(bounds, leaves) => self.stream.launch(leaves, MarkBox { bounds, nodes }),
        }?)
    }

    fn rank(&self, scratch: &NodeScratch, expected: Counts) -> Result<()> {
        let items = expected.upper_nodes + expected.lower_nodes;
        Ok(self.stream.launch_blocks(items as usize, RankNodes { nodes: scratch.view() })?)
    }

    fn fill_and_count(&self, workspace: &Workspace, capacity: Counts, will_grow: Flags) -> Result<()> {
        let Identity { state, generation, layout, .. } = self.identity;
        let (nodes, leaves, is_sparse) = (workspace.nodes.view(), workspace.leaves.view(), layout.is_sparse);
        match self.source {
            _ if !is_sparse => {}
            Source::Points(points) => {
                self.stream.launch_blocks(runs(&points), FillPoints { points, nodes, leaves })?
            }
            Source::Box(bounds, count) => self.stream.launch(count, FillBox { bounds, nodes, leaves })?,
        }
        let kernel = CountVoxels {
            nodes,
            leaves,
            state: state.slice_mut(),
            generation: *generation,
            capacity,
            will_grow,
            is_sparse,
        };
        Ok(self.stream.launch_blocks(capacity.leaves.div_ceil(CHUNK) as usize, kernel)?)
    }

    /// The stages that read the old grid, and then write the new one.
    pub fn write(
        &self,
        storage: &Storage,
        workspace: &Workspace,
        inheritance: Option<&Inheritance<'_>>,
    ) -> Result<()> {
        let (stream, Identity { templates, layout, .. }) = (self.stream, self.identity);
        let (nodes, leaves, capacity) = (workspace.nodes.view(), workspace.leaves.view(), storage.capacity);
        let mut stash = SliceMut::empty();
        if let Some(&Inheritance { old, carry_map, keep_values }) = inheritance {
            if let Some(map) = carry_map {
                let runs = (8 * capacity.leaves).div_ceil(CarryMap::THREADS);
                stream.launch_blocks(runs as usize, CarryMap { nodes, leaves, old, map: map.slice_mut() })?;
            }
            if let Some(memory) = workspace.stash.as_ref().filter(|_| keep_values) {
                stash = memory.slice_mut();
                stream.launch_blocks(
                    capacity.leaves as usize,
                    StashValues { nodes, leaves, old, stash: stash.cast() },
                )?;
            }
        }
        let (grid, templates, is_packed) =
            (storage.grid.slice_mut(), templates.slice_mut(), storage.policy.is_none());
        let target = Target { grid, templates, layout: *layout, capacity, is_packed };
        let items = WriteNodes::items(
            nodes.member_count(),
            capacity.upper_nodes,
            capacity.lower_nodes,
            capacity.leaves,
        );
        stream.launch_blocks(items as usize, WriteNodes { nodes, leaves, target })?;
        if !layout.is_index {
            stream.launch_blocks(capacity.leaves as usize, WriteValues { nodes, leaves, target, stash })?;
        }
        Ok(())
    }

    pub fn index_points(
        &self,
        storage: &Storage,
        workspace: &Workspace,
        indices: &Buffer<i32>,
    ) -> Result<()> {
        let Source::Points(points) = self.source else { return Ok(()) };
        let (plan, volume) = (workspace.nodes.plan.slice_mut(), self.identity.view(storage));
        Ok(self
            .stream
            .launch(indices.len(), IndexPoints { plan, volume, points, indices: indices.slice_mut() })?)
    }

    /// Measures the source and allocates for it: by `policy`, or without one exactly.
    pub fn size(&self, policy: Option<&Policy>, at_least: Counts) -> Result<Sized> {
        let (stream, layout) = (self.stream, &self.identity.layout);
        let choose = |needed| policy.map_or(needed, |policy| policy.choose(needed));
        let (mut nodes, mut needed) = self.find_nodes(policy, choose(at_least))?;
        if !layout.is_sparse {
            needed.voxels = needed.leaves.saturating_mul(LEAF_VOXELS);
        }
        check_ceiling(needed, policy)?;
        let capacity = choose(needed);
        let size = Levels::with_room(layout, capacity.upper_nodes, capacity).end;
        // An exact grid is written whole; the gaps of a rebuildable one never are.
        let grid = if policy.is_some() {
            Buffer::zeros(stream, size)?
        } else {
            Buffer::for_overwrite(stream, size)?
        };
        if policy.is_some() && nodes.room != NodeRoom::holding(capacity) {
            nodes = self.new_scratch(NodeRoom::holding(capacity))?;
            self.mark(&nodes)?;
            self.rank(&nodes, needed)?;
        }
        let workspace = Workspace {
            nodes,
            leaves: LeafScratch::new(stream, capacity.leaves, layout.is_sparse)?,
            stash: None,
        };
        let voxels = policy.map_or(Counts::LIMIT, Policy::ceiling).voxels;
        self.fill_and_count(&workspace, Counts { voxels, ..capacity }, Flags::NONE)?;
        let status = self.identity.status(stream)?;
        check_ceiling(status.needed, policy)?;
        if status.flags.intersects(Flags::OVERFLOW) {
            return Err(crate::Error::Invalid(
                "the points were changed while a volume was being built from them".into(),
            ));
        }
        let capacity = Counts { voxels: choose(status.needed).voxels, ..capacity };
        let storage = Storage {
            grid,
            capacity,
            policy: policy.map(|policy| policy.settle(capacity)),
            is_foreign: false,
            root_is_sorted: true,
        };
        Ok(Sized { storage, workspace, status })
    }

    fn new_scratch(&self, room: NodeRoom) -> Result<NodeScratch> {
        NodeScratch::new(self.stream, room, self.identity.templates.len())
    }

    /// Marks and ranks, in more and more scratch until it suffices, and returns the node counts.
    fn find_nodes(&self, policy: Option<&Policy>, guess: Counts) -> Result<(NodeScratch, Counts)> {
        let mut scratch = self.new_scratch(NodeRoom::holding(guess))?;
        self.mark(&scratch)?;
        loop {
            let NodeRoom { uppers, lowers } = scratch.room;
            self.rank(&scratch, Counts { upper_nodes: uppers, lower_nodes: lowers, ..guess })?;
            let plan = scratch.plan.get(self.stream, 0)?;
            if plan.is_ranked != 0 {
                return Ok((scratch, plan.needed));
            }
            let mut seen = plan.needed;
            while seen.upper_nodes > scratch.room.uppers || seen.lower_nodes > scratch.room.lowers {
                let more = seen.zip(Counts::LIMIT, |_, seen, limit| seen.saturating_mul(8).min(limit));
                scratch = self.new_scratch(NodeRoom::holding(more.max(guess)))?;
                self.mark(&scratch)?;
                seen = scratch.marked(self.stream)?;
                // A voxel size far too small should fail here, before more work is spent on it.
                check_ceiling(seen, policy)?;
                Buffer::<u8>::for_overwrite(
                    self.stream,
                    Levels::with_room(&self.identity.layout, 0, seen).end,
                )?;
            }
        }
    }
}
