//! Telling the inside of a level set from its outside, away from its band.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use crate::BatchView;
use crate::coord::{LOWER, UPPER, root_key, root_origin};
use crate::cubes::InternalAt;
use crate::layout::*;

/// Sets the constant tiles of one level of `f32` grids to plus or minus the background. Its work items are runs of 256 rows of slots along z.
///
/// A band has no gaps, so a tile has the sign of any voxel beside it. The last voxel of a child lies beside the next slot along
/// each axis, and so a sign is handed on along x, then y, then z (Museth 2013, "VDB", section 5.3).
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillInside<'a> {
    pub grids: BatchView<'a>,
    pub is_upper: bool,
}

impl FillInside<'_> {
    /// The offset of a slot's child, if it has one.
    #[inline(always)]
    fn child(&self, node: usize, layout: &Internal, slot: u32) -> Option<usize> {
        let word = self.grids.read::<u32>(node + (layout.child_mask + slot / 32 * 4) as usize);
        (word >> (slot % 32) & 1 != 0)
            .then(|| node + self.grids.read::<u64>(node + layout.slot(slot)) as usize)
    }

    /// Whether the first or the last voxel of a node is inside. Level 0 is a leaf.
    #[inline(always)]
    fn is_end_inside(&self, mut node: usize, mut level: u32, is_last: bool) -> bool {
        let layout = &self.grids.layout;
        while level > 0 {
            let (internal, slots) =
                if level == 2 { (layout.upper, UPPER.slots()) } else { (layout.lower, LOWER.slots()) };
            let slot = if is_last { slots - 1 } else { 0 };
            let Some(child) = self.child(node, &internal, slot) else {
                return self.grids.read::<f32>(node + internal.slot(slot)) < 0.0;
            };
            (node, level) = (child, level - 1);
        }
        let voxel = if is_last { LEAF_VOXELS - 1 } else { 0 };
        self.grids.read::<f32>(node + (layout.leaf_values + 4 * voxel) as usize) < 0.0
    }

    /// The sign that reaches the start of a row.
    #[inline(always)]
    fn is_start_inside(&self, node: &InternalAt, side: u32, row: u32, first_child: u32) -> bool {
        let (mut earlier, level) = (row, u32::from(self.is_upper));
        while earlier > 0 {
            earlier -= if earlier % side > 0 { 1 } else { side };
            if let Some(child) = self.child(node.offset, &node.layout, earlier * side) {
                return self.is_end_inside(child, level, true);
            }
        }
        self.child(node.offset, &node.layout, first_child)
            .is_some_and(|child| self.is_end_inside(child, level, false))
    }

    /// The slot of a node's first child, or else its last slot.
    #[inline(always)]
    fn first_child(&self, block: Block, node: &InternalAt) -> u32 {
        let child_mask = node.offset + node.layout.child_mask as usize;
        let in_word = |word: u32| match self.grids.read::<u32>(child_mask + (4 * word) as usize) {
            0 => [u32::MAX],
            bits => [32 * word + bits.trailing_zeros()],
        };
        block.reduce(node.level.slots() / 32, [node.level.slots() - 1], in_word, |[a], [b]| [a.min(b)])[0]
    }

    /// Whether the solid goes on beyond an upper node, where there is no other to hold its sign.
    #[inline(always)]
    fn spills(&self, node: &InternalAt) -> bool {
        let (start, layout) = (self.grids.start_of(node.member), &self.grids.layout);
        let [x, y, z] = root_origin(root_key(self.grids.read(node.offset)));
        let above = root_key([x, y, z.wrapping_add(UPPER.side())]);
        let tiles = self.grids.read(start + ROOT + ROOT_TILE_COUNT);
        (0..tiles).all(|tile| self.grids.read::<u64>(start + layout.tile(tile)) != above)
    }
}

impl BlockKernel for FillInside<'_> {
    type Shared = ();
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (grids, totals) = (&self.grids, self.grids.totals());
        let (nodes, side) = if self.is_upper { (totals.upper_nodes, 32) } else { (totals.lower_nodes, 16) };
        let runs = side * side / 256;
        for item in block.items(nodes * runs) {
            let node = grids.internal(self.is_upper, item / runs);
            let first_child = self.first_child(block, &node);
            block.for_each(
                256,
                #[inline(always)]
                |within| {
                    let row = item % runs * 256 + within;
                    let outside: f32 =
                        grids.read(grids.start_of(node.member) + ROOT + grids.layout.background as usize);
                    let mut is_inside = self.is_start_inside(&node, side, row, first_child);
                    for slot in row * side..(row + 1) * side {
                        match self.child(node.offset, &node.layout, slot) {
                            Some(child) => is_inside = self.is_end_inside(child, self.is_upper.into(), true),
                            None => grids.place(node.offset + node.layout.slot(slot)).store(if is_inside {
                                -outside
                            } else {
                                outside
                            }),
                        }
                    }
                    if self.is_upper && is_inside && row == side * side - 1 && self.spills(&node) {
                        grids.status.raise(crate::Flags::SOLID_TOO_LARGE);
                    }
                },
            );
        }
    }
}
