//! Querying an adaptive grid from a kernel.

use broadleaf_device::math::by_axis;
use broadleaf_device::{KernelArg, SliceMut};
use broadleaf_volume::{Coord, Precision, Transform};

use crate::adaptive::cube::{Cube, PACKED_BITS, Roots, direction};
use crate::adaptive::faces::{FaceRecord, NO_CELL};
use crate::adaptive::forest::Forest;

/// The numbers of cells and of faces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub struct AdaptiveCounts {
    pub cells: u32,
    pub faces: u32,
    /// The faces that have one cell.
    pub boundary_faces: u32,
}

/// A square between two cells, or between one and the outside. It may be a part of a side of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Face {
    /// Its only cell, or the one on its lower side.
    pub inner: u32,
    /// The other cell, which a boundary face lacks.
    pub outer: Option<u32>,
    /// The side of the inner cell that it is on: -x, +x, -y, +y, -z or +z. Its normal points out of that side.
    pub side: u32,
    /// It is `2^level` finest voxels wide.
    pub level: u32,
}

/// An [`AdaptiveGrid`](crate::adaptive::AdaptiveGrid) as a kernel sees it.
///
/// An index that is not below its count panics on the CPU and traps on a GPU.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct AdaptiveView<'a> {
    pub(crate) forest: Forest<'a>,
    pub(crate) faces: SliceMut<'a, FaceRecord>,
    pub(crate) boundary: SliceMut<'a, u32>,
}

impl AdaptiveView<'_> {
    /// The numbers of cells and of faces.
    #[inline(always)]
    pub fn counts(&self) -> AdaptiveCounts {
        AdaptiveCounts {
            cells: self.forest.cells.len() as u32,
            faces: self.faces.len() as u32,
            boundary_faces: self.boundary.len() as u32,
        }
    }

    /// The number of levels, some of which may have no cells.
    #[inline(always)]
    pub fn level_count(&self) -> u32 {
        self.forest.roots.level + 1
    }

    /// The map between the index space of the finest voxels and world space.
    #[inline(always)]
    pub fn transform(&self) -> &Transform {
        self.forest.roots.grid.volume().transform()
    }

    /// The lowest of a cell's finest voxels, within its environment.
    #[inline(always)]
    pub fn coord(&self, cell: u32) -> Coord {
        self.forest.roots.coord(self.forest.cube_of(cell))
    }

    /// A cell is `2^level` finest voxels wide.
    #[inline(always)]
    pub fn level(&self, cell: u32) -> u32 {
        self.forest.cube_of(cell).level
    }

    /// A cell's environment: 0 in a grid without them.
    #[inline(always)]
    pub fn environment(&self, cell: u32) -> u32 {
        self.forest.roots.grid.environment(self.forest.cube_of(cell).root)
    }

    /// The world position of local coordinates, which run from 0 to 1 across the cell.
    #[inline(always)]
    pub fn position<R: Precision>(&self, cell: u32, local: [R; 3]) -> [R; 3] {
        self.forest.roots.position(self.forest.cube_of(cell), local)
    }

    /// The cell of an environment that holds a finest voxel.
    #[inline(always)]
    pub fn cell_at(&self, environment: u32, voxel: Coord) -> Option<u32> {
        let roots = &self.forest.roots;
        let (root, corner) = Roots::divide(roots.level, voxel, 0);
        self.forest.cell_over(Cube { root: roots.grid.cell_at(environment, root)?, level: 0, corner })
    }

    /// The cell of an environment that holds a world position, and the local coordinates there.
    #[inline(always)]
    pub fn locate<R: Precision>(&self, environment: u32, world: [R; 3]) -> Option<(u32, [R; 3])> {
        let voxel = self.transform().voxel_at(world)?;
        let cell = self.cell_at(environment, voxel)?;
        Some((cell, self.local(cell, voxel, self.forest.roots.grid.local(world))))
    }

    /// From local coordinates in one of a cell's voxels to those in the cell.
    #[inline(always)]
    pub(crate) fn local<R: Precision>(&self, cell: u32, voxel: Coord, in_voxel: [R; 3]) -> [R; 3] {
        let width = 1 << self.level(cell);
        by_axis(|axis| (R::from_i32(voxel[axis] & (width - 1)) + in_voxel[axis]) / R::from_i32(width))
    }

    /// A face's cells, direction and size.
    #[inline(always)]
    pub fn face(&self, face: u32) -> Face {
        let FaceRecord { inner, outer, place } = self.faces.load(face);
        let outer = (outer != NO_CELL).then_some(outer);
        Face { inner, outer, side: place >> PACKED_BITS, level: Cube::unpack(0, place).level }
    }

    /// The world position of a face's middle.
    #[inline(always)]
    pub fn face_position<R: Precision>(&self, face: u32) -> [R; 3] {
        let FaceRecord { inner, place, .. } = self.faces.load(face);
        let (cube, outward) =
            (Cube::unpack(self.forest.cube_of(inner).root, place), direction(place >> PACKED_BITS));
        self.forest.roots.position(cube, by_axis(|axis| R::from_i32(outward[axis] + 1) * R::from(0.5)))
    }

    /// The face that is this far down the list of boundary faces, which is in rising order.
    #[inline(always)]
    pub fn boundary_face(&self, rank: u32) -> u32 {
        self.boundary.load(rank)
    }
}
