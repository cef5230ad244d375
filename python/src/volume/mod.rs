//! Volumes.

mod convert;

use std::path::PathBuf;

use broadleaf::device::ScalarType;
use broadleaf::volume::{BoundingBox, Coord, RebuildOptions};
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::{View, type_code};
use convert::*;

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Volume(pub Shared<broadleaf::Volume>);

impl From<broadleaf::Volume> for Volume {
    fn from(volume: broadleaf::Volume) -> Self {
        Self(Shared::new(volume))
    }
}

/// Name, grid type, transform, and for a valued grid its type code and components.
type Identity = (String, &'static str, Transform, Option<(&'static str, u32)>);
/// Status, whether it grew, point indices and carry map.
type Rebuilt = (Option<StatusTuple>, bool, Option<View>, Option<View>);

#[pymethods]
impl Volume {
    #[staticmethod]
    fn from_points(py: Python<'_>, stream: &Stream, points: PointArrays, options: Options) -> Result<Self> {
        work(py, || {
            Ok(broadleaf::Volume::from_points(&stream.0, points.on(stream)?, &options.build()?)?.into())
        })
    }

    #[staticmethod]
    fn from_box(py: Python<'_>, stream: &Stream, min: Coord, max: Coord, options: Options) -> Result<Self> {
        work(py, || {
            Ok(broadleaf::Volume::from_box(&stream.0, BoundingBox { min, max }, &options.build()?)?.into())
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, stream: &Stream, bytes: &[u8]) -> Result<Self> {
        work(py, || Ok(broadleaf::Volume::from_bytes(&stream.0, bytes)?.into()))
    }

    #[staticmethod]
    fn load(py: Python<'_>, stream: &Stream, path: PathBuf, name: Option<&str>) -> Result<Self> {
        work(py, || match name {
            Some(name) => Ok(broadleaf::Volume::load_named(&stream.0, path, name)?.into()),
            None => Ok(broadleaf::Volume::load(&stream.0, path)?.into()),
        })
    }

    #[staticmethod]
    fn load_all(py: Python<'_>, stream: &Stream, path: PathBuf) -> Result<Vec<Self>> {
        work(py, || Ok(broadleaf::Volume::load_all(&stream.0, path)?.into_iter().map(Self::from).collect()))
    }

    #[staticmethod]
    fn save_all(
        py: Python<'_>,
        stream: &Stream,
        volumes: Vec<Py<Self>>,
        path: PathBuf,
        codec: &str,
    ) -> Result<()> {
        work(py, || {
            let guards = lock_all(volumes.iter().map(|volume| &volume.get().0))?;
            let listed: Vec<_> = volumes.iter().map(|volume| guards.of(&volume.get().0)).collect();
            Ok(broadleaf::Volume::save_all(&stream.0, &listed, path, codec_named(codec)?)?)
        })
    }

    fn to_bytes(&self, py: Python<'_>, stream: &Stream) -> Result<Vec<u8>> {
        work(py, || Ok(self.0.lock()?.to_bytes(&stream.0)?))
    }

    fn identity(&self, py: Python<'_>) -> Result<Identity> {
        work(py, || {
            let volume = self.0.lock()?;
            let (grid_type, transform) = (volume.grid_type(), Transform(*volume.transform()));
            let value = grid_type.components().map(|(scalar, count)| (type_code(scalar), count));
            Ok((volume.name().into(), grid_type.name(), transform, value))
        })
    }

    fn background(&self, py: Python<'_>) -> Result<Vec<u8>> {
        work(py, || {
            let volume = self.0.lock()?;
            with_value_type!(volume.grid_type(), T => Ok(bytemuck::bytes_of(&volume.background::<T>()?).to_vec()))
        })
    }

    /// Whether it is rebuildable, its capacity, and the flags of the fixed levels.
    fn room(&self, py: Python<'_>) -> Result<(bool, [u32; 4], u32)> {
        work(py, || {
            let volume = self.0.lock()?;
            Ok((volume.is_rebuildable(), bytemuck::cast(volume.capacity()), volume.fixed_levels().bits()))
        })
    }

    fn grid(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of(self.0.lock()?.grid(), ScalarType::U8))
    }

    fn rebuild(
        &self,
        py: Python<'_>,
        stream: &Stream,
        points: PointArrays,
        outputs: (Wanted, Wanted),
        keep_values: bool,
        wait: bool,
    ) -> Result<Rebuilt> {
        work(py, || {
            let mut options = RebuildOptions::new();
            if let Some(output) = outputs.0.output()? {
                options = options.point_indices(output);
            }
            if let Some(output) = outputs.1.output()? {
                options = options.carry_map(output);
            }
            options = if keep_values { options.keep_values() } else { options };
            options = if wait { options } else { options.without_waiting() };
            let rebuilt = self.0.lock()?.rebuild_with(&stream.0, points.on(stream)?, &options)?;
            let view =
                |indices: Option<_>| indices.map(|indices| View::of(&indices, ScalarType::I32)).transpose();
            Ok((
                rebuilt.status.map(status_tuple),
                rebuilt.grew,
                view(rebuilt.point_indices)?,
                view(rebuilt.carry_map)?,
            ))
        })
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, room: Room) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, room.capacity())?))
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<StatusTuple> {
        work(py, || Ok(status_tuple(self.0.lock()?.status(&stream.0)?)))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn counts(&self, py: Python<'_>, stream: &Stream) -> Result<[u32; 4]> {
        work(py, || Ok(bytemuck::cast(self.0.lock()?.counts(&stream.0)?)))
    }

    fn active_voxel_count(&self, py: Python<'_>, stream: &Stream) -> Result<u64> {
        work(py, || Ok(self.0.lock()?.active_voxel_count(&stream.0)?))
    }

    fn bounding_box(&self, py: Python<'_>, stream: &Stream) -> Result<Option<(Coord, Coord)>> {
        work(py, || Ok(self.0.lock()?.bounding_box(&stream.0)?.map(|bounds| (bounds.min, bounds.max))))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.validate(&stream.0)?))
    }

    fn coords(&self, py: Python<'_>, stream: &Stream, of_leaves: bool) -> Result<View> {
        let list = if of_leaves { broadleaf::Volume::leaves } else { broadleaf::Volume::voxels };
        work(py, || View::of(&list(&*self.0.lock()?, &stream.0)?, ScalarType::I32))
    }

    fn coords_into(&self, py: Python<'_>, stream: &Stream, of_leaves: bool, out: &View) -> Result<()> {
        let list = if of_leaves { broadleaf::Volume::leaves_into } else { broadleaf::Volume::voxels_into };
        work(py, || Ok(list(&*self.0.lock()?, &stream.0, &out.buffer()?)?))
    }

    fn index_of(&self, py: Python<'_>, stream: &Stream, points: PointArrays, out: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.index_of_into(&stream.0, points.on(stream)?, &out.buffer()?)?))
    }

    fn lookup(&self, py: Python<'_>, stream: &Stream, points: PointArrays, out: &View) -> Result<()> {
        work(py, || {
            let volume = self.0.lock()?;
            with_value_type!(volume.grid_type(), T => Ok(volume.lookup_into::<T>(&stream.0, points.on(stream)?, &out.buffer()?)?))
        })
    }

    fn store(&self, py: Python<'_>, stream: &Stream, points: PointArrays, values: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.store(&stream.0, points.on(stream)?, values.input(&stream.0)?)?))
    }

    fn convert(
        &self,
        py: Python<'_>,
        stream: &Stream,
        from: &View,
        out: &View,
        to_world: bool,
    ) -> Result<()> {
        work(py, || {
            let (volume, stream, from) = (self.0.lock()?, &stream.0, from.input(&stream.0)?);
            Ok(match (to_world, out.scalar) {
                (true, ScalarType::F32) => volume.index_to_world_into::<f32>(stream, from, &out.buffer()?),
                (true, _) => volume.index_to_world_into::<f64>(stream, from, &out.buffer()?),
                (false, ScalarType::F32) => volume.world_to_index_into::<f32>(stream, from, &out.buffer()?),
                (false, _) => volume.world_to_index_into::<f64>(stream, from, &out.buffer()?),
            }?)
        })
    }
}
