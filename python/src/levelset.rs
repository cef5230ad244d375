//! Level sets, and the meshes of grids.

use broadleaf::device::ScalarType;
use broadleaf::device::math::Real;
use broadleaf::levelset::{self, Band, Builder, Contour, MeshCounts, Particles, RayHits};
use broadleaf::volume::{Grids, VolumeBatch};
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::{Optional, Points, input};
use crate::records::{Named, named, record};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::surface::{Surface, SurfaceQueries, SurfaceResults, wanted};
use crate::transform::Transform;
use crate::view::View;
use crate::volume::{Capacity, Volume};

record! {
    /// `kind` names the recipe, and `amount` is its radius, distance or number of iterations.
    Recipe {
        kind: String,
        surface: Option<Py<Surface>> = None,
        members: Option<usize> = None,
        points: Option<Py<Points>> = None,
        radii: Optional = None,
        first: Option<Py<Volume>> = None,
        second: Option<Py<Volume>> = None,
        amount: f64 = 0.0,
    }
}

impl Recipe {
    fn with<T>(&self, stream: &Stream, body: impl FnOnce(&levelset::Recipe<'_>) -> Result<T>) -> Result<T> {
        use levelset::Recipe::*;
        let grids =
            |operand: &Option<Py<Volume>>| operand.as_ref().map(|volume| volume.get().grids()).transpose();
        let surface = self.surface.as_ref().map(|surface| surface.get().0.lock()).transpose()?;
        let (first, second) = (grids(&self.first)?, grids(&self.second)?);
        body(&match (self.kind.as_str(), surface.as_deref(), &self.points, &first, &second) {
            ("surface", Some(surface), ..) => {
                self.members.map_or(Surface(surface), |members| Groups(surface, members))
            }
            ("particles", _, Some(points), ..) => Particles(self.particles(stream, points.get())?),
            ("union", _, _, Some(a), Some(b)) => Union(a, b),
            ("intersection", _, _, Some(a), Some(b)) => Intersection(a, b),
            ("difference", _, _, Some(a), Some(b)) => Difference(a, b),
            ("offset", _, _, Some(a), _) => Offset(a, self.amount),
            ("smooth", _, _, Some(a), _) => Smooth(a, self.amount as u32),
            ("redistance", _, _, Some(a), _) => Redistance(a),
            ("distances", _, _, Some(a), _) => Distances(a),
            (kind, ..) => return Err(invalid(format!("the recipe {kind:?} lacks its input"))),
        })
    }

    fn particles<'a>(&'a self, stream: &Stream, points: &'a Points) -> Result<Particles<'a>> {
        let positions = points.positions.get().input(stream)?;
        let particles = match self.radii {
            Some(_) => Particles::with_radii(positions, input(&self.radii, stream)?),
            None => Particles::new(positions, self.amount),
        };
        let particles = if points.skip_invalid { particles.skip_invalid() } else { particles };
        Ok(particles
            .mask(input(&points.mask, stream)?)
            .count(input(&points.count, stream)?)
            .offsets(input(&points.offsets, stream)?))
    }
}

record! {
    /// The voxels are those of `transform`, or else of `like`.
    LevelSetOptions {
        is_batch: bool,
        half_width: f64,
        name: String,
        transform: Option<Py<Transform>> = None,
        like: Option<Py<Volume>> = None,
        capacity: Option<Py<Capacity>> = None,
    }
}

impl LevelSetOptions {
    fn options(&self) -> Result<levelset::LevelSetOptions> {
        let options = match (&self.transform, &self.like) {
            (Some(transform), _) => levelset::LevelSetOptions::on(transform.get().0),
            (_, Some(like)) => Band::of_any_class(&like.get().grids()?)?.options(),
            _ => return Err(invalid("a level set needs a transform")),
        };
        let options = options.half_width(self.half_width).name(&self.name);
        Ok(self.capacity.iter().fold(options, |options, room| options.capacity(room.get().capacity())))
    }
}

/// Evaluates a call that is generic over a volume and a batch.
macro_rules! of_either {
    ($is_batch:expr, $value:ident.$method:ident($($argument:expr),*)) => {
        match $is_batch {
            true => Ok(Volume::from($value.$method::<VolumeBatch>($($argument),*)?)),
            false => Ok(Volume::from($value.$method::<broadleaf::Volume>($($argument),*)?)),
        }
    };
}

/// The scratch of one level set's builds, and the calls on any.
#[pyclass(frozen, module = "broadleaf._core")]
pub struct LevelSet(Shared<Builder>);

fn cast_rays<R: Real>(
    band: Band<'_>,
    stream: &Stream,
    rays: &SurfaceQueries,
    out: &SurfaceResults,
) -> Result<()> {
    let hits =
        RayHits::<R> { distances: wanted(&out.distances, stream)?, normals: wanted(&out.vectors, stream)? };
    Ok(band.cast_rays_into(stream, &rays.rays(stream)?, &hits)?)
}

#[pymethods]
impl LevelSet {
    #[new]
    fn new() -> Self {
        Self(Shared::new(Builder::default()))
    }

    fn build(&self, stream: &Stream, recipe: &Recipe, options: &LevelSetOptions) -> Result<Volume> {
        detached(|| {
            let (settings, mut builder) = (options.options()?, self.0.lock()?);
            recipe
                .with(stream, |recipe| of_either!(options.is_batch, builder.build(stream, recipe, &settings)))
        })
    }

