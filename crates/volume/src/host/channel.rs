//! A named array with a row for each voxel index, which is saved with its grids.

use std::fmt;
use std::ops::Range;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Input, Scalar, ScalarType, Table};

use super::blind::*;
use crate::{Error, Result};

/// A row as we see it, and as a blind record describes it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct RowFormat {
    scalar: ScalarType,
    columns: usize,
    pub kind: Kind,
}

impl RowFormat {
    /// A row that is not one of NanoVDB's vectors is saved as several values.
    fn new(scalar: ScalarType, columns: usize) -> Result<Self> {
        let most = Table::MAX_ROWS;
        require!((1..=most).contains(&columns), "a channel has from 1 to {most} columns, not {columns}");
        let find = |count| VALUE_TYPES.iter().find(|known| (known.1, known.2) == (scalar, count));
        let Some(&(value_type, ..)) = find(columns).or_else(|| find(1)) else {
            let name = format!("{scalar:?}").to_lowercase();
            return Err(Error::Invalid(format!(
                "NanoVDB has no channels of {name}; convert it to f32, f64, u8, i16, i32, u32 or i64"
            )));
        };
        Ok(Self { scalar, columns, kind: Kind::new(CHANNEL, value_type) })
    }

    /// The format of blind data, if that has a row for each of so many indices. Rows of an unknown type are bytes.
    pub fn stored(record: &Record, rows: u64) -> Option<Self> {
        let Record { count, kind: kind @ Kind { value_size, class, value_type, .. }, .. } = *record;
        let has_rows = class == CHANNEL && count.is_multiple_of(rows) || class == ATTRIBUTE && count == rows;
        let row_size = (count / rows).saturating_mul(value_size.into()) as usize;
        let known =
            VALUE_TYPES.iter().find(|known| known.0 == value_type && value_size_of(value_type) == value_size);
        let scalar = known.map_or(ScalarType::U8, |known| known.1);
        let columns = row_size / scalar.size();
        (has_rows && (1..=Table::MAX_ROWS).contains(&columns)).then_some(Self { scalar, columns, kind })
    }

    pub fn size(&self) -> usize {
        self.columns * self.scalar.size()
    }
}

/// A named array with a row for each voxel index, which [grids carry](crate::Grids::set_channel) into and out of
/// files. A reference to one is an input array, for sampling.
#[derive(Clone)]
pub struct Channel {
    pub(crate) name: String,
    pub(crate) format: RowFormat,
    pub(crate) bytes: Buffer<u8>,
    pub(crate) background: Vec<u8>,
    /// The rebuilds that its grids had been through when it was attached.
    pub(crate) version: u32,
}

impl Channel {
    /// Shares a buffer of `columns` numbers a voxel: `f32`, `f64`, `u8`, `i16`, `i32`, `u32` or `i64`. The name
    /// can have 255 bytes.
    pub fn new<T: Scalar>(name: impl Into<String>, numbers: &Buffer<T>, columns: usize) -> Result<Self> {
        let (name, format, len) = (name.into(), RowFormat::new(T::TYPE, columns)?, numbers.len());
        let length = name.len();
        require!(
            length <= MOST_NAME_BYTES,
            "a channel's name can have {MOST_NAME_BYTES} bytes, not {length}"
        );
        require!(!name.contains('\0'), "a channel's name cannot contain a NUL");
        require!(len.is_multiple_of(columns), "{len} numbers do not make rows of {columns}");
        Ok(Self { name, format, bytes: numbers.cast()?, background: vec![0; format.size()], version: 0 })
    }

    /// Sets the [`background`](Self::background), which starts as zeros.
    pub fn with_background<T: Scalar>(self, row: &[T]) -> Result<Self> {
        self.expect_type::<T>()?;
        let columns = self.columns();
        require!(row.len() == columns, "the background needs {columns} numbers, not {}", row.len());
        Ok(Self { background: bytemuck::cast_slice(row).into(), ..self })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its numbers.
    pub fn scalar(&self) -> ScalarType {
        self.format.scalar
    }

    /// The numbers in a row.
    pub fn columns(&self) -> usize {
        self.format.columns
    }

    /// Its rows in place. Fails unless they hold `T`.
    pub fn numbers<T: Scalar>(&self) -> Result<Buffer<T>> {
        self.expect_type::<T>()?;
        Ok(self.bytes.cast()?)
    }

    /// The row that other NanoVDB code reads where a voxel has no index. Sampling gives zeros there.
    pub fn background<T: Scalar>(&self) -> Result<Vec<T>> {
        self.expect_type::<T>()?;
        Ok(self.background.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    fn expect_type<T: Scalar>(&self) -> Result<()> {
        let (name, scalar) = (&self.name, self.scalar());
        require!(scalar == T::TYPE, "the channel {name:?} holds {scalar:?}, not {:?}", T::TYPE);
        Ok(())
    }

    pub(crate) fn expect_version(&self, version: u32) -> Result<()> {
        let name = &self.name;
        require!(
            self.version == version,
            "the channel {name:?} is for voxels that a rebuild has since replaced; set it again or remove it"
        );
        Ok(())
    }

    pub(crate) fn row_count(&self) -> usize {
        self.bytes.len() / self.format.size()
    }

    pub(crate) fn rows(&self, rows: Range<u32>) -> Result<Buffer<u8>> {
        Ok(self
            .bytes
            .range(rows.start as usize * self.format.size()..rows.end as usize * self.format.size())?)
    }
}

impl<'a> From<&'a Channel> for Input<'a> {
    fn from(channel: &'a Channel) -> Self {
        let RowFormat { scalar, columns, .. } = channel.format;
        let strides = [channel.format.size(), scalar.size()].map(|bytes| bytes as isize);
        let table = Table::strided(channel.bytes.slice(), scalar, 0, [channel.row_count(), columns], strides);
        // Only a channel with more rows than any grid has voxels is not a table, and raw bytes that long are
        // refused in the same way.
        table.map_or_else(|_| (&channel.bytes).into(), Self::from)
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel")
            .field("name", &self.name)
            .field("scalar", &self.scalar())
            .field("shape", &[self.row_count(), self.columns()])
            .finish_non_exhaustive()
    }
}
