//! Room for the results of a hash grid's searches.

use broadleaf::device::ScalarType::{F32, F64, I32};
use broadleaf::neighbors::{self, Distances, ListOptions};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::pairs::room;
use crate::records::{Named, named};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;

room!(NeighborLists(neighbors::NeighborLists) {
    /// Without `is_double` it has no distances.
    #[new]
    fn new(
        stream: &Stream,
        queries: usize,
        capacity: Option<usize>,
        is_double: Option<bool>,
        sort: bool,
    ) -> Result<Self> {
        let mut options = capacity.into_iter().fold(ListOptions::new(), ListOptions::capacity);
        if let Some(is_double) = is_double {
            options = options.distances(if is_double { Distances::Double } else { Distances::Single });
        }
        options = if sort { options.sorted() } else { options };
        detached(|| Ok(Self(Shared::new(neighbors::NeighborLists::new(stream, queries, &options)?))))
    }

    /// Offsets, indices and distances: with a stream the part that is used, and else all the room.
    fn arrays<'py>(&self, py: Python<'py>, stream: Option<&Stream>) -> Result<Named<'py>> {
        let (offsets, indices, distances) = detached(|| {
            let lists = self.0.lock()?;
            let used = 0..stream.map_or(Ok(lists.capacity()), |stream| lists.stored(stream))?;
            let distances = match (lists.distances::<f32>(), lists.distances::<f64>()) {
                (Ok(distances), _) => Some(View::of(&distances.range(used.clone())?, F32)?),
                (_, Ok(distances)) => Some(View::of(&distances.range(used.clone())?, F64)?),
                _ => None,
            };
            Ok((View::of(lists.offsets(), I32)?, View::of(&lists.indices().range(used)?, I32)?, distances))
        })?;
        Ok(named!(py, ; offsets = offsets, indices = indices, distances = distances))
    }
});

room!(ImagePairs(neighbors::ImagePairs) {
    #[new]
    fn new(stream: &Stream, capacity: Option<usize>) -> Result<Self> {
        detached(|| Ok(Self(Shared::new(neighbors::ImagePairs::new(stream, capacity)?))))
    }

    /// With a stream the part that is used, and else all the room.
    fn arrays<'py>(&self, py: Python<'py>, stream: Option<&Stream>) -> Result<Named<'py>> {
        let (pairs, shifts) = detached(|| {
            let found = self.0.lock()?;
            let used = 0..stream.map_or(Ok(found.capacity()), |stream| found.stored(stream))?;
            Ok((View::of(&found.pairs().range(used.clone())?, I32)?, View::of(&found.shifts().range(used)?, I32)?))
        })?;
        Ok(named!(py, ; pairs = pairs, shifts = shifts))
    }

    fn count(&self) -> Result<View> {
        detached(|| View::of(&self.0.lock()?.count(), I32))
    }
});
