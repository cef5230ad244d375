//! What a step reports, and the kernel that ends it.

use broadleaf_algorithms::{Outcome, Reporter};
use broadleaf_device::math::Real;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

use crate::pressure::{Solver, Sums};
use crate::sums::{RUN, fold_by_environment};

/// How one environment's pressure solve went in the last completed step.
///
/// A residual is the 2-norm over the cells of the divergence's integral, in which each particle stands for an
/// eighth of a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct Solve {
    /// The iterations, the warm start among them.
    pub iterations: u32,
    failed: u32,
    /// The residual before the projection.
    pub initial_residual: f32,
    /// The residual that is computed afresh from the projected velocities.
    pub residual: f32,
    /// The largest mean divergence over a cell's particles after the projection, per unit of time.
    pub max_divergence: f32,
}

impl Solve {
    /// Whether it met the tolerance within the limit on iterations.
    pub fn converged(&self) -> bool {
        self.failed == 0
    }
}

/// How the steps went. It lives on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct FluidStatus {
    /// The completed steps. One that overflowed is not among them, and changed no particle.
    pub steps: u64,
    /// The sum over the steps of `iterations`.
    pub total_iterations: u64,
    /// The solves, one a step and environment, that did not converge. Their steps were taken all the same.
    pub unconverged: u64,
    /// The particles that have been masked out for leaving the domain.
    pub removed: u64,
    /// What went wrong with the grid in the last step that was tried.
    pub flags: Flags,
    /// The most iterations of any environment in the last completed step.
    pub iterations: u32,
    /// The largest [`Solve::max_divergence`] in that step.
    pub max_divergence: f32,
    arrivals: u32,
}

/// Measures what divergence is left, and counts the step. Its work items are runs of cells.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FinishStep<'a> {
    pub solver: Solver<'a>,
    pub solves: SliceMut<'a, Solve>,
    pub status: SliceMut<'a, FluidStatus>,
    pub failures: Reporter<'a>,
    /// See [`StartSolve`](crate::iterations::StartSolve).
    pub unit: f32,
    pub cells_per_unit: f32,
}

impl BlockKernel for FinishStep<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Solver { cells, vertices, live, sums, .. }, status) = (&self.solver, self.status.at(0u32));
        let live = live.load(0u32);
        if live.environments == 0 {
            return;
        }
        fold_by_environment(
            block,
            live.cells,
            &cells.environments,
            #[inline(always)]
            |cell, _| {
                let moments = cells.moments(cell);
                let residual = moments.divergence(&cells.gather(cell, &vertices.velocities));
                [residual * residual, (residual / moments.count.max(1.0)).abs()]
            },
            // As bits, so that a NaN is the largest.
            |a, b| [a[0] + b[0], f32::from_bits(a[1].to_bits().max(b[1].to_bits()))],
            |environment, [squared, largest]| {
                field!(sums.at(environment), squared_residual_after).accumulate(squared);
                field!(sums.at(environment), max_divergence).fetch_max(largest.to_bits());
            },
        );
        if !block.finishes_last(block.count(), field!(status, arrivals)) {
            return;
        }
        let [iterations, divergence, failures] = block.reduce(
            live.environments,
            [0; 3],
            #[inline(always)]
            |environment| {
                let solve = self.close(environment);
                [solve.iterations, solve.max_divergence.to_bits(), solve.failed]
            },
            |a, b| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2]],
        );
        block.once(|| {
            self.failures.finish(Outcome { inherits: true, ..Outcome::default() });
            field!(status, steps).fetch_add(1);
            field!(status, total_iterations).fetch_add(iterations.into());
            field!(status, unconverged).fetch_add(failures.into());
            field!(status, iterations).store(iterations);
            field!(status, max_divergence).store(f32::from_bits(divergence));
        });
    }
}

impl FinishStep<'_> {
    #[inline(always)]
    fn close(&self, environment: u32) -> Solve {
        // An environment that has finished has the same numbers in every turn.
        let (sums, last) =
            (self.solver.sums.load(environment), self.solver.iterations.at(environment).at(0u32).load());
        let solve = Solve {
            iterations: last.number,
            failed: u32::from(
                !(last.squared_residual <= last.squared_target && last.squared_target.is_finite()),
            ),
            initial_residual: Real::sqrt(sums.before[0]) / self.unit,
            residual: Real::sqrt(sums.squared_residual_after) / self.unit,
            max_divergence: f32::from_bits(sums.max_divergence) * self.cells_per_unit,
        };
        self.solver.sums.store(environment, Sums::zeroed());
        self.solves.store(environment, solve);
        solve
    }
}
