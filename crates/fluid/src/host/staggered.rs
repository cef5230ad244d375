//! The launches of the staggered method.

use broadleaf_algorithms::{Rejects, require};
use broadleaf_device::Buffer;

use super::density::{SPARSEST, at_rest};
use super::scratch::StaggeredArrays;
use super::step::{Step, runs, with_solids};
use crate::Result;
use crate::links::{PARTS, Vector};
use crate::staggered::*;

impl Step<'_> {
    fn timing(&self) -> Timing<'_> {
        let (lasting, options, cell_size) = (self.lasting, self.options, self.options.voxel_size as f32);
        // A wave two cells long has ω² = π g / h, and a step is stable while ω t < 2.
        let stable = 0.7 * options.fall_time();
        Timing {
            clocks: lasting.clocks.slice_mut(),
            status: lasting.status.slice_mut(),
            offsets: lasting.solid_offsets.each_ref().map(Buffer::slice_mut),
            velocities: lasting.solid_velocities.each_ref().map(Buffer::slice_mut),
            bad_motions: lasting.motion_monitor.reporter(),
            time_step: options.time_step,
            reach: options.max_travel * cell_size,
            longest: if options.max_travel.is_finite() { stable } else { f32::INFINITY },
            cell_size,
        }
    }

    fn solver<'a>(&'a self, arrays: &'a StaggeredArrays) -> Solver<'a> {
        Solver {
            live: self.scratch.live.slice(),
            systems: self.scratch.systems(),
            timing: self.timing(),
            cell_vertices: self.scratch.cell_vertices.slice_mut(),
            vertex_cells: self.scratch.vertex_cells.slice_mut(),
            shares: arrays.shares.slice_mut(),
            sides: arrays.sides.slice_mut(),
            positions: arrays.positions.slice_mut(),
            halves: arrays.halves.slice_mut(),
            contents: arrays.contents.slice_mut(),
            planes: arrays.planes.slice_mut(),
            depths: arrays.depths.slice_mut(),
            faces: arrays.faces.slice_mut(),
            diagonals: arrays.diagonals.slice_mut(),
            rows: arrays.rows.slice_mut(),
            search_copies: arrays.searches.slice_mut(),
            solutions: arrays.solutions.each_ref().map(Buffer::slice_mut),
            environments: self.scratch.vertex_environments.slice_mut(),
        }
    }

    fn transfer_to_grid(&self, solver: Solver<'_>) -> Result<()> {
        let (binned, live) = (self.binned, self.scratch.live.field_slice(|live| &live.cell_parts));
        let parts = PARTS as usize * solver.cell_vertices.len();
        self.stream.launch_counted(parts, live, SumParticles { binned, solver })?;
        let particles_per_cell = self.lasting.particles_per_cell.slice();
        let (collider, level_set) = self.solids()?;
        self.per_vertex(SumCells { grid: binned.grid, solver, collider, particles_per_cell })?;
        if let Some(level_set) = level_set {
            self.per_vertex(FindPlanes { binned, solver, level_set, particles_per_cell })?;
            self.per_vertex(CloseSides { solver })?;
        }
        Ok(())
    }

    pub fn run_staggered(&self, arrays: &StaggeredArrays) -> Result<()> {
        let (stream, solver, gravity) = (self.stream, self.solver(arrays), self.options.gravity);
        let (blocks, barrier) = (runs(solver.vertex_cells.len()), self.scratch.barrier.slice_mut());
        self.transfer_to_grid(solver)?;
        self.per_vertex(FindSurface { solver, gravity })?;
        stream.launch_blocks(blocks, Assemble { solver })?;
        self.start_solve()?;
        match self.lasting.solves.len() {
            1 => stream.launch_rounds(blocks.div_ceil(2), Iterate::<true> { solver }, barrier),
            _ => stream.launch_rounds(blocks, Iterate::<false> { solver }, barrier),
        }?;
        self.per_vertex(Project { solver, collider: self.solids()?.0 })?;
        let damping = self.options.damping / self.options.fall_time();
        with_solids!(self, solids => self.move_particles(Advect { solver, solids, damping, gravity }))?;
        self.finish(solver)
    }

    /// The pressures of so many cells, and the velocities of so many vertices.
    pub fn fields(
        &self,
        arrays: &StaggeredArrays,
        cells: usize,
        vertices: usize,
    ) -> Result<(Vec<f32>, Vec<Vector>)> {
        let (stream, solver) = (self.stream, self.solver(arrays));
        let (pressures, velocities) = (Buffer::zeros(stream, cells)?, Buffer::zeros(stream, vertices)?);
        let (cell_pressures, vertex_velocities) = (pressures.slice_mut(), velocities.slice_mut());
        stream.launch(cells.max(vertices), WriteFields { solver, cell_pressures, vertex_velocities })?;
        Ok((pressures.to_vec(stream)?, velocities.to_vec(stream)?))
    }

    /// One of the two launches of [`Unbury`].
    pub fn unbury(&self, buried: &Buffer<u8>, stuck: &Buffer<Rejects>, is_second: bool) -> Result<()> {
        let (particles, environments) = (self.binned.particles, self.lasting.environments.slice());
        let (timing, buried, stuck) = (self.timing(), buried.slice_mut(), stuck.slice_mut());
        Ok(with_solids!(self, solids => {
            self.stream.launch(buried.len(), Unbury { particles, environments, timing, solids, buried, stuck, is_second })
        })?)
    }

    /// Each environment's density of water at rest, from particles that have been binned.
    pub fn measure_density(&self, arrays: &StaggeredArrays) -> Result<Vec<f32>> {
        self.link()?;
        self.transfer_to_grid(self.solver(arrays))?;
        let (stream, environments) = (self.stream, &self.scratch.vertex_environments);
        let live = self.scratch.live.get(stream, 0)?.vertices as usize;
        let environments = environments.range(0..live.min(environments.len()))?.to_vec(stream)?;
        let contents = arrays.contents.range(0..live)?.to_vec(stream)?;
        let sides = arrays.sides.range(0..live)?.to_vec(stream)?;
        self.lasting.clocks.clear(stream)?;
        self.scratch.live.clear(stream)?;
        let densities = at_rest(&contents, &sides, &environments, self.lasting.solves.len());
        for (environment, density) in densities.iter().enumerate() {
            require!(
                *density >= SPARSEST,
                "the water of environment {environment} has about {density:.1} particles a cell, too few to measure its \
                 density by; use larger cells, or give particles_per_cell"
            );
        }
        Ok(densities)
    }
}
