//! A grid's periods, and the unit cells that follow from them.

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};
use broadleaf_geometry::matrix::{Matrix, determinant, invert};
use broadleaf_geometry::vector::{add_scaled, cross, dot, length_squared, normalized, scale, taxicab_length};

use crate::Result;
use crate::cells::Lattices;
use crate::unit_cell::{Shift, UnitCell};

const AXES: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A cell whose volume is a smaller share of its sides' product is singular.
const FLATTEST: f64 = 1e-8;

/// How a domain repeats. A length or a row of zero leaves an axis open.
#[derive(Clone, Debug, PartialEq)]
pub enum Periods {
    /// Along each axis.
    Lengths([f64; 3]),
    /// Along the rows of a matrix, which may be tilted.
    Cell(Matrix),
    /// In a cell of its own for each group. The groups are numbered from 0.
    CellOfEachGroup(Vec<Matrix>),
}

pub(crate) struct Domain {
    pub periods: Periods,
    cell_size: f64,
    pub dimension: u32,
    /// The cells a unit of length along each axis. With periods, they are those of the first unit cell.
    pub density: [f64; 3],
    pub unit_cells: Buffer<UnitCell>,
}

impl Domain {
    pub fn new(stream: &Stream, periods: Periods, cell_size: f64, dimension: u32) -> Result<Self> {
        require!(
            cell_size > 0.0 && cell_size.is_finite() && cell_size.recip().is_finite(),
            "the cell size must be positive and finite, not {cell_size}"
        );
        let cells = match &periods {
            Periods::Lengths(lengths) => {
                let is_usable = |period: &f64| *period == 0.0 || period.is_normal() && *period > 0.0;
                require!(
                    lengths.iter().all(is_usable),
                    "periods must be finite and not negative, not {lengths:?}"
                );
                Vec::from_iter(
                    (*lengths != [0.0; 3]).then(|| [0, 1, 2].map(|axis| scale(AXES[axis], lengths[axis]))),
                )
            }
            Periods::Cell(cell) => vec![*cell],
            Periods::CellOfEachGroup(cells) => {
                require!(
                    (1..=i32::MAX as usize).contains(&cells.len()),
                    "there cannot be {} cells",
                    cells.len()
                );
                cells.clone()
            }
        };
        let mut units = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            let is_flat = cell[2] == [0.0; 3] && cell.iter().all(|vector| vector[2] == 0.0);
            require!(dimension == 3 || is_flat, "2D points cannot be periodic along z");
            let unit = UnitCell::new(*cell, cell_size, dimension);
            require!(
                unit.is_some(),
                "cell {index} is singular or not finite: {cell:?}. A row of zeros leaves an axis open"
            );
            units.extend(unit);
        }
        let open = [1.0, 1.0, f64::from(dimension - 2)].map(|along| along / cell_size);
        let density = units.first().map_or(open, |unit| [0, 1, 2].map(|axis| unit.to_cells[axis][axis]));
        Ok(Self { periods, cell_size, dimension, density, unit_cells: Buffer::from_slice(stream, &units)? })
    }

    pub fn with_periods(&self, stream: &Stream, periods: Periods) -> Result<Self> {
        Self::new(stream, periods, self.cell_size, self.dimension)
    }

    /// See [`CloudSource::group_count`](crate::cloud::CloudSource::group_count).
    pub fn group_count(&self) -> u32 {
        if matches!(self.periods, Periods::CellOfEachGroup(_)) { self.unit_cells.len() as u32 } else { 0 }
    }

    pub fn lattices(&self) -> Lattices<'_> {
        Lattices { density: self.density, unit_cells: self.unit_cells.slice_mut() }
    }
}

/// Puts unit vectors in the rows that are zero, square to all others. They are the world's axes where those will do.
fn completed(mut rows: Matrix) -> Matrix {
    for open in 0..3 {
        let [a, b] = [1, 2].map(|on| normalized(rows[(open + on) % 3]));
        if rows[open] == [0.0; 3] {
            let across = |axis: usize| {
                [a, b].into_iter().fold(AXES[axis], |rest, other| add_scaled(rest, -dot(rest, other), other))
            };
            // In 2D, z has to stay in the last row.
            let own =
                [open, (open + 1) % 2, 2].into_iter().map(across).find(|rest| length_squared(*rest) > 0.25);
            let normal = if a == [0.0; 3] || b == [0.0; 3] { own.unwrap_or(across(0)) } else { cross(a, b) };
            rows[open] = normalized(scale(normal, if normal[open] < 0.0 { -1.0 } else { 1.0 }));
        }
    }
    rows
}

/// Minkowski's reduction: shortens each period by the others until none can be. It also gives them in the old ones.
fn reduced(mut periods: Matrix) -> (Matrix, Matrix) {
    let mut in_given = AXES;
    loop {
        let mut is_reduced = true;
        for own in 0..3 {
            let [b, c] = [(own + 1) % 3, (own + 2) % 3];
            for [of_b, of_c] in [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]] {
                let mix = |rows: &Matrix| add_scaled(scale(rows[b], of_b), of_c, rows[c]);
                let share = dot(periods[own], mix(&periods)) / length_squared(mix(&periods));
                let is_periodic = |row: usize, factor: f64| factor == 0.0 || periods[row] != [0.0; 3];
                if share.abs() > 0.5 + 1e-9 && is_periodic(b, of_b) && is_periodic(c, of_c) {
                    periods[own] = add_scaled(periods[own], -share.round(), mix(&periods));
                    in_given[own] = add_scaled(in_given[own], -share.round(), mix(&in_given));
                    is_reduced = false;
                }
            }
        }
        if is_reduced {
            return (periods, in_given);
        }
    }
}

impl UnitCell {
    fn new(given: Matrix, cell_size: f64, dimension: u32) -> Option<Self> {
        let lengths = given.map(|period| length_squared(period).sqrt());
        let is_sound = |axis: usize| given[axis] == [0.0; 3] || (1e-100..1e100).contains(&lengths[axis]);
        let is_regular = determinant(&completed(given).map(normalized)).abs() > FLATTEST;
        if !((0..3).all(is_sound) && is_regular) {
            return None;
        }
        let (periods, in_given) = reduced(given);
        let (inverse, mut unit) = (invert(&completed(periods)), <Self as bytemuck::Zeroable>::zeroed());
        for axis in 0..dimension as usize {
            let dual = inverse.map(|row| row[axis]);
            unit.to_cells[axis] = scale(dual, cell_size.recip());
            if periods[axis] != [0.0; 3] {
                // A period has a whole number of cells, none thinner than was asked for unless it has only one.
                let height = dot(periods[axis], normalized(dual));
                unit.turns[axis] = (height / cell_size).clamp(1.0, 1e6) as u32;
                unit.duals[axis] = dual;
                unit.to_cells[axis] = scale(normalized(dual), f64::from(unit.turns[axis]) / height);
            }
        }
        let shortest = periods
            .map(length_squared)
            .into_iter()
            .filter(|&squared| squared > 0.0)
            .fold(f64::INFINITY, f64::min);
        let fits = in_given.as_flattened().iter().all(|factor| factor.abs() < 1e9);
        fits.then(|| Self {
            periods,
            density: unit.to_cells.map(|row| length_squared(row).sqrt()),
            extent: periods.into_iter().map(taxicab_length).sum(),
            inradius: 0.5 * shortest.sqrt(),
            rounded_periods: periods.map(|period| period.map(|c| c as f32)),
            in_given: in_given.map(|row| -> Shift { row.map(|factor| factor as i32) }),
            ..unit
        })
    }
}
