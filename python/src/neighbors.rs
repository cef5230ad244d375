//! Hash grids and their lists.

use broadleaf::device::ScalarType::{self, F32, F64, I32};
use broadleaf::neighbors::{self, Cloud, Distances, GridOptions, HashGridSet, ListOptions, Query};
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::pairs::{PairList, StatusTuple, status_tuple};
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::view::{View, optional};

/// Positions, mask, groups and count.
#[derive(FromPyObject)]
pub struct CloudArrays(Py<View>, Option<Py<View>>, Option<Py<View>>, Option<Py<View>>);

impl CloudArrays {
    fn on(&self, Stream(stream): &Stream) -> Result<Cloud<'_>> {
        let [mask, groups, count] =
            [&self.1, &self.2, &self.3].map(|array| optional(array.as_ref().map(Py::get), stream));
        Ok(Cloud::new(self.0.get().input(stream)?).mask(mask?).groups(groups?).count(count?))
    }
}

/// Other points or none, and the radius.
#[derive(FromPyObject)]
pub struct QueryArrays(Option<CloudArrays>, f64);

impl QueryArrays {
    fn on(&self, stream: &Stream) -> Result<Query<'_>> {
        self.0.as_ref().map_or(Ok(Query::own(self.1)), |others| Ok(Query::at(others.on(stream)?, self.1)))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct HashGrid(Shared<broadleaf::HashGrid>);

#[pymethods]
impl HashGrid {
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        points: CloudArrays,
        cell_size: f64,
        periods: [f64; 3],
        capacity: usize,
    ) -> Result<Self> {
        let options = GridOptions::new(cell_size).periodic(periods).capacity(capacity);
        work(py, || Ok(Self(Shared::new(broadleaf::HashGrid::new(&stream.0, points.on(stream)?, &options)?))))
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

    fn rebuild(&self, py: Python<'_>, stream: &Stream, points: CloudArrays) -> Result<()> {
        work(py, || Ok(self.0.lock()?.rebuild(&stream.0, points.on(stream)?)?))
    }

    fn rows(&self, py: Python<'_>, stream: &Stream) -> Result<usize> {
        work(py, || Ok(self.0.lock()?.rows(&stream.0)?))
    }

    fn capacity(&self, py: Python<'_>) -> Result<usize> {
        work(py, || Ok(self.0.lock()?.capacity()))
    }

    fn counts(&self, py: Python<'_>, stream: &Stream, query: QueryArrays, out: &View) -> Result<()> {
        work(py, || Ok(self.0.lock()?.counts_into(&stream.0, &query.on(stream)?, &out.buffer()?)?))
    }

    fn lists(
        &self,
        py: Python<'_>,
        stream: &Stream,
        query: QueryArrays,
        lists: &NeighborLists,
    ) -> Result<()> {
        work(py, || Ok(self.0.lock()?.lists(&stream.0, &query.on(stream)?, &mut *lists.0.lock()?)?))
    }

    fn pairs(&self, py: Python<'_>, stream: &Stream, radius: f64, pairs: &PairList) -> Result<()> {
        work(py, || Ok(self.0.lock()?.pairs(&stream.0, radius, &mut *pairs.0.lock()?)?))
    }

    fn nearest(
        &self,
        py: Python<'_>,
        stream: &Stream,
        query: QueryArrays,
        k: u32,
        indices: &View,
        distances: &View,
    ) -> Result<()> {
        work(py, || {
            let (grid, query, indices) = (self.0.lock()?, query.on(stream)?, indices.buffer()?);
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

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<(u32, bool, bool, bool)> {
        let status = work(py, || Ok(self.0.lock()?.status(&stream.0)?))?;
        Ok((status.skipped, status.count_was_clamped, status.ever_invalid, status.ever_lacked_rows))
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
    fn arrays(&self, py: Python<'_>, stream: Option<&Stream>) -> Result<(View, View, Option<View>)> {
        work(py, || {
            let lists = self.0.lock()?;
            let used = 0..stream.map_or(Ok(lists.capacity()), |stream| lists.stored(&stream.0))?;
            let distances = match (lists.distances::<f32>(), lists.distances::<f64>()) {
                (Ok(distances), _) => Some(View::of(&distances.range(used.clone())?, F32)?),
                (_, Ok(distances)) => Some(View::of(&distances.range(used.clone())?, F64)?),
                _ => None,
            };
            Ok((View::of(lists.offsets(), I32)?, View::of(&lists.indices().range(used)?, I32)?, distances))
        })
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<StatusTuple> {
        work(py, || Ok(status_tuple(self.0.lock()?.status(&stream.0)?)))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, capacity: usize) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, capacity)?))
    }
}
