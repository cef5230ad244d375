//! Queries of triangle meshes.

use broadleaf::device::math::Real;
use broadleaf::device::{Element, ScalarType};
use broadleaf::surface::{Closest, Hits, Queries, Rays};
use broadleaf::{Buffer, Surface as Core};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::points::{Optional, input};
use crate::records::{Named, named, record};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;

record! {
    /// Points, or with `directions` the origins of rays.
    SurfaceQueries {
        points: Py<View>,
        max_distance: f64,
        directions: Optional = None,
        groups: Optional = None,
    }
}

impl SurfaceQueries {
    fn points(&self, stream: &Stream) -> Result<Queries<'_>> {
        Ok(Queries::at(self.points.get().input(stream)?)
            .groups(input(&self.groups, stream)?)
            .max_distance(self.max_distance))
    }

    pub fn rays(&self, stream: &Stream) -> Result<Rays<'_>> {
        let rays = Rays::new(self.points.get().input(stream)?, input(&self.directions, stream)?);
        Ok(rays.groups(input(&self.groups, stream)?).length(self.max_distance))
    }
}

record! {
    /// The results that are wanted. `vectors` are closest points, or the normals of hits.
    SurfaceResults {
        is_double: bool,
        distances: Optional = None,
        faces: Optional = None,
        barycentric: Optional = None,
        vectors: Optional = None,
    }
}

/// The buffer for a result, which is empty if that is not wanted.
pub fn wanted<T: Element>(view: &Optional, stream: &Stream) -> Result<Buffer<T>> {
    view.as_ref().map_or_else(|| Ok(Buffer::empty(stream)?), |view| view.get().buffer())
}

impl SurfaceResults {
    fn fill<R: Real>(&self, surface: &Core, stream: &Stream, queries: &SurfaceQueries) -> Result<()> {
        let (distances, faces) = (wanted::<R>(&self.distances, stream)?, wanted(&self.faces, stream)?);
        let (barycentric, vectors) = (wanted(&self.barycentric, stream)?, wanted(&self.vectors, stream)?);
        Ok(match queries.directions {
            Some(_) => surface.cast_rays_into(
                stream,
                &queries.rays(stream)?,
                &Hits { distances, faces, barycentric, normals: vectors },
            ),
            None => surface.closest_into(
                stream,
                &queries.points(stream)?,
                &Closest { points: vectors, distances, faces, barycentric },
            ),
        }?)
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Surface(pub Shared<Core>);

#[pymethods]
impl Surface {
    #[new]
    fn new(stream: &Stream, vertices: &View, faces: &View, groups: Option<&View>) -> Result<Self> {
        detached(|| {
            let (vertices, groups) = (vertices.input(stream)?, groups.map(View::to_vec).transpose()?);
            Ok(Self(Shared::new(Core::with_groups(stream, vertices, &faces.to_vec()?, groups.as_deref())?)))
        })
    }

    fn build(&self, stream: &Stream, vertices: &View, sorts: bool) -> Result<()> {
        let build = if sorts { Core::rebuild } else { Core::refit };
        detached(|| Ok(build(&mut *self.0.lock()?, stream, vertices.input(stream)?)?))
    }

    fn rebuild_without_waiting(&self, stream: &Stream, vertices: &View) -> Result<()> {
        detached(|| Ok(self.0.lock()?.rebuild_without_waiting(stream, vertices.input(stream)?)?))
    }

    /// Closest points, or hits.
    fn find(&self, stream: &Stream, queries: &SurfaceQueries, out: &SurfaceResults) -> Result<()> {
        let fill = if out.is_double { SurfaceResults::fill::<f64> } else { SurfaceResults::fill::<f32> };
        detached(|| fill(out, &*self.0.lock()?, stream, queries))
    }

    /// Whether each point is inside, or each ray hits.
    fn test(&self, stream: &Stream, queries: &SurfaceQueries, out: &View) -> Result<()> {
        detached(|| {
            Ok(match queries.directions {
                Some(_) => self.0.lock()?.occluded_into(stream, &queries.rays(stream)?, &out.buffer()?),
                None => self.0.lock()?.contains_into(stream, &queries.points(stream)?, &out.buffer()?),
            }?)
        })
    }

    /// Signed distances, or else winding numbers.
    fn measure(
        &self,
        stream: &Stream,
        queries: &SurfaceQueries,
        is_distance: bool,
        out: &View,
    ) -> Result<()> {
        detached(|| {
            let (surface, queries) = (self.0.lock()?, queries.points(stream)?);
            Ok(match (is_distance, out.scalar == ScalarType::F64) {
                (true, true) => surface.signed_distance_into::<f64>(stream, &queries, &out.buffer()?),
                (true, false) => surface.signed_distance_into::<f32>(stream, &queries, &out.buffer()?),
                (false, true) => surface.winding_number_into::<f64>(stream, &queries, &out.buffer()?),
                (false, false) => surface.winding_number_into::<f32>(stream, &queries, &out.buffer()?),
            }?)
        })
    }

    fn is_double(&self) -> Result<bool> {
        detached(|| Ok(self.0.lock()?.is_double()))
    }

    fn vertices(&self, stream: &Stream) -> Result<View> {
        detached(|| View::of_vec(self.0.lock()?.vertices(stream)?, ScalarType::F64))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = detached(|| Ok(self.0.lock()?.status(stream)?))?;
        Ok(named!(py, status.{skipped, first_skipped, ever_skipped, ever_invalid_query}))
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reset_status(stream)?))
    }
}
