//! Keeping particles out of solids.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};
use broadleaf_geometry::vector::{add, add_scaled, dot, length_squared, normalized, scale, sub};

use super::clock::{Motions, Timing};
use super::solids::{Solids, Wall};
use crate::collider::WithLevelSet;
use crate::links::Vector;
use crate::particles::ParticleArrays;

/// How far from a wall a particle is put, in cells. Rounding does not bring it back inside.
const MARGIN: f32 = 0.02;

/// How far a way out of a level set is looked for, in its voxels.
const DEEPEST: u32 = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub position: Vector,
    pub velocity: Vector,
}

impl Path {
    #[inline(always)]
    fn keep_off(&mut self, wall: Wall, margin: f32) {
        if wall.distance < margin && wall.distance > f32::NEG_INFINITY {
            self.position = add_scaled(self.position, margin - wall.distance, wall.normal);
            self.velocity = wall.stop(self.velocity);
        }
    }
}

#[inline(always)]
fn distance(solids: &impl Solids, motions: &Motions, position: Vector) -> f32 {
    let mut least = f32::INFINITY;
    solids.for_each_wall(motions, position, |wall| least = least.min(wall.distance));
    least
}

/// The first point outside the solids along the nearest of 26 directions, for a particle that no normal leads out.
#[inline(always)]
fn way_out(solids: &impl Solids, motions: &Motions, position: Vector, stride: f32) -> Option<Vector> {
    let (mut strides, mut direction) = (1, 0);
    while strides <= DEEPEST {
        let digits = [direction % 3, direction / 3 % 3, direction / 9];
        let there = add_scaled(
            position,
            strides as f32 * stride,
            normalized(by_axis(|axis| digits[axis] as f32 - 1.0)),
        );
        if distance(solids, motions, there) > 0.0 {
            return Some(there);
        }
        (strides, direction) =
            if direction < 26 { (strides, direction + 1) } else { (strides + 1 + strides / 32, 0) };
    }
    None
}

/// Moves a particle out of the solids, and says whether there was a way.
#[inline(always)]
fn expel(solids: &impl Solids, motions: &Motions, path: &mut Path, margin: f32) -> bool {
    let start = path.position;
    // Where two solids meet, or one is curved, leaving one wall may enter another.
    for _ in 0..8 {
        let mut least = f32::INFINITY;
        solids.for_each_wall(motions, path.position, |wall| {
            least = least.min(wall.distance);
            path.keep_off(wall, margin);
        });
        if least >= 0.5 * margin {
            return true;
        }
    }
    let stride = solids.level_set().map_or(margin, |level_set| level_set.voxel_size);
    let outside = way_out(solids, motions, start, stride);
    path.position = outside.unwrap_or(start);
    outside.is_some()
}

/// Goes from a point outside a level set towards the path's position, in steps that cannot cross it, and slides along what it
/// meets. All is in the level set's frame.
#[inline(always)]
pub(crate) fn sweep(
    level_set: &WithLevelSet<'_>,
    from: Vector,
    velocity: Vector,
    path: &mut Path,
    margin: f32,
) {
    let (mut left, mut last_step, mut was_outside) = (sub(path.position, from), [0.0; 3], false);
    path.position = from;
    for _ in 0..1024 {
        let (wall, safe) = level_set.wall(path.position, velocity);
        // A step along one wall can end in another, which may be too thin to come out of on the right side.
        if wall.distance < 0.0 && was_outside && length_squared(last_step) > 0.01 * margin * margin {
            last_step = scale(last_step, 0.5);
            (path.position, left) = (sub(path.position, last_step), add(left, last_step));
            continue;
        }
        if wall.distance == f32::NEG_INFINITY {
            path.position = sub(path.position, last_step);
            break;
        }
        let before = path.position;
        if wall.distance < margin {
            path.keep_off(wall, margin);
            left = Wall { velocity: [0.0; 3], ..wall }.stop(left);
        }
        let length = Real::sqrt(length_squared(left));
        if length <= 1e-3 * margin {
            break;
        }
        let (gap, approach) = (wall.distance.max(margin) - 0.5 * margin, -dot(left, wall.normal));
        let share = (safe.max(0.25 * level_set.voxel_size) / length).min(if approach > gap {
            gap / approach
        } else {
            1.0
        });
        path.position = add_scaled(path.position, share, left);
        if share == 1.0 && length < safe {
            break;
        }
        (left, last_step, was_outside) =
            (scale(left, 1.0 - share), sub(path.position, before), wall.distance >= 0.0);
    }
}

/// Ends a particle's move from `from` outside the solids, and says whether it started inside one.
#[inline(always)]
pub(crate) fn collide(
    solids: &impl Solids,
    motions: &Motions,
    [time, cell_size]: [f32; 2],
    from: Vector,
    path: &mut Path,
) -> bool {
    let (after, margin) = (motions.after(time), MARGIN * cell_size);
    let was_buried = distance(solids, motions, from) < 0.0;
    // What an analytic collider leaves open is convex, so only the end of the move can be inside it.
    solids.analytic().for_each_wall(&after, path.position, |wall| path.keep_off(wall, margin));
    if let Some(level_set) = solids.level_set() {
        path.position = sub(path.position, after.offsets[1]);
        sweep(level_set, sub(from, motions.offsets[1]), motions.velocities[1], path, margin);
        path.position = add(path.position, after.offsets[1]);
        expel(solids, &after, path, margin);
    }
    was_buried
}

/// Deals with the particles that start inside a solid, in two launches. The first masks them out, so that they do not count
/// towards the water's density. The second brings them back outside.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Unbury<'a, S> {
    pub particles: ParticleArrays<'a>,
    pub environments: Slice<'a, u32>,
    pub timing: Timing<'a>,
    pub solids: S,
    pub buried: SliceMut<'a, u8>,
    /// One number: the first particle that has no way out.
    pub first_stuck: SliceMut<'a, u32>,
    pub is_second: bool,
}

impl<S: Solids> Kernel for Unbury<'_, S> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let (particles, motions) = (&self.particles, self.timing.motions(self.environments.load(particle)));
        let mut path = Path {
            position: particles.positions.load(particle),
            velocity: particles.velocities.load(particle),
        };
        if !self.is_second
            && particles.alive.load(particle) != 0
            && distance(&self.solids, &motions, path.position) < 0.0
        {
            self.buried.store(particle, 1);
            particles.alive.store(particle, 0);
            field!(particles.status.at(0u32), moved_out).fetch_add(1);
        } else if self.is_second && self.buried.load(particle) != 0 {
            if !expel(&self.solids, &motions, &mut path, MARGIN * self.timing.cell_size) {
                self.first_stuck.at(0u32).fetch_min(particle);
            }
            particles.alive.store(particle, 1);
            particles.place(particle, path.position);
        }
    }
}
