//! The arrays on the grid, which every step fills afresh.

use broadleaf_device::math::by_eight;
use broadleaf_device::{KernelArg, Place, SliceMut};
use bytemuck::{Pod, Zeroable};

use super::element::Moments;
use super::mobility::Mobility;
use crate::links::{Links, Vector, fused};

/// A vector and a number, in one load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Quad(pub Vector, pub f32);

impl Moments {
    #[inline(always)]
    pub fn join(Quad(first, count): Quad, Quad(second, preconditioner): Quad) -> Self {
        Self { count, first, second, preconditioner }
    }
}

/// What a cell gives the next search direction.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(crate) struct Search {
    pub preconditioned: f32,
    pub direction: f32,
}

impl Search {
    /// The new direction, which keeps this much of the last.
    #[inline(always)]
    pub fn along(self, inertia: f32) -> f32 {
        fused(inertia, self.direction, self.preconditioned)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CellArrays<'a> {
    pub vertices: SliceMut<'a, Links>,
    /// The momentum and mass that a cell's particles give each corner. See [`share`](Self::share).
    pub shares: SliceMut<'a, Quad>,
    /// The halves of [`Moments`], apart so that a warp reads whole cache lines of each. These and the next two end
    /// in a spare cell of zeros, which stands for any that a vertex lacks.
    pub firsts: SliceMut<'a, Quad>,
    pub seconds: SliceMut<'a, Quad>,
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

    /// Corner by corner, for the same reason as the moments.
    #[inline(always)]
    pub fn share(&self, cell: u32, corner: usize) -> Place<'_, Quad> {
        self.shares.at(corner * self.vertices.len() + cell as usize)
    }

    #[inline(always)]
    pub fn moments(&self, cell: u32) -> Moments {
        Moments::join(self.firsts.load(cell), self.seconds.load(cell))
    }

    #[inline(always)]
    pub fn set_moments(&self, cell: u32, moments: Moments) {
        self.firsts.store(cell, Quad(moments.first, moments.count));
        self.seconds.store(cell, Quad(moments.second, moments.preconditioner));
    }

    /// A field on the vertices, at a cell's corners.
    #[inline(always)]
    pub fn gather(&self, cell: u32, field: &SliceMut<'_, Quad>) -> [Vector; 8] {
        let quads = field.gather(self.vertices.load(cell).0);
        by_eight(|corner| quads[corner].0)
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
