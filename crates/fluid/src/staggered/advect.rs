//! From the sides back to the particles.

use core::hint::select_unpredictable;

use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{KernelArg, field, rolled};
use broadleaf_geometry::vector::{add_scaled, dot, length_squared, sub};

use super::collisions::{Path, collide};
use super::planes::ALIKE;
use super::solids::{Wall, is_buried, level_set_wall};
use super::work::*;
use crate::collider::Solids;
use crate::links::{Vector, signs};
use crate::particles::{Flow, Located, Moving, ParticleArrays, interpolate};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Advect<'a, S> {
    pub solver: Solver<'a>,
    pub solids: S,
    /// The share of its rate of strain that a particle loses in a unit of time.
    pub damping: f32,
    pub gravity: Vector,
}

/// Gives each side that has no change that of the nearest one that does, or else zero. Water at the surface and along walls is
/// thus held up as that beside it is.
#[inline(always)]
fn extended(values: [[f32; 2]; 8]) -> [[f32; 2]; 8] {
    let choose = |own: [f32; 2], other: [f32; 2]| {
        let is_missing = own[0].is_nan();
        [
            select_unpredictable(is_missing, other[0], own[0]),
            select_unpredictable(is_missing, other[1], own[1]),
        ]
    };
    let across =
        |values: [[f32; 2]; 8], bit: usize| by_eight(|corner| choose(values[corner], values[corner ^ bit]));
    let filled = across(across(across(values, 4), 2), 1);
    by_eight(|corner| choose(filled[corner], [0.0; 2]))
}

impl<S> Advect<'_, S> {
    /// One component of the velocity, its gradient in cells, and the same component of the shift. All are from the sides
    /// of the four corners that are nearer along the axis. The last result is the pressure of the nearest.
    #[inline(always)]
    fn component<const AXIS: usize>(&self, corners: [u32; 8], local: Vector) -> (f32, Vector, f32, f32) {
        let (own, next, last) = const { (4 >> AXIS, 4 >> ((AXIS + 1) % 3), 4 >> ((AXIS + 2) % 3)) };
        let ([x, y, z], is_upper) = (by_axis(|on| local[(AXIS + on) % 3]), local[AXIS] >= 0.5);
        let load = |corner: usize| {
            let vertex = select_unpredictable(is_upper, corners[corner | own], corners[corner]);
            self.solver.faces.at(vertex).at(AXIS).load()
        };
        let faces = [load(0), load(last), load(next), load(next | last)];
        let mut changes = by_eight(|at| [faces[at % 4].changes[at / 4], faces[at % 4].shifts[at / 4]]);
        if sum_eight(|at| changes[at][0]).is_nan() {
            changes = extended(changes);
        }
        let at = [x + if is_upper { -0.5 } else { 0.5 }, y, z];
        let (velocity, gradient) =
            interpolate(by_eight(|side| faces[side % 4].velocities[side / 4] + changes[side][0]), at);
        let along_z =
            |low: usize| select_unpredictable(z >= 0.5, faces[low + 1].pressure, faces[low].pressure);
        let pressure = select_unpredictable(y >= 0.5, along_z(2), along_z(0));
        (
            velocity,
            by_axis(|axis| gradient[(axis + 3 - AXIS) % 3]),
            interpolate(by_eight(|side| changes[side][1]), at).0,
            pressure,
        )
    }
}

impl<S: Solids> Advect<'_, S> {
    /// Where in its cell a particle reads the grid. If its nearest corner serves the water beyond a thin wall, that is the nearest
    /// corner that does not, if there is one.
    #[inline(always)]
    fn on_its_side(&self, cell: u32, wall: Option<Wall>, local: Vector) -> Option<Vector> {
        let Some(Wall { normal, .. }) = wall else { return Some(local) };
        let own = by_axis(|axis| if local[axis] >= 0.5 { 1.0 } else { 0.0 });
        let nearest = dot(own, [4.0, 2.0, 1.0]) as usize;
        let (mut best, mut least) = (None, f32::INFINITY);
        for corner in rolled(8).map(|flips| nearest ^ flips as usize) {
            let vertex = self.solver.cell_vertices.cast::<[u32; 8]>().at(cell).at(corner).load();
            let (at, mut is_beyond) = (by_axis(|axis| signs(corner)[axis].max(0.0)), false);
            self.solver.for_each_plane(
                vertex,
                sub(local, at),
                #[inline(always)]
                |plane| {
                    // Round a convex solid a particle is behind a plane too, but there its own wall faces the same way.
                    if plane.distance < 0.0 {
                        is_beyond |= plane.distance < -0.5 || dot(normal, plane.normal) < -0.5 * ALIKE;
                    }
                },
            );
            if !is_beyond && corner == nearest {
                return Some(local);
            }
            if !is_beyond && length_squared(sub(local, at)) < least {
                least = length_squared(sub(local, at));
                best = Some(by_axis(|axis| if at[axis] == own[axis] { local[axis] } else { at[axis] }));
            }
        }
        best
    }
}

impl<S: Solids> Flow for Advect<'_, S> {
    #[inline(always)]
    fn advect(&self, particles: &ParticleArrays<'_>, from: Located) -> Option<Moving> {
        let Located { particle, cell, position, local } = from;
        let (timing, corners) = (&self.solver.timing, self.solver.cell_vertices.load(cell).0);
        if particles.pressures.load(particle).is_nan() {
            particles.pressures.store(particle, 0.0);
            particles.failures.skip(particle);
            particles.remove(particle);
            return None;
        }
        let environment = self.solver.environment(corners[0]);
        let substep = timing.substep(environment);
        if !substep.is_taken {
            return None;
        }
        let wall = level_set_wall(&self.solids, &timing.motions(environment), position);
        let components = match self.on_its_side(cell, wall, local) {
            Some(local) => [
                self.component::<0>(corners, local),
                self.component::<1>(corners, local),
                self.component::<2>(corners, local),
            ],
            None => {
                let falling = add_scaled(particles.velocities.load(particle), substep.time, self.gravity);
                by_axis(|axis| (falling[axis], [0.0; 3], 0.0, 0.0))
            }
        };
        let moved = |axis: usize| substep.time * components[axis].0 + timing.cell_size * components[axis].2;
        let mut path = Path {
            position: by_axis(|axis| position[axis] + moved(axis)),
            velocity: by_axis(|axis| components[axis].0),
        };
        let motions = timing.motions(environment);
        let was_buried = is_buried(&self.solids, &motions, position, wall);
        collide(&self.solids, &motions, [substep.time, timing.cell_size], position, &mut path);
        if was_buried {
            field!(particles.status.at(0u32), moved_out).fetch_add(1);
        }
        let cells_per_unit = 1.0 / timing.cell_size;
        // Rotation is left alone, as a viscosity leaves it.
        let lost = 0.5 * (self.damping * substep.time).min(1.0);
        let damped = |axis: usize, along: usize| {
            components[axis].1[along] - lost * (components[axis].1[along] + components[along].1[axis])
        };
        let affine = by_axis(|axis| by_axis(|along| damped(axis, along) * cells_per_unit));
        Some(Moving { position: path.position, velocity: path.velocity, affine, pressure: components[0].3 })
    }
}
