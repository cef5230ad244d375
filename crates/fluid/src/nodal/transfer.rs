//! From the particles to the vertices. Cells sum their particles and vertices their cells, so there are no atomics.

use broadleaf_cells::CellView;
use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{Kernel, KernelArg};
use broadleaf_geometry::vector::{dot, scale};
use bytemuck::Zeroable;

use super::element::*;
use super::mobility::Mobility;
use super::work::*;
use crate::collider::Solids;
use crate::links::*;
use crate::particles::Binned;

/// One index is a cell.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GatherParticles<'a> {
    pub binned: Binned<'a>,
    pub solver: Solver<'a>,
    pub cell_size: f32,
}

impl Kernel for GatherParticles<'_> {
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, cell: u32) {
        let (Binned { grid, particles, .. }, solver) = (&self.binned, &self.solver);
        let (mut shares, mut moments, mut pressure) = ([Quad::zeroed(); 8], Moments::zeroed(), 0.0);
        for particle in self.binned.in_cell(cell) {
            let local = self.binned.local(particles.positions.load(particle));
            let velocity = particles.velocities.load(particle);
            let (offset, affine) = (by_axis(|axis| local[axis] - 0.5), particles.affine.load(particle));
            pressure += particles.pressures.load(particle);
            moments.add(offset);
            // The particle's velocity field, at the lowest corner and along a cell's edges.
            let steps = by_axis(|axis| scale(affine[axis], self.cell_size));
            let lowest = by_axis(|axis| velocity[axis] - dot(steps[axis], local));
            shares = by_eight(
                #[inline(always)]
                |corner| {
                    let ([x, y, z], Quad(momentum, mass)) = (weights(corner, offset), shares[corner]);
                    let step = |value: f32, axis: usize, along: usize| {
                        if signs(corner)[along] > 0.0 { value + steps[axis][along] } else { value }
                    };
                    let weight = x * y * z;
                    let there = by_axis(|axis| step(step(step(lowest[axis], axis, 0), axis, 1), axis, 2));
                    Quad(by_axis(|axis| fused(weight, there[axis], momentum[axis])), mass + weight)
                },
            );
        }
        by_eight(|corner| solver.share(cell, corner).store(shares[corner]));
        solver.firsts.store(cell, Quad(moments.first, moments.count));
        solver.seconds.store(cell, Quad(moments.second, moments.preconditioner));
        let preconditioned = pressure / moments.count.max(1.0);
        solver.searches.store(cell, Search { preconditioned, direction: 0.0 });
        if !solver.cell_environments.is_empty() {
            solver.cell_environments.store(cell, grid.environment(cell));
        }
    }
}

/// One index is a vertex. It gets its velocity before the projection, with gravity and the walls.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PrepareVertices<'a, S> {
    pub grid: CellView<'a>,
    pub solver: Solver<'a>,
    pub solids: S,
    /// What gravity adds to a velocity in one step.
    pub fall: Vector,
}

impl<S: Solids> Kernel for PrepareVertices<'_, S> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (solver, live) = (&self.solver, self.grid.counts().cells);
        let (claimed, is_linked) = cells_round(vertex, &solver.vertex_cells, &solver.cell_vertices, live);
        let cells = by_eight(|corner| if is_linked[corner] { claimed[corner] } else { solver.spare() });
        solver.vertex_cells.store(vertex, Links(cells));
        let shares = by_eight(
            #[inline(always)]
            |corner| {
                if is_linked[corner] { solver.share(claimed[corner], corner).load() } else { Quad::zeroed() }
            },
        );
        let (mut cell, mut local) = (0, [0.0; 3]);
        let mut choose = |corner: usize| {
            if is_linked[corner] {
                (cell, local) = (claimed[corner], by_axis(|axis| 0.5 + 0.5 * signs(corner)[axis]));
            }
        };
        _ = (choose(0), choose(1), choose(2), choose(3), choose(4), choose(5), choose(6), choose(7));

        let mass = sum_corners(|corner| shares[corner].1);
        let momentum = by_axis(
            #[inline(always)]
            |axis| sum_corners(|corner| shares[corner].0[axis]) + mass * self.fall[axis],
        );
        let mobility = Mobility::among(&self.solids, self.grid.position(cell, local), 1.0 / mass);
        solver.mobilities.store(vertex, mobility);
        solver.velocities.store(vertex, Quad(mobility.apply(momentum), mass));
        if !solver.vertex_environments.is_empty() {
            solver.vertex_environments.store(vertex, self.grid.environment(cell));
        }
    }
}
