//! The owner of a level set.

use std::ops::Deref;

use broadleaf_device::math::Real;
use broadleaf_device::{Buffer, Input, Stream};
use broadleaf_sampling::{Field, Interpolation};
use broadleaf_surface::Surface;
use broadleaf_volume::{Capacity, Contents, Grids, Points, Volume, VolumeOptions};

use crate::{Band, Builder, Isosurface, LevelSetOptions, Measures, Members, RayHits, Rays, Recipe, Result};

/// Signed distances in a narrow band round a surface, negative inside. Beyond the band a value is plus or minus the background.
///
/// It dereferences to its [`Grids`], and so has their status, counts and files. `LevelSet<VolumeBatch>` holds many.
pub struct LevelSet<G = Volume> {
    grids: G,
    builder: Builder,
}

impl LevelSet {
    /// The level set of a mesh whose vertices are rows of three floats: see [`Recipe::Surface`]. Not capturable.
    pub fn from_mesh<'a>(
        stream: &Stream,
        vertices: impl Into<Input<'a>>,
        faces: &[[u32; 3]],
        options: &LevelSetOptions,
    ) -> Result<Self> {
        stream.expect_kernels(&Builder::MESH_KERNELS);
        Self::new(stream, &Recipe::Surface(&Surface::new(stream, vertices, faces)?), options)
    }

    /// Stores distances that were computed elsewhere, for the voxels of a band without gaps. Not capturable.
    pub fn from_voxels<'a>(
        stream: &Stream,
        voxels: impl Into<Points<'a>>,
        distances: impl Into<Input<'a>>,
        options: &LevelSetOptions,
    ) -> Result<Self> {
        let (voxels, plain) = (
            voxels.into(),
            VolumeOptions::new(options.transforms[0]).contents(Contents::values(options.background()?)),
        );
        let given = Volume::from_points(stream, voxels.clone(), &plain)?;
        given.store(stream, voxels, distances)?;
        Self::new(stream, &Recipe::Distances(&given), options)
    }
}

impl<G: Members> LevelSet<G> {
    /// Builds one. Not capturable.
    pub fn new(stream: &Stream, recipe: &Recipe<'_>, options: &LevelSetOptions) -> Result<Self> {
        let mut builder = Builder::default();
        Ok(Self { grids: builder.build(stream, recipe, options)?, builder })
    }

    /// Takes grids of the class of level sets as they are. Other float grids are converted, as [`Recipe::Distances`] says.
    pub fn wrap(stream: &Stream, grids: G) -> Result<Self> {
        match Band::of(&grids) {
            Ok(_) => Ok(Self { grids, builder: Builder::default() }),
            Err(_) => Self::new(stream, &Recipe::Distances(&grids), &Band::of_any_class(&grids)?.options()),
        }
    }

    /// Replaces the contents in place, as a volume's [`rebuild`](Grids::rebuild) does. Capturable, after
    /// [`Surface::rebuild`] where the vertices move.
    ///
    /// A build works on somewhat more leaves than it keeps. If those do not fit, the status gives their number as the need.
    pub fn rebuild(&mut self, stream: &Stream, recipe: &Recipe<'_>) -> Result<()> {
        self.builder.rebuild(stream, &mut self.grids, recipe, true)
    }

    /// [`rebuild`](Self::rebuild) that neither waits nor grows, and reports its failures as a replay does.
    pub fn rebuild_without_waiting(&mut self, stream: &Stream, recipe: &Recipe<'_>) -> Result<()> {
        self.builder.rebuild(stream, &mut self.grids, recipe, false)
    }

    /// See [`Grids::reserve`].
    pub fn reserve(&mut self, stream: &Stream, capacity: impl Into<Capacity>) -> Result<()> {
        self.grids.reserve(stream, capacity)
    }

    /// The float volume, or the batch.
    pub fn volume(&self) -> &G {
        &self.grids
    }

    /// Gives up the scratch, and keeps the grids.
    pub fn into_volume(self) -> G {
        self.grids
    }

    /// Its voxel size and half width, and its queries.
    pub fn band(&self) -> Band<'_> {
        Band::of(&self.grids).expect("a grid's class, type and transform never change")
    }

    fn like(&self, stream: &Stream, recipe: &Recipe<'_>) -> Result<Self> {
        let narrowest = recipe
            .operands()
            .into_iter()
            .try_fold(f64::MAX, |least, grids| Band::of(grids).map(|band| least.min(band.half_width())))?;
        Self::new(stream, recipe, &self.band().options().half_width(narrowest))
    }

    /// See [`Recipe::Union`]. The result has the narrower of the two bands.
    pub fn union(&self, stream: &Stream, other: &Self) -> Result<Self> {
        self.like(stream, &Recipe::Union(self, other))
    }

    /// See [`Recipe::Intersection`].
    pub fn intersection(&self, stream: &Stream, other: &Self) -> Result<Self> {
        self.like(stream, &Recipe::Intersection(self, other))
    }

    /// See [`Recipe::Difference`].
    pub fn difference(&self, stream: &Stream, other: &Self) -> Result<Self> {
        self.like(stream, &Recipe::Difference(self, other))
    }

    /// See [`Recipe::Offset`].
    pub fn offset(&self, stream: &Stream, distance: f64) -> Result<Self> {
        self.like(stream, &Recipe::Offset(self, distance))
    }

    /// See [`Recipe::Smooth`].
    pub fn smooth(&self, stream: &Stream, iterations: u32) -> Result<Self> {
        self.like(stream, &Recipe::Smooth(self, iterations))
    }

    /// See [`Recipe::Redistance`]. The band may get another width.
    pub fn redistance(&self, stream: &Stream, half_width: f64) -> Result<Self> {
        Self::new(stream, &Recipe::Redistance(self), &self.band().options().half_width(half_width))
    }

    /// See [`Band::resample`].
    pub fn resample(&self, stream: &Stream, options: &LevelSetOptions) -> Result<Self> {
        Ok(Self { grids: self.band().resample(stream, options)?, builder: Builder::default() })
    }

    /// The trilinear distance at each point. At any depth it has the right sign. [`Field`] has the forms for graphs.
    pub fn sample<'a>(&self, stream: &Stream, points: impl Into<Points<'a>>) -> Result<Buffer<f32>> {
        Field::stored(self)?.sample(stream, points, Interpolation::Trilinear)
    }

    /// The closed mesh on which the distance is `level`.
    pub fn to_mesh<R: Real>(&self, stream: &Stream, level: f64) -> Result<Isosurface<R>> {
        Isosurface::new(stream, &self.band().contour(level)?)
    }

    /// See [`Band::measures`].
    pub fn measures(&self, stream: &Stream) -> Result<Vec<Measures>> {
        self.band().measures(stream)
    }

    /// See [`Band::solid_voxels`].
    pub fn solid_voxels(&self, stream: &Stream) -> Result<G> {
        self.band().solid_voxels(stream)
    }

    /// See [`Band::cast_rays`].
    pub fn cast_rays<R: Real>(&self, stream: &Stream, rays: &Rays<'_>) -> Result<RayHits<R>> {
        self.band().cast_rays(stream, rays)
    }
}

impl<G: Members> Deref for LevelSet<G> {
    type Target = Grids;

    fn deref(&self) -> &Grids {
        &self.grids
    }
}

impl<G: Members> std::fmt::Debug for LevelSet<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("LevelSet").field(&**self).finish()
    }
}
