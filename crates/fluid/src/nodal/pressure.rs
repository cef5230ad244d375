//! The projection: with D the divergence and W the vertices' mobility, it solves `D W Dᵀ p = -D v` without a
//! matrix, and adds `W Dᵀ p` to the velocities.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Element, Kernel, KernelArg, Place, SliceMut};
use broadleaf_geometry::vector::{add, dot};

use super::element::*;
use super::work::*;
use crate::finish::Projection;
use crate::links::*;
use crate::sums::{RUN, fold_by_environment, sum};

impl Solver<'_> {
    /// `W Dᵀ p` at a vertex, and the `Dᵀ p` that it came from.
    #[inline(always)]
    pub fn respond<T: Element>(
        &self,
        vertex: u32,
        field: &SliceMut<'_, T>,
        pressure: impl Fn(T) -> f32,
    ) -> (Vector, Vector) {
        let (Links(cells), mobility) = (self.vertex_cells.load(vertex), self.mobilities.load(vertex));
        let (items, firsts, seconds) =
            (field.gather(cells), self.firsts.gather(cells), self.seconds.gather(cells));
        let mut push = [0.0; 3];
        let mut add = |corner: usize| {
            let gradient = Moments::join(firsts[corner], seconds[corner]).gradient(corner);
            push = by_axis(|axis| fused(gradient[axis], pressure(items[corner]), push[axis]));
        };
        _ = (add(0), add(1), add(2), add(3), add(4), add(5), add(6), add(7));
        (mobility.apply(push), push)
    }
}

/// Its work items are runs of cells.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PrepareCells<'a> {
    pub solver: Solver<'a>,
}

impl BlockKernel for PrepareCells<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let solver = &self.solver;
        fold_by_environment(
            block,
            solver.live.load(0u32).cells,
            &solver.cell_environments,
            #[inline(always)]
            |cell, _| {
                let (moments, Links(corners)) = (solver.moments(cell), solver.cell_vertices.load(cell));
                let diagonal = sum_corners(
                    #[inline(always)]
                    |corner| {
                        let gradient = moments.gradient(corner);
                        dot(gradient, solver.mobilities.load(corners[corner]).apply(gradient))
                    },
                );
                let velocities = solver.gather(cell, &solver.velocities);
                let residual = -moments.divergence(&velocities);
                let preconditioner = if diagonal > f32::EPSILON { 1.0 / diagonal } else { 0.0 };
                solver.seconds.store(cell, Quad(moments.second, preconditioner));
                solver.residuals.store(cell, residual);
                solver.pressures.store(cell, 0.0);
                let size = moments.count * moments.count * dot(velocities[0], velocities[0]);
                [residual * residual, residual * solver.searches.load(cell).preconditioned, size]
            },
            sum,
            |environment, sums| solver.systems.add_before(environment, sums),
        );
    }
}

/// One index is a vertex.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ApplyPressure<'a> {
    pub solver: Solver<'a>,
}

impl Kernel for ApplyPressure<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let solver = &self.solver;
        let (change, _) = solver.respond(vertex, &solver.pressures, |pressure| pressure as f32);
        let Quad(velocity, mass) = solver.velocities.load(vertex);
        solver.velocities.store(vertex, Quad(add(velocity, change), mass));
    }
}

impl<'a> Projection<'a> for Solver<'a> {
    #[inline(always)]
    fn equations(&self, live: &Live) -> (u32, SliceMut<'a, u32>) {
        (live.cells, self.cell_environments)
    }

    #[inline(always)]
    fn residual(&self, cell: u32) -> (f32, f32) {
        let moments = self.moments(cell);
        (moments.divergence(&self.gather(cell, &self.velocities)), moments.count.max(1.0))
    }
}
