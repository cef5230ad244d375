//! Queries of triangle meshes.

use broadleaf::device::math::Real;
use broadleaf::device::{Element, ScalarType};
use broadleaf::surface::{Closest, Hits, Queries, Rays};
use broadleaf::{Buffer, Surface as Core};
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::records::{Named, Optional, input, named, record};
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
        Ok(Queries::at(self.points.get().input(&stream.0)?)
            .groups(input(&self.groups, stream)?)
            .max_distance(self.max_distance))
    }

    pub fn rays(&self, stream: &Stream) -> Result<Rays<'_>> {
        let rays = Rays::new(self.points.get().input(&stream.0)?, input(&self.directions, stream)?);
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
    view.as_ref().map_or_else(|| Ok(Buffer::empty(&stream.0)?), |view| view.get().buffer())
}

impl SurfaceResults {
    fn fill<R: Real>(&self, surface: &Core, stream: &Stream, queries: &SurfaceQueries) -> Result<()> {
        let (distances, faces) = (wanted::<R>(&self.distances, stream)?, wanted(&self.faces, stream)?);
        let (barycentric, vectors) = (wanted(&self.barycentric, stream)?, wanted(&self.vectors, stream)?);
        Ok(match queries.directions {
            Some(_) => surface.cast_rays_into(
                &stream.0,
                &queries.rays(stream)?,
                &Hits { distances, faces, barycentric, normals: vectors },
            ),
            None => surface.closest_into(
                &stream.0,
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
    fn new(
        py: Python<'_>,
        stream: &Stream,
        vertices: &View,
        faces: &View,
        groups: Option<&View>,
    ) -> Result<Self> {
        work(py, || {
            let (vertices, groups) = (vertices.input(&stream.0)?, groups.map(View::to_vec).transpose()?);
            Ok(Self(Shared::new(Core::with_groups(
                &stream.0,
                vertices,
                &faces.to_vec()?,
                groups.as_deref(),
            )?)))
        })
    }

    fn build(&self, py: Python<'_>, stream: &Stream, vertices: &View, sorts: bool) -> Result<()> {
        let build = if sorts { Core::rebuild } else { Core::refit };
        work(py, || Ok(build(&mut *self.0.lock()?, &stream.0, vertices.input(&stream.0)?)?))
    }

    fn rebuild_without_waiting(&self, py: Python<'_>, stream: &Stream, vertices: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.rebuild_without_waiting(&stream.0, vertices.input(&stream.0)?)?))
    }

    /// Closest points, or hits.
    fn find(
        &self,
        py: Python<'_>,
        stream: &Stream,
        queries: &SurfaceQueries,
        out: &SurfaceResults,
    ) -> Result<()> {
        let fill = if out.is_double { SurfaceResults::fill::<f64> } else { SurfaceResults::fill::<f32> };
        work(py, || fill(out, &*self.0.lock()?, stream, queries))
    }

    /// Whether each point is inside, or each ray hits.
    fn test(&self, py: Python<'_>, stream: &Stream, queries: &SurfaceQueries, out: &View) -> Result<()> {
        work(py, || {
            Ok(match queries.directions {
                Some(_) => self.0.lock()?.occluded_into(&stream.0, &queries.rays(stream)?, &out.buffer()?),
                None => self.0.lock()?.contains_into(&stream.0, &queries.points(stream)?, &out.buffer()?),
            }?)
        })
    }

    /// Signed distances, or else winding numbers.
    fn measure(
        &self,
        py: Python<'_>,
        stream: &Stream,
        queries: &SurfaceQueries,
        is_distance: bool,
        out: &View,
    ) -> Result<()> {
        work(py, || {
            let (surface, queries) = (self.0.lock()?, queries.points(stream)?);
            Ok(match (is_distance, out.scalar == ScalarType::F64) {
                (true, true) => surface.signed_distance_into::<f64>(&stream.0, &queries, &out.buffer()?),
                (true, false) => surface.signed_distance_into::<f32>(&stream.0, &queries, &out.buffer()?),
                (false, true) => surface.winding_number_into::<f64>(&stream.0, &queries, &out.buffer()?),
                (false, false) => surface.winding_number_into::<f32>(&stream.0, &queries, &out.buffer()?),
            }?)
        })
    }

    fn is_double(&self, py: Python<'_>) -> Result<bool> {
        work(py, || Ok(self.0.lock()?.is_double()))
    }

    fn vertices(&self, py: Python<'_>, stream: &Stream) -> Result<View> {
        work(py, || View::of_vec(self.0.lock()?.vertices(&stream.0)?, ScalarType::F64))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = work(py, || Ok(self.0.lock()?.status(&stream.0)?))?;
        Ok(named!(py, status.{skipped, first_skipped, ever_skipped, ever_invalid_query}))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }
}
