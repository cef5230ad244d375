//! Volumes and batches.

mod channels;
mod convert;
mod operation;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use broadleaf::device::ScalarType;
use broadleaf::volume::{BoundingBox, Coord, Grids, Metadatum, VolumeBatch};
use pyo3::prelude::*;

use crate::error::{Result, invalid, work};
use crate::records::{Named, Points, named};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::{View, optional, type_code};
use convert::*;
pub use convert::{BuildOptions, Capacity, RebuildOptions, named_volume_status};
pub use operation::Operation;

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Volume(Shared<Either>);

enum Either {
    Single(broadleaf::Volume),
    Batch(VolumeBatch),
}

impl Deref for Either {
    type Target = Grids;

    fn deref(&self) -> &Grids {
        match self {
            Self::Single(volume) => volume,
            Self::Batch(batch) => batch,
        }
    }
}

impl DerefMut for Either {
    fn deref_mut(&mut self) -> &mut Grids {
        match self {
            Self::Single(volume) => volume,
            Self::Batch(batch) => batch,
        }
    }
}

impl Either {
    fn single(&self) -> Result<&broadleaf::Volume> {
        if let Self::Single(volume) = self {
            Ok(volume)
        } else {
            Err(invalid("this needs a Volume, and not a batch"))
        }
    }

    fn batch(&self) -> Result<&VolumeBatch> {
        if let Self::Batch(batch) = self { Ok(batch) } else { Err(invalid("this needs a VolumeBatch")) }
    }
}

impl From<broadleaf::Volume> for Volume {
    fn from(volume: broadleaf::Volume) -> Self {
        Self(Shared::new(Either::Single(volume)))
    }
}

impl From<VolumeBatch> for Volume {
    fn from(batch: VolumeBatch) -> Self {
        Self(Shared::new(Either::Batch(batch)))
    }
}

impl Volume {
    /// A handle on the same memory, so that no call needs two locks at once.
    pub fn grids(&self) -> Result<Grids> {
        Ok(self.0.lock()?.snapshot())
    }

    /// Runs `body` while no other thread's rebuild or replay can leave the grids half written.
    pub fn query<T>(&self, body: impl FnOnce(&Grids) -> Result<T>) -> Result<T> {
        let grids = self.0.lock()?;
        let _alone = grids.monitor().memory().exclusively();
        body(&grids)
    }

    /// Runs `body` on the grids, under their lock.
    pub fn change<T>(&self, body: impl FnOnce(&mut Grids) -> Result<T>) -> Result<T> {
        body(&mut **self.0.lock()?)
    }

    /// Runs `body` on a single volume, under its lock.
    pub fn with_single<T>(&self, body: impl FnOnce(&mut broadleaf::Volume) -> Result<T>) -> Result<T> {
        match &mut *self.0.lock()? {
            Either::Single(volume) => body(volume),
            Either::Batch(_) => Err(invalid("this needs a Volume, and not a batch")),
        }
    }
}

fn snapshots(volumes: &[Py<Volume>]) -> Result<Vec<Grids>> {
    volumes.iter().map(|volume| volume.get().grids()).collect()
}

#[pymethods]
impl Volume {
    #[staticmethod]
    fn from_points(py: Python<'_>, stream: &Stream, points: &Points, options: &BuildOptions) -> Result<Self> {
        work(py, || {
            let (points, settings) = (points.on(stream)?, options.build()?);
            Ok(match options.transforms() {
                Some(transforms) => {
                    VolumeBatch::from_points(&stream.0, points, &transforms, &settings)?.into()
                }
                None => broadleaf::Volume::from_points(&stream.0, points, &settings)?.into(),
            })
        })
    }

    #[staticmethod]
    fn from_box(
        py: Python<'_>,
        stream: &Stream,
        min: Coord,
        max: Coord,
        mask: Option<&View>,
        options: &BuildOptions,
    ) -> Result<Self> {
        work(py, || {
            let (bounds, mask, settings) =
                (BoundingBox { min, max }, optional(mask, &stream.0)?, options.build()?);
            Ok(match options.transforms() {
                Some(transforms) => {
                    VolumeBatch::from_mask(&stream.0, bounds, mask, &transforms, &settings)?.into()
                }
                None => broadleaf::Volume::from_mask(&stream.0, bounds, mask, &settings)?.into(),
            })
        })
    }

