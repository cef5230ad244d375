//! Adaptive grids. They never change, so they need no lock.

use broadleaf::adaptive::{self, AdaptiveOptions, Grading, Part, Relation};
use broadleaf::device::ScalarType::F32;
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::Points;
use crate::records::{Named, chosen, named};
use crate::stream::Stream;
use crate::transform::Transform;
use crate::view::View;
use crate::volume::Volume;

fn graded(grading: Option<&str>) -> Result<AdaptiveOptions> {
    let choices = [("face", Grading::Face), ("vertex", Grading::Vertex)];
    Ok(AdaptiveOptions::new().grading(grading.map_or(Ok(Grading::None), |name| chosen(name, &choices))?))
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
    chosen(name, &[("cells", Part::Cell), ("faces", Part::Face)])
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct AdaptiveGrid(adaptive::AdaptiveGrid);

#[pymethods]
impl AdaptiveGrid {
    #[staticmethod]
    fn from_hierarchy(stream: &Stream, volumes: Vec<Py<Volume>>, grading: Option<&str>) -> Result<Self> {
        detached(|| {
            let volumes = volumes.iter().map(|volume| volume.get().share()).collect::<Result<Vec<_>>>()?;
            let volumes: Vec<_> = volumes.iter().collect();
            Ok(Self(adaptive::AdaptiveGrid::from_hierarchy(stream, &volumes, &graded(grading)?)?))
        })
    }

    #[staticmethod]
    fn from_field(
        stream: &Stream,
        coarse: &Volume,
        level_count: u32,
        field: &Volume,
        samples: u32,
        grading: Option<&str>,
    ) -> Result<Self> {
        detached(|| {
            let (coarse, field, options) =
                (coarse.share()?, field.share()?, graded(grading)?.samples(samples));
            Ok(Self(adaptive::AdaptiveGrid::from_field(stream, &coarse, level_count, &field, &options)?))
        })
    }

    #[staticmethod]
    fn from_points(
        stream: &Stream,
        particles: &Points,
        levels: &View,
        level_count: u32,
        environment_count: Option<u32>,
        finest: &Transform,
        grading: Option<&str>,
    ) -> Result<Self> {
        detached(|| {
            let options =
                environment_count.into_iter().fold(graded(grading)?, AdaptiveOptions::environment_count);
            let (particles, levels) = (particles.particles(stream)?, levels.input(stream)?);
            Ok(Self(adaptive::AdaptiveGrid::from_points(
                stream,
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

    fn is_far(&self, stream: &Stream) -> Result<bool> {
        detached(|| Ok(self.0.is_far(stream)?))
    }

    fn counts<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let counts = self.0.counts();
        Ok(named!(py, counts.{cells, faces, boundary_faces}))
    }

    fn status(&self, stream: &Stream) -> Result<u32> {
        detached(|| Ok(self.0.status(stream)?.bits()))
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.reset_status(stream)?))
    }

    fn transform(&self) -> Transform {
        Transform(*self.0.transform())
    }

    fn table(&self, stream: &Stream, name: &str, out: &View) -> Result<()> {
        detached(|| Ok(self.0.table_into(stream, relation(name)?, &out.buffer()?)?))
    }

    fn positions(&self, stream: &Stream, name: &str, out: &View) -> Result<()> {
        detached(|| {
            Ok(match out.scalar {
                F32 => self.0.positions_into::<f32>(stream, part(name)?, &out.buffer()?),
                _ => self.0.positions_into::<f64>(stream, part(name)?, &out.buffer()?),
            }?)
        })
    }

    fn locate(&self, stream: &Stream, particles: &Points, cells: &View, local: &View) -> Result<()> {
        detached(|| {
            let (particles, cells) = (particles.particles(stream)?, cells.buffer()?);
            Ok(match local.scalar {
                F32 => self.0.locate_into::<f32>(stream, particles, &cells, &local.buffer()?),
                _ => self.0.locate_into::<f64>(stream, particles, &cells, &local.buffer()?),
            }?)
        })
    }
}
