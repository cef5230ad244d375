//! What kind of level set to build.

use broadleaf_algorithms::require;
use broadleaf_volume::{Capacity, Contents, GridClass, Transform, VolumeOptions};

use crate::Result;

/// In a narrower band the voxels beside the surface could be inactive.
pub(super) const HALF_WIDTHS: std::ops::RangeInclusive<f64> = 1.5..=64.0;

/// How to build a [`LevelSet`](crate::LevelSet). By default its band is 3 voxels each way, and it has exact size.
#[derive(Clone, Debug)]
pub struct LevelSetOptions {
    /// One for all members, or one for each.
    pub(super) transforms: Vec<Transform>,
    pub(super) half_width: f64,
    pub(super) capacity: Option<Capacity>,
    pub(super) name: String,
}

impl LevelSetOptions {
    /// Cubic voxels, with voxel (0, 0, 0) centred on the world's origin.
    pub fn new(voxel_size: f64) -> Result<Self> {
        Ok(Self::on(Transform::uniform(voxel_size)?))
    }

    /// The voxels of a transform, which must be cubes. For meshes and particles they must be aligned with the axes too.
    pub fn on(transform: Transform) -> Self {
        Self { transforms: vec![transform], half_width: 3.0, capacity: None, name: String::new() }
    }

    /// Sets how many voxels the band reaches each way, from 1.5 to 64.
    pub fn half_width(self, half_width: f64) -> Self {
        Self { half_width, ..self }
    }

    /// Makes it rebuildable, with the first build's needs plus headroom. It grows as needed.
    pub fn rebuildable(self) -> Self {
        Self { capacity: self.capacity.or(Some(Capacity::new())), ..self }
    }

    /// Makes it rebuildable with this capacity.
    pub fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity: Some(capacity), ..self }
    }

    /// Names the grid.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// One for each member, unless another number of them was given.
    pub(super) fn transforms_of(&self, members: usize) -> Vec<Transform> {
        if let [shared] = self.transforms[..] { vec![shared; members] } else { self.transforms.clone() }
    }

    pub(super) fn background(&self) -> Result<f32> {
        let (half_width, voxel_size) = (self.half_width, self.transforms[0].voxel_size()[0]);
        // A loaded level set's half width is a quotient of rounded numbers.
        let is_allowed =
            [1.0 - 1e-6, 1.0 + 1e-6].iter().any(|rounding| HALF_WIDTHS.contains(&(half_width * rounding)));
        require!(
            is_allowed,
            "the half width must be from {} to {} voxels, not {half_width}",
            HALF_WIDTHS.start(),
            HALF_WIDTHS.end()
        );
        require!(
            (1e-25..1e25).contains(&voxel_size),
            "a level set's voxel size must be from 1e-25 to 1e25, not {voxel_size}"
        );
        Ok((half_width * voxel_size) as f32)
    }

    pub(super) fn of_volume(&self) -> Result<VolumeOptions> {
        let options = VolumeOptions::new(self.transforms[0]).contents(Contents::values(self.background()?));
        Ok(self
            .capacity
            .into_iter()
            .fold(options.class(GridClass::LevelSet).name(&self.name), VolumeOptions::capacity))
    }
}
