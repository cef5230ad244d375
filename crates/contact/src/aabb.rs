//! Boxes and rays.

use broadleaf_device::KernelArg;
use broadleaf_device::math::{Real, by_axis};
use bytemuck::{Pod, Zeroable};

/// A closed axis-aligned box. In 2D, z is 0.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct Aabb {
    /// The lowest corner.
    pub min: [f32; 3],
    /// The highest corner.
    pub max: [f32; 3],
}

impl Aabb {
    /// Every comparison with it is false, so it overlaps not even an infinite box.
    pub(crate) const EMPTY: Self = Self { min: [f32::NAN; 3], max: [f32::NAN; 3] };

    /// The smallest box round an exact one.
    #[inline(always)]
    pub(crate) fn round(exact: &ExactBox) -> Self {
        let down = |bound: f64| {
            if f64::from(bound as f32) > bound { (bound as f32).next_down() } else { bound as f32 }
        };
        Self { min: by_axis(|axis| down(exact.min[axis])), max: by_axis(|axis| -down(-exact.max[axis])) }
    }

    #[inline(always)]
    pub(crate) fn exact(&self) -> ExactBox {
        ExactBox { min: self.min.map(f64::from), max: self.max.map(f64::from), group: 0, padding: 0 }
    }

    /// Whether the boxes share a point. Touching counts.
    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let along = |axis: usize| (self.min[axis] <= other.max[axis]) & (other.min[axis] <= self.max[axis]);
        along(0) & along(1) & along(2)
    }

    /// Whether they would still overlap if each bound moved by two ulps.
    #[inline(always)]
    pub(crate) fn overlaps_deeply(&self, other: &Self) -> bool {
        let clears = |low: f32, high: f32| {
            high - low > 4.0 * f32::EPSILON * (low.abs() + high.abs()) + f32::MIN_POSITIVE
        };
        let along =
            |axis: usize| clears(self.min[axis], other.max[axis]) & clears(other.min[axis], self.max[axis]);
        along(0) & along(1) & along(2)
    }

    #[inline(always)]
    pub(crate) fn centre(&self) -> [f32; 3] {
        by_axis(|axis| 0.5 * self.min[axis] + 0.5 * self.max[axis])
    }
}

/// A box as it was given, which a tree of `f64` boxes keeps beside the rounded one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct ExactBox {
    pub min: [f64; 3],
    pub max: [f64; 3],
    pub group: i64,
    pub padding: u64,
}

impl ExactBox {
    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let along = |axis: usize| (self.min[axis] <= other.max[axis]) & (other.min[axis] <= self.max[axis]);
        along(0) & along(1) & along(2)
    }
}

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

    /// [`enters`](Self::enters) in `f64`, whatever the ray's own precision.
    #[inline(always)]
    pub(crate) fn enters_exactly(&self, bounds: &ExactBox) -> Option<R> {
        let ray = Ray::<f64> {
            origin: by_axis(|axis| self.origin[axis].into()),
            direction: by_axis(|axis| self.direction[axis].into()),
            length: self.length.into(),
        };
        ray.enters_between(bounds.min, bounds.max).map(R::from_f64)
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
    origin: [R; 3],
    /// The direction's reciprocals, a little too small for where it enters a slab and a little too large for where it leaves.
    entry_scale: [R; 3],
    exit_scale: [R; 3],
    length: R,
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

    /// It has no branch. A product that is not a number, of a ray in a side's plane, decides nothing.
    #[inline(always)]
    pub fn meets(&self, bounds: &Aabb) -> bool {
        let slab = |(entry, exit): (R, R), axis: usize| {
            let is_forward = self.exit_scale[axis] > R::from(0.0);
            let side = |is_low: bool| R::from(if is_low { bounds.min[axis] } else { bounds.max[axis] });
            let near = (side(is_forward) - self.origin[axis]) * self.entry_scale[axis];
            let far = (side(!is_forward) - self.origin[axis]) * self.exit_scale[axis];
            (entry.at_least(near), exit.at_most(far))
        };
        let (entry, exit) = slab(slab(slab((R::from(0.0), self.length), 0), 1), 2);
        (entry <= exit) & (bounds.min[0] <= bounds.max[0])
    }
}
