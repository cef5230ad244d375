//! Launching the stages of a build.

use broadleaf_algorithms::Subject;
use broadleaf_device::{BlockKernel, Buffer, Declared, SliceMut, Stream};

use super::identity::Identity;
use super::storage::Storage;
use super::workspace::{NodeScratch, Workspace, sign_words};
use crate::build::*;
use crate::points::PointSource;
use crate::shapes::*;
use crate::{BatchView, Counts, Flags, Grids, Result, Status};

/// What launches the kernels that draw on a [`Canvas`].
#[doc(hidden)]
pub struct Drawing<'a> {
    /// It may be called several times.
    pub draw: &'a dyn Fn(Canvas<'_>) -> Result<()>,
    /// Whether the input that it [reports](Canvas::report) as skipped is no error.
    pub skips_invalid: bool,
}

impl<'a> Drawing<'a> {
    /// One for which skipped input is an error.
    pub fn new(draw: &'a dyn Fn(Canvas<'_>) -> Result<()>) -> Self {
        Self { draw, skips_invalid: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Points(PointSource<'a>),
    Corners(PointSource<'a>),
    Surface(Surface<'a>),
    Dense(Dense<'a>),
    Drawn(&'a Drawing<'a>),
    Derived(Derivation<'a>),
}

/// A topology operation on its operands, with the sizes of its launches.
#[derive(Clone, Copy)]
pub(crate) struct Derivation<'a> {
    pub derived: Derived<'a>,
    /// The most leaves that the source can have.
    pub leaves: u32,
    /// The most leaves of the result that one leaf of the source reaches.
    pub fan_out: u32,
    /// The most leaves that the second operand can have, if its voxels are added too, as in a union.
    pub second: Option<u32>,
    /// The work items for the constant tiles of each operand.
    pub tiles: [u32; 2],
}

impl<'a> Source<'a> {
    pub fn points(&self) -> Option<PointSource<'a>> {
        match *self {
            Self::Points(points)
            | Self::Corners(points)
            | Self::Surface(Surface { vertices: points, .. }) => Some(points),
            _ => None,
        }
    }

    /// Whether it places voxels without the transform. An operation's operands decide that for it.
    pub fn is_of_coords(&self) -> bool {
        match self {
            Self::Points(points) | Self::Corners(points) => !points.positions.scalar().is_float(),
            Self::Dense(_) => true,
            _ => false,
        }
    }

    /// The kernels that draw it, for [`Stream::expect_kernels`].
    pub fn kernels(&self) -> &'static str {
        match self {
            Self::Points(points) if points.is_plain() => Grids::POINT_KERNELS,
            Self::Points(_) => "MarkAny FillAny FillManyAny",
            Self::Corners(_) => "CornersPlain CornersAny",
            Self::Surface(_) => "DrawSurface",
            Self::Dense(_) => "DrawDense",
            Self::Drawn(_) => "",
            Self::Derived(Derivation { derived, .. }) => match derived.rule {
                Rule::SPREAD if derived.element.is_box() => "DrawPaddingMarks DrawPadding RecountPadding",
                Rule::SPREAD => "DrawSpreading RecountSpreading",
                Rule::SHRINK => "DrawShrinking",
                Rule::COARSEN | Rule::REFINE => "DrawScaling RecountScaling",
                _ => "DrawSelecting",
            },
        }
    }

    fn skips_invalid(&self) -> bool {
        matches!(self, Self::Drawn(drawing) if drawing.skips_invalid)
            || self.points().is_some_and(|points| points.skips_invalid)
    }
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
    /// Whether the host waits for it, and so can refuse invalid input and leave the grid as it was.
    pub waits: bool,
    /// Whether values or indices are carried over from the old grid.
    pub inherits: bool,
}

/// With fewer points, the fill stage is never [`FillMany`].
const MANY_POINTS: u32 = 1 << 18;

impl Build<'_> {
    /// Waits for the status of a plan, and fails if its input was invalid.
    pub fn status(&self) -> Result<Status> {
        let (item, fault) = match self.source {
            Source::Surface(_) => (
                "triangle",
                "has an invalid vertex, vertices of several members, or more voxels than a volume holds",
            ),
            Source::Derived(_) | Source::Dense(_) => ("leaf of the result", "is outside the range of int32"),
            _ => (
                "point",
                "is not finite, or its voxel is outside the range of int32; mask it, or use skip_invalid",
            ),
        };
        let record = self.identity.monitor.read(self.stream)?;
        Subject { item, fault }.refuse(&record.skipped.unless_skipping(self.source.skips_invalid()))?;
        Ok(record.into())
    }

    /// The stages before counting, which do not read the identity.
    pub(super) fn sketch(&self, workspace: &Workspace, capacity: Counts, is_sparse: bool) -> Result<()> {
        let (nodes, leaves) = (workspace.nodes.view(), workspace.leaves());
        self.draw(Stage { nodes, leaves, is_filling: false })?;
        self.rank(&workspace.nodes, capacity)?;
        if is_sparse { self.fill(workspace) } else { Ok(()) }
    }

    pub(super) fn fill(&self, workspace: &Workspace) -> Result<()> {
        self.draw(Stage { nodes: workspace.nodes.view(), leaves: workspace.leaves(), is_filling: true })
    }

    pub(super) fn mark(&self, scratch: &NodeScratch) -> Result<()> {
        let leaves =
            Leaves { leaves: SliceMut::empty(), masks: SliceMut::empty(), chunk_starts: SliceMut::empty() };
        self.draw(Stage { nodes: scratch.view(), leaves, is_filling: false })
    }

    /// The source's mark or fill stage.
    fn draw(&self, sink: Stage<'_>) -> Result<()> {
        match self.source {
            Source::Points(points) if points.is_plain() => self.draw_points::<true>(sink, points),
            Source::Points(points) => self.draw_points::<false>(sink, points),
            Source::Corners(points) => match points.positions.rows() as usize {
                rows if points.are_plain_floats() => {
                    Ok(self.stream.launch_threads(rows, DrawCorners::<true> { points, stage: sink })?)
                }
                rows => Ok(self.stream.launch_threads(rows, DrawCorners::<false> { points, stage: sink })?),
            },
            Source::Surface(surface) => {
                let threads = if self.stream.device().is_cuda() { 1 << 20 } else { 1 << 7 };
                let slice_bits = slice_bits(threads, surface.faces.rows(), 1024);
                let kernel = DrawSurface { surface, stage: sink, slice_bits };
                Ok(self.stream.launch_blocks(kernel.items() as usize, kernel)?)
            }
            Source::Drawn(drawing) => (drawing.draw)(Canvas { stage: sink }),
            Source::Dense(shape) => self.draw_shape(sink, shape, shape.items(), 1),
            Source::Derived(derivation) => self.draw_derived(sink, derivation),
        }
    }

    fn draw_derived(&self, sink: Stage<'_>, derivation: Derivation<'_>) -> Result<()> {
        let Derivation { derived, leaves, fan_out, second, tiles } = derivation;
        let (is_box, padding) =
            (derived.element.is_box(), Padding { source: derived.source, element: derived.element });
        match derived.rule {
            Rule::SPREAD if is_box && sink.is_filling => self.draw_shape(sink, padding, leaves, fan_out),
            Rule::SPREAD if is_box => self.draw_shape(sink, PaddingMarks { padding }, leaves, fan_out),
            Rule::SPREAD => self.draw_shape(sink, Spreading { derived }, leaves, fan_out),
            Rule::SHRINK => self.draw_shape(sink, Shrinking { derived }, leaves, 8 * fan_out),
            Rule::COARSEN | Rule::REFINE => self.draw_shape(sink, Scaling { derived }, leaves, fan_out),
            _ => self.draw_shape(sink, Selecting { derived }, leaves, fan_out),
        }?;
        let swapped = derived.swapped();
        if let Some(leaves) = second {
            self.draw_shape(sink, Selecting { derived: swapped }, leaves, 1)?;
        }
        for (derived, items) in [derived, swapped].into_iter().zip(tiles).filter(|(_, items)| *items > 0) {
            self.draw_shape(sink, Tiles { derived }, items, Tiles::FAN_OUT)?;
        }
        Ok(())
    }

    fn draw_points<'a, const IS_PLAIN: bool>(&self, sink: Stage<'a>, points: PointSource<'a>) -> Result<()>
    where
        MarkPoints<'a, IS_PLAIN, false>: Declared,
        FillPoints<'a, IS_PLAIN>: Declared,
        FillMany<'a, IS_PLAIN>: Declared,
    {
        let (Stage { nodes, leaves, is_filling }, rows) = (sink, points.positions.rows());
        let (runs, fill) =
            (rows.div_ceil(FillPoints::<IS_PLAIN>::THREADS) as usize, FillPoints { points, nodes, leaves });
        // Each block gathers the masks of all the members that it meets. The room for leaves stands in for their number.
        let is_dense = || {
            let sharers = self.stream.device().info().processors.div_ceil(nodes.member_count().max(1));
            leaves.leaves.len() * sharers as usize <= 2 * rows as usize
        };
        let are_many = rows >= MANY_POINTS && !leaves.leaves.is_empty() && is_dense();
        Ok(if !is_filling && are_many && IS_PLAIN && rows >= recent::MANY_POINTS {
            self.stream.launch_blocks(runs.div_ceil(4), MarkPoints::<true, true> { points, nodes })
        } else if !is_filling {
            self.stream.launch_blocks(runs, MarkPoints::<IS_PLAIN, false> { points, nodes })
        } else if are_many {
            self.stream.launch_blocks(runs, FillMany { fill })
        } else {
            self.stream.launch_blocks(runs, fill)
        }?)
    }

    /// Few items are each shared among up to `fan_out` threads, so that they fill the device.
    fn draw_shape<'a, S: Shape>(&self, sink: Stage<'a>, shape: S, items: u32, fan_out: u32) -> Result<()>
    where
        Draw<'a, S>: Declared,
    {
        let wanted = if self.stream.device().is_cuda() { S::FULL_GPU } else { 1 << 12 };
        let slice_bits = slice_bits(wanted, items, fan_out);
        Ok(self.stream.launch_threads((items << slice_bits) as usize, Draw { shape, sink, slice_bits })?)
    }

    pub(super) fn rank(&self, scratch: &NodeScratch, expected: Counts) -> Result<()> {
        let items = expected.upper_nodes + expected.lower_nodes;
        Ok(self.stream.launch_blocks(items as usize, RankNodes { nodes: scratch.view() })?)
    }

    pub(super) fn count(&self, workspace: &Workspace, capacity: Counts, will_grow: Flags) -> Result<()> {
        let Identity { monitor, layout, .. } = self.identity;
        let (nodes, leaves, is_sparse) = (workspace.nodes.view(), workspace.leaves(), layout.is_sparse);
        let kernel = CountVoxels {
            nodes,
            leaves,
            status: monitor.reporter(),
            skips_invalid: self.source.skips_invalid(),
            is_all_or_nothing: self.waits,
            inherits: self.inherits,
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
        let (nodes, leaves, capacity) = (workspace.nodes.view(), workspace.leaves(), storage.capacity);
        let (grid, templates, is_packed) = (
            storage.grid.slice_mut(),
            templates.slice_mut(),
            storage.policy.is_none() || self.identity.is_batch,
        );
        // A plain clear is the quickest way to write large upper nodes with few children.
        let upper_bytes = capacity.upper_nodes as usize * layout.upper.size as usize;
        let is_cleared =
            inheritance.is_none() && layout.is_index && upper_bytes >= (grid.len() / 2).max(8 << 20);
        // Only a first build has no inheritance, and a rebuildable grid is allocated as zeros.
        if is_cleared && storage.policy.is_none() {
            storage.grid.clear(stream)?;
        }
        let target = Target {
            grid,
            spans: storage.spans.slice_mut(),
            templates,
            layout: *layout,
            capacity,
            is_packed,
            is_cleared,
        };
        let (mut stash, mut signs) = (SliceMut::empty(), None);
        if let Some(&Inheritance { old, carry_map, keep_values }) = inheritance {
            let kept = workspace.stash.as_ref().filter(|_| keep_values);
            if self.identity.has_inside(storage) && !matches!(self.source, Source::Drawn(_)) {
                let inside = kept.map_or_else(SliceMut::empty, |kept| kept.inside.slice_mut());
                let keep = *signs.insert(KeepSigns { nodes, old, target, inside, is_writing: false });
                if keep_values {
                    stream.launch_threads(sign_words(capacity), keep)?;
                }
            }
            if let Some(map) = carry_map {
                let kernel = CarryMap { nodes, leaves, old, map: map.slice_mut() };
                stream.launch_threads(8 * capacity.leaves as usize, kernel)?;
            }
            if let Some(kept) = kept {
                stash = kept.values.slice_mut();
                let kernel = StashValues { nodes, leaves, old, stash: stash.cast() };
                stream.launch_blocks(capacity.leaves as usize, kernel)?;
            }
        }
        let items = WriteNodes::items(nodes.member_count(), capacity);
        stream.launch_blocks(items as usize, WriteNodes { nodes, leaves, target })?;
        if let Some(keep) = signs {
            stream.launch_threads(sign_words(capacity), KeepSigns { is_writing: true, ..keep })?;
        }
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
        let Some(points) = self.source.points() else { return Ok(()) };
        let (plan, volume) = (workspace.nodes.plan.slice_mut(), self.identity.view(storage));
        Ok(self
            .stream
            .launch(indices.len(), IndexPoints { plan, volume, points, indices: indices.slice_mut() })?)
    }
}
