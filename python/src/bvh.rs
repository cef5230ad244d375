//! Trees over boxes.

use broadleaf::contact::{self, BuildStatus, Rays};
use broadleaf::device::ScalarType;
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::pairs::PairList;
use crate::points::{Optional, input};
use crate::records::{Named, named, record};
use crate::shared::{Shared, lock_all};
use crate::stream::Stream;
use crate::view::View;

pub fn named_build_status(py: Python<'_>, status: BuildStatus) -> Result<Named<'_>> {
    Ok(named!(py, status.{skipped, first_skipped, ever_skipped, ever_stale}))
}

record! {
    /// Rays have their origins in `lower` and their directions in `upper`.
    Boxes {
        #[pyo3(get)]
        lower: Py<View>,
        upper: Py<View>,
        groups: Optional = None,
        count: Optional = None,
    }
}

impl Boxes {
    fn boxes(&self, stream: &Stream) -> Result<contact::Boxes<'_>> {
        let boxes = contact::Boxes::new(self.lower.get().input(stream)?, self.upper.get().input(stream)?);
        Ok(boxes.groups(input(&self.groups, stream)?).count(input(&self.count, stream)?))
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Bvh(Shared<broadleaf::Bvh>);

#[pymethods]
impl Bvh {
    #[new]
    fn new(stream: &Stream, boxes: &Boxes, capacity: usize) -> Result<Self> {
        detached(|| {
            Ok(Self(Shared::new(broadleaf::Bvh::with_capacity(stream, boxes.boxes(stream)?, capacity)?)))
        })
    }

    fn build(&self, stream: &Stream, boxes: &Boxes, sorts: bool) -> Result<()> {
        let build = if sorts { broadleaf::Bvh::rebuild } else { broadleaf::Bvh::refit };
        detached(|| Ok(build(&mut *self.0.lock()?, stream, boxes.boxes(stream)?)?))
    }

    fn pairs(&self, stream: &Stream, other: Option<&Self>, pairs: &PairList) -> Result<()> {
        detached(|| {
            let trees = lock_all([&self.0, &other.unwrap_or(self).0])?;
            let (own, pairs) = (trees.of(&self.0), &mut *pairs.0.lock()?);
            Ok(match other {
                Some(other) => own.pairs_with(stream, trees.of(&other.0), pairs),
                None => own.self_pairs(stream, pairs),
            }?)
        })
    }

    fn query(
        &self,
        stream: &Stream,
        queries: &Boxes,
        ray_length: Option<f64>,
        pairs: &PairList,
    ) -> Result<()> {
        detached(|| {
            let (tree, pairs) = (self.0.lock()?, &mut *pairs.0.lock()?);
            let Some(length) = ray_length else {
                return Ok(tree.query_boxes(stream, queries.boxes(stream)?, pairs)?);
            };
            let rays = Rays::new(queries.lower.get().input(stream)?, queries.upper.get().input(stream)?);
            Ok(tree.query_rays(stream, rays.groups(input(&queries.groups, stream)?).length(length), pairs)?)
        })
    }

    fn capacity(&self) -> Result<usize> {
        detached(|| Ok(self.0.lock()?.capacity()))
    }

    fn reserve(&self, stream: &Stream, capacity: usize) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reserve(stream, capacity)?))
    }

    /// Rows of both corners, inverted for a box that is empty, and the groups.
    fn boxes<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let (boxes, is_double) = detached(|| {
            let tree = self.0.lock()?;
            Ok((tree.exact_boxes(stream)?, tree.is_double()))
        })?;
        let (corners, groups): (Vec<_>, Vec<_>) =
            boxes.into_iter().map(|held| held.unwrap_or(([[1.0; 3], [0.0; 3]], 0))).unzip();
        let (corners, groups) =
            (View::of_vec(corners, ScalarType::F64)?, View::of_vec(groups, ScalarType::I32)?);
        Ok(named!(py, ; corners = corners, groups = groups, is_double = is_double))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_build_status(py, detached(|| Ok(self.0.lock()?.status(stream)?))?)
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reset_status(stream)?))
    }

    fn validate(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.validate(stream)?))
    }
}
