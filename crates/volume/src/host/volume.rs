//! A single volume.

use std::marker::PhantomData;

use broadleaf_device::{Input, Stream};

use super::grid::Summary;
use super::stages::{Drawing, Source};
use crate::{
    BoundingBox, Grids, Operation, Points, Result, Transform, Value, ValueView, VolumeOptions, VolumeView,
};

/// A sparse volume on one device. Its memory is a NanoVDB grid that other NanoVDB code can use in place.
///
/// It is a batch of one: most of its methods are those of [`Grids`].
#[derive(Debug, derive_more::Deref, derive_more::DerefMut)]
pub struct Volume(pub(crate) Grids);

impl Volume {
    /// Builds a volume on the stream's device. Not capturable.
    ///
    /// It fails, and names the first, if a point that is not left out is not finite or has a voxel outside `i32`.
    pub fn from_points<'a>(
        stream: &Stream,
        points: impl Into<Points<'a>>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let identity = options.identity(stream, None)?;
        Grids::build(stream, &identity, points.into().source(stream, &identity)?, options).map(Self)
    }

    /// Builds a volume of the voxels in a box or, where whole leaves are active, of the leaves that it touches.
    /// Not capturable.
    pub fn from_box(stream: &Stream, bounds: BoundingBox, options: &VolumeOptions) -> Result<Self> {
        Self::from_mask(stream, bounds, Input::absent(), options)
    }

    /// [`from_box`](Self::from_box) for the voxels whose entry in `mask` is not zero. It has one for each
    /// voxel of the box, with z changing fastest.
    pub fn from_mask<'a>(
        stream: &Stream,
        bounds: BoundingBox,
        mask: impl Into<Input<'a>>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        Grids::of_box(stream, None, bounds, &mask.into(), options).map(Self)
    }

    /// Builds a volume of what a kernel of your own draws. Not capturable: see [`redraw`](Grids::redraw).
    #[doc(hidden)]
    pub fn from_drawing(stream: &Stream, drawing: &Drawing<'_>, options: &VolumeOptions) -> Result<Self> {
        Grids::build(stream, &options.identity(stream, None)?, Source::Drawn(drawing), options).map(Self)
    }

    /// A new volume of exact size, with active voxels and no values. Not capturable: see
    /// [`rebuild_from`](Grids::rebuild_from).
    pub fn apply(&self, stream: &Stream, operation: &Operation<'_>) -> Result<Self> {
        self.derive(stream, operation).map(Self)
    }

    /// A handle on the same memory that cannot rebuild it, for bindings that share a volume.
    #[doc(hidden)]
    pub fn share(&self) -> Self {
        Self(self.snapshot())
    }

    /// The grid's name.
    pub fn name(&self) -> &str {
        &self.names()[0]
    }

    /// The map between index space and world space.
    pub fn transform(&self) -> &Transform {
        &self.transforms()[0]
    }

    /// A view for kernels. That of a CPU volume also answers on the host.
    pub fn view(&self) -> VolumeView<'_> {
        self.lone_view()
    }

    /// A view for kernels that look up and store values. Fails unless the grid stores `T`.
    pub fn values<T: Value>(&self) -> Result<ValueView<'_, T>> {
        self.expect_values::<T>()?;
        self.monitor().defer();
        Ok(ValueView { volume: self.view(), value: PhantomData })
    }

    /// Waits, and gives the number of active voxels. It differs from the `voxels` of
    /// [`counts`](Grids::counts) only in a grid with inactive voxels or constant tiles.
    pub fn active_voxel_count(&self, stream: &Stream) -> Result<u64> {
        self.check(stream)?;
        Ok(Summary::read(stream, self.grid())?.tree.active_voxels)
    }

    /// Waits, and gives the box of the active voxels, or `None` if there are none.
    pub fn bounding_box(&self, stream: &Stream) -> Result<Option<BoundingBox>> {
        self.check(stream)?;
        Ok(Some(Summary::read(stream, self.grid())?.bounds).filter(|bounds| !bounds.is_empty()))
    }
}
