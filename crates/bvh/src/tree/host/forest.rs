//! The memory of trees that are built together, and the launches that build and search them.

use std::ops::Range;

use broadleaf_algorithms::{Flags, Monitor, Reporter, Subject};
use broadleaf_device::{Arena, Buffer, Declares, Stream};

use super::order::CurveOrder;
use crate::Result;
use crate::tree::pairs::Deferred;
use crate::tree::*;

/// About the blocks that a large GPU runs at once.
pub const FULL_GPU: usize = 1 << 12;
/// No search has more blocks than this, which is more than any GPU runs at once.
pub const MOST_BLOCKS: usize = 1 << 13;

/// The inputs that builds have skipped: vertices that are not finite, or boxes with a NaN or with a group
/// outside `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildStatus {
    /// How many the last build skipped.
    pub skipped: u32,
    /// The lowest index among those.
    pub first_skipped: Option<u32>,
    /// Whether any build skipped one, or had a count outside its array, since the status was reset.
    pub ever_skipped: bool,
    /// Whether another library has since replayed a graph that was captured before [`Bvh::reserve`](crate::Bvh::reserve).
    pub ever_stale: bool,
}

/// Trees that are built together over one source.
#[allow(missing_docs, reason = "the types say what the fields are")]
pub struct Trees {
    pub shapes: Vec<Shape>,
    pub labels: Labels,
    pub monitor: Monitor,
    arrivals: Buffer<u32>,
    pub nodes: Buffer<Node>,
    pub items: Buffer<Items>,
    pub stored_shapes: Buffer<Shape>,
    pub order: CurveOrder,
    /// See [`Forest::has_origins`]. Once it is set it must stay so.
    pub has_origins: bool,
    backlog: Buffer<Deferred>,
    pub counters: Buffer<Counters>,
}

#[allow(missing_docs, reason = "the accessors' names say what they give")]
impl Trees {
    /// One tree over each range of a source's items, whose groups' keys have so many bytes, or none. Errors name an invalid
    /// item as `subject` does.
    pub fn new(
        stream: &Stream,
        ranges: impl IntoIterator<Item = Range<usize>>,
        labels: Labels,
        group_bytes: usize,
        has_origins: bool,
        subject: Subject,
    ) -> Result<Self> {
        stream.refuse_capture("creating a tree")?;
        let ranges = Vec::from_iter(ranges);
        let order = CurveOrder::new(stream, ranges.iter().map(Range::len).sum(), group_bytes)?;
        let (mut shapes, mut next) = (Vec::new(), Shape::default());
        for range in ranges {
            let capacity = range.len() as u32;
            let top = (1..).find(|&level| Shape::nodes_over(capacity, level) == 1).unwrap_or(1);
            let shape = Shape { capacity, top, first_item: range.start as u32, ..next };
            (next.first_key, next.first_node) = (shape.first_key + capacity, shape.node(top + 1, 0));
            next.first_packet += Shape::nodes_over(capacity, 0);
            shapes.push(shape);
        }
        let (nodes, packets) = (next.first_node as usize, next.first_packet as usize);
        let (stored_shapes, arrivals, counters, backlog, nodes, items) = Arena::zeroed(stream, |arena| {
            let (shapes, arrivals, counters) = (arena.take(shapes.len())?, arena.take(1)?, arena.take(1)?);
            let backlog = arena.take((2 * FULL_GPU).max(packets))?;
            Ok((shapes, arrivals, counters, backlog, arena.take(nodes)?, arena.take(packets)?))
        })?;
        stored_shapes.write(stream, &shapes)?;
        let monitor = Monitor::new(stream, subject)?;
        Ok(Self {
            shapes,
            labels,
            monitor,
            arrivals,
            nodes,
            items,
            stored_shapes,
            order,
            has_origins,
            backlog,
            counters,
        })
    }

    pub fn capacity(&self) -> usize {
        self.order.sorted.len()
    }

