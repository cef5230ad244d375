//! Boxes.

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
    pub const EMPTY: Self = Self { min: [f32::NAN; 3], max: [f32::NAN; 3] };

    /// The smallest box round two corners.
    #[inline(always)]
    pub fn round([min, max]: [[f64; 3]; 2]) -> Self {
        let down = |bound: f64| {
            if f64::from(bound as f32) > bound { (bound as f32).next_down() } else { bound as f32 }
        };
        Self { min: by_axis(|axis| down(min[axis])), max: by_axis(|axis| -down(-max[axis])) }
    }

    /// A box round two corners as they lie from `origin`, with room to spare for the rounding of a ray's start.
    #[inline(always)]
    pub(crate) fn round_from(origin: Origin, [min, max]: [[f64; 3]; 2]) -> Self {
        let from = |corner: [f64; 3]| by_axis(|axis| corner[axis] - f64::from(origin[axis]));
        Self::round([from(min), from(max)]).shifted(WORLD)
    }

    /// One bound of [`shifted`](Self::shifted).
    #[inline(always)]
    pub(crate) fn shift_bound(bound: f32, shift: f32, is_upper: bool) -> f32 {
        let margin = 4.0 * f32::EPSILON * (bound.abs() + shift.abs());
        bound + shift + if is_upper { margin } else { -margin }
    }

    /// A box round this one moved by `shift`, which may itself have been rounded.
    #[inline(always)]
    fn shifted(&self, shift: [f32; 3]) -> Self {
        Self {
            min: by_axis(|axis| Self::shift_bound(self.min[axis], shift[axis], false)),
            max: by_axis(|axis| Self::shift_bound(self.max[axis], shift[axis], true)),
        }
    }

    /// A box that is measured from `to`, round this one, which is measured from `from`.
    #[inline(always)]
    pub(crate) fn remeasured(&self, from: Origin, to: Origin) -> Self {
        let mut bounds = *self;
        if !is_same(from, to) {
            bounds = self.shifted(by_axis(|axis| from[axis] - to[axis]));
        }
        bounds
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

    /// Whether they overlap by more than all the margins that rounding gave them. One may have been remeasured from an origin
    /// that is `shift` away, summed over the axes.
    #[inline(always)]
    pub(crate) fn overlaps_deeply(&self, other: &Self, shift: f32) -> bool {
        let clears = |low: f32, high: f32| {
            high - low > 16.0 * f32::EPSILON * (low.abs() + high.abs() + shift) + f32::MIN_POSITIVE
        };
        let along =
            |axis: usize| clears(self.min[axis], other.max[axis]) & clears(other.min[axis], self.max[axis]);
        along(0) & along(1) & along(2)
    }

    /// With its two bounds exchanged along these axes.
    #[inline(always)]
    pub(crate) fn exchanged(&self, axes: [bool; 3]) -> Self {
        let side =
            |own: [f32; 3], other: [f32; 3]| by_axis(|axis| if axes[axis] { other[axis] } else { own[axis] });
        Self { min: side(self.min, self.max), max: side(self.max, self.min) }
    }

    /// The middle.
    #[inline(always)]
    pub fn centre(&self) -> [f32; 3] {
        by_axis(|axis| 0.5 * self.min[axis] + 0.5 * self.max[axis])
    }
}

/// The point that a node's boxes are measured from. Far from the world's origin `f32` could not tell small boxes apart.
pub(crate) type Origin = [f32; 3];

pub(crate) const WORLD: Origin = [0.0; 3];

#[inline(always)]
pub(crate) fn is_same(a: Origin, b: Origin) -> bool {
    (a[0] == b[0]) & (a[1] == b[1]) & (a[2] == b[2])
}

/// The origin for boxes that lie within `reach` of a point: the world's, unless that costs them digits.
#[inline(always)]
pub(crate) fn origin_near([x, y, z]: [f64; 3], reach: f64) -> Origin {
    // Below the upper limit, adding an origin to a finite `f32` never overflows.
    let distance = x.abs() + y.abs() + z.abs();
    let is_far = distance > 8192.0 * reach && distance < 1e30;
    let along = |c: f64| if is_far { c as f32 } else { 0.0 };
    [along(x), along(y), along(z)]
}

/// A query's box, with an origin of its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Placed {
    pub bounds: Aabb,
    pub origin: Origin,
}

impl Placed {
    #[inline(always)]
    pub fn round(corners @ [min, max]: [[f64; 3]; 2], has_origin: bool) -> Self {
        let size = (max[0] - min[0]) + (max[1] - min[1]) + (max[2] - min[2]);
        let origin = origin_near(min, if has_origin { size } else { f64::INFINITY });
        let bounds =
            if is_same(origin, WORLD) { Aabb::round(corners) } else { Aabb::round_from(origin, corners) };
        Self { bounds, origin }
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
    pub fn corners(&self) -> [[f64; 3]; 2] {
        [self.min, self.max]
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let along = |axis: usize| (self.min[axis] <= other.max[axis]) & (other.min[axis] <= self.max[axis]);
        along(0) & along(1) & along(2)
    }
}
