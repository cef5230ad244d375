//! The launches of the nodal method.

use broadleaf_geometry::vector::scale;

use super::scratch::NodalArrays;
use super::step::{Step, runs, with_solids};
use crate::Result;
use crate::nodal::*;

impl Step<'_> {
    pub fn run_nodal(&self, arrays: &NodalArrays) -> Result<()> {
        let &Self { stream, options, scratch, binned, .. } = self;
        let solver = Solver {
            live: scratch.live.slice(),
            systems: scratch.systems(),
            cell_vertices: scratch.cell_vertices.slice_mut(),
            shares: arrays.shares.slice_mut(),
            firsts: arrays.firsts.slice_mut(),
            seconds: arrays.seconds.slice_mut(),
            searches: arrays.searches.slice_mut(),
            pressures: arrays.pressures.slice_mut(),
            residuals: arrays.residuals.slice_mut(),
            cell_environments: arrays.cell_environments.slice_mut(),
            vertex_cells: scratch.vertex_cells.slice_mut(),
            mobilities: arrays.mobilities.slice_mut(),
            velocities: arrays.velocities.slice_mut(),
            responses: arrays.responses.slice_mut(),
            vertex_environments: scratch.vertex_environments.slice_mut(),
        };
        let gather = GatherParticles { binned, solver, cell_size: options.voxel_size as f32 };
        stream.launch_counted(
            solver.cell_vertices.len(),
            self.scratch.live.field_slice(|live| &live.cells),
            gather,
        )?;
        let fall = scale(options.gravity, options.time_step);
        with_solids!(self, solids => self.per_vertex(PrepareVertices { grid: binned.grid, solver, solids, fall }))?;
        stream.launch_blocks(runs(solver.cell_vertices.len()), PrepareCells { solver })?;
        self.start_solve()?;
        let (blocks, barrier) = (runs(solver.vertex_cells.len()), scratch.barrier.slice_mut());
        match self.lasting.solves.len() {
            1 => stream.launch_rounds(blocks, Iterate::<true> { solver }, barrier),
            _ => stream.launch_rounds(blocks, Iterate::<false> { solver }, barrier),
        }?;
        self.per_vertex(ApplyPressure { solver })?;
        let (time_step, cells_per_unit) = (options.time_step, options.voxel_size.recip() as f32);
        self.move_particles(Advect { solver, time_step, cells_per_unit })?;
        self.finish(solver)
    }
}
