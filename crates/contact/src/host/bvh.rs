//! The owner of a tree over boxes.

use std::fmt;

use broadleaf_device::{BlockKernel, Device, Stream};
use broadleaf_pairs::require;

use super::forest::Trees;
use super::inputs::Staging;
use crate::boxes::{BoxSource, QueryEach};
use crate::sink::Everything;
use crate::tree::{Join, Labels};
use crate::{Boxes, BuildStatus, BvhView, Error, PairList, Rays, Result};

/// A bounding volume hierarchy over boxes in 2D or 3D. Rebuilds, refits and searches are capturable.
///
/// A direct build waits, and fails if a box has a NaN. In a graph such a box is skipped, and shows in the
/// [`status`](Self::status). Either way the tree then holds the other boxes.
pub struct Bvh {
    trees: Trees,
    dimension: u32,
    /// The rows of the last rebuild, which a refit must have too.
    rows: u32,
}

impl Bvh {
    /// Builds a tree with room for these boxes. Whether it has groups, and its dimension, are then fixed.
    pub fn new(stream: &Stream, boxes: Boxes<'_>) -> Result<Self> {
        Self::with_capacity(stream, boxes, 0)
    }

    /// [`new`](Self::new), with room for at least `capacity` boxes.
    pub fn with_capacity(stream: &Stream, boxes: Boxes<'_>, capacity: usize) -> Result<Self> {
        let mut staging = Staging::default();
        let source = boxes.resolve(stream, &mut staging)?;
        let (rows, labels) =
            (source.lower.rows(), Labels { are_groups: !source.groups.is_absent(), are_exclusive: false });
        let trees = Trees::new(stream, std::slice::from_ref(&(0..capacity.max(rows as usize))), labels)?;
        let mut bvh = Self { trees, dimension: source.lower.columns(), rows };
        bvh.build(stream, source)?;
        Ok(bvh)
    }

    /// Replaces the boxes, in place. A direct call grows the tree if it must, unless a graph relies on it.
    pub fn rebuild(&mut self, stream: &Stream, boxes: Boxes<'_>) -> Result<()> {
        let mut staging = Staging::default();
        let source = self.own_boxes(stream, &boxes, &mut staging)?;
        let (rows, capacity) = (source.lower.rows() as usize, self.capacity());
        if rows > capacity {
            if stream.is_capturing()? || self.trees.nodes.is_held() {
                let reason = "a tree does not grow in or under a graph; make one with more capacity";
                return Err(Error::Overflow { what: "boxes", needed: rows as u64, capacity, reason });
            }
            let larger = Trees::new(
                stream,
                std::slice::from_ref(&(0..rows.max(capacity + capacity / 2))),
                self.trees.labels,
            )?;
            larger.state.copy_from(stream, &self.trees.state)?;
            self.trees = larger;
        }
        self.build(stream, source)
    }

    fn build(&mut self, stream: &Stream, source: BoxSource<'_>) -> Result<()> {
        let _alone = self.trees.exclusively();
        self.trees.sort(stream, source, self.dimension == 2)?;
        if self.has_groups() {
            self.trees.sort_groups(stream, source)?;
        }
        self.rows = source.lower.rows();
        self.fit(stream, source)
    }

    /// Moves the boxes of the last rebuild, and keeps their order. The answers are as exact as after a
    /// rebuild, but come more slowly once the boxes have moved far.
    pub fn refit(&mut self, stream: &Stream, boxes: Boxes<'_>) -> Result<()> {
        let mut staging = Staging::default();
        let source = self.own_boxes(stream, &boxes, &mut staging)?;
        let rows = source.lower.rows();
        require!(rows == self.rows, "a refit needs the {} boxes of the last rebuild, not {rows}", self.rows);
        require!(source.count.is_absent(), "a refit keeps the count of the last rebuild, and takes none");
        let _alone = self.trees.exclusively();
        self.fit(stream, source)
    }

    fn fit(&self, stream: &Stream, source: BoxSource<'_>) -> Result<()> {
        self.trees.fit(stream, source)?;
        self.trees.refuse_skipped(stream, "box", "has a NaN, or a group outside i32")
    }

