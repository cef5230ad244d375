//! Input points, and the checks on their arrays.

use broadleaf_device::{Buffer, Input, ScalarType, Stream};

use super::error::require;
use crate::points::PointSource;
use crate::{Result, Transform};

/// Rows of three numbers: integers are voxel coordinates, and floats are world positions.
///
/// Anything that is an [`Input`] converts to it, so `&buffer` and `&vec` can be passed as they are.
#[derive(Clone)]
pub struct Points<'a> {
    positions: Input<'a>,
    mask: Input<'a>,
    count: Input<'a>,
}

impl<'a> Points<'a> {
    /// All of these points.
    pub fn new(positions: impl Into<Input<'a>>) -> Self {
        Self { positions: positions.into(), mask: Input::absent(), count: Input::absent() }
    }

    /// Leaves out the points whose entry, an integer or a boolean, is zero.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// Uses only as many leading points as this one integer says when the work runs.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    pub(crate) fn rows(&self) -> Result<usize> {
        Ok(self.positions.table()?.rows() as usize)
    }

    pub(crate) fn resolve<'b>(
        &self,
        stream: &Stream,
        transform: &Transform,
        staging: &'b mut Staging,
    ) -> Result<PointSource<'b>>
    where
        'a: 'b,
    {
        let (positions, mask, count) = (self.positions.table()?, self.mask.table()?, self.count.table()?);
        let (rows, columns) = (positions.rows(), positions.columns());
        require!(columns == 3, Invalid, "points must have 3 columns, not {columns}");
        require!(
            positions.scalar() != ScalarType::Bool,
            Invalid,
            "points must be integers or floats, not booleans"
        );
        for (name, table, expected) in [("mask", mask, rows), ("point count", count, 1)] {
            let (found, columns) = (table.rows(), table.columns());
            require!(
                table.is_absent() || (found, columns) == (expected, 1),
                Invalid,
                "the {name} must have {expected} entries, not {found} x {columns}"
            );
            require!(
                !table.scalar().is_float(),
                Invalid,
                "the {name} must hold integers or booleans, not floats"
            );
        }
        let [positions, mask, count] = staging;
        Ok(PointSource {
            positions: self.positions.resolve(stream, positions)?,
            mask: self.mask.resolve(stream, mask)?,
            count: self.count.resolve(stream, count)?,
            transform: *transform,
        })
    }
}

/// Uploads of host arrays, for the length of one call.
pub(crate) type Staging = [Option<Buffer<u8>>; 3];

impl<'a, T: Into<Input<'a>>> From<T> for Points<'a> {
    fn from(positions: T) -> Self {
        Self::new(positions)
    }
}
