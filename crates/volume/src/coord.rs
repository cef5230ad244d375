//! Voxel coordinates, and their places in the tree.

use broadleaf_device::math::by_axis;
use broadleaf_device::{KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

/// A voxel's integer coordinates. Voxel centres sit on integers.
pub type Coord = [i32; 3];

/// A box of voxels, both corners included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct BoundingBox {
    /// The lowest coordinates.
    pub min: Coord,
    /// The highest coordinates.
    pub max: Coord,
}

impl BoundingBox {
    pub(crate) const EMPTY: Self = Self { min: [i32::MAX; 3], max: [i32::MIN; 3] };

    /// The box of a node or a tile, whose first voxel is a multiple of its side.
    #[inline(always)]
    pub(crate) fn cube(min: Coord, side: i32) -> Self {
        Self { min, max: by_axis(|axis| min[axis] | (side - 1)) }
    }

    /// Whether it has no voxels, because `min` exceeds `max` on some axis.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        (0..3).any(|axis| self.min[axis] > self.max[axis])
    }

    #[inline(always)]
    pub(crate) fn grow_atomically(&self, bounds: Place<'_, Self>) {
        let seen = bounds.load();
        for axis in 0..3usize {
            if self.min[axis] < seen.min[axis] {
                field!(bounds, min).at(axis).fetch_min(self.min[axis]);
            }
            if self.max[axis] > seen.max[axis] {
                field!(bounds, max).at(axis).fetch_max(self.max[axis]);
            }
        }
    }
}

/// One level of the tree: a node has `2^bits` slots a side, each `2^slot_bits` voxels wide.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    bits: u32,
    slot_bits: u32,
}

pub(crate) const LEAF: Level = Level { bits: 3, slot_bits: 0 };
pub(crate) const LOWER: Level = Level { bits: 4, slot_bits: 3 };
pub(crate) const UPPER: Level = Level { bits: 5, slot_bits: 7 };

impl Level {
    #[inline(always)]
    pub const fn slots(self) -> u32 {
        1 << (3 * self.bits)
    }

    /// The voxels along an edge of a node.
    #[inline(always)]
    pub const fn side(self) -> i32 {
        1 << (self.bits + self.slot_bits)
    }

    #[inline(always)]
    pub const fn slot_side(self) -> i32 {
        1 << self.slot_bits
    }

    /// The slot that holds `coord` in its node.
    #[inline(always)]
    pub fn slot(self, coord: Coord) -> u32 {
        let [x, y, z] = coord.map(|c| (c as u32 >> self.slot_bits) & ((1 << self.bits) - 1));
        (x << self.bits | y) << self.bits | z
    }

    /// The first voxel of the node that holds `coord`.
    #[inline(always)]
    pub fn origin(self, coord: Coord) -> Coord {
        coord.map(|c| c & (-1 << (self.bits + self.slot_bits)))
    }

    /// The first voxel of a slot of the node at `origin`.
    #[inline(always)]
    pub fn slot_origin(self, origin: Coord, slot: u32) -> Coord {
        let along = |axis: usize| {
            ((slot >> (self.bits * (2 - axis as u32)) & ((1 << self.bits) - 1)) << self.slot_bits) as i32
        };
        [origin[0] | along(0), origin[1] | along(1), origin[2] | along(2)]
    }
}

/// Visits each leaf that holds some of the eight voxels from `lowest`. Two such cells in three lie in one leaf.
///
/// `visit` gets the first of those voxels, a bit for each of them as corner `4 x + 2 y + z`, and along which axes the leaf
/// is beyond that of `lowest`.
#[inline(always)]
pub(crate) fn for_each_leaf_of_cell(lowest: Coord, mut visit: impl FnMut(Coord, u32, [bool; 3])) {
    let [x, y, z] = by_axis(|axis| u32::from(lowest[axis] & 7 == 7));
    let crossed = x << 2 | y << 1 | z;
    // A byte for each set of crossed axes, with the corners that stay in the lowest leaf.
    let staying = (0x0103_050f_1133_55ffu64 >> (8 * crossed)) as u32 & 0xff;
    let mut corner = 0u32;
    loop {
        let is_beyond = by_axis(|axis| corner & 4 >> axis != 0);
        visit(
            by_axis(|axis| lowest[axis].wrapping_add(is_beyond[axis].into())),
            staying << corner,
            is_beyond,
        );
        // The next subset of the crossed axes.
        corner = corner.wrapping_sub(crossed) & crossed;
        if corner == 0 {
            return;
        }
    }
}

/// The key that the root table stores for the upper node that holds `coord`.
#[inline(always)]
pub(crate) fn root_key(coord: Coord) -> u64 {
    let [x, y, z] = coord.map(|c| u64::from(c as u32 >> 12));
    x << 42 | y << 21 | z
}

/// The first voxel of the upper node with this key.
#[inline(always)]
pub(crate) fn root_origin(key: u64) -> Coord {
    [((key >> 42) << 12) as i32, ((key >> 21) << 12) as i32, (key << 12) as i32]
}

/// Stored keys sort negative coordinates last; voxel order is signed, so the sign bits are flipped.
#[inline(always)]
pub(crate) fn root_order(key: u64) -> u64 {
    key ^ root_key([i32::MIN; 3])
}

/// A number that rises with a voxel's index, in any grid that has it.
#[inline(always)]
#[doc(hidden)]
pub fn voxel_order(coord: Coord) -> u128 {
    let within = (u64::from(UPPER.slot(coord)) << 12 | u64::from(LOWER.slot(coord))) << 9
        | u64::from(LEAF.slot(coord));
    u128::from(root_order(root_key(coord))) << 64 | u128::from(within)
}
