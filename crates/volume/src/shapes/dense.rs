//! A box of voxels in each member, or those of it that a dense mask names.

use broadleaf_device::{KernelArg, Table};

use super::{LeafSink, Region, Shape, retain};
use crate::BoundingBox;

/// Its items are each member's leaves of the box.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Dense<'a> {
    /// Absent, or one entry for each member, x, y and z, with z changing fastest.
    pub mask: Table<'a>,
    pub bounds: BoundingBox,
    pub members: u32,
}

impl Shape for Dense<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        let region = Region::of(self.bounds);
        if self.bounds.is_empty() { 0 } else { region.leaves().count().saturating_mul(self.members) }
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, _: u32, _: u32) {
        let region @ Region { min, max } = Region::of(self.bounds);
        let leaves = region.leaves();
        let (member, leaf) = (item / leaves.count().max(1), leaves.at(item % leaves.count().max(1)));
        sink.leaf(
            member,
            leaf,
            #[inline(always)]
            |x| {
                let inside = region.plane(leaf, x);
                if self.mask.is_absent() {
                    return inside;
                }
                retain(
                    inside,
                    #[inline(always)]
                    |bit| {
                        let next = |entry: i64, axis: usize, local: u32| {
                            entry * (max[axis] - min[axis] + 1) + 8 * leaf[axis] + i64::from(local)
                                - min[axis]
                        };
                        self.mask
                            .integers(next(next(next(member.into(), 0, x), 1, bit / 8), 2, bit % 8) as u32)
                            != [0]
                    },
                )
            },
        );
    }
}
