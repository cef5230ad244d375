//! Cell grids.

use broadleaf::cells::{self, Bins, Entity, Relation};
use broadleaf::device::ScalarType::F32;
use pyo3::prelude::*;

use crate::error::{Result, invalid, work};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;
use crate::volume::{PointArrays, Volume};

/// The size given for vertices and for each level of nodes, and whether those may grow.
type Room = ([Option<u32>; 4], bool);
/// Flags, sticky flags, those of them from the volume, the need and the peak.
type StatusTuple = (u32, u32, u32, [u32; 4], [u32; 4]);

fn capacity((sizes, grows): Room) -> broadleaf::volume::Capacity {
    use broadleaf::volume::Capacity;
    let setters = [Capacity::voxels, Capacity::leaves, Capacity::lower_nodes, Capacity::upper_nodes];
    let start = if grows { Capacity::new().growable() } else { Capacity::new() };
    setters.into_iter().zip(sizes).fold(start, |room, (set, size)| size.map_or(room, |size| set(room, size)))
}

fn relation(name: &str) -> Result<Relation> {
    Ok(match name {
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

fn entity(name: &str) -> Result<Entity> {
    Ok(match name {
        "cells" => Entity::Cell,
        "vertices" => Entity::Vertex,
        "edges" => Entity::Edge,
        "faces" => Entity::Face,
        _ => return Err(invalid(format!("a cell grid has no positions of {name:?}"))),
    })
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct CellGrid(Shared<cells::CellGrid>);

#[pymethods]
impl CellGrid {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, volume: &Volume, room: Room) -> Result<Self> {
        work(py, || Ok(Self(Shared::new(cells::CellGrid::new(&stream.0, &volume.grids()?, capacity(room))?))))
    }

    fn refresh(&self, py: Python<'_>, stream: &Stream, volume: &Volume) -> Result<()> {
        work(py, || {
            let volume = volume.grids()?;
            Ok(self.0.lock()?.refresh(&stream.0, &volume)?)
        })
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, room: Room) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity(room))?))
    }

    fn capacity(&self, py: Python<'_>) -> Result<[u32; 5]> {
        work(py, || Ok(bytemuck::cast(self.0.lock()?.capacity())))
    }

    fn counts(&self, py: Python<'_>, stream: &Stream) -> Result<[u32; 5]> {
        work(py, || Ok(bytemuck::cast(self.0.lock()?.counts(&stream.0)?)))
    }

    fn counts_into(&self, py: Python<'_>, stream: &Stream, out: &View) -> Result<()> {
        work(py, || Ok(out.buffer()?.copy_from(&stream.0, &self.0.lock()?.device_counts()?)?))
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<StatusTuple> {
        let status = work(py, || Ok(self.0.lock()?.status(&stream.0)?))?;
        let (needed, peak) = (bytemuck::cast(status.needed), bytemuck::cast(status.peak));
        Ok((status.flags.bits(), status.sticky.bits(), status.volume_sticky.bits(), needed, peak))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn table(&self, py: Python<'_>, stream: &Stream, name: &str, out: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.list_into(&stream.0, relation(name)?, &out.buffer()?)?))
    }

    fn positions(&self, py: Python<'_>, stream: &Stream, name: &str, out: &View) -> Result<()> {
        work(py, || {
            let (grid, entity) = (self.0.lock()?, entity(name)?);
            Ok(match out.scalar {
                F32 => grid.positions_into::<f32>(&stream.0, entity, &out.buffer()?),
                _ => grid.positions_into::<f64>(&stream.0, entity, &out.buffer()?),
            }?)
        })
    }

    fn locate(
        &self,
        py: Python<'_>,
        stream: &Stream,
        points: PointArrays,
        cells: &View,
        local: &View,
    ) -> Result<()> {
        work(py, || {
            let (grid, points, cells) = (self.0.lock()?, points.on(stream)?, cells.buffer()?);
            Ok(match local.scalar {
                F32 => grid.locate_into::<f32>(&stream.0, points, &cells, &local.buffer()?),
                _ => grid.locate_into::<f64>(&stream.0, points, &cells, &local.buffer()?),
            }?)
        })
    }

    fn bin(
        &self,
        py: Python<'_>,
        stream: &Stream,
        points: PointArrays,
        offsets: &View,
        order: &View,
    ) -> Result<()> {
        work(py, || {
            let bins = Bins { offsets: offsets.buffer()?, order: order.buffer()? };
            Ok(self.0.lock()?.bin_into(&stream.0, points.on(stream)?, &bins)?)
        })
    }
}
