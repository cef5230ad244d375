//! The iterations of both solves, which share their reads of the matrix and their barriers.
//!
//! An iteration has one barrier (Chronopoulos and Gear 1989): each vertex works out its neighbours' new residuals for
//! itself, and so applies the matrix to them in the same round.

use core::hint::select_unpredictable;

use broadleaf_device::{Block, KernelArg, Quad, RoundKernel, field};

use super::equations::GIVE;
use super::work::*;
use crate::conjugate::{Iteration, TURNS};
use crate::links::{Live, fused};
use crate::sums::{RUN, fold_by_environment, sum};

/// All iterations, a round each, after one round that applies the matrix to the warm start. Its work items are runs of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Iterate<'a, const IS_LONE: bool> {
    pub solver: Solver<'a>,
}

impl<const IS_LONE: bool> RoundKernel for Iterate<'_, IS_LONE> {
    type Constants = Live;
    const THREADS: u32 = if IS_LONE { 2 * RUN } else { RUN };
    const REGISTERS: u32 = 128;

    #[inline(always)]
    fn constants(&self) -> Live {
        self.solver.live.load(0u32)
    }

    #[inline(always)]
    fn run(&self, block: Block, round: u32, live: Live) -> bool {
        // With no environments to read, the compiler can see that there is one.
        let environments =
            if IS_LONE { self.solver.environments.range(0..0) } else { self.solver.environments };
        let solver = Solver { environments, ..self.solver };
        let goes_on = solver.systems.open_all(block, |system| solver.open(system, round));
        solver.iterate(block, round, live);
        goes_on
    }
}

/// What one round does to one system.
#[derive(Clone, Copy)]
struct Coefficients {
    is_due: bool,
    /// The shares of the residual and of the last direction in the new one.
    fresh: f32,
    inertia: f32,
    step: f32,
}

impl Coefficients {
    #[inline(always)]
    fn of(now: Iteration, round: u32) -> Self {
        let (fresh, inertia) = match now.number {
            0 => (0.0, 1.0),
            _ => (1.0, if now.earlier_step > 0.0 { now.inertia() } else { 0.0 }),
        };
        let mut curvature = now.curvature;
        if fresh * inertia > 0.0 {
            curvature -= inertia * now.product / now.earlier_step;
        }
        let step = if round == 0 { 0.0 } else { Iteration { curvature, ..now }.step() };
        Self { is_due: now.is_due(), fresh, inertia, step }
    }

    /// A vertex's new response and residual.
    #[inline(always)]
    fn advance(&self, Quad([residual, of_residual, response, _]): Search) -> (f32, f32) {
        let response = fused(self.inertia, response, of_residual);
        (response, fused(-self.step, response, residual))
    }
}

impl Solver<'_> {
    /// Sets up the next round's numbers, but for the sums that this one adds, and clears those for the round after. Returns
    /// whether the system iterates now. If not, its numbers are handed on to every turn.
    #[inline(always)]
    fn open(&self, system: u32, round: u32) -> bool {
        let turn = |later: u32| self.systems.iterations.at(system).at((round + later) % TURNS);
        let (now, next) = (turn(0).load(), turn(1));
        if !now.is_due() {
            _ = (next.store(now), turn(2).store(now));
            return false;
        }
        if round == 0 {
            field!(next, squared_residual).store(now.squared_residual);
            field!(next, product).store(now.product);
        }
        field!(next, earlier_product).store(now.product);
        field!(next, earlier_step).store(Coefficients::of(now, round).step);
        field!(next, number).store(round);
        turn(2).store(now.without_sums());
        true
    }

    #[inline(always)]
    fn iterate(&self, block: Block, round: u32, live: Live) {
        let systems = |environment: u32| [environment, live.environments + environment];
        let coefficients = |environment: u32| {
            let of = |system: u32| {
                Coefficients::of(self.systems.iterations.at(system).at(round % TURNS).load(), round)
            };
            [of(systems(environment)[0]), of(systems(environment)[1])]
        };
        let of_first = coefficients(0);
        fold_by_environment(
            block,
            live.vertices,
            &self.environments,
            #[inline(always)]
            |vertex, environment| {
                let [pressure, density] =
                    if self.environments.is_empty() { of_first } else { coefficients(environment) };
                let row = self.rows.load(vertex);
                if !row.is_water() {
                    return [0.0; 6];
                }
                let (mut sides, mut diagonal) = (row.sides(vertex), 6.0);
                if !row.is_plain() {
                    (sides, diagonal) = (self.sides.load(vertex), self.diagonals.load(vertex));
                }
                let ([mut first, mut second], row) = ([[0.0; 3]; 2], (vertex, &sides, diagonal));
                if pressure.is_due {
                    first = self.advance::<0>(row, &pressure, round);
                }
                if density.is_due {
                    second = self.advance::<1>(row, &density, round);
                }
                [first[0], first[1], first[2], second[0], second[1], second[2]]
            },
            sum,
            |environment, [a, b, c, d, e, f]| {
                let add = |system: u32, [squared_residual, product, curvature]: [f32; 3]| {
                    let next = self.systems.iterations.at(system).at((round + 1) % TURNS);
                    if squared_residual != 0.0 && round > 0 {
                        field!(next, squared_residual).accumulate(squared_residual);
                        field!(next, product).accumulate(product);
                    }
                    if curvature != 0.0 {
                        field!(next, curvature).accumulate(curvature);
                    }
                };
                _ = (add(systems(environment)[0], [a, b, c]), add(systems(environment)[1], [d, e, f]));
            },
        );
    }

    /// Takes a vertex's step, and gives its terms of the squared residual, the product and the curvature.
    #[inline(always)]
    fn advance<const SYSTEM: usize>(
        &self,
        (vertex, sides, diagonal): (u32, &Sides, f32),
        now: &Coefficients,
        round: u32,
    ) -> [f32; 3] {
        let ([a, b, c, d, e, f], solution) = (sides.neighbors, self.solutions[SYSTEM].at(vertex));
        let (searches, solved) =
            (self.searches(SYSTEM, round).gather([a, b, c, d, e, f, vertex, vertex]), solution.load());
        let operand =
            |at: usize| select_unpredictable(round == 0, searches[at].0[3], now.advance(searches[at]).1);
        let give = if SYSTEM == 1 { GIVE } else { 0.0 };
        let applied =
            fused(diagonal + give, operand(6), -sum_sides(|side| sides.opening(side) * operand(side)));
        let (Quad([earlier, _, _, direction]), (response, residual)) =
            (searches[6], now.advance(searches[6]));
        let (direction, scaled) = (fused(now.inertia, direction, now.fresh * earlier), applied / diagonal);
        let (of_residual, response) = if round == 0 { (0.0, scaled) } else { (scaled, response) };
        self.searches(SYSTEM, round + 1).store(vertex, Quad([residual, of_residual, response, direction]));
        solution.store(fused(now.step, direction, solved));
        let unscaled = diagonal * residual;
        [unscaled * unscaled, unscaled * residual, applied * operand(6)]
    }
}
