//! The owner of a tree over boxes.

use std::fmt;
use std::iter::once;

use broadleaf_algorithms::{Kept, Reporter, Room, Subject, require};
use broadleaf_device::{Buffer, Device, Sorter, Stream};

use crate::aabb::ExactBox;
use crate::boxes::{BoxSource, KeepBoxes};
use crate::tree::{Labels, Trees};
use crate::{Boxes, BuildStatus, BvhView, Result};

mod searches;

const BOX: Subject = Subject { item: "box", fault: "has a NaN, or a group outside i32" };

/// A box's lowest and highest corner, and its group.
type StoredBox = ([[f64; 3]; 2], i32);

/// A bounding volume hierarchy over boxes in 2D or 3D. Rebuilds, refits and searches are capturable.
///
/// A direct build waits, and fails if a box has a NaN. In a graph such a box is skipped, and shows in the
/// [`status`](Self::status). Either way the tree then holds the other boxes.
///
/// The nodes are `f32`, rounded outward. A tree that is given `f64` boxes keeps them too, and tests its leaves by them.
pub struct Bvh {
    trees: Trees,
    /// See [`BvhView::exact`].
    exact: Buffer<ExactBox>,
    dimension: u32,
    /// The rows of the last rebuild, which a refit must have too.
    rows: u32,
    /// The memory of the tree over the last large array of query boxes.
    query_tree: Kept<Bvh>,
}

impl Bvh {
    /// The kernels of a build. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "BoxKeys SortCrowdedBoxes KeepBoxes FitBoxes";

    /// Builds a tree with room for these boxes. Whether it has groups, and its dimension, are then fixed.
    pub fn new(stream: &Stream, boxes: Boxes<'_>) -> Result<Self> {
        Self::with_capacity(stream, boxes, 0)
    }

    /// [`new`](Self::new), with room for at least `capacity` boxes.
    pub fn with_capacity(stream: &Stream, boxes: Boxes<'_>, capacity: usize) -> Result<Self> {
        stream.refuse_capture("creating a tree")?;
        stream.expect_kernels(&[Self::KERNELS, Sorter::KERNELS]);
        let source = boxes.resolve(stream)?;
        let (capacity, dimension) = (capacity.max(source.lower.rows() as usize), source.lower.columns());
        let (are_groups, is_double) = (!source.groups.is_absent(), source.is_double());
        let mut bvh = Self::empty(stream, capacity, dimension, are_groups, is_double)?;
        bvh.build(stream, source, true)?;
        Ok(bvh)
    }

    fn empty(
        stream: &Stream,
        capacity: usize,
        dimension: u32,
        are_groups: bool,
        is_double: bool,
    ) -> Result<Self> {
        let labels = Labels { are_groups, ..Labels::NONE };
        let group_bytes = if are_groups { size_of::<i32>() } else { 0 };
        Ok(Self {
            trees: Trees::new(stream, once(0..capacity), labels, group_bytes, is_double, BOX)?,
            exact: Buffer::zeros(stream, if is_double { capacity.max(1) } else { 0 })?,
            dimension,
            rows: 0,
            query_tree: Kept::default(),
        })
    }

    fn room(&self, stream: &Stream) -> Result<Room> {
        let is_held = self.trees.nodes.is_held() || stream.is_capturing()?;
        Ok(Room { capacity: self.capacity(), limit: Sorter::LIMIT, is_fixed: false, is_held })
    }

    fn resized(&self, stream: &Stream, capacity: usize) -> Result<Self> {
        Self::empty(stream, capacity, self.dimension, self.has_groups(), self.is_double())
    }

    /// Takes the memory of another tree, and keeps its own status.
    fn move_to(&mut self, stream: &Stream, mut other: Self) -> Result<()> {
        self.trees.monitor.leave(stream, &self.trees.nodes)?;
        other.trees.monitor = self.trees.monitor.clone();
        (self.trees, self.exact) = (other.trees, other.exact);
        Ok(())
    }

