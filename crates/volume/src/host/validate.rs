//! Checking a grid's bytes, on the host and with none of the builder's code.
//!
//! Kernels trust what passes here, so every offset that a query can follow is checked.

use bytemuck::{Pod, pod_read_unaligned};

use super::error::require;
use super::grid::Summary;
use crate::coord::{BoundingBox, Coord, LEAF, LOWER, Level, UPPER, root_key, root_order};
use crate::layout::*;
use crate::mask::{set_bits, unpack_prefix};
use crate::{Counts, Error, Flags, GridType, Result};

const GRID_MAGIC: u64 = u64::from_le_bytes(*b"NanoVDB1");
const LONG_NAME: u32 = 1;

/// What the check learned.
pub(crate) struct Checked {
    pub summary: Summary,
    pub grid_type: GridType,
    pub root_is_sorted: bool,
    /// Counted from the masks, because some writers' headers are wrong about both.
    pub active_voxels: u64,
    pub active_tiles: [u32; 3],
}

pub(crate) fn is_grid_magic(magic: u64) -> bool {
    magic == MAGIC || magic == GRID_MAGIC
}

pub(crate) fn check_version(version: u32) -> Result<()> {
    let major = version >> 21;
    require!(major == VERSION >> 21, Unsupported, "NanoVDB version {major} cannot be read, only version 32");
    Ok(())
}

/// With `is_ours`, also checks what only this library's builds promise: tight boxes, exact counts, and
/// the background in every empty slot.
pub(crate) fn check_grid(bytes: &[u8], is_ours: bool) -> Result<Checked> {
    let length = bytes.len();
    require!(length >= size_of::<Summary>(), Malformed, "truncated: {length} bytes are too few for a grid");
    let summary: Summary = pod_read_unaligned(&bytes[..size_of::<Summary>()]);
    let grid_type = check_header(&summary.header, length)?;
    let (bytes, layout) = (&bytes[..summary.header.size as usize], NodeLayout::of(grid_type));
    let starts = check_levels(&summary, &layout)?;
    let mut walk = Walk {
        bytes,
        layout,
        starts,
        summary: &summary,
        is_ours,
        seen: [0; 3],
        indexed: 0,
        active_voxels: 0,
        active_tiles: [0; 3],
    };
    let root_is_sorted = walk.root()?;
    let Walk { seen, indexed, active_voxels, active_tiles, .. } = walk;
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
        !layout.is_index || active_tiles == [0; 3],
        Unsupported,
        "index grids with active constant tiles cannot be read"
    );
    if is_ours {
        let values = if layout.is_index { indexed + 1 } else { 0 };
        let counted = (summary.tree.active_voxels, summary.header.value_count) == (active_voxels, values);
        require!(
            counted && root_is_sorted,
            Malformed,
            "the header does not describe the {active_voxels} voxels of the tree"
        );
    }
    Ok(Checked { summary, grid_type, root_is_sorted, active_voxels, active_tiles })
}

fn check_header(header: &GridHeader, available: usize) -> Result<GridType> {
    require!(is_grid_magic(header.magic), Malformed, "the grid does not start with NanoVDB's magic number");
    check_version(header.version)?;
    let size = header.size;
    require!(
        size <= available as u64,
        Malformed,
        "truncated: the grid claims {size} bytes, and {available} are there"
    );
    require!(header.name.contains(&0), Malformed, "the grid's name is unterminated");
    require!(header.flags & LONG_NAME == 0, Unsupported, "grids with names over 255 bytes cannot be read");
    require!(header.blind_count == 0, Unsupported, "grids with blind data (channels) cannot be read");
    require!(
        header.flags & BREADTH_FIRST != 0,
        Unsupported,
        "grids that are not in breadth-first order cannot be read"
    );
    GridType::from_code(header.grid_type).ok_or_else(|| match header.grid_type {
        13..=16 => Error::Unsupported("quantised grids (Fp4, Fp8, Fp16, FpN) cannot be read".into()),
        code => Error::Unsupported(format!("grids of NanoVDB type number {code} cannot be read")),
    })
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
    let nodes = Counts { voxels: 0, ..summary.counts(layout) };
    require!(
        nodes.exceeding(Counts::LIMIT) == Flags::NONE,
        Unsupported,
        "the grid has more nodes than the limit of {}",
        Counts::LIMIT
    );
    Ok(starts)
}

