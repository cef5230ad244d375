//! Adaptive grids. They never change, so they need no lock.

use broadleaf::adaptive::{self, AdaptiveOptions, Grading, Part, Relation};
use broadleaf::device::ScalarType::F32;
use pyo3::prelude::*;

use crate::error::{Result, invalid, work};
use crate::records::{Named, Points, named};
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::View;
use crate::volume::Volume;

fn graded(grading: Option<&str>) -> Result<AdaptiveOptions> {
    Ok(AdaptiveOptions::new().grading(match grading {
        None => Grading::None,
        Some("face") => Grading::Face,
        Some("vertex") => Grading::Vertex,
        Some(name) => return Err(invalid(format!("there is no grading {name:?}"))),
    }))
}

fn relation(name: &str) -> Result<Relation> {
    Ok(match name {
        "cell_coords" => Relation::CellCoords,
        "cell_levels" => Relation::CellLevels,
        "cell_environments" => Relation::CellEnvironments,
        "face_cells" => Relation::FaceCells,
        "face_sides" => Relation::FaceSides,
        "face_levels" => Relation::FaceLevels,
        "boundary_faces" => Relation::BoundaryFaces,
        _ => return Err(invalid(format!("an adaptive grid has no table {name:?}"))),
    })
}

fn part(name: &str) -> Result<Part> {
    match name {
        "cells" => Ok(Part::Cell),
        "faces" => Ok(Part::Face),
        _ => Err(invalid(format!("an adaptive grid has no positions of {name:?}"))),
    }
}

fn shared(volume: &Volume) -> Result<broadleaf::Volume> {
    volume.with_single(|volume| Ok(volume.share()))
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct AdaptiveGrid(adaptive::AdaptiveGrid);

#[pymethods]
impl AdaptiveGrid {
    #[staticmethod]
    fn from_hierarchy(
        py: Python<'_>,
        stream: &Stream,
        volumes: Vec<Py<Volume>>,
        grading: Option<&str>,
    ) -> Result<Self> {
        work(py, || {
            let volumes = volumes.iter().map(|volume| shared(volume.get())).collect::<Result<Vec<_>>>()?;
            let volumes: Vec<_> = volumes.iter().collect();
            Ok(Self(adaptive::AdaptiveGrid::from_hierarchy(&stream.0, &volumes, &graded(grading)?)?))
        })
    }

    #[staticmethod]
    fn from_field(
        py: Python<'_>,
        stream: &Stream,
        coarse: &Volume,
        level_count: u32,
        field: &Volume,
        samples: u32,
        grading: Option<&str>,
    ) -> Result<Self> {
        work(py, || {
            let (coarse, field, options) =
                (shared(coarse)?, shared(field)?, graded(grading)?.samples(samples));
            Ok(Self(adaptive::AdaptiveGrid::from_field(&stream.0, &coarse, level_count, &field, &options)?))
        })
    }

    #[expect(clippy::too_many_arguments, reason = "they are those of the Python method")]
    #[staticmethod]
    fn from_points(
        py: Python<'_>,
        stream: &Stream,
        particles: &Points,
        levels: &View,
        level_count: u32,
        environment_count: Option<u32>,
        finest: &Transform,
        grading: Option<&str>,
    ) -> Result<Self> {
        work(py, || {
            let options =
                environment_count.into_iter().fold(graded(grading)?, AdaptiveOptions::environment_count);
            let (particles, levels) = (particles.particles(stream)?, levels.input(&stream.0)?);
            Ok(Self(adaptive::AdaptiveGrid::from_points(
                &stream.0,
                particles,
                levels,
                level_count,
                &finest.0,
                &options,
            )?))
        })
    }

    fn level_count(&self) -> u32 {
        self.0.level_count()
    }

    fn environment_count(&self) -> Option<u32> {
        self.0.environment_count()
    }

    fn is_far(&self, py: Python<'_>, stream: &Stream) -> Result<bool> {
        work(py, || Ok(self.0.is_far(&stream.0)?))
    }

    fn counts<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let counts = self.0.counts();
        Ok(named!(py, counts.{cells, faces, boundary_faces}))
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<u32> {
        work(py, || Ok(self.0.status(&stream.0)?.bits()))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.reset_status(&stream.0)?))
    }

    fn transform(&self) -> Transform {
        Transform(*self.0.transform())
    }

    fn table(&self, py: Python<'_>, stream: &Stream, name: &str, out: &View) -> Result<()> {
        work(py, || Ok(self.0.table_into(&stream.0, relation(name)?, &out.buffer()?)?))
    }

    fn positions(&self, py: Python<'_>, stream: &Stream, name: &str, out: &View) -> Result<()> {
        work(py, || {
            Ok(match out.scalar {
                F32 => self.0.positions_into::<f32>(&stream.0, part(name)?, &out.buffer()?),
                _ => self.0.positions_into::<f64>(&stream.0, part(name)?, &out.buffer()?),
            }?)
        })
    }

    fn locate(
        &self,
        py: Python<'_>,
        stream: &Stream,
        particles: &Points,
        cells: &View,
        local: &View,
    ) -> Result<()> {
        work(py, || {
            let (particles, cells) = (particles.particles(stream)?, cells.buffer()?);
            Ok(match local.scalar {
                F32 => self.0.locate_into::<f32>(&stream.0, particles, &cells, &local.buffer()?),
                _ => self.0.locate_into::<f64>(&stream.0, particles, &cells, &local.buffer()?),
            }?)
        })
    }
}