    #[staticmethod]
    fn concatenate(py: Python<'_>, stream: &Stream, parts: Vec<Py<Self>>) -> Result<Self> {
        work(py, || {
            Ok(VolumeBatch::concatenate(&stream.0, &snapshots(&parts)?.iter().collect::<Vec<_>>())?.into())
        })
    }

    fn select(&self, py: Python<'_>, stream: &Stream, members: Vec<usize>) -> Result<Self> {
        work(py, || Ok(self.0.lock()?.batch()?.select(&stream.0, &members)?.into()))
    }

    fn member(&self, py: Python<'_>, stream: &Stream, member: usize) -> Result<Self> {
        work(py, || Ok(self.0.lock()?.batch()?.member(&stream.0, member)?.into()))
    }

    fn apply(
        &self,
        py: Python<'_>,
        stream: &Stream,
        operation: &Operation,
        other: Option<&Self>,
    ) -> Result<Self> {
        work(py, || {
            let other = other.map(Self::grids).transpose()?;
            let operation = operation.on(stream, other.as_ref())?;
            Ok(match &*self.0.lock()? {
                Either::Single(volume) => volume.apply(&stream.0, &operation)?.into(),
                Either::Batch(batch) => batch.apply(&stream.0, &operation)?.into(),
            })
        })
    }

    fn rebuild_from(
        &self,
        py: Python<'_>,
        stream: &Stream,
        source: &Self,
        operation: &Operation,
        other: Option<&Self>,
    ) -> Result<()> {
        work(py, || {
            let (source, other) = (source.grids()?, other.map(Self::grids).transpose()?);
            let operation = operation.on(stream, other.as_ref())?;
            Ok(self.0.lock()?.rebuild_from(&stream.0, &source, &operation, &Default::default()).map(drop)?)
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, stream: &Stream, bytes: &[u8], max_bytes: Option<u64>) -> Result<Self> {
        work(py, || {
            Ok(Self::from(match max_bytes {
                Some(_) => {
                    broadleaf::Volume::from_bytes_with(&stream.0, bytes, &load_options(None, max_bytes))?
                }
                None => broadleaf::Volume::from_bytes(&stream.0, bytes)?,
            }))
        })
    }

    #[staticmethod]
    fn load(
        py: Python<'_>,
        stream: &Stream,
        path: PathBuf,
        name: Option<String>,
        max_bytes: Option<u64>,
    ) -> Result<Self> {
        work(py, || Ok(broadleaf::Volume::load_one(&stream.0, path, &load_options(name, max_bytes))?.into()))
    }

    #[staticmethod]
    fn load_batch(py: Python<'_>, stream: &Stream, path: PathBuf, max_bytes: Option<u64>) -> Result<Self> {
        work(py, || Ok(VolumeBatch::load_with(&stream.0, path, &load_options(None, max_bytes))?.into()))
    }

    #[staticmethod]
    fn load_all(py: Python<'_>, stream: &Stream, path: PathBuf, max_bytes: Option<u64>) -> Result<Vec<Self>> {
        work(py, || {
            let volumes = broadleaf::Volume::load_with(&stream.0, path, &load_options(None, max_bytes))?;
            Ok(volumes.into_iter().map(Self::from).collect())
        })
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
            Ok(broadleaf::Volume::save_all(
                &stream.0,
                &snapshots(&volumes)?.iter().collect::<Vec<_>>(),
                path,
                codec.parse()?,
            )?)
        })
    }

    fn member_bytes(&self, py: Python<'_>, stream: &Stream) -> Result<Vec<Vec<u8>>> {
        work(py, || self.query(|grids| Ok(grids.member_bytes(&stream.0)?)))
    }

    fn channel_names(&self, py: Python<'_>) -> Result<Vec<String>> {
        work(py, || Ok(self.0.lock()?.channels().iter().map(|channel| channel.name().into()).collect()))
    }

    fn channel(&self, py: Python<'_>, name: &str, background: bool) -> Result<View> {
        work(py, || channels::part_of(self.0.lock()?.channel(name)?, background))
    }

    fn set_channel(
        &self,
        py: Python<'_>,
        stream: &Stream,
        name: String,
        rows: &View,
        background: &View,
    ) -> Result<()> {
        work(py, || {
            Ok(self.0.lock()?.set_channel(&stream.0, channels::channel_of(name, rows, background)?)?)
        })
    }

