//! A level set as the water round a vertex sees it: a few planes, found by rays from among its particles.
//!
//! One sample cannot stand for a hollow edge, and beyond a thin wall it shows only air. Planes that face the water treat any wall
//! as a thick one. A vertex with water on both sides of a wall serves the side that has more of its weight.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Quad, Slice, field};
use broadleaf_geometry::vector::{add_scaled, cross, dot, length_squared, normalized, scale, select, sub};

use super::collisions::swept;
use super::solids::{Wall, unit};
use super::work::*;
use crate::collider::WithLevelSet;
use crate::links::{Vector, signs};
use crate::particles::Binned;

/// How far beyond its vertex a ray goes, in cells. One along an axis then meets any plane within a cell of the vertex.
const REACH: f32 = 1.75;

/// Normals with a greater product are of one wall, and those with less than its negative face opposite ways.
pub(crate) const ALIKE: f32 = 0.7;

impl Solver<'_> {
    /// Calls `visit` with each of a vertex's planes, as it lies from an offset in cells. Its distance is in cells too.
    #[inline(always)]
    pub fn for_each_plane(&self, vertex: u32, offset: Vector, mut visit: impl FnMut(Wall)) {
        for slot in 0..if self.planes.is_empty() { 0 } else { PLANES } {
            let Quad([x, y, z, distance]) = self.planes.at(vertex).at(slot).load();
            if length_squared([x, y, z]) == 0.0 {
                break;
            }
            visit(Wall { distance, normal: [x, y, z], velocity: [0.0; 3] }.moved(offset));
        }
    }
}

/// One index is a vertex. It gets its planes, and the water and room that are in front of them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindPlanes<'a> {
    pub binned: Binned<'a>,
    pub solver: Solver<'a>,
    pub level_set: WithLevelSet<'a>,
    /// By environment.
    pub particles_per_cell: Slice<'a, f32>,
}

/// The trilinear weights that a vertex has of its particles.
#[derive(Default)]
struct Weights {
    in_front: f32,
    behind: f32,
    weighted_pressure: f32,
    /// The offsets in cells of the heaviest particle of all, and of the heaviest behind a plane.
    heaviest: [Vector; 2],
}

impl Kernel for FindPlanes<'_> {
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 128;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (solver, Quad([x, y, z, _])) = (&self.solver, self.solver.positions.load(vertex));
        let (environment, cell_size) = (solver.environment(vertex), solver.timing.cell_size);
        let middle = sub(scale([x, y, z], cell_size), solver.timing.motions(environment).offsets[1]);
        solver.planes.at(vertex).at(0u32).store(Quad([0.0; 4]));
        if !self.is_near_a_wall(vertex, middle) {
            return;
        }
        // It looks from its heaviest particle, and again from the other side of a wall if that has more of its weight.
        let mut weights = Weights::default();
        for look in 0..3 {
            weights = self.weigh(vertex);
            if look == 2 || look == 1 && weights.in_front >= weights.behind {
                break;
            }
            // Rays start clear of the walls, where the level set's edges are rounded.
            let particle =
                add_scaled(middle, cell_size, select(look == 0, weights.heaviest[0], weights.heaviest[1]));
            self.look_round(vertex, middle, swept(&self.level_set, particle, middle, self.clearance()));
        }
        let mut contents = solver.contents.load(vertex);
        solver.for_each_plane(vertex, [0.0; 3], |plane| contents.room *= plane.room(1.0));
        contents.water = weights.in_front / self.particles_per_cell.load(environment);
        contents.pressure = weights.weighted_pressure / weights.in_front.max(f32::MIN_POSITIVE);
        solver.contents.store(vertex, contents);
    }
}

