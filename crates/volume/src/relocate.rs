//! Repairing child offsets after a grid's levels were copied to new places.

use broadleaf_device::math::set_bits;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut};

use crate::Counts;
use crate::coord::{LOWER, UPPER};
use crate::layout::{Levels, NodeLayout, TILE_CHILD};

/// Adds to every child offset. Its work items are the root, the upper nodes and the lower nodes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ShiftChildren<'a> {
    pub grid: SliceMut<'a, u8>,
    pub layout: NodeLayout,
    pub levels: Levels,
    pub nodes: Counts,
    pub root_tiles: u32,
    /// What to add, wrapping, to the offsets in the root, the upper nodes and the lower nodes.
    pub shifts: [u64; 3],
}

impl BlockKernel for ShiftChildren<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { grid, layout, levels, nodes, shifts, .. } = self;
        for item in block.items(1 + nodes.upper_nodes + nodes.lower_nodes) {
            if item == 0 {
                block.for_each(self.root_tiles, |tile| {
                    let child = grid.at_byte::<u64>(layout.tile(tile) + TILE_CHILD);
                    if child.load() != 0 {
                        child.store(child.load().wrapping_add(shifts[0]));
                    }
                });
                continue;
            }
            let (start, index, internal, level, shift) = match item - 1 {
                upper if upper < nodes.upper_nodes => (levels.uppers, upper, layout.upper, UPPER, shifts[1]),
                later => (levels.lowers, later - nodes.upper_nodes, layout.lower, LOWER, shifts[2]),
            };
            let node = start + index as usize * internal.size as usize;
            block.for_each(level.slots() / 32, |word| {
                let children = grid.at_byte::<u32>(node + (internal.child_mask + 4 * word) as usize).load();
                for bit in set_bits(children) {
                    let child = grid.at_byte::<u64>(node + internal.slot(32 * word + bit));
                    child.store(child.load().wrapping_add(shift));
                }
            });
        }
    }
}
