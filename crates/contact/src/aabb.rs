//! Boxes and rays.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;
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

    /// Whether the boxes share a point. Touching counts.
    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let along = |axis: usize| (self.min[axis] <= other.max[axis]) & (other.min[axis] <= self.max[axis]);
        along(0) & along(1) & along(2)
    }

    #[inline(always)]
    pub(crate) fn centre(&self) -> [f32; 3] {
        by_axis(|axis| 0.5 * self.min[axis] + 0.5 * self.max[axis])
    }
}

/// The points `origin + t * direction` for `t` from 0 to `length`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// Where it starts.
    pub origin: [f32; 3],
    /// Its direction, of any size.
    pub direction: [f32; 3],
    /// The largest `t`, which may be infinite.
    pub length: f32,
}

impl Ray {
    /// The `t` at which it enters a box. Rounding can add a grazing hit, and never loses one. A ray
    /// whose direction is not finite enters nothing.
    #[inline(always)]
    pub fn enters(&self, bounds: &Aabb) -> Option<f32> {
        // Each end of an interval has two roundings (Ize 2013, "Robust BVH Ray Traversal").
        const WIDER: f32 = 1.0 + 4.0 * f32::EPSILON;
        let (mut entry, mut exit, mut is_hit) = (0.0f32, self.length, true);
        for axis in 0..3 {
            let (low, high) = (bounds.min[axis] - self.origin[axis], bounds.max[axis] - self.origin[axis]);
            let direction = self.direction[axis];
            if direction == 0.0 {
                is_hit &= low <= 0.0 && high >= 0.0;
            } else {
                let (near, far) = if direction > 0.0 {
                    (low / direction, high / direction)
                } else {
                    (high / direction, low / direction)
                };
                is_hit &= near <= far && direction.is_finite();
                (entry, exit) = (entry.max(near), exit.min(far));
            }
        }
        (is_hit && entry <= exit * WIDER).then_some(entry)
    }
}
