//! Checking a grid's bytes, on the host and with none of the builder's code.
//!
//! Kernels trust what passes here, so every offset that a query can follow is checked.

use broadleaf_algorithms::require;
use broadleaf_device::math::set_bits;
use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use super::grid::Summary;
use super::import::read_header;
use crate::coord::{BoundingBox, Coord, LEAF, LOWER, Level, UPPER, root_key, root_order, root_origin};
use crate::layout::*;
use crate::mask::unpack_prefix;
use crate::{Counts, Error, Flags, GridType, Result};

/// What the check learned.
#[derive(Zeroable)]
pub(crate) struct Checked {
    pub summary: Summary,
    pub root_is_sorted: bool,
    /// These come from the masks, and not from the headers.
    pub active_voxels: u64,
    pub active_tiles: [u32; 3],
    pub tile_voxels: u64,
    /// Whether a constant tile of the root differs from the background.
    pub root_has_values: bool,
    pub bounds: BoundingBox,
}

/// With `is_ours`, also checks what only this library's builds promise: tight boxes, exact counts, and
/// the background in every empty slot.
pub(crate) fn check_grid(bytes: &[u8], is_ours: bool) -> Result<Checked> {
    let length = bytes.len();
    require!(length >= size_of::<Summary>(), Malformed, "truncated: {length} bytes are too few for a grid");
    let summary: Summary = pod_read_unaligned(&bytes[..size_of::<Summary>()]);
    let grid_type = check_header(&read_header(bytes)?)?;
    let (bytes, layout) = (&bytes[..summary.header.size as usize], NodeLayout::of(grid_type));
    let starts = check_levels(&summary, &layout)?;
    let found = Checked { summary, ..Checked::zeroed() };
    let mut walk = Walk { bytes, layout, starts, is_ours, seen: [0; 3], indexed: 0, found };
    walk.root()?;
    let Walk { seen, indexed, found, .. } = walk;
    let declared = summary.tree.node_counts;
    require!(
        seen == declared,
        Malformed,
        "the tree reaches {seen:?} leaf, lower and upper nodes, and its header says {declared:?}"
    );
    require!(
        indexed <= Counts::LIMIT.voxels.into(),
        Unsupported,
        "the grid's leaves hold {indexed} voxels, and the limit is {}",
        Counts::LIMIT.voxels
    );
    require!(
        !layout.is_index || found.active_tiles == [0; 3],
        Malformed,
        "the index grid has active constant tiles"
    );
    if is_ours {
        let (active_voxels, values) = (found.active_voxels, if layout.is_index { indexed + 1 } else { 0 });
        let counted = (summary.tree.active_voxels, summary.header.value_count) == (active_voxels, values);
        require!(
            counted && found.root_is_sorted,
            Malformed,
            "the header does not describe the {active_voxels} voxels of the tree"
        );
    }
    Ok(found)
}

fn check_header(header: &GridHeader) -> Result<GridType> {
    let is_plain = header.flags & (HAS_LONG_NAME | BREADTH_FIRST) == BREADTH_FIRST && header.blind_count == 0;
    require!(is_plain, Malformed, "the grid is not breadth-first, or claims blind data");
    let code = header.grid_type;
    GridType::from_code(code).ok_or_else(|| Error::Malformed(format!("the grid has the type number {code}")))
}

