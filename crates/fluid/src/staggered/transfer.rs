//! From the particles to the cubes. Cells sum their particles and vertices their cells, so there are no atomics.

use broadleaf_cells::CellView;
use broadleaf_device::math::{by_axis, by_eight, by_four};
use broadleaf_device::{Kernel, KernelArg, Quad, Slice};
use broadleaf_geometry::vector::{add_scaled, dot, length_squared, scale, select};

use super::solids::{Wall, from_axis, unit};
use super::work::*;
use crate::collider::Analytic;
use crate::links::*;
use crate::particles::Binned;

/// The place of a sum: one of three along the part's axis, and then the corner's bits along the next two axes.
#[inline(always)]
fn place(along: usize, axis: usize, corner: usize) -> usize {
    let bit = |on: usize| corner >> (2 - (axis + on) % 3) & 1;
    4 * along + 2 * bit(1) + bit(2)
}

/// One index is a part of a cell's sums. A component of momentum goes to three sides along its axis, at local coordinates
/// -1/2, 1/2 and 3/2. The density, with the remembered pressure, goes to the cell's two ends along x.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SumParticles<'a> {
    pub binned: Binned<'a>,
    pub solver: Solver<'a>,
}

impl Kernel for SumParticles<'_> {
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, index: u32) {
        let (particles, cell, part) = (&self.binned.particles, index / PARTS, index % PARTS);
        let (is_density, cell_size) = (part == PARTS - 1, self.solver.timing.cell_size);
        let (mut sums, mut squared_speed) = ([[[0.0f32; 2]; 4]; 3], 0.0f32);
        for particle in self.binned.in_cell(cell) {
            let [x, y, z] = from_axis(self.binned.local(particles.positions.load(particle)), part);
            let (velocity, gradient) =
                (particles.velocities.load(particle), particles.affine.at(particle).at(part % 3).load());
            let (value, pressure) = (from_axis(velocity, part)[0], particles.pressures.load(particle));
            if !(length_squared(velocity) + length_squared(gradient) + pressure).is_finite() {
                // This tells the move to mask it out.
                particles.pressures.store(particle, f32::NAN);
                continue;
            }
            squared_speed = squared_speed.max(length_squared(velocity));
            let along = select(
                is_density,
                [1.0 - x, x, 0.0],
                [(0.5 - x).max(0.0), 1.0 - (x - 0.5).abs(), (x - 0.5).max(0.0)],
            );
            let steps = select(is_density, [0.0; 3], scale(from_axis(gradient, part), cell_size));
            let first = if is_density { pressure } else { value }
                - steps[0] * (x + 0.5)
                - steps[1] * y
                - steps[2] * z;
            let across = [(1.0 - y) * (1.0 - z), (1.0 - y) * z, y * (1.0 - z), y * z];
            let there = [first, first + steps[2], first + steps[1], first + steps[1] + steps[2]];
            sums = by_axis(
                #[inline(always)]
                |at| {
                    by_four(|corner| {
                        let (weight, [sum, mass]) = (along[at] * across[corner], sums[at][corner]);
                        [fused(weight, there[corner] + at as f32 * steps[0], sum), mass + weight]
                    })
                },
            );
        }
        by_axis(
            #[inline(always)]
            |at| {
                if at < 2 || !is_density {
                    by_four(|corner| {
                        self.solver.share(cell, part, 4 * at + corner).store(Share(sums[at][corner]))
                    });
                }
            },
        );
        if is_density {
            self.solver.timing.note_speed(self.binned.grid.environment(cell), squared_speed);
        }
    }
}

/// One index is a vertex. It finds its neighbours and the collider's walls too.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SumCells<'a> {
    pub grid: CellView<'a>,
    pub solver: Solver<'a>,
    pub collider: Analytic,
    /// By environment.
    pub particles_per_cell: Slice<'a, f32>,
}

