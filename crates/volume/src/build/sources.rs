//! The mark and fill stages of points.

use broadleaf_algorithms::Rejects;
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
                Rejects::flag_extent(field!(nodes.plan(), skipped));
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
            Self::THREADS,
            #[inline(always)]
            |member, voxel| {
                if let Err(point) = voxel {
                    Rejects::add(field!(nodes.plan(), skipped), point);
                }
                nodes.peek_lower(member, voxel.ok()?).or_else(
                    #[inline(always)]
                    || nodes.insert_lower(member, voxel.ok()?),
                )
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

impl<const IS_PLAIN: bool> FillPoints<'_, IS_PLAIN> {
    /// `takes` gets the rank of each point's leaf and the voxel's slot, and says whether it has set the bit itself.
    #[inline(always)]
    fn fill(&self, block: Block, threads: u32, takes: impl Fn(u32, u32) -> bool) {
        let Self { points, nodes, leaves } = self;
        let words = leaves.masks.cast::<u32>();
        points.set_bits::<IS_PLAIN>(
            block,
            threads,
            #[inline(always)]
            |member, voxel| {
                nodes.peek_lower(member, voxel.ok()?).or_else(
                    #[inline(always)]
                    || nodes.find_lower(member, voxel.ok()?),
                )
            },
            #[inline(always)]
            |lower, leaf, voxel| {
                let rank = nodes.leaf_rank(lower, leaf)?;
                (!takes(rank, voxel))
                    .then(|| Bit::new(words.at(rank as usize * 16 + voxel as usize / 32), voxel))
            },
        );
    }
}

impl<const IS_PLAIN: bool> BlockKernel for FillPoints<'_, IS_PLAIN> {
    type Shared = ();
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        if self.leaves.live(&self.nodes) > 0 {
            self.fill(block, Self::THREADS, |_, _| false);
        }
    }
}

/// [`FillPoints`] for a GPU whose blocks get thousands of points each. Setting single bits all over global memory is
/// slow, so a block gathers as many of its members' masks as fit in shared memory, and adds them when it ends.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillMany<'a, const IS_PLAIN: bool> {
    pub fill: FillPoints<'a, IS_PLAIN>,
}

impl<const IS_PLAIN: bool> BlockKernel for FillMany<'_, IS_PLAIN> {
    type Shared = ();
    const THREADS: u32 = 1024;
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = FillPoints::<IS_PLAIN>::GRAIN;
    const TAKES_SPARE_SHARED: bool = true;

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, ()>) {
        self.fill.run(block, shared);
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let FillPoints { points, nodes, leaves } = &self.fill;
        let (spare, own) = (broadleaf_device::SpareShared::get(), block.own_range(points.live().0));
        if leaves.live(nodes) == 0 || own.is_empty() {
            return;
        }
        let member_of = |point| if IS_PLAIN { 0 } else { points.member_among(points.members(), point) };
        let before = |member: u32| field!(field!(nodes.members.at(member), first), leaves).load();
        let first = before(member_of(own.start));
        let reached = before(member_of(own.end - 1) + 1).saturating_sub(first);
        // It pays only where a leaf gets a few of the block's points on average.
        let is_dense = reached <= (own.end - own.start) / 2;
        let gathered = if is_dense { reached.min(spare.room_for::<[u64; 8]>()) } else { 0 };

        block.for_each(8 * gathered, |plane| spare.at(plane).store(0u64));
        self.fill.fill(
            block,
            Self::THREADS,
            #[inline(always)]
            |rank, voxel| {
                let leaf = rank.wrapping_sub(first);
                if leaf < gathered {
                    spare.at::<u32>(16 * leaf + voxel / 32).fetch_or(1 << (voxel % 32));
                }
                leaf < gathered
            },
        );
        block.for_each(8 * gathered, |plane| {
            let bits: u64 = spare.at(plane).load();
            if bits != 0 {
                leaves.masks.cast::<u64>().at(8 * first as usize + plane as usize).fetch_or(bits);
            }
        });
    }
}
