//! Places in a forest of octrees, whose roots are the cells of a uniform grid of the coarsest level.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;
use broadleaf_volume::{Coord, Precision};

use crate::CellView;

/// An aligned cube, `2^level` finest voxels wide, which may be a cell, be split, or be outside the grid.
#[derive(Clone, Copy)]
pub(crate) struct Cube {
    pub root: u32,
    pub level: u32,
    /// Its lowest voxel, from that of its root.
    pub corner: Coord,
}

/// The bits that [`Cube::packed`] takes.
pub(crate) const PACKED_BITS: u32 = 24;

impl Cube {
    /// Its level and corner.
    #[inline(always)]
    pub fn packed(self) -> u32 {
        let [x, y, z] = self.corner;
        self.level << 21 | (x << 14 | y << 7 | z) as u32
    }

    #[inline(always)]
    pub fn unpack(root: u32, packed: u32) -> Self {
        Self {
            root,
            level: packed >> 21 & 7,
            corner: by_axis(|axis| (packed >> (14 - 7 * axis) & 127) as i32),
        }
    }

    /// Which child of its parent it is: `4 x + 2 y + z`.
    #[inline(always)]
    pub fn octant(self) -> u32 {
        let [x, y, z] = by_axis(|axis| self.corner[axis] as u32 >> self.level & 1);
        4 * x + 2 * y + z
    }

    #[inline(always)]
    pub fn parent(self) -> Self {
        let level = self.level + 1;
        Self { level, corner: by_axis(|axis| self.corner[axis] & -1 << level), ..self }
    }

    #[inline(always)]
    pub fn child(self, octant: u32) -> Self {
        let level = self.level - 1;
        let corner = by_axis(|axis| self.corner[axis] | (octant as i32 >> (2 - axis) & 1) << level);
        Self { level, corner, ..self }
    }
}

/// The outward direction of side `2 axis + is_high`.
#[inline(always)]
pub(crate) fn direction(side: u32) -> [i32; 3] {
    by_axis(|axis| if axis as u32 == side / 2 { 2 * (side & 1) as i32 - 1 } else { 0 })
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Roots<'a> {
    /// Its coordinates count roots, but its transform is that of the finest voxels.
    pub grid: CellView<'a>,
    pub level: u32,
}

impl Roots<'_> {
    /// The coordinates of the root that holds a finest voxel, and the corner there of its cube of a level.
    #[inline(always)]
    pub fn divide(root_level: u32, voxel: Coord, level: u32) -> (Coord, Coord) {
        let within = ((1 << root_level) - 1) & -1 << level;
        (by_axis(|axis| voxel[axis] >> root_level), by_axis(|axis| voxel[axis] & within))
    }

    /// A cube's lowest voxel, within its environment.
    #[inline(always)]
    pub fn coord(&self, cube: Cube) -> Coord {
        let root = self.grid.coord(cube.root);
        by_axis(|axis| root[axis] << self.level | cube.corner[axis])
    }

    /// The world position of local coordinates, which run from 0 to 1 across a cube.
    #[inline(always)]
    pub fn position<R: Precision>(&self, cube: Cube, local: [R; 3]) -> [R; 3] {
        let (coord, width) = (self.coord(cube), R::from_i32(1 << cube.level));
        let index = by_axis(|axis| R::from_i32(coord[axis]) + (local[axis] * width - R::from(0.5)));
        self.grid.volume().transform().index_to_world(index)
    }

    /// The cube of the same size at an offset of -1, 0 or 1 along each axis, if it has a root.
    #[inline(always)]
    pub fn beside(&self, cube: Cube, offset: [i32; 3]) -> Option<Cube> {
        let moved = by_axis(|axis| cube.corner[axis] + (offset[axis] << cube.level));
        let ([x, y, z], corner) = Self::divide(self.level, moved, 0);
        let root = if x | y | z == 0 { cube.root } else { self.grid.neighbor(cube.root, [x, y, z])? };
        Some(Cube { root, corner, ..cube })
    }
}
