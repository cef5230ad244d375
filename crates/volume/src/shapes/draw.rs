//! The mark and fill stages of a shape.

use broadleaf_algorithms::Rejects;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field, in_step};

use super::{LastLower, LeafPosition, LeafSink, Shape, add_planes, origin_of};
use crate::build::Stage;
use crate::coord::LOWER;

impl LeafSink for Stage<'_> {
    #[inline(always)]
    fn wants(&self, _: u32, _: LeafPosition) -> bool {
        true
    }

    #[inline(always)]
    fn leaf(&self, member: u32, position: LeafPosition, plane: impl Fn(u32) -> u64) {
        let mut rank = None;
        for x in 0..8 {
            let bits = plane(x);
            if bits == 0 {
                continue;
            }
            let Some(origin) = origin_of(position) else { return self.skip(Rejects::UNNAMED) };
            if !self.is_filling {
                return self.nodes.mark(member, origin);
            }
            if rank.is_none() {
                rank = self
                    .nodes
                    .find_lower(member, origin)
                    .and_then(|lower| self.nodes.leaf_rank(lower, LOWER.slot(origin)));
            }
            if let Some(rank) = rank {
                self.leaves.masks.cast::<u64>().at(rank as usize * 8 + x as usize).fetch_or(bits);
            }
        }
    }

    #[inline(always)]
    fn whole_leaf(&self, member: u32, position: LeafPosition, planes: [u64; 8], last_lower: &mut LastLower) {
        let (Some(origin), nodes) = (origin_of(position), &self.nodes) else {
            return self.skip(Rejects::UNNAMED);
        };
        let lower = last_lower.of(
            origin,
            #[inline(always)]
            || {
                if self.is_filling {
                    nodes.find_lower(member, origin)
                } else {
                    nodes.insert_lower(member, origin)
                }
            },
        );
        let Some(lower) = lower else { return };
        if !self.is_filling {
            return nodes.leaf_bit(lower, LOWER.slot(origin)).set();
        }
        if let Some(rank) = nodes.leaf_rank(lower, LOWER.slot(origin)) {
            add_planes(self.leaves.masks.cast().at(rank), planes);
        }
    }
}

/// Its work items are runs of as many slices as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Draw<'a, S> {
    pub shape: S,
    pub sink: Stage<'a>,
    /// The base-2 logarithm of the threads that share an item.
    pub slice_bits: u32,
}

impl<S: Shape> BlockKernel for Draw<'_, S> {
    type Shared = ();
    const THREADS: u32 = 128;
    const REGISTERS: u32 = S::REGISTERS;
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { shape, sink, slice_bits } = self;
        if sink.is_filling && sink.leaves.live(&sink.nodes) == 0 {
            return;
        }
        if !sink.is_filling && shape.is_flawed(block) {
            block.once(|| Rejects::flag_extent(field!(sink.nodes.plan(), skipped)));
        }
        let slices = 1 << slice_bits;
        block.share(
            shape.items() << slice_bits,
            #[inline(always)]
            |part| {
                in_step(
                    #[inline(always)]
                    || shape.draw(sink, part >> slice_bits, part % slices, slices),
                )
            },
        );
    }
}