    /// Moves the tree, boxes and all, to memory for `capacity` boxes. Not capturable. Graphs that were captured before
    /// are stale.
    pub fn reserve(&mut self, stream: &Stream, capacity: usize) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let stored = self.stored(stream)?;
        self.room(stream)?.expect_reservable("boxes", stored.len().max(self.rows as usize), capacity)?;
        let nothing = ([[1.0; 3], [0.0; 3]], 0);
        let (corners, groups): (Vec<_>, Vec<_>) =
            stored.iter().map(|stored| stored.unwrap_or(nothing)).unzip();
        let [lower, upper] =
            [0, 1].map(|side| corners.iter().map(|corners| corners[side]).collect::<Vec<_>>());
        let (boxes, mut moved) = (Boxes::new(&lower, &upper), self.resized(stream, capacity)?);
        let boxes = if self.has_groups() { boxes.groups(&groups) } else { boxes };
        moved.build(stream, boxes.resolve(stream)?, true)?;
        self.move_to(stream, moved)
    }

    /// Replaces the boxes, in place. A direct call grows the tree if it must, unless a graph relies on it.
    pub fn rebuild(&mut self, stream: &Stream, boxes: Boxes<'_>) -> Result<()> {
        self.replace(stream, boxes, true)
    }

    /// [`rebuild`](Self::rebuild) that reports invalid boxes as a replay does.
    pub fn rebuild_without_waiting(&mut self, stream: &Stream, boxes: Boxes<'_>) -> Result<()> {
        self.replace(stream, boxes, false)
    }

    fn replace(&mut self, stream: &Stream, boxes: Boxes<'_>, may_wait: bool) -> Result<()> {
        let source = self.own_boxes(stream, &boxes)?;
        if let Some(capacity) = self.room(stream)?.growth_for("boxes", source.lower.rows().into())? {
            self.move_to(stream, self.resized(stream, capacity)?)?;
        }
        self.build(stream, source, may_wait)
    }

    fn build(&mut self, stream: &Stream, source: BoxSource<'_>, may_wait: bool) -> Result<()> {
        let _alone = self.trees.exclusively();
        self.sort(stream, source, None)?;
        self.rows = source.lower.rows();
        self.fit(stream, source, None)?;
        Ok(self.trees.monitor.settle(stream, may_wait)?)
    }

    fn sort(&self, stream: &Stream, source: BoxSource<'_>, search: Option<Reporter<'_>>) -> Result<()> {
        self.trees.sort(stream, source, self.dimension == 2, search)
    }

    /// Moves the boxes of the last rebuild, and keeps their order. The answers are as exact as after a
    /// rebuild, but come more slowly once the boxes have moved far.
    pub fn refit(&mut self, stream: &Stream, boxes: Boxes<'_>) -> Result<()> {
        let source = self.own_boxes(stream, &boxes)?;
        let rows = source.lower.rows();
        require!(rows == self.rows, "a refit needs the {} boxes of the last rebuild, not {rows}", self.rows);
        require!(source.count.is_absent(), "a refit keeps the count of the last rebuild, and takes none");
        let _alone = self.trees.exclusively();
        self.fit(stream, source, None)?;
        Ok(self.trees.monitor.settle(stream, true)?)
    }

    fn fit(&self, stream: &Stream, source: BoxSource<'_>, search: Option<Reporter<'_>>) -> Result<()> {
        if self.is_double() {
            stream
                .launch(source.lower.rows() as usize, KeepBoxes { source, exact: self.exact.slice_mut() })?;
        }
        self.trees.fit(stream, source, search)
    }

    fn own_boxes<'a>(&mut self, stream: &Stream, boxes: &'a Boxes<'_>) -> Result<BoxSource<'a>> {
        let source = boxes.resolve(stream)?;
        self.expect_like(stream, source.lower.columns(), !source.groups.is_absent())?;
        if source.is_double() && !self.is_double() && source.lower.rows() > 0 {
            require!(
                !self.room(stream)?.is_held,
                "a graph relies on the tree holding f32 boxes, so f64 boxes would be rounded; make it from f64 boxes"
            );
            self.exact = Buffer::zeros(stream, self.capacity().max(1))?;
            (self.trees.has_origins, self.query_tree) = (true, Kept::default());
        }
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

    /// A view for kernels. That of a CPU tree also answers on the host.
    pub fn view(&self) -> BvhView<'_> {
        BvhView { tree: self.trees.tree(0), exact: self.exact.slice() }
    }

    /// Whether it has been given `f64` boxes, and so keeps them.
    pub fn is_double(&self) -> bool {
        !self.exact.is_empty()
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
        let rounded = |(corners, group): StoredBox| (crate::Aabb::round(corners), group);
        Ok(self.exact_boxes(stream)?.into_iter().map(|stored| stored.map(rounded)).collect())
    }

    /// [`boxes`](Self::boxes) with the lowest and the highest corner as they were given.
    #[doc(hidden)]
    pub fn exact_boxes(&self, stream: &Stream) -> Result<Vec<Option<StoredBox>>> {
        self.trees.monitor.check_input(stream)?;
        self.stored(stream)
    }

    fn stored(&self, stream: &Stream) -> Result<Vec<Option<StoredBox>>> {
        let exact = self.exact.to_vec(stream)?;
        let live = self.trees.stored_shapes.get(stream, 0)?.live as usize;
        let (nodes, items) = (self.trees.nodes.to_vec(stream)?, self.trees.items.to_vec(stream)?);
        let mut boxes = vec![None; live];
        for (packet, lane) in (0..live).map(|position| (position / 32, position % 32)) {
            let [x, y, z, far_x, far_y, far_z] = nodes[packet].bounds.map(|row| f64::from(row.0[lane]));
            if !x.is_nan() {
                let index = items[packet].ids.0[lane] as usize;
                let corners = exact.get(index).map_or([[x, y, z], [far_x, far_y, far_z]], ExactBox::corners);
                boxes[index] = Some((corners, nodes[packet].labels[0].0[lane]));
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
        Ok(self.trees.monitor.reset(stream)?)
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