/// Returns where the leaves, lower nodes and upper nodes start.
fn check_levels(summary: &Summary, layout: &NodeLayout) -> Result<[usize; 3]> {
    let (TreeHeader { offsets, node_counts, .. }, size) = (summary.tree, summary.header.size);
    require!(
        offsets[3] == (ROOT - TREE) as u64,
        Malformed,
        "the root is at offset {}, and not after the tree's header",
        offsets[3]
    );
    let mut end = layout.tile(summary.root_tiles) as u64;
    require!(
        end <= size,
        Malformed,
        "the count of {} root tiles reaches past the end of the grid",
        summary.root_tiles
    );
    require!(
        summary.root_tiles <= MOST_ROOT_TILES,
        Unsupported,
        "the root has more than {MOST_ROOT_TILES} tiles"
    );
    let mut starts = [0; 3];
    for (level, name, node_size) in [
        (2, "upper nodes", layout.upper.size),
        (1, "lower nodes", layout.lower.size),
        (0, "leaves", layout.leaf_size),
    ] {
        let (start, count) = (offsets[level].saturating_add(TREE as u64), node_counts[level]);
        if count > 0 {
            require!(
                start <= size,
                Malformed,
                "the offset of the {name}, {}, is past the end of the grid",
                offsets[level]
            );
            require!(
                start >= end && start.is_multiple_of(32),
                Malformed,
                "the {name} overlap the level before, or are misaligned"
            );
            end = start + u64::from(count) * u64::from(node_size);
            require!(end <= size, Malformed, "the count of {count} {name} reaches past the end of the grid");
            starts[level] = start as usize;
        }
    }
    require!(
        Counts::of_nodes(node_counts).exceeding(Counts::LIMIT) == Flags::NONE,
        Unsupported,
        "the grid has more nodes than the limit of {}",
        Counts::LIMIT
    );
    Ok(starts)
}

struct Walk<'a> {
    bytes: &'a [u8],
    layout: NodeLayout,
    is_ours: bool,
    /// Where each level starts, and how many of its nodes have been seen: leaves, lower nodes, upper nodes.
    starts: [usize; 3],
    seen: [u32; 3],
    indexed: u64,
    found: Checked,
}

fn include(bounds: &mut BoundingBox, other: BoundingBox) {
    bounds.min = [0, 1, 2].map(|axis| bounds.min[axis].min(other.min[axis]));
    bounds.max = [0, 1, 2].map(|axis| bounds.max[axis].max(other.max[axis]));
}

