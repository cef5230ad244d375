//! A fluid's arrays.

use broadleaf_algorithms::{Monitor, Record, Subject};
use broadleaf_cells::Bins;
use broadleaf_device::{Arena, Barrier, Buffer, Stream};

use bytemuck::{Pod, Zeroable};

use crate::collider::Mobility;
use crate::element::Vector;
use crate::frame::SyncPositions;

use crate::particles::ParticleArrays;
use crate::pressure::{Iteration, Solver, Sums, TURNS};
use crate::work::*;
use crate::{FluidStatus, Result, Solve};

/// Side by side, so that one wait fetches both.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub failures: Record,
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
    /// A part of the state, as the monitor's record is.
    pub status: Buffer<FluidStatus>,
    pub solves: Buffer<Solve>,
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
            status: bytes.range(split..bytes.len())?.cast()?,
            state,
            solves: Buffer::zeros(stream, environments)?,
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
    shares: Buffer<Quad>,
    firsts: Buffer<Quad>,
    seconds: Buffer<Quad>,
    searches: Buffer<Search>,
    pub pressures: Buffer<f64>,
    residuals: Buffer<f32>,
    cell_environments: Buffer<u32>,
    vertex_cells: Buffer<Links>,
    mobilities: Buffer<Mobility>,
    pub velocities: Buffer<Quad>,
    responses: Buffer<Quad>,
    vertex_environments: Buffer<u32>,
}

impl Scratch {
    pub fn new(stream: &Stream, lasting: &Lasting, cells: usize, vertices: usize) -> Result<Self> {
        let (particles, environments) = (lasting.alive.len(), lasting.solves.len());
        let if_several = |len: usize| if environments > 1 { len } else { 0 };
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                bins: Bins {
                    cells: arena.take(particles)?,
                    offsets: arena.take(cells + 1)?,
                    order: arena.take(particles)?,
                },
                live: arena.take(1)?,
                barrier: arena.take(1)?,
                sums: arena.take(environments)?,
                iterations: arena.take(environments)?,
                cell_vertices: arena.take(cells)?,
                shares: arena.take(8 * cells)?,
                firsts: arena.take(cells + 1)?,
                seconds: arena.take(cells + 1)?,
                searches: arena.take(cells + 1)?,
                pressures: arena.take(cells + 1)?,
                residuals: arena.take(cells)?,
                cell_environments: arena.take(if_several(cells))?,
                vertex_cells: arena.take(vertices)?,
                mobilities: arena.take(vertices)?,
                velocities: arena.take(vertices)?,
                responses: arena.take(vertices)?,
                vertex_environments: arena.take(if_several(vertices))?,
            })
        })?)
    }

    pub fn solver(&self) -> Solver<'_> {
        Solver {
            cells: CellArrays {
                vertices: self.cell_vertices.slice_mut(),
                shares: self.shares.slice_mut(),
                firsts: self.firsts.slice_mut(),
                seconds: self.seconds.slice_mut(),
                searches: self.searches.slice_mut(),
                pressures: self.pressures.slice_mut(),
                residuals: self.residuals.slice_mut(),
                environments: self.cell_environments.slice_mut(),
            },
            vertices: VertexArrays {
                cells: self.vertex_cells.slice_mut(),
                mobilities: self.mobilities.slice_mut(),
                velocities: self.velocities.slice_mut(),
                responses: self.responses.slice_mut(),
                environments: self.vertex_environments.slice_mut(),
            },
            live: self.live.slice(),
            sums: self.sums.slice_mut(),
            iterations: self.iterations.slice_mut(),
        }
    }
}
