//! Cell grids.

use broadleaf::cells::{self, Bins, Part, Relation};
use broadleaf::device::ScalarType::{F32, I32};
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::Points;
use crate::records::{Named, chosen, named};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;
use crate::volume::{BuildOptions, Capacity, Volume, named_volume_status};

fn relation(name: &str) -> Result<Relation> {
    Ok(match name {
        "cell_coords" => Relation::CellCoords,
        "cell_environments" => Relation::CellEnvironments,
        "cell_vertices" => Relation::CellVertices,
        "cell_edges" => Relation::CellEdges,
        "cell_faces" => Relation::CellFaces,
        "edge_vertices" => Relation::EdgeVertices,
        "face_vertices" => Relation::FaceVertices,
        "face_cells" => Relation::FaceCells,
        "face_sides" => Relation::FaceSides,
        "boundary_faces" => Relation::BoundaryFaces,
        _ => return Err(invalid(format!("a cell grid has no table {name:?}"))),
    })
}

fn part(name: &str) -> Result<Part> {
    chosen(
        name,
        &[("cells", Part::Cell), ("vertices", Part::Vertex), ("edges", Part::Edge), ("faces", Part::Face)],
    )
}

/// The volume stays with its Python object, through which users can rebuild it, and is lent for each call.
#[pyclass(frozen, module = "broadleaf._core")]
pub struct CellGrid {
    grid: Shared<cells::CellGrid>,
    #[pyo3(get)]
    volume: Py<Volume>,
}

/// Hands the volume back even after a panic.
struct Loan<'a>(&'a mut cells::CellGrid, &'a mut broadleaf::Volume);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let shared = self.0.volume().share();
        *self.1 = std::mem::replace(self.0.volume_mut(), shared);
    }
}

impl CellGrid {
    fn with<T: Send>(&self, body: impl FnOnce(&mut cells::CellGrid) -> Result<T> + Send) -> Result<T> {
        detached(|| {
            self.volume.get().with_single(|volume| {
                let mut grid = self.grid.lock()?;
                std::mem::swap(grid.volume_mut(), volume);
                body(Loan(&mut grid, volume).0)
            })
        })
    }
}

#[pymethods]
impl CellGrid {
    #[new]
    fn new(stream: &Stream, volume: Py<Volume>) -> Result<Self> {
        let grid = detached(|| Ok(cells::CellGrid::from_volume(stream, volume.get().share()?)?))?;
        Ok(Self { grid: Shared::new(grid), volume })
    }

    #[staticmethod]
    fn from_particles(
        py: Python<'_>,
        stream: &Stream,
        particles: &Points,
        environments: Option<u32>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let mut grid = detached(|| {
            Ok(match environments {
                None => cells::CellGrid::from_points(stream, particles.on(stream)?, &options.build()?),
                Some(count) => cells::CellGrid::from_environments(
                    stream,
                    particles.particles(stream)?,
                    count,
                    &options.build()?,
                ),
            }?)
        })?;
        let shared = grid.volume().share();
        let volume = Py::new(py, Volume::from(std::mem::replace(grid.volume_mut(), shared)))?;
        Ok(Self { grid: Shared::new(grid), volume })
    }

    fn rebuild<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        particles: &Points,
        wait: bool,
    ) -> Result<Option<Named<'py>>> {
        let status = self.with(|grid| {
            let particles = particles.particles(stream)?;
            Ok(match wait {
                true => grid.rebuild(stream, particles),
                false => grid.rebuild_without_waiting(stream, particles).map(|()| None),
            }?)
        })?;
        status.map(|status| named_volume_status(py, status)).transpose()
    }

    fn is_current(&self, stream: &Stream) -> Result<bool> {
        self.with(|grid| Ok(grid.is_current(stream)?))
    }

    fn refresh(&self, stream: &Stream) -> Result<()> {
        self.with(|grid| Ok(grid.refresh(stream)?))
    }

    fn reserve(&self, stream: &Stream, room: &Capacity) -> Result<()> {
        self.with(|grid| Ok(grid.reserve(stream, room.capacity())?))
    }

    fn capacity(&self) -> Result<usize> {
        self.with(|grid| Ok(grid.capacity()))
    }

    fn environment_count(&self) -> Result<Option<u32>> {
        self.with(|grid| Ok(grid.environment_count()))
    }

    fn is_far(&self, stream: &Stream) -> Result<bool> {
        self.with(|grid| Ok(grid.is_far(stream)?))
    }

    fn environment_offsets(&self, stream: &Stream) -> Result<Vec<Option<[i32; 3]>>> {
        self.with(|grid| Ok(grid.environment_offsets(stream)?))
    }

    fn counts<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let counts = self.with(|grid| Ok(grid.counts(stream)?))?;
        Ok(named!(py, counts.{cells, vertices, edges, faces, boundary_faces}))
    }

    fn counts_into(&self, stream: &Stream, out: &View) -> Result<()> {
        self.with(|grid| Ok(out.buffer()?.copy_from(stream, &grid.live_counts()?)?))
    }

    fn table(&self, stream: &Stream, name: &str, out: &View) -> Result<()> {
        self.with(|grid| Ok(grid.table_into(stream, relation(name)?, &out.buffer()?)?))
    }

    fn positions(&self, stream: &Stream, name: &str, out: &View) -> Result<()> {
        self.with(|grid| {
            Ok(match out.scalar {
                F32 => grid.positions_into::<f32>(stream, part(name)?, &out.buffer()?),
                _ => grid.positions_into::<f64>(stream, part(name)?, &out.buffer()?),
            }?)
        })
    }

    fn locate(&self, stream: &Stream, particles: &Points, cells: &View, local: &View) -> Result<()> {
        self.with(|grid| {
            let (particles, cells) = (particles.particles(stream)?, cells.buffer()?);
            Ok(match local.scalar {
                F32 => grid.locate_into::<f32>(stream, particles, &cells, &local.buffer()?),
                _ => grid.locate_into::<f64>(stream, particles, &cells, &local.buffer()?),
            }?)
        })
    }

    fn bin<'py>(&self, py: Python<'py>, stream: &Stream, particles: &Points) -> Result<Named<'py>> {
        let Bins { cells, offsets, order } =
            self.with(|grid| Ok(grid.bin(stream, particles.particles(stream)?)?))?;
        Ok(
            named!(py, ; cells = View::of(&cells, I32)?, offsets = View::of(&offsets, I32)?, order = View::of(&order, I32)?),
        )
    }

    fn bin_into(
        &self,
        stream: &Stream,
        particles: &Points,
        cells: &View,
        offsets: &View,
        order: &View,
    ) -> Result<()> {
        let bins = Bins { cells: cells.buffer()?, offsets: offsets.buffer()?, order: order.buffer()? };
        self.with(|grid| Ok(grid.bin_into(stream, particles.particles(stream)?, &bins)?))
    }
}
