//! Collision meshes and their filters.

use std::cell::RefCell;

use broadleaf::contact::{self, MeshOptions, Motion, PairType};
use broadleaf::device::ScalarType;
use pyo3::prelude::*;

use crate::bvh::{BuildTuple, build_tuple};
use crate::error::{Result, work};
use crate::pairs::PairList;
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;

thread_local! {
    /// What a filter's callable raised in the search that this thread is running.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// After an exception every pair passes, so that what the search leaves behind misses no collision.
fn call_filter(callable: &Py<PyAny>, a: u32, b: u32) -> bool {
    RAISED.with_borrow(Option::is_some)
        || Python::attach(|py| callable.bind(py).call1((a, b))?.is_truthy()).unwrap_or_else(|error| {
            RAISED.set(Some(error));
            true
        })
}

fn filtered_work<T: Send>(py: Python<'_>, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outcome = work(py, body);
    RAISED.take().map_or(outcome, |raised| Err(raised.into()))
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Filter(contact::Filter);

#[pymethods]
impl Filter {
    #[staticmethod]
    fn patches(labels: &View) -> Result<Self> {
        Ok(Self(contact::Filter::different_patches(&labels.to_vec()?)))
    }

    #[staticmethod]
    fn components() -> Self {
        Self(contact::Filter::different_components())
    }

    #[staticmethod]
    fn not_both_static(is_static: &View) -> Result<Self> {
        let flags: Vec<_> = is_static.to_vec::<u8>()?.into_iter().map(|flag| flag != 0).collect();
        Ok(Self(contact::Filter::not_both_static(&flags)))
    }

    /// Rows of two vertices and whether they pass.
    #[staticmethod]
    fn overrides(entries: &View, default: bool) -> Result<Self> {
        let entries = entries.to_vec::<[u32; 3]>()?.into_iter().map(|[a, b, passes]| ([a, b], passes != 0));
        Ok(Self(contact::Filter::overrides(entries, default)))
    }

    #[staticmethod]
    fn custom(passes: Py<PyAny>) -> Self {
        Self(contact::Filter::custom(move |a, b| call_filter(&passes, a, b)))
    }

    fn combine(&self, operator: &str, other: &Self) -> Self {
        let (own, other) = (self.0.clone(), other.0.clone());
        Self(match operator {
            "and" => own & other,
            "or" => own | other,
            _ => !own,
        })
    }
}

#[pyfunction]
pub fn edges_of(py: Python<'_>, faces: &View) -> Result<View> {
    work(py, || View::of_vec(contact::edges_of(&faces.to_vec()?), ScalarType::I32))
}

/// Start, end and radius.
#[derive(FromPyObject)]
pub struct MotionArrays(Py<View>, Option<Py<View>>, f64);

impl MotionArrays {
    fn on(&self, Stream(stream): &Stream) -> Result<Motion<'_>> {
        let start = self.0.get().input(stream)?;
        Ok(match &self.1 {
            Some(end) => Motion::between(start, end.get().input(stream)?),
            None => Motion::at(start),
        }
        .inflated(self.2))
    }
}

/// Its size, limiting pair and capped pairs.
type StepTuple = (f64, Option<(&'static str, u32, u32)>, u32);

fn step_tuple(step: contact::Step) -> StepTuple {
    (step.size, step.limiting_pair.map(|(pair_type, [a, b])| (pair_type.name(), a, b)), step.capped_pairs)
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct CollisionMesh(Shared<broadleaf::CollisionMesh>);

#[pymethods]
impl CollisionMesh {
    /// `topology` is edges and faces, and `modes` whether it is exact and whether brute force.
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        motion: MotionArrays,
        topology: (Option<Py<View>>, Py<View>),
        filter: Option<&Filter>,
        pair_types: Option<Vec<String>>,
        modes: (bool, bool),
    ) -> Result<Self> {
        work(py, || {
            let (edges, faces) =
                (topology.0.map(|edges| edges.get().to_vec()).transpose()?, topology.1.get().to_vec()?);
            let parse = |names: Vec<String>| {
                names.iter().map(|name| name.parse()).collect::<contact::Result<Vec<PairType>>>()
            };
            let pair_types = pair_types.map(parse).transpose()?;
            let mut options = MeshOptions::new().faces(&faces);
            options = edges.iter().fold(options, |options, edges| options.edges(edges));
            options = pair_types.iter().fold(options, |options, types| options.pair_types(types));
            options = filter.iter().fold(options, |options, filter| options.filter(filter.0.clone()));
            options = if modes.0 { options.exact() } else { options };
            options = if modes.1 { options.brute_force() } else { options };
            Ok(Self(Shared::new(broadleaf::CollisionMesh::new(&stream.0, motion.on(stream)?, &options)?)))
        })
    }

    fn build(&self, py: Python<'_>, stream: &Stream, motion: MotionArrays, sorts: bool) -> Result<()> {
        work(py, || {
            let (mut mesh, motion) = (self.0.lock()?, motion.on(stream)?);
            Ok(if sorts { mesh.rebuild(&stream.0, motion) } else { mesh.refit(&stream.0, motion) }?)
        })
    }

    /// Without a type of pair, the intersections.
    fn search(
        &self,
        py: Python<'_>,
        stream: &Stream,
        pair_type: Option<&str>,
        pairs: &PairList,
    ) -> Result<()> {
        filtered_work(py, || {
            let (mesh, pairs) = (self.0.lock()?, &mut *pairs.0.lock()?);
            Ok(match pair_type {
                Some(name) => mesh.candidates(&stream.0, name.parse()?, pairs),
                None => mesh.intersections(&stream.0, pairs),
            }?)
        })
    }

    /// Under one lock, so that the step read is this call's.
    fn max_step(
        &self,
        py: Python<'_>,
        stream: &Stream,
        min_distance: f64,
        wait: bool,
    ) -> Result<Option<StepTuple>> {
        filtered_work(py, || {
            let mut mesh = self.0.lock()?;
            mesh.submit_max_step(&stream.0, min_distance)?;
            Ok((wait && !stream.0.is_capturing()?)
                .then(|| mesh.last_step(&stream.0).map(step_tuple))
                .transpose()?)
        })
    }

    fn last_step(&self, py: Python<'_>, stream: &Stream) -> Result<StepTuple> {
        work(py, || Ok(step_tuple(self.0.lock()?.last_step(&stream.0)?)))
    }

    fn step_size(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of(&self.0.lock()?.step_size(), ScalarType::F64))
    }

    /// Times of impact with a minimum distance, and else distances.
    fn measure(
        &self,
        py: Python<'_>,
        stream: &Stream,
        pair_type: &str,
        pairs: &View,
        min_distance: Option<f64>,
        out: &View,
    ) -> Result<()> {
        work(py, || {
            let (mesh, pair_type, pairs, out) =
                (self.0.lock()?, pair_type.parse()?, pairs.input(&stream.0)?, out.buffer()?);
            Ok(match min_distance {
                Some(min_distance) => mesh.times_of_impact(&stream.0, pair_type, pairs, min_distance, &out),
                None => mesh.distances(&stream.0, pair_type, pairs, &out),
            }?)
        })
    }

    fn edges(&self, py: Python<'_>) -> Result<View> {
        work(py, || View::of_vec(self.0.lock()?.edges(), ScalarType::I32))
    }

    fn motion(&self, py: Python<'_>, stream: &Stream) -> Result<(View, f64)> {
        work(py, || {
            let (paths, radius) = self.0.lock()?.motion(&stream.0)?;
            Ok((View::of_vec(paths, ScalarType::F64)?, radius))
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
