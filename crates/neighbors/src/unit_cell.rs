//! The cell of a periodic domain, which may be tilted and may be open along any of its axes.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Place, field};
use broadleaf_geometry::Point;
use broadleaf_geometry::matrix::Matrix;
use broadleaf_geometry::vector::add;
use bytemuck::{Pod, Zeroable};

/// Whole periods along each axis.
pub(crate) type Shift = [i32; 3];

/// Its periods are the shortest that give the user's lattice, so they are at least 60° apart however that was tilted.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct UnitCell {
    /// By rows; zero for an open axis.
    pub periods: Matrix,
    /// Rows that give how many of each period a vector has.
    pub duals: Matrix,
    /// Rows that give a position in the grid's cells, and their lengths.
    pub to_cells: Matrix,
    pub density: [f64; 3],
    /// The sum of all the periods' components.
    pub extent: f64,
    /// Half the shortest period. Within that distance a point has only one image.
    pub inradius: f64,
    /// The grid's cells in each period, or 0.
    pub turns: [u32; 3],
    pub rounded_periods: Matrix<f32>,
    /// Each period in the user's vectors.
    pub in_given: [Shift; 3],
    pub padding: [u32; 3],
}

/// `factors * rows`. It is not fused, so a period along one axis has a single rounding.
#[inline(always)]
pub(crate) fn combine<R: Real>(factors: [R; 3], rows: Matrix<R>) -> [R; 3] {
    by_axis(|axis| factors[0] * rows[0][axis] + factors[1] * rows[1][axis] + factors[2] * rows[2][axis])
}

/// Unlike geometry's it is not fused, so a distance has the bits that a plain sum of squares gives.
#[inline(always)]
pub(crate) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Halves go away from zero, so two points agree on the image in which they see each other.
#[inline(always)]
fn nearest_whole(number: f64) -> f64 {
    Real::floor(number.abs() + 0.5).copysign(number)
}

#[derive(Clone, Copy)]
pub(crate) struct CellAt<'a>(pub Place<'a, UnitCell>);

impl CellAt<'_> {
    #[inline(always)]
    pub fn turns(self) -> [u32; 3] {
        field!(self.0, turns).load()
    }

    #[inline(always)]
    pub fn inradius(self) -> f64 {
        field!(self.0, inradius).load()
    }

    #[inline(always)]
    pub fn extent(self) -> f64 {
        field!(self.0, extent).load()
    }

    #[inline(always)]
    pub fn shifted(self, point: Point, periods: [f64; 3]) -> Point {
        add(point, combine(periods, field!(self.0, periods).load()))
    }

    /// The periods that bring a vector into the cell round the origin.
    #[inline(always)]
    pub fn centring(self, vector: Point) -> [f64; 3] {
        by_axis(|axis| -nearest_whole(dot(field!(self.0, duals).at(axis).load(), vector)))
    }

    /// A point's image in the first period. At a side of that, rounding may choose another than the grid's cells do.
    #[inline(always)]
    pub fn wrapped(self, point: Point) -> Point {
        self.shifted(point, by_axis(|axis| -Real::floor(dot(field!(self.0, duals).at(axis).load(), point))))
    }

    /// The shortest vector that differs from this one by whole periods.
    #[inline(always)]
    pub fn shortest(self, vector: Point) -> Point {
        let is_surely_shortest = |offset: Point| dot(offset, offset) <= self.inradius() * self.inradius();
        let mut offset = vector;
        if !is_surely_shortest(offset) {
            let mut shift = self.centring(vector);
            // With such periods, a vector is shortest if no sum or difference of them shortens it (Semaev 2001).
            let (mut way, mut unhelpful) = (0, 0);
            offset = self.shifted(vector, shift);
            for _ in 0..13 * 8 {
                if unhelpful == 13 || is_surely_shortest(offset) {
                    break;
                }
                let digits = [(14 + way) % 3, (14 + way) / 3 % 3, (14 + way) / 9];
                let step = by_axis(|axis| f64::from(digits[axis] - 1));
                let period = self.shifted([0.0; 3], step);
                (way, unhelpful) = ((way + 1) % 13, unhelpful + 1);
                if dot(offset, period).abs() > (0.5 + 1e-12) * dot(period, period) {
                    let times = nearest_whole(dot(offset, period) / dot(period, period));
                    shift = by_axis(|axis| shift[axis] - times * step[axis]);
                    (offset, unhelpful) = (self.shifted(vector, shift), 0);
                }
            }
        }
        offset
    }
}
