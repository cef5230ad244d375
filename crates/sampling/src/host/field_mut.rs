//! Writing values.

use std::marker::PhantomData;

use broadleaf_device::{Buffer, Input, Scalar, ScalarType, SliceMut, Stream};
use broadleaf_volume::__private::Staging;
use broadleaf_volume::__private::require;
use broadleaf_volume::{BoundingBox, Grids, Points, Result};

use super::sizes::expect_row_a_voxel;
use crate::Field;
use crate::access::{Format, Writer};
use crate::dense::{Boxes, WriteDense};
use crate::inject::Inject;
use crate::sample::Splat;
use crate::walk::Walk;

/// Waits, and allocates `channels` zeros for each live voxel, for a [`FieldMut`] to fill.
pub fn zero_channels<T: Scalar>(stream: &Stream, grids: &Grids, channels: usize) -> Result<Buffer<T>> {
    Ok(Buffer::zeros(
        stream,
        Format::new(T::TYPE, channels)?.numbers_in(grids.live(stream)?.voxels as usize),
    )?)
}

/// The values of a volume or a batch, to write. Every write can be captured in a graph, and none changes the
/// topology: what falls on a missing voxel is dropped.
#[derive(Clone)]
pub struct FieldMut<'a> {
    grids: &'a Grids,
    format: Format,
    /// `None` where the values are in the grids.
    bytes: Option<Buffer<u8>>,
    clears: bool,
}

impl<'a> FieldMut<'a> {
    /// The values that valued grids store in their leaves.
    pub fn stored(grids: &'a Grids) -> Result<Self> {
        Ok(Self { grids, format: Format::stored_in(grids)?, bytes: None, clears: false })
    }

    /// A buffer with `channels` numbers for each voxel index.
    ///
    /// It may have spare rows. In a capture there must be a row for each voxel of the capacity.
    pub fn channels<T: Scalar>(grids: &'a Grids, numbers: &Buffer<T>, channels: usize) -> Result<Self> {
        let (format, len) = (Format::new(T::TYPE, channels)?, numbers.len());
        require!(
            len.is_multiple_of(channels),
            Invalid,
            "{len} numbers do not make rows of {channels} channels"
        );
        Ok(Self { grids, format, bytes: Some(numbers.cast()?), clears: false })
    }

    /// Makes each write begin by zeroing the whole buffer, so that a replay starts afresh. For channels only.
    pub fn cleared(self) -> Result<Self> {
        require!(
            self.bytes.is_some(),
            Invalid,
            "only channels can be cleared; a rebuild resets the values in a grid"
        );
        Ok(Self { clears: true, ..self })
    }

    /// Call it after all other checks, so that a refused write clears nothing.
    fn writer(&self, stream: &Stream) -> Result<Writer<'_>> {
        let rows = self.bytes.as_ref().map_or(0, |bytes| bytes.len() / self.format.offset(1, 0));
        if self.bytes.is_some() {
            expect_row_a_voxel(stream, self.grids, "target's channels", rows)?;
        }
        let grids = self.grids.members(stream)?;
        if let Some(bytes) = self.bytes.as_ref().filter(|_| self.clears) {
            bytes.clear(stream)?;
        }
        Ok(Writer {
            grids,
            bytes: self.bytes.as_ref().map_or_else(SliceMut::empty, Buffer::slice_mut),
            rows: rows.try_into().unwrap_or(u32::MAX),
            format: self.format,
            is_stored: self.bytes.is_none(),
        })
    }

    /// Adds each point's row of `values` to the eight voxels nearest it, with the weights of trilinear sampling,
    /// whose transpose this is. The order of the additions, and so their rounding, differs between runs.
    pub fn splat<'p>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
        values: impl Into<Input<'p>>,
    ) -> Result<()> {
        let (points, values, mut staging, mut rows) =
            (points.into(), values.into(), Staging::default(), None);
        let count = points.rows()?;
        self.format.expect_floats("splatting")?;
        self.format.expect_input(&values.table()?, count)?;
        let (points, values) =
            (self.grids.resolve(stream, &points, &mut staging)?, values.resolve(stream, &mut rows)?);
        let field = self.writer(stream)?;
        Ok(match self.format.scalar {
            ScalarType::F32 => {
                stream.launch(count, Splat::<f32> { field, points, values, precision: PhantomData })
            }
            _ => stream.launch(count, Splat::<f64> { field, points, values, precision: PhantomData }),
        }?)
    }

    /// Copies, member by member, the value of each voxel that `source` has too, and leaves the others alone.
    ///
    /// Voxels match by their coordinates, whatever the transforms. A valued source has the voxels of its leaves
    /// and of its active tiles. The two must not share the memory of their channels.
    pub fn inject_from(&self, stream: &Stream, source: &Field<'_>) -> Result<()> {
        let (theirs, ours, mut rows) = (source.grids.member_count(), self.grids.member_count(), None);
        require!(theirs == ours, Invalid, "the source has {theirs} members, and the target has {ours}");
        require!(
            source.format == self.format,
            Invalid,
            "the source's values are {}, and the target's are {}",
            source.format,
            self.format
        );
        let (source, (walk, blocks)) = (source.reader(stream, &mut rows)?, Walk::over::<Inject>(self.grids));
        Ok(stream.launch_blocks(blocks, Inject { source, target: self.writer(stream)?, walk })?)
    }

    /// Sets the voxels in a box from `values`, whose rows are in the order member, x, y, z, and leaves the others
    /// alone. Floats take numbers of any type, and integers only their own.
    pub fn write_dense<'v>(
        &self,
        stream: &Stream,
        bounds: BoundingBox,
        values: impl Into<Input<'v>>,
    ) -> Result<()> {
        let ((boxes, count), values, mut rows) = (Boxes::new(self.grids, bounds)?, values.into(), None);
        self.format.expect_input(&values.table()?, count)?;
        let (cells, (walk, blocks)) =
            (values.resolve(stream, &mut rows)?, Walk::over::<WriteDense>(self.grids));
        Ok(stream.launch_blocks(blocks, WriteDense { field: self.writer(stream)?, boxes, cells, walk })?)
    }
}
