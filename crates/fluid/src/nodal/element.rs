//! The trilinear element, in units of cells and of particles.
//!
//! Corner `4 x + 2 y + z` of a cell is at offset (x, y, z). Offsets of points are from the cell's centre.

use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_geometry::vector::add;
use bytemuck::Zeroable;

use crate::links::{Vector, fused, signs};

#[inline(always)]
pub(crate) fn sum_corners(value: impl Fn(usize) -> f32) -> f32 {
    let [a, b, c, d, e, f, g, h] = by_eight(value);
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

/// The factors of a corner's shape function.
#[inline(always)]
pub(crate) fn weights(corner: usize, offset: Vector) -> Vector {
    by_axis(|axis| 0.5 + signs(corner)[axis] * offset[axis])
}

/// Sums over a cell's particles, from which its row of the divergence follows, so that no matrix is stored.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Moments {
    pub count: f32,
    pub first: Vector,
    /// By axis, of the product of the offsets along the other two.
    pub second: Vector,
    /// The inverse of the cell's diagonal entry in the pressure equations, or 0 if that is 0.
    pub preconditioner: f32,
}

impl Moments {
    #[inline(always)]
    pub fn add(&mut self, offset @ [x, y, z]: Vector) {
        self.count += 1.0;
        self.first = add(self.first, offset);
        self.second = add(self.second, [y * z, z * x, x * y]);
    }

    /// The gradient of a corner's shape function, summed over the particles.
    #[inline(always)]
    pub fn gradient(&self, corner: usize) -> Vector {
        let signs = signs(corner);
        by_axis(
            #[inline(always)]
            |axis| {
                let (a, b) = ((axis + 1) % 3, (axis + 2) % 3);
                let even = fused(0.25, self.count, signs[a] * signs[b] * self.second[axis]);
                signs[axis] * fused(0.5 * signs[a], self.first[a], fused(0.5 * signs[b], self.first[b], even))
            },
        )
    }

    /// The divergence of a field, summed over the particles. It takes differences along edges first, so a
    /// fast but uniform flow adds no rounding error.
    #[inline(always)]
    pub fn divergence(&self, field: &[Vector; 8]) -> f32 {
        self.stretch::<0>(field) + self.stretch::<1>(field) + self.stretch::<2>(field)
    }

    /// The axis is a constant from the start, so that the field stays in registers.
    #[inline(always)]
    fn stretch<const AXIS: usize>(&self, field: &[Vector; 8]) -> f32 {
        let (own, a, b) = const { (4 >> AXIS, 4 >> ((AXIS + 1) % 3), 4 >> ((AXIS + 2) % 3)) };
        let add_edge = |sum: f32, high: usize| {
            fused(self.gradient(high)[AXIS], field[high][AXIS] - field[high - own][AXIS], sum)
        };
        add_edge(add_edge(add_edge(add_edge(0.0, own), own | a), own | b), 7)
    }
}
