//! Reading values.

use std::marker::PhantomData;

use broadleaf_device::{Buffer, Input, Quad, Scalar, ScalarType, Slice, SliceMut, Stream};
use broadleaf_volume::{BoundingBox, Error, GridType, Grids, Points, Result};

use super::sizes::runs;
use crate::access::{Format, Reader};
use crate::dense::{Boxes, ReadDense};
use crate::sample::{Nearest, NearestWord, Quads, Sampling, Scalars, Trilinear};

/// How a sample is made from the voxels round a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The voxel `floor(index + 0.5)`, which building from the point activates. For any type of value.
    Nearest,
    /// The eight nearest voxels, weighted. For floats.
    Trilinear,
}

/// The values of a volume or a batch, to read.
///
/// Results are flat buffers of the values' type of number, with the channels (or a vector's components) of one
/// item side by side; [`Buffer::cast`] makes rows of them. The `_into` forms can be captured in a graph.
#[derive(Clone)]
pub struct Field<'a> {
    pub(super) grids: &'a Grids,
    pub(super) format: Format,
    rows: Input<'a>,
    background: [u64; 4],
}

fn background_bits(grids: &Grids) -> Result<[u64; 4]> {
    let single = |number: f32| u64::from(number.to_bits());
    let padded = |bits: &[u64]| std::array::from_fn(|at| bits.get(at).copied().unwrap_or(0));
    Ok(match grids.grid_type() {
        GridType::I32 => padded(&[grids.background::<i32>()?.cast_unsigned().into()]),
        GridType::U32 => padded(&[grids.background::<u32>()?.into()]),
        GridType::I64 => padded(&[grids.background::<i64>()?.cast_unsigned()]),
        GridType::F32 => padded(&[single(grids.background()?)]),
        GridType::F64 => padded(&[grids.background::<f64>()?.to_bits()]),
        GridType::Vec3f => padded(&grids.background::<[f32; 3]>()?.map(single)),
        GridType::Vec3d => padded(&grids.background::<[f64; 3]>()?.map(f64::to_bits)),
        GridType::Vec4f => grids.background::<[f32; 4]>()?.map(single),
        GridType::Vec4d => grids.background::<[f64; 4]>()?.map(f64::to_bits),
        other => return Err(Error::Unsupported(format!("a grid of {} cannot be sampled", other.name()))),
    })
}

impl<'a> Field<'a> {
    /// The values that valued grids store. Outside the leaves they are a constant tile's, or the background.
    pub fn stored(grids: &'a Grids) -> Result<Self> {
        let format = Format::stored_in(grids)?;
        Ok(Self { grids, format, rows: Input::absent(), background: background_bits(grids)? })
    }

    /// Channels with a row for each voxel index, of any type and strides. A voxel without an index has zeros.
    ///
    /// Rebuildable grids ignore spare rows. In a capture there must be a row for each voxel of the capacity.
    pub fn channels(grids: &'a Grids, rows: impl Into<Input<'a>>) -> Result<Self> {
        let rows = rows.into();
        let table = rows.table()?;
        Ok(Self {
            grids,
            format: Format::new(table.scalar(), table.columns() as usize)?,
            rows,
            background: [0; 4],
        })
    }

