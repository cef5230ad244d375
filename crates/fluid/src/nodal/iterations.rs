//! The iterations of the solve.

use broadleaf_device::{Block, KernelArg, RoundKernel, field};
use broadleaf_geometry::vector::dot;

use super::pressure::Solver;
use super::work::{Quad, Search};
use crate::conjugate::{Systems, TURNS};
use crate::links::{Live, fused};
use crate::sums::{RUN, fold_by_environment, sum};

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
        let goes_on = self.solver.systems.open_all(block, |system| self.solver.systems.open(system, turn));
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

    /// The first half of an iteration: the vertices' response to the new direction.
    #[inline(always)]
    fn push_vertices(&self, block: Block, turn: u32, total: u32) {
        let Solver { cells, vertices, systems: Systems { iterations, .. }, .. } = &self.as_lone();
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
        let Solver { cells, vertices, systems: Systems { iterations, .. }, .. } = &self.as_lone();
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
