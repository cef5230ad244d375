//! Volumes and batches.

mod channels;
mod convert;
mod operation;

use std::collections::BTreeMap;
use std::path::PathBuf;

use broadleaf::device::ScalarType;
use broadleaf::volume::{BlindData, BoundingBox, Coord, Grids, Metadatum, VolumeBatch};
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::Points;
use crate::records::{Named, named};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::{View, optional, type_code};
use convert::*;
pub use convert::{BuildOptions, Capacity, RebuildOptions, named_volume_status};
pub use operation::Operation;

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Volume(Shared<Either>);

#[derive(derive_more::Deref, derive_more::DerefMut)]
#[deref(forward)]
#[deref_mut(forward)]
enum Either {
    Single(broadleaf::Volume),
    Batch(VolumeBatch),
}

impl Either {
    fn single(&mut self) -> Result<&mut broadleaf::Volume> {
        match self {
            Self::Single(volume) => Ok(volume),
            Self::Batch(_) => Err(invalid("this needs a Volume, and not a batch")),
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
        body(self.0.lock()?.single()?)
    }

    /// [`grids`](Self::grids) for a single volume.
    pub fn share(&self) -> Result<broadleaf::Volume> {
        self.with_single(|volume| Ok(volume.share()))
    }

    /// A [`query`](Self::query) that is the whole of a call.
    pub fn read<T: Send>(&self, body: impl FnOnce(&Grids) -> Result<T> + Send) -> Result<T> {
        detached(|| self.query(body))
    }

    /// A call that needs only the lock.
    fn with<T: Send>(&self, body: impl FnOnce(&mut Either) -> Result<T> + Send) -> Result<T> {
        detached(|| body(&mut *self.0.lock()?))
    }
}

fn snapshots(volumes: &[Py<Volume>]) -> Result<Vec<Grids>> {
    volumes.iter().map(|volume| volume.get().grids()).collect()
}

#[pymethods]
impl Volume {
    #[staticmethod]
    fn from_points(stream: &Stream, points: &Points, options: &BuildOptions) -> Result<Self> {
        detached(|| {
            let (points, settings) = (points.on(stream)?, options.build()?);
            Ok(match options.transforms() {
                Some(transforms) => VolumeBatch::from_points(stream, points, &transforms, &settings)?.into(),
                None => broadleaf::Volume::from_points(stream, points, &settings)?.into(),
            })
        })
    }

    #[staticmethod]
    fn from_box(
        stream: &Stream,
        min: Coord,
        max: Coord,
        mask: Option<&View>,
        options: &BuildOptions,
    ) -> Result<Self> {
        detached(|| {
            let (bounds, mask, settings) =
                (BoundingBox { min, max }, optional(mask, stream)?, options.build()?);
            Ok(match options.transforms() {
                Some(transforms) => {
                    VolumeBatch::from_mask(stream, bounds, mask, &transforms, &settings)?.into()
                }
                None => broadleaf::Volume::from_mask(stream, bounds, mask, &settings)?.into(),
            })
        })
    }

    #[staticmethod]
    fn concatenate(stream: &Stream, parts: Vec<Py<Self>>) -> Result<Self> {
        detached(|| Ok(VolumeBatch::concatenate(stream, &Vec::from_iter(&snapshots(&parts)?))?.into()))
    }

    fn select(&self, stream: &Stream, members: Vec<usize>) -> Result<Self> {
        self.with(|grids| Ok(grids.batch()?.select(stream, &members)?.into()))
    }

    fn member(&self, stream: &Stream, member: usize) -> Result<Self> {
        self.with(|grids| Ok(grids.batch()?.member(stream, member)?.into()))
    }

    fn apply(&self, stream: &Stream, operation: &Operation, other: Option<&Self>) -> Result<Self> {
        detached(|| {
            let other = other.map(Self::grids).transpose()?;
            let operation = operation.on(stream, other.as_ref())?;
            Ok(match &*self.0.lock()? {
                Either::Single(volume) => volume.apply(stream, &operation)?.into(),
                Either::Batch(batch) => batch.apply(stream, &operation)?.into(),
            })
        })
    }

    fn rebuild_from(
        &self,
        stream: &Stream,
        source: &Self,
        operation: &Operation,
        other: Option<&Self>,
    ) -> Result<()> {
        detached(|| {
            let (source, other) = (source.grids()?, other.map(Self::grids).transpose()?);
            let operation = operation.on(stream, other.as_ref())?;
            Ok(self.0.lock()?.rebuild_from(stream, &source, &operation, &Default::default()).map(drop)?)
        })
    }

    #[staticmethod]
    fn from_bytes(stream: &Stream, bytes: &[u8], max_bytes: Option<u64>) -> Result<Self> {
        detached(|| {
            Ok(Self::from(match max_bytes {
                Some(_) => broadleaf::Volume::from_bytes_with(stream, bytes, &load_options(None, max_bytes))?,
                None => broadleaf::Volume::from_bytes(stream, bytes)?,
            }))
        })
    }

