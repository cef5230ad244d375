//! The arrays on the grid, which every step fills afresh.

use broadleaf_device::math::by_eight;
use broadleaf_device::{KernelArg, Place, Slice, SliceMut};
use bytemuck::{Pod, Zeroable};

use super::element::Moments;
use super::mobility::Mobility;
use crate::conjugate::Systems;
use crate::links::{Links, Live, Vector, fused};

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
pub(crate) struct Solver<'a> {
    pub live: Slice<'a, Live>,
    pub systems: Systems<'a>,
    pub cell_vertices: SliceMut<'a, Links>,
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
    pub cell_environments: SliceMut<'a, u32>,
    /// This and the rest are by vertex. By corner, the cell of which the vertex is that corner.
    pub vertex_cells: SliceMut<'a, Links>,
    pub mobilities: SliceMut<'a, Mobility>,
    pub velocities: SliceMut<'a, Quad>,
    /// The change of velocity that the search direction would make.
    pub responses: SliceMut<'a, Quad>,
    /// Empty if there is one environment.
    pub vertex_environments: SliceMut<'a, u32>,
}

impl Solver<'_> {
    #[inline(always)]
    pub fn spare(&self) -> u32 {
        self.cell_vertices.len() as u32
    }

    /// Corner by corner, for the same reason as the moments.
    #[inline(always)]
    pub fn share(&self, cell: u32, corner: usize) -> Place<'_, Quad> {
        self.shares.at(corner * self.cell_vertices.len() + cell as usize)
    }

    #[inline(always)]
    pub fn moments(&self, cell: u32) -> Moments {
        Moments::join(self.firsts.load(cell), self.seconds.load(cell))
    }

    /// A field on the vertices, at a cell's corners.
    #[inline(always)]
    pub fn gather(&self, cell: u32, field: &SliceMut<'_, Quad>) -> [Vector; 8] {
        let quads = field.gather(self.cell_vertices.load(cell).0);
        by_eight(|corner| quads[corner].0)
    }
}
