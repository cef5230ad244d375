//! The memory of a build.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use broadleaf_algorithms::KeySet;
use broadleaf_bvh::{Boxes, Bvh};
use broadleaf_device::{Arena, Barrier, Buffer, Element, SliceMut, Stream};
use broadleaf_geometry::Point;

use crate::Result;
use crate::build::{Draft, Leaf, Rows, Spheres, Tally};
use crate::cells::Sides;

/// A leaf's key has 24 bits for a slot.
pub(super) const MOST_LEAVES: usize = 1 << 23;

pub(super) struct DraftMemory {
    /// What is zero at the start of a build.
    keys: [Buffer<u64>; 2],
    numbers: Buffer<u32>,
    pub tally: Buffer<Tally>,
    pub barrier: Buffer<Barrier>,
    leaves: Buffer<Leaf>,
    /// These are a hundred times the rest, and are made only once the leaves are known to fit.
    values: [OnceLock<Buffer<Rows>>; 2],
    sides: OnceLock<Buffer<Sides>>,
}

impl DraftMemory {
    pub fn new(stream: &Stream, leaves: usize) -> broadleaf_algorithms::Result<Self> {
        let slots = (2 * leaves).next_power_of_two();
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                keys: [arena.take(slots)?, arena.take(slots)?],
                numbers: arena.take(slots)?,
                tally: arena.take(1)?,
                barrier: arena.take(1)?,
                leaves: arena.take(leaves)?,
                values: Default::default(),
                sides: OnceLock::new(),
            })
        })?)
    }

    pub fn capacity(&self) -> usize {
        self.leaves.len()
    }

    /// An empty draft, which has no room for values yet.
    pub fn begin(&self, stream: &Stream, half_width: f32) -> Result<Draft<'_>> {
        self.keys.iter().try_for_each(|keys| keys.clear(stream))?;
        self.numbers.clear(stream).and(self.tally.clear(stream))?;
        let [columns, set] = self.keys.each_ref().map(|keys| KeySet::over(keys.slice_mut()));
        let (numbers, leaves, tally) =
            (self.numbers.slice_mut(), self.leaves.slice_mut(), self.tally.slice_mut());
        Ok(Draft { columns, set, numbers, leaves, values: SliceMut::empty(), tally, half_width })
    }

    fn made<'a, T: Element>(
        &self,
        stream: &Stream,
        items: &'a OnceLock<Buffer<T>>,
    ) -> Result<SliceMut<'a, T>> {
        Ok(stream.on_first_use(items, |stream| Buffer::for_overwrite(stream, self.capacity()))?.slice_mut())
    }

    /// One of the two sets of values that stages go back and forth between.
    pub fn values(&self, stream: &Stream, which: usize) -> Result<SliceMut<'_, Rows>> {
        self.made(stream, &self.values[which])
    }

    pub fn sides(&self, stream: &Stream) -> Result<SliceMut<'_, Sides>> {
        self.made(stream, &self.sides)
    }
}

/// The balls of particles, and a tree over them.
pub(super) struct SphereMemory {
    corners: [Buffer<Point>; 2],
    members: Buffer<i32>,
    tree: Mutex<Bvh>,
    is_batch: bool,
}

impl SphereMemory {
    pub fn new(stream: &Stream, capacity: usize, is_batch: bool) -> broadleaf_algorithms::Result<Self> {
        let (corners, members) = (
            [Buffer::zeros(stream, capacity)?, Buffer::zeros(stream, capacity)?],
            Buffer::zeros(stream, capacity)?,
        );
        let (first, member) = (corners[0].range(0..1)?, members.range(0..1)?);
        let boxes = Boxes::new(&first, &first);
        let tree =
            Bvh::with_capacity(stream, if is_batch { boxes.groups(&member) } else { boxes }, capacity)?;
        Ok(Self { corners, members, tree: Mutex::new(tree), is_batch })
    }

    pub fn spheres(&self, count: usize) -> Spheres<'_> {
        let [lower, upper] = self.corners.each_ref().map(|corners| corners.slice_mut().range(0..count));
        Spheres { lower, upper, members: self.members.slice_mut().range(0..count) }
    }

    pub fn build_tree(&self, stream: &Stream, count: usize, waits: bool) -> Result<MutexGuard<'_, Bvh>> {
        let (lower, upper, members) = (
            self.corners[0].range(0..count)?,
            self.corners[1].range(0..count)?,
            self.members.range(0..count)?,
        );
        let boxes = Boxes::new(&lower, &upper);
        let rebuild = if waits { Bvh::rebuild } else { Bvh::rebuild_without_waiting };
        let mut tree = self.tree.lock().unwrap_or_else(PoisonError::into_inner);
        rebuild(&mut tree, stream, if self.is_batch { boxes.groups(&members) } else { boxes })?;
        Ok(tree)
    }
}
