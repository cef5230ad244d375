//! The solids that hold a fluid.

use broadleaf_device::KernelArg;
use broadleaf_device::math::Real;
use broadleaf_geometry::vector::add;
#[cfg(not(target_arch = "nvptx64"))]
use broadleaf_geometry::vector::{dot, normalized, scale, sub};
use broadleaf_sampling::Stencil;
use broadleaf_volume::ValueView;

use crate::links::Vector;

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

/// A [`Collider`], or none, as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Analytic {
    pub shape: u32,
    pub vectors: [Vector; 2],
}

impl Analytic {
    pub const BOWL: u32 = 1;
    pub const TANK: u32 = 2;
    pub const PLANE: u32 = 3;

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
                (Self::PLANE, [nearest.map(|c| c as f32), unit.map(|c| c as f32)])
            }
        };
        Self { shape, vectors }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WithLevelSet<'a> {
    pub analytic: Analytic,
    /// Negative inside the solid.
    pub level_set: ValueView<'a, f32>,
    /// The world position of the origin of the frame that positions are in.
    pub origin: [f64; 3],
    /// The shortest side of its voxels.
    pub voxel_size: f32,
}

impl WithLevelSet<'_> {
    /// The value and the gradient at a position, unless that is beyond every voxel.
    #[inline(always)]
    pub fn sample(&self, position: Vector) -> Option<(f32, Vector)> {
        let world = add(self.origin, [position[0].into(), position[1].into(), position[2].into()]);
        let stencil = Stencil::<f32>::at(self.level_set.volume().transform(), world)?;
        let values = self.level_set.accessor().corners(stencil.lowest());
        Some((stencil.interpolate(values), stencil.gradient(values)))
    }
}

/// The collider, with or without a level set. Kernels are compiled for each, so those without one hold none of its code.
pub(crate) trait Solids: KernelArg {
    fn analytic(&self) -> &Analytic;

    fn level_set(&self) -> Option<&WithLevelSet<'_>>;
}

impl Solids for Analytic {
    #[inline(always)]
    fn analytic(&self) -> &Analytic {
        self
    }

    #[inline(always)]
    fn level_set(&self) -> Option<&WithLevelSet<'_>> {
        None
    }
}

impl Solids for WithLevelSet<'_> {
    #[inline(always)]
    fn analytic(&self) -> &Analytic {
        &self.analytic
    }

    #[inline(always)]
    fn level_set(&self) -> Option<&WithLevelSet<'_>> {
        Some(self)
    }
}
