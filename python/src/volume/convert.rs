//! The tuples that stand for a volume's option and result structs.

use broadleaf::device::ScalarType;
use broadleaf::volume::{
    Capacity, Contents, GridType, LoadOptions, Output, Points, RebuildOptions, Status, VolumeOptions,
};
use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::{View, optional, type_code};

/// Evaluates `$body` with `$T` as the grid's type of value.
macro_rules! with_value_type {
    ($grid_type:expr, $T:ident => $body:expr) => {
        with_value_type!(@ $grid_type, $T, $body, I32 i32, U32 u32, I64 i64, F32 f32, F64 f64,
            Vec3f [f32; 3], Vec3d [f64; 3], Vec4f [f32; 4], Vec4d [f64; 4])
    };
    (@ $grid_type:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $grid_type {
            $(broadleaf::volume::GridType::$name => {
                type $T = $type;
                $body
            })*
            other => Err($crate::error::invalid(format!("the grid's type is {}, so it has no values", other.name()))),
        }
    };
}
pub(super) use with_value_type;

/// Positions, mask, count and offsets.
#[derive(FromPyObject)]
pub struct PointArrays(Py<View>, Option<Py<View>>, Option<Py<View>>, Option<Py<View>>);

impl PointArrays {
    pub fn on(&self, Stream(stream): &Stream) -> Result<Points<'_>> {
        let [mask, count, offsets] =
            [&self.1, &self.2, &self.3].map(|array| optional(array.as_ref().map(Py::get), stream));
        Ok(Points::new(self.0.get().input(stream)?).mask(mask?).count(count?).offsets(offsets?))
    }
}

/// What a point activates: whether its nearest eight voxels, or the faces of which it is a vertex.
#[derive(FromPyObject)]
pub struct Footprint(bool, Option<Py<View>>);

impl Footprint {
    pub fn of<'a>(&'a self, points: Points<'a>, Stream(stream): &Stream) -> Result<Points<'a>> {
        Ok(match self {
            Self(_, Some(faces)) => points.surface(faces.get().input(stream)?),
            Self(true, _) => points.nearest_eight(),
            _ => points,
        })
    }
}

/// The size given for each level, and whether those may grow.
#[derive(Clone, Copy, FromPyObject)]
pub struct Room([Option<u32>; 4], bool);

impl Room {
    pub fn capacity(self) -> Capacity {
        let setters = [Capacity::voxels, Capacity::leaves, Capacity::lower_nodes, Capacity::upper_nodes];
        let start = if self.1 { Capacity::new().growable() } else { Capacity::new() };
        setters
            .into_iter()
            .zip(self.0)
            .fold(start, |capacity, (set, size)| size.map_or(capacity, |size| set(capacity, size)))
    }
}

/// Transform, whether points activate tiles, the background's type code and bytes, capacity, name,
/// and for a batch the members' transforms.
#[derive(FromPyObject)]
pub struct Options(
    Py<Transform>,
    bool,
    Option<(String, Vec<u8>)>,
    Option<Room>,
    String,
    Option<Vec<Py<Transform>>>,
);

impl Options {
    pub fn members(&self) -> Option<Vec<broadleaf::Transform>> {
        self.5.as_ref().map(|transforms| transforms.iter().map(|transform| transform.get().0).collect())
    }

    pub fn build(&self) -> Result<VolumeOptions> {
        let Self(transform, tiles, background, room, name, _) = self;
        let contents = match background {
            Some((code, bytes)) => valued(code, bytes)?,
            None if *tiles => Contents::tiles(),
            None => Contents::voxels(),
        };
        let options = VolumeOptions::new(transform.get().0).contents(contents).name(name);
        Ok(room.iter().fold(options, |options, room| options.capacity(room.capacity())))
    }
}

fn valued(code: &str, bytes: &[u8]) -> Result<Contents> {
    use GridType::*;
    let matches =
        |(scalar, count)| type_code(scalar) == code && scalar.size() * count as usize == bytes.len();
    let grid_type = [I32, U32, I64, F32, F64, Vec3f, Vec3d, Vec4f, Vec4d]
        .into_iter()
        .find(|known| known.components().is_some_and(matches));
    let grid_type = grid_type.ok_or_else(|| {
        invalid("a background must be one int32, uint32 or int64, or 1, 3 or 4 of float32 or float64")
    })?;
    with_value_type!(grid_type, T => Ok(Contents::values(bytemuck::pod_read_unaligned::<T>(bytes))))
}

/// An optional result of a rebuild.
#[derive(FromPyObject)]
pub enum Wanted {
    New(bool),
    Into(Py<View>),
}

impl Wanted {
    fn output(&self) -> Result<Option<Output>> {
        Ok(match self {
            Self::New(wanted) => wanted.then_some(Output::New),
            Self::Into(view) => Some(Output::Into(view.get().buffer()?)),
        })
    }
}

/// A rebuild's point indices and carry map, whether it keeps values, and whether it waits.
#[derive(FromPyObject)]
pub struct Extras(Wanted, Wanted, bool, bool);

impl Extras {
    pub fn options(&self) -> Result<RebuildOptions> {
        let mut options =
            self.0.output()?.into_iter().fold(RebuildOptions::new(), RebuildOptions::point_indices);
        options = self.1.output()?.into_iter().fold(options, RebuildOptions::carry_map);
        options = if self.2 { options.keep_values() } else { options };
        Ok(if self.3 { options } else { options.without_waiting() })
    }
}

/// Status, whether it grew, point indices and carry map.
pub type Rebuilt = (Option<StatusTuple>, bool, Option<View>, Option<View>);

pub fn rebuilt_tuple(rebuilt: broadleaf::volume::Rebuilt) -> Result<Rebuilt> {
    let view = |indices: Option<_>| indices.map(|indices| View::of(&indices, ScalarType::I32)).transpose();
    Ok((
        rebuilt.status.map(status_tuple),
        rebuilt.grew,
        view(rebuilt.point_indices)?,
        view(rebuilt.carry_map)?,
    ))
}

pub type StatusTuple = (u32, u32, [u32; 4], [u32; 4], u32);

pub fn status_tuple(Status { flags, sticky, needed, peak, skipped, .. }: Status) -> StatusTuple {
    (flags.bits(), sticky.bits(), bytemuck::cast(needed), bytemuck::cast(peak), skipped)
}

pub fn load_options(name: Option<String>, max_bytes: Option<u64>) -> LoadOptions {
    max_bytes
        .into_iter()
        .fold(name.into_iter().fold(LoadOptions::new(), LoadOptions::name), LoadOptions::max_bytes)
}
