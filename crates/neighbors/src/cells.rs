//! Cells, and the buckets that they fall in.

use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{KernelArg, SliceMut, field};
use broadleaf_geometry::Point;
use broadleaf_geometry::vector::sub;

use crate::unit_cell::{CellAt, UnitCell, dot};

/// The fractions of 2³² that a step in y, in z and in group moves a row by. The first two are those of the
/// R₂ sequence (Roberts 2018), under which rows up to three cells apart start at least 2.5% of the table apart.
const STEPS: [u32; 3] = [0xc13f_a9a9, 0x91e1_0da5, 0x6a09_e667];
/// In a table of at least this many buckets, a box of up to [`NARROW`] cells a side has no two in one bucket.
pub(crate) const FEWEST_BUCKETS: u32 = 256;
pub(crate) const NARROW: i64 = 4;
/// After the table come these buckets for the points that are left out, which would queue for a single one.
pub(crate) const SPARE_BUCKETS: u32 = 256;

/// A power of two, from half of `points` up.
#[inline(always)]
pub(crate) fn buckets_for(points: u32) -> u32 {
    (points / 2).max(FEWEST_BUCKETS).next_power_of_two()
}

/// Cells that follow each other along x do so in the table too, so a query reads whole rows.
#[inline(always)]
pub(crate) fn bucket_of([x, y, z]: [i64; 3], group: i32, buckets: u32) -> u32 {
    let row = (y as u32)
        .wrapping_mul(STEPS[0])
        .wrapping_add((z as u32).wrapping_mul(STEPS[1]))
        .wrapping_add((group as u32).wrapping_mul(STEPS[2]));
    (((u64::from(row) * u64::from(buckets)) >> 32) as u32).wrapping_add(x as u32) & (buckets - 1)
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Lattices<'a> {
    /// Without periods, the cells a unit of length. In 2D it is 0 along z.
    pub density: [f64; 3],
    /// None, one, or one for each group.
    pub unit_cells: SliceMut<'a, UnitCell>,
}

impl<'a> Lattices<'a> {
    #[inline(always)]
    pub fn are_periodic(&self) -> bool {
        !self.unit_cells.is_empty()
    }

    /// A group that has no unit cell gets the last. It has no points either.
    #[inline(always)]
    pub fn of(&self, group: i32) -> Lattice<'a> {
        let unit = || CellAt(self.unit_cells.at((group as u32).min(self.unit_cells.len() as u32 - 1)));
        Lattice { density: self.density, unit: self.are_periodic().then(unit) }
    }

    #[inline(always)]
    pub fn bucket(&self, point: Point, group: i32, buckets: u32) -> u32 {
        bucket_of(self.of(group).cell(point), group, buckets)
    }

    /// The bucket of a point in a grid without periods, unless it is not finite.
    #[inline(always)]
    pub fn open_bucket(&self, point: [f32; 3], group: i32, buckets: u32) -> Option<u32> {
        let scaled = by_axis(|axis| f64::from(point[axis]) * self.density[axis]);
        if are_near(scaled) {
            return Some(bucket_of(near_floors(scaled).map(i64::from), group, buckets));
        }
        is_finite(by_axis(|axis| f64::from(point[axis]))).then(
            #[inline(always)]
            || bucket_of(far_floors(scaled), group, buckets),
        )
    }
}

/// The cells of one group.
#[derive(Clone, Copy)]
pub(crate) struct Lattice<'a> {
    density: [f64; 3],
    pub unit: Option<CellAt<'a>>,
}

/// The floors modulo 2³², which are right if `are_near`. A GPU's conversions take four times as long as these sums.
#[inline(always)]
pub(crate) fn near_floors(scaled: Point) -> [u32; 3] {
    /// Its sum with a smaller number is a whole one, which the low bits hold.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    by_axis(|axis| {
        let sum = scaled[axis] + ROUNDER;
        (sum.to_bits() as u32).wrapping_sub(u32::from(sum - ROUNDER > scaled[axis]))
    })
}

/// Whether a position in cells suits [`near_floors`], and has digits to spare. One that is not finite does not.
#[inline(always)]
pub(crate) fn are_near(scaled: Point) -> bool {
    scaled[0].abs() + scaled[1].abs() + scaled[2].abs() < (1u64 << 40) as f64
}

#[inline(always)]
fn far_floors(scaled: Point) -> [i64; 3] {
    const FURTHEST: f64 = (1u64 << 61) as f64;
    by_axis(|axis| Real::floor(scaled[axis]).clamp(-FURTHEST, FURTHEST) as i64)
}

