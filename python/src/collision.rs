//! Collision meshes and their filters.

use std::cell::RefCell;
use std::collections::BTreeMap;

use broadleaf::contact::{self, PairType};
use broadleaf::device::ScalarType;
use pyo3::prelude::*;

use crate::bvh::named_build_status;
use crate::error::{Result, detached};
use crate::pairs::PairList;
use crate::points::{Optional, input};
use crate::records::{Named, named, record};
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

pub fn filtered_work<T: Send>(body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outcome = detached(body);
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
pub fn edges_of(faces: &View) -> Result<View> {
    detached(|| View::of_vec(contact::edges_of(&faces.to_vec()?), ScalarType::I32))
}

record! {
    Motion {
        #[pyo3(get)]
        start: Py<View>,
        end: Optional = None,
        radius: Option<f64> = None,
        mask: Optional = None,
    }
}

impl Motion {
    pub fn on(&self, own @ Stream(stream): &Stream) -> Result<contact::Motion<'_>> {
        let start = self.start.get().input(stream)?;
        let motion = match &self.end {
            Some(end) => contact::Motion::between(start, end.get().input(stream)?),
            None => contact::Motion::at(start),
        };
        Ok(self.radius.into_iter().fold(motion.mask(input(&self.mask, own)?), contact::Motion::inflated))
    }
}

record! {
    MeshOptions {
        faces: Py<View>,
        edges: Optional,
        groups: Optional,
        filter: Option<Py<Filter>>,
        pair_types: Option<Vec<String>>,
        exact: bool,
        brute_force: bool,
    }
}

impl MeshOptions {
    pub fn build(&self, stream: &Stream, motion: &Motion) -> Result<broadleaf::CollisionMesh> {
        let (edges, faces) =
            (self.edges.as_ref().map(|edges| edges.get().to_vec()).transpose()?, self.faces.get().to_vec()?);
        let parse = |names: &Vec<String>| {
            names.iter().map(|name| name.parse()).collect::<contact::Result<Vec<PairType>>>()
        };
        let pair_types = self.pair_types.as_ref().map(parse).transpose()?;
        let groups = self.groups.as_ref().map(|groups| groups.get().to_vec()).transpose()?;
        let mut options = contact::MeshOptions::new().faces(&faces);
        options = groups.iter().fold(options, |options, groups| options.groups(groups));
        options = edges.iter().fold(options, |options, edges| options.edges(edges));
        options = pair_types.iter().fold(options, |options, types| options.pair_types(types));
        options = self.filter.iter().fold(options, |options, filter| options.filter(filter.get().0.clone()));
        options = if self.exact { options.exact() } else { options };
        options = if self.brute_force { options.brute_force() } else { options };
        Ok(broadleaf::CollisionMesh::new(stream, motion.on(stream)?, &options)?)
    }
}

/// The last step, and a copy of its groups' sizes if it has groups.
pub fn last_step(
    mesh: &broadleaf::CollisionMesh,
    Stream(stream): &Stream,
) -> Result<(contact::Step, Option<View>)> {
    let step = mesh.last_step(stream)?;
    let Some(ids) = mesh.group_ids() else { return Ok((step, None)) };
    let sizes = broadleaf::Buffer::for_overwrite(stream, ids.len())?;
    sizes.copy_from(stream, &mesh.step_sizes())?;
    Ok((step, Some(View::of(&sizes, ScalarType::F64)?)))
}

pub fn named_step(py: Python<'_>, (step, sizes): (contact::Step, Option<View>)) -> Result<Named<'_>> {
    let pair = step.limiting_pair.map(|(pair_type, [a, b])| (pair_type.name(), a, b));
    Ok(named!(py, step.{size, capped_pairs}; limiting_pair = pair, sizes = sizes))
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct CollisionMesh(Shared<broadleaf::CollisionMesh>);

#[pymethods]
impl CollisionMesh {
    #[new]
    fn new(stream: &Stream, motion: &Motion, given: &MeshOptions) -> Result<Self> {
        detached(|| Ok(Self(Shared::new(given.build(stream, motion)?))))
    }

    fn build(&self, stream: &Stream, motion: &Motion, sorts: bool) -> Result<()> {
        detached(|| {
            let (mut mesh, motion) = (self.0.lock()?, motion.on(stream)?);
            Ok(if sorts { mesh.rebuild(stream, motion) } else { mesh.refit(stream, motion) }?)
        })
    }

    /// Without a type of pair, the intersections.
    fn search(&self, stream: &Stream, pair_type: Option<&str>, pairs: &PairList) -> Result<()> {
        filtered_work(|| {
            let (mesh, pairs) = (self.0.lock()?, &mut *pairs.0.lock()?);
            Ok(match pair_type {
                Some(name) => mesh.candidates(stream, name.parse()?, pairs),
                None => mesh.intersections(stream, pairs),
            }?)
        })
    }

    /// Under one lock, so that the step read is this call's.
    fn max_step<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        min_distance: f64,
        wait: bool,
    ) -> Result<Option<Named<'py>>> {
        let step = filtered_work(|| {
            let mut mesh = self.0.lock()?;
            mesh.submit_max_step(stream, min_distance)?;
            (wait && !stream.is_capturing()?).then(|| last_step(&mesh, stream)).transpose()
        })?;
        step.map(|step| named_step(py, step)).transpose()
    }

    fn last_step<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_step(py, detached(|| last_step(&*self.0.lock()?, stream))?)
    }

    fn step_size(&self) -> Result<View> {
        detached(|| View::of(&self.0.lock()?.step_size(), ScalarType::F64))
    }

    fn by_group(&self) -> Result<BTreeMap<&str, View>> {
        detached(|| {
            let mesh = self.0.lock()?;
            Ok(BTreeMap::from([
                ("sizes", View::of(&mesh.step_sizes(), ScalarType::F64)?),
                ("active", View::of(mesh.active_groups(), ScalarType::Bool)?),
                ("failed", View::of(mesh.failed_groups(), ScalarType::Bool)?),
            ]))
        })
    }

    /// Times of impact with a minimum distance, and else distances.
    fn measure(
        &self,
        stream: &Stream,
        pair_type: &str,
        pairs: &View,
        min_distance: Option<f64>,
        out: &View,
    ) -> Result<()> {
        detached(|| {
            let (mesh, pair_type, pairs, out) =
                (self.0.lock()?, pair_type.parse()?, pairs.input(stream)?, out.buffer()?);
            Ok(match min_distance {
                Some(min_distance) => mesh.times_of_impact(stream, pair_type, pairs, min_distance, &out),
                None => mesh.distances(stream, pair_type, pairs, &out),
            }?)
        })
    }

    fn edges(&self) -> Result<View> {
        detached(|| View::of_vec(self.0.lock()?.edges(), ScalarType::I32))
    }

    fn motion<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let (paths, radius) = detached(|| Ok(self.0.lock()?.motion(stream)?))?;
        Ok(named!(py, ; paths = View::of_vec(paths, ScalarType::F64)?, radius = radius))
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
