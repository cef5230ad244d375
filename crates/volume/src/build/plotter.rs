//! The mark and fill stages of a source that gives a few voxels at a time.

use core::cell::Cell;

use broadleaf_algorithms::Rejects;
use broadleaf_device::{Block, KernelArg, Place, field};

use super::{Leaves, Nodes};
use crate::coord::{Coord, LOWER};
use crate::points::PointSource;

/// The scratch that a source's mark or fill stage writes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Stage<'a> {
    pub nodes: Nodes<'a>,
    /// While marking it only says how many leaves there is room for, and is empty if that is not known.
    pub leaves: Leaves<'a>,
    pub is_filling: bool,
}

impl<'a> Stage<'a> {
    /// Reports a count or offsets that do not suit the points, and says whether there is anything to draw.
    #[inline(always)]
    pub fn begin(&self, block: Block, points: &PointSource<'_>) -> bool {
        if !self.is_filling && points.is_flawed(block) {
            block.once(|| Rejects::flag_extent(field!(self.nodes.plan(), skipped)));
        }
        !self.is_filling || self.leaves.live(&self.nodes) > 0
    }

    #[inline(always)]
    pub fn plotter(&self) -> Plotter<'a> {
        Plotter { stage: *self, last: Cell::new((u32::MAX, [0; 3], NO_SLOT)) }
    }

    /// Counts an item that is invalid or out of range.
    #[inline(always)]
    pub fn skip(&self, item: u32) {
        if !self.is_filling {
            Rejects::add(field!(self.nodes.plan(), skipped), item);
        }
    }
}

const NO_SLOT: u32 = u32::MAX;

/// One thread's way into the scratch.
pub(crate) struct Plotter<'a> {
    stage: Stage<'a>,
    /// The member, origin and slot of the last lower node, which spare the hash sets a second look.
    last: Cell<(u32, Coord, u32)>,
}

impl<'a> Plotter<'a> {
    /// Marks the leaf of a voxel or, while filling, gives its mask.
    #[inline(always)]
    pub fn leaf(&self, member: u32, voxel: Coord) -> Option<Place<'a, [u64; 8]>> {
        let (Stage { nodes, leaves, is_filling }, origin) = (&self.stage, LOWER.origin(voxel));
        let (known, [x, y, z], _) = self.last.get();
        if (known != member) | ((origin[0] ^ x) | (origin[1] ^ y) | (origin[2] ^ z) != 0) {
            let lower = nodes.lower_slot(member, voxel, *is_filling);
            self.last.set((member, origin, lower.unwrap_or(NO_SLOT)));
        }
        let (lower, slot) = (self.last.get().2, LOWER.slot(voxel));
        if lower == NO_SLOT {
            return None;
        }
        if !is_filling {
            nodes.leaf_bit(lower, slot).set();
            return None;
        }
        Some(leaves.masks.cast().at(nodes.leaf_rank(lower, slot)?))
    }
}

/// Sets bits, without the cost of an atomic where they are seen to be set already.
#[inline(always)]
pub(crate) fn set_plane_bits(plane: Place<'_, u64>, bits: u64) {
    if plane.load() & bits != bits {
        plane.fetch_or(bits);
    }
}
