//! Writing the tree, and leaving the scratch clean.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use super::target::Placement;
use super::{CHUNK, LOWER_WORDS, Leaves, Node, Nodes, Quad, Target, UPPER_WORDS, Word};
use crate::batch_view::Span;
use crate::coord::root_key;
use crate::layout::*;

/// A work item covers this many words of a child mask: a lower node, or an eighth of an upper node.
const PART_WORDS: u32 = LOWER_WORDS;
const UPPER_PARTS: u32 = UPPER_WORDS / PART_WORDS;

/// Its work items are the members' headers, the parts of the nodes, and the chunks of leaves. Each
/// clears the scratch that it alone reads, whether or not the build commits.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteNodes<'a> {
    pub nodes: Nodes<'a>,
    pub leaves: Leaves<'a>,
    pub target: Target<'a>,
}

/// The 16 bytes of a leaf before its mask, and the 16 after it.
type LeafEnds = [Quad; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Staged {
    heads: [LeafEnds; CHUNK as usize],
    children: [Word; PART_WORDS as usize],
    /// The slots to write: those with a child now, or in the node that was here before.
    touched: [u32; PART_WORDS as usize],
}

impl WriteNodes<'_> {
    pub fn items(members: u32, uppers: u32, lowers: u32, leaves: u32) -> u32 {
        members + uppers * UPPER_PARTS + lowers + leaves.div_ceil(CHUNK)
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
        let (upper_parts, parts) = (uppers * UPPER_PARTS, uppers * UPPER_PARTS + lowers);
        for item in block.items(Self::items(members, uppers, lowers, leaves)) {
            if item < members {
                if commits {
                    self.write_header(block, item);
                }
                if item == 0 {
                    self.clear_sets(block, columns);
                }
            } else if let part = item - members
                && part < parts
            {
                let is_upper = part < upper_parts;
                let (listed, part) =
                    if is_upper { (part / UPPER_PARTS, part % UPPER_PARTS) } else { (part - upper_parts, 0) };
                self.write_part(block, shared, is_upper, listed, part, commits);
            } else {
                let first = (item - members - parts) * CHUNK;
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
            columns.keys.store(columns.used.load(listed), 0);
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
            field!(header, world_bounds)
                .store(field!(field!(templates.at(member), header), map).load().world_bounds(&bounds));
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
    fn write_root_tile(&self, node: &Node, placement: &Placement, offset: usize) {
        let Target { grid, layout, .. } = &self.target;
        let tile = placement.start + layout.tile(node.rank - placement.first.upper_nodes);
        grid.at_byte(tile).store([root_key(node.origin), (offset - placement.start - ROOT) as u64]);
        for word in TILE_ACTIVE as u32 / 4..layout.tile_size / 4 {
            grid.at_byte(tile + 4 * word as usize).store(self.background_word(
                node.member,
                layout.tile_value,
                word,
            ));
        }
    }

    #[inline(always)]
    fn write_part(
        &self,
        block: Block,
        shared: Place<'_, Staged>,
        is_upper: bool,
        listed: u32,
        part: u32,
        commits: bool,
    ) {
        let Target { grid, layout, templates, .. } = &self.target;
        let (level, internal, node_words) = if is_upper {
            (self.nodes.uppers, layout.upper, UPPER_WORDS)
        } else {
            (self.nodes.lowers, layout.lower, LOWER_WORDS)
        };
        let slot = level.set.used.load(listed);
        block.for_each(PART_WORDS, |word| {
            let scratch = level.words.at(slot * node_words + part * PART_WORDS + word);
            field!(shared, children).at(word).store(scratch.load());
            scratch.store(Word::zeroed());
            if part == 0 && word == 0 {
                level.set.keys.store(slot, 0);
                field!(level.nodes.at(slot), children).store(0);
            }
        });
        if !commits {
            return;
        }

        // Field by field, because another part of this node may be resetting `children`.
        let record = level.nodes.at(slot);
        let node = Node {
            origin: field!(record, origin).load(),
            member: field!(record, member).load(),
            first_child: field!(record, first_child).load(),
            rank: field!(record, rank).load(),
            bounds: field!(record, bounds).load(),
            ..Node::zeroed()
        };
        let placement = self.target.place(&self.nodes, node.member);
        let (offset, first_child, child_size) = if is_upper {
            (placement.upper(layout, node.rank), placement.lower(layout, node.first_child), layout.lower.size)
        } else {
            (placement.lower(layout, node.rank), placement.leaf(layout, node.first_child), layout.leaf_size)
        };
        let prepared = field!(self.nodes.plan(), prepared).at(0u32).at(u32::from(!is_upper)).load();
        let is_whole = self.target.is_packed || node.rank >= prepared;
        let background = field!(templates.at(node.member), background).load();
        // Few slots have a child, so it is quicker to write the background over all of them first, two at a time.
        let is_prefilled = is_whole && internal.slot_size == 8;
        if is_prefilled {
            let start = offset + internal.slot(32 * PART_WORDS * part);
            let pairs = grid.range(start..start + 8 * 32 * PART_WORDS as usize).cast::<Quad>();
            block.for_each(pairs.len() as u32, |pair| pairs.store(pair, Quad([background[0]; 2])));
        }

        let [any_touched] = block.reduce(
            PART_WORDS,
            [0],
            |word| {
                let in_mask = 4 * (part * PART_WORDS + word) as usize;
                let child_mask = grid.at_byte::<u32>(offset + internal.child_mask as usize + in_mask);
                let bits = field!(field!(shared, children).at(word), bits).load();
                let touched = match (is_prefilled, is_whole) {
                    (true, _) => bits,
                    (false, true) => u32::MAX,
                    (false, false) => whole_sectors(child_mask.load() | bits),
                };
                child_mask.store(bits);
                field!(shared, touched).at(word).store(touched);
                if is_whole {
                    grid.at_byte(offset + VALUE_MASK + in_mask).store(0u32);
                    let statistic = internal.child_mask + 4 * (node_words + word);
                    if part == 0 && statistic < internal.table {
                        grid.at_byte(offset + statistic as usize).store(0u32);
                    }
                }
                if part == 0 && word == PART_WORDS - 1 {
                    grid.at_byte(offset).store(node.bounds);
                    grid.at_byte(offset + size_of_val(&node.bounds)).store(u64::from(HAS_BOUNDS));
                    if is_upper {
                        self.write_root_tile(&node, &placement, offset);
                    }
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
                let child = field!(shared, children).at(slot / 32).load().rank(slot);
                let contents = child.map_or(background, |child| {
                    [(first_child - offset) as u64 + u64::from(child) * u64::from(child_size), 0, 0, 0]
                });
                let start = offset + internal.slot(32 * PART_WORDS * part + slot);
                for (word, value) in contents.into_iter().enumerate() {
                    if 8 * word < internal.slot_size as usize {
                        grid.at_byte(start + 8 * word).store(value);
                    }
                }
            },
        );
    }

    /// One thread works out a leaf, and six write it, so that a warp's stores fill whole cache lines.
    #[inline(always)]
    fn write_leaves(
        &self,
        block: Block,
        ends: Place<'_, [LeafEnds; CHUNK as usize]>,
        first: u32,
        count: u32,
        commits: bool,
    ) {
        const QUADS: u32 = (size_of::<LeafHead>() / size_of::<Quad>()) as u32;
        let Target { grid, layout, .. } = &self.target;
        let masks = self.leaves.masks.cast::<Quad>();
        let mask_quad = |leaf: u32, quad: u32| masks.at((first + leaf) as usize * 4 + quad as usize);
        if !commits {
            let quads = if layout.is_sparse { 4 * count } else { 0 };
            return block.for_each(quads, |quad| mask_quad(quad / 4, quad % 4).store(Quad::zeroed()));
        }
        block.for_each(
            count,
            #[inline(always)]
            |leaf| {
                let [before, .., after]: [Quad; QUADS as usize] =
                    bytemuck::must_cast(self.leaf_head(first + leaf));
                ends.at(leaf).store([before, after]);
            },
        );
        let member_of = |leaf: u32| self.leaves.leaves.load(first + leaf).member();
        let start_of = |leaf: u32| self.target.place(&self.nodes, member_of(leaf)).leaf(layout, first + leaf);
        let (start, is_one_member) = (start_of(0), member_of(0) == member_of(count - 1));
        block.for_each_part::<QUADS>(
            count,
            #[inline(always)]
            |leaf, quad| {
                let contents = if quad == 0 || quad == QUADS - 1 {
                    ends.at(leaf).at(quad.min(1)).load()
                } else if layout.is_sparse {
                    let scratch = mask_quad(leaf, quad - 1);
                    let bits = scratch.load();
                    scratch.store(Quad::zeroed());
                    bits
                } else {
                    Quad([u64::MAX; 2])
                };
                let start =
                    if is_one_member { start + (leaf * layout.leaf_size) as usize } else { start_of(leaf) };
                grid.at_byte(start + quad as usize * size_of::<Quad>()).store(contents);
            },
        );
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
