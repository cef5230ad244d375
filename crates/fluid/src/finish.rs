//! The kernel that ends a substep.

use broadleaf_algorithms::{Outcome, Reporter};
use broadleaf_device::math::Real;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field};
use bytemuck::Zeroable;

use crate::conjugate::{Sums, Systems};
use crate::links::Live;
use crate::status::{FluidStatus, Solve};
use crate::sums::{RUN, fold_by_environment};

/// A method's equations, once they are solved.
pub(crate) trait Projection<'a>: KernelArg {
    /// How many there are, and their environments.
    fn equations(&self, live: &Live) -> (u32, SliceMut<'a, u32>);

    /// What one has left of the divergence, and the volume that this is the integral over.
    fn residual(&self, equation: u32) -> (f32, f32);

    /// Ends an environment's substep, and says whether its step needs another.
    #[inline(always)]
    fn advance_clock(&self, _environment: u32, _was_midway: bool) -> bool {
        false
    }

    /// One thread calls it after that.
    #[inline(always)]
    fn finish(&self) {}
}

/// Measures what divergence is left, and counts the step. Its work items are runs of equations.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FinishStep<'a, P> {
    pub solver: P,
    pub live: Slice<'a, Live>,
    pub systems: Systems<'a>,
    pub solves: SliceMut<'a, Solve>,
    pub status: SliceMut<'a, FluidStatus>,
    pub failures: Reporter<'a>,
    /// See [`StartSolve`](crate::conjugate::StartSolve).
    pub unit: f32,
    pub cells_per_unit: f32,
}

impl<'a, P: Projection<'a>> BlockKernel for FinishStep<'a, P> {
    type Shared = ();
    const THREADS: u32 = RUN;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (live, sums, status) = (self.live.load(0u32), &self.systems.sums, self.status.at(0u32));
        let (equations, environments) = self.solver.equations(&live);
        if live.environments == 0 {
            return block.once(|| field!(status, goes_on).store(0));
        }
        fold_by_environment(
            block,
            equations,
            &environments,
            #[inline(always)]
            |equation, _| {
                let (residual, volume) = self.solver.residual(equation);
                [residual * residual, (residual / volume).abs()]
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
        let was_midway = field!(status, is_midway).load() != 0;
        let [iterations, divergence, failures, is_midway] = block.reduce(
            live.environments,
            [0; 4],
            #[inline(always)]
            |environment| {
                let solve = self.close(environment);
                [
                    solve.iterations,
                    solve.max_divergence.to_bits(),
                    solve.failed,
                    self.solver.advance_clock(environment, was_midway).into(),
                ]
            },
            |a, b| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2], a[3] | b[3]],
        );
        block.once(|| {
            self.solver.finish();
            self.failures.finish(Outcome { inherits: true, ..Outcome::default() });
            field!(status, steps).fetch_add((1 - is_midway).into());
            field!(status, substeps).fetch_add(1);
            field!(status, is_midway).store(is_midway);
            field!(status, goes_on).store(is_midway);
            field!(status, total_iterations).fetch_add(iterations.into());
            field!(status, unconverged).fetch_add(failures.into());
            field!(status, iterations).store(iterations);
            field!(status, max_divergence).store(f32::from_bits(divergence));
        });
    }
}

impl<P> FinishStep<'_, P> {
    #[inline(always)]
    fn close(&self, environment: u32) -> Solve {
        // An environment that has finished has the same numbers in every turn.
        let (sums, last) =
            (self.systems.sums.load(environment), self.systems.iterations.at(environment).at(0u32).load());
        let solve = Solve {
            iterations: last.number,
            failed: u32::from(
                !(last.squared_residual <= last.squared_target && last.squared_target.is_finite()),
            ),
            initial_residual: Real::sqrt(sums.before[0]) / self.unit,
            residual: Real::sqrt(sums.squared_residual_after) / self.unit,
            max_divergence: f32::from_bits(sums.max_divergence) * self.cells_per_unit,
        };
        self.systems.sums.store(environment, Sums::zeroed());
        self.solves.store(environment, solve);
        solve
    }
}
