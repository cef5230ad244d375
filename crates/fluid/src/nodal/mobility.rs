//! Free-slip walls: a vertex inside a solid loses its motion along the solid's normal.

use broadleaf_device::math::by_axis;
use broadleaf_geometry::vector::{cross, dot, normalized, sub};
use bytemuck::{Pod, Zeroable};

use crate::collider::{Analytic, Solids};
use crate::links::{Vector, fused};

/// How a vertex responds to a push.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Mobility {
    /// A unit vector, or zero.
    direction: Vector,
    /// The inverse mass if it moves any way but `direction`, and minus that if it moves only that way.
    signed_inverse_mass: f32,
}

impl Mobility {
    const FIXED: Self = Self { direction: [0.0; 3], signed_inverse_mass: 0.0 };
    /// Normals at less than about this angle are one wall.
    const PARALLEL: f32 = 0.05;

    /// The mobility of a vertex at a position. Each solid that it is in restricts it.
    #[inline(always)]
    pub fn among(solids: &impl Solids, position: Vector, inverse_mass: f32) -> Self {
        let free = Self { direction: [0.0; 3], signed_inverse_mass: inverse_mass };
        let mobility = free.within(solids.analytic(), position);
        let Some(level_set) = solids.level_set() else { return mobility };
        match level_set.sample(position) {
            Some((value, gradient)) if value <= 0.0 => mobility.against(gradient),
            _ => mobility,
        }
    }

    /// The velocity that a momentum gives.
    #[inline(always)]
    pub fn apply(&self, push: Vector) -> Vector {
        let (along, inverse_mass) = (dot(self.direction, push), self.signed_inverse_mass);
        by_axis(|axis| fused(inverse_mass.max(0.0), push[axis], -inverse_mass * along * self.direction[axis]))
    }

    /// A wall with no normal, as deep inside a narrow-band level set, holds it still.
    #[inline(always)]
    fn against(self, normal: Vector) -> Self {
        let (normal, own) = (normalized(normal), self.direction);
        let across = cross(own, normal);
        if dot(normal, normal) == 0.0 {
            Self::FIXED
        } else if self.signed_inverse_mass <= 0.0 {
            if dot(own, normal).abs() < Self::PARALLEL { self } else { Self::FIXED }
        } else if dot(own, own) == 0.0 {
            Self { direction: normal, ..self }
        } else if dot(across, across) < Self::PARALLEL * Self::PARALLEL {
            self
        } else {
            Self { direction: normalized(across), signed_inverse_mass: -self.signed_inverse_mass }
        }
    }

    #[inline(always)]
    fn within(self, collider: &Analytic, position: Vector) -> Self {
        let [first, second] = collider.vectors;
        let from_first @ [x, y, z] = sub(position, first);
        let radial = [x, y.min(0.0), z];
        let side = |mobility: Self, axis: usize, normal: Vector| {
            let is_outside = position[axis] <= first[axis] || position[axis] >= second[axis];
            if is_outside { mobility.against(normal) } else { mobility }
        };
        match collider.shape {
            Analytic::BOWL if dot(radial, radial) >= second[0] * second[0] => self.against(radial),
            Analytic::PLANE if dot(from_first, second) <= 0.0 => self.against(second),
            Analytic::TANK => {
                side(side(side(self, 0, [1.0, 0.0, 0.0]), 1, [0.0, 1.0, 0.0]), 2, [0.0, 0.0, 1.0])
            }
            _ => self,
        }
    }
}
