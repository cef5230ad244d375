//! Laying a stored grid out as a volume's: level by level without gaps, in a type that kernels know, with the
//! indices in turn.

use broadleaf_device::math::set_bits;
use bytemuck::{Pod, bytes_of};

use super::Budget;
use super::encoding::LEAF_PAYLOAD;
use super::limit::with_room;
use super::stored::Stored;
use super::tree::{Node, Slots, Tree, shape_of};
use crate::layout::*;
use crate::mask::LeafMask;
use crate::{BoundingBox, Counts, Result};

/// A leaf's extent and flags, without the bits for numbered statistics and for the width of codes.
const WITHOUT_ENCODING: u32 = u32::MAX >> 4;

pub(crate) fn put<T: Pod>(bytes: &mut [u8], at: usize, value: T) {
    bytes[at..at + size_of::<T>()].copy_from_slice(bytes_of(&value));
}

struct Rewriter<'a> {
    stored: &'a Stored<'a>,
    grid: Vec<u8>,
}

/// The counts of voxels and tiles in the headers, and the root's box, are left for the caller.
pub fn rewrite(stored: &Stored<'_>, tree: &Tree, budget: &mut Budget) -> Result<Vec<u8>> {
    let ([leaves, lowers, uppers], layout) = (&tree.levels, &stored.layout);
    let node_counts = [leaves, lowers, uppers].map(|nodes| nodes.len() as u32);
    let nodes = Counts::of_nodes(node_counts);
    let levels = Levels::with_room(layout, tree.root_tiles.len() as u32, nodes);
    if !layout.is_index {
        budget.spend(levels.end.saturating_sub(stored.bytes.len()) as u64, "decoding its values")?;
    }
    let statistics = if stored.kind.is_verbatim() { stored.header.flags & HAS_STATISTICS } else { 0 };
    let header = GridHeader {
        magic: MAGIC,
        // Stores would make it wrong.
        checksum: NO_CHECKSUM,
        version: VERSION,
        flags: stored.header.flags & HAS_BOUNDS | statistics | BREADTH_FIRST,
        grid_index: 0,
        grid_count: 1,
        size: levels.end as u64,
        grid_type: stored.kind.loaded.code(),
        blind_offset: levels.end as i64,
        blind_count: 0,
        ..stored.header
    };
    let mut rewriter = Rewriter { stored, grid: with_room(levels.end)? };
    rewriter.grid.extend(bytes_of(&header));
    rewriter.grid.extend(bytes_of(&TreeHeader {
        offsets: levels.tree_offsets(),
        node_counts,
        ..stored.tree
    }));
    rewriter.root(&tree.root_tiles, levels.uppers);
    rewriter.internal_nodes(2, uppers, levels.lowers, layout.lower.size);
    rewriter.internal_nodes(1, lowers, levels.leaves, layout.leaf_size);
    if layout.is_index {
        rewriter.index_leaves(leaves)
    } else {
        rewriter.valued_leaves(leaves)
    }
    Ok(rewriter.grid)
}

impl Rewriter<'_> {
    /// Adds `size` bytes, of which those after the first `kept` are zeros, and says where they start.
    fn append(&mut self, from: usize, kept: usize, size: u32) -> usize {
        let start = self.grid.len();
        self.grid.extend(&self.stored.bytes[from..from + kept]);
        self.grid.resize(start + size as usize, 0);
        start
    }

    /// [`append`](Self::append) for a root or its tile, whose one value is at `value`.
    fn append_with_value(&mut self, from: usize, value: u32, size: u32) -> usize {
        let (Stored { bytes, kind, layout, .. }, value) = (self.stored, value as usize);
        let kept =
            if kind.is_verbatim() { size as usize } else { value + if layout.is_index { 0 } else { 4 } };
        let start = self.append(from, kept, size);
        if kind.encoding.is_narrow() {
            put(&mut self.grid, start + value, kind.encoding.widened(&bytes[from + value..]));
        }
        start
    }

    fn root(&mut self, tiles: &[usize], mut next_child: usize) {
        let (stored, layout) = (self.stored, &self.stored.layout);
        self.append_with_value(stored.root, layout.background, layout.root_size);
        for &tile in tiles {
            let start = self.append_with_value(tile, layout.tile_value, layout.tile_size);
            if stored.read::<i64>(tile + TILE_CHILD) != 0 {
                put(&mut self.grid, start + TILE_CHILD, (next_child - ROOT) as u64);
                next_child += layout.upper.size as usize;
            }
        }
    }

    fn internal_nodes(&mut self, level: usize, nodes: &[Node], mut next_child: usize, child_size: u32) {
        let (stored, internal, shape) = (self.stored, self.stored.internal(level), shape_of(level));
        for node in nodes {
            let kept = match stored.layout.is_index {
                true if node.is_tile => 0,
                true => VALUE_MASK,
                false => internal.size as usize,
            };
            let start = self.append(node.at, kept, internal.size);
            let bytes = &mut self.grid[start..];
            // A node's box is all that says where it is, and that of one without active voxels may not.
            if node.is_tile || shape.origin(stored.read(node.at)) != node.origin {
                put(bytes, 0, BoundingBox::cube(node.origin, shape.side()));
            }
            for word in 0..shape.slots() / 64 {
                let Slots { stored: children, expanded, active } = stored.slots(level, node, word);
                let children = children | expanded;
                put(bytes, VALUE_MASK + 8 * word as usize, active);
                put(bytes, (internal.child_mask + 8 * word) as usize, children);
                for bit in set_bits(children) {
                    put(bytes, internal.slot(64 * word + bit), (next_child - start) as u64);
                    next_child += child_size as usize;
                }
                for bit in set_bits(if stored.kind.encoding.is_narrow() { !children } else { 0 }) {
                    let slot = internal.slot(64 * word + bit);
                    let value = stored.kind.encoding.widened(&bytes[slot..]);
                    put(bytes, slot, u64::from(value));
                }
            }
        }
    }

    fn index_leaves(&mut self, leaves: &[Node]) {
        let (is_sparse, mut next_index) = (self.stored.layout.is_sparse, 1);
        for leaf in leaves {
            let mut head = match leaf.is_tile {
                true => LeafHead {
                    prefix: LeafMask::FULL.packed_prefix(),
                    ..LeafHead::new(leaf.origin, LeafMask::FULL)
                },
                false => self.stored.read(leaf.at),
            };
            head.extent_and_flags &= WITHOUT_ENCODING;
            head.first_index = next_index;
            next_index += u64::from(if is_sparse { head.mask.count() } else { LEAF_VOXELS });
            self.grid.extend(bytes_of(&head));
        }
    }

    fn valued_leaves(&mut self, leaves: &[Node]) {
        let Stored { bytes, kind, layout, .. } = self.stored;
        for leaf in leaves {
            if kind.is_verbatim() {
                self.append(leaf.at, layout.leaf_size as usize, layout.leaf_size);
                continue;
            }
            let start = self.append(leaf.at, LEAF_PAYLOAD, layout.leaf_values);
            let flags = self.stored.read::<LeafHead>(leaf.at).extent_and_flags & WITHOUT_ENCODING;
            put(&mut self.grid, start + std::mem::offset_of!(LeafHead, extent_and_flags), flags);
            self.grid.extend(bytes_of(&kind.encoding.decoded(&bytes[leaf.at..])));
        }
    }
}
