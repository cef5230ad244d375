//! The arrays on the grid, which every step fills afresh.

use broadleaf_device::{KernelArg, SliceMut};
use bytemuck::{Pod, Zeroable};

use crate::collider::Mobility;
use crate::element::{Moments, Vector, by_corner};

/// A vector and a number, in one load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Quad(pub Vector, pub f32);

/// An index for each corner.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Links(pub [u32; 8]);

/// What a cell gives the next search direction.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(crate) struct Search {
    pub preconditioned: f32,
    pub direction: f32,
}

/// What this step works on. All are 0 if it has to stand still, so that its launches change nothing.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Live {
    pub cells: u32,
    pub vertices: u32,
    pub particles: u32,
    pub environments: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CellArrays<'a> {
    pub vertices: SliceMut<'a, Links>,
    /// By corner, the momentum and mass that the cell's particles give it.
    pub shares: SliceMut<'a, [Quad; 8]>,
    /// These three end in a spare cell of zeros, which stands for any that a vertex lacks.
    pub moments: SliceMut<'a, Moments>,
    pub searches: SliceMut<'a, Search>,
    /// Times the time step, over the density and the cell's size. Many small updates would be lost in `f32`.
    pub pressures: SliceMut<'a, f64>,
    pub residuals: SliceMut<'a, f32>,
    /// Empty if there is one environment.
    pub environments: SliceMut<'a, u32>,
}

impl CellArrays<'_> {
    #[inline(always)]
    pub fn spare(&self) -> u32 {
        self.vertices.len() as u32
    }

    /// A field on the vertices, at a cell's corners.
    #[inline(always)]
    pub fn gather(&self, cell: u32, field: &SliceMut<'_, Quad>) -> [Vector; 8] {
        let Links(vertices) = self.vertices.load(cell);
        by_corner(
            #[inline(always)]
            |corner| field.load(vertices[corner]).0,
        )
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct VertexArrays<'a> {
    /// By corner, the cell of which it is that corner.
    pub cells: SliceMut<'a, Links>,
    pub mobilities: SliceMut<'a, Mobility>,
    pub velocities: SliceMut<'a, Quad>,
    /// The change of velocity that the search direction would make.
    pub responses: SliceMut<'a, Quad>,
    /// Empty if there is one environment.
    pub environments: SliceMut<'a, u32>,
}
