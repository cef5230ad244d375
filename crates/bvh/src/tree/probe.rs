//! The shapes that walks look for.

use broadleaf_device::math::{Real, by_axis};

use crate::aabb::{Aabb, Origin, Placed};
use crate::ray::RayProbe;

/// What a walk tests boxes with.
pub(crate) trait Probe: Copy {
    /// The same shape, for boxes that are measured from a node's origin.
    fn measured_from(self, origin: Origin) -> Self;

    /// It holds for every leaf that the query finds, and so for the nodes above it. It has no branch.
    fn meets(&self, bounds: &Aabb) -> bool;
}

/// A probe that also says which boxes are nearest.
pub(super) trait Ranking: Probe {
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

impl Probe for Placed {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        Self { bounds: self.bounds.remeasured(self.origin, origin), origin }
    }

    #[inline(always)]
    fn meets(&self, bounds: &Aabb) -> bool {
        self.bounds.overlaps(bounds)
    }
}

impl<R: Real> Probe for RayProbe<R> {
    #[inline(always)]
    fn measured_from(mut self, origin: Origin) -> Self {
        self.origin = by_axis(|axis| self.origin[axis] - origin[axis].into());
        self
    }

    #[inline(always)]
    fn meets(&self, bounds: &Aabb) -> bool {
        self.entry(&bounds.exchanged(self.reversed())).1
    }
}

impl<R: Real> Ranking for RayProbe<R> {
    /// The axes along which it enters a box by the upper side.
    #[inline(always)]
    fn reversed(&self) -> [bool; 3] {
        by_axis(|axis| self.exit_scale[axis] < R::from(0.0))
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let (entry, meets) = self.entry(bounds);
        ((entry.into() as f32).abs(), meets)
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.length.into() as f32 * (1.0 + 16.0 * f32::EPSILON)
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
        Self { nearest: self.nearest.measured_from(origin), ..self }
    }

    #[inline(always)]
    fn meets(&self, bounds: &Aabb) -> bool {
        self.distance(bounds).1
    }
}

impl Ranking for PointProbe {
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
