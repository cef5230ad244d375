//! NanoVDB's byte layout.

use broadleaf_device::{KernelArg, ScalarType};
use bytemuck::{Pod, Zeroable};

use crate::coord::{BoundingBox, Coord, LOWER, Level, UPPER};
use crate::mask::LeafMask;
use crate::transform::Map;
use crate::{Counts, GridType};

/// The one magic number that every reader accepts, for both files and grids.
pub const MAGIC: u64 = u64::from_le_bytes(*b"NanoVDB0");
pub const VERSION: u32 = 32 << 21 | 9 << 10 | 2;
pub const NO_CHECKSUM: u64 = u64::MAX;

pub const HAS_LONG_NAME: u32 = 1;
pub const HAS_BOUNDS: u32 = 2;
pub const HAS_RANGE: u32 = 4;
pub const HAS_STATISTICS: u32 = HAS_RANGE | 8 | 16;
pub const BREADTH_FIRST: u32 = 32;

pub const TREE: usize = size_of::<GridHeader>();
/// The format lets the root move; in a `Volume` it is always here.
pub const ROOT: usize = TREE + size_of::<TreeHeader>();
pub const ROOT_TILE_COUNT: usize = 24;
/// All of a root's tiles are then within 2³¹ bytes.
pub const MOST_ROOT_TILES: u32 = (1 << 25) - 1;
pub const TILE_CHILD: usize = 8;
pub const TILE_ACTIVE: usize = 16;
/// In upper and lower nodes; the child mask follows it.
pub const VALUE_MASK: usize = 32;
pub const LEAF_MASK: usize = core::mem::offset_of!(LeafHead, mask);
pub const LEAF_VOXELS: u32 = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GridHeader {
    pub magic: u64,
    pub checksum: u64,
    pub version: u32,
    pub flags: u32,
    pub grid_index: u32,
    pub grid_count: u32,
    pub size: u64,
    pub name: [u8; 256],
    pub map: Map,
    pub world_bounds: [[f64; 3]; 2],
    pub voxel_size: [f64; 3],
    pub class: u32,
    pub grid_type: u32,
    pub blind_offset: i64,
    pub blind_count: u32,
    pub unused: u32,
    pub value_count: u64,
    pub reserved: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TreeHeader {
    /// From this header to the leaves, lower nodes, upper nodes and root.
    pub offsets: [u64; 4],
    /// Leaves, lower nodes, upper nodes.
    pub node_counts: [u32; 3],
    pub active_tiles: [u32; 3],
    pub active_voxels: u64,
}

/// All of an index leaf. A valued leaf starts the same way, with statistics in the last two fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct LeafHead {
    pub min: Coord,
    /// The extent of the bounding box on each axis, then flags, a byte each.
    pub extent_and_flags: u32,
    pub mask: LeafMask,
    /// NanoVDB's indices start at 1; 0 is the background.
    pub first_index: u64,
    pub prefix: u64,
}

const _: () = assert!(TREE == 672 && ROOT == 736 && size_of::<LeafHead>() == 96);

impl LeafHead {
    #[inline(always)]
    pub fn new(origin: Coord, mask: LeafMask) -> Self {
        let BoundingBox { min, max } = mask.bounds(origin);
        let extent = |axis: usize| ((max[axis] - min[axis]) as u32) << (8 * axis);
        Self {
            min,
            extent_and_flags: extent(0) | extent(1) | extent(2) | HAS_BOUNDS << 24,
            mask,
            first_index: 0,
            prefix: 0,
        }
    }
}

/// An upper or a lower node.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Internal {
    pub size: u32,
    pub child_mask: u32,
    pub table: u32,
    pub slot_size: u32,
}

impl Internal {
    /// Where its least value is, and then its greatest: after the two masks.
    #[inline(always)]
    pub fn range(&self) -> usize {
        2 * self.child_mask as usize - VALUE_MASK
    }

    #[inline(always)]
    pub fn slot(&self, slot: u32) -> usize {
        (self.table + slot * self.slot_size) as usize
    }
}

/// The sizes and offsets that depend on the grid's type.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct NodeLayout {
    pub upper: Internal,
    pub lower: Internal,
    pub value_size: u32,
    pub root_size: u32,
    pub background: u32,
    pub tile_size: u32,
    pub tile_value: u32,
    pub leaf_size: u32,
    pub leaf_values: u32,
    pub is_index: bool,
    /// Only active voxels have an index. In other grids all 512 of a leaf do.
    pub is_sparse: bool,
}

