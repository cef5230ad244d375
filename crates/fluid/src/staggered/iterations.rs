//! The iterations of both solves, which share their reads of the matrix and their barriers.

use broadleaf_device::{Block, KernelArg, Quad, RoundKernel, field};

use super::equations::GIVE;
use super::work::*;
use crate::conjugate::{Iteration, TURNS};
use crate::links::{Live, fused};
use crate::sums::{RUN, fold_by_environment, sum};

/// All iterations, in two rounds each. Its work items are runs of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Iterate<'a, const IS_LONE: bool> {
    pub solver: Solver<'a>,
}

impl<const IS_LONE: bool> RoundKernel for Iterate<'_, IS_LONE> {
    type Constants = Live;
    const THREADS: u32 = if IS_LONE { 2 * RUN } else { RUN };
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn constants(&self) -> Live {
        self.solver.live.load(0u32)
    }

    #[inline(always)]
    fn run(&self, block: Block, round: u32, live: Live) -> bool {
        // With no environments to read, the compiler can see that there is one.
        let environments =
            if IS_LONE { self.solver.environments.range(0..0) } else { self.solver.environments };
        let (solver, turn) = (Solver { environments, ..self.solver }, round / 2 % TURNS);
        if round % 2 == 1 {
            solver.step(block, turn, live);
            return true;
        }
        let goes_on = solver.systems.open_next(block, turn);
        solver.respond(block, turn, live);
        goes_on
    }
}

impl Solver<'_> {
    /// An environment's two iterations.
    #[inline(always)]
    fn iterations(&self, environment: u32, turn: u32, live: Live) -> [Iteration; 2] {
        let of = |system: u32| self.systems.iterations.at(system).at(turn).load();
        [of(environment), of(live.environments + environment)]
    }

    /// The first half of an iteration: the matrix times the new directions.
    #[inline(always)]
    fn respond(&self, block: Block, turn: u32, live: Live) {
        let coefficients = |environment: u32| {
            let [first, second] = self.iterations(environment, turn, live);
            ([first.inertia(), second.inertia()], [first.is_due(), second.is_due()])
        };
        let of_first = coefficients(0);
        fold_by_environment(
            block,
            live.vertices,
            &self.environments,
            #[inline(always)]
            |vertex, environment| {
                let (inertias, are_due) =
                    if self.environments.is_empty() { of_first } else { coefficients(environment) };
                if !self.environments.is_empty() && !are_due[0] && !are_due[1] {
                    return [0.0; 2];
                }
                let (sides, diagonal) = (self.sides.load(vertex), self.diagonals.load(vertex));
                let [a, b, c, d, e, f] = sides.neighbors;
                let searches = self.searches.gather([a, b, c, d, e, f, vertex, vertex]);
                let respond = |system: usize, give: f32| {
                    let direction = |at: usize| {
                        fused(inertias[system], searches[at].0[2 + system], searches[at].0[system])
                    };
                    let response = fused(
                        diagonal + give,
                        direction(6),
                        -sum_sides(|side| sides.opening(side) * direction(side)),
                    );
                    if diagonal > 0.0 && are_due[system] {
                        [response, response * direction(6)]
                    } else {
                        [0.0; 2]
                    }
                };
                let (pressure, density) = (respond(0, 0.0), respond(1, GIVE));
                self.responses.store(vertex, Both([pressure[0], density[0]]));
                [pressure[1], density[1]]
            },
            sum,
            |environment, curvatures| {
                let add = |system: u32, curvature: f32| {
                    if curvature != 0.0 {
                        field!(self.systems.iterations.at(system).at(turn), curvature).accumulate(curvature);
                    }
                };
                _ = (add(environment, curvatures[0]), add(live.environments + environment, curvatures[1]));
            },
        );
    }

    /// The second half: the steps along the directions, and the new residuals.
    #[inline(always)]
    fn step(&self, block: Block, turn: u32, live: Live) {
        let coefficients = |environment: u32| {
            let [first, second] = self.iterations(environment, turn, live);
            (
                [first.inertia(), second.inertia()],
                [first.step(), second.step()],
                [first.is_due(), second.is_due()],
            )
        };
        let of_first = coefficients(0);
        fold_by_environment(
            block,
            live.vertices,
            &self.environments,
            #[inline(always)]
            |vertex, environment| {
                let (inertias, steps, are_due) =
                    if self.environments.is_empty() { of_first } else { coefficients(environment) };
                if !self.environments.is_empty() && !are_due[0] && !are_due[1] {
                    return [0.0; 4];
                }
                let (diagonal, Quad(search), Both(responses)) =
                    (self.diagonals.load(vertex), self.searches.load(vertex), self.responses.load(vertex));
                let (Both(residuals), Both(solutions)) =
                    (self.residuals.load(vertex), self.solutions.load(vertex));
                let inverse = if diagonal > 0.0 { 1.0 / diagonal } else { 0.0 };
                let advance = |system: usize| {
                    let (step, direction) = match are_due[system] {
                        true => (steps[system], fused(inertias[system], search[2 + system], search[system])),
                        false => (0.0, 0.0),
                    };
                    (
                        fused(step, direction, solutions[system]),
                        fused(-step, responses[system], residuals[system]),
                        direction,
                    )
                };
                let (pressure, density) = (advance(0), advance(1));
                self.solutions.store(vertex, Both([pressure.0, density.0]));
                self.residuals.store(vertex, Both([pressure.1, density.1]));
                self.searches
                    .store(vertex, Quad([inverse * pressure.1, inverse * density.1, pressure.2, density.2]));
                let squared =
                    |system: usize, residual: f32| if are_due[system] { residual * residual } else { 0.0 };
                let (first, second) = (squared(0, pressure.1), squared(1, density.1));
                [first, inverse * first, second, inverse * second]
            },
            sum,
            |environment, [a, b, c, d]| {
                let add = |system: u32, squared_residual: f32, product: f32| {
                    if squared_residual != 0.0 {
                        let next = self.systems.iterations.at(system).at((turn + 1) % TURNS);
                        field!(next, squared_residual).accumulate(squared_residual);
                        field!(next, product).accumulate(product);
                    }
                };
                _ = (add(environment, a, b), add(live.environments + environment, c, d));
            },
        );
    }
}
