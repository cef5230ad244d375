//! The projection: with D the divergence and W the vertices' mobility, it solves `D W Dᵀ p = -D v` without a
//! matrix, and adds `W Dᵀ p` to the velocities.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Element, Kernel, KernelArg, Place, Slice, SliceMut};
use broadleaf_geometry::vector::dot;

use super::element::*;
use super::work::*;
use crate::conjugate::Systems;
use crate::links::*;
use crate::report::Projection;

use crate::sums::{RUN, fold_by_environment, sum};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Solver<'a> {
    pub cells: CellArrays<'a>,
    pub vertices: VertexArrays<'a>,
    pub live: Slice<'a, Live>,
    pub systems: Systems<'a>,
}

impl Solver<'_> {
    /// `W Dᵀ p` at a vertex, and the `Dᵀ p` that it came from.
    #[inline(always)]
    pub fn respond<T: Element>(
        &self,
        vertex: u32,
        field: &SliceMut<'_, T>,
        pressure: impl Fn(T) -> f32,
    ) -> (Vector, Vector) {
        let (Links(cells), mobility) =
            (self.vertices.cells.load(vertex), self.vertices.mobilities.load(vertex));
        let (items, firsts, seconds) =
            (field.gather(cells), self.cells.firsts.gather(cells), self.cells.seconds.gather(cells));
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
        let Solver { cells, vertices, live, systems } = &self.solver;
        fold_by_environment(
            block,
            live.load(0u32).cells,
            &cells.environments,
            #[inline(always)]
            |cell, _| {
                let (moments, Links(corners)) = (cells.moments(cell), cells.vertices.load(cell));
                let diagonal = sum_corners(
                    #[inline(always)]
                    |corner| {
                        let gradient = moments.gradient(corner);
                        dot(gradient, vertices.mobilities.load(corners[corner]).apply(gradient))
                    },
                );
                let velocities = cells.gather(cell, &vertices.velocities);
                let residual = -moments.divergence(&velocities);
                let preconditioner = if diagonal > f32::EPSILON { 1.0 / diagonal } else { 0.0 };
                cells.seconds.store(cell, Quad(moments.second, preconditioner));
                cells.residuals.store(cell, residual);
                cells.pressures.store(cell, 0.0);
                let size = moments.count * moments.count * dot(velocities[0], velocities[0]);
                [residual * residual, residual * cells.searches.load(cell).preconditioned, size]
            },
            sum,
            |environment, sums| systems.add_before(environment, sums),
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
        let Solver { cells, vertices, .. } = &self.solver;
        let (change, _) = self.solver.respond(vertex, &cells.pressures, |pressure| pressure as f32);
        let Quad(velocity, mass) = vertices.velocities.load(vertex);
        vertices.velocities.store(vertex, Quad(by_axis(|axis| velocity[axis] + change[axis]), mass));
    }
}

impl<'a> Projection<'a> for Solver<'a> {
    #[inline(always)]
    fn equations(&self, live: &Live) -> (u32, SliceMut<'a, u32>) {
        (live.cells, self.cells.environments)
    }

    #[inline(always)]
    fn residual(&self, cell: u32) -> (f32, f32) {
        let moments = self.cells.moments(cell);
        (moments.divergence(&self.cells.gather(cell, &self.vertices.velocities)), moments.count.max(1.0))
    }

    #[inline(always)]
    fn advance_clock(&self, _: u32, _: bool) -> bool {
        false
    }
}
