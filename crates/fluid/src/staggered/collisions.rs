//! Keeping particles out of solids.

use broadleaf_algorithms::Rejects;
use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field, keep_rolled};
use broadleaf_geometry::vector::{add, add_scaled, dot, length_squared, normalized, scale, select, sub};

use super::clock::{Motions, Timing};
use super::solids::{Wall, is_buried, level_set_wall};
use crate::collider::{Solids, WithLevelSet};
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

/// The search for a way out of the solids.
///
/// It first follows their normals, several times, since leaving one wall may enter another. Failing that, it takes the first point
/// outside along the nearest of 26 directions.
struct Escape {
    start: Vector,
    pushes_left: u32,
    strides: u32,
    direction: u32,
}

impl Escape {
    #[inline(always)]
    fn from(start: Vector) -> Self {
        Self { start, pushes_left: 8, strides: 1, direction: 0 }
    }

    /// Takes the level set's wall at the path's position, and moves that on. At the end it says whether there was a way.
    #[inline(always)]
    fn step(
        &mut self,
        solids: &impl Solids,
        motions: &Motions,
        wall: Option<Wall>,
        path: &mut Path,
        margin: f32,
    ) -> Option<bool> {
        let (follows_normals, mut least, position) = (self.pushes_left > 0, f32::INFINITY, path.position);
        let mut meet = |wall: Wall| {
            least = least.min(wall.distance);
            if follows_normals {
                path.keep_off(wall, margin);
            }
        };
        solids.analytic().for_each_wall(motions, position, &mut meet);
        wall.into_iter().for_each(meet);
        let is_out = if follows_normals { least >= 0.5 * margin } else { least > 0.0 };
        if is_out {
            return Some(true);
        }
        self.pushes_left -= u32::from(follows_normals);
        if self.pushes_left > 0 {
            return None;
        }
        let Self { start, strides, direction, .. } = *self;
        if strides > DEEPEST {
            path.position = start;
            return Some(false);
        }
        let digits = [direction % 3, direction / 3 % 3, direction / 9];
        let stride = solids.level_set().map_or(margin, |level_set| level_set.voxel_size);
        path.position =
            add_scaled(start, strides as f32 * stride, normalized(by_axis(|axis| digits[axis] as f32 - 1.0)));
        (self.strides, self.direction) =
            if direction < 26 { (strides, direction + 1) } else { (strides + 1 + strides / 32, 0) };
        None
    }
}

/// A move from a point outside a level set, in steps that cannot cross it, which slides along what it meets. All is in the level
/// set's frame.
struct Sweep {
    left: Vector,
    last_step: Vector,
    was_outside: bool,
    steps_left: u32,
}

impl Sweep {
    /// Puts the path back at `from`, to head for where it was.
    #[inline(always)]
    fn begin(from: Vector, path: &mut Path) -> Self {
        let left = sub(core::mem::replace(&mut path.position, from), from);
        Self { left, last_step: [0.0; 3], was_outside: false, steps_left: 1024 }
    }

    /// Takes what [`WithLevelSet::wall`] gives for the path's position, moves that on, and says whether the sweep goes on.
    #[inline(always)]
    fn step(&mut self, (wall, safe): (Wall, f32), voxel_size: f32, path: &mut Path, margin: f32) -> bool {
        let Self { mut left, last_step, was_outside, .. } = *self;
        self.steps_left -= 1;
        // A step along one wall can end in another, which may be too thin to come out of on the right side.
        if wall.distance < 0.0 && was_outside && length_squared(last_step) > 0.01 * margin * margin {
            self.last_step = scale(last_step, 0.5);
            (path.position, self.left) = (sub(path.position, self.last_step), add(left, self.last_step));
            return self.steps_left > 0;
        }
        if wall.distance == f32::NEG_INFINITY {
            path.position = sub(path.position, last_step);
            return false;
        }
        let before = path.position;
        if wall.distance < margin {
            path.keep_off(wall, margin);
            left = Wall { velocity: [0.0; 3], ..wall }.stop(left);
        }
        let length = Real::sqrt(length_squared(left));
        if length <= 1e-3 * margin {
            return false;
        }
        let (gap, approach) = (wall.distance.max(margin) - 0.5 * margin, -dot(left, wall.normal));
        let share =
            (safe.max(0.25 * voxel_size) / length).min(if approach > gap { gap / approach } else { 1.0 });
        path.position = add_scaled(path.position, share, left);
        (self.left, self.last_step, self.was_outside) =
            (scale(left, 1.0 - share), sub(path.position, before), wall.distance >= 0.0);
        !(share == 1.0 && length < safe) && self.steps_left > 0
    }
}

