//! Reading arrays of boxes.

use broadleaf_algorithms::{PairWriter, Staged};
use broadleaf_device::{Block, Kernel, KernelArg, Place, Slice, SliceMut, Table};

use crate::aabb::{Aabb, ExactBox};
use crate::sink::{Sink, retain};
use crate::tree::{Leaf, Source};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct BoxSource<'a> {
    pub lower: Table<'a>,
    pub upper: Table<'a>,
    pub groups: Table<'a>,
    pub count: Table<'a>,
}

impl BoxSource<'_> {
    /// `None` if it is outside `i32`, and 0 if there are no groups.
    #[inline(always)]
    pub fn group(&self, item: u32) -> Option<i32> {
        if self.groups.is_absent() { Some(0) } else { self.groups.integers::<1>(item)[0].try_into().ok() }
    }

    /// A box, or `None` if it is empty, and whether it is invalid.
    #[inline(always)]
    pub fn read(&self, item: u32) -> (Option<ExactBox>, bool) {
        let (min, max, group) = (self.lower.position(item), self.upper.position(item), self.group(item));
        let all =
            |test: fn(f64, f64) -> bool| test(min[0], max[0]) & test(min[1], max[1]) & test(min[2], max[2]);
        match group {
            Some(group)
                if all(|low, high| low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY) =>
            {
                (Some(ExactBox { min, max, group: group.into(), padding: 0 }), false)
            }
            _ => (None, group.is_none() || !all(|low, high| !low.is_nan() && !high.is_nan())),
        }
    }

    #[inline(always)]
    pub fn is_double(&self) -> bool {
        self.lower.scalar() == broadleaf_device::ScalarType::F64
            || self.upper.scalar() == broadleaf_device::ScalarType::F64
    }
}

impl Source for BoxSource<'_> {
    #[inline(always)]
    fn live(&self, _: u32) -> (u32, bool) {
        self.count.count_within(self.lower.rows())
    }

    #[inline(always)]
    fn leaf(&self, item: u32) -> (Leaf, bool) {
        match if item < self.lower.rows() { self.read(item) } else { (None, true) } {
            (Some(exact), _) => {
                let (bounds, labels) = (Aabb::round(&exact), [exact.group as i32; 2]);
                (Leaf { bounds, labels, id: item, vertices: [item; 3] }, false)
            }
            (None, is_invalid) => (Leaf::ABSENT, is_invalid),
        }
    }
}

/// Copies the boxes of a tree of `f64` boxes. One that is empty or invalid gets its corners the wrong way round.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct KeepBoxes<'a> {
    pub source: BoxSource<'a>,
    pub exact: SliceMut<'a, ExactBox>,
}

impl Kernel for KeepBoxes<'_> {
    #[inline(always)]
    fn run(&self, item: u32) {
        match self.source.read(item).0 {
            Some(exact) => self.exact.store(item, exact),
            None => self.exact.store(item, ExactBox { min: [1.0; 3], max: [0.0; 3], group: 0, padding: 0 }),
        }
    }
}

/// Stores the pairs of two trees of `f64` boxes that overlap as they were given, and not only once rounded.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ExactOverlaps<'a> {
    pub list: PairWriter<'a>,
    pub first: Slice<'a, ExactBox>,
    pub second: Slice<'a, ExactBox>,
}

impl Sink for ExactOverlaps<'_> {
    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        let kept = retain(
            block.lanes(),
            staged,
            count,
            #[inline(always)]
            |[a, b]| self.first.load(a).overlaps(&self.second.load(b)),
        );
        self.list.append(block.lanes(), staged, kept);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}

/// Replaces the codes of sorted keys with their groups, for a second and stable sort.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GroupKeys<'a> {
    pub source: BoxSource<'a>,
    pub sorted: Slice<'a, u64>,
    pub keys: SliceMut<'a, u64>,
}

impl Kernel for GroupKeys<'_> {
    #[inline(always)]
    fn run(&self, position: u32) {
        let item = self.sorted.load(position) as u32;
        let group = self.source.group(item).unwrap_or(0) as u32 ^ 1 << 31;
        self.keys.store(position, u64::from(group) << 32 | u64::from(item));
    }
}
