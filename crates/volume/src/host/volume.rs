//! The owner of a grid.

use std::fmt;
use std::marker::PhantomData;

use broadleaf_device::{Buffer, Device, Stream};

use super::capacity::{Policy, check_ceiling};
use super::error::require;
use super::grid::Summary;
use super::points::Staging;
use super::stages::{Build, Sized, Source};
use super::workspace::Workspace;
use crate::build::Template;
use crate::layout::{GridHeader, LEAF_VOXELS, NodeLayout};
use crate::status::State;
use crate::*;

/// A sparse volume on one device. Its memory is a NanoVDB grid that other NanoVDB code can use in place.
///
/// Voxels are numbered from 0 in NanoVDB's order: by upper node, lower node, leaf and voxel, each by
/// signed x, then y, then z.
pub struct Volume {
    pub(crate) identity: Identity,
    pub(crate) storage: Storage,
    /// Present exactly when the storage has a policy.
    pub(crate) workspace: Option<Workspace>,
}

/// What stays the same when a volume moves to new memory.
pub(crate) struct Identity {
    pub name: String,
    pub contents: Contents,
    pub transform: Transform,
    pub layout: NodeLayout,
    pub templates: Buffer<Template>,
    pub state: Buffer<State>,
    pub generation: u32,
}

pub(crate) struct Storage {
    pub grid: Buffer<u8>,
    pub capacity: Counts,
    /// `None` for a volume of exact size.
    pub policy: Option<Policy>,
    /// The grid may have come from another writer, with constant tiles and loose bounding boxes.
    pub is_foreign: bool,
    pub root_is_sorted: bool,
}

impl Identity {
    pub fn new(
        stream: &Stream,
        header: GridHeader,
        contents: Contents,
        transform: Transform,
    ) -> Result<Self> {
        stream.refuse_capture("creating a volume")?;
        KERNELS.prepare(&stream.device())?;
        Ok(Self {
            name: String::from_utf8_lossy(header.name.split(|&byte| byte == 0).next().unwrap_or_default())
                .into(),
            contents,
            transform,
            layout: NodeLayout::of(contents.grid_type),
            templates: Buffer::from_slice(stream, &[contents.template(header)])?,
            state: Buffer::zeros(stream, 1)?,
            generation: 0,
        })
    }

    pub fn view<'a>(&'a self, storage: &'a Storage) -> VolumeView<'a> {
        VolumeView {
            grid: storage.grid.slice_mut(),
            state: self.state.slice_mut(),
            transform: self.transform,
            layout: self.layout,
            generation: self.generation,
            root_is_sorted: storage.root_is_sorted,
        }
    }

    pub fn status(&self, stream: &Stream) -> Result<Status> {
        Ok(self.state.get(stream, 0)?.status)
    }
}

