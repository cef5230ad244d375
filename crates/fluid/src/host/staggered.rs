//! The memory and the launches of the staggered method.

use std::mem::offset_of;

use broadleaf_algorithms::require;
use broadleaf_device::{Arena, Buffer, Quad, Stream};
use broadleaf_volume::Capacity;

use super::density::{SPARSEST, at_rest};
use super::memory;
use super::step::{runs, with_solids};
use crate::links::{Live, PARTS, Vector};
use crate::staggered::work::*;
use crate::staggered::*;
use crate::{Fluid, Result};

/// See [`Solver`].
pub(crate) struct Arrays {
    shares: Buffer<Both>,
    sides: Buffer<Sides>,
    positions: Buffer<Quad<f32>>,
    halves: Buffer<[Quad<f32>; 3]>,
    contents: Buffer<Contents>,
    planes: Buffer<Planes>,
    depths: Buffer<Depth>,
    faces: Buffer<[Faces; 3]>,
    diagonals: Buffer<f32>,
    rows: Buffer<Row>,
    searches: Buffer<Search>,
    solutions: [Buffer<f32>; 2],
}

impl Arrays {
    pub fn take(
        arena: &mut Arena,
        cells: usize,
        vertices: usize,
        has_level_set: bool,
    ) -> broadleaf_device::Result<Self> {
        let with_spare = vertices + 1;
        Ok(Self {
            shares: arena.take(PARTS as usize * PLACES * cells)?,
            sides: arena.take(with_spare)?,
            positions: arena.take(with_spare)?,
            halves: arena.take(with_spare)?,
            contents: arena.take(with_spare)?,
            planes: arena.take(if has_level_set { with_spare } else { 0 })?,
            depths: arena.take(with_spare)?,
            faces: arena.take(with_spare)?,
            diagonals: arena.take(with_spare)?,
            rows: arena.take(with_spare)?,
            searches: arena.take(4 * with_spare)?,
            solutions: [arena.take(with_spare)?, arena.take(with_spare)?],
        })
    }
}

impl Fluid {
    fn timing(&self) -> Timing<'_> {
        let (lasting, options, cell_size) = (&self.lasting, &self.options, self.options.voxel_size as f32);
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

