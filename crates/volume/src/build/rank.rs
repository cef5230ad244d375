//! Putting the marked nodes in voxel order.

use broadleaf_device::math::last_where;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};

use super::{LOWER_WORDS, Member, Node, Nodes, UPPER_WORDS};
use crate::Counts;
use crate::coord::{BoundingBox, UPPER, root_key, root_order};
use crate::mask::Word;

/// The rank stage. Its work items are the upper and the lower nodes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct RankNodes<'a> {
    pub nodes: Nodes<'a>,
}

impl BlockKernel for RankNodes<'_> {
    type Shared = ();
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let nodes = &self.nodes;
        let sets = [nodes.columns, nodes.uppers.set, nodes.lowers.set];
        let marked = sets.map(|set| set.len.load(0u32));
        let [columns, uppers, lowers] = marked;
        let is_ranked =
            !(sets[0].overflows_at(columns) || sets[1].overflows_at(uppers) || sets[2].overflows_at(lowers));
        let items = if is_ranked { uppers + lowers } else { 0 };
        for item in block.items(items) {
            if item < uppers {
                self.rank_upper(block, nodes.uppers.set.used.load(item), uppers);
            } else {
                self.count_leaves(block, nodes.lowers.set.used.load(item - uppers));
            }
        }
        if !block.finishes_last(items, field!(nodes.plan(), arrivals)) {
            return;
        }
        let upper_nodes = uppers.max(columns);
        let lower_nodes = lowers.max(upper_nodes);
        let leaves = if is_ranked { self.rank_lowers(block, lowers) } else { lower_nodes };
        let needed = Counts { voxels: leaves, leaves, lower_nodes, upper_nodes };
        block.for_each(nodes.members.len() as u32, |member| {
            if is_ranked {
                nodes.members.store(
                    member,
                    Member { first: self.counts_before(member, needed), bounds: BoundingBox::EMPTY },
                );
            }
            if member == 0 {
                field!(nodes.plan(), marked).store(marked);
                field!(nodes.plan(), is_ranked).store(is_ranked.into());
                field!(nodes.plan(), needed).store(needed);
            }
        });
    }
}

/// Fills in `before` for a node's words, `RUN` of them a thread, and returns the node's child count.
#[inline(always)]
fn count_children<const RUN: u32>(block: Block, words: &SliceMut<'_, Word>, first: u32, count: u32) -> u32 {
    let word = |run, at| words.at(first + run * RUN + at);
    block.scan(
        count / RUN,
        |run| (0..RUN).map(|at| field!(word(run, at), bits).load().count_ones()).sum(),
        |run, mut before| {
            for at in 0..RUN {
                field!(word(run, at), before).store(before);
                before += field!(word(run, at), bits).load().count_ones();
            }
        },
    )
}

impl RankNodes<'_> {
    /// Compares with every other upper node. Each costs 270 kB, so there are never many.
    #[inline(always)]
    fn rank_upper(&self, block: Block, slot: u32, count: u32) {
        let uppers = &self.nodes.uppers;
        let key = |node: Place<'_, Node>| {
            (field!(node, member).load(), root_order(root_key(field!(node, origin).load())))
        };
        let node = uppers.nodes.at(slot);
        let own = key(node);
        let [rank, first_child] = block.reduce(
            count,
            [0, 0],
            |other| {
                let other = uppers.nodes.at(uppers.set.used.load(other));
                if key(other) < own { [1, field!(other, children).load()] } else { [0, 0] }
            },
            |a, b| [a[0] + b[0], a[1] + b[1]],
        );
        count_children::<4>(block, &uppers.words, slot * UPPER_WORDS, UPPER_WORDS);
        block.once(|| {
            field!(node, rank).store(rank);
            field!(node, first_child).store(first_child);
            field!(node, bounds).store(BoundingBox::EMPTY);
            uppers.order.store(rank, slot);
        });
    }

    #[inline(always)]
    fn count_leaves(&self, block: Block, slot: u32) {
        let lowers = &self.nodes.lowers;
        let children = count_children::<1>(block, &lowers.words, slot * LOWER_WORDS, LOWER_WORDS);
        // A word is two rows of 16 leaves along z, at one x.
        let [xs_and_ys, zs] = block.reduce(
            LOWER_WORDS,
            [0, 0],
            |word| {
                let bits = field!(lowers.words.at(slot * LOWER_WORDS + word), bits).load();
                let rows = u32::from(bits & 0xffff != 0) | u32::from(bits >> 16 != 0) << 1;
                [
                    u32::from(bits != 0) << (word / 8) | rows << (16 + word % 8 * 2),
                    (bits | bits >> 16) & 0xffff,
                ]
            },
            |a, b| [a[0] | b[0], a[1] | b[1]],
        );
        block.once(|| {
            let layers = [xs_and_ys & 0xffff, xs_and_ys >> 16, zs];
            let pack = |[x, y, z]: [u32; 3]| x | y << 8 | z << 16;
            let node = lowers.nodes.at(slot);
            field!(node, children).store(children);
            field!(node, extremes)
                .store([pack(layers.map(u32::trailing_zeros)), pack(layers.map(|set| (set | 1).ilog2()))]);
        });
    }

    /// Returns the number of leaves.
    #[inline(always)]
    fn rank_lowers(&self, block: Block, count: u32) -> u32 {
        let Nodes { uppers, lowers, lower_starts, .. } = &self.nodes;
        block.for_each(count, |item| {
            let slot = lowers.set.used.load(item);
            let node = lowers.nodes.load(slot);
            let position = UPPER.slot(node.origin);
            let among_siblings = uppers.words.load(node.parent * UPPER_WORDS + position / 32).rank(position);
            let rank = field!(uppers.nodes.at(node.parent), first_child).load() + among_siblings.unwrap_or(0);
            field!(lowers.nodes.at(slot), rank).store(rank);
            lowers.order.store(rank, slot);
            lower_starts.store(rank, node.children);
        });
        block.scan(
            count,
            |rank| lower_starts.load(rank),
            |rank, before| {
                lower_starts.store(rank, before);
                field!(lowers.nodes.at(lowers.order.load(rank)), first_child).store(before);
            },
        )
    }

    /// The node counts of the members before `member`; counting adds the voxels.
    #[inline(always)]
    fn counts_before(&self, member: u32, total: Counts) -> Counts {
        let Nodes { uppers, lower_starts, .. } = &self.nodes;
        if member == 0 || member == self.nodes.member_count() {
            return if member == 0 { Counts::default() } else { total };
        }
        let upper = |rank| uppers.nodes.at(uppers.order.load(rank));
        let upper_nodes =
            last_where(total.upper_nodes + 1, |count| field!(upper(count - 1), member).load() < member);
        if upper_nodes == total.upper_nodes {
            return total;
        }
        let lower_nodes = field!(upper(upper_nodes), first_child).load();
        Counts { voxels: 0, leaves: lower_starts.load(lower_nodes), lower_nodes, upper_nodes }
    }
}