    #[staticmethod]
    fn load(stream: &Stream, path: PathBuf, name: Option<String>, max_bytes: Option<u64>) -> Result<Self> {
        detached(|| Ok(broadleaf::Volume::load_one(stream, path, &load_options(name, max_bytes))?.into()))
    }

    #[staticmethod]
    fn load_batch(stream: &Stream, path: PathBuf, max_bytes: Option<u64>) -> Result<Self> {
        detached(|| Ok(VolumeBatch::load_with(stream, path, &load_options(None, max_bytes))?.into()))
    }

    #[staticmethod]
    fn load_all(stream: &Stream, path: PathBuf, max_bytes: Option<u64>) -> Result<Vec<Self>> {
        detached(|| {
            let volumes = broadleaf::Volume::load_with(stream, path, &load_options(None, max_bytes))?;
            Ok(volumes.into_iter().map(Self::from).collect())
        })
    }

    #[staticmethod]
    fn save_all(stream: &Stream, volumes: Vec<Py<Self>>, path: PathBuf, codec: &str) -> Result<()> {
        detached(|| {
            let grids = snapshots(&volumes)?;
            Ok(broadleaf::Volume::save_all(stream, &Vec::from_iter(&grids), path, codec.parse()?)?)
        })
    }

    fn member_bytes(&self, stream: &Stream) -> Result<Vec<Vec<u8>>> {
        self.read(|grids| Ok(grids.member_bytes(stream)?))
    }

    fn channel_names(&self) -> Result<Vec<String>> {
        self.with(|grids| Ok(grids.channels().iter().map(|channel| channel.name().into()).collect()))
    }

    fn channel(&self, name: &str, background: bool) -> Result<View> {
        self.with(|grids| channels::part_of(grids.channel(name)?, background))
    }

    fn set_channel(&self, stream: &Stream, name: String, rows: &View, background: &View) -> Result<()> {
        self.with(|grids| Ok(grids.set_channel(stream, channels::channel_of(name, rows, background)?)?))
    }

    fn remove_channel(&self, name: &str) -> Result<()> {
        self.with(|grids| Ok(grids.remove_channel(name).map(drop)?))
    }

    fn blind_data(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let entry = |data: &BlindData| (data.name().into(), data.bytes().into());
        self.with(|grids| Ok(grids.single()?.blind_data().iter().map(entry).collect()))
    }

    fn classes(&self) -> Result<Vec<&'static str>> {
        self.with(|grids| Ok(grids.classes().into_iter().map(|class| class.name()).collect()))
    }