impl Volume {
    /// Builds a volume on the stream's device. Not capturable.
    ///
    /// Points that are not finite, or whose voxel is outside `i32`, are skipped; the
    /// [`status`](Self::status) counts and flags them.
    pub fn from_points<'a>(
        stream: &Stream,
        points: impl Into<Points<'a>>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let mut staging = Staging::default();
        Self::build(
            stream,
            Source::Points(points.into().resolve(stream, &options.transform, &mut staging)?),
            options,
        )
    }

    /// Builds a volume of the voxels in a box or, where tiles are active, of the tiles that it touches.
    /// Not capturable.
    pub fn from_box(stream: &Stream, bounds: BoundingBox, options: &VolumeOptions) -> Result<Self> {
        if bounds.is_empty() {
            return Self::build(stream, Source::Box(bounds, 0), options);
        }
        let product =
            |sides: [u64; 3]| sides.into_iter().fold(1, u64::saturating_mul).try_into().unwrap_or(u32::MAX);
        let leaves = product(bounds.leaves_across().map(u64::from));
        let voxels = match options.contents.grid_type {
            GridType::OnIndex => {
                product([0, 1, 2].map(|axis| u64::from(bounds.max[axis].abs_diff(bounds.min[axis])) + 1))
            }
            _ => leaves.saturating_mul(LEAF_VOXELS),
        };
        check_ceiling(Counts { voxels, leaves, lower_nodes: 1, upper_nodes: 1 }, None)?;
        Self::build(stream, Source::Box(bounds, leaves as usize), options)
    }

    fn build(stream: &Stream, source: Source<'_>, options: &VolumeOptions) -> Result<Self> {
        let identity = Identity::new(stream, options.header()?, options.contents, options.transform)?;
        let policy =
            options.capacity.map(|capacity| capacity.policy(None, identity.layout.is_sparse)).transpose()?;
        let build = Build { stream, identity: &identity, source };
        let Sized { storage, workspace, .. } = build.size(policy.as_ref(), Counts::default())?;
        build.write(&storage, &workspace, None)?;
        Ok(Self { identity, storage, workspace: policy.map(|_| workspace) })
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.storage.grid.device()
    }

    /// The grid's name.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// What the grid holds for each voxel.
    pub fn grid_type(&self) -> GridType {
        self.identity.contents.grid_type
    }

    /// The map between index space and world space.
    pub fn transform(&self) -> &Transform {
        &self.identity.transform
    }

    /// The value outside the volume. Fails unless the grid stores `T`.
    pub fn background<T: Value>(&self) -> Result<T> {
        self.expect_values::<T>()?;
        Ok(bytemuck::pod_read_unaligned(
            &bytemuck::bytes_of(&self.identity.contents.background)[..size_of::<T>()],
        ))
    }

    /// Whether it can be rebuilt.
    pub fn is_rebuildable(&self) -> bool {
        self.workspace.is_some()
    }

    /// The room that it has. For a volume of exact size these are its counts.
    pub fn capacity(&self) -> Counts {
        self.storage.capacity
    }

    /// The overflow flags of the levels whose capacity never grows by itself.
    pub fn fixed_levels(&self) -> Flags {
        self.storage.policy.map_or(Flags::OVERFLOW, |policy| policy.fixed)
    }

    /// The NanoVDB grid in place, spare capacity included.
    ///
    /// To give its address to other code, keep a [`hold`](Buffer::hold) on it, so that the volume does
    /// not move. Only values may be changed through it.
    pub fn grid(&self) -> &Buffer<u8> {
        &self.storage.grid
    }

    /// A view for kernels. That of a CPU volume also answers on the host.
    pub fn view(&self) -> VolumeView<'_> {
        self.identity.view(&self.storage)
    }

    /// A view for kernels that look up and store values. Fails unless the grid stores `T`.
    pub fn values<T: Value>(&self) -> Result<ValueView<'_, T>> {
        self.expect_values::<T>()?;
        Ok(ValueView { volume: self.view(), value: PhantomData })
    }

    pub(crate) fn expect_values<T: Value>(&self) -> Result<()> {
        let (found, wanted) = (self.grid_type().name(), T::GRID_TYPE.name());
        require!(
            self.grid_type() == T::GRID_TYPE,
            Invalid,
            "the grid's type is {found}, so it has no {wanted} values"
        );
        Ok(())
    }

    /// Waits, and says how the builds went.
    pub fn status(&self, stream: &Stream) -> Result<Status> {
        self.identity.status(stream)
    }

    /// Clears the sticky flags and the peaks.
    pub fn reset_status(&self, stream: &Stream) -> Result<()> {
        let bytes = self.identity.state.cast::<u8>()?;
        for (offset, size) in [
            (std::mem::offset_of!(Status, sticky), size_of::<Flags>()),
            (std::mem::offset_of!(Status, peak), size_of::<Counts>()),
        ] {
            bytes.range(offset..offset + size)?.clear(stream)?;
        }
        Ok(())
    }

    /// Waits, and gives the live counts.
    pub fn counts(&self, stream: &Stream) -> Result<Counts> {
        Ok(self.summary(stream)?.counts(&self.identity.layout))
    }

    /// Waits, and gives the number of active voxels. It differs from the `voxels` of
    /// [`counts`](Self::counts) only in a loaded grid with inactive voxels or constant tiles.
    pub fn active_voxel_count(&self, stream: &Stream) -> Result<u64> {
        Ok(self.summary(stream)?.tree.active_voxels)
    }

    /// Waits, and gives the box of the active voxels, or `None` if there are none.
    pub fn bounding_box(&self, stream: &Stream) -> Result<Option<BoundingBox>> {
        Ok(Some(self.summary(stream)?.bounds).filter(|bounds| !bounds.is_empty()))
    }

    pub(crate) fn summary(&self, stream: &Stream) -> Result<Summary> {
        Summary::read(stream, &self.storage.grid)
    }
}

impl fmt::Debug for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Volume")
            .field("name", &self.name())
            .field("grid_type", &self.grid_type())
            .field("device", &self.device())
            .field("capacity", &self.capacity())
            .finish_non_exhaustive()
    }
}
