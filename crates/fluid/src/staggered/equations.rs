//! Telling water from air, and setting up the equations of pressure and of density.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Quad, field};

use super::work::*;
use crate::links::Vector;
use crate::sums::{RUN, fold_by_environment, sum};

/// The share of its error that the density is to lose in a substep, and the most error that counts.
const RELAXATION: f32 = 0.5;
const LARGEST_ERROR: f32 = 0.5;

/// Added to the diagonal of the density's equations, so that they have a solution in a full tank too.
pub(crate) const GIVE: f32 = 1e-3;

/// An error of density below this is not worth another iteration.
const NEGLIGIBLE_ERROR: f32 = 0.01;

/// One index is a vertex. It gets its depth, and its sides' velocities with gravity.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindSurface<'a> {
    pub solver: Solver<'a>,
    pub gravity: Vector,
}

impl Kernel for FindSurface<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (solver, sides, own) =
            (&self.solver, self.solver.sides.load(vertex), self.solver.contents.load(vertex));
        let time = solver.timing.substep(solver.environment(vertex)).time;
        by_axis(
            #[inline(always)]
            |axis| {
                let halves = |vertex: u32| solver.halves.at(vertex).at(axis).load().0;
                let own = halves(vertex);
                let (below, above) =
                    (halves(sides.neighbors[2 * axis]), halves(sides.neighbors[2 * axis + 1]));
                let (lower, upper) =
                    ([own[0] + below[2], own[1] + below[3]], [own[2] + above[0], own[3] + above[1]]);
                // A side that no particle reaches moves as the other does.
                let velocity = |[momentum, mass]: [f32; 2], [other, other_mass]: [f32; 2]| {
                    let (momentum, mass) = if mass > 0.0 { (momentum, mass) } else { (other, other_mass) };
                    momentum / mass.max(f32::MIN_POSITIVE) + time * self.gravity[axis]
                };
                field!(solver.faces.at(vertex).at(axis), velocities)
                    .store([velocity(lower, upper), velocity(upper, lower)]);
            },
        );
        let (mut water, mut room) = (own.water, own.room);
        if sides.touch_a_wall() {
            // Few particles reach a vertex that is mostly inside a wall, so it takes in its neighbours further out.
            let others = by_side(|side| solver.contents.load(sides.neighbors[side]));
            let weight = |side: usize| {
                (3.0 * (others[side].room - own.room - 0.15))
                    .clamp(0.0, f32::from(u8::from(sides.opening(side) > 0.0)))
            };
            water += sum_sides(|side| weight(side) * others[side].water);
            room += sum_sides(|side| weight(side) * others[side].room);
        }
        let depth = Depth::of_share(if sides.openings == 0 { 0.0 } else { water / room.max(0.05) });
        let leaves = depth.is_water() && sides.touch_a_wall() && own.pressure < 0.0;
        solver.depths.store(vertex, if leaves { Depth::LEAVING } else { depth });
    }
}

impl Solver<'_> {
    /// What flows into a cube whose sides have these velocities.
    #[inline(always)]
    pub fn inflow(&self, vertex: u32, sides: &Sides, velocity: impl Fn(usize) -> f32) -> f32 {
        let flow =
            |side: usize| if sides.opening(side) > 0.0 { sides.opening(side) * velocity(side) } else { 0.0 };
        // Differences come first, so a fast but uniform flow adds no rounding error.
        let [x, y, z] = by_axis(|axis| flow(2 * axis) - flow(2 * axis + 1));
        x + y + z + field!(self.contents.at(vertex), solid_inflow).load()
    }
}

/// Its work items are runs of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Assemble<'a> {
    pub solver: Solver<'a>,
}

impl BlockKernel for Assemble<'_> {
    type Shared = ();
    const THREADS: u32 = RUN;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (solver, live) = (&self.solver, self.solver.live.load(0u32));
        fold_by_environment(
            block,
            live.vertices,
            &solver.environments,
            #[inline(always)]
            |vertex, _| self.assemble(vertex),
            sum,
            |environment, [a, b, c, d, e, f]| {
                solver.systems.add_before(environment, [a, b, c]);
                solver.systems.add_before(live.environments + environment, [d, e, f]);
            },
        );
    }
}

impl Assemble<'_> {
    /// Returns its part of both systems' sums.
    #[inline(always)]
    fn assemble(&self, vertex: u32) -> [f32; 6] {
        let (solver, depth) = (&self.solver, self.solver.depths.load(vertex));
        let (mut diagonal, mut residuals, mut directions, mut sums) = (0.0, [0.0; 2], [0.0; 2], [0.0; 6]);
        let sides = solver.sides.load(vertex);
        if depth.is_water() {
            let own = solver.contents.load(vertex);
            let depths = by_side(|side| solver.depths.load(sides.neighbors[side]));
            let steepness =
                |side: usize| if depths[side].is_water() { 1.0 } else { depth.steepness(depths[side]) };
            diagonal = sum_sides(|side| sides.opening(side) * steepness(side));
            let velocities = by_axis(|axis| field!(solver.faces.at(vertex).at(axis), velocities).load());
            let inflow = solver.inflow(vertex, &sides, |side| velocities[side / 2][side % 2]);

            let mut excess = own.water - own.room;
            if sides.touch_a_wall() {
                // Particles at a wall give some of their weight to cubes that are wholly inside it.
                excess += sum_sides(
                    #[inline(always)]
                    |side| {
                        let other = solver.contents.load(sides.neighbors[side]);
                        let is_solid = field!(solver.sides.at(sides.neighbors[side]), openings).load() == 0;
                        if is_solid { other.water - other.room } else { 0.0 }
                    },
                );
            }
            // Beside air, a lack of particles is no error.
            let is_beside_air =
                sum_sides(|side| if depths[side].is_water() { 0.0 } else { sides.opening(side) }) > 0.0;
            let excess =
                RELAXATION * excess.clamp(if is_beside_air { 0.0 } else { -LARGEST_ERROR }, LARGEST_ERROR);

            residuals = [inflow / diagonal, excess / diagonal];
            directions = [own.pressure, residuals[1]];
            let size = velocities[0][0] * velocities[0][0]
                + velocities[1][0] * velocities[1][0]
                + velocities[2][0] * velocities[2][0];
            let negligible = NEGLIGIBLE_ERROR * NEGLIGIBLE_ERROR;
            sums = [
                inflow * inflow,
                inflow * directions[0],
                size,
                excess * excess,
                excess * directions[1],
                negligible,
            ];
        }
        solver.diagonals.store(vertex, diagonal);
        solver.rows.store(vertex, Row::new(vertex, &sides, diagonal));
        let start = |system: usize| {
            let search = Quad([residuals[system], 0.0, 0.0, directions[system]]);
            // No round writes to a vertex in the air, which must be zero in both copies.
            solver.searches(system, 0).store(vertex, search);
            solver.searches(system, 1).store(vertex, search);
            solver.solutions[system].store(vertex, 0.0);
        };
        _ = (start(0), start(1));
        sums
    }
}