/// How far a [`Sweep`] gets from one point to another.
#[inline(always)]
pub(crate) fn swept(level_set: &WithLevelSet<'_>, from: Vector, to: Vector, margin: f32) -> Vector {
    let mut path = Path { position: to, velocity: [0.0; 3] };
    let mut sweep = Sweep::begin(from, &mut path);
    while sweep.step(level_set.wall(path.position, [0.0; 3]), level_set.voxel_size, &mut path, margin) {
        keep_rolled();
    }
    path.position
}

/// Ends a particle's move from `from` outside the solids.
#[inline(always)]
pub(crate) fn collide(
    solids: &impl Solids,
    motions: &Motions,
    [time, cell_size]: [f32; 2],
    from: Vector,
    path: &mut Path,
) {
    let (after, margin) = (motions.after(time), MARGIN * cell_size);
    // What an analytic collider leaves open is convex, so only the end of the move can be inside it.
    solids.analytic().for_each_wall(&after, path.position, |wall| path.keep_off(wall, margin));
    let (Some(level_set), offset) = (solids.level_set(), after.offsets[1]) else { return };
    path.position = sub(path.position, offset);
    let (mut sweep, mut escape) = (Sweep::begin(sub(from, motions.offsets[1]), path), None::<Escape>);
    // One loop does both, so that the driver compiles one sample of the level set.
    loop {
        keep_rolled();
        let position = select(escape.is_some(), sub(path.position, offset), path.position);
        let found @ (wall, _) = level_set.wall(position, motions.velocities[1]);
        if let Some(escape) = &mut escape {
            if escape.step(solids, &after, Some(wall), path, margin).is_some() {
                return;
            }
        } else if !sweep.step(found, level_set.voxel_size, path, margin) {
            path.position = add(path.position, offset);
            escape = Some(Escape::from(path.position));
        }
    }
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
    /// One item: the particles that have no way out.
    pub stuck: SliceMut<'a, Rejects>,
    pub is_second: bool,
}

impl<S: Solids> Kernel for Unbury<'_, S> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let Self { particles, solids, timing, .. } = self;
        let motions = timing.motions(self.environments.load(particle));
        let mut path = Path {
            position: particles.positions.load(particle),
            velocity: particles.velocities.load(particle),
        };
        if !self.is_second
            && particles.alive.load(particle) != 0
            && is_buried(solids, &motions, path.position, level_set_wall(solids, &motions, path.position))
        {
            self.buried.store(particle, 1);
            particles.alive.store(particle, 0);
            field!(particles.status.at(0u32), moved_out).fetch_add(1);
        } else if self.is_second && self.buried.load(particle) != 0 {
            let (mut escape, margin) = (Escape::from(path.position), MARGIN * timing.cell_size);
            let is_out = loop {
                let wall = level_set_wall(solids, &motions, path.position);
                if let Some(is_out) = escape.step(solids, &motions, wall, &mut path, margin) {
                    break is_out;
                }
            };
            if !is_out {
                Rejects::add(self.stuck.at(0u32), particle);
            }
            particles.alive.store(particle, 1);
            particles.place(particle, path.position);
        }
    }
}