struct Walk<'a> {
    bytes: &'a [u8],
    summary: &'a Summary,
    layout: NodeLayout,
    is_ours: bool,
    /// These three run leaf, lower, upper.
    starts: [usize; 3],
    seen: [u32; 3],
    active_tiles: [u32; 3],
    indexed: u64,
    active_voxels: u64,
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
        let is_next =
            self.seen[level] < self.summary.tree.node_counts[level] && offset == (expected - parent) as i64;
        require!(
            is_next,
            Malformed,
            "the child offset {offset} at byte {slot} does not lead to the next node"
        );
        self.seen[level] += 1;
        Ok(expected)
    }

    fn add_tiles(&mut self, level: usize, count: u32, voxels_each: u64) {
        self.active_tiles[level] = self.active_tiles[level].saturating_add(count);
        self.active_voxels = self.active_voxels.saturating_add(u64::from(count) * voxels_each);
    }

    fn expect_bounds(&self, node: usize, found: BoundingBox, expected: BoundingBox) -> Result<()> {
        require!(
            !self.is_ours || found == expected,
            Malformed,
            "the node at byte {node} has {found:?}, not {expected:?}"
        );
        Ok(())
    }

    /// Returns whether the tiles are in voxel order.
    fn root(&mut self) -> Result<bool> {
        let (mut keys, mut bounds) = (Vec::new(), BoundingBox::EMPTY);
        for tile in 0..self.summary.root_tiles {
            let tile = self.layout.tile(tile);
            let key = self.read::<u64>(tile);
            let origin = [42, 21, 0].map(|shift| ((key >> shift) << 12) as i32);
            require!(
                root_key(origin) == key,
                Malformed,
                "the root tile at byte {tile} has an impossible key"
            );
            keys.push(root_order(key));
            if self.read::<i64>(tile + TILE_CHILD) != 0 {
                let upper = self.next_child(2, self.layout.upper.size, ROOT, tile + TILE_CHILD)?;
                include(&mut bounds, self.internal(2, upper, origin)?);
            } else if self.read::<u32>(tile + TILE_ACTIVE) != 0 {
                self.add_tiles(2, 1, 1 << 36);
            }
        }
        self.expect_bounds(ROOT, self.summary.bounds, bounds)?;
        let is_sorted = keys.is_sorted();
        keys.sort_unstable();
        require!(
            keys.windows(2).all(|pair| pair[0] != pair[1]),
            Malformed,
            "two root tiles have the same key"
        );
        Ok(is_sorted)
    }

    fn internal(&mut self, level: usize, node: usize, origin: Coord) -> Result<BoundingBox> {
        let (internal, shape, child_size, slot_voxels): (_, Level, _, _) = match level {
            2 => (self.layout.upper, UPPER, self.layout.lower.size, 1 << 21),
            _ => (self.layout.lower, LOWER, self.layout.leaf_size, 1 << 9),
        };
        let background =
            &self.bytes[ROOT + self.layout.background as usize..][..self.layout.value_size as usize];
        let mut bounds = BoundingBox::EMPTY;
        for word in 0..shape.slots() / 64 {
            let children = self.read::<u64>(node + (internal.child_mask + 8 * word) as usize);
            let active = self.read::<u64>(node + VALUE_MASK + 8 * word as usize);
            self.add_tiles(level - 1, (active & !children).count_ones(), slot_voxels);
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
        let is_in_turn = !self.layout.is_index || head.first_index == self.indexed + 1;
        require!(is_in_turn, Unsupported, "index grids that also number tiles or statistics cannot be read");
        self.indexed += u64::from(if self.layout.is_sparse { active } else { LEAF_VOXELS });
        self.active_voxels = self.active_voxels.saturating_add(active.into());
        let max = [0, 1, 2]
            .map(|axis| head.min[axis].wrapping_add(head.extent_and_flags.to_le_bytes()[axis].into()));
        self.expect_bounds(node, BoundingBox { min: head.min, max }, bounds)?;
        Ok(bounds)
    }
}
