//! The kernels behind an adaptive grid's array queries.

use broadleaf_device::{Kernel, KernelArg, SliceMut};

use crate::adaptive::view::{AdaptiveCounts, AdaptiveView};
use crate::positions::{Locate, Vectors};

/// What has a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Part {
    Cell,
    Face,
}

impl Part {
    /// How many there are.
    pub fn count(self, counts: &AdaptiveCounts) -> u32 {
        match self {
            Self::Cell => counts.cells,
            Self::Face => counts.faces,
        }
    }
}

/// A table of integers, with a row for each of what it is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, KernelArg)]
#[repr(u32)]
#[non_exhaustive]
pub enum Relation {
    /// The lowest of its finest voxels, within the environment.
    CellCoords,
    /// The level.
    CellLevels,
    /// The environment.
    CellEnvironments,
    /// The inner cell, and the outer one or -1.
    FaceCells,
    /// Which side of its inner cell it is on, and so its outward direction.
    FaceSides,
    /// The level.
    FaceLevels,
    /// The face's index. They rise.
    BoundaryFaces,
}

impl Relation {
    /// The integers in a row.
    pub fn columns(self) -> u32 {
        match self {
            Self::CellCoords => 3,
            Self::FaceCells => 2,
            _ => 1,
        }
    }

    /// The number of rows.
    pub fn rows(self, counts: &AdaptiveCounts) -> u32 {
        match self {
            Self::CellCoords | Self::CellLevels | Self::CellEnvironments => counts.cells,
            Self::FaceCells | Self::FaceSides | Self::FaceLevels => counts.faces,
            Self::BoundaryFaces => counts.boundary_faces,
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct AdaptiveRelation<'a> {
    pub grid: AdaptiveView<'a>,
    pub table: SliceMut<'a, u32>,
    pub relation: Relation,
}

impl Kernel for AdaptiveRelation<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let (grid, table) = (&self.grid, &self.table);
        match self.relation {
            Relation::CellCoords => table.cast().store(row, grid.coord(row)),
            Relation::CellLevels => table.store(row, grid.level(row)),
            Relation::CellEnvironments => table.store(row, grid.environment(row)),
            Relation::FaceCells => {
                let face = grid.face(row);
                table.cast().store(row, [face.inner, face.outer.unwrap_or(u32::MAX)]);
            }
            Relation::FaceSides => table.store(row, grid.face(row).side),
            Relation::FaceLevels => table.store(row, grid.face(row).level),
            Relation::BoundaryFaces => table.store(row, grid.boundary_face(row)),
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct AdaptivePositions<'a> {
    pub grid: AdaptiveView<'a>,
    pub positions: Vectors<'a>,
    pub of_faces: bool,
}

impl Kernel for AdaptivePositions<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let middle =
            if self.of_faces { self.grid.face_position(row) } else { self.grid.position(row, [0.5; 3]) };
        self.positions.store(row, middle);
    }
}

impl Kernel for Locate<'_, AdaptiveView<'_>> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        self.locate(
            &self.grid.forest.roots.grid,
            particle,
            #[inline(always)]
            |environment, voxel, in_voxel| {
                let cell = self.grid.cell_at(environment, voxel)?;
                Some((cell, self.grid.local(cell, voxel, in_voxel)))
            },
        );
    }
}
