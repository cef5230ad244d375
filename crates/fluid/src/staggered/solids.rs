//! The walls near a point, and what they leave open.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_geometry::vector::{add_scaled, dot, length_squared, scale, select, sub};

use super::clock::Motions;
use crate::collider::{Analytic, Solids, WithLevelSet};
use crate::links::Vector;

/// A vector's components, from that of an axis on.
#[inline(always)]
pub(crate) fn from_axis([x, y, z]: Vector, axis: u32) -> Vector {
    select(axis == 1, [y, z, x], select(axis == 2, [z, x, y], [x, y, z]))
}

#[inline(always)]
pub(crate) fn unit(axis: u32) -> Vector {
    by_axis(|along| f32::from(u8::from(along as u32 == axis)))
}

/// A solid's surface as a plane.
#[derive(Clone, Copy)]
pub(crate) struct Wall {
    /// Negative inside the solid.
    pub distance: f32,
    /// A unit vector out of the solid. It is zero beyond a level set's band, where the distance is infinite.
    pub normal: Vector,
    pub velocity: Vector,
}

impl Wall {
    /// The share of a point's trilinear weight that is outside it.
    #[inline(always)]
    pub fn room(&self, cells_per_unit: f32) -> f32 {
        let within = (1.0 - (self.distance * cells_per_unit).abs()).max(0.0);
        if self.distance > 0.0 { 1.0 - 0.5 * within * within } else { 0.5 * within * within }
    }

    /// The same for a square of a cell's size across an axis. Slivers are closed: particles read the flow through one with
    /// several times the weight that the pressure gives it, which keeps still water stirring.
    #[inline(always)]
    pub fn opening(&self, axis: u32, cells_per_unit: f32) -> f32 {
        const SLIVER: f32 = 0.17;
        let normal = from_axis(self.normal, axis);
        let spread = normal[1].abs() + normal[2].abs();
        let distance = self.distance * cells_per_unit - SLIVER * (1.0 - spread).max(0.0);
        let share = 0.5 + distance / spread.max(1e-6);
        if share < SLIVER { 0.0 } else { share.min(1.0) }
    }

    /// Whether it holds the middle of a cube that lies in a direction, and has no particles round it. A sliver of such a cube is no
    /// hole in the wall. A side that faces along the wall stays open, or the rim of a puddle would drag.
    #[inline(always)]
    pub fn hides_a_hole(&self, direction: Vector) -> bool {
        self.distance < 0.0 && dot(self.normal, direction) < -0.2
    }

    /// As it lies from a point that is so much further.
    #[inline(always)]
    pub fn moved(&self, by: Vector) -> Self {
        Self { distance: self.distance + dot(self.normal, by), ..*self }
    }

    /// A velocity less what it has into the wall.
    #[inline(always)]
    pub fn stop(&self, velocity: Vector) -> Vector {
        add_scaled(velocity, -dot(sub(velocity, self.velocity), self.normal).min(0.0), self.normal)
    }
}

/// The wall of the level set, if there is one, as it lies from a position.
#[inline(always)]
pub(crate) fn level_set_wall(solids: &impl Solids, motions: &Motions, position: Vector) -> Option<Wall> {
    Some(solids.level_set()?.wall(sub(position, motions.offsets[1]), motions.velocities[1]).0)
}

/// Whether a position is inside a solid. `wall` is its [`level_set_wall`].
#[inline(always)]
pub(crate) fn is_buried(
    solids: &impl Solids,
    motions: &Motions,
    position: Vector,
    wall: Option<Wall>,
) -> bool {
    let mut is_buried = wall.is_some_and(|wall| wall.distance < 0.0);
    solids.analytic().for_each_wall(motions, position, |wall| is_buried |= wall.distance < 0.0);
    is_buried
}

impl Analytic {
    /// Calls `visit` with each wall, as it lies from a position. A tank has the nearer of its two walls along each axis.
    #[inline(always)]
    pub fn for_each_wall(&self, motions: &Motions, position: Vector, mut visit: impl FnMut(Wall)) {
        let ([first, second], position, velocity) =
            (self.vectors, sub(position, motions.offsets[0]), motions.velocities[0]);
        let from_first @ [x, y, z] = sub(position, first);
        let side = |axis: usize| {
            let (low, high) = (from_first[axis], second[axis] - position[axis]);
            let normal = by_axis(|along| if along == axis { 1f32.copysign(high - low) } else { 0.0 });
            Wall { distance: low.min(high), normal, velocity }
        };
        match self.shape {
            Self::TANK => _ = (visit(side(0)), visit(side(1)), visit(side(2))),
            Self::BOWL => {
                let radial = [x, y.min(0.0), z];
                let length = Real::sqrt(length_squared(radial)).max(f32::MIN_POSITIVE);
                visit(Wall { distance: second[0] - length, normal: scale(radial, -1.0 / length), velocity });
            }
            Self::PLANE => visit(Wall { distance: dot(from_first, second), normal: second, velocity }),
            _ => {}
        }
    }
}

impl WithLevelSet<'_> {
    /// Its wall from a position in its own frame, and how far that can safely move.
    #[inline(always)]
    pub fn wall(&self, position: Vector, velocity: Vector) -> (Wall, f32) {
        let (value, gradient) = self.sample(position).unwrap_or((f32::MAX, [0.0; 3]));
        let slope = Real::sqrt(length_squared(gradient));
        // A field that is flat but for rounding has no direction.
        let is_sloped = slope * self.voxel_size > 1e-4 * value.abs().max(1e-1 * self.voxel_size);
        // Between two planes of voxels that lie on a wall's faces, it is zero throughout.
        let distance =
            if is_sloped { value / slope } else { f32::INFINITY.copysign(value - 1e-5 * self.voxel_size) };
        // At the band's inner edge and amid a thin wall the slope is too small, so the surface may be far nearer than it says.
        let deepest = (-2.0 * value).max(self.voxel_size).min(3.0 * self.voxel_size);
        let distance = if is_sloped { distance.max(-deepest) } else { distance };
        let normal = select(is_sloped, scale(gradient, 1.0 / slope), [0.0; 3]);
        // The values may be no distances, so they are trusted for only the usual band of three voxels.
        (Wall { distance, normal, velocity }, value.min(distance).min(3.0 * self.voxel_size))
    }
}
