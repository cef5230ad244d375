//! The mark and fill stages of points.

use broadleaf_algorithms::Rejects;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use super::recent::{ENTRIES, Key};
use super::{Bit, Leaves, Nodes};
use crate::points::PointSource;

const SCOUTS: u32 = 8;

/// The mark stage. Its work items are runs of as many points as a block has threads. With `REMEMBERS`, a block skips
/// the [recent](super::recent) leaves, which pays where each leaf has many plain points.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MarkPoints<'a, const IS_PLAIN: bool, const REMEMBERS: bool> {
    pub points: PointSource<'a>,
    pub nodes: Nodes<'a>,
}

impl<const IS_PLAIN: bool, const REMEMBERS: bool> BlockKernel for MarkPoints<'_, IS_PLAIN, REMEMBERS> {
    type Shared = ();
    const THREADS: u32 = if REMEMBERS { 1024 } else { 256 };
    const REGISTERS: u32 = if IS_PLAIN && !REMEMBERS { 40 } else { 64 };
    const TAKES_SPARE_SHARED: bool = REMEMBERS;
    const GRAIN: u32 = (1 << 14) / Self::THREADS;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { points, nodes } = self;
        let (live, clamped) = (points.live().0, points.is_flawed(block));
        // The tags of recent leaves.
        #[cfg(target_arch = "nvptx64")]
        let tag_at = |entry: u32| broadleaf_device::SpareShared::get().at::<u32>(entry);
        #[cfg(target_arch = "nvptx64")]
        if REMEMBERS {
            block.for_each(ENTRIES, |entry| tag_at(entry).store(0));
        }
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
            |key, _| match key {
                #[cfg(target_arch = "nvptx64")]
                Some(Key { entry, tag }) if REMEMBERS => {
                    tag_at(entry).load_latest() == tag || tag_at(entry).swap(tag) == tag
                }
                _ => false,
            },
            #[inline(always)]
            |member, voxel| {
                if let Err(point) = voxel {
                    Rejects::add(field!(nodes.plan(), skipped), point);
                }
                nodes.lower_slot(member, voxel.ok()?, false)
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
    fn fill(
        &self,
        block: Block,
        threads: u32,
        is_done: impl Fn(Option<Key>, u32) -> bool,
        takes: impl Fn(u32, u32) -> bool,
    ) {
        let Self { points, nodes, leaves } = self;
        let words = leaves.masks.cast::<u32>();
        points.set_bits::<IS_PLAIN>(
            block,
            threads,
            is_done,
            #[inline(always)]
            |member, voxel| nodes.lower_slot(member, voxel.ok()?, true),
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
        let (leaves, words) = (self.leaves.live(&self.nodes), self.leaves.masks.cast::<u32>());
        // Among few points a leaf, a bit is seldom set already, and a GPU need not wait to see.
        let is_sparse = cfg!(target_arch = "nvptx64") && self.points.live().0 / 64 < leaves;
        if leaves > 0 {
            self.fill(
                block,
                Self::THREADS,
                |_, _| false,
                #[inline(always)]
                |rank, voxel| {
                    if is_sparse {
                        words.at(rank as usize * 16 + voxel as usize / 32).fetch_or(1 << (voxel % 32));
                    }
                    is_sparse
                },
            );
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
    /// For [recent](super::recent) leaves, the tag above the place among those that are gathered.
    type Shared = [u64; ENTRIES as usize];
    const THREADS: u32 = 1024;
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = FillPoints::<IS_PLAIN>::GRAIN;
    const TAKES_SPARE_SHARED: bool = true;

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, Self::Shared>) {
        if self.fill.leaves.live(&self.fill.nodes) > 0 {
            self.fill.fill(block, Self::THREADS, |_, _| false, |_, _| false);
        }
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn run(&self, block: Block, recent: Place<'_, Self::Shared>) {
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
        let remembers = IS_PLAIN && points.live().0 >= super::recent::MANY_POINTS;
        block.for_each(if remembers { ENTRIES } else { 0 }, |entry| recent.at(entry).store(0));
        let set =
            |leaf: u32, voxel: u32| _ = spare.at::<u32>(16 * leaf + voxel / 32).fetch_or(1 << (voxel % 32));
        let missed = core::cell::Cell::new(None);
        self.fill.fill(
            block,
            Self::THREADS,
            #[inline(always)]
            |key, voxel| {
                missed.set(key.filter(|_| remembers));
                let Some(Key { entry, tag }) = missed.get() else { return false };
                let known = recent.at(entry).load_latest();
                if (known >> 32) as u32 == tag {
                    set(known as u32, voxel);
                }
                (known >> 32) as u32 == tag
            },
            #[inline(always)]
            |rank, voxel| {
                let leaf = rank.wrapping_sub(first);
                if leaf < gathered {
                    set(leaf, voxel);
                    if let Some(Key { entry, tag }) = missed.get() {
                        recent.at(entry).swap(u64::from(tag) << 32 | u64::from(leaf));
                    }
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
