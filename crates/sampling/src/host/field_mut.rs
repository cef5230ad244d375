//! Writing values.

use std::marker::PhantomData;

use broadleaf_algorithms::{Monitor, Subject, require};
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, Input, Scalar, SliceMut, Stream, Table};
use broadleaf_volume::{BoundingBox, Error, Grids, PointSource, Points, Result, Transform};

use super::sizes::runs;
use crate::Field;
use crate::access::{Format, Writer};
use crate::dense::{Boxes, WriteDense};
use crate::inject::Inject;
use crate::splat::{Missing, Splat};

/// Waits, and allocates `channels` zeros for each live voxel, for a [`FieldMut`] to fill.
pub fn zero_channels<T: Scalar>(stream: &Stream, grids: &Grids, channels: usize) -> Result<Buffer<T>> {
    Ok(Buffer::zeros(
        stream,
        Format::new(T::TYPE, channels)?.numbers_in(grids.live(stream)?.voxels as usize),
    )?)
}

/// The values of a volume or a batch, to write. Every write can be captured in a graph, and none changes the
/// topology.
#[derive(Clone)]
pub struct FieldMut<'a> {
    grids: &'a Grids,
    format: Format,
    /// `None` where the values are in the grids.
    bytes: Option<Buffer<u8>>,
    clears: bool,
    missing: Missing,
}

impl<'a> FieldMut<'a> {
    /// The values that valued grids store in their leaves.
    pub fn stored(grids: &'a Grids) -> Result<Self> {
        Ok(Self {
            grids,
            format: Format::stored_in(grids)?,
            bytes: None,
            clears: false,
            missing: Missing::Refuse,
        })
    }

    /// A buffer with `channels` numbers for each voxel index.
    ///
    /// For rebuildable grids it may have spare rows. In a capture there must be a row for each voxel of the capacity.
    pub fn channels<T: Scalar>(grids: &'a Grids, numbers: &Buffer<T>, channels: usize) -> Result<Self> {
        let (format, len) = (Format::new(T::TYPE, channels)?, numbers.len());
        require!(len.is_multiple_of(channels), "{len} numbers do not make rows of {channels} channels");
        Ok(Self { grids, format, bytes: Some(numbers.cast()?), clears: false, missing: Missing::Refuse })
    }

    /// Makes each write begin by zeroing the whole buffer, so that a replay starts afresh. For channels only.
    pub fn cleared(self) -> Result<Self> {
        require!(self.bytes.is_some(), "only channels can be cleared; a rebuild resets the values in a grid");
        Ok(Self { clears: true, ..self })
    }

    /// Says what a [`splat`](Self::splat) does with the weight of voxels that are not in the grid.
    pub fn missing(self, missing: Missing) -> Self {
        Self { missing, ..self }
    }

    /// Call it after all checks, so that a refused write clears nothing.
    fn begin(&self, stream: &Stream) -> Result<()> {
        Ok(self.bytes.as_ref().filter(|_| self.clears).map_or(Ok(()), |bytes| bytes.clear(stream))?)
    }

