//! The fluid.

use std::collections::BTreeMap;

use broadleaf::cells::{Part, Relation};
use broadleaf::device::ScalarType::{Bool, F32, F64, I32};
use broadleaf::fluid::{self, FluidStatus, Method, Solve, Start};
use pyo3::prelude::*;

use crate::error::{Result, detached, invalid};
use crate::points::{Optional, Points, input};
use crate::records::{Named, named, record};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::View;
use crate::volume::{Capacity, Volume};

type Vector = [f64; 3];

fn named_status(py: Python<'_>, status: FluidStatus) -> Result<Named<'_>> {
    Ok(
        named!(py, status.{steps, substeps, moved_out, total_iterations, unconverged, removed, iterations, max_divergence}; flags = status.flags.bits()),
    )
}

record! {
    Collider {
        shape: String,
        /// A bowl's centre, a tank's lowest corner, or a point of a plane.
        first: Vector,
        /// Its radius three times, its highest corner, or its normal.
        second: Vector,
    }
}

record! {
    FluidOptions {
        voxel_size: f64,
        time_step: f32,
        gravity: [f32; 3],
        collider: Option<Py<Collider>>,
        collider_offset: Vec<[f32; 3]>,
        level_set_offset: Vec<[f32; 3]>,
        level_set: Option<Py<Volume>>,
        domain: Option<[Vector; 2]>,
        is_nodal: bool,
        max_travel: f32,
        damping: f32,
        particles_per_cell: Vec<f32>,
        tolerance: Option<f32>,
        max_iterations: u32,
        environment_count: u32,
        capacity: Py<Capacity>,
    }
}

record! {
    /// What a stored fluid goes on counting from.
    Counters {
        steps: u64,
        total_iterations: u64,
        unconverged: u64,
        removed: u64,
        substeps: u64,
        moved_out: u64,
    }
}

impl FluidOptions {
    fn options(&self) -> Result<fluid::FluidOptions> {
        let mut options = fluid::FluidOptions::new(self.voxel_size)
            .time_step(self.time_step)
            .gravity(self.gravity)
            .method(if self.is_nodal { Method::Nodal } else { Method::Staggered })
            .max_travel(self.max_travel)
            .damping(self.damping)
            .particles_per_cell(&self.particles_per_cell)
            .max_iterations(self.max_iterations)
            .capacity(self.capacity.get().capacity());
        options = self.tolerance.into_iter().fold(options, fluid::FluidOptions::tolerance);
        if let Some([min, max]) = self.domain {
            options = options.domain(min, max);
        }
        if let Some(level_set) = &self.level_set {
            options = options.level_set(level_set.get().with_single(|volume| Ok(volume.share()))?);
        }
        Ok(match self.collider.as_ref().map(Py::get) {
            None => options,
            Some(Collider { shape, first, second }) => options.collider(match shape.as_str() {
                "bowl" => fluid::Collider::Bowl { centre: *first, radius: second[0] },
                "tank" => fluid::Collider::Tank { min: *first, max: *second },
                "plane" => fluid::Collider::Plane { point: *first, normal: *second },
                _ => return Err(invalid(format!("there is no collider {shape:?}"))),
            }),
        })
    }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Fluid(Shared<fluid::Fluid>);

#[pymethods]
impl Fluid {
    #[new]
    fn new(
        stream: &Stream,
        points: &Points,
        velocities: Optional,
        affine: Optional,
        options: &FluidOptions,
    ) -> Result<Self> {
        detached(|| {
            let start = Start::new(points.positions.get().input(stream)?)
                .velocities(input(&velocities, stream)?)
                .affine(input(&affine, stream)?)
                .solid_offsets(&options.collider_offset, &options.level_set_offset)
                .mask(input(&points.mask, stream)?)
                .environments(input(&points.groups, stream)?, options.environment_count);
            Ok(Self(Shared::new(fluid::Fluid::new(stream, start, options.options()?)?)))
        })
    }

    fn step(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.step(stream)?))
    }

    fn advance<'py>(&self, py: Python<'py>, stream: &Stream, steps: u64) -> Result<Named<'py>> {
        named_status(py, detached(|| Ok(self.0.lock()?.advance(stream, steps)?))?)
    }

    fn check(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.check(stream)?))
    }

    fn reserve(&self, stream: &Stream, room: &Capacity) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reserve(stream, room.capacity())?))
    }

    fn resume(&self, stream: &Stream, counters: &Counters) -> Result<()> {
        let Counters { steps, total_iterations, unconverged, removed, substeps, moved_out } = *counters;
        let counters = [steps, total_iterations, unconverged, removed, substeps, moved_out];
        detached(|| Ok(self.0.lock()?.resume(stream, counters)?))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        named_status(py, detached(|| Ok(self.0.lock()?.status(stream)?))?)
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        detached(|| Ok(self.0.lock()?.reset_status(stream)?))
    }

    fn solves<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Vec<Named<'py>>> {
        let name = |solve: Solve| {
            Ok(
                named!(py, solve.{iterations, initial_residual, residual, max_divergence}; converged = solve.converged()),
            )
        };
        detached(|| Ok(self.0.lock()?.solves(stream)?))?.into_iter().map(name).collect()
    }

    /// The arrays that the constructor takes, in place. Far from the origin the positions have all their digits if `in_double`.
    fn arrays<'py>(&self, py: Python<'py>, in_double: bool) -> Result<Named<'py>> {
        let fluid = self.0.lock()?;
        let positions = match fluid.precise_positions() {
            Some(precise) if in_double => View::of(precise, F64),
            _ => View::of(fluid.positions(), F32),
        };
        Ok(named!(py, ;
            positions = positions?,
            velocities = View::of(fluid.velocities(), F32)?,
            affine = View::shaped(fluid.affine().cast()?, F32, vec![fluid.affine().len(), 3, 3]),
            mask = View::of(fluid.alive(), Bool)?,
            environments = View::of(fluid.environments(), I32)?
        ))
    }

    /// In place. It fails for the nodal method.
    fn motions<'py>(&self, py: Python<'py>) -> Result<Named<'py>> {
        let fluid = self.0.lock()?;
        Ok(named!(py, ;
            collider_velocity = View::of(fluid.collider_velocity()?, F32)?,
            collider_offset = View::of(fluid.collider_offset()?, F32)?,
            level_set_velocity = View::of(fluid.level_set_velocity()?, F32)?,
            level_set_offset = View::of(fluid.level_set_offset()?, F32)?
        ))
    }

    fn particles_per_cell(&self, stream: &Stream) -> Result<Vec<f32>> {
        detached(|| Ok(self.0.lock()?.particles_per_cell(stream)?))
    }

    /// On the host, and in the solver's frame, whose origin it gives too.
    fn fields(&self, stream: &Stream) -> Result<BTreeMap<&str, View>> {
        detached(|| {
            let fluid = self.0.lock()?;
            let (pressures, table) =
                (fluid.pressures(stream)?, |relation| fluid.grid().table(stream, relation));
            let coords = table(Relation::CellCoords)?.cast::<[i32; 3]>()?;
            let environments = table(Relation::CellEnvironments)?;
            let vertices = table(Relation::CellVertices)?.cast::<[i32; 8]>()?;
            let positions = fluid.grid().positions::<f32>(stream, Part::Vertex)?;
            Ok(BTreeMap::from([
                ("origin", View::of_vec(fluid.origin().to_vec(), F64)?),
                ("cell_coords", View::of_vec(coords.to_vec(stream)?, I32)?),
                ("cell_environments", View::of_vec(environments.to_vec(stream)?, I32)?),
                ("cell_vertices", View::of_vec(vertices.to_vec(stream)?, I32)?),
                ("cell_pressures", View::of_vec(pressures, F32)?),
                ("vertex_positions", View::of_vec(positions.to_vec(stream)?, F32)?),
                ("vertex_velocities", View::of_vec(fluid.vertex_velocities(stream)?, F32)?),
            ]))
        })
    }
}
