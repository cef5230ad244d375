//! Free-slip walls: a vertex inside a solid loses its motion along the solid's normal.

use broadleaf_device::KernelArg;
use broadleaf_device::math::{Real, by_axis};
use broadleaf_geometry::vector::{add, cross, normalized, scale, sub};
use broadleaf_sampling::Stencil;
use broadleaf_volume::ValueView;
use bytemuck::{Pod, Zeroable};

use crate::element::{Vector, dot, fused};

/// What holds the fluid, in `f32` or `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants say what the fields are")]
pub enum Collider<R = f32> {
    /// The fluid is inside the lower half of a ball, and the cylinder that goes up along y from it.
    Bowl { centre: [R; 3], radius: R },
    /// The fluid is inside a box, whose sides may be infinite.
    Tank { min: [R; 3], max: [R; 3] },
    /// The fluid is on the side that the normal points to.
    Plane { point: [R; 3], normal: [R; 3] },
}

impl<R: Real> Collider<R> {
    pub(crate) fn widened(self) -> Collider<f64> {
        let wide = |vector: [R; 3]| vector.map(Into::into);
        match self {
            Self::Bowl { centre, radius } => Collider::Bowl { centre: wide(centre), radius: radius.into() },
            Self::Tank { min, max } => Collider::Tank { min: wide(min), max: wide(max) },
            Self::Plane { point, normal } => Collider::Plane { point: wide(point), normal: wide(normal) },
        }
    }
}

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

    #[inline(always)]
    pub fn free(inverse_mass: f32) -> Self {
        Self { direction: [0.0; 3], signed_inverse_mass: inverse_mass }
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
}

pub(crate) trait Walls: KernelArg {
    fn restrict(&self, mobility: Mobility, position: Vector) -> Mobility;
}

/// A [`Collider`], or none, as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Analytic {
    shape: u32,
    vectors: [Vector; 2],
}

impl Analytic {
    const BOWL: u32 = 1;
    const TANK: u32 = 2;
    const PLANE: u32 = 3;

    #[cfg(not(target_arch = "nvptx64"))]
    pub fn of(collider: Option<Collider<f64>>, origin: [f64; 3]) -> Self {
        let local = |world| crate::frame::local(origin, world);
        let (shape, vectors) = match collider {
            None => (0, [[0.0; 3]; 2]),
            Some(Collider::Bowl { centre, radius }) => (Self::BOWL, [local(centre), [radius as f32; 3]]),
            Some(Collider::Tank { min, max }) => (Self::TANK, [local(min), local(max)]),
            Some(Collider::Plane { point, normal }) => {
                // Its point nearest the frame's origin keeps the most digits.
                let unit = normalized(normal);
                let nearest = scale(unit, dot(sub(point, origin), unit));
                (Self::PLANE, [nearest.map(|c| c as f32), normal.map(|c| c as f32)])
            }
        };
        Self { shape, vectors }
    }
}

impl Walls for Analytic {
    #[inline(always)]
    fn restrict(&self, mobility: Mobility, position: Vector) -> Mobility {
        let [first, second] = self.vectors;
        let from_first @ [x, y, z] = by_axis(|axis| position[axis] - first[axis]);
        let radial = [x, y.min(0.0), z];
        let side = |mobility: Mobility, axis: usize, normal: Vector| {
            if position[axis] <= first[axis] || position[axis] >= second[axis] {
                mobility.against(normal)
            } else {
                mobility
            }
        };
        match self.shape {
            Self::BOWL if dot(radial, radial) >= second[0] * second[0] => mobility.against(radial),
            Self::PLANE if dot(from_first, second) <= 0.0 => mobility.against(second),
            Self::TANK => {
                side(side(side(mobility, 0, [1.0, 0.0, 0.0]), 1, [0.0, 1.0, 0.0]), 2, [0.0, 0.0, 1.0])
            }
            _ => mobility,
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WithLevelSet<'a> {
    pub analytic: Analytic,
    /// Negative inside the solid.
    pub level_set: ValueView<'a, f32>,
    /// Of the frame that positions are in.
    pub origin: [f64; 3],
}

impl Walls for WithLevelSet<'_> {
    #[inline(always)]
    fn restrict(&self, mobility: Mobility, position: Vector) -> Mobility {
        let mobility = self.analytic.restrict(mobility, position);
        let Some(stencil) = Stencil::<f32>::at(
            self.level_set.volume().transform(),
            add(self.origin, position.map(f64::from)),
        ) else {
            return mobility;
        };
        let values = stencil.gather(
            #[inline(always)]
            |voxel| self.level_set.lookup(voxel),
        );
        if stencil.interpolate(values) <= 0.0 { mobility.against(stencil.gradient(values)) } else { mobility }
    }
}