/// It never falls as a coordinate rises, which is all that a search needs of it.
#[inline(always)]
fn floors(scaled: Point) -> [i64; 3] {
    let is_near = |axis: usize| scaled[axis].abs() < f64::from(i32::MAX);
    if is_near(0) & is_near(1) & is_near(2) {
        // SAFETY: the floors fit. Clamping and a checked conversion cost more than the rest of a bucket.
        return by_axis(|axis| unsafe { Real::floor(scaled[axis]).to_int_unchecked::<i32>() }.into());
    }
    far_floors(scaled)
}

impl Lattice<'_> {
    /// The cells in each period, or 0.
    #[inline(always)]
    pub fn turns(&self) -> [u32; 3] {
        let mut turns = [0; 3];
        if let Some(unit) = self.unit {
            turns = unit.turns();
        }
        turns
    }

    #[inline(always)]
    pub fn in_cells(&self, point: Point) -> Point {
        by_axis(
            #[inline(always)]
            |axis| match self.unit {
                Some(unit) => dot(field!(unit.0, to_cells).at(axis).load(), point),
                None => point[axis] * self.density[axis],
            },
        )
    }

    /// Along each axis, the whole periods before a cell, and its place in the next. An open axis has no periods.
    #[inline(always)]
    pub fn split(&self, cell: [i64; 3]) -> [(i64, i64); 3] {
        let turns = self.turns();
        by_axis(
            #[inline(always)]
            |axis| match (i64::from(turns[axis]), i32::try_from(cell[axis])) {
                (turn, _) if turn <= 0 || (0..turn).contains(&cell[axis]) => (0, cell[axis]),
                // A GPU divides 32-bit numbers several times as fast. A period has at most a million cells.
                (turn, Ok(near)) => {
                    let periods = i64::from(near.div_euclid((turn as i32).max(1)));
                    (periods, cell[axis] - periods * turn)
                }
                (turn, _) => (cell[axis].div_euclid(turn), cell[axis].rem_euclid(turn)),
            },
        )
    }

    /// The [`split`](Self::split) of a point's cell.
    #[inline(always)]
    pub fn place(&self, point: Point) -> [(i64, i64); 3] {
        self.split(floors(self.in_cells(point)))
    }

    #[inline(always)]
    pub fn cell(&self, point: Point) -> [i64; 3] {
        let place = self.place(point);
        by_axis(|axis| place[axis].1)
    }

    /// A point less the periods of a split.
    #[inline(always)]
    pub fn wrapped(&self, mut point: Point, split: [(i64, i64); 3]) -> Point {
        if let Some(unit) = self.unit.filter(|_| split[0].0 | split[1].0 | split[2].0 != 0) {
            point = unit.shifted(point, by_axis(|axis| -split[axis].0 as f64));
        }
        point
    }

    /// How far wrapping a point, or taking its image, may have moved it by rounding.
    #[inline(always)]
    pub fn rounding(&self, [x, y, z]: Point) -> f64 {
        self.unit.map_or(0.0, |unit| 16.0 * f64::EPSILON * (x.abs() + y.abs() + z.abs() + unit.extent()))
    }

    /// The first cell, unwrapped, and the number along each axis, of a box that holds all within `radius`.
    #[inline(always)]
    pub fn reach(&self, centre: Point, radius: f64) -> ([i64; 3], [i64; 3]) {
        // Beyond the rounding of a distance, and of the cells of points up to a billion periods apart.
        let radius = radius * (1.0 + 4.0 * f64::EPSILON);
        let corner = |sign: f64| {
            let mut corner = by_axis(|axis| (centre[axis] + sign * radius) * self.density[axis]);
            if let Some(unit) = self.unit {
                let (middle, density) = (self.in_cells(centre), field!(unit.0, density).load());
                let radius = radius + 1e-6 * unit.extent() + self.rounding(centre);
                corner = by_axis(|axis| middle[axis] + sign * radius * density[axis]);
            }
            floors(corner)
        };
        let (first, last) = (corner(-1.0), corner(1.0));
        (first, by_axis(|axis| last[axis] - first[axis] + 1))
    }

    /// From `centre` to the nearest image of `point`.
    #[inline(always)]
    pub fn offset(&self, centre: Point, point: Point) -> Point {
        let mut offset = sub(point, centre);
        if let Some(unit) = self.unit {
            offset = unit.shortest(offset);
        }
        offset
    }
}

#[cfg(test)]
#[test]
fn a_narrow_box_has_a_bucket_for_each_cell() {
    for (buckets, corner) in [256, 512, 1 << 20]
        .into_iter()
        .flat_map(|buckets| (-300..300).map(move |at| (buckets, [at, 7 * at, -at * at])))
    {
        let cells =
            (0..NARROW.pow(3)).map(|at| by_axis(|axis| corner[axis] + at / NARROW.pow(axis as u32) % NARROW));
        let distinct: std::collections::HashSet<_> =
            cells.map(|cell| bucket_of(cell, corner[0] as i32, buckets)).collect();
        assert_eq!(distinct.len(), 64);
    }
}
