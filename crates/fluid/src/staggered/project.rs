//! What the solutions do to the sides, and what is left of the divergence.

use broadleaf_algorithms::Outcome;
use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{Kernel, KernelArg, Quad, SliceMut, field};
use broadleaf_geometry::vector::{add, add_scaled, dot, scale, sub};

use super::solids::{Wall, unit};
use super::work::*;
use crate::collider::Analytic;
use crate::finish::Projection;
use crate::links::{Live, Vector, signs};

/// The furthest that a correction of density moves a particle along an axis, in cells.
const LARGEST_SHIFT: f32 = 0.5;

/// One index is a vertex.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Project<'a> {
    pub solver: Solver<'a>,
    pub collider: Analytic,
}

impl Kernel for Project<'_> {
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (solver, sides) = (&self.solver, self.solver.sides.load(vertex));
        let (depth, own) = (solver.depths.load(vertex), solver.solutions(vertex));
        let velocities = by_axis(|axis| field!(solver.faces.at(vertex).at(axis), velocities).load());
        let velocity = |side: usize| velocities[side / 2][side % 2];
        // The solutions are zero in the air.
        let mut changes = by_side(
            #[inline(always)]
            |side| {
                let (other, beyond) =
                    (solver.depths.load(sides.neighbors[side]), solver.solutions(sides.neighbors[side]));
                let steepness = match (depth.is_water(), other.is_water()) {
                    _ if sides.opening(side) == 0.0 => f32::NAN,
                    (true, true) => 1.0,
                    (true, false) => depth.steepness(other),
                    (false, true) => other.steepness(depth),
                    (false, false) => f32::NAN,
                };
                let fall = |system: usize| outward(side) * steepness * (own[system] - beyond[system]);
                [fall(0), fall(1)]
            },
        );
        let projected =
            |side: usize, change: f32| velocity(side) + if change.is_nan() { 0.0 } else { change };
        let pressure = if depth.is_leaving() {
            solver.inflow(vertex, &sides, |side| projected(side, changes[side][0]))
        } else {
            own[0]
        };

        if depth.is_water() && sides.touch_a_wall() {
            // A closed side gets the cube's mean flow along the walls, so that a slope is no staircase.
            let is_shut = |axis: usize| sides.opening(2 * axis) + sides.opening(2 * axis + 1) == 0.0;
            let mean = |value: [f32; 6], if_shut: Vector| {
                by_axis(|axis| {
                    let (low, high) = (sides.opening(2 * axis), sides.opening(2 * axis + 1));
                    let part = |opening: f32, value: f32| if opening > 0.0 { opening * value } else { 0.0 };
                    let flow = part(low, value[2 * axis]) + part(high, value[2 * axis + 1]);
                    if low + high > 0.0 { flow / (low + high) } else { if_shut[axis] }
                })
            };
            let means = [
                mean(
                    by_side(|side| projected(side, changes[side][0])),
                    by_axis(|axis| 0.5 * (velocities[axis][0] + velocities[axis][1])),
                ),
                mean(by_side(|side| changes[side][1]), [0.0; 3]),
            ];
            for closed in (0..6).filter(|&side| sides.opening(side) == 0.0) {
                let ([flow, shift], facing) = self.slide(vertex, closed, means);
                // A sliver of a cube has no flow of its own along the wall, and so takes that of its neighbours.
                if is_shut(closed / 2) && facing < 0.5 {
                    continue;
                }
                changes = by_side(|side| {
                    if side == closed {
                        [flow[side / 2] - velocity(side), shift[side / 2]]
                    } else {
                        changes[side]
                    }
                });
            }
        }
        by_axis(
            #[inline(always)]
            |axis| {
                let (lower, upper) = (changes[2 * axis], changes[2 * axis + 1]);
                let shift = |shift: f32| shift.clamp(-LARGEST_SHIFT, LARGEST_SHIFT);
                let shifts = [shift(lower[1]), shift(upper[1])];
                let faces = Faces {
                    velocities: velocities[axis],
                    changes: [lower[0], upper[0]],
                    shifts,
                    pressure,
                    padding: 0.0,
                };
                solver.faces.at(vertex).at(axis).store(faces);
            },
        );
    }
}

