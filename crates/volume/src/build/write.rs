//! Writing the tree, and leaving the scratch clean.

use core::ops::Range;

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use super::target::Placement;
use super::{CHUNK, LOWER_WORDS, Leaf, Leaves, Node, Nodes, Quad, Target, UPPER_WORDS};
use crate::batch_view::Span;
use crate::coord::root_key;
use crate::layout::*;
use crate::mask::Word;
use crate::{Counts, Transform};

/// A node is written in parts of this many words of its child mask: a lower node is one, and an upper node eight.
const PART_WORDS: u32 = LOWER_WORDS;
const UPPER_PARTS: u32 = UPPER_WORDS / PART_WORDS;

/// Its work items are the members' headers, runs of a node's parts, and the chunks of leaves. Each
/// clears the scratch that it alone reads, whether or not the build commits.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteNodes<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub target: Target<'a>,
}

const HEAD_QUADS: u32 = (size_of::<LeafHead>() / size_of::<Quad>()) as u32;
type Heads = [[Quad; HEAD_QUADS as usize]; CHUNK as usize];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Staged {
    heads: Heads,
    children: [Word; UPPER_WORDS as usize],
    /// The slots to write: those with a child now, or in the node that was here before.
    touched: [u32; PART_WORDS as usize],
}

/// What the parts of one node have in common.
#[derive(Clone, Copy)]
struct Destination {
    internal: Internal,
    offset: usize,
    /// From the node to its first child.
    to_children: usize,
    child_size: u32,
    background: [u64; 4],
    /// Whether nothing that is there can be kept.
    is_whole: bool,
}

impl WriteNodes<'_> {
    /// The most that there can be.
    pub fn items(members: u32, capacity: Counts) -> u32 {
        members + capacity.upper_nodes * UPPER_PARTS + capacity.lower_nodes + capacity.leaves.div_ceil(CHUNK)
    }
}

/// Widens bits to their groups of four. Four slots fill 32 bytes, and a GPU that is given fewer has to
/// read the rest from memory first.
#[inline(always)]
fn whole_sectors(bits: u32) -> u32 {
    if cfg!(target_arch = "nvptx64") {
        ((bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111) * 15
    } else {
        bits
    }
}

impl BlockKernel for WriteNodes<'_> {
    type Shared = Staged;
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Staged>) {
        let nodes = &self.nodes;
        let ([columns, uppers, lowers], commits) =
            (field!(nodes.plan(), marked).load(), field!(nodes.plan(), commits).load() != 0);
        let (members, leaves) = (nodes.member_count(), self.leaves.live(nodes));
        // Finding a node's place takes a chain of loads, so its parts are dealt out singly only to keep blocks busy.
        let run_bits = (uppers * UPPER_PARTS / (2 * block.count())).clamp(1, UPPER_PARTS).ilog2();
        let upper_runs = (uppers * UPPER_PARTS) >> run_bits;
        let runs = upper_runs + lowers;
        for item in block.items(members + runs + leaves.div_ceil(CHUNK)) {
            if item < members {
                if commits {
                    self.write_header(block, item);
                }
                if item == 0 {
                    self.clear_sets(block, columns);
                }
            } else if let run = item - members
                && run < runs
            {
                let (is_upper, first) = (run < upper_runs, run << run_bits);
                let (listed, parts) = if is_upper {
                    (first / UPPER_PARTS, first % UPPER_PARTS..first % UPPER_PARTS + (1 << run_bits))
                } else {
                    (run - upper_runs, 0..1)
                };
                self.write_run(block, shared, is_upper, listed, parts, commits);
            } else {
                let first = (item - members - runs) * CHUNK;
                self.write_leaves(block, field!(shared, heads), first, CHUNK.min(leaves - first), commits);
            }
        }
    }
}

