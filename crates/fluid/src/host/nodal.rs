//! The memory and the launches of the nodal method.

use std::mem::offset_of;

use broadleaf_device::{Arena, Buffer, Stream};

use super::step::{runs, with_solids};
use crate::links::{Live, Vector};
use crate::nodal::work::*;
use crate::nodal::*;
use crate::{Fluid, Result};

/// See [`CellArrays`] and [`VertexArrays`].
pub(crate) struct Arrays {
    shares: Buffer<Quad>,
    firsts: Buffer<Quad>,
    seconds: Buffer<Quad>,
    searches: Buffer<Search>,
    pressures: Buffer<f64>,
    residuals: Buffer<f32>,
    cell_environments: Buffer<u32>,
    mobilities: Buffer<Mobility>,
    velocities: Buffer<Quad>,
    responses: Buffer<Quad>,
}

impl Arrays {
    pub fn take(
        arena: &mut Arena,
        cells: usize,
        vertices: usize,
        has_environments: bool,
    ) -> broadleaf_device::Result<Self> {
        Ok(Self {
            shares: arena.take(8 * cells)?,
            firsts: arena.take(cells + 1)?,
            seconds: arena.take(cells + 1)?,
            searches: arena.take(cells + 1)?,
            pressures: arena.take(cells + 1)?,
            residuals: arena.take(cells)?,
            cell_environments: arena.take(if has_environments { cells } else { 0 })?,
            mobilities: arena.take(vertices)?,
            velocities: arena.take(vertices)?,
            responses: arena.take(vertices)?,
        })
    }

    /// `scale` takes a stored pressure to the world's units.
    pub fn pressures(&self, stream: &Stream, cells: usize, scale: f64) -> Result<Vec<f32>> {
        Ok(self
            .pressures
            .range(0..cells)?
            .to_vec(stream)?
            .into_iter()
            .map(|pressure| (pressure * scale) as f32)
            .collect())
    }

    pub fn velocities(&self, stream: &Stream, vertices: usize) -> Result<Vec<Vector>> {
        Ok(self.velocities.range(0..vertices)?.to_vec(stream)?.into_iter().map(|quad| quad.0).collect())
    }
}

impl Fluid {
    pub(super) fn step_nodal(&self, stream: &Stream, arrays: &Arrays) -> Result<()> {
        let (scratch, options, grid) = (&self.scratch, &self.options, self.grid.view());
        let cells = CellArrays {
            vertices: scratch.cell_vertices.slice_mut(),
            shares: arrays.shares.slice_mut(),
            firsts: arrays.firsts.slice_mut(),
            seconds: arrays.seconds.slice_mut(),
            searches: arrays.searches.slice_mut(),
            pressures: arrays.pressures.slice_mut(),
            residuals: arrays.residuals.slice_mut(),
            environments: arrays.cell_environments.slice_mut(),
        };
        let vertices = VertexArrays {
            cells: scratch.vertex_cells.slice_mut(),
            mobilities: arrays.mobilities.slice_mut(),
            velocities: arrays.velocities.slice_mut(),
            responses: arrays.responses.slice_mut(),
            environments: scratch.vertex_environments.slice_mut(),
        };
        let solver = Solver { cells, vertices, live: scratch.live.slice(), systems: scratch.systems() };
        let (cell_room, vertex_room, live) =
            (cells.vertices.len(), vertices.cells.len(), self.live(offset_of!(Live, vertices)));
        let (bins, particles, cell_size) =
            (scratch.bins.view(), self.lasting.particles(), options.voxel_size as f32);

        let gather = GatherParticles { grid, bins, particles, cells, cell_size };
        stream.launch_counted(cell_room, self.live(offset_of!(Live, cells)), gather)?;
        let fall = options.gravity.map(|along| along * options.time_step);
        with_solids!(self, walls => stream.launch_counted(vertex_room, live, PrepareVertices { grid, cells, vertices, walls, fall }))?;
        stream.launch_blocks(runs(cell_room), PrepareCells { solver })?;
        self.start_solve(stream)?;
        let (blocks, barrier) = (runs(vertex_room), scratch.barrier.slice_mut());
        match self.lasting.solves.len() {
            1 => stream.launch_rounds(blocks, Iterate::<true> { solver }, barrier),
            _ => stream.launch_rounds(blocks, Iterate::<false> { solver }, barrier),
        }?;
        stream.launch_counted(vertex_room, live, ApplyPressure { solver })?;
        let (time_step, cells_per_unit) = (options.time_step, options.voxel_size.recip() as f32);
        self.move_particles(
            stream,
            Advect { cells, velocities: vertices.velocities, time_step, cells_per_unit },
        )?;
        self.finish(stream, solver)
    }
}