    fn rebuild(&self, stream: &Stream, volume: &Volume, recipe: &Recipe, wait: bool) -> Result<()> {
        detached(|| {
            let mut builder = self.0.lock()?;
            recipe.with(stream, |recipe| {
                volume.change(|grids| Ok(builder.rebuild(stream, grids, recipe, wait)?))
            })
        })
    }

    /// It fails unless the grids could be level sets.
    #[staticmethod]
    fn band<'py>(py: Python<'py>, volume: &Volume) -> Result<Named<'py>> {
        let grids = detached(|| volume.grids())?;
        let band = Band::of_any_class(&grids)?;
        Ok(
            named!(py, ; voxel_size = band.voxel_size(), half_width = band.half_width(), is_level_set = Band::of(&grids).is_ok()),
        )
    }

    #[staticmethod]
    fn measures<'py>(py: Python<'py>, stream: &Stream, volume: &Volume) -> Result<Vec<Named<'py>>> {
        let members = detached(|| volume.query(|grids| Ok(Band::of(grids)?.measures(stream)?)))?;
        members.into_iter().map(|own| Ok(named!(py, own.{volume, area}))).collect()
    }

    #[staticmethod]
    fn solid_voxels(stream: &Stream, volume: &Volume, is_batch: bool) -> Result<Volume> {
        detached(|| {
            volume.query(|grids| {
                let band = Band::of(grids)?;
                of_either!(is_batch, band.solid_voxels(stream))
            })
        })
    }

    #[staticmethod]
    fn resample(stream: &Stream, volume: &Volume, options: &LevelSetOptions) -> Result<Volume> {
        detached(|| {
            let settings = options.options()?;
            volume.query(|grids| {
                let band = Band::of(grids)?;
                of_either!(options.is_batch, band.resample(stream, &settings))
            })
        })
    }

    #[staticmethod]
    fn cast_rays(
        stream: &Stream,
        volume: &Volume,
        rays: &SurfaceQueries,
        out: &SurfaceResults,
    ) -> Result<()> {
        let cast = if out.is_double { cast_rays::<f64> } else { cast_rays::<f32> };
        detached(|| volume.query(|grids| cast(Band::of(grids)?, stream, rays, out)))
    }
}

record! {
    /// The values of a grid, or with `channel` those of its voxels, which are `background` where there are none.
    Values {
        volume: Py<Volume>,
        level: f64,
        channel: Optional = None,
        background: f64 = 0.0,
    }
}

impl Values {
    fn with<T>(&self, stream: &Stream, body: impl FnOnce(&Contour<'_>) -> Result<T>) -> Result<T> {
        self.volume.get().query(|grids: &Grids| {
            body(&match (&self.channel, Band::of(grids)) {
                (Some(_), _) => {
                    Contour::channel(grids, input(&self.channel, stream)?, self.background, self.level)
                }
                (None, Ok(band)) => band.contour(self.level),
                (None, Err(_)) => Contour::stored(grids, self.level),
            }?)
        })
    }
}

enum Mesh {
    Single(levelset::Isosurface<f32>),
    Double(levelset::Isosurface<f64>),
}

/// Evaluates `$body` with `$mesh` as the isosurface, whichever its precision, under its lock.
macro_rules! with_mesh {
    ($self:ident, $mesh:ident => $body:expr) => {
        detached(|| match &mut *$self.0.lock()? {
            Mesh::Single($mesh) => $body,
            Mesh::Double($mesh) => $body,
        })
    };
}

fn rows_of<R: Real>(vertices: &broadleaf::Buffer<[R; 3]>) -> Result<View> {
    View::of(vertices, R::TYPE)
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Isosurface(Shared<Mesh>);

#[pymethods]
impl Isosurface {
    /// Without `is_double`, the vertices are `f32` if that holds their digits.
    #[new]
    fn new(stream: &Stream, values: &Values, is_double: Option<bool>) -> Result<Self> {
        detached(|| {
            values.with(stream, |contour| {
                Ok(Self(Shared::new(match is_double.map_or_else(|| contour.needs_f64(stream), Ok)? {
                    true => Mesh::Double(levelset::Isosurface::new(stream, contour)?),
                    false => Mesh::Single(levelset::Isosurface::new(stream, contour)?),
                })))
            })
        })
    }

    fn rebuild(&self, stream: &Stream, values: &Values) -> Result<()> {
        with_mesh!(self, mesh => values.with(stream, |contour| Ok(mesh.rebuild(stream, contour)?)))
    }

    fn reserve(&self, stream: &Stream, vertices: u32, faces: u32) -> Result<()> {
        with_mesh!(self, mesh => Ok(mesh.reserve(stream, MeshCounts { vertices, faces })?))
    }

    /// The live rows, or with no stream all of them.
    fn arrays<'py>(&self, py: Python<'py>, stream: Option<&Stream>) -> Result<Named<'py>> {
        let [vertices, faces, offsets] = with_mesh!(self, mesh => {
            let (vertices, faces) = match stream {
                Some(Stream(stream)) => (mesh.vertices(stream)?, mesh.faces(stream)?),
                None => (mesh.buffers().0.clone(), mesh.buffers().1.clone()),
            };
            Ok([rows_of(&vertices)?, View::of(&faces, ScalarType::I32)?, View::of(mesh.offsets_buffer(), ScalarType::I32)?])
        })?;
        Ok(named!(py, ; vertices = vertices, faces = faces, offsets = offsets))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = with_mesh!(self, mesh => Ok(mesh.status(stream)?))?;
        Ok(
            named!(py, status.{overflowed, ever_overflowed}; peak_vertices = status.peak.vertices, peak_faces = status.peak.faces),
        )
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        with_mesh!(self, mesh => Ok(mesh.reset_status(stream)?))
    }
}
