//! The mark and fill stages of points.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use super::recent::{RecentEntries, RecentLowers};
use super::{Bit, Leaves, Nodes};
use crate::coord::LEAF;
use crate::points::PointSource;

const SCOUTS: u32 = 8;

/// Its work items are runs of as many points as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkPoints<'a, const IS_PLAIN: bool> {
    pub points: PointSource<'a>,
    pub nodes: Nodes<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for MarkPoints<'_, IS_PLAIN> {
    type Shared = RecentEntries;
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, RecentEntries>) {
        let Self { points, nodes } = self;
        let (live, clamped, recent) = (points.live().0, points.is_flawed(block), RecentLowers::new(shared));
        // If all threads began at once, all would find the same few nodes missing and queue to insert
        // them. So a few points from all over the input go first.
        let spacing = live / (block.count() * SCOUTS);
        block.for_each(SCOUTS, |scout| {
            if clamped {
                field!(nodes.plan(), count_was_clamped).store(1);
            }
            if spacing > 0
                && let Some((member, Some(voxel))) =
                    points.enabled_voxel::<IS_PLAIN>((block.index() * SCOUTS + scout) * spacing)
            {
                nodes.mark(member, voxel);
            }
        });
        points.stage_voxels::<IS_PLAIN, _>(
            block,
            #[inline(always)]
            |member, voxel| {
                if voxel.is_none() {
                    field!(nodes.plan(), skipped).fetch_add(1);
                }
                let voxel = voxel?;
                Some(nodes.leaf_bit(recent.slot(member, voxel, || nodes.insert_lower(member, voxel))?, voxel))
            },
            Bit::set,
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillPoints<'a, const IS_PLAIN: bool> {
    pub points: PointSource<'a>,
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
}

impl<const IS_PLAIN: bool> BlockKernel for FillPoints<'_, IS_PLAIN> {
    type Shared = RecentEntries;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, RecentEntries>) {
        let Self { points, nodes, leaves } = self;
        if leaves.live(nodes) == 0 {
            return;
        }
        let (words, recent) = (leaves.masks.cast::<u32>(), RecentLowers::new(shared));
        points.stage_voxels::<IS_PLAIN, _>(
            block,
            #[inline(always)]
            |member, voxel| {
                let voxel = voxel?;
                let lower = recent.slot(member, voxel, || nodes.find_lower(member, voxel))?;
                let (leaf, slot) = (nodes.leaf_rank(lower, voxel)?, LEAF.slot(voxel));
                Some(Bit::new(words.at(leaf as usize * 16 + slot as usize / 32), slot))
            },
            Bit::set,
        );
    }
}
