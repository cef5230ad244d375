//! Finding the nodes of a stored grid, wherever they lie.

use broadleaf_algorithms::require;
use broadleaf_device::math::set_bits;

use super::Budget;
use super::encoding::{own_width, packed_leaf};
use super::limit::with_room;
use super::stored::{LEVEL_NAMES, Stored};
use crate::coord::{Coord, LEAF, LOWER, Level, UPPER, root_key, root_order, root_origin};
use crate::layout::*;
use crate::{Counts, Result};

/// A query scans a root that is out of order, so a longer one is sorted although that renumbers its voxels.
const MOST_UNSORTED_TILES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Node {
    pub origin: Coord,
    /// It stands for a part of an index grid's active constant tile, since each of our voxels has its own index.
    pub is_tile: bool,
    /// Where the node is, all within the grid, or where the tile's index is.
    pub at: usize,
}

pub struct Tree {
    /// The offset of each root tile.
    pub root_tiles: Vec<usize>,
    /// The leaves, lower nodes and upper nodes, each in the order of their parents' slots.
    pub levels: [Vec<Node>; 3],
}

pub fn shape_of(level: usize) -> Level {
    [LEAF, LOWER, UPPER][level]
}

/// 64 slots of an internal node.
pub struct Slots {
    /// The slots that have a child in the grid.
    pub stored: u64,
    /// The slots that get a child in place of a tile.
    pub expanded: u64,
    /// The slots that stay active tiles.
    pub active: u64,
}

impl Stored<'_> {
    pub fn slots(&self, level: usize, node: &Node, word: u32) -> Slots {
        if node.is_tile {
            return Slots { stored: 0, expanded: u64::MAX, active: 0 };
        }
        let mask = |mask: usize| self.read::<u64>(node.at + mask + 8 * word as usize);
        // NanoVDB's builder can leave the value bit set under a child.
        let stored = mask(self.internal(level).child_mask as usize);
        let tiles = mask(VALUE_MASK) & !stored;
        let expanded = if self.layout.is_index { tiles } else { 0 };
        Slots { stored, expanded, active: tiles & !expanded }
    }

    pub fn find_nodes(&self, budget: &mut Budget) -> Result<Tree> {
        let root_tiles = self.root_tiles_in_order()?;
        let mut uppers = Vec::new();
        for &tile in &root_tiles {
            if self.read::<i64>(tile + TILE_CHILD) != 0 {
                uppers.push(self.child(2, self.root, tile + TILE_CHILD, root_origin(self.read(tile)))?);
            } else {
                require!(
                    !self.layout.is_index || self.read::<u32>(tile + TILE_ACTIVE) == 0,
                    Unsupported,
                    "the root tile at byte {tile} is active, and an index grid cannot number 4096^3 voxels"
                );
            }
        }
        self.expect_count(2, uppers.len() as u64)?;
        let lowers = self.children(2, &uppers, budget)?;
        let leaves = self.children(1, &lowers, budget)?;
        Ok(Tree { root_tiles, levels: [leaves, lowers, uppers] })
    }

    fn root_tiles_in_order(&self) -> Result<Vec<usize>> {
        let mut tiles = with_room(self.root_tiles)?;
        tiles.extend((0..self.root_tiles).map(|number| self.root_tile(number)));
        for &tile in &tiles {
            let key = self.read(tile);
            require!(
                root_key(root_origin(key)) == key,
                Malformed,
                "the root tile at byte {tile} has an impossible key"
            );
        }
        if tiles.len() > MOST_UNSORTED_TILES {
            tiles.sort_unstable_by_key(|&tile| root_order(self.read(tile)));
        }
        Ok(tiles)
    }

    fn expect_count(&self, level: usize, reached: u64) -> Result<()> {
        let (declared, name) = (self.tree.node_counts[level], LEVEL_NAMES[level]);
        require!(
            reached == declared.into(),
            Malformed,
            "the tree reaches {reached} {name}, and its header says {declared}"
        );
        Ok(())
    }

    /// They are counted before any room is made for them.
    fn children(&self, level: usize, parents: &[Node], budget: &mut Budget) -> Result<Vec<Node>> {
        let (shape, internal) = (shape_of(level), self.internal(level));
        let words =
            || parents.iter().flat_map(|parent| (0..shape.slots() / 64).map(move |word| (parent, word)));
        let (mut stored, mut expanded) = (0, 0);
        for (parent, word) in words() {
            let slots = self.slots(level, parent, word);
            stored += u64::from(slots.stored.count_ones());
            expanded += u64::from(slots.expanded.count_ones());
        }
        self.expect_count(level - 1, stored)?;
        let (voxels, most) =
            (u128::from(expanded) * (shape.slot_side() as u128).pow(3), Counts::LIMIT.voxels);
        require!(
            voxels <= most.into(),
            Unsupported,
            "the constant tiles of this index grid have {voxels} voxels, and a volume can number {most}"
        );
        let size = if level == 2 { self.layout.lower.size } else { self.layout.leaf_size };
        budget.spend_on_tiles(expanded, size.into())?;

        let mut children = with_room((stored + expanded) as usize)?;
        for (parent, word) in words() {
            let Slots { stored, expanded, .. } = self.slots(level, parent, word);
            for bit in set_bits(stored | expanded) {
                let (slot, is_stored) = (64 * word + bit, stored >> bit & 1 != 0);
                let at = if parent.is_tile { parent.at } else { parent.at + internal.slot(slot) };
                let origin = shape.slot_origin(parent.origin, slot);
                children.push(match is_stored {
                    true => self.child(level - 1, parent.at, at, origin)?,
                    false => Node { origin, is_tile: true, at },
                });
            }
        }
        Ok(children)
    }

    /// Follows the offset in a slot.
    fn child(&self, level: usize, parent: usize, slot: usize, origin: Coord) -> Result<Node> {
        let offset = self.read::<i64>(slot);
        let at = parent.wrapping_add_signed(offset as isize);
        require!(
            self.may_be_node(level, at),
            Malformed,
            "the child offset {offset} at byte {slot} does not lead to one of the {}",
            LEVEL_NAMES[level]
        );
        let corner: Coord = self.read(at);
        require!(
            level > 0 || LEAF.origin(corner) == origin,
            Malformed,
            "the leaf at byte {at} says it is at {corner:?}, and its parent {origin:?}"
        );
        Ok(Node { origin, is_tile: false, at })
    }

    fn may_be_node(&self, level: usize, at: usize) -> bool {
        if at < ROOT || !at.is_multiple_of(32) || !self.holds(at, size_of::<LeafHead>()) {
            return false;
        }
        let Some(size) = self.node_size(level) else {
            let width = own_width(&self.bytes[at..]);
            return width <= 16 && self.holds(at, packed_leaf(width));
        };
        let is_in_level = at.checked_sub(self.level_start(level)).is_some_and(|within| {
            within.is_multiple_of(size) && within / size < self.tree.node_counts[level] as usize
        });
        self.holds(at, size) && (is_in_level || !self.is_by_level())
    }
}
