//! Rays against boxes.

use broadleaf_device::math::{Real, by_axis};
use bytemuck::{Pod, Zeroable};

use crate::aabb::{Aabb, ExactBox};

/// The points `origin + t * direction` for `t` from 0 to `length`, in `f32` or `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray<R = f32> {
    /// Where it starts.
    pub origin: [R; 3],
    /// Its direction, of any size.
    pub direction: [R; 3],
    /// The largest `t`, which may be infinite.
    pub length: R,
}

impl<R: Real> Ray<R> {
    /// The `t` at which it enters a box. Rounding can add a grazing hit, and never loses one. A ray
    /// whose direction is not finite enters nothing.
    #[inline(always)]
    pub fn enters(&self, bounds: &Aabb) -> Option<R> {
        self.enters_between(by_axis(|axis| bounds.min[axis].into()), by_axis(|axis| bounds.max[axis].into()))
    }

    /// The nearest ray in another precision.
    #[inline(always)]
    pub fn cast<T: Real>(&self) -> Ray<T> {
        let cast = |vector: [R; 3]| by_axis(|axis| T::from_f64(vector[axis].into()));
        let length = T::from_f64(self.length.into());
        Ray { origin: cast(self.origin), direction: cast(self.direction), length }
    }

    /// [`enters`](Self::enters) in `f64`, whatever the ray's own precision.
    #[inline(always)]
    pub(crate) fn enters_exactly(&self, bounds: &ExactBox) -> Option<R> {
        self.cast::<f64>().enters_between(bounds.min, bounds.max).map(R::from_f64)
    }

    #[inline(always)]
    fn enters_between(&self, min: [R; 3], max: [R; 3]) -> Option<R> {
        // Each end of an interval has two roundings (Ize 2013, "Robust BVH Ray Traversal").
        let (wider, zero) = (R::from(1.0) + R::from(4.0) * R::EPSILON, R::from(0.0));
        let (mut entry, mut exit, mut is_hit) = (zero, self.length, true);
        for axis in 0..3 {
            let (low, high) = (min[axis] - self.origin[axis], max[axis] - self.origin[axis]);
            let direction = self.direction[axis];
            if direction == zero {
                is_hit &= low <= zero && high >= zero;
            } else {
                let (near, far) = if direction > zero {
                    (low / direction, high / direction)
                } else {
                    (high / direction, low / direction)
                };
                is_hit &= near <= far && direction * zero == zero;
                (entry, exit) =
                    (if near > entry { near } else { entry }, if far < exit { far } else { exit });
            }
        }
        (is_hit && entry <= exit * wider).then_some(entry)
    }
}

/// A ray made ready for many boxes, with no division. It meets every box that the ray [enters](Ray::enters), and a few more.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RayProbe<R> {
    pub origin: [R; 3],
    /// The direction's reciprocals, a little too small for where it enters a slab and a little too large for where it leaves.
    entry_scale: [R; 3],
    pub exit_scale: [R; 3],
    pub length: R,
}

// SAFETY: every field is made of `R`, so there is no padding.
unsafe impl<R: Pod> Zeroable for RayProbe<R> {}
// SAFETY: as for `Zeroable`.
unsafe impl<R: Pod> Pod for RayProbe<R> {}

impl<R: Real> RayProbe<R> {
    #[inline(always)]
    pub fn new(ray: &Ray<R>) -> Self {
        let (zero, one, slack) = (R::from(0.0), R::from(1.0), R::from(16.0) * R::EPSILON);
        let inverse = by_axis(|axis| one / ray.direction[axis]);
        // A reciprocal that has overflowed is no lower bound, unless the direction is zero.
        let entry_scale = by_axis(|axis| match ray.direction[axis] == zero || inverse[axis] * zero == zero {
            true => inverse[axis] * (one - slack),
            false => zero,
        });
        let exit_scale = by_axis(|axis| inverse[axis] * (one + slack));
        Self { origin: ray.origin, entry_scale, exit_scale, length: zero }.shortened(ray.length)
    }

    #[inline(always)]
    pub fn shortened(self, length: R) -> Self {
        Self { length: length * (R::from(1.0) + R::from(16.0) * R::EPSILON), ..self }
    }

    /// A `t` that is no later than where it enters a box whose bounds are exchanged where it runs backwards, and whether it
    /// meets it.
    ///
    /// It has no branch. A product that is not a number, of a ray in a side's plane, decides nothing.
    #[inline(always)]
    pub fn entry(&self, bounds: &Aabb) -> (R, bool) {
        let slab = |(entry, exit): (R, R), axis: usize| {
            let near = (R::from(bounds.min[axis]) - self.origin[axis]) * self.entry_scale[axis];
            let far = (R::from(bounds.max[axis]) - self.origin[axis]) * self.exit_scale[axis];
            (entry.at_least(near), exit.at_most(far))
        };
        let (entry, exit) = slab(slab(slab((R::from(0.0), self.length), 0), 1), 2);
        (entry, (entry <= exit) & !bounds.min[0].is_nan())
    }
}
