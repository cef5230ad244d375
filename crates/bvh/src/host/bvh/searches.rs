//! What can be asked of a tree over boxes.

use std::mem::offset_of;

use broadleaf_algorithms::PairWriter;
use broadleaf_device::{Declared, Input, ScalarType, Sorter, Stream, Table};

use super::Bvh;
use crate::aabb::ExactBox;
use crate::boxes::{BoxSource, ExactOverlaps};
use crate::queries::{Entered, Overlapping, QueryEach, Question};
use crate::tree::{Everything, FULL_GPU, Join, Labels, MOST_BLOCKS, Tree, WIDTH};
use crate::{Boxes, PairList, Rays, Result};

/// From this many query boxes on, a GPU is quicker to build a tree over them and search a packet of them at a time.
const MANY_QUERIES: usize = 1 << 17;

impl Bvh {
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
        let sources = [&self.trees.monitor, &other.trees.monitor];
        let _alone = sources[0].memory().exclusively_with(sources[1].memory());
        pairs.fill(stream, &sources, self.capacity().max(other.capacity()), |list| {
            match (self.is_double(), other.is_double()) {
                (false, false) | (true, true) => {
                    self.search_alike(stream, other, other.trees.tree(0), is_self, list)
                }
                // Only the `f64` tree has its boxes by index, so they are the queries.
                (is_double, _) => {
                    let [queries, targets] = if is_double { [self, other] } else { [other, self] };
                    let question = Overlapping { is_reversed: !is_double };
                    targets.launch_queries::<_, false>(stream, queries.as_queries()?, question, list)
                }
            }
        })
    }

    /// Searches `targets`, which is the tree of another of the same precision.
    fn search_alike(
        &self,
        stream: &Stream,
        other: &Bvh,
        targets: Tree<'_>,
        is_self: bool,
        list: PairWriter<'_>,
    ) -> Result<()> {
        let join = Join { is_self, excludes_shared_vertices: false, has_faces: false, only_loose: false };
        if !self.is_double() {
            return self.trees.search(stream, 0, targets, join, Everything { list });
        }
        let (first, second) = (self.exact.slice(), other.exact.slice());
        self.trees.search(stream, 0, targets, join, ExactOverlaps { list, first, second })
    }

    /// The exact boxes as an input.
    fn as_queries(&self) -> Result<BoxSource<'_>> {
        let (bytes, strides) = (self.exact.slice().cast(), [size_of::<ExactBox>() as isize, 8]);
        let field = |scalar, offset, columns| {
            Table::strided(bytes, scalar, offset, [self.capacity(), columns], strides)
        };
        Ok(BoxSource {
            lower: field(ScalarType::F64, offset_of!(ExactBox, min), 3)?,
            upper: field(ScalarType::F64, offset_of!(ExactBox, max), 3)?,
            groups: field(ScalarType::I64, offset_of!(ExactBox, group), 1)?,
            count: Input::from(&self.trees.order.live).table()?,
        })
    }

    /// Finds each query, which comes first, with each box that it overlaps. Queries without groups see every group.
    /// One with a NaN is an error, or in a graph is skipped and shows in the list's status.
    pub fn query_boxes(&self, stream: &Stream, queries: Boxes<'_>, pairs: &mut PairList) -> Result<()> {
        let queries = queries.resolve(stream)?;
        let rows = queries.lower.rows() as usize;
        self.query(stream, &queries, pairs, |list| {
            if !(MANY_QUERIES..=Sorter::LIMIT).contains(&rows) || queries.is_double() != self.is_double() {
                let question = Overlapping { is_reversed: false };
                return match self.is_double() {
                    true => self.launch_queries::<_, true>(stream, queries, question, list),
                    false => self.launch_queries::<_, false>(stream, queries, question, list),
                };
            }
            let own = self
                .query_tree
                .with_room(stream, [rows, Sorter::LIMIT], |stream, room| self.resized(stream, room))?;
            let mut targets = self.trees.tree(0);
            if queries.groups.is_absent() {
                targets.forest.labels = Labels::NONE;
            }
            own.sort(stream, queries, Some(*list.status()))?;
            own.fit(stream, queries, Some(*list.status()))?;
            own.search_alike(stream, self, targets, false, list)
        })
    }

    /// Finds each ray, which comes first, with each box that it enters. One that is not finite is treated as a query
    /// box with a NaN is.
    pub fn query_rays(&self, stream: &Stream, rays: Rays<'_>, pairs: &mut PairList) -> Result<()> {
        let (queries, length) = (rays.resolve(stream)?, rays.length);
        self.query(stream, &queries, pairs, |list| {
            if queries.is_double() || self.is_double() {
                return self.launch_queries::<_, true>(stream, queries, Entered { length }, list);
            }
            // Rounding up loses no hit.
            let length =
                if f64::from(length as f32) < length { (length as f32).next_up() } else { length as f32 };
            self.launch_queries::<_, false>(stream, queries, Entered { length }, list)
        })
    }

    /// Checks the queries, and fills `pairs` by a search for them.
    fn query(
        &self,
        stream: &Stream,
        queries: &BoxSource<'_>,
        pairs: &mut PairList,
        search: impl Fn(PairWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        self.expect_like(stream, queries.lower.columns(), self.has_groups() || !queries.groups.is_absent())?;
        let (_alone, bound) = (self.trees.exclusively(), self.capacity().max(queries.lower.rows() as usize));
        pairs.fill(stream, &[&self.trees.monitor], bound, search)
    }

    fn launch_queries<Q: Question, const MEETS_ORIGINS: bool>(
        &self,
        stream: &Stream,
        queries: BoxSource<'_>,
        question: Q,
        list: PairWriter<'_>,
    ) -> Result<()>
    where
        for<'a> QueryEach<'a, Q, MEETS_ORIGINS>: Declared,
    {
        // Few queries make short runs, so that they fill the device.
        let rows = queries.lower.rows() as usize;
        let run = (rows / FULL_GPU).clamp(1, WIDTH as usize);
        let kernel =
            QueryEach::<Q, MEETS_ORIGINS> { tree: self.view(), queries, list, question, run: run as u32 };
        Ok(stream.launch_blocks(rows.div_ceil(run).min(MOST_BLOCKS), kernel)?)
    }
}
