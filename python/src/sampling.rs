//! The values of volumes: sampling, splatting, copying and neighbour tables.

use broadleaf::Buffer;
use broadleaf::device::{Input, ScalarType::*, Slice, Table};
use broadleaf::sampling::{self, FieldMut, Interpolation, Missing};
use broadleaf::volume::{BoundingBox, Coord, Grids};
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::Points;
use crate::records::chosen;
use crate::stream::Stream;
use crate::view::{View, with_type};
use crate::volume::Volume;

/// Evaluates `$body` with `$T` as the view's type of number. Booleans are bytes.
macro_rules! with_number_type {
    ($view:expr, $T:ident => $body:expr) => {
        with_type!($view.scalar, [I8 => i8, I16 => i16, U16 => u16, I32 => i32, U32 => u32, I64 => i64, U64 => u64,
            F32 => f32, F64 => f64, _ => u8], $T => $body)
    };
}

/// A contiguous array of any shape, as rows of `columns` numbers.
fn rows_of<'a>(view: &'a View, columns: usize, stream: &broadleaf::Stream) -> Result<Input<'a>> {
    let (memory, size) = (&view.memory, view.scalar.size());
    let bytes = if memory.is_empty() { Slice::empty() } else { view.bytes(stream) };
    let shape = [memory.len() / (size * columns.max(1)), columns];
    Ok(Table::strided(bytes, view.scalar, 0, shape, [(size * columns) as isize, size as isize])?.into())
}

fn overlap(a: &Buffer<u8>, b: &Buffer<u8>) -> bool {
    a.address().max(b.address()) < (a.address() + a.len()).min(b.address() + b.len())
}

/// A volume or batch with channels or, without them, its own values.
#[pyclass(frozen, module = "broadleaf._core")]
pub struct Field {
    volume: Py<Volume>,
    channels: Option<Py<View>>,
    clear: bool,
}

impl Field {
    fn reading<'a>(&'a self, grids: &'a Grids, stream: &Stream) -> Result<sampling::Field<'a>> {
        Ok(match &self.channels {
            Some(channels) => sampling::Field::channels(grids, channels.get().input(stream)?),
            None => sampling::Field::stored(grids),
        }?)
    }

    fn writing<'a>(&self, grids: &'a Grids) -> Result<FieldMut<'a>> {
        let field = match self.channels.as_ref().map(Py::get) {
            Some(view) => {
                let channels = view.shape.get(1).copied().unwrap_or(1);
                with_number_type!(view, T => FieldMut::channels::<T>(grids, &view.buffer()?, channels))
            }
            None => FieldMut::stored(grids),
        }?;
        Ok(if self.clear { field.cleared()? } else { field })
    }

    /// Threads would read what others had already overwritten.
    fn expect_apart(&self, other: &View) -> Result<()> {
        match &self.channels {
            Some(channels) if overlap(&channels.get().memory, &other.memory) => {
                Err(invalid("out must not share memory with the values that are read"))
            }
            _ => Ok(()),
        }
    }
}

#[pymethods]
impl Field {
    #[new]
    fn new(volume: Py<Volume>, channels: Option<Py<View>>, clear: bool) -> Self {
        Self { volume, channels, clear }
    }

    fn sample(&self, stream: &Stream, points: &Points, nearest: bool, out: &View) -> Result<()> {
        let how = if nearest { Interpolation::Nearest } else { Interpolation::Trilinear };
        self.volume.get().read(|grids| {
            self.expect_apart(out)?;
            let (field, points) = (self.reading(grids, stream)?, points.on(stream)?);
            Ok(with_number_type!(out, T => field.sample_into::<T>(stream, points, how, &out.buffer()?))?)
        })
    }

    fn sample_with_gradients(
        &self,
        stream: &Stream,
        points: &Points,
        out: &View,
        gradients: &View,
    ) -> Result<()> {
        self.volume.get().read(|grids| {
            self.expect_apart(out).and(self.expect_apart(gradients))?;
            let (field, points) = (self.reading(grids, stream)?, points.on(stream)?);
            Ok(with_number_type!(out, T => {
                field.sample_with_gradients_into::<T>(stream, points, &out.buffer()?, &gradients.buffer()?)
            })?)
        })
    }

    fn read_dense(&self, stream: &Stream, min: Coord, max: Coord, out: &View) -> Result<()> {
        self.volume.get().read(|grids| {
            self.expect_apart(out)?;
            let (field, bounds) = (self.reading(grids, stream)?, BoundingBox { min, max });
            Ok(with_number_type!(out, T => field.read_dense_into::<T>(stream, bounds, &out.buffer()?))?)
        })
    }

    fn splat(&self, stream: &Stream, points: &Points, values: &View, missing: Option<&str>) -> Result<()> {
        let choices = [("share", Missing::Share), ("drop", Missing::Drop)];
        let missing = missing.map_or(Ok(Missing::Refuse), |name| chosen(name, &choices))?;
        self.volume.get().read(|grids| {
            self.expect_apart(values)?;
            Ok(self.writing(grids)?.missing(missing).splat(
                stream,
                points.on(stream)?,
                values.input(stream)?,
            )?)
        })
    }

    fn inject_from(&self, stream: &Stream, source: &Self) -> Result<()> {
        detached(|| {
            source.channels.iter().try_for_each(|channels| self.expect_apart(channels.get()))?;
            let (ours, theirs) = (self.volume.get().grids()?, source.volume.get().grids()?);
            let _alone = ours.monitor().memory().exclusively_with(theirs.monitor().memory());
            Ok(self.writing(&ours)?.inject_from(stream, &source.reading(&theirs, stream)?)?)
        })
    }

    /// The package has checked that `values` is contiguous.
    fn write_dense(
        &self,
        stream: &Stream,
        min: Coord,
        max: Coord,
        values: &View,
        channels: usize,
    ) -> Result<()> {
        self.volume.get().read(|grids| {
            self.expect_apart(values)?;
            let rows = rows_of(values, channels, stream)?;
            Ok(self.writing(grids)?.write_dense(stream, BoundingBox { min, max }, rows)?)
        })
    }

    fn neighbors(
        &self,
        stream: &Stream,
        points: Option<&Points>,
        min: i32,
        max: i32,
        out: &View,
    ) -> Result<()> {
        self.volume.get().read(|grids| {
            let out = out.buffer()?;
            Ok(match points {
                Some(points) => {
                    sampling::neighbors_of_into(stream, grids, points.on(stream)?, min..=max, &out)
                }
                None => sampling::neighbors_into(stream, grids, min..=max, &out),
            }?)
        })
    }
}