    /// For each member, each entry's type and bytes.
    fn metadata<'py>(&self, py: Python<'py>) -> Result<Vec<BTreeMap<String, Named<'py>>>> {
        let entry = |(key, value): (String, Metadatum)| Ok((key, named!(py, value.{type_name, bytes})));
        let members = self.with(|grids| Ok(grids.metadata().to_vec()))?;
        members.into_iter().map(|metadata| metadata.into_iter().map(entry).collect()).collect()
    }

    /// Without a type it removes the entry.
    fn set_metadata(&self, key: &str, type_name: Option<String>, bytes: Vec<u8>) -> Result<()> {
        self.with(|grids| {
            Ok(grids.set_metadata(key, type_name.map(|type_name| Metadatum { type_name, bytes }))?)
        })
    }

    fn update_statistics(&self, stream: &Stream) -> Result<()> {
        self.read(|grids| Ok(grids.update_statistics(stream)?))
    }

    /// For each member, the bytes of two values.
    fn value_ranges(&self, stream: &Stream) -> Result<Vec<Option<Vec<u8>>>> {
        self.read(|grids| {
            with_value_type!(grids.grid_type(), T => {
                let ranges = grids.value_ranges::<T>(stream)?;
                Ok(ranges.iter().map(|range| Some(bytemuck::bytes_of(range.as_ref()?).to_vec())).collect())
            })
        })
    }

    fn active(&self, stream: &Stream, out: &View) -> Result<()> {
        self.read(|grids| Ok(grids.active_into(stream, &out.buffer()?)?))
    }

    fn set_active(&self, stream: &Stream, mask: &View) -> Result<()> {
        self.with(|grids| Ok(grids.set_active(stream, mask.input(stream)?)?))
    }

    fn stored_type(&self) -> Result<&'static str> {
        self.with(|grids| Ok(grids.single()?.stored_type()))
    }

    /// The type code and the number of components are for a valued grid.
    fn identity<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let (members, grid_type) = self.with(|grids| Ok((grids.member_count(), grids.grid_type())))?;
        let (code, components) =
            grid_type.components().map(|(scalar, count)| (type_code(scalar), count)).unzip();
        Ok(
            named!(py, ; members = members, grid_type = grid_type.name(), code = code, components = components),
        )
    }

    fn names(&self) -> Result<Vec<String>> {
        self.with(|grids| Ok(grids.names().into()))
    }

    fn transforms(&self) -> Result<Vec<Transform>> {
        self.with(|grids| Ok(grids.transforms().iter().copied().map(Transform).collect()))
    }

    fn offsets(&self, stream: &Stream) -> Result<View> {
        self.with(|grids| View::of_vec(grids.offsets(stream)?, ScalarType::I32))
    }

    fn background(&self) -> Result<Vec<u8>> {
        self.with(|grids| {
            with_value_type!(grids.grid_type(), T => Ok(bytemuck::bytes_of(&grids.background::<T>()?).into()))
        })
    }

    /// `can_change` says whether a replay can change the voxels.
    fn room<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let (is_rebuildable, follows, capacity, fixed) = self.with(|grids| {
            Ok((grids.is_rebuildable(), grids.follows_a_batch(), grids.capacity(), grids.fixed_levels()))
        })?;
        Ok(named!(py,;
            is_rebuildable = is_rebuildable,
            can_change = is_rebuildable || follows,
            capacity = named_counts(py, capacity)?,
            fixed = fixed.bits()
        ))
    }

    fn grid(&self) -> Result<View> {
        self.with(|grids| View::of(grids.grid(), ScalarType::U8))
    }

    fn rebuild<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        points: &Points,
        options: &RebuildOptions,
    ) -> Result<Named<'py>> {
        let rebuilt =
            self.with(|grids| Ok(grids.rebuild_with(stream, points.on(stream)?, &options.options()?)?))?;
        named_rebuilt(py, rebuilt)
    }

    fn reserve(&self, stream: &Stream, room: &Capacity) -> Result<()> {
        self.with(|grids| Ok(grids.reserve(stream, room.capacity())?))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_volume_status(py, self.with(|grids| Ok(grids.status(stream)?))?)
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        self.with(|grids| Ok(grids.reset_status(stream)?))
    }

    fn counts<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_counts(py, self.with(|grids| Ok(grids.counts(stream)?))?)
    }

    fn active_voxel_count(&self, stream: &Stream) -> Result<u64> {
        self.with(|grids| Ok(grids.single()?.active_voxel_count(stream)?))
    }

    fn bounding_box<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Option<Named<'py>>> {
        let bounds = self.with(|grids| Ok(grids.single()?.bounding_box(stream)?))?;
        bounds.map(|bounds| Ok(named!(py, bounds.{min, max}))).transpose()
    }

    fn validate(&self, stream: &Stream) -> Result<()> {
        self.with(|grids| Ok(grids.validate(stream)?))
    }

    fn coords(&self, stream: &Stream, of_leaves: bool) -> Result<View> {
        let list = if of_leaves { Grids::leaves } else { Grids::voxels };
        self.read(|grids| View::of(&list(grids, stream)?, ScalarType::I32))
    }

    fn coords_into(&self, stream: &Stream, of_leaves: bool, out: &View) -> Result<()> {
        let list = if of_leaves { Grids::leaves_into } else { Grids::voxels_into };
        self.read(|grids| Ok(list(grids, stream, &out.buffer()?)?))
    }

    fn voxel_members(&self, stream: &Stream, out: &View) -> Result<()> {
        self.read(|grids| Ok(grids.voxel_members_into(stream, &out.buffer()?)?))
    }

    fn index_of(&self, stream: &Stream, points: &Points, out: &View) -> Result<()> {
        self.read(|grids| Ok(grids.index_of_into(stream, points.on(stream)?, &out.buffer()?)?))
    }

    fn lookup(&self, stream: &Stream, points: &Points, out: &View) -> Result<()> {
        self.read(|grids| {
            with_value_type!(grids.grid_type(), T => {
                Ok(grids.lookup_into::<T>(stream, points.on(stream)?, &out.buffer()?)?)
            })
        })
    }

    fn store(&self, stream: &Stream, points: &Points, values: &View) -> Result<()> {
        self.read(|grids| Ok(grids.store(stream, points.on(stream)?, values.input(stream)?)?))
    }

    fn convert(&self, stream: &Stream, source: &Points, out: &View, to_world: bool) -> Result<()> {
        self.with(|volume| {
            let from = source.on(stream)?;
            Ok(match (to_world, out.scalar) {
                (true, ScalarType::F32) => volume.index_to_world_into::<f32>(stream, from, &out.buffer()?),
                (true, _) => volume.index_to_world_into::<f64>(stream, from, &out.buffer()?),
                (false, ScalarType::F32) => volume.world_to_index_into::<f32>(stream, from, &out.buffer()?),
                (false, _) => volume.world_to_index_into::<f64>(stream, from, &out.buffer()?),
            }?)
        })
    }
}