impl NodeLayout {
    /// Follows from C++'s layout rules for a value and four statistics: two values and two floats.
    pub fn of(grid_type: GridType) -> Self {
        // An index grid's values are 64-bit indices.
        let (scalar, components) = grid_type.components().unwrap_or((ScalarType::I64, 1));
        let (value_size, alignment) = (components * scalar.size() as u32, scalar.size() as u32);
        let padded = |bytes: u32| bytes.next_multiple_of(32);
        let statistics = 2 * value_size + 2 * alignment;
        let internal = |level: Level| {
            let (mask, slot_size) = (level.slots() / 8, value_size.next_multiple_of(8));
            let table = padded(VALUE_MASK as u32 + 2 * mask + statistics);
            Internal {
                size: table + level.slots() * slot_size,
                child_mask: VALUE_MASK as u32 + mask,
                table,
                slot_size,
            }
        };
        let (background, tile_value) = (28u32.next_multiple_of(alignment), 20u32.next_multiple_of(alignment));
        let is_index = grid_type.is_index();
        let leaf_values = if is_index { size_of::<LeafHead>() as u32 } else { padded(80 + statistics) };
        Self {
            value_size,
            root_size: padded(background + value_size + statistics),
            background,
            tile_size: padded(tile_value + value_size),
            tile_value,
            upper: internal(UPPER),
            lower: internal(LOWER),
            leaf_size: leaf_values + if is_index { 0 } else { LEAF_VOXELS * value_size },
            leaf_values,
            is_index,
            is_sparse: grid_type == GridType::OnIndex,
        }
    }

    /// Where a root tile starts, from the start of its grid.
    #[inline(always)]
    pub fn tile(&self, tile: u32) -> usize {
        ROOT + self.root_size as usize + tile as usize * self.tile_size as usize
    }
}

/// Where each level of a grid starts, from the start of the grid.
#[derive(Clone, Copy, PartialEq, KernelArg)]
#[repr(C)]
pub struct Levels {
    pub uppers: usize,
    pub lowers: usize,
    pub leaves: usize,
    pub end: usize,
}

impl Levels {
    /// Levels with room for just these nodes.
    #[inline(always)]
    pub fn with_room(layout: &NodeLayout, root_tiles: u32, nodes: Counts) -> Self {
        let uppers = layout.tile(root_tiles);
        let lowers = uppers + nodes.upper_nodes as usize * layout.upper.size as usize;
        let leaves = lowers + nodes.lower_nodes as usize * layout.lower.size as usize;
        Self { uppers, lowers, leaves, end: leaves + nodes.leaves as usize * layout.leaf_size as usize }
    }

    #[inline(always)]
    pub fn tree_offsets(&self) -> [u64; 4] {
        [self.leaves, self.lowers, self.uppers, ROOT].map(|offset| (offset - TREE) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_nanovdbs() {
        use GridType::*;
        for (grid_type, expected) in [
            (OnIndex, [96, 32, 32, 24, 270_400, 8256, 33_856, 1088, 96, 96]),
            (F32, [64, 28, 32, 20, 270_400, 8256, 33_856, 1088, 2144, 96]),
            (I64, [96, 32, 32, 24, 270_400, 8256, 33_856, 1088, 4224, 128]),
            (Vec3f, [96, 28, 32, 20, 532_544, 8256, 66_624, 1088, 6272, 128]),
            (Vec3d, [128, 32, 64, 24, 794_720, 8288, 99_424, 1120, 12_448, 160]),
            (Vec4f, [96, 28, 64, 20, 532_576, 8288, 66_656, 1120, 8320, 128]),
            (Vec4d, [160, 32, 64, 24, 1_056_896, 8320, 132_224, 1152, 16_544, 160]),
        ] {
            let layout = NodeLayout::of(grid_type);
            let NodeLayout {
                root_size,
                background,
                tile_size,
                tile_value,
                upper,
                lower,
                leaf_size,
                leaf_values,
                ..
            } = layout;
            let found = [
                root_size,
                background,
                tile_size,
                tile_value,
                upper.size,
                upper.table,
                lower.size,
                lower.table,
                leaf_size,
                leaf_values,
            ];
            assert_eq!(found, expected, "{grid_type:?}");
        }
    }
}