impl WriteNodes<'_> {
    #[inline(always)]
    fn clear_sets(&self, block: Block, column_count: u32) {
        let Nodes { columns, uppers, lowers, .. } = &self.nodes;
        block.for_each(column_count, |listed| {
            columns.table.keys().store(columns.used.load(listed), 0);
            if listed == 0 {
                columns.len.store(0u32, 0);
                uppers.set.len.store(0u32, 0);
                lowers.set.len.store(0u32, 0);
            }
        });
    }

    /// Word `word` of a root or a root tile, all zeros but for the background at byte `value`.
    #[inline(always)]
    fn background_word(&self, member: u32, value: u32, word: u32) -> u32 {
        let byte = (4 * word).wrapping_sub(value);
        if byte >= self.target.layout.value_size {
            return 0;
        }
        (field!(self.target.templates.at(member), background).at(byte / 8).load() >> (byte % 8 * 8)) as u32
    }

    #[inline(always)]
    fn write_header(&self, block: Block, member: u32) {
        let Target { grid, templates, layout, .. } = &self.target;
        let Placement { start, levels, first, counts } = self.target.place(&self.nodes, member);
        let template = templates.range(member as usize..member as usize + 1).cast::<u32>();
        block.for_each(layout.tile(0) as u32 / 4, |word| {
            let value = match word.checked_sub(ROOT as u32 / 4) {
                None => template.load(word),
                Some(in_root) => self.background_word(member, layout.background, in_root),
            };
            grid.at_byte(start + 4 * word as usize).store(value);
        });
        block.once(|| {
            let bounds = field!(self.nodes.members.at(member), bounds).load();
            self.target.spans.store(member, Span { first, start: start as u64, size: levels.end as u64 });
            if member + 1 == self.nodes.member_count() {
                let totals = first.zip(counts, |_, before, own| before + own);
                self.target
                    .spans
                    .store(member + 1, Span { first: totals, start: (start + levels.end) as u64, size: 0 });
            }
            let header = grid.at_byte::<GridHeader>(start);
            field!(header, grid_index).store(member);
            field!(header, grid_count).store(self.nodes.member_count());
            field!(header, size).store(levels.end as u64);
            field!(header, blind_offset).store(levels.end as i64);
            let transform = Transform::of(field!(field!(templates.at(member), header), map).load());
            field!(header, world_bounds).store(transform.world_bounds(&bounds));
            field!(header, value_count).store(if layout.is_index { u64::from(counts.voxels) + 1 } else { 0 });
            grid.at_byte(start + TREE).store(TreeHeader {
                offsets: levels.tree_offsets(),
                node_counts: [counts.leaves, counts.lower_nodes, counts.upper_nodes],
                active_tiles: [0; 3],
                active_voxels: counts.voxels.into(),
            });
            grid.at_byte(start + ROOT).store(bounds);
            grid.at_byte(start + ROOT + ROOT_TILE_COUNT).store(counts.upper_nodes);
        });
    }

    #[inline(always)]
    fn write_root_tile(&self, node: Place<'_, Node>, placement: &Placement, offset: usize) {
        let Target { grid, layout, .. } = &self.target;
        let (origin, member, rank) =
            (field!(node, origin).load(), field!(node, member).load(), field!(node, rank).load());
        let tile = placement.start + layout.tile(rank - placement.first.upper_nodes);
        grid.at_byte(tile).store([root_key(origin), (offset - placement.start - ROOT) as u64]);
        for word in TILE_ACTIVE as u32 / 4..layout.tile_size / 4 {
            grid.at_byte(tile + 4 * word as usize).store(self.background_word(
                member,
                layout.tile_value,
                word,
            ));
        }
    }

    #[inline(always)]
    fn write_run(
        &self,
        block: Block,
        shared: Place<'_, Staged>,
        is_upper: bool,
        listed: u32,
        parts: Range<u32>,
        commits: bool,
    ) {
        let (level, node_words) =
            if is_upper { (self.nodes.uppers, UPPER_WORDS) } else { (self.nodes.lowers, LOWER_WORDS) };
        let slot = level.set.used.load(listed);
        // Field by field, because another run of this node may be resetting `children`.
        let record = level.nodes.at(slot);
        let (member, rank, first_child) =
            (field!(record, member).load(), field!(record, rank).load(), field!(record, first_child).load());
        block.for_each(PART_WORDS * (parts.end - parts.start), |at| {
            let word = PART_WORDS * parts.start + at;
            let scratch = level.words.at(slot * node_words + word);
            field!(shared, children).at(word).store(scratch.load());
            scratch.store(Word::zeroed());
            if word == 0 {
                level.set.table.keys().store(slot, 0);
                field!(record, children).store(0);
            }
        });
        if !commits {
            return;
        }

        let Target { grid, layout, templates, .. } = &self.target;
        let placement = self.target.place(&self.nodes, member);
        let (internal, offset, first_child, child_size) = if is_upper {
            let lower = placement.lower(layout, first_child);
            (layout.upper, placement.upper(layout, rank), lower, layout.lower.size)
        } else {
            let leaf = placement.leaf(layout, first_child);
            (layout.lower, placement.lower(layout, rank), leaf, layout.leaf_size)
        };
        let prepared = field!(self.nodes.plan(), prepared).at(0u32).at(u32::from(!is_upper)).load();
        let to = Destination {
            internal,
            offset,
            to_children: first_child - offset,
            child_size,
            background: field!(templates.at(member), background).load(),
            is_whole: self.target.is_packed || rank >= prepared,
        };
        if parts.start == 0 {
            block.for_each(PART_WORDS, |word| {
                let statistic = internal.child_mask + 4 * (node_words + word);
                if to.is_whole && statistic < internal.table {
                    grid.at_byte(offset + statistic as usize).store(0u32);
                }
                if word == PART_WORDS - 1 {
                    let bounds = field!(record, bounds).load();
                    grid.at_byte(offset).store(bounds);
                    grid.at_byte(offset + size_of_val(&bounds)).store(u64::from(HAS_BOUNDS));
                    if is_upper {
                        self.write_root_tile(record, &placement, offset);
                    }
                }
            });
        }
        // Where all is zero already, only the parts that have a child are written.
        let [wanted] = match self.target.is_cleared {
            true => block.reduce(
                PART_WORDS * (parts.end - parts.start),
                [0],
                |at| {
                    [u32::from(field!(shared, children).at(PART_WORDS * parts.start + at).load().bits != 0)
                        << (parts.start + at / PART_WORDS)]
                },
                |a, b| [a[0] | b[0]],
            ),
            false => [u32::MAX],
        };
        for part in parts.filter(|part| wanted >> part & 1 != 0) {
            self.write_part(block, shared, &to, PART_WORDS * part);
        }
    }

    #[inline(always)]
    fn write_part(&self, block: Block, shared: Place<'_, Staged>, to: &Destination, first_word: u32) {
        let (grid, &Destination { internal, offset, background, is_whole, .. }) = (&self.target.grid, to);
        // Few slots have a child, so it is quicker to write the background over all of them first, two at a time.
        let is_prefilled = is_whole && internal.slot_size == 8;
        if is_prefilled && !self.target.is_cleared {
            let start = offset + internal.slot(32 * first_word);
            let pairs = grid.range(start..start + 8 * 32 * PART_WORDS as usize).cast::<Quad>();
            block.for_each(pairs.len() as u32, |pair| pairs.store(pair, bytemuck::cast([background[0]; 2])));
        }

        let children = |word: u32| field!(shared, children).at(first_word + word).load();
        let [any_touched] = block.reduce(
            PART_WORDS,
            [0],
            |word| {
                let in_mask = 4 * (first_word + word) as usize;
                let child_mask = grid.at_byte::<u32>(offset + internal.child_mask as usize + in_mask);
                let bits = children(word).bits;
                let touched = match (is_prefilled, is_whole) {
                    (true, _) => bits,
                    (false, true) => u32::MAX,
                    (false, false) => whole_sectors(child_mask.load() | bits),
                };
                child_mask.store(bits);
                field!(shared, touched).at(word).store(touched);
                if is_whole {
                    grid.at_byte(offset + VALUE_MASK + in_mask).store(0u32);
                }
                [touched]
            },
            |a, b| [a[0] | b[0]],
        );
        if any_touched == 0 {
            return;
        }

        block.for_each_set_bit(
            field!(shared, touched),
            #[inline(always)]
            |slot| {
                let contents = children(slot / 32).rank(slot).map_or(background, |child| {
                    [to.to_children as u64 + u64::from(child) * u64::from(to.child_size), 0, 0, 0]
                });
                let start = offset + internal.slot(32 * first_word + slot);
                for (word, value) in contents.into_iter().enumerate() {
                    if 8 * word < internal.slot_size as usize {
                        grid.at_byte(start + 8 * word).store(value);
                    }
                }
            },
        );
    }

    /// One thread works out a leaf, and six write it, so that a warp's stores fill whole cache lines. All loads from
    /// the device's memory come first, because they are slow behind a queue of stores.
    #[inline(always)]
    fn write_leaves(&self, block: Block, heads: Place<'_, Heads>, first: u32, count: u32, commits: bool) {
        let Target { grid, layout, .. } = &self.target;
        if commits {
            let member_of = |leaf: u32| {
                field!(self.leaves.leaves.at(first + leaf), member_and_count).load() >> Leaf::COUNT_BITS
            };
            let start_of =
                |leaf: u32| self.target.place(&self.nodes, member_of(leaf)).leaf(layout, first + leaf);
            let (start, is_one_member) = (start_of(0), member_of(0) == member_of(count - 1));
            block.for_each(
                count,
                #[inline(always)]
                |leaf| heads.at(leaf).store(bytemuck::must_cast(self.leaf_head(first + leaf))),
            );
            block.for_each_part::<HEAD_QUADS>(
                count,
                #[inline(always)]
                |leaf, quad| {
                    let start = if is_one_member {
                        start + (leaf * layout.leaf_size) as usize
                    } else {
                        start_of(leaf)
                    };
                    grid.at_byte(start + quad as usize * size_of::<Quad>())
                        .store(heads.at(leaf).at(quad).load());
                },
            );
        }
        if layout.is_sparse {
            let quads = self.leaves.masks.range(first as usize..(first + count) as usize).cast::<Quad>();
            block.for_each(quads.len() as u32, |quad| quads.store(quad, Quad::zeroed()));
        }
    }

    #[inline(always)]
    fn leaf_head(&self, rank: u32) -> LeafHead {
        let (layout, mask, leaf) =
            (&self.target.layout, self.leaves.mask(rank), self.leaves.leaves.load(rank));
        let mut head = LeafHead::new(leaf.origin, mask);
        if layout.is_index {
            let before = field!(field!(self.nodes.members.at(leaf.member()), first), voxels).load();
            head.first_index = u64::from(self.leaves.first_voxel(rank) - before) + 1;
        }
        if layout.is_sparse {
            head.prefix = mask.packed_prefix();
        }
        head
    }
}