    /// A kernel's view, for about `searches` look-ups of a voxel.
    fn writer(&self, stream: &Stream, searches: usize) -> Result<Writer<'_>> {
        let rows = self.bytes.as_ref().map_or(0, |bytes| bytes.len() / self.format.offset(1, 0));
        if self.bytes.is_some() {
            self.grids.expect_voxel_rows(stream, "target's channels", rows)?;
        }
        let grids = self.grids.members_for(stream, searches)?;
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
    ///
    /// Unless what is [`missing`](Self::missing) is to be dropped, a direct call waits, and fails before it adds anything
    /// if weight would be lost. In a graph the rest is added, and the loss shows in the status of the grids.
    pub fn splat<'p>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'p>>,
        values: impl Into<Input<'p>>,
    ) -> Result<()> {
        let (points, values) = (points.into(), values.into());
        let count = points.rows()?;
        self.format.expect_floats("splatting")?;
        self.format.expect_input(&values.table()?, count)?;
        let (points, values) = (self.grids.resolve(stream, &points)?, values.resolve(stream)?);
        let field = self.writer(stream, 8 * count)?;
        if self.missing != Missing::Drop {
            if stream.is_capturing()? {
                self.grids.monitor().defer()
            } else {
                self.try_splat(stream, field, points)?
            }
        }
        self.begin(stream)?;
        self.launch_splat(stream, field, points, values, SliceMut::empty())
    }

    fn launch_splat(
        &self,
        stream: &Stream,
        field: Writer<'_>,
        points: PointSource<'_>,
        values: Table<'_>,
        weights: SliceMut<'_, f64>,
    ) -> Result<()> {
        let (runs, missing) = (runs(points.positions.rows() as usize), self.missing);
        let channels = Divisor::new(self.format.channels);
        // Eight channels fill a sector by themselves.
        let by_corner = stream.device().is_cuda() && self.format.channels < 8;
        macro_rules! splat {
            ($R:ty, $is_stored:literal, $is_plain:literal) => {{
                let precision = PhantomData::<$R>;
                let kernel = Splat::<_, $is_stored, $is_plain> {
                    field,
                    points,
                    values,
                    weights,
                    missing,
                    channels,
                    by_corner,
                    precision,
                };
                stream.launch_blocks(runs, kernel)
            }};
        }
        Ok(by_kind!(splat, self.format.scalar, field.is_stored, points)?)
    }

    /// The work items of a kernel that goes through its voxels.
    fn voxel_runs(&self) -> usize {
        runs(self.grids.capacity().voxels as usize)
    }

    /// Waits, and fails if a splat of these points would lose weight.
    fn try_splat(&self, stream: &Stream, field: Writer<'_>, points: PointSource<'_>) -> Result<()> {
        self.grids.check(stream)?;
        let own = Monitor::new(
            stream,
            Subject {
                item: "point",
                fault: "has weight on voxels that are not in the grid, or is not finite",
            },
        )?;
        let field = Writer { grids: field.grids.reporting_to(own.reporter()), ..field };
        self.launch_splat(stream, field, points, Table::absent(), SliceMut::empty())?;
        let Err(cause) = own.refuse_losses(stream) else { return Ok(()) };
        // Summing the weights is slow, so only an error pays for it.
        let weights = Buffer::zeros(stream, 2)?;
        self.launch_splat(stream, field, points, Table::absent(), weights.slice_mut())?;
        let [all, lost] = weights.cast::<[f64; 2]>()?.get(stream, 0)?;
        if lost == 0.0 {
            return Err(cause.into());
        }
        Err(Error::Invalid(format!(
            "the splat would lose {:.1}% of the weight: {cause}. Build the grid with nearest_eight=True, or choose \
             missing=\"share\" to give a point's weight to the voxels that it has, or missing=\"drop\" to lose it",
            100.0 * lost / all
        )))
    }

    /// Copies, member by member, the value of each voxel that `source` has too, and leaves the others alone.
    ///
    /// The transforms must agree. A valued source has the voxels of its leaves, of a level set's inside
    /// and of its active tiles. The two must not share the memory of their channels.
    pub fn inject_from(&self, stream: &Stream, source: &Field<'_>) -> Result<()> {
        Transform::expect_alike(
            "the source and the target",
            source.grids.transforms(),
            self.grids.transforms(),
        )?;
        require!(
            source.format == self.format,
            "the source's values are {}, and the target's are {}",
            source.format,
            self.format
        );
        let target = self.writer(stream, 0)?;
        // The target's voxels come in order, so the source's descents are few.
        let source = source.reader(stream, 0, target.bytes)?;
        self.begin(stream)?;
        Ok(stream.launch_blocks(self.voxel_runs(), Inject { source, target })?)
    }

    /// Sets the voxels in a box from `values`, whose rows are in the order member, x, y, z, and leaves the others
    /// alone. Floats take numbers of any type, and integers only their own.
    pub fn write_dense<'v>(
        &self,
        stream: &Stream,
        bounds: BoundingBox,
        values: impl Into<Input<'v>>,
    ) -> Result<()> {
        let (boxes, values) = (Boxes::new(self.grids, bounds)?, values.into());
        self.format.expect_input(&values.table()?, boxes.cells as usize)?;
        let (cells, field) = (values.resolve(stream)?, self.writer(stream, 0)?);
        self.begin(stream)?;
        Ok(stream.launch_blocks(self.voxel_runs(), WriteDense { field, boxes, cells })?)
    }
}
