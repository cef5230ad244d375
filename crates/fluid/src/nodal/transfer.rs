//! From the particles to the vertices. Cells sum their particles and vertices their cells, so there are no atomics.

use broadleaf_cells::{BinsView, CellView};
use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{Kernel, KernelArg};
use broadleaf_geometry::vector::dot;
use bytemuck::Zeroable;

use super::element::*;
use super::mobility::{Mobility, Walls};
use super::work::*;
use crate::links::*;
use crate::particles::ParticleArrays;

/// One index is a cell.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct GatherParticles<'a> {
    pub grid: CellView<'a>,
    pub bins: BinsView<'a>,
    pub particles: ParticleArrays<'a>,
    pub cells: CellArrays<'a>,
    pub cell_size: f32,
}

impl Kernel for GatherParticles<'_> {
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, cell: u32) {
        let (particles, cells) = (&self.particles, &self.cells);
        let (mut shares, mut moments, mut pressure) = ([Quad::zeroed(); 8], Moments::zeroed(), 0.0);
        let span = self.bins.span(cell);
        let mut next = if span.is_empty() { 0 } else { self.bins.particle(span.start) };
        for position in span.clone() {
            // The next index is on its way while this particle is.
            let particle =
                core::mem::replace(&mut next, self.bins.particle((position + 1).min(span.end - 1)));
            let (local, velocity) = (
                inside(self.grid.local(particles.positions.load(particle))),
                particles.velocities.load(particle),
            );
            let (offset, affine) = (by_axis(|axis| local[axis] - 0.5), particles.affine.load(particle));
            pressure += particles.pressures.load(particle);
            moments.add(offset);
            // The particle's velocity field, at the lowest corner and along a cell's edges.
            let steps = by_axis(|axis| by_axis(|along| affine[axis][along] * self.cell_size));
            let lowest = by_axis(|axis| velocity[axis] - dot(steps[axis], local));
            shares = by_eight(
                #[inline(always)]
                |corner| {
                    let ([x, y, z], Quad(momentum, mass)) = (weights(corner, offset), shares[corner]);
                    let step = |value: f32, axis: usize, along: usize| {
                        if signs(corner)[along] > 0.0 { value + steps[axis][along] } else { value }
                    };
                    let (weight, there) = (
                        x * y * z,
                        by_axis(|axis| step(step(step(lowest[axis], axis, 0), axis, 1), axis, 2)),
                    );
                    Quad(by_axis(|axis| fused(weight, there[axis], momentum[axis])), mass + weight)
                },
            );
        }
        by_eight(|corner| cells.share(cell, corner).store(shares[corner]));
        cells.set_moments(cell, moments);
        cells
            .searches
            .store(cell, Search { preconditioned: pressure / moments.count.max(1.0), direction: 0.0 });
        if !cells.environments.is_empty() {
            cells.environments.store(cell, self.grid.environment(cell));
        }
    }
}

/// One index is a vertex. It gets its velocity before the projection, with gravity and the walls.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PrepareVertices<'a, W> {
    pub grid: CellView<'a>,
    pub cells: CellArrays<'a>,
    pub vertices: VertexArrays<'a>,
    pub walls: W,
    /// What gravity adds to a velocity in one step.
    pub fall: Vector,
}

impl<W: Walls> Kernel for PrepareVertices<'_, W> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (cells, vertices, live) = (&self.cells, &self.vertices, self.grid.counts().cells);
        let (claimed, is_linked) = cells_round(vertex, &vertices.cells, &cells.vertices, live);
        vertices.cells.store(
            vertex,
            Links(by_eight(|corner| if is_linked[corner] { claimed[corner] } else { cells.spare() })),
        );
        let shares = by_eight(
            #[inline(always)]
            |corner| {
                if is_linked[corner] { cells.share(claimed[corner], corner).load() } else { Quad::zeroed() }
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
        let mobility = self.walls.restrict(Mobility::free(1.0 / mass), self.grid.position(cell, local));
        vertices.mobilities.store(vertex, mobility);
        vertices.velocities.store(vertex, Quad(mobility.apply(momentum), mass));
        if !vertices.environments.is_empty() {
            vertices.environments.store(vertex, self.grid.environment(cell));
        }
    }
}