impl Kernel for SumCells<'_> {
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let solver = &self.solver;
        let (cells, is_linked) =
            cells_round(vertex, &solver.vertex_cells, &solver.cell_vertices, self.grid.counts().cells);
        // A cell lies below the vertex along the axes whose bits its corner has.
        let is_below = |corner: usize, axis: usize| signs(corner)[axis] > 0.0;
        macro_rules! sum {
            ($part:expr, $axis:expr, $below:expr, $above:expr) => {{
                let shares = by_eight(
                    #[inline(always)]
                    |corner| {
                        let (along, factor): (usize, f32) =
                            if is_below(corner, $axis) { $below } else { $above };
                        let share = || {
                            solver.share(cells[corner], $part as u32, place(along, $axis, corner)).load().0
                        };
                        let [sum, mass] = if is_linked[corner] { share() } else { [0.0; 2] };
                        [factor * sum, factor * mass]
                    },
                );
                [sum_eight(|corner| shares[corner][0]), sum_eight(|corner| shares[corner][1])]
            }};
        }
        by_axis(
            #[inline(always)]
            |axis| {
                // The neighbour beyond a side has the other half of the cells that lie between them.
                let ([a, b], [c, d]) =
                    (sum!(axis, axis, (1, 0.5), (0, 1.0)), sum!(axis, axis, (2, 1.0), (1, 0.5)));
                solver.halves.at(vertex).at(axis).store(Quad([a, b, c, d]));
            },
        );
        let [pressure, mass] = sum!(PARTS - 1, 0, (1, 1.0), (0, 1.0));

        let corners = solver.cell_vertices.cast::<[u32; 8]>();
        let first_of = |counts: [bool; 8]| {
            let [a, b, c, d, e, f, g, h] = by_eight(|corner| {
                if counts[corner] { u64::from(cells[corner]) << 3 | corner as u64 } else { u64::MAX }
            });
            let first = a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h)));
            (first != u64::MAX).then_some(((first >> 3) as u32, first as usize % 8))
        };
        let neighbors = by_side(
            #[inline(always)]
            |side| match first_of(by_eight(|corner| {
                is_linked[corner] && is_below(corner, side / 2) == (side % 2 == 0)
            })) {
                Some((cell, corner)) => corners.at(cell).at(corner ^ 4 >> (side / 2)).load(),
                None => solver.spare(),
            },
        );
        let (cell, corner) = first_of(is_linked).unwrap_or_default();
        let (coord, environment) = (self.grid.coord(cell), self.grid.environment(cell));
        let position @ [x, y, z] = by_axis(|axis| coord[axis] as f32 + 0.5 * signs(corner)[axis]);
        let (openings, room, solid_inflow) = self.meet_walls(environment, position, neighbors);
        let water = mass / self.particles_per_cell.load(environment);
        solver.contents.store(
            vertex,
            Contents { water, room, pressure: pressure / mass.max(f32::MIN_POSITIVE), solid_inflow },
        );
        solver.sides.store(vertex, Sides { neighbors, openings });
        solver.positions.store(vertex, Quad([x, y, z, 0.0]));
        if !solver.environments.is_empty() {
            solver.environments.store(vertex, environment);
        }
    }
}

impl SumCells<'_> {
    /// A cube's openings, its room and what the solids bring in. Both cubes of a side find it at the very same position.
    #[inline(always)]
    fn meet_walls(&self, environment: u32, position: Vector, neighbors: [u32; 6]) -> (u64, f32, f32) {
        let (motions, cell_size) = (self.solver.timing.motions(environment), self.solver.timing.cell_size);
        let (cells_per_unit, mut room, mut nearest) = (1.0 / cell_size, 1.0, f32::INFINITY);
        self.collider.for_each_wall(&motions, scale(position, cell_size), |wall| {
            (room, nearest) = (room * wall.room(cells_per_unit), nearest.min(wall.distance));
        });
        if nearest > 1.5 * cell_size {
            return (Sides::OPEN, room, 0.0);
        }
        let [a, b, c, d, e, f] = by_side(|side| u32::from(neighbors[side] == self.solver.spare()) << side);
        let (lonely, mut openings, mut inflow) = (a | b | c | d | e | f, 0, 0.0);
        for side in 0..6u32 {
            let (axis, sign) = (side / 2, outward(side as usize));
            let unit = unit(axis);
            let beyond = |cells: f32| scale(add_scaled(position, sign * cells, unit), cell_size);
            let (mut opening, mut carried) = (1.0f32, 0.0);
            let mut close = |wall: Wall, share: f32| {
                carried += opening * (1.0 - share) * dot(wall.velocity, unit);
                opening *= share;
            };
            self.collider.for_each_wall(&motions, beyond(0.5), |wall| {
                close(wall, wall.opening(axis, cells_per_unit));
            });
            if lonely >> side & 1 != 0 {
                self.collider.for_each_wall(&motions, beyond(1.0), |wall| {
                    close(wall, f32::from(u8::from(!wall.hides_a_hole(scale(unit, sign)))))
                });
            }
            let rounded = (opening * 255.0 + 0.5) as u8;
            // The flow through the solid's part is that of its velocity, however the share was rounded.
            inflow -= sign * carried * (1.0 - f32::from(rounded) / 255.0) / (1.0 - opening).max(1e-6);
            openings |= u64::from(rounded) << (8 * side);
        }
        (openings, room, inflow)
    }
}
