//! The shapes that walks look for.

use broadleaf_device::math::{Real, by_axis};

use crate::Ray;
use crate::aabb::{Aabb, Origin, Placed};

/// What a walk tests boxes with.
pub(super) trait Probe: Copy {
    fn measured_from(self, origin: Origin) -> Self;

    /// Along which axes it wants a box's bounds exchanged.
    #[inline(always)]
    fn reversed(&self) -> [bool; 3] {
        [false; 3]
    }

    /// A number that is not negative and rises with a box's distance, and whether the box is within reach. It has no branch.
    fn distance(&self, bounds: &Aabb) -> (f32, bool);

    /// The greatest such number that is within reach.
    fn reach(&self) -> f32;
}

/// A ray, with one fused product for each side of a box. It meets every box that the ray enters, and a few more.
#[derive(Clone, Copy)]
pub(super) struct SlabProbe<R> {
    scale: [R; 3],
    entry_offset: [R; 3],
    exit_offset: [R; 3],
    length: R,
}

impl<R: Real> SlabProbe<R> {
    #[inline(always)]
    pub fn new(ray: &Ray<R>) -> Self {
        // Along a slab the scale is only huge, and the slab is widened so that a ray in its side stays within it.
        let [huge, long] = if size_of::<R>() == 4 { [1e24, 1e15] } else { [1e150, 1e100] }.map(R::from_f64);
        let scale = by_axis(|axis| (-huge).at_least(R::from(1.0) / ray.direction[axis]).at_most(huge));
        let offset = by_axis(|axis| -ray.origin[axis] * scale[axis]);
        let margin = by_axis(|axis| {
            let is_along = scale[axis].at_least(-scale[axis]) == huge;
            R::from(4.0) * R::EPSILON * offset[axis].at_least(-offset[axis])
                + if is_along { long } else { R::from(0.0) }
        });
        Self {
            scale,
            entry_offset: by_axis(|axis| offset[axis] - margin[axis]),
            exit_offset: by_axis(|axis| offset[axis] + margin[axis]),
            length: ray.length,
        }
    }

    #[inline(always)]
    pub fn shortened(self, length: R) -> Self {
        Self { length, ..self }
    }
}

/// A product has three roundings, and so does a hit's own distance.
const RAY_ROUNDINGS: f32 = 32.0;

impl<R: Real> Probe for SlabProbe<R> {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        let moved = |offset: [R; 3]| {
            by_axis(|axis| Real::mul_add(origin[axis].into(), self.scale[axis], offset[axis]))
        };
        Self { entry_offset: moved(self.entry_offset), exit_offset: moved(self.exit_offset), ..self }
    }

    #[inline(always)]
    fn reversed(&self) -> [bool; 3] {
        by_axis(|axis| self.scale[axis] < R::from(0.0))
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let near =
            by_axis(|axis| Real::mul_add(bounds.min[axis].into(), self.scale[axis], self.entry_offset[axis]));
        let far =
            by_axis(|axis| Real::mul_add(bounds.max[axis].into(), self.scale[axis], self.exit_offset[axis]));
        let entry = R::from(0.0).at_least(near[0]).at_least(near[1]).at_least(near[2]);
        let exit = self.length.at_most(far[0]).at_most(far[1]).at_most(far[2]);
        let meets = entry <= exit * (R::from(1.0) + R::from(RAY_ROUNDINGS) * R::EPSILON);
        ((entry.into() as f32).abs(), meets & !bounds.min[0].is_nan())
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.length.into() as f32 * (1.0 + RAY_ROUNDINGS * f32::EPSILON)
    }
}

/// A point, as the nearest point of the tree's box and the way from there. Squared distances are counted beyond the square
/// of that way, so `f32` tells boxes apart however far off the point is.
#[derive(Clone, Copy)]
pub(super) struct PointProbe {
    pub nearest: Placed,
    pub twice_the_way: [f32; 3],
    pub reach: f32,
}

impl Probe for PointProbe {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        Self { nearest: Placed { bounds: self.nearest.measured_from(origin), origin }, ..self }
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let Aabb { min, max } = self.nearest.bounds;
        let add = |sum: f32, axis: usize| {
            let gap = 0f32.at_least(bounds.min[axis] - max[axis]).at_least(min[axis] - bounds.max[axis]);
            Real::mul_add(gap, gap + self.twice_the_way[axis], sum)
        };
        let squared = add(add(add(0.0, 0), 1), 2);
        (squared, (squared <= self.reach) & (bounds.min[0] <= bounds.max[0]))
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.reach
    }
}
