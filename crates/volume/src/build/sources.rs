//! The mark and fill stages of points.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use super::{Bit, Leaves, Nodes};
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
    type Shared = ();
    const REGISTERS: u32 = if IS_PLAIN { 40 } else { 64 };
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { points, nodes } = self;
        let (live, clamped) = (points.live().0, points.is_flawed(block));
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
        points.set_bits::<IS_PLAIN>(
            block,
            #[inline(always)]
            |member, voxel| {
                if voxel.is_none() {
                    field!(nodes.plan(), skipped).fetch_add(1);
                }
                nodes.insert_lower(member, voxel?)
            },
            #[inline(always)]
            |lower, leaf, _| Some(nodes.leaf_bit(lower, leaf)),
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
    type Shared = ();
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { points, nodes, leaves } = self;
        if leaves.live(nodes) == 0 {
            return;
        }
        let words = leaves.masks.cast::<u32>();
        points.set_bits::<IS_PLAIN>(
            block,
            #[inline(always)]
            |member, voxel| nodes.find_lower(member, voxel?),
            #[inline(always)]
            |lower, leaf, voxel| {
                Some(Bit::new(
                    words.at(nodes.leaf_rank(lower, leaf)? as usize * 16 + voxel as usize / 32),
                    voxel,
                ))
            },
        );
    }
}
