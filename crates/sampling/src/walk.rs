//! Visiting every live voxel of a batch in one launch.

use broadleaf_device::{Block, KernelArg};
use broadleaf_volume::{BatchView, Coord};

use crate::access::Member;

/// How finely leaves are cut into work items.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Walk {
    /// An item is a row of 8 voxels, and not a plane of 64.
    pub by_rows: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Voxel {
    pub coord: Coord,
    /// Over the whole batch.
    pub index: u32,
    /// Within its member.
    pub leaf: u32,
}

impl Walk {
    #[inline(always)]
    pub fn items(&self, leaves: u32) -> u32 {
        leaves.saturating_mul(if self.by_rows { 64 } else { 8 })
    }

    #[inline(always)]
    pub fn for_each(&self, block: Block, grids: &BatchView<'_>, visit: impl Fn(&Member<'_>, Voxel)) {
        block.once(
            #[inline(always)]
            || grids.report_if_stale(block.index()),
        );
        block.share(
            self.items(grids.first(grids.member_count()).leaves),
            #[inline(always)]
            |item| {
                let (plane, wanted) =
                    if self.by_rows { (item / 8, 0xff << (item % 8 * 8)) } else { (item, u64::MAX) };
                let ((member, leaf), x) = (grids.locate_leaf(plane / 8), plane % 8);
                let member = Member::of(grids, member);
                let Some(origin) = member.volume.leaf_origin(leaf) else { return };
                let (bits, first) = member.volume.leaf_plane(leaf, x);
                let mut left = bits & wanted;
                while left != 0 {
                    let bit = left.trailing_zeros();
                    let coord =
                        [origin[0] | x as i32, origin[1] | (bit / 8) as i32, origin[2] | (bit % 8) as i32];
                    visit(&member, Voxel { coord, index: member.first + first + set_below(bits, bit), leaf });
                    left &= left - 1;
                }
            },
        );
    }
}

#[inline(always)]
pub(crate) fn set_below(bits: u64, bit: u32) -> u32 {
    (bits & ((1 << bit) - 1)).count_ones()
}