    /// A kernel's view, for about `reads` reads of voxels. `target` has the packed rows that their numbers may be copied to.
    pub(super) fn reader(
        &self,
        stream: &Stream,
        reads: usize,
        target: SliceMut<'_, u8>,
    ) -> Result<Reader<'_>> {
        let rows = self.rows.resolve(stream)?;
        if !rows.is_absent() {
            self.grids.expect_voxel_rows(stream, "channels", rows.rows() as usize)?;
        }
        let takes_quads = !target.is_empty() && target.is_aligned_for::<Quad<u32>>();
        Ok(Reader {
            grids: self.grids.members_for(stream, reads)?,
            rows,
            quads: rows.packed_quads().filter(|_| takes_quads).unwrap_or(Slice::empty()),
            format: self.format,
            background: self.background,
        })
    }

    /// The value at each point. One that is left out or out of range gets the background, or zeros. One that is
    /// not finite gets NaN, if the values are floats.
    pub fn sample<'p, T: Scalar>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
        interpolation: Interpolation,
    ) -> Result<Buffer<T>> {
        let points = points.into();
        let samples = Buffer::for_overwrite(stream, self.format.numbers_in(points.rows()?))?;
        self.sample_into(stream, points, interpolation, &samples)?;
        Ok(samples)
    }

    /// [`sample`](Self::sample) into a buffer with a number for each point and channel.
    pub fn sample_into<'p, T: Scalar>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
        interpolation: Interpolation,
        samples: &Buffer<T>,
    ) -> Result<()> {
        let points = points.into();
        let count = points.rows()?;
        self.format.expect_output("samples", samples, count)?;
        self.launch(stream, &points, interpolation, samples.slice_mut().cast(), SliceMut::empty())
    }

    /// Trilinear samples, and the world-space gradient of each of their numbers. A point that is left out or
    /// out of range has gradient 0.
    pub fn sample_with_gradients<'p, T: Scalar>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
    ) -> Result<(Buffer<T>, Buffer<[T; 3]>)> {
        let points = points.into();
        let numbers = self.format.numbers_in(points.rows()?);
        let (samples, gradients) =
            (Buffer::for_overwrite(stream, numbers)?, Buffer::for_overwrite(stream, numbers)?);
        self.sample_with_gradients_into(stream, points, &samples, &gradients)?;
        Ok((samples, gradients))
    }

    /// [`sample_with_gradients`](Self::sample_with_gradients) into buffers with an item for each point and channel.
    pub fn sample_with_gradients_into<'p, T: Scalar>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
        samples: &Buffer<T>,
        gradients: &Buffer<[T; 3]>,
    ) -> Result<()> {
        let points = points.into();
        self.format.expect_output("samples", samples, points.rows()?)?;
        self.format.expect_output("gradients", &gradients.cast::<T>()?, 3 * points.rows()?)?;
        let (samples, gradients) = (samples.slice_mut().cast(), gradients.slice_mut().cast());
        self.launch(stream, &points, Interpolation::Trilinear, samples, gradients)
    }

    fn launch(
        &self,
        stream: &Stream,
        points: &Points<'_>,
        interpolation: Interpolation,
        samples: SliceMut<'_, u8>,
        gradients: SliceMut<'_, u8>,
    ) -> Result<()> {
        if interpolation == Interpolation::Trilinear {
            self.format.expect_floats("trilinear sampling")?;
        }
        let (runs, points) = (runs(points.rows()?), self.grids.resolve(stream, points)?);
        let reads =
            points.positions.rows() as usize * if interpolation == Interpolation::Nearest { 1 } else { 8 };
        let sampling = Sampling { field: self.reader(stream, reads, samples)?, points, samples, gradients };
        let Format { scalar, size, channels } = self.format;
        let are_words = (size, channels) == (4, 1) && points.is_plain();
        let are_scalars = (scalar, channels) == (ScalarType::F32, 1) && points.are_plain_floats();
        let are_quads = scalar == ScalarType::F32 && !sampling.field.quads.is_empty() && gradients.is_empty();
        macro_rules! trilinear {
            ($R:ty, $is_stored:literal, $is_plain:literal) => {
                stream.launch_blocks(
                    runs,
                    Trilinear::<$R, $is_stored, $is_plain> { sampling, precision: PhantomData },
                )
            };
        }
        Ok(match sampling.field.rows.is_absent() {
            _ if interpolation == Interpolation::Nearest && are_words => {
                stream.launch_blocks(runs, NearestWord { sampling })
            }
            _ if interpolation == Interpolation::Nearest => stream.launch_blocks(runs, Nearest { sampling }),
            true if are_scalars => stream.launch_blocks(runs, Scalars::<true> { sampling }),
            false if are_scalars => stream.launch_blocks(runs, Scalars::<false> { sampling }),
            _ if are_quads && points.are_plain_floats() => {
                stream.launch_blocks(runs, Quads::<true> { sampling })
            }
            _ if are_quads => stream.launch_blocks(runs, Quads::<false> { sampling }),
            is_stored => by_kind!(trilinear, scalar, is_stored, points),
        }?)
    }

    /// The value of every voxel of a box, in the order member, x, y, z, channel.
    pub fn read_dense<T: Scalar>(&self, stream: &Stream, bounds: BoundingBox) -> Result<Buffer<T>> {
        let cells = Buffer::for_overwrite(
            stream,
            self.format.numbers_in(Boxes::new(self.grids, bounds)?.cells as usize),
        )?;
        self.read_dense_into(stream, bounds, &cells)?;
        Ok(cells)
    }

    /// [`read_dense`](Self::read_dense) into a buffer of just that size.
    pub fn read_dense_into<T: Scalar>(
        &self,
        stream: &Stream,
        bounds: BoundingBox,
        cells: &Buffer<T>,
    ) -> Result<()> {
        let boxes = Boxes::new(self.grids, bounds)?;
        let count = boxes.cells as usize;
        self.format.expect_output("dense values", cells, count)?;
        let cells = cells.slice_mut().cast();
        Ok(stream.launch_blocks(
            runs(count),
            ReadDense { field: self.reader(stream, count, cells)?, boxes, cells },
        )?)
    }
}
