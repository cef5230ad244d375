//! Boxes of voxels and of leaves, in numbers wide enough for an operation to leave the range of a grid.

use broadleaf_device::in_step;
use broadleaf_device::math::by_axis;

use super::element::{EACH_ROW, Element};
use crate::{BoundingBox, Coord};

/// The position of a leaf in units of leaves, which may be outside the range of a grid.
pub(crate) type LeafPosition = [i64; 3];

/// The first voxel of a leaf, unless that is out of range.
#[inline(always)]
pub(super) fn origin_of(position: LeafPosition) -> Option<Coord> {
    let fits = |axis: usize| (-1 << 28..1 << 28).contains(&position[axis]);
    (fits(0) & fits(1) & fits(2)).then_some(by_axis(|axis| (position[axis] as i32) << 3))
}

/// A box of voxels, both corners included.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub min: [i64; 3],
    pub max: [i64; 3],
}

impl Region {
    #[inline(always)]
    pub fn of(BoundingBox { min, max }: BoundingBox) -> Self {
        Self { min: by_axis(|axis| min[axis].into()), max: by_axis(|axis| max[axis].into()) }
    }

    #[inline(always)]
    pub fn of_leaf(leaf: LeafPosition) -> Self {
        Self { min: by_axis(|axis| 8 * leaf[axis]), max: by_axis(|axis| 8 * leaf[axis] + 7) }
    }

    /// The box round its voxels plus the element's offsets.
    #[inline(always)]
    pub fn plus(&self, element: &Element) -> Self {
        Self {
            min: by_axis(|axis| self.min[axis] + i64::from(element.min[axis])),
            max: by_axis(|axis| self.max[axis] + i64::from(element.max[axis])),
        }
    }

    /// The same space in voxels that are so many times smaller.
    #[inline(always)]
    pub fn refined(&self, factors: [i32; 3]) -> Self {
        Self {
            min: by_axis(|axis| self.min[axis] * i64::from(factors[axis])),
            max: by_axis(|axis| (self.max[axis] + 1) * i64::from(factors[axis]) - 1),
        }
    }

    #[inline(always)]
    pub fn leaves(&self) -> LeafRange {
        LeafRange {
            first: by_axis(|axis| self.min[axis] >> 3),
            sides: by_axis(|axis| ((self.max[axis] >> 3) - (self.min[axis] >> 3) + 1) as u32),
        }
    }

    /// The voxels of plane `x` of a leaf that are inside it.
    #[inline(always)]
    pub fn plane(&self, leaf: LeafPosition, x: u32) -> u64 {
        let first = by_axis(|axis| (self.min[axis] - 8 * leaf[axis]).clamp(0, 8) as u32);
        let end = by_axis(|axis| (self.max[axis] + 1 - 8 * leaf[axis]).clamp(0, 8) as u32);
        let below = |bits: u32| if bits >= 64 { u64::MAX } else { (1 << bits) - 1 };
        let rows = (below(end[2]) & !below(first[2])) * EACH_ROW;
        if (first[0]..end[0]).contains(&x) { rows & below(8 * end[1]) & !below(8 * first[1]) } else { 0 }
    }

    #[inline(always)]
    pub fn holds(&self, other: &Self) -> bool {
        let [x, y, z] =
            by_axis(|axis| (self.min[axis] <= other.min[axis]) & (other.max[axis] <= self.max[axis]));
        x & y & z
    }

    #[inline(always)]
    pub fn distance(&self, axis: usize, coordinate: i64) -> i64 {
        (self.min[axis] - coordinate).max(coordinate - self.max[axis]).max(0)
    }
}

/// The leaves that a box of voxels touches.
#[derive(Clone, Copy)]
pub(crate) struct LeafRange {
    first: LeafPosition,
    sides: [u32; 3],
}

impl LeafRange {
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.sides[0].saturating_mul(self.sides[1]).saturating_mul(self.sides[2])
    }

    #[inline(always)]
    pub fn at(&self, number: u32) -> LeafPosition {
        let [_, ys, zs] = self.sides;
        let within = [number / zs / ys, number / zs % ys, number % zs];
        by_axis(|axis| self.first[axis] + i64::from(within[axis]))
    }

    #[inline(always)]
    pub fn for_each(&self, slice: u32, slices: u32, mut visit: impl FnMut(LeafPosition)) {
        let mut number = slice;
        while number < self.count() {
            in_step(
                #[inline(always)]
                || visit(self.at(number)),
            );
            number = number.saturating_add(slices);
        }
    }
}
