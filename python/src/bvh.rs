//! Trees over boxes.

use broadleaf::contact::{Boxes, BuildStatus, Rays};
use broadleaf::device::{Input, ScalarType};
use pyo3::prelude::*;

use crate::error::{Result, work};
use crate::pairs::PairList;
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::view::{View, optional};

pub type BuildTuple = (u32, Option<u32>, bool);

pub fn build_tuple(status: BuildStatus) -> BuildTuple {
    (status.skipped, status.first_skipped, status.ever_skipped)
}

/// Lower corners or origins, upper corners or directions, groups and count.
#[derive(FromPyObject)]
pub struct BoxArrays(Py<View>, Py<View>, Option<Py<View>>, Option<Py<View>>);

impl BoxArrays {
    fn inputs(&self, Stream(stream): &Stream) -> Result<[Input<'_>; 4]> {
        let [a, b, c, d] = [Some(&self.0), Some(&self.1), self.2.as_ref(), self.3.as_ref()]
            .map(|array| optional(array.map(Py::get), stream));
        Ok([a?, b?, c?, d?])
    }

    fn boxes(&self, stream: &Stream) -> Result<Boxes<'_>> {
        let [lower, upper, groups, count] = self.inputs(stream)?;
        Ok(Boxes::new(lower, upper).groups(groups).count(count))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Bvh(Shared<broadleaf::Bvh>);

#[pymethods]
impl Bvh {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, boxes: BoxArrays, capacity: usize) -> Result<Self> {
        work(py, || {
            Ok(Self(Shared::new(broadleaf::Bvh::with_capacity(&stream.0, boxes.boxes(stream)?, capacity)?)))
        })
    }

    fn build(&self, py: Python<'_>, stream: &Stream, boxes: BoxArrays, sorts: bool) -> Result<()> {
        let build = if sorts { broadleaf::Bvh::rebuild } else { broadleaf::Bvh::refit };
        work(py, || Ok(build(&mut *self.0.lock()?, &stream.0, boxes.boxes(stream)?)?))
    }

    fn pairs(&self, py: Python<'_>, stream: &Stream, other: Option<&Self>, pairs: &PairList) -> Result<()> {
        work(py, || {
            let trees = lock_all([&self.0, &other.unwrap_or(self).0])?;
            let (own, pairs) = (trees.of(&self.0), &mut *pairs.0.lock()?);
            Ok(match other {
                Some(other) => own.pairs_with(&stream.0, trees.of(&other.0), pairs),
                None => own.self_pairs(&stream.0, pairs),
            }?)
        })
    }

    fn query(
        &self,
        py: Python<'_>,
        stream: &Stream,
        queries: BoxArrays,
        ray_length: Option<f32>,
        pairs: &PairList,
    ) -> Result<()> {
        work(py, || {
            let (tree, pairs) = (self.0.lock()?, &mut *pairs.0.lock()?);
            let Some(length) = ray_length else {
                return Ok(tree.query_boxes(&stream.0, queries.boxes(stream)?, pairs)?);
            };
            let [origins, directions, groups, _] = queries.inputs(stream)?;
            Ok(tree.query_rays(
                &stream.0,
                Rays::new(origins, directions).groups(groups).length(length),
                pairs,
            )?)
        })
    }

    fn capacity(&self, py: Python<'_>) -> Result<usize> {
        work(py, || Ok(self.0.lock()?.capacity()))
    }

    /// Rows of both corners, inverted for a box that is empty, and the groups.
    fn boxes(&self, py: Python<'_>, stream: &Stream) -> Result<(View, View)> {
        work(py, || {
            let row = |held: Option<(broadleaf::contact::Aabb, i32)>| {
                held.map_or(([[1.0f32; 3], [0.0; 3]], 0), |(bounds, group)| ([bounds.min, bounds.max], group))
            };
            let (corners, groups): (Vec<_>, Vec<_>) =
                self.0.lock()?.boxes(&stream.0)?.into_iter().map(row).unzip();
            Ok((View::of_vec(corners, ScalarType::F32)?, View::of_vec(groups, ScalarType::I32)?))
        })
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<BuildTuple> {
        work(py, || Ok(build_tuple(self.0.lock()?.status(&stream.0)?)))
    }

    fn reset_status(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reset_status(&stream.0)?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.validate(&stream.0)?))
    }
}
