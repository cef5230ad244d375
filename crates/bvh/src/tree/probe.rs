//! The shapes that one thread's walk looks for.

use broadleaf_device::math::Real;

use crate::aabb::{Aabb, Origin, Placed};
use crate::ray::RayProbe;

/// What a walk tests boxes with.
pub(super) trait Probe: Copy {
    fn measured_from(self, origin: Origin) -> Self;

    /// A number that is not negative and rises with a box's distance, and whether the box is within reach. It has no branch.
    fn distance(&self, bounds: &Aabb) -> (f32, bool);

    /// The greatest such number that is within reach.
    fn reach(&self) -> f32;
}

impl<R: Real> Probe for RayProbe<R> {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        self.measured_from(origin)
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let (entry, meets) = self.entry(bounds);
        ((entry.into() as f32).abs(), meets)
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.length.into() as f32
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

/// A point, and all that is straight above it.
#[derive(Clone, Copy)]
pub(super) struct ColumnProbe(pub Placed);

impl Probe for ColumnProbe {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        Self(Placed { bounds: self.0.measured_from(origin), origin })
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let Aabb { min, max: [x, y, _] } = self.0.bounds;
        (0.0, bounds.overlaps(&Aabb { min, max: [x, y, f32::INFINITY] }))
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        1.0
    }
}
