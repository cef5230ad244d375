//! The types and lengths that arrays must have, and the sizes of launches.

use std::fmt;

use broadleaf_algorithms::require;
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, Scalar, ScalarType, Table};
use broadleaf_volume::{BoundingBox, Error, Grids, Result};

use crate::access::{Format, THREADS};
use crate::dense::Boxes;

/// Booleans are moved as bytes.
fn as_moved(scalar: ScalarType) -> ScalarType {
    if scalar == ScalarType::Bool { ScalarType::U8 } else { scalar }
}

fn name(scalar: ScalarType) -> String {
    format!("{scalar:?}").to_lowercase()
}

impl Format {
    pub fn new(scalar: ScalarType, channels: usize) -> Result<Self> {
        let most = Table::MAX_ROWS;
        require!((1..=most).contains(&channels), "there must be from 1 to {most} channels, not {channels}");
        Ok(Self { scalar: as_moved(scalar), size: scalar.size() as u32, channels: channels as u32 })
    }

    pub fn stored_in(grids: &Grids) -> Result<Self> {
        let Some((scalar, components)) = grids.grid_type().components() else {
            let name = grids.grid_type().name();
            return Err(Error::Invalid(format!(
                "the grid's type is {name}, so it has no values; give channels"
            )));
        };
        Self::new(scalar, components as usize)
    }

    pub fn numbers_in(&self, rows: usize) -> usize {
        rows.saturating_mul(self.channels as usize)
    }

    pub fn expect_floats(&self, action: &str) -> Result<()> {
        require!(self.scalar.is_float(), "{action} needs f32 or f64 values, not {}", name(self.scalar));
        Ok(())
    }

    pub fn expect_output<T: Scalar>(&self, what: &str, buffer: &Buffer<T>, rows: usize) -> Result<()> {
        let (found, needed) = (buffer.len(), self.numbers_in(rows));
        require!(T::TYPE == self.scalar, "the {what} must be {}, not {}", name(self.scalar), name(T::TYPE));
        require!(found == needed, "the {what} must have {needed} numbers, not {found}");
        Ok(())
    }

    pub fn expect_input(&self, table: &Table<'_>, rows: usize) -> Result<()> {
        let (found, needed) = ((table.rows() as usize, table.columns()), (rows, self.channels));
        require!(found == needed, "the values must have {needed:?} rows and columns, not {found:?}");
        require!(
            self.scalar.is_float() || self.scalar == as_moved(table.scalar()),
            "the values must be {}, not {}",
            name(self.scalar),
            name(table.scalar())
        );
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}", self.channels, name(self.scalar))
    }
}

impl Boxes {
    pub fn new(grids: &Grids, BoundingBox { min, max }: BoundingBox) -> Result<Self> {
        let shape = [0, 1, 2].map(|axis| (i64::from(max[axis]) - i64::from(min[axis]) + 1).max(0) as usize);
        let (cells, most) =
            (shape.into_iter().fold(grids.member_count(), usize::saturating_mul), Table::MAX_ROWS);
        require!(cells <= most, "a box of {shape:?} for each member makes more than {most} cells");
        let shape = shape.map(|length| length as u32);
        Ok(Self { lowest: min, shape, divisors: shape.map(Divisor::new), cells: cells as u32 })
    }
}

/// The work items of a kernel that takes so many rows.
pub(super) fn runs(rows: usize) -> usize {
    rows.div_ceil(THREADS)
}
