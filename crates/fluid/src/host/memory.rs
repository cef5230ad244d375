//! A fluid's arrays.

use broadleaf_algorithms::{Monitor, Record, Subject};
use broadleaf_cells::Bins;
use broadleaf_device::{Arena, Barrier, Buffer, Stream};

use bytemuck::{Pod, Zeroable};

use super::{nodal, staggered};
use crate::conjugate::{Iteration, Sums, Systems, TURNS};
use crate::frame::SyncPositions;
use crate::links::{Links, Live, Vector};
use crate::particles::ParticleArrays;
use crate::staggered::Clock;
use crate::{FluidOptions, FluidStatus, Method, Result, Solve};

const MOTION: Subject =
    Subject { item: "environment", fault: "has a solid whose offset or velocity is not finite" };

/// Side by side, so that one wait fetches all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub failures: Record,
    pub bad_motions: Record,
    pub status: FluidStatus,
}

/// What stays where it is when the grid grows. Users hold some of it, so those parts are allocations of their own.
pub(crate) struct Lasting {
    /// In the solver's frame, as the domain is.
    pub positions: Buffer<Vector>,
    pub domain: [Vector; 2],
    /// The world position of the frame's origin.
    pub origin: [f64; 3],
    /// Unless that is zero, the particles' world positions in each precision.
    pub world: Option<(Buffer<Vector>, Buffer<[f64; 3]>)>,
    pub monitor: Monitor,
    pub velocities: Buffer<Vector>,
    pub affine: Buffer<[Vector; 3]>,
    pub alive: Buffer<u8>,
    pub environments: Buffer<u32>,
    pub pressures: Buffer<f32>,
    pub state: Buffer<State>,
    /// A part of the state, as the monitors' records are.
    pub status: Buffer<FluidStatus>,
    pub solves: Buffer<Solve>,
    /// These are by environment too: see [`Timing`](crate::staggered::Timing).
    pub clocks: Buffer<Clock>,
    pub solid_offsets: [Buffer<Vector>; 2],
    pub solid_velocities: [Buffer<Vector>; 2],
    pub motion_monitor: Monitor,
    pub particles_per_cell: Buffer<f32>,
}

impl Lasting {
    pub fn new(
        stream: &Stream,
        particles: usize,
        environments: usize,
        origin: [f64; 3],
        domain: [Vector; 2],
    ) -> Result<Self> {
        let world =
            || Ok::<_, crate::Error>((Buffer::zeros(stream, particles)?, Buffer::zeros(stream, particles)?));
        let state = Buffer::zeros(stream, 1)?;
        let (bytes, split) = (state.cast::<u8>()?, size_of::<Record>());
        let fault = "was masked out, because its position or its velocity was not finite";
        Ok(Self {
            domain,
            origin,
            world: (origin != [0.0; 3]).then(world).transpose()?,
            monitor: Monitor::over(bytes.range(0..split)?.cast()?, Subject { item: "particle", fault }),
            positions: Buffer::zeros(stream, particles)?,
            velocities: Buffer::zeros(stream, particles)?,
            affine: Buffer::zeros(stream, particles)?,
            alive: Buffer::zeros(stream, particles)?,
            environments: Buffer::zeros(stream, particles)?,
            pressures: Buffer::zeros(stream, particles)?,
            status: bytes.range(2 * split..bytes.len())?.cast()?,
            state,
            solves: Buffer::zeros(stream, environments)?,
            clocks: Buffer::zeros(stream, environments)?,
            solid_offsets: [Buffer::zeros(stream, environments)?, Buffer::zeros(stream, environments)?],
            solid_velocities: [Buffer::zeros(stream, environments)?, Buffer::zeros(stream, environments)?],
            motion_monitor: Monitor::over(bytes.range(split..2 * split)?.cast()?, MOTION),
            particles_per_cell: Buffer::from_slice(stream, &vec![1.0; environments])?,
        })
    }

    /// See [`SyncPositions`]. Near the origin there is nothing to do.
    pub fn sync_positions(&self, stream: &Stream, reads: bool) -> Result<()> {
        let Some((singles, doubles)) = &self.world else { return Ok(()) };
        let (singles, doubles, local) =
            (singles.slice_mut(), doubles.slice_mut(), self.positions.slice_mut());
        Ok(stream
            .launch(local.len(), SyncPositions { local, singles, doubles, origin: self.origin, reads })?)
    }

    pub fn particles(&self) -> ParticleArrays<'_> {
        ParticleArrays {
            positions: self.positions.slice_mut(),
            velocities: self.velocities.slice_mut(),
            affine: self.affine.slice_mut(),
            pressures: self.pressures.slice_mut(),
            alive: self.alive.slice_mut(),
            domain: self.domain,
            failures: self.monitor.reporter(),
            status: self.status.slice_mut(),
        }
    }
}

/// What a step fills afresh.
pub(crate) struct Scratch {
    pub bins: Bins,
    pub live: Buffer<Live>,
    pub barrier: Buffer<Barrier>,
    sums: Buffer<Sums>,
    iterations: Buffer<[Iteration; TURNS as usize]>,
    pub cell_vertices: Buffer<Links>,
    pub vertex_cells: Buffer<Links>,
    /// Empty if there is one environment.
    pub vertex_environments: Buffer<u32>,
    pub arrays: Arrays,
}

pub(crate) enum Arrays {
    Nodal(nodal::Arrays),
    Staggered(staggered::Arrays),
}

impl Scratch {
    pub fn new(
        stream: &Stream,
        lasting: &Lasting,
        options: &FluidOptions,
        cells: usize,
        vertices: usize,
    ) -> Result<Self> {
        let (particles, environments) = (lasting.alive.len(), lasting.solves.len());
        let (method, has_level_set) = (options.method, options.level_set.is_some());
        let systems = if method == Method::Nodal { environments } else { 2 * environments };
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                bins: Bins {
                    cells: arena.take(particles)?,
                    offsets: arena.take(cells + 1)?,
                    order: arena.take(particles)?,
                },
                live: arena.take(1)?,
                barrier: arena.take(1)?,
                sums: arena.take(systems)?,
                iterations: arena.take(systems)?,
                cell_vertices: arena.take(cells)?,
                vertex_cells: arena.take(vertices)?,
                vertex_environments: arena.take(if environments > 1 { vertices } else { 0 })?,
                arrays: match method {
                    Method::Nodal => {
                        Arrays::Nodal(nodal::Arrays::take(arena, cells, vertices, environments > 1)?)
                    }
                    Method::Staggered => {
                        Arrays::Staggered(staggered::Arrays::take(arena, cells, vertices, has_level_set)?)
                    }
                },
            })
        })?)
    }

    pub fn systems(&self) -> Systems<'_> {
        Systems { sums: self.sums.slice_mut(), iterations: self.iterations.slice_mut() }
    }
}
