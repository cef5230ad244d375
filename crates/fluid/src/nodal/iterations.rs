//! The iterations of the solve.

use broadleaf_device::{Block, KernelArg, RoundKernel, field};
use broadleaf_geometry::vector::dot;

use super::work::{Quad, Search, Solver};
use crate::conjugate::TURNS;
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
        let none = self.solver.cell_environments.range(0..0);
        if IS_LONE {
            Solver { cell_environments: none, vertex_environments: none, ..self.solver }
        } else {
            self.solver
        }
    }

    /// The first half of an iteration: the vertices' response to the new direction.
    #[inline(always)]
    fn push_vertices(&self, block: Block, turn: u32, total: u32) {
        let (solver, iterations) = (&self.as_lone(), &self.solver.systems.iterations);
        fold_by_environment(
            block,
            total,
            &solver.vertex_environments,
            #[inline(always)]
            |vertex, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                // A lone environment does not wait to learn this, at the price of one needless pass.
                if !solver.vertex_environments.is_empty() && !iteration.is_due() {
                    return [0.0];
                }
                let inertia = iteration.inertia();
                let (response, push) =
                    solver.respond(vertex, &solver.searches, |search| search.along(inertia));
                solver.responses.store(vertex, Quad(response, 0.0));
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
        let (solver, iterations) = (&self.as_lone(), &self.solver.systems.iterations);
        fold_by_environment(
            block,
            total,
            &solver.cell_environments,
            #[inline(always)]
            |cell, environment| {
                let iteration = iterations.at(environment).at(turn).load();
                if !solver.cell_environments.is_empty() && !iteration.is_due() {
                    return [0.0; 2];
                }
                let responses = solver.gather(cell, &solver.responses);
                let (moments, search) = (solver.moments(cell), solver.searches.load(cell));
                let (residual, pressure) = (solver.residuals.load(cell), solver.pressures.load(cell));
                let (direction, step) = (search.along(iteration.inertia()), iteration.step());
                let residual = fused(-step, moments.divergence(&responses), residual);
                let preconditioned = moments.preconditioner * residual;
                solver.pressures.store(cell, pressure + f64::from(step) * f64::from(direction));
                solver.residuals.store(cell, residual);
                solver.searches.store(cell, Search { preconditioned, direction });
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
