//! Conjugate gradients with a diagonal preconditioner, for each environment apart.
//!
//! The first iteration searches along the particles' pressures from the step before, and the method starts afresh
//! from there. That warm start cannot make the error larger.

use broadleaf_device::{Block, Kernel, KernelArg, RoundKernel, field};
use bytemuck::Zeroable;

use crate::element::{dot, fused};
use crate::pressure::{Iteration, Solver, TURNS};
use crate::sums::{RUN, fold_by_environment, sum};
use crate::work::{Live, Quad, Search};

impl Iteration {
    #[inline(always)]
    fn is_due(&self) -> bool {
        self.squared_residual > self.squared_target && self.number < self.limit
    }

    /// How much of the last direction the new one keeps.
    #[inline(always)]
    fn inertia(&self) -> f32 {
        if self.number > 1 && self.earlier_product > 0.0 { self.product / self.earlier_product } else { 0.0 }
    }

    #[inline(always)]
    fn step(&self) -> f32 {
        if self.curvature > 0.0 { self.product / self.curvature } else { 0.0 }
    }
}

/// One index is an environment.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct StartSolve<'a> {
    pub solver: Solver<'a>,
    pub tolerance: f32,
    /// The residual that is 1 in the world's units.
    pub unit: f32,
    pub limit: u32,
}

impl Kernel for StartSolve<'_> {
    #[inline(always)]
    fn run(&self, environment: u32) {
        let [squared_residual, product, squared_size] = self.solver.sums.load(environment).before;
        // The tolerance is absolute too, but in a small or slow world not so that anything would meet it.
        let floor = squared_size.min(self.unit * self.unit);
        let squared_target = self.tolerance * self.tolerance * squared_residual.max(floor);
        let first =
            Iteration { squared_residual, product, squared_target, limit: self.limit, ..Iteration::zeroed() };
        self.solver.iterations.at(environment).at(0u32).store(first);
    }
}

/// All iterations, in two rounds each. Its work items are runs of cells or of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Iterate<'a, const IS_LONE: bool> {
    pub solver: Solver<'a>,
}

impl<const IS_LONE: bool> RoundKernel for Iterate<'_, IS_LONE> {
    type Constants = Live;
    const THREADS: u32 = RUN;
    /// Enough to have all of a vertex's loads under way at once.
    const REGISTERS: u32 = 128;

    #[inline(always)]
    fn constants(&self) -> Live {
        self.solver.live.load(0u32)
    }

    #[inline(always)]
    fn run(&self, block: Block, round: u32, live: Live) -> bool {
        let turn = round / 2 % TURNS;
        if round % 2 == 1 {
            self.update_cells(block, turn, live.cells);
            return true;
        }
        // The last block is the likeliest to have no run.
        let environments = self.solver.iterations.len() as u32;
        let goes_on = block.index() == block.count() - 1
            && block.reduce(
                environments,
                [0],
                |environment| [self.open_next(environment, turn).into()],
                |a, b| [a[0] | b[0]],
            ) != [0];
        self.push_vertices(block, turn, live.vertices);
        goes_on
    }
}

impl<const IS_LONE: bool> Iterate<'_, IS_LONE> {
    /// The same solver, from which the compiler can see that there is one environment.
    #[inline(always)]
    fn as_lone(&self) -> Solver<'_> {
        let mut solver = self.solver;
        if IS_LONE {
            solver.cells.environments = solver.cells.environments.range(0..0);
            solver.vertices.environments = solver.cells.environments;
        }
        solver
    }

    /// Returns whether the environment iterates now. If not, its numbers are handed on to every turn.
    #[inline(always)]
    fn open_next(&self, environment: u32, turn: u32) -> bool {
        let turns = self.solver.iterations.at(environment);
        let now = turns.at(turn).load();
        let next = Iteration {
            squared_residual: 0.0,
            product: 0.0,
            earlier_product: now.product,
            curvature: 0.0,
            number: now.number + 1,
            ..now
        };
        turns.at((turn + 1) % TURNS).store(if now.is_due() { next } else { now });
        if !now.is_due() {
            turns.at((turn + 2) % TURNS).store(now);
        }
        now.is_due()
    }

    /// The first half of an iteration: the vertices' response to the new direction.
    #[inline(always)]
    fn push_vertices(&self, block: Block, turn: u32, total: u32) {
        let Solver { cells, vertices, iterations, .. } = &self.as_lone();
        fold_by_environment(
            block,
            total,
            &vertices.environments,
            #[inline(always)]
            |vertex, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                // A lone environment does not wait to learn this, at the price of one needless pass.
                if !vertices.environments.is_empty() && !iteration.is_due() {
                    return [0.0];
                }
                let inertia = iteration.inertia();
                let (response, push) =
                    self.solver.respond(vertex, &cells.searches, |search| search.along(inertia));
                vertices.responses.store(vertex, Quad(response, 0.0));
                [if iteration.is_due() { dot(response, push) } else { 0.0 }]
            },
            sum,
            |environment, [curvature]| {
                if curvature != 0.0 {
                    field!(iterations.at(environment).at(turn), curvature).accumulate(curvature);
                }
            },
        );
    }

    /// The second half: the step along the direction, and the new residual.
    #[inline(always)]
    fn update_cells(&self, block: Block, turn: u32, total: u32) {
        let Solver { cells, vertices, iterations, .. } = &self.as_lone();
        fold_by_environment(
            block,
            total,
            &cells.environments,
            #[inline(always)]
            |cell, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                if !cells.environments.is_empty() && !iteration.is_due() {
                    return [0.0; 2];
                }
                let responses = cells.gather(cell, &vertices.responses);
                let (moments, search) = (cells.moments(cell), cells.searches.load(cell));
                let (residual, pressure) = (cells.residuals.load(cell), cells.pressures.load(cell));
                let (direction, step) = (search.along(iteration.inertia()), iteration.step());
                let residual = fused(-step, moments.divergence(&responses), residual);
                let preconditioned = moments.preconditioner * residual;
                cells.pressures.store(cell, pressure + f64::from(step) * f64::from(direction));
                cells.residuals.store(cell, residual);
                cells.searches.store(cell, Search { preconditioned, direction });
                [residual * residual, residual * preconditioned]
            },
            sum,
            |environment, [squared_residual, product]| {
                if squared_residual != 0.0 {
                    let next = iterations.at(environment).at((turn + 1) % TURNS);
                    field!(next, squared_residual).accumulate(squared_residual);
                    field!(next, product).accumulate(product);
                }
            },
        );
    }
}
