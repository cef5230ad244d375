//! The leaves that a GPU's block has met, so that most of its points skip the scratch.
//!
//! A warp's reads of global memory take a turn for each cache line, so a few scattered ones cost more than the point itself.
//! Threads may replace an entry at any time. That is harmless, since each is one word that says which leaf it is of.

#![cfg_attr(not(target_arch = "nvptx64"), allow(dead_code, reason = "a CPU remembers lower nodes instead"))]

use broadleaf_device::math::by_axis;

use crate::Coord;

/// With fewer points, a block meets too few of a leaf to gain by remembering it.
pub(crate) const MANY_POINTS: u32 = 1 << 21;

/// One for each position of a leaf modulo 16 on each axis, so a region of 128³ voxels has no conflicts.
pub(crate) const ENTRIES: u32 = 4096;

/// Where a leaf's entry is, and the rest of its position, which is never zero.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub entry: u32,
    pub tag: u32,
}

impl Key {
    /// Only voxels within 2¹⁶ of the anchor have one.
    #[inline(always)]
    pub fn of(voxel: Coord, anchor: Coord) -> Option<Self> {
        let [x, y, z] = by_axis(|axis| ((voxel[axis] >> 3) - (anchor[axis] >> 3) + (1 << 13)) as u32);
        let key = Self {
            entry: (x & 15) << 8 | (y & 15) << 4 | z & 15,
            tag: 1 << 30 | x >> 4 << 20 | y >> 4 << 10 | z >> 4,
        };
        ((x | y | z) >> 14 == 0).then_some(key)
    }
}
