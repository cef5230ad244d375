//! The fluid.

use broadleaf::cells::{Part, Relation};
use broadleaf::device::ScalarType::{Bool, F32, I32};
use broadleaf::fluid::{self, Collider, FluidOptions, FluidStatus, Start};
use pyo3::prelude::*;

use crate::error::{Result, invalid, work};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::{View, optional};
use crate::volume::{Room, Volume};

type Vector = [f32; 3];
/// The four counters, the flags, the iterations and the largest divergence.
type StatusTuple = ([u64; 4], u32, u32, f32);
type SolveTuple = (u32, bool, f32, f32, f32);

fn status_tuple(status: FluidStatus) -> StatusTuple {
    let counters = [status.steps, status.total_iterations, status.unconverged, status.removed];
    (counters, status.flags.bits(), status.iterations, status.max_divergence)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    voxel_size: f64,
    time_step: f32,
    gravity: Vector,
    collider: Option<(String, Vector, Vector)>,
    level_set: Option<Py<Volume>>,
    domain: Option<[Vector; 2]>,
    tolerance: f32,
    max_iterations: u32,
    room: Room,
}

impl Settings {
    fn options(&self) -> Result<FluidOptions> {
        let mut options = FluidOptions::new(self.voxel_size)
            .time_step(self.time_step)
            .gravity(self.gravity)
            .tolerance(self.tolerance)
            .max_iterations(self.max_iterations)
            .capacity(self.room.capacity());
        if let Some([min, max]) = self.domain {
            options = options.domain(min, max);
        }
        if let Some(level_set) = &self.level_set {
            options = options.level_set(level_set.get().with_single(|volume| Ok(volume.share()))?);
        }
        Ok(match &self.collider {
            None => options,
            Some((shape, first, second)) => options.collider(match shape.as_str() {
                "bowl" => Collider::Bowl { centre: *first, radius: second[0] },
                "tank" => Collider::Tank { min: *first, max: *second },
                "plane" => Collider::Plane { point: *first, normal: *second },
                _ => return Err(invalid(format!("there is no collider {shape:?}"))),
            }),
        })
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Fluid(Shared<fluid::Fluid>);

#[pymethods]
impl Fluid {
    /// The arrays are the positions, velocities, affine matrices, mask and environments.
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        arrays: [Option<Py<View>>; 5],
        environments: u32,
        settings: Settings,
    ) -> Result<Self> {
        work(py, || {
            let [positions, velocities, affine, mask, ids] =
                arrays.each_ref().map(|array| optional(array.as_ref().map(Py::get), &stream.0));
            let start = Start::new(positions?)
                .velocities(velocities?)
                .affine(affine?)
                .mask(mask?)
                .environments(ids?, environments);
            Ok(Self(Shared::new(fluid::Fluid::new(&stream.0, start, settings.options()?)?)))
        })
    }

    fn step(&self, py: Python<'_>, stream: &Stream) -> Result<()> {
        work(py, || Ok(self.0.lock()?.step(&stream.0)?))
    }

    fn advance(&self, py: Python<'_>, stream: &Stream, steps: u64) -> Result<StatusTuple> {
        work(py, || Ok(status_tuple(self.0.lock()?.advance(&stream.0, steps)?)))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, room: Room) -> Result<()> {
        work(py, || Ok(self.0.lock()?.reserve(&stream.0, room.capacity())?))
    }

    fn resume(&self, py: Python<'_>, stream: &Stream, counters: [u64; 4]) -> Result<()> {
        work(py, || Ok(self.0.lock()?.resume(&stream.0, counters)?))
    }

    fn status(&self, py: Python<'_>, stream: &Stream) -> Result<StatusTuple> {
        work(py, || Ok(status_tuple(self.0.lock()?.status(&stream.0)?)))
    }

    fn solves(&self, py: Python<'_>, stream: &Stream) -> Result<Vec<SolveTuple>> {
        let solves = work(py, || Ok(self.0.lock()?.solves(&stream.0)?))?;
        Ok(solves
            .iter()
            .map(|one| {
                (one.iterations, one.converged(), one.initial_residual, one.residual, one.max_divergence)
            })
            .collect())
    }

    /// Those of the constructor, in place.
    fn arrays(&self, py: Python<'_>) -> Result<[View; 5]> {
        work(py, || {
            let fluid = self.0.lock()?;
            Ok([
                View::of(fluid.positions(), F32)?,
                View::of(fluid.velocities(), F32)?,
                View::shaped(fluid.affine().cast()?, F32, vec![fluid.affine().len(), 3, 3]),
                View::of(fluid.alive(), Bool)?,
                View::of(fluid.environments(), I32)?,
            ])
        })
    }

    /// On the host: the cells' coordinates, environments, vertices and pressures, and the vertices' positions and
    /// velocities.
    fn fields(&self, py: Python<'_>, stream: &Stream) -> Result<[View; 6]> {
        work(py, || {
            let (fluid, stream) = (self.0.lock()?, &stream.0);
            let table = |relation| fluid.grid().table(stream, relation);
            Ok([
                View::of_vec(table(Relation::CellCoords)?.cast::<[i32; 3]>()?.to_vec(stream)?, I32)?,
                View::of_vec(table(Relation::CellEnvironments)?.to_vec(stream)?, I32)?,
                View::of_vec(table(Relation::CellVertices)?.cast::<[i32; 8]>()?.to_vec(stream)?, I32)?,
                View::of_vec(fluid.pressures(stream)?, F32)?,
                View::of_vec(fluid.grid().positions::<f32>(stream, Part::Vertex)?.to_vec(stream)?, F32)?,
                View::of_vec(fluid.vertex_velocities(stream)?, F32)?,
            ])
        })
    }
}
