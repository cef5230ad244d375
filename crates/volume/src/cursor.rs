//! Finding the voxel that has an index.

use core::cell::Cell;
use core::mem::offset_of;

use broadleaf_device::math::last_where;

use crate::coord::{Coord, LEAF};
use crate::layout::{LEAF_MASK, LEAF_VOXELS, LeafHead};
use crate::mask::{nth_set_bit, unpack_prefix};
use crate::{BatchView, VolumeView};

/// From further back than this many voxels, a search of all leaves takes fewer steps than one that goes on.
const NEAR: u32 = 1 << 14;

/// Goes from indices to voxels, for one thread. It searches on from the leaf of the last, so rising indices cost little.
#[doc(hidden)]
pub struct VoxelCursor<'a> {
    batch: BatchView<'a>,
    /// The last index, and its member and leaf.
    last: Cell<[u32; 3]>,
}

impl<'a> BatchView<'a> {
    /// A cursor over the voxels of all members.
    #[inline(always)]
    #[doc(hidden)]
    pub fn cursor(&self) -> VoxelCursor<'a> {
        VoxelCursor { batch: *self, last: Cell::new([u32::MAX; 3]) }
    }
}

impl VoxelCursor<'_> {
    /// The member and the coordinates of the voxel with a live index.
    #[inline(always)]
    pub fn voxel(&self, index: u32) -> (u32, Coord) {
        let batch = &self.batch;
        let member = last_where(batch.member_count(), |member| batch.first(member).voxels <= index);
        let (volume, within) = (batch.member(member), index - batch.first(member).voxels);
        let (leaf, slot) = if volume.layout.is_sparse {
            let [last_index, last_member, last_leaf] = self.last.get();
            let (leaf, slot) = search(
                &volume,
                within,
                (last_member == member && last_index <= index && index - last_index < NEAR)
                    .then_some(last_leaf),
            );
            self.last.set([index, member, leaf]);
            (leaf, slot)
        } else {
            (within / LEAF_VOXELS, within % LEAF_VOXELS)
        };
        (member, LEAF.slot_origin(LEAF.origin(volume.read(volume.leaf_offset(leaf))), slot))
    }
}

/// The leaf of an index, which is not before `from`, and the slot there.
#[inline(always)]
fn search(volume: &VolumeView<'_>, index: u32, from: Option<u32>) -> (u32, u32) {
    let (leaves, start) = (volume.counts().leaves, volume.leaf_offset(0));
    let head = |leaf: u32| start + leaf as usize * size_of::<LeafHead>();
    let first =
        |leaf: u32| volume.read::<u32>(head(leaf) + offset_of!(LeafHead, first_index)).wrapping_sub(1);
    let (mut leaf, mut step) = from.map_or((0, leaves), |leaf| (leaf, 1));
    while leaf + step < leaves && first(leaf + step) <= index {
        (leaf, step) = (leaf + step, 2 * step);
    }
    leaf += last_where(step.min(leaves.saturating_sub(leaf)), |later| first(leaf + later) <= index);
    let (rank, prefix) =
        (index.wrapping_sub(first(leaf)), volume.read(head(leaf) + offset_of!(LeafHead, prefix)));
    let x = last_where(8, |x| unpack_prefix(prefix, x) <= rank);
    let plane = volume.read(head(leaf) + LEAF_MASK + 8 * x as usize);
    (leaf, 64 * x + nth_set_bit(plane, rank - unpack_prefix(prefix, x)))
}