impl Project<'_> {
    /// A velocity and a shift, less what they have across the walls beyond a side, and how squarely any of those faces it.
    #[inline(always)]
    fn slide(&self, vertex: u32, side: usize, [mut flow, mut shift]: [Vector; 2]) -> ([Vector; 2], f32) {
        let (timing, Quad([x, y, z, _])) = (&self.solver.timing, self.solver.positions.load(vertex));
        let (motions, out) =
            (timing.motions(self.solver.environment(vertex)), scale(unit(side as u32 / 2), outward(side)));
        let mut facing = 0.0f32;
        let mut follow = |Wall { distance, normal, velocity }: Wall| {
            if distance < 0.25 {
                facing = facing.max(dot(normal, out).abs());
                flow = add_scaled(flow, -dot(sub(flow, velocity), normal), normal);
                shift = add_scaled(shift, -dot(shift, normal), normal);
            }
        };
        self.collider.for_each_wall(&motions, scale(add([x, y, z], out), timing.cell_size), |wall| {
            follow(Wall { distance: wall.distance / timing.cell_size, ..wall })
        });
        self.solver
            .for_each_plane(vertex, out, |plane| follow(Wall { velocity: motions.velocities[1], ..plane }));
        ([flow, shift], facing)
    }
}

impl<'a> Projection<'a> for Solver<'a> {
    #[inline(always)]
    fn equations(&self, live: &Live) -> (u32, SliceMut<'a, u32>) {
        (live.vertices, self.environments)
    }

    #[inline(always)]
    fn residual(&self, vertex: u32) -> (f32, f32) {
        if !self.depths.load(vertex).is_water() {
            return (0.0, 1.0);
        }
        let faces = by_axis(|axis| self.faces.at(vertex).at(axis).cast::<Quad<f32>>().load().0);
        let projected = |side: usize| faces[side / 2][side % 2] + faces[side / 2][2 + side % 2];
        (self.inflow(vertex, &self.sides.load(vertex), projected), 1.0)
    }

    #[inline(always)]
    fn advance_clock(&self, environment: u32, was_midway: bool) -> bool {
        self.timing.advance(environment, was_midway)
    }

    #[inline(always)]
    fn finish(&self) {
        self.timing.bad_motions.finish(Outcome { inherits: true, ..Outcome::default() });
    }
}

/// The fields as the cell grid has them. One index is a cell and a vertex, as far as there are any.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteFields<'a> {
    pub solver: Solver<'a>,
    /// Over the density.
    pub cell_pressures: SliceMut<'a, f32>,
    pub vertex_velocities: SliceMut<'a, Vector>,
}

impl WriteFields<'_> {
    /// The mean along each axis of the changes that a vertex's sides have, or of the same from its neighbours.
    #[inline(always)]
    fn change(&self, vertex: u32, axis: usize) -> f32 {
        let (solver, mut sums) = (&self.solver, [0.0f32; 2]);
        for side in 0..7 {
            if side == 1 && sums[1] > 0.0 {
                break;
            }
            let neighbors = field!(solver.sides.at(vertex), neighbors);
            let other = if side == 0 { vertex } else { neighbors.at(side - 1u32).load() };
            let [low, high] = solver.faces.at(other).at(axis).load().changes;
            let mut add = |change: f32| {
                if !change.is_nan() && other != solver.spare() {
                    sums = [sums[0] + change, sums[1] + 1.0]
                }
            };
            _ = (add(low), add(high));
        }
        sums[0] / sums[1].max(1.0)
    }
}

impl Kernel for WriteFields<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let (solver, live) = (&self.solver, self.solver.live.load(0u32));
        if index < live.vertices && !self.vertex_velocities.is_empty() {
            let velocity = by_axis(
                #[inline(always)]
                |axis| {
                    let [low, high] = solver.faces.at(index).at(axis).load().velocities;
                    0.5 * (low + high) + self.change(index, axis)
                },
            );
            self.vertex_velocities.store(index, velocity);
        }
        if index < live.cells && !self.cell_pressures.is_empty() {
            // Each corner under water carries its pressure to the middle, along the slope of the side that faces that way.
            let corners = solver.cell_vertices.load(index).0;
            let estimates = by_eight(
                #[inline(always)]
                |corner| {
                    let (vertex, signs) = (corners[corner], signs(corner));
                    let [x, y, z] = by_axis(|axis| {
                        signs[axis]
                            * solver.faces.at(vertex).at(axis).load().changes[usize::from(signs[axis] < 0.0)]
                    });
                    let is_water = solver.depths.load(vertex).is_water();
                    if is_water {
                        [solver.solutions[0].load(vertex) + 0.5 * (x + y + z), 1.0]
                    } else {
                        [0.0; 2]
                    }
                },
            );
            let total = |at: usize| sum_eight(|corner| estimates[corner][at]);
            let time = solver.timing.last_time(solver.environment(corners[0]));
            self.cell_pressures.store(index, total(0) / total(1).max(1.0) * solver.timing.cell_size / time);
        }
    }
}
