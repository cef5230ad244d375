//! The launches that both methods' steps have.

use std::mem::offset_of;

use broadleaf_cells::Particles;
use broadleaf_device::{Declared, Slice, Stream};
use broadleaf_volume::Points;

use super::memory::{Arrays, Lasting};
use crate::collider::{Analytic, WithLevelSet};
use crate::conjugate::StartSolve;
use crate::links::{LinkCorners, Live};
use crate::particles::{Flow, MoveParticles};
use crate::report::{FinishStep, Projection};
use crate::sums::RUN;
use crate::{Fluid, FluidStatus, Method, Result};

pub(super) fn runs(items: usize) -> usize {
    items.div_ceil(RUN as usize)
}

/// Evaluates `$launch` with `$solids` as the fluid's, of one type or the other.
macro_rules! with_solids {
    ($fluid:expr, $solids:ident => $launch:expr) => {
        match $fluid.solids()? {
            (_, Some($solids)) => $launch,
            ($solids, None) => $launch,
        }
    };
}

pub(super) use with_solids;

impl Lasting {
    pub(crate) fn for_grid(&self) -> Particles<'_> {
        let particles = Particles::new(Points::new(&self.positions).mask(&self.alive));
        if self.solves.len() > 1 { particles.environments(&self.environments) } else { particles }
    }
}

impl Fluid {
    /// Records a whole step. Its first part stands outside the loop, which most replays then skip.
    pub(crate) fn record(&mut self, stream: &Stream) -> Result<()> {
        self.submit(stream)?;
        if self.options.method == Method::Nodal || self.options.max_travel == f32::INFINITY {
            return Ok(());
        }
        let word = offset_of!(FluidStatus, goes_on) / size_of::<u32>();
        stream.repeat_while(&self.lasting.status.cast()?.range(word..word + 1)?, |stream| self.submit(stream))
    }

    /// One substep. It waits for nothing.
    pub(crate) fn submit(&mut self, stream: &Stream) -> Result<()> {
        self.lasting.sync_positions(stream, true)?;
        self.grid.rebuild_without_waiting(stream, self.lasting.for_grid())?;
        self.link(stream)?;
        match &self.scratch.arrays {
            Arrays::Nodal(arrays) => self.step_nodal(stream, arrays),
            Arrays::Staggered(arrays) => self.step_staggered(stream, arrays),
        }?;
        self.lasting.sync_positions(stream, false)
    }

    pub(super) fn link(&mut self, stream: &Stream) -> Result<()> {
        let (scratch, particles) = (&self.scratch, self.lasting.particles());
        self.grid.bin_into(stream, self.lasting.for_grid(), &scratch.bins)?;
        let link = LinkCorners {
            grid: self.grid.view(),
            cell_vertices: scratch.cell_vertices.slice_mut(),
            vertex_cells: scratch.vertex_cells.slice_mut(),
            live: scratch.live.slice_mut(),
            status: particles.status,
            failures: particles.failures,
            particles: particles.alive.len() as u32,
            environments: self.lasting.solves.len() as u32,
            systems: scratch.systems().sums.len() as u32,
        };
        Ok(stream.launch_blocks(runs(8 * scratch.cell_vertices.len()), link)?)
    }

    /// The count for a launch, which is at this offset in [`Live`].
    pub(super) fn live(&self, offset: usize) -> Slice<'_, u32> {
        self.scratch.live.slice().cast().range(offset / 4..offset / 4 + 1)
    }

    pub(super) fn solids(&self) -> Result<(Analytic, Option<WithLevelSet<'_>>)> {
        let (origin, analytic) =
            (self.lasting.origin, Analytic::of(self.options.collider, self.lasting.origin));
        let Some(volume) = &self.options.level_set else { return Ok((analytic, None)) };
        let voxel_size = volume.transform().voxel_size().into_iter().fold(f64::INFINITY, f64::min) as f32;
        Ok((analytic, Some(WithLevelSet { analytic, level_set: volume.values()?, origin, voxel_size })))
    }

    /// The residual that is 1 in the world's units. In the nodal method a particle stands for an eighth of a cell.
    fn residual_unit(&self) -> f32 {
        (if self.options.method == Method::Nodal { 8.0 } else { 1.0 } / self.options.voxel_size.powi(2))
            as f32
    }

    pub(super) fn start_solve(&self, stream: &Stream) -> Result<()> {
        let start = StartSolve {
            systems: self.scratch.systems(),
            environments: self.lasting.solves.len() as u32,
            tolerance: self.options.chosen_tolerance(),
            unit: self.residual_unit(),
            limit: self.options.max_iterations,
        };
        Ok(stream.launch_counted(start.systems.sums.len(), self.live(offset_of!(Live, systems)), start)?)
    }

    pub(super) fn move_particles<'a, F: Flow>(&'a self, stream: &Stream, flow: F) -> Result<()>
    where
        MoveParticles<'a, F>: Declared,
    {
        let (live, bins, particles) =
            (self.scratch.live.slice(), self.scratch.bins.view(), self.lasting.particles());
        Ok(stream.launch_blocks(
            runs(particles.alive.len()),
            MoveParticles { live, grid: self.grid.view(), bins, particles, flow },
        )?)
    }

    pub(super) fn finish<'a, P: Projection<'a>>(&'a self, stream: &Stream, solver: P) -> Result<()>
    where
        FinishStep<'a, P>: Declared,
    {
        let particles = self.lasting.particles();
        let finish = FinishStep {
            solver,
            live: self.scratch.live.slice(),
            systems: self.scratch.systems(),
            solves: self.lasting.solves.slice_mut(),
            status: particles.status,
            failures: particles.failures,
            unit: self.residual_unit(),
            cells_per_unit: self.options.voxel_size.recip() as f32,
        };
        Ok(stream.launch_blocks(runs(self.scratch.cell_vertices.len()), finish)?)
    }
}