    fn own_boxes<'a>(
        &self,
        stream: &Stream,
        boxes: &Boxes<'a>,
        staging: &'a mut Staging,
    ) -> Result<BoxSource<'a>> {
        let source = boxes.resolve(stream, staging)?;
        self.expect_like(stream, source.lower.columns(), !source.groups.is_absent())?;
        Ok(source)
    }

    fn expect_like(&self, stream: &Stream, dimension: u32, has_groups: bool) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        require!(
            dimension == self.dimension,
            "the tree is {}D, and the input is {dimension}D",
            self.dimension
        );
        require!(has_groups == self.has_groups(), "the tree and its input must both have groups, or neither");
        Ok(())
    }

    /// Finds each pair of overlapping boxes once, the lower index first.
    pub fn self_pairs(&self, stream: &Stream, pairs: &mut PairList) -> Result<()> {
        self.join(stream, self, true, pairs)
    }

    /// Finds each overlap of a box of this tree, which comes first, and a box of `other`.
    pub fn pairs_with(&self, stream: &Stream, other: &Bvh, pairs: &mut PairList) -> Result<()> {
        self.join(stream, other, false, pairs)
    }

    fn join(&self, stream: &Stream, other: &Bvh, is_self: bool, pairs: &mut PairList) -> Result<()> {
        self.expect_like(stream, other.dimension, other.has_groups())?;
        let _alone = self.trees.state.exclusively_with(&other.trees.state);
        let join = Join { is_self, excludes_shared_vertices: false, has_faces: false, only_loose: false };
        pairs.fill(stream, self.capacity().max(other.capacity()), |list| {
            self.trees.search(stream, 0, other.trees.tree(0), join, Everything { list })
        })
    }

    /// Finds each query, which comes first, with each box that it overlaps. Queries without groups see
    /// every group, and one with a NaN finds nothing.
    pub fn query_boxes(&self, stream: &Stream, queries: Boxes<'_>, pairs: &mut PairList) -> Result<()> {
        self.query(stream, queries.resolve(stream, &mut Staging::default())?, None, pairs)
    }

    /// Finds each ray, which comes first, with each box that it enters.
    pub fn query_rays(&self, stream: &Stream, rays: Rays<'_>, pairs: &mut PairList) -> Result<()> {
        self.query(stream, rays.resolve(stream, &mut Staging::default())?, Some(rays.length), pairs)
    }

    fn query(
        &self,
        stream: &Stream,
        queries: BoxSource<'_>,
        ray_length: Option<f32>,
        pairs: &mut PairList,
    ) -> Result<()> {
        self.expect_like(stream, queries.lower.columns(), self.has_groups() || !queries.groups.is_absent())?;
        let _alone = self.trees.exclusively();
        let (rows, are_rays) = (queries.lower.rows() as usize, ray_length.is_some());
        pairs.fill(stream, self.capacity().max(rows), |list| {
            let kernel = QueryEach {
                tree: self.view(),
                queries,
                list,
                ray_length: ray_length.unwrap_or(0.0),
                are_rays,
            };
            Ok(stream.launch_blocks(rows.div_ceil(QueryEach::THREADS as usize), kernel)?)
        })
    }

    /// A view for kernels. That of a CPU tree also answers on the host.
    pub fn view(&self) -> BvhView<'_> {
        BvhView { tree: self.trees.tree(0) }
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.trees.nodes.device()
    }

    /// 2 or 3.
    pub fn dimension(&self) -> u32 {
        self.dimension
    }

    /// Whether its boxes have groups.
    pub fn has_groups(&self) -> bool {
        self.trees.labels.are_groups
    }

    /// The boxes that it has room for.
    pub fn capacity(&self) -> usize {
        self.trees.capacity()
    }

    /// Waits, and gives the boxes that it holds, by index: their `f32` bounds and their groups, 0 without
    /// any. An empty or skipped box is `None`.
    pub fn boxes(&self, stream: &Stream) -> Result<Vec<Option<(crate::Aabb, i32)>>> {
        let live = self.trees.stored_shapes.get(stream, 0)?.live as usize;
        let (nodes, items) = (self.trees.nodes.to_vec(stream)?, self.trees.items.to_vec(stream)?);
        let mut boxes = vec![None; live];
        for (tile, lane) in (0..live).map(|position| (position / 32, position % 32)) {
            let [x, y, z, far_x, far_y, far_z] = nodes[tile].bounds.map(|row| row.0[lane]);
            if !x.is_nan() {
                let bounds = crate::Aabb { min: [x, y, z], max: [far_x, far_y, far_z] };
                boxes[items[tile].ids.0[lane] as usize] = Some((bounds, nodes[tile].labels[0].0[lane]));
            }
        }
        Ok(boxes)
    }

    /// Waits, and says which boxes were skipped.
    pub fn status(&self, stream: &Stream) -> Result<BuildStatus> {
        self.trees.status(stream)
    }

    /// Clears what the status keeps of earlier builds.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        self.trees.reset_status(stream)
    }

    /// Waits, and checks that every parent is exactly the union of its children.
    pub fn validate(&self, stream: &Stream) -> Result<()> {
        self.trees.validate(stream)
    }
}

impl fmt::Debug for Bvh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bvh({}D, room for {} boxes on {})", self.dimension, self.capacity(), self.device())
    }
}
