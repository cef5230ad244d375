//! Numbering the voxels, and deciding whether the build fits.

use core::cell::Cell;

use broadleaf_algorithms::{Outcome, Rejects, Reporter, scan_chunks};
use broadleaf_device::math::last_where;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use super::{CHUNK, LOWER_WORDS, Leaf, Leaves, Nodes};
use crate::coord::{BoundingBox, LOWER};
use crate::layout::LEAF_VOXELS;
use crate::mask::nth_set_bit;
use crate::{Counts, Flags};

/// The count stage. Its work items are the chunks of leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountVoxels<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub status: Reporter<'a>,
    pub capacity: Counts,
    /// The overflows that the host will mend at once by growing, which so do not become sticky.
    pub will_grow: Flags,
    /// See [`Outcome`] for these three.
    pub skips_invalid: bool,
    pub is_all_or_nothing: bool,
    pub inherits: bool,
    pub is_sparse: bool,
}

impl BlockKernel for CountVoxels<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { nodes, leaves, .. } = self;
        let (live, mut needed) = (leaves.live(nodes), field!(nodes.plan(), needed).load());
        let arrivals = field!(nodes.plan(), arrivals);
        let scanned = scan_chunks(
            block,
            [live, CHUNK],
            &leaves.chunk_starts,
            arrivals,
            #[inline(always)]
            |first, count| {
                let parents =
                    [first, first + count - 1].map(|leaf| self.parent_of(leaf, [0, needed.lower_nodes - 1]));
                let previous = Cell::new(None);
                let voxels = block.scan(
                    count,
                    #[inline(always)]
                    |leaf| self.place_leaf(first + leaf, parents, &previous),
                    |leaf, before| {
                        let packed = field!(leaves.leaves.at(first + leaf), member_and_count);
                        packed.store(packed.load() | before);
                    },
                );
                [voxels]
            },
        );
        let Some([voxels]) = scanned else { return };
        if live > 0 {
            needed.voxels = voxels;
            self.bound_parents(block, needed.lower_nodes);
            block.for_each(nodes.members.len() as u32, |member| {
                let first = field!(nodes.members.at(member), first);
                let leaf = field!(first, leaves).load();
                field!(first, voxels).store(if leaf < live {
                    leaves.first_voxel(leaf)
                } else {
                    needed.voxels
                });
            });
        } else if !self.is_sparse {
            needed.voxels = needed.leaves.saturating_mul(LEAF_VOXELS);
        }
        block.once(|| self.decide(needed));
    }
}

impl CountVoxels<'_> {
    /// The rank of a leaf's lower node, which is known to be between two ranks.
    #[inline(always)]
    fn parent_of(&self, leaf: u32, [lowest, highest]: [u32; 2]) -> u32 {
        lowest + last_where(highest - lowest + 1, |rank| self.nodes.lower_starts.load(lowest + rank) <= leaf)
    }

    /// The slot of child number `sibling` of a lower node. `after` is that of the child before it, if known.
    #[inline(always)]
    fn slot_of(&self, lower: u32, sibling: u32, after: Option<u32>) -> u32 {
        let word_at = |word| self.nodes.lowers.words.at(lower * LOWER_WORDS + word);
        if let Some(slot) = after {
            let (mut position, mut bits) = (slot / 32, word_at(slot / 32).load().bits & !1 << (slot % 32));
            while bits == 0 {
                position += 1;
                bits = word_at(position).load().bits;
            }
            return 32 * position + bits.trailing_zeros();
        }
        let position = last_where(LOWER_WORDS, |word| field!(word_at(word), before).load() <= sibling);
        let word = word_at(position).load();
        32 * position + nth_set_bit(word.bits.into(), sibling - word.before)
    }

    /// Finds where a leaf is, adds it to its parent's bounds, and returns its voxel count. `previous` holds the slot
    /// of the leaf placed before it, which on a CPU is the one before it in rank.
    #[inline(always)]
    fn place_leaf(&self, leaf: u32, parents: [u32; 2], previous: &Cell<Option<u32>>) -> u32 {
        let Nodes { lowers, lower_starts, .. } = &self.nodes;
        let mask = self.leaves.mask(leaf);
        let lower_rank = self.parent_of(leaf, parents);
        let (lower, sibling) = (lowers.order.load(lower_rank), leaf - lower_starts.load(lower_rank));
        let slot = self.slot_of(
            lower,
            sibling,
            previous.get().filter(|_| sibling > 0 && !cfg!(target_arch = "nvptx64")),
        );
        previous.set(Some(slot));

        let parent = lowers.nodes.at(lower);
        let origin = LOWER.slot_origin(field!(parent, origin).load(), slot);
        self.leaves.leaves.store(
            leaf,
            Leaf { origin, member_and_count: field!(parent, member).load() << Leaf::COUNT_BITS },
        );

        // Only a leaf in an outermost layer can move that side of the box, which spares most atomics.
        let (own, bounds, [lowest, highest]) =
            (mask.bounds(origin), field!(parent, bounds), field!(parent, extremes).load());
        // A CPU's atomics are slow enough to be worth a look first; a GPU does not wait for these.
        let seen = if cfg!(target_arch = "nvptx64") { BoundingBox::EMPTY } else { bounds.load() };
        let layer_along = |axis: usize| origin[axis] as u32 >> 3 & 15;
        for axis in 0..3usize {
            let layer = layer_along(axis);
            if layer == lowest >> (8 * axis) & 0xff && own.min[axis] < seen.min[axis] {
                field!(bounds, min).at(axis).fetch_min(own.min[axis]);
            }
            if layer == highest >> (8 * axis) & 0xff && own.max[axis] > seen.max[axis] {
                field!(bounds, max).at(axis).fetch_max(own.max[axis]);
            }
        }
        mask.count()
    }

    #[inline(always)]
    fn bound_parents(&self, block: Block, lower_count: u32) {
        let Nodes { uppers, lowers, members, .. } = &self.nodes;
        block.for_each(lower_count, |rank| {
            let lower = lowers.nodes.load(lowers.order.load(rank));
            lower.bounds.grow_atomically(field!(uppers.nodes.at(lower.parent), bounds));
            lower.bounds.grow_atomically(field!(members.at(lower.member), bounds));
        });
    }

    #[inline(always)]
    fn decide(&self, needed: Counts) {
        let mut plan = self.nodes.plan().load();
        let mut overflow = needed.exceeding(self.capacity);
        if !self.is_sparse && self.capacity.voxels / LEAF_VOXELS >= self.capacity.leaves {
            // The leaves are the only limit here.
            overflow = overflow.without(Flags::VOXEL_OVERFLOW);
        }
        let Self { will_grow, skips_invalid, is_all_or_nothing, inherits, .. } = *self;
        let commits = self.status.finish(Outcome {
            needed: Counts { leaves: needed.leaves.max(plan.source_needs), ..needed }.as_needs(),
            flags: overflow | Flags::LEAF_OVERFLOW.when(plan.source_needs > 0),
            skipped: plan.skipped,
            will_grow,
            skips_invalid,
            is_all_or_nothing,
            inherits,
        });
        let before = plan.prepared[1];
        let after = if commits {
            [before[0].max(needed.upper_nodes), before[1].max(needed.lower_nodes)]
        } else {
            before
        };
        (plan.needed, plan.commits, plan.prepared) = (needed, commits.into(), [before, after]);
        (plan.skipped, plan.source_needs) = (Rejects::default(), 0);
        self.nodes.plan().store(plan);
    }
}
