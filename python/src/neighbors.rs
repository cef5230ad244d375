//! Hash grids and their lists.

use broadleaf::device::ScalarType::{self, F32, F64, I32};
use broadleaf::neighbors::{self, Distances, GridOptions, HashGridSet, ListOptions, Query};
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::pairs::{PairList, named_status};
use crate::records::{Named, Points, named};
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::view::View;

fn query<'a>(stream: &Stream, at: Option<&'a Points>, radius: f64) -> Result<Query<'a>> {
    at.map_or(Ok(Query::own(radius)), |others| Ok(Query::at(others.cloud(stream)?, radius)))
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct HashGrid(Shared<broadleaf::HashGrid>);

#[pymethods]
impl HashGrid {
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        points: &Points,
        cell_size: f64,
        periods: [f64; 3],
        capacity: usize,
    ) -> Result<Self> {
        let options = GridOptions::new(cell_size).periodic(periods).capacity(capacity);
        work(py, || {
            Ok(Self(Shared::new(broadleaf::HashGrid::new(&stream.0, points.cloud(stream)?, &options)?)))
        })
    }

    #[staticmethod]
    fn table(py: Python<'_>, stream: &Stream, grids: Vec<Py<Self>>) -> Result<View> {
        work(py, || {
            let locked = lock_all(grids.iter().map(|grid| &grid.get().0))?;
            let set = HashGridSet::new(
                &stream.0,
                &grids.iter().map(|grid| locked.of(&grid.get().0)).collect::<Vec<_>>(),
            )?;
            View::of(set.table(), ScalarType::U64)
        })
    }

    fn rebuild(&self, py: Python<'_>, stream: &Stream, points: &Points, wait: bool) -> Result<()> {
        let build =
            if wait { broadleaf::HashGrid::rebuild } else { broadleaf::HashGrid::rebuild_without_waiting };
        work(py, || Ok(build(&mut *self.0.lock()?, &stream.0, points.cloud(stream)?)?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, capacity: usize) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity)?))
    }

    fn rows(&self, py: Python<'_>, stream: &Stream) -> Result<usize> {
        work(py, || Ok(self.0.lock()?.rows(&stream.0)?))
    }

    fn capacity(&self, py: Python<'_>) -> Result<usize> {
        work(py, || Ok(self.0.lock()?.capacity()))
    }

    fn counts(
        &self,
        py: Python<'_>,
        stream: &Stream,
        at: Option<&Points>,
        radius: f64,
        out: &View,
    ) -> Result<()> {
        work(py, || Ok(self.0.lock()?.counts_into(&stream.0, &query(stream, at, radius)?, &out.buffer()?)?))
    }

    fn lists(
        &self,
        py: Python<'_>,
        stream: &Stream,
        at: Option<&Points>,
        radius: f64,
        lists: &NeighborLists,
    ) -> Result<()> {
        work(py, || {
            Ok(self.0.lock()?.lists(&stream.0, &query(stream, at, radius)?, &mut *lists.0.lock()?)?)
        })
    }

    fn pairs(
        &self,
        py: Python<'_>,
        stream: &Stream,
        radius: f64,
        sort: bool,
        pairs: &PairList,
    ) -> Result<()> {
        let search = if sort { neighbors::HashGrid::sorted_pairs } else { neighbors::HashGrid::pairs };
        work(py, || Ok(search(&*self.0.lock()?, &stream.0, radius, &mut *pairs.0.lock()?)?))
    }

    #[expect(clippy::too_many_arguments, reason = "they are those of the Python method")]
    fn nearest(
        &self,
        py: Python<'_>,
        stream: &Stream,
        at: Option<&Points>,
        radius: f64,
        k: u32,
        indices: &View,
        distances: &View,
    ) -> Result<()> {
        work(py, || {
            let (grid, query, indices) = (self.0.lock()?, query(stream, at, radius)?, indices.buffer()?);
            Ok(match distances.scalar {
                F32 => grid.nearest_into::<f32>(&stream.0, &query, k, &indices, &distances.buffer()?),
                _ => grid.nearest_into::<f64>(&stream.0, &query, k, &indices, &distances.buffer()?),
            }?)
        })
    }

    fn order(&self, py: Python<'_>, stream: &Stream, out: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.order_into(&stream.0, &out.buffer()?)?))
    }

    /// Rows of a position and a group, NaN for a point that was left out.
    fn points(&self, py: Python<'_>, stream: &Stream) -> Result<View> {
        let row = |point: Option<([f64; 3], i32)>| {
            point.map_or([f64::NAN; 4], |([x, y, z], group)| [x, y, z, group.into()])
        };
        work(py, || View::of_vec(self.0.lock()?.points(&stream.0)?.into_iter().map(row).collect(), F64))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = work(py, || Ok(self.0.lock()?.status(&stream.0)?))?;
        Ok(named!(py, status.{skipped, count_was_clamped, ever_invalid, ever_lacked_rows, ever_stale}))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.validate(&stream.0)?))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct NeighborLists(Shared<neighbors::NeighborLists>);

#[pymethods]
impl NeighborLists {
    /// `distance_bytes` is 0, 4 or 8.
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        queries: usize,
        capacity: Option<usize>,
        distance_bytes: usize,
        sort: bool,
    ) -> Result<Self> {
        let mut options = capacity.into_iter().fold(ListOptions::new(), ListOptions::capacity);
        options = [Distances::Single, Distances::Double]
            .into_iter()
            .filter(|&precision| precision as usize == distance_bytes)
            .fold(options, ListOptions::distances);
        options = if sort { options.sorted() } else { options };
        work(py, || Ok(Self(Shared::new(neighbors::NeighborLists::new(&stream.0, queries, &options)?))))
    }

    /// Offsets, indices and distances: with a stream the part that is used, and else all the room.
    fn arrays<'py>(&self, py: Python<'py>, stream: Option<&Stream>) -> Result<Named<'py>> {
        let (offsets, indices, distances) = work(py, || {
            let lists = self.0.lock()?;
            let used = 0..stream.map_or(Ok(lists.capacity()), |stream| lists.stored(&stream.0))?;
            let distances = match (lists.distances::<f32>(), lists.distances::<f64>()) {
                (Ok(distances), _) => Some(View::of(&distances.range(used.clone())?, F32)?),
                (_, Ok(distances)) => Some(View::of(&distances.range(used.clone())?, F64)?),
                _ => None,
            };
            Ok((View::of(lists.offsets(), I32)?, View::of(&lists.indices().range(used)?, I32)?, distances))
        })?;
        Ok(named!(py, ; offsets = offsets, indices = indices, distances = distances))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_status(py, work(py, || Ok(self.0.lock()?.status(&stream.0)?))?)
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, capacity: usize) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity)?))
    }
}
