//! The mark and fill stages of each kind of input.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, field};

use super::recent::{RecentEntries, RecentLowers};
use super::{Bit, Leaves, Nodes};
use crate::coord::{BoundingBox, Coord, LEAF};
use crate::mask::LeafMask;
use crate::points::PointSource;

const SCOUTS: u32 = 8;

/// Its work items are runs of as many points as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkPoints<'a> {
    pub points: PointSource<'a>,
    pub nodes: Nodes<'a>,
}

impl BlockKernel for MarkPoints<'_> {
    type Shared = RecentEntries;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, RecentEntries>) {
        let Self { points, nodes } = self;
        let ((live, clamped), recent) = (points.live(), RecentLowers::cleared(block, shared));
        // If all threads began at once, all would find the same few nodes missing and queue to insert
        // them. So a few points from all over the input go first.
        let spacing = live / (block.count() * SCOUTS);
        block.for_each(SCOUTS, |scout| {
            if clamped {
                field!(nodes.plan(), count_was_clamped).store(1);
            }
            if spacing > 0
                && let Some(voxel) = points.enabled_voxel((block.index() * SCOUTS + scout) * spacing)
            {
                nodes.mark(0, voxel);
            }
        });
        points.stage_voxels(
            block,
            #[inline(always)]
            |voxel| {
                if voxel.is_none() {
                    field!(nodes.plan(), skipped).fetch_add(1);
                }
                let voxel = voxel?;
                Some(nodes.leaf_bit(recent.slot(voxel, || nodes.insert_lower(0, voxel))?, voxel))
            },
            Bit::set,
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillPoints<'a> {
    pub points: PointSource<'a>,
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
}

impl BlockKernel for FillPoints<'_> {
    type Shared = RecentEntries;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, RecentEntries>) {
        let Self { points, nodes, leaves } = self;
        if leaves.live(nodes) == 0 {
            return;
        }
        let (words, recent) = (leaves.masks.cast::<u32>(), RecentLowers::cleared(block, shared));
        points.stage_voxels(
            block,
            #[inline(always)]
            |voxel| {
                let voxel = voxel?;
                let lower = recent.slot(voxel, || nodes.find_lower(0, voxel))?;
                let (leaf, slot) = (nodes.leaf_rank(lower, voxel)?, LEAF.slot(voxel));
                Some(Bit::new(words.at(leaf as usize * 16 + slot as usize / 32), slot))
            },
            Bit::set,
        );
    }
}

impl BoundingBox {
    /// The leaves that a non-empty box touches along each axis.
    #[inline(always)]
    pub(crate) fn leaves_across(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| ((self.max[axis] >> 3) - (self.min[axis] >> 3) + 1) as u32)
    }

    #[inline(always)]
    fn leaf_origin(&self, leaf: u32) -> Coord {
        let [_, ys, zs] = self.leaves_across();
        let position = [leaf / zs / ys, leaf / zs % ys, leaf % zs];
        [0, 1, 2].map(|axis| ((self.min[axis] >> 3) + position[axis] as i32) << 3)
    }
}

/// One index a leaf of the box.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkBox<'a> {
    pub bounds: BoundingBox,
    pub nodes: Nodes<'a>,
}

impl Kernel for MarkBox<'_> {
    #[inline(always)]
    fn run(&self, leaf: u32) {
        self.nodes.mark(0, self.bounds.leaf_origin(leaf));
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillBox<'a> {
    pub bounds: BoundingBox,
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
}

impl Kernel for FillBox<'_> {
    #[inline(always)]
    fn run(&self, leaf: u32) {
        let Self { bounds, nodes, leaves } = self;
        let origin = bounds.leaf_origin(leaf);
        if leaves.live(nodes) > 0
            && let Some(rank) = nodes.find_lower(0, origin).and_then(|lower| nodes.leaf_rank(lower, origin))
        {
            let inside = |axis: usize, local: i32| {
                (bounds.min[axis]..=bounds.max[axis]).contains(&(origin[axis] | local))
            };
            let row = (0..8).fold(0u64, |row, z| row | u64::from(inside(2, z)) << z);
            let plane = (0..8).fold(0, |plane, y| if inside(1, y) { plane | row << (8 * y) } else { plane });
            leaves.masks.store(
                rank,
                LeafMask([0, 1, 2, 3, 4, 5, 6, 7].map(|x| if inside(0, x) { plane } else { 0 })),
            );
        }
    }
}
