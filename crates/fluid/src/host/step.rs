//! The launches that both methods' steps have.

use broadleaf_device::{Declared, Kernel, Stream};

use super::memory::Lasting;
use super::scratch::Scratch;
use crate::collider::{Analytic, WithLevelSet};
use crate::conjugate::StartSolve;
use crate::finish::{FinishStep, Projection};
use crate::links::LinkCorners;
use crate::particles::{Binned, Flow, MoveParticles};
use crate::sums::RUN;
use crate::{FluidOptions, Method, Result};

pub(super) fn runs(items: usize) -> usize {
    items.div_ceil(RUN as usize)
}

/// Evaluates `$launch` with `$solids` as the fluid's, of one type or the other.
macro_rules! with_solids {
    ($step:expr, $solids:ident => $launch:expr) => {
        match $step.solids()? {
            (_, Some($solids)) => $launch,
            ($solids, None) => $launch,
        }
    };
}

pub(super) use with_solids;

/// What the launches of a step work with.
pub(super) struct Step<'a> {
    pub stream: &'a Stream,
    pub options: &'a FluidOptions,
    pub lasting: &'a Lasting,
    pub scratch: &'a Scratch,
    pub binned: Binned<'a>,
}

impl<'a> Step<'a> {
    pub fn link(&self) -> Result<()> {
        let (scratch, Binned { grid, particles, .. }) = (self.scratch, self.binned);
        let link = LinkCorners {
            grid,
            cell_vertices: scratch.cell_vertices.slice_mut(),
            vertex_cells: scratch.vertex_cells.slice_mut(),
            live: scratch.live.slice_mut(),
            status: particles.status,
            failures: particles.failures,
            particles: particles.alive.len() as u32,
            environments: self.lasting.solves.len() as u32,
            systems: scratch.systems().sums.len() as u32,
        };
        Ok(self.stream.launch_blocks(runs(8 * scratch.cell_vertices.len()), link)?)
    }

    /// Runs a kernel for each live vertex.
    pub fn per_vertex(&self, kernel: impl Kernel + Declared) -> Result<()> {
        let live = self.scratch.live.field_slice(|live| &live.vertices);
        Ok(self.stream.launch_counted(self.scratch.vertex_cells.len(), live, kernel)?)
    }

    pub fn solids(&self) -> Result<(Analytic, Option<WithLevelSet<'a>>)> {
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

    pub fn start_solve(&self) -> Result<()> {
        let start = StartSolve {
            systems: self.scratch.systems(),
            environments: self.lasting.solves.len() as u32,
            tolerance: self.options.chosen_tolerance(),
            unit: self.residual_unit(),
            limit: self.options.max_iterations,
        };
        Ok(self.stream.launch_counted(
            start.systems.sums.len(),
            self.scratch.live.field_slice(|live| &live.systems),
            start,
        )?)
    }

    pub fn move_particles<F: Flow>(&self, flow: F) -> Result<()>
    where
        MoveParticles<'a, F>: Declared,
    {
        let kernel = MoveParticles { live: self.scratch.live.slice(), binned: self.binned, flow };
        Ok(self.stream.launch_blocks(runs(self.lasting.alive.len()), kernel)?)
    }

    pub fn finish<P: Projection<'a>>(&self, solver: P) -> Result<()>
    where
        FinishStep<'a, P>: Declared,
    {
        let finish = FinishStep {
            solver,
            live: self.scratch.live.slice(),
            systems: self.scratch.systems(),
            solves: self.lasting.solves.slice_mut(),
            status: self.lasting.status.slice_mut(),
            failures: self.lasting.monitor.reporter(),
            unit: self.residual_unit(),
            cells_per_unit: self.options.voxel_size.recip() as f32,
        };
        Ok(self.stream.launch_blocks(runs(self.scratch.cell_vertices.len()), finish)?)
    }
}
