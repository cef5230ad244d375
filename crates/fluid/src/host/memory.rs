//! The arrays that last as long as a fluid.

use broadleaf_algorithms::{Monitor, Record, Subject};
use broadleaf_cells::Particles;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::Points;
use bytemuck::{Pod, Zeroable};

use crate::frame::SyncPositions;
use crate::links::Vector;
use crate::particles::ParticleArrays;
use crate::staggered::Clock;
use crate::{FluidStatus, Result, Solve};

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

    pub fn points(&self) -> Points<'_> {
        Points::new(&self.positions).mask(&self.alive)
    }

    pub fn for_grid(&self) -> Particles<'_> {
        let particles = Particles::new(self.points());
        if self.solves.len() > 1 { particles.environments(&self.environments) } else { particles }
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
