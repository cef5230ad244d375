//! Launching the stages of a build.

use broadleaf_device::__private::Declared;
use broadleaf_device::{BlockKernel, Buffer, SliceMut, Stream};

use super::grids::Storage;
use super::identity::Identity;
use super::workspace::{NodeScratch, Workspace};
use crate::build::*;
use crate::points::PointSource;
use crate::shapes::*;
use crate::{BatchView, Counts, Flags, Result};

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Points(PointSource<'a>),
    Corners(Corners<'a>),
    Surface(Surface<'a>),
    Dense(Dense<'a>),
    /// With the most leaves that its source can have, and that each draws. The other operand may be drawn
    /// too, with up to `second` leaves, and then the constant tiles of each, in so many work items.
    Derived {
        shape: Derived<'a>,
        leaves: u32,
        fan_out: u32,
        second: Option<u32>,
        tiles: [u32; 2],
    },
}

/// What a rebuild takes over from the grid that it replaces.
pub(crate) struct Inheritance<'a> {
    pub old: BatchView<'a>,
    pub carry_map: Option<&'a Buffer<i32>>,
    pub keep_values: bool,
}

/// One build of a volume from one source.
pub(crate) struct Build<'a> {
    pub stream: &'a Stream,
    pub identity: &'a Identity,
    pub source: Source<'a>,
}

/// With fewer points, the fill stage is never [`FillMany`].
const MANY_POINTS: u32 = 1 << 18;

impl Build<'_> {
    /// The stages that leave the grid alone.
    pub fn plan(&self, workspace: &Workspace, capacity: Counts, will_grow: Flags) -> Result<()> {
        self.mark(&workspace.nodes)?;
        self.rank(&workspace.nodes, capacity)?;
        self.fill_and_count(workspace, capacity, will_grow)
    }

    pub(super) fn mark(&self, scratch: &NodeScratch) -> Result<()> {
        let leaves =
            Leaves { leaves: SliceMut::empty(), masks: SliceMut::empty(), chunk_starts: SliceMut::empty() };
        self.draw(BuildPen { nodes: scratch.view(), leaves, is_filling: false })
    }

    /// The source's mark or fill stage.
    fn draw(&self, pen: BuildPen<'_>) -> Result<()> {
        match self.source {
            Source::Points(points) if points.is_plain() => self.draw_points::<true>(pen, points),
            Source::Points(points) => self.draw_points::<false>(pen, points),
            Source::Corners(shape) => self.draw_shape(pen, shape, shape.points.positions.rows(), 1),
            Source::Surface(shape) => self.draw_shape(pen, shape, shape.faces.rows(), 1024),
            Source::Dense(shape) => self.draw_shape(pen, shape, shape.items(), 1),
            Source::Derived { shape: derived, leaves, fan_out, second, tiles } => {
                match derived.rule {
                    Rule::SPREAD if derived.element.is_box() => {
                        let padding = Padding { source: derived.source, element: derived.element };
                        if pen.is_filling {
                            self.draw_shape(pen, padding, leaves, fan_out)
                        } else {
                            self.draw_shape(pen, PaddingMarks { padding }, leaves, fan_out)
                        }
                    }
                    Rule::SPREAD => self.draw_shape(pen, Spreading { derived }, leaves, fan_out),
                    Rule::SHRINK => self.draw_shape(pen, Shrinking { derived }, leaves, fan_out),
                    Rule::COARSEN | Rule::REFINE => {
                        self.draw_shape(pen, Scaling { derived }, leaves, fan_out)
                    }
                    _ => self.draw_shape(pen, Selecting { derived }, leaves, fan_out),
                }?;
                let swapped = derived.swapped();
                if let Some(leaves) = second {
                    self.draw_shape(pen, Selecting { derived: swapped }, leaves, 1)?;
                }
                for (derived, items) in
                    [derived, swapped].into_iter().zip(tiles).filter(|(_, items)| *items > 0)
                {
                    self.draw_shape(
                        pen,
                        Tiles { derived, is_box: derived.element.is_box() },
                        items,
                        Tiles::FAN_OUT,
                    )?;
                }
                Ok(())
            }
        }
    }

    fn draw_points<'a, const IS_PLAIN: bool>(&self, pen: BuildPen<'a>, points: PointSource<'a>) -> Result<()>
    where
        MarkPoints<'a, IS_PLAIN>: Declared,
        FillPoints<'a, IS_PLAIN>: Declared,
        FillMany<'a, IS_PLAIN>: Declared,
    {
        let (BuildPen { nodes, leaves, is_filling }, rows) = (pen, points.positions.rows());
        let (runs, fill) =
            (rows.div_ceil(MarkPoints::<IS_PLAIN>::THREADS) as usize, FillPoints { points, nodes, leaves });
        // Each block gathers the masks of all the members that it meets. The room for leaves stands in for their number.
        let is_dense = || {
            let sharers = self.stream.device().info().processors.div_ceil(nodes.member_count().max(1));
            leaves.leaves.len() * sharers as usize <= 2 * rows as usize
        };
        Ok(if !is_filling {
            self.stream.launch_blocks(runs, MarkPoints { points, nodes })
        } else if rows >= MANY_POINTS && is_dense() {
            self.stream.launch_blocks(runs, FillMany { fill })
        } else {
            self.stream.launch_blocks(runs, fill)
        }?)
    }

    /// Few items are each shared among up to `fan_out` threads, so that they fill the device.
    fn draw_shape<'a, S: Shape>(&self, pen: BuildPen<'a>, shape: S, items: u32, fan_out: u32) -> Result<()>
    where
        Draw<'a, S>: Declared,
    {
        let wanted = if self.stream.device().is_cuda() { 1 << 17 } else { 1 << 12 };
        let slice_bits = slice_bits(wanted, items, fan_out);
        let runs = (items << slice_bits).div_ceil(Draw::<S>::THREADS);
        Ok(self.stream.launch_blocks(runs as usize, Draw { shape, pen, slice_bits })?)
    }

    pub(super) fn rank(&self, scratch: &NodeScratch, expected: Counts) -> Result<()> {
        let items = expected.upper_nodes + expected.lower_nodes;
        Ok(self.stream.launch_blocks(items as usize, RankNodes { nodes: scratch.view() })?)
    }

    pub(super) fn fill_and_count(
        &self,
        workspace: &Workspace,
        capacity: Counts,
        will_grow: Flags,
    ) -> Result<()> {
        let Identity { state, generation, layout, .. } = self.identity;
        let (nodes, leaves, is_sparse) = (workspace.nodes.view(), workspace.leaves.view(), layout.is_sparse);
        if is_sparse {
            self.draw(BuildPen { nodes, leaves, is_filling: true })?;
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
        let (grid, templates, is_packed) = (
            storage.grid.slice_mut(),
            templates.slice_mut(),
            storage.policy.is_none() || self.identity.is_batch,
        );
        let target = Target {
            grid,
            spans: storage.spans.slice_mut(),
            templates,
            layout: *layout,
            capacity,
            is_packed,
        };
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
        let (Source::Points(points)
        | Source::Corners(Corners { points })
        | Source::Surface(Surface { vertices: points, .. })) = self.source
        else {
            return Ok(());
        };
        let (plan, volume) = (workspace.nodes.plan.slice_mut(), self.identity.view(storage));
        Ok(self
            .stream
            .launch(indices.len(), IndexPoints { plan, volume, points, indices: indices.slice_mut() })?)
    }
}