impl Walk<'_> {
    /// Offsets are inside levels that `check_levels` has bounded.
    fn read<T: Pod>(&self, offset: usize) -> T {
        pod_read_unaligned(&self.bytes[offset..offset + size_of::<T>()])
    }

    /// In breadth-first order a child can only be the next node of its level.
    fn next_child(&mut self, level: usize, size: u32, parent: usize, slot: usize) -> Result<usize> {
        let (expected, offset) =
            (self.starts[level] + self.seen[level] as usize * size as usize, self.read::<i64>(slot));
        let is_next = self.seen[level] < self.found.summary.tree.node_counts[level]
            && offset == (expected - parent) as i64;
        require!(
            is_next,
            Malformed,
            "the child offset {offset} at byte {slot} does not lead to the next node"
        );
        self.seen[level] += 1;
        Ok(expected)
    }

    /// Returns the tile's box. Levels run lower node, upper node, root.
    fn add_tile(&mut self, level: usize, min: Coord, side: i32) -> BoundingBox {
        let (found, voxels) = (&mut self.found, (side as u64).pow(3));
        found.active_tiles[level] = found.active_tiles[level].saturating_add(1);
        found.active_voxels = found.active_voxels.saturating_add(voxels);
        found.tile_voxels = found.tile_voxels.saturating_add(voxels);
        BoundingBox { min, max: min.map(|c| c | (side - 1)) }
    }

    fn expect_bounds(&self, node: usize, found: BoundingBox, expected: BoundingBox) -> Result<()> {
        require!(
            !self.is_ours || found == expected,
            Malformed,
            "the node at byte {node} has {found:?}, not {expected:?}"
        );
        Ok(())
    }

    fn root(&mut self) -> Result<()> {
        let (mut keys, mut bounds) = (Vec::new(), BoundingBox::EMPTY);
        for tile in 0..self.found.summary.root_tiles {
            let tile = self.layout.tile(tile);
            let key = self.read::<u64>(tile);
            let origin = root_origin(key);
            require!(
                root_key(origin) == key,
                Malformed,
                "the root tile at byte {tile} has an impossible key"
            );
            keys.push(root_order(key));
            if self.read::<i64>(tile + TILE_CHILD) != 0 {
                let upper = self.next_child(2, self.layout.upper.size, ROOT, tile + TILE_CHILD)?;
                include(&mut bounds, self.internal(2, upper, origin)?);
                continue;
            }
            let value = |at: usize| &self.bytes[at..][..self.layout.value_size as usize];
            self.found.root_has_values |= value(tile + self.layout.tile_value as usize)
                != value(ROOT + self.layout.background as usize);
            if self.read::<u32>(tile + TILE_ACTIVE) != 0 {
                include(&mut bounds, self.add_tile(2, origin, UPPER.side()));
            }
        }
        self.expect_bounds(ROOT, self.found.summary.bounds, bounds)?;
        (self.found.root_is_sorted, self.found.bounds) = (keys.is_sorted(), bounds);
        keys.sort_unstable();
        require!(
            keys.windows(2).all(|pair| pair[0] != pair[1]),
            Malformed,
            "two root tiles have the same key"
        );
        Ok(())
    }

    fn internal(&mut self, level: usize, node: usize, origin: Coord) -> Result<BoundingBox> {
        let (internal, shape, child_size): (_, Level, _) = match level {
            2 => (self.layout.upper, UPPER, self.layout.lower.size),
            _ => (self.layout.lower, LOWER, self.layout.leaf_size),
        };
        require!(
            shape.origin(self.read(node)) == origin,
            Malformed,
            "the node at byte {node} is not at {origin:?}"
        );
        let background =
            &self.bytes[ROOT + self.layout.background as usize..][..self.layout.value_size as usize];
        let mut bounds = BoundingBox::EMPTY;
        for word in 0..shape.slots() / 64 {
            let children = self.read::<u64>(node + (internal.child_mask + 8 * word) as usize);
            let active = self.read::<u64>(node + VALUE_MASK + 8 * word as usize);
            for bit in set_bits(active & !children) {
                let first = shape.slot_origin(origin, 64 * word + bit);
                include(&mut bounds, self.add_tile(level - 1, first, shape.slot_side()));
            }
            let slot_at = |bit| node + internal.slot(64 * word + bit);
            let is_plain = || {
                active == 0
                    && set_bits(!children).all(|bit| self.bytes[slot_at(bit)..].starts_with(background))
            };
            require!(
                !self.is_ours || is_plain(),
                Malformed,
                "the node at byte {node} has an empty slot that is not the background"
            );
            for bit in set_bits(children) {
                let (child, origin) = (
                    self.next_child(level - 1, child_size, node, slot_at(bit))?,
                    shape.slot_origin(origin, 64 * word + bit),
                );
                include(
                    &mut bounds,
                    if level == 2 { self.internal(1, child, origin)? } else { self.leaf(child, origin)? },
                );
            }
        }
        self.expect_bounds(node, self.read(node), bounds)?;
        Ok(bounds)
    }

    fn leaf(&mut self, node: usize, origin: Coord) -> Result<BoundingBox> {
        let head: LeafHead = self.read(node);
        require!(
            LEAF.origin(head.min) == origin,
            Malformed,
            "the leaf at byte {node} says it is at {:?}, and its parent {origin:?}",
            head.min
        );
        let (mut bounds, mut active) = (BoundingBox::EMPTY, 0);
        for (word, &bits) in (0..).zip(&head.mask.0) {
            require!(
                !self.layout.is_sparse || unpack_prefix(head.prefix, word) == active,
                Malformed,
                "the leaf at byte {node} miscounts its voxels"
            );
            active += bits.count_ones();
            for bit in set_bits(if self.is_ours { bits } else { 0 }) {
                let voxel = LEAF.slot_origin(origin, 64 * word + bit);
                include(&mut bounds, BoundingBox { min: voxel, max: voxel });
            }
        }
        if !self.is_ours && active > 0 {
            bounds = head.mask.bounds(origin);
        }
        let is_in_turn = !self.layout.is_index || head.first_index == self.indexed + 1;
        require!(is_in_turn, Malformed, "the indices of the leaf at byte {node} are out of turn");
        self.indexed += u64::from(if self.layout.is_sparse { active } else { LEAF_VOXELS });
        self.found.active_voxels = self.found.active_voxels.saturating_add(active.into());
        let max = [0, 1, 2]
            .map(|axis| head.min[axis].wrapping_add(head.extent_and_flags.to_le_bytes()[axis].into()));
        self.expect_bounds(node, BoundingBox { min: head.min, max }, bounds)?;
        Ok(bounds)
    }
}
