//! Hash grids.

use broadleaf::device::ScalarType::{self, F32, F64};
use broadleaf::neighbors::{self, HashGridSet, Periods, Query};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::neighbor_results::{ImagePairs, NeighborLists};
use crate::pairs::PairList;
use crate::points::{Optional, Points};
use crate::records::{Named, named, record};
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::view::View;

fn query<'a>(stream: &Stream, at: Option<&'a Points>, radius: f64) -> Result<Query<'a>> {
    at.map_or(Ok(Query::own(radius)), |others| Ok(Query::at(others.cloud(stream)?, radius)))
}

/// Of a 3 x 3 array, or of one for each group.
fn periods_of(cells: &View) -> Result<Periods> {
    Ok(match cells.to_vec()?[..] {
        [cell] if cells.shape.len() == 2 => Periods::Cell(cell),
        ref cells => Periods::CellOfEachGroup(cells.to_vec()),
    })
}

record! {
    GridOptions {
        cell_size: f64,
        lengths: [f64; 3],
        /// If they are given, they stand in for the lengths.
        cells: Optional,
        capacity: usize,
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct HashGrid(Shared<broadleaf::HashGrid>);

#[pymethods]
impl HashGrid {
    #[new]
    fn new(stream: &Stream, points: &Points, given: &GridOptions) -> Result<Self> {
        let periods = given
            .cells
            .as_ref()
            .map_or(Ok(Periods::Lengths(given.lengths)), |cells| periods_of(cells.get()))?;
        let options = neighbors::GridOptions::new(given.cell_size).periods(periods).capacity(given.capacity);
        detached(|| Ok(Self(Shared::new(broadleaf::HashGrid::new(stream, points.cloud(stream)?, &options)?))))
    }

    #[staticmethod]
    fn table(stream: &Stream, grids: Vec<Py<Self>>) -> Result<View> {
        detached(|| {
            let locked = lock_all(grids.iter().map(|grid| &grid.get().0))?;
            let set = HashGridSet::new(
                stream,
                &grids.iter().map(|grid| locked.of(&grid.get().0)).collect::<Vec<_>>(),
            )?;
            View::of(set.table(), ScalarType::U64)
        })
    }

    fn rebuild(&self, stream: &Stream, points: &Points, cells: Option<&View>, wait: bool) -> Result<()> {
        if let Some(cells) = cells {
            return detached(|| {
                Ok(self.0.lock()?.rebuild_in_cells(stream, points.cloud(stream)?, periods_of(cells)?)?)
            });
        }
        let build =
            if wait { broadleaf::HashGrid::rebuild } else { broadleaf::HashGrid::rebuild_without_waiting };
        detached(|| Ok(build(&mut *self.0.lock()?, stream, points.cloud(stream)?)?))
    }

    fn reserve(&self, stream: &Stream, capacity: usize) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reserve(stream, capacity)?))
    }

    fn rows(&self, stream: &Stream) -> Result<usize> {
        detached(|| Ok(self.0.lock()?.rows(stream)?))
    }

    fn capacity(&self) -> Result<usize> {
        detached(|| Ok(self.0.lock()?.capacity()))
    }

    fn counts(&self, stream: &Stream, at: Option<&Points>, radius: f64, out: &View) -> Result<()> {
        detached(|| Ok(self.0.lock()?.counts_into(stream, &query(stream, at, radius)?, &out.buffer()?)?))
    }

    fn lists(&self, stream: &Stream, at: Option<&Points>, radius: f64, lists: &NeighborLists) -> Result<()> {
        detached(|| Ok(self.0.lock()?.lists(stream, &query(stream, at, radius)?, &mut *lists.0.lock()?)?))
    }

    fn pairs(&self, stream: &Stream, radius: f64, sort: bool, pairs: &PairList) -> Result<()> {
        let search = if sort { neighbors::HashGrid::sorted_pairs } else { neighbors::HashGrid::pairs };
        detached(|| Ok(search(&*self.0.lock()?, stream, radius, &mut *pairs.0.lock()?)?))
    }

    fn image_pairs(&self, stream: &Stream, radius: f64, sort: bool, pairs: &ImagePairs) -> Result<()> {
        let search =
            if sort { neighbors::HashGrid::sorted_image_pairs } else { neighbors::HashGrid::image_pairs };
        detached(|| Ok(search(&*self.0.lock()?, stream, radius, &mut *pairs.0.lock()?)?))
    }

    fn periods(&self) -> Result<View> {
        let (numbers, shape) = detached(|| {
            Ok(match self.0.lock()?.periods() {
                Periods::Lengths(lengths) => (vec![*lengths], vec![3]),
                Periods::Cell(cell) => (cell.to_vec(), vec![3, 3]),
                Periods::CellOfEachGroup(cells) => (cells.concat(), vec![cells.len(), 3, 3]),
            })
        })?;
        Ok(View::shaped(View::of_vec(numbers, F64)?.memory, F64, shape))
    }

    fn nearest(
        &self,
        stream: &Stream,
        at: Option<&Points>,
        radius: f64,
        k: u32,
        indices: &View,
        distances: &View,
    ) -> Result<()> {
        detached(|| {
            let (grid, query, indices) = (self.0.lock()?, query(stream, at, radius)?, indices.buffer()?);
            Ok(match distances.scalar {
                F32 => grid.nearest_into::<f32>(stream, &query, k, &indices, &distances.buffer()?),
                _ => grid.nearest_into::<f64>(stream, &query, k, &indices, &distances.buffer()?),
            }?)
        })
    }

    fn order(&self, stream: &Stream, out: &View) -> Result<()> {
        detached(|| Ok(self.0.lock()?.order_into(stream, &out.buffer()?)?))
    }

    /// Rows of a position and a group, NaN for a point that was left out.
    fn points(&self, stream: &Stream) -> Result<View> {
        let row = |point: Option<([f64; 3], i32)>| {
            point.map_or([f64::NAN; 4], |([x, y, z], group)| [x, y, z, group.into()])
        };
        detached(|| View::of_vec(self.0.lock()?.points(stream)?.into_iter().map(row).collect(), F64))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = detached(|| Ok(self.0.lock()?.status(stream)?))?;
        Ok(named!(py, status.{skipped, count_was_clamped, ever_invalid, ever_lacked_rows, ever_stale}))
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reset_status(stream)?))
    }

    fn validate(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.validate(stream)?))
    }
}