    fn remove_channel(&self, py: Python<'_>, name: &str) -> Result<()> {
        work(py, || Ok(self.0.lock()?.remove_channel(name).map(drop)?))
    }

    fn blind_data(&self, py: Python<'_>) -> Result<BTreeMap<String, Vec<u8>>> {
        work(py, || {
            Ok(self
                .0
                .lock()?
                .single()?
                .blind_data()
                .iter()
                .map(|data| (data.name().into(), data.bytes().into()))
                .collect())
        })
    }

    fn classes(&self, py: Python<'_>) -> Result<Vec<&'static str>> {
        work(py, || Ok(self.0.lock()?.classes().into_iter().map(|class| class.name()).collect()))
    }

    /// For each member, each entry's type and bytes.
    fn metadata<'py>(&self, py: Python<'py>) -> Result<Vec<BTreeMap<String, Named<'py>>>> {
        let entry = |(key, value): (String, Metadatum)| Ok((key, named!(py, value.{type_name, bytes})));
        let members = work(py, || Ok(self.0.lock()?.metadata().to_vec()))?;
        members.into_iter().map(|metadata| metadata.into_iter().map(entry).collect()).collect()
    }

    /// Without a type it removes the entry.
    fn set_metadata(
        &self,
        py: Python<'_>,
        key: &str,
        type_name: Option<String>,
        bytes: Vec<u8>,
    ) -> Result<()> {
        work(py, || {
            Ok(self.0.lock()?.set_metadata(key, type_name.map(|type_name| Metadatum { type_name, bytes }))?)
        })
    }

    fn update_statistics(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || self.query(|grids| Ok(grids.update_statistics(&stream.0)?)))
    }

    /// For each member, the bytes of two values.
    fn value_ranges(&self, py: Python<'_>, stream: &Stream) -> Result<Vec<Option<Vec<u8>>>> {
        work(py, || {
            self.query(|grids| {
            with_value_type!(grids.grid_type(), T => Ok(grids.value_ranges::<T>(&stream.0)?.iter().map(|range| range.as_ref().map(|range| bytemuck::bytes_of(range).to_vec())).collect()))
        })
        })
    }

    fn active(&self, py: Python<'_>, stream: &Stream, out: &View) -> Result<()> {
        work(py, || self.query(|grids| Ok(grids.active_into(&stream.0, &out.buffer()?)?)))
    }

    fn set_active(&self, py: Python<'_>, stream: &Stream, mask: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.set_active(&stream.0, mask.input(&stream.0)?)?))
    }

    fn stored_type(&self, py: Python<'_>) -> Result<&'static str> {
        work(py, || Ok(self.0.lock()?.single()?.stored_type()))
    }

    /// The type code and the number of components are for a valued grid.
    fn identity<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let (members, grid_type) =
            work(py, || self.0.lock().map(|grids| (grids.member_count(), grids.grid_type())))?;
        let (code, components) =
            grid_type.components().map(|(scalar, count)| (type_code(scalar), count)).unzip();
        Ok(
            named!(py, ; members = members, grid_type = grid_type.name(), code = code, components = components),
        )
    }

    fn names(&self, py: Python<'_>) -> Result<Vec<String>> {
        work(py, || Ok(self.0.lock()?.names().into()))
    }

    fn transforms(&self, py: Python<'_>) -> Result<Vec<Transform>> {
        work(py, || Ok(self.0.lock()?.transforms().iter().copied().map(Transform).collect()))
    }

    fn offsets(&self, py: Python<'_>, stream: &Stream) -> Result<View> {
        work(py, || View::of_vec(self.0.lock()?.offsets(&stream.0)?, ScalarType::I32))
    }

    fn background(&self, py: Python<'_>) -> Result<Vec<u8>> {
        work(py, || {
            let volume = self.0.lock()?;
            with_value_type!(volume.grid_type(), T => Ok(bytemuck::bytes_of(&volume.background::<T>()?).to_vec()))
        })
    }

    fn room<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let (is_rebuildable, capacity, fixed) = work(py, || {
            self.0.lock().map(|grids| (grids.is_rebuildable(), grids.capacity(), grids.fixed_levels()))
        })?;
        Ok(
            named!(py, ; is_rebuildable = is_rebuildable, capacity = named_counts(py, capacity)?, fixed = fixed.bits()),
        )
    }

    fn grid(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of(self.0.lock()?.grid(), ScalarType::U8))
    }

    fn rebuild<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        points: &Points,
        options: &RebuildOptions,
    ) -> Result<Named<'py>> {
        named_rebuilt(
            py,
            work(py, || {
                Ok(self.0.lock()?.rebuild_with(&stream.0, points.on(stream)?, &options.options()?)?)
            })?,
        )
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, room: &Capacity) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, room.capacity())?))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_volume_status(py, work(py, || Ok(self.0.lock()?.status(&stream.0)?))?)
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn counts<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_counts(py, work(py, || Ok(self.0.lock()?.counts(&stream.0)?))?)
    }

    fn active_voxel_count(&self, py: Python<'_>, stream: &Stream) -> Result<u64> {
        work(py, || Ok(self.0.lock()?.single()?.active_voxel_count(&stream.0)?))
    }

    fn bounding_box<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Option<Named<'py>>> {
        let bounds = work(py, || Ok(self.0.lock()?.single()?.bounding_box(&stream.0)?))?;
        bounds.map(|bounds| Ok(named!(py, bounds.{min, max}))).transpose()
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.validate(&stream.0)?))
    }

    fn coords(&self, py: Python<'_>, stream: &Stream, of_leaves: bool) -> Result<View> {
        let list = if of_leaves { Grids::leaves } else { Grids::voxels };
        work(py, || self.query(|grids| View::of(&list(grids, &stream.0)?, ScalarType::I32)))
    }

    fn coords_into(&self, py: Python<'_>, stream: &Stream, of_leaves: bool, out: &View) -> Result<()> {
        let list = if of_leaves { Grids::leaves_into } else { Grids::voxels_into };
        work(py, || self.query(|grids| Ok(list(grids, &stream.0, &out.buffer()?)?)))
    }

    fn can_change(&self, py: Python<'_>) -> Result<bool> {
        work(py, || self.query(|grids| Ok(grids.is_rebuildable() || grids.follows_a_batch())))
    }

    fn voxel_capacity(&self, py: Python<'_>) -> Result<u32> {
        work(py, || Ok(self.0.lock()?.capacity().voxels))
    }

    fn voxel_members(&self, py: Python<'_>, stream: &Stream, out: &View) -> Result<()> {
        work(py, || self.query(|grids| Ok(grids.voxel_members_into(&stream.0, &out.buffer()?)?)))
    }

    fn index_of(&self, py: Python<'_>, stream: &Stream, points: &Points, out: &View) -> Result<()> {
        work(py, || {
            self.query(|grids| Ok(grids.index_of_into(&stream.0, points.on(stream)?, &out.buffer()?)?))
        })
    }

    fn lookup(&self, py: Python<'_>, stream: &Stream, points: &Points, out: &View) -> Result<()> {
        work(py, || {
            self.query(|grids| {
with_value_type!(grids.grid_type(), T => Ok(grids.lookup_into::<T>(&stream.0, points.on(stream)?, &out.buffer()?)?))
})
        })
    }

    fn store(&self, py: Python<'_>, stream: &Stream, points: &Points, values: &View) -> Result<()> {
        work(py, || {
            self.query(|grids| Ok(grids.store(&stream.0, points.on(stream)?, values.input(&stream.0)?)?))
        })
    }

    fn convert(
        &self,
        py: Python<'_>,
        stream: &Stream,
        source: &Points,
        out: &View,
        to_world: bool,
    ) -> Result<()> {
        work(py, || {
            let (volume, stream, from) = (self.0.lock()?, &stream.0, source.on(stream)?);
            Ok(match (to_world, out.scalar) {
                (true, ScalarType::F32) => volume.index_to_world_into::<f32>(stream, from, &out.buffer()?),
                (true, _) => volume.index_to_world_into::<f64>(stream, from, &out.buffer()?),
                (false, ScalarType::F32) => volume.world_to_index_into::<f32>(stream, from, &out.buffer()?),
                (false, _) => volume.world_to_index_into::<f64>(stream, from, &out.buffer()?),
            }?)
        })
    }
}
