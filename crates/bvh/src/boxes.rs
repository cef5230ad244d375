//! Reading arrays of boxes.

use broadleaf_algorithms::{PairWriter, Staged};
use broadleaf_device::{Block, Kernel, KernelArg, Place, ScalarType, Slice, SliceMut, Table};

use crate::aabb::{Aabb, ExactBox};
use crate::tree::{Leaf, Sink, Source, signed_group_key};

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
        self.lower.scalar() == ScalarType::F64 || self.upper.scalar() == ScalarType::F64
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
                let (bounds, labels) = (Aabb::round(exact.corners()), [exact.group as i32; 2]);
                (Leaf { bounds, labels, id: item, vertices: [item; 3] }, false)
            }
            (None, is_invalid) => (Leaf::ABSENT, is_invalid),
        }
    }

    #[inline(always)]
    fn corners(&self, item: u32) -> [[f64; 3]; 2] {
        // A graph may refit from fewer rows than a later rebuild has sorted.
        if item >= self.lower.rows() {
            return [[f64::NAN; 3]; 2];
        }
        [self.lower.position(item), self.upper.position(item)]
    }

    #[inline(always)]
    fn group_key(&self, item: u32) -> u32 {
        signed_group_key(self.group(item).unwrap_or(0))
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
    const MARKS_DEPTH: bool = true;

    #[inline(always)]
    fn take(&self, block: Block, staged: Place<'_, Staged>, count: u32) {
        let kept = Self::retain(
            block,
            staged,
            count,
            #[inline(always)]
            |[a, b], is_deep| is_deep || self.first.load(a).overlaps(&self.second.load(b)),
        );
        self.list.append(block.lanes(), staged, kept);
    }

    #[inline(always)]
    fn finish(&self) {
        self.list.finish();
    }
}