    /// For each build and each search, whose launches share scratch.
    pub fn exclusively(&self) -> impl Sized {
        self.monitor.memory().exclusively()
    }

    fn forest(&self) -> Forest<'_> {
        let (nodes, items, shapes) =
            (self.nodes.slice_mut(), self.items.slice_mut(), self.stored_shapes.slice_mut());
        Forest { nodes, items, shapes, labels: self.labels, has_origins: self.has_origins }
    }

    #[doc(hidden)]
    pub fn tree(&self, index: usize) -> Tree<'_> {
        Tree { forest: self.forest(), index: index as u32, shape: self.shapes[index] }
    }

    /// Puts the leaves in Hilbert order. A tree over queries reports to their `search`, and not to its own status.
    pub fn sort<'a, S>(
        &'a self,
        stream: &Stream,
        source: S,
        is_flat: bool,
        search: Option<Reporter<'a>>,
    ) -> Result<()>
    where
        S: Source + Declares<CurveKeys<'a, S>> + Declares<SortCrowded<'a, S>> + Declares<GroupKeys<'a, S>>,
    {
        let status = search.unwrap_or(self.monitor.reporter());
        self.order.sort(stream, source, self.stored_shapes.slice_mut(), is_flat, status)
    }

    /// Fills in the nodes over the sorted leaves, and publishes the status.
    pub fn fit<'a, S>(&'a self, stream: &Stream, source: S, search: Option<Reporter<'a>>) -> Result<()>
    where
        S: Source + Declares<FitNodes<'a, S>>,
    {
        let items = self.shapes.iter().map(|shape| Shape::nodes_over(shape.capacity, 1) as usize).sum();
        let (order, live, arrivals) =
            (self.order.sorted.slice(), self.order.live.slice(), self.arrivals.slice_mut());
        let (status, ends_run) = (search.unwrap_or(self.monitor.reporter()), search.is_none());
        let kernel = FitNodes { source, forest: self.forest(), order, live, arrivals, status, ends_run };
        Ok(stream.launch_blocks(items, kernel)?)
    }

    /// Gives `sink` the overlapping pairs of a tree of this forest and a tree of any.
    pub fn search<'a, S>(
        &'a self,
        stream: &Stream,
        tree: usize,
        targets: Tree<'a>,
        join: Join,
        sink: S,
    ) -> Result<()>
    where
        S: Sink + Declares<TreePairs<'a, S>>,
    {
        let (queries, is_cuda) = (self.tree(tree), stream.device().is_cuda());
        let packets = Shape::nodes_over(queries.shape.capacity, 0) as usize;
        let scale = 1 + usize::from(S::IS_QUICK);
        let slice_bits = if is_cuda { (scale * FULL_GPU / packets).clamp(1, 32).ilog2() } else { 0 };
        // The more queries each block has, the longer one may take without being left running alone.
        let budget = if is_cuda { 256 * (scale * packets.div_ceil(FULL_GPU)) as u32 } else { 1 << 16 };
        let (backlog, counters) = (self.backlog.slice_mut(), self.counters.slice_mut());
        let launch = |blocks: usize, is_second: bool| {
            let kernel =
                TreePairs { queries, targets, backlog, counters, sink, slice_bits, budget, join, is_second };
            stream.launch_blocks(blocks.min(MOST_BLOCKS), kernel)
        };
        launch(packets << slice_bits, false)?;
        let target_packets = Shape::nodes_over(targets.shape.capacity, 0) as usize;
        Ok(launch(if is_cuda { packets * target_packets } else { target_packets }, true)?)
    }

    pub fn status(&self, stream: &Stream) -> Result<BuildStatus> {
        let record = self.monitor.read(stream)?;
        Ok(BuildStatus {
            skipped: record.skipped.count,
            first_skipped: record.skipped.first(),
            ever_skipped: record.sticky.intersects(Flags::INVALID_INPUT),
            ever_stale: record.sticky.intersects(Flags::STALE),
        })
    }
}
