//! The launches of one step.

use std::mem::offset_of;

use broadleaf_cells::Particles;
use broadleaf_device::{Slice, Stream};
use broadleaf_volume::Points;

use super::memory::Lasting;
use crate::collider::{Analytic, WithLevelSet};
use crate::iterations::{Iterate, StartSolve};
use crate::particles::MoveParticles;
use crate::pressure::*;
use crate::report::FinishStep;
use crate::sums::RUN;
use crate::transfer::{GatherParticles, LinkCorners, PrepareVertices};
use crate::work::Live;
use crate::{Fluid, Result};

fn runs(items: usize) -> usize {
    items.div_ceil(RUN as usize)
}

impl Lasting {
    pub(crate) fn for_grid(&self) -> Particles<'_> {
        let particles = Particles::new(Points::new(&self.positions).mask(&self.alive));
        if self.solves.len() > 1 { particles.environments(&self.environments) } else { particles }
    }
}

impl Fluid {
    /// Waits for nothing.
    pub(crate) fn submit(&mut self, stream: &Stream) -> Result<()> {
        self.lasting.sync_positions(stream, true)?;
        self.grid.rebuild_without_waiting(stream, self.lasting.for_grid())?;
        self.grid.bin_into(stream, self.lasting.for_grid(), &self.scratch.bins)?;
        self.transfer_to_grid(stream)?;
        self.project(stream)?;
        self.move_particles(stream)?;
        self.lasting.sync_positions(stream, false)
    }

    /// The count for a launch, which is at this offset in [`Live`].
    fn live(&self, offset: usize) -> Slice<'_, u32> {
        self.scratch.live.slice().cast().range(offset / 4..offset / 4 + 1)
    }

    /// The residual that is 1 in the world's units, where a particle stands for an eighth of a cell.
    fn residual_unit(&self) -> f32 {
        (8.0 / self.options.voxel_size.powi(2)) as f32
    }

    fn transfer_to_grid(&self, stream: &Stream) -> Result<()> {
        let (Solver { cells, vertices, .. }, grid, options) =
            (self.scratch.solver(), self.grid.view(), &self.options);
        let particles = self.lasting.particles();
        let link = LinkCorners {
            grid,
            cells,
            vertices,
            live: self.scratch.live.slice_mut(),
            status: particles.status,
            failures: particles.failures,
            particles: particles.alive.len() as u32,
            environments: self.lasting.solves.len() as u32,
        };
        stream.launch_blocks(runs(8 * cells.vertices.len()), link)?;
        let gather = GatherParticles {
            grid,
            bins: self.scratch.bins.view(),
            particles,
            cells,
            cell_size: options.voxel_size as f32,
        };
        stream.launch_counted(cells.vertices.len(), self.live(offset_of!(Live, cells)), gather)?;

        let (analytic, fall) = (
            Analytic::of(options.collider, self.lasting.origin),
            options.gravity.map(|along| along * options.time_step),
        );
        let (limit, live) = (vertices.cells.len(), self.live(offset_of!(Live, vertices)));
        Ok(match &options.level_set {
            None => stream.launch_counted(
                limit,
                live,
                PrepareVertices { grid, cells, vertices, walls: analytic, fall },
            ),
            Some(level_set) => {
                let walls =
                    WithLevelSet { analytic, level_set: level_set.values()?, origin: self.lasting.origin };
                stream.launch_counted(limit, live, PrepareVertices { grid, cells, vertices, walls, fall })
            }
        }?)
    }

    fn project(&self, stream: &Stream) -> Result<()> {
        let solver = self.scratch.solver();
        let (cells, vertices) = (solver.cells.vertices.len(), solver.vertices.cells.len());
        stream.launch_blocks(runs(cells), PrepareCells { solver })?;
        let start = StartSolve {
            solver,
            tolerance: self.options.tolerance,
            unit: self.residual_unit(),
            limit: self.options.max_iterations,
        };
        stream.launch_counted(solver.sums.len(), self.live(offset_of!(Live, environments)), start)?;
        let barrier = self.scratch.barrier.slice_mut();
        match solver.sums.len() {
            1 => stream.launch_rounds(runs(vertices), Iterate::<true> { solver }, barrier),
            _ => stream.launch_rounds(runs(vertices), Iterate::<false> { solver }, barrier),
        }?;
        Ok(stream.launch_counted(
            vertices,
            self.live(offset_of!(Live, vertices)),
            ApplyPressure { solver },
        )?)
    }

    fn move_particles(&self, stream: &Stream) -> Result<()> {
        let (solver, particles) = (self.scratch.solver(), self.lasting.particles());
        let cells_per_unit = self.options.voxel_size.recip() as f32;
        let kernel = MoveParticles {
            live: solver.live,
            grid: self.grid.view(),
            bins: self.scratch.bins.view(),
            particles,
            cells: solver.cells,
            velocities: solver.vertices.velocities,
            time_step: self.options.time_step,
            cells_per_unit,
        };
        stream.launch_blocks(runs(particles.alive.len()), kernel)?;
        let solves = self.lasting.solves.slice_mut();
        let finish = FinishStep {
            solver,
            solves,
            status: particles.status,
            failures: particles.failures,
            unit: self.residual_unit(),
            cells_per_unit,
        };
        Ok(stream.launch_blocks(runs(solver.cells.vertices.len()), finish)?)
    }
}