    fn solver<'a>(&'a self, arrays: &'a Arrays) -> Solver<'a> {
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

    fn transfer_to_grid(&self, stream: &Stream, solver: Solver<'_>) -> Result<()> {
        let (grid, bins, particles) = (self.grid.view(), self.scratch.bins.view(), self.lasting.particles());
        let (parts, live) =
            (PARTS as usize * solver.cell_vertices.len(), self.live(offset_of!(Live, cell_parts)));
        stream.launch_counted(parts, live, SumParticles { grid, bins, particles, solver })?;
        let (room, live) = (solver.vertex_cells.len(), self.live(offset_of!(Live, vertices)));
        let particles_per_cell = self.lasting.particles_per_cell.slice();
        let (collider, level_set) = self.solids()?;
        stream.launch_counted(room, live, SumCells { grid, solver, collider, particles_per_cell })?;
        if let Some(level_set) = level_set {
            stream.launch_counted(
                room,
                live,
                FindPlanes { grid, bins, particles, solver, level_set, particles_per_cell },
            )?;
            stream.launch_counted(room, live, CloseSides { solver })?;
        }
        Ok(())
    }

    pub(super) fn step_staggered(&self, stream: &Stream, arrays: &Arrays) -> Result<()> {
        let (solver, barrier) = (self.solver(arrays), self.scratch.barrier.slice_mut());
        let (room, live) = (solver.vertex_cells.len(), self.live(offset_of!(Live, vertices)));
        self.transfer_to_grid(stream, solver)?;
        stream.launch_counted(room, live, FindSurface { solver, gravity: self.options.gravity })?;
        stream.launch_blocks(runs(room), Assemble { solver })?;
        self.start_solve(stream)?;
        match self.lasting.solves.len() {
            1 => stream.launch_rounds(runs(room).div_ceil(2), Iterate::<true> { solver }, barrier),
            _ => stream.launch_rounds(runs(room), Iterate::<false> { solver }, barrier),
        }?;
        stream.launch_counted(room, live, Project { solver, collider: self.solids()?.0 })?;
        let (damping, gravity) = (self.options.damping / self.options.fall_time(), self.options.gravity);
        with_solids!(self, solids => self.move_particles(stream, Advect { solver, solids, damping, gravity }))?;
        self.finish(stream, solver)
    }

    /// The pressures of so many cells, and the velocities of so many vertices.
    pub(super) fn fields(
        &self,
        stream: &Stream,
        arrays: &Arrays,
        cells: usize,
        vertices: usize,
    ) -> Result<(Vec<f32>, Vec<Vector>)> {
        let (pressures, velocities) = (Buffer::zeros(stream, cells)?, Buffer::zeros(stream, vertices)?);
        let (cell_pressures, vertex_velocities) = (pressures.slice_mut(), velocities.slice_mut());
        stream.launch(
            cells.max(vertices),
            WriteFields { solver: self.solver(arrays), cell_pressures, vertex_velocities },
        )?;
        Ok((pressures.to_vec(stream)?, velocities.to_vec(stream)?))
    }

    /// Finds the density of water at rest unless it was given, and moves the particles out of the solids.
    pub(super) fn settle_in(&mut self, stream: &Stream) -> Result<()> {
        let (buried, first_stuck) =
            (Buffer::zeros(stream, self.lasting.alive.len())?, Buffer::from_slice(stream, &[u32::MAX])?);
        let unbury = |fluid: &Self, is_second: bool| -> Result<()> {
            let (particles, environments, timing) =
                (fluid.lasting.particles(), fluid.lasting.environments.slice(), fluid.timing());
            let (buried, first_stuck) = (buried.slice_mut(), first_stuck.slice_mut());
            Ok(with_solids!(fluid, solids => {
                stream.launch(buried.len(), Unbury { particles, environments, timing, solids, buried, first_stuck, is_second })
            })?)
        };
        unbury(self, false)?;
        let has_buried = self.lasting.status.get(stream, 0)?.moved_out > 0;
        if has_buried {
            self.grid.rebuild(stream, self.lasting.for_grid())?;
        }
        let (given, environments) = (self.options.particles_per_cell.clone(), self.lasting.solves.len());
        let densities = match given.len() {
            0 => self.measure_density(stream)?,
            1 => vec![given[0]; environments],
            _ => given.clone(),
        };
        require!(
            densities.len() == environments,
            "there are {} densities for {environments} environments",
            given.len()
        );
        self.lasting.particles_per_cell.write(stream, &densities)?;
        if has_buried {
            unbury(self, true)?;
            let stuck = first_stuck.get(stream, 0)?;
            require!(
                stuck == u32::MAX,
                "particle {stuck} starts inside a solid, and there is no way out of it"
            );
            self.lasting.sync_positions(stream, false)?;
            self.reserve(stream, Capacity::new())?;
        }
        Ok(())
    }

    fn measure_density(&mut self, stream: &Stream) -> Result<Vec<f32>> {
        self.link(stream)?;
        let memory::Arrays::Staggered(arrays) = &self.scratch.arrays else { return Ok(Vec::new()) };
        self.transfer_to_grid(stream, self.solver(arrays))?;
        let (live, environments) =
            (0..self.scratch.live.get(stream, 0)?.vertices as usize, &self.scratch.vertex_environments);
        let environments = environments.range(0..live.end.min(environments.len()))?.to_vec(stream)?;
        let (contents, sides) =
            (arrays.contents.range(live.clone())?.to_vec(stream)?, arrays.sides.range(live)?.to_vec(stream)?);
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