impl FindPlanes<'_> {
    #[inline(always)]
    fn clearance(&self) -> f32 {
        (0.4 * self.solver.timing.cell_size).min(1.5 * self.level_set.voxel_size)
    }

    /// The wall that a ray meets within a length, as it lies from the ray's start.
    #[inline(always)]
    fn cast(&self, from: Vector, direction: Vector, length: f32) -> Option<Wall> {
        let (near, mut gone) = (0.1 * self.clearance(), 0.0);
        while gone < length {
            let (wall, safe) = self.level_set.wall(add_scaled(from, gone, direction), [0.0; 3]);
            if wall.distance < 2.0 * near {
                return Some(Wall { distance: wall.distance - gone * dot(wall.normal, direction), ..wall });
            }
            gone += (safe - near).max(near);
        }
        None
    }

    /// The cell of which a vertex is a corner, if there is one.
    #[inline(always)]
    fn cell(&self, vertex: u32, corner: usize) -> Option<u32> {
        let cell = self.solver.vertex_cells.cast::<[u32; 8]>().at(vertex).at(corner).load();
        let corners = self.solver.cell_vertices.cast::<[u32; 8]>();
        (cell < self.binned.grid.counts().cells && corners.at(cell).at(corner).load() == vertex)
            .then_some(cell)
    }

    /// From a vertex to a particle of one of its cells, in cells.
    #[inline(always)]
    fn offset(&self, particle: u32, corner: usize) -> Vector {
        let local = self.binned.local(self.binned.particles.positions.load(particle));
        by_axis(|axis| local[axis] - signs(corner)[axis].max(0.0))
    }

    /// Whether a wall lies along an axis, or before a particle of each cell, as it does from outside a thin box's edge.
    #[inline(always)]
    fn is_near_a_wall(&self, vertex: u32, middle: Vector) -> bool {
        let (bins, cell_size) = (&self.binned.bins, self.solver.timing.cell_size);
        for ray in 0..14usize {
            let way = if ray < 6 {
                scale(unit(ray as u32 / 2), REACH * outward(ray))
            } else {
                let Some(cell) = self.cell(vertex, ray - 6) else { continue };
                self.offset(bins.particle(bins.span(cell).start), ray - 6)
            };
            if self.cast(middle, normalized(way), Real::sqrt(length_squared(way)) * cell_size).is_some() {
                return true;
            }
        }
        false
    }

    /// Stores the planes that are seen from a point, nearest first. Each round casts rays along the planes so far, which therefore
    /// hide no other.
    #[inline(always)]
    fn look_round(&self, vertex: u32, middle: Vector, from: Vector) {
        let (solver, cell_size) = (&self.solver, self.solver.timing.cell_size);
        let (planes, to_middle) = (solver.planes.at(vertex), sub(middle, from));
        let mut frame = [unit(0), unit(1), unit(2)];
        for count in 0..PLANES {
            planes.at(count).store(Quad([0.0; 4]));
            let mut nearest = Wall { distance: f32::INFINITY, normal: [0.0; 3], velocity: [0.0; 3] };
            for ray in 0..6usize {
                let direction =
                    scale(select(ray < 2, frame[0], select(ray < 4, frame[1], frame[2])), outward(ray));
                let Some(wall) = self.cast(from, direction, dot(to_middle, direction) + REACH * cell_size)
                else {
                    continue;
                };
                let mut is_new = length_squared(wall.normal) > 0.0;
                solver.for_each_plane(vertex, [0.0; 3], |known| {
                    is_new &= dot(known.normal, wall.normal) < ALIKE
                });
                if is_new && wall.distance < nearest.distance {
                    nearest = wall;
                }
            }
            let normal @ [x, y, z] = nearest.normal;
            if nearest.distance == f32::INFINITY {
                return;
            }
            planes.at(count).store(Quad([x, y, z, (nearest.distance + dot(normal, to_middle)) / cell_size]));
            let first = select(count == 0, normal, frame[0]);
            let along = cross(first, select(count == 0, select(x.abs() < 0.5, unit(0), unit(1)), normal));
            if length_squared(along) > 0.1 {
                frame = [first, normalized(along), normalized(cross(first, along))];
            }
        }
    }

    #[inline(always)]
    fn weigh(&self, vertex: u32) -> Weights {
        let Binned { bins, particles, .. } = &self.binned;
        let (solver, mut weights, mut most) = (&self.solver, Weights::default(), [0.0; 2]);
        for corner in 0..8usize {
            let Some(cell) = self.cell(vertex, corner) else { continue };
            for particle in bins.span(cell).map(|position| bins.particle(position)) {
                let (offset, pressure) = (self.offset(particle, corner), particles.pressures.load(particle));
                let (weight, mut is_behind) =
                    ((1.0 - offset[0].abs()) * (1.0 - offset[1].abs()) * (1.0 - offset[2].abs()), false);
                if pressure.is_nan() {
                    continue;
                }
                solver.for_each_plane(vertex, offset, |plane| is_behind |= plane.distance < 0.0);
                if weight > most[0] {
                    (most[0], weights.heaviest[0]) = (weight, offset);
                }
                if is_behind && weight > most[1] {
                    (most[1], weights.heaviest[1]) = (weight, offset);
                }
                let own = if is_behind { 0.0 } else { weight };
                weights.in_front += own;
                weights.behind += weight - own;
                weights.weighted_pressure += own * pressure;
            }
        }
        weights
    }
}

/// One index is a vertex. Its sides lose what its planes or its neighbours' cover, so both cubes of a side agree.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CloseSides<'a> {
    pub solver: Solver<'a>,
}

impl Kernel for CloseSides<'_> {
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, vertex: u32) {
        let (solver, sides) = (&self.solver, self.solver.sides.at(vertex));
        let velocity = solver.timing.motions(solver.environment(vertex)).velocities[1];
        let (before, mut openings, mut inflow) = (field!(sides, openings).load(), 0, 0.0);
        for side in 0..6u32 {
            let (other, axis) = (field!(sides, neighbors).at(side).load(), side / 2);
            let out = scale(unit(axis), outward(side as usize));
            let (own_side, other_side) = (scale(out, 0.5), scale(out, -0.5));
            let (mut own_share, mut other_share) = (1.0, 1.0f32);
            solver.for_each_plane(other, other_side, |plane| other_share *= plane.opening(axis, 1.0));
            solver.for_each_plane(
                vertex,
                own_side,
                #[inline(always)]
                |own| {
                    let mut is_closed = other == solver.spare() && own.moved(own_side).hides_a_hole(out);
                    // Planes that stand back to back are the two faces of one wall, which lies between the cubes' waters.
                    solver.for_each_plane(other, other_side, |plane| {
                        is_closed |=
                            dot(own.normal, plane.normal) < -ALIKE && own.distance + plane.distance < 0.05;
                    });
                    own_share *= if is_closed { 0.0 } else { own.opening(axis, 1.0) };
                },
            );
            let open = f32::from((before >> (8 * side)) as u8);
            let rounded = (open * own_share.min(other_share) + 0.5) as u8;
            inflow -= dot(velocity, out) * (open - f32::from(rounded)) / 255.0;
            openings |= u64::from(rounded) << (8 * side);
        }
        field!(sides, openings).store(openings);
        let solid_inflow = field!(solver.contents.at(vertex), solid_inflow);
        solid_inflow.store(solid_inflow.load() + inflow);
    }
}
