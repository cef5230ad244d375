//! Driving a fluid, and reading it.

use std::fmt;
use std::mem::offset_of;

use broadleaf_algorithms::{Room, require};
use broadleaf_cells::CellGrid;
use broadleaf_device::{Buffer, Device, Graph, Stream};
use broadleaf_volume::{Capacity, Flags};

use super::memory::{Lasting, State};
use super::scratch::{Arrays, Scratch};
use super::step::Step;
use crate::particles::Binned;
use crate::{Error, FluidOptions, FluidStatus, Method, Result, Solve};

/// The replays between two looks at the status. Those after an overflow are wasted.
const BURST: u64 = 16;

/// Particles of an incompressible fluid, and all that a step of them needs.
///
/// Sums over particles and cells are made in no fixed order, so two runs differ in rounding.
pub struct Fluid {
    pub(super) options: FluidOptions,
    pub(super) lasting: Lasting,
    pub(super) grid: CellGrid,
    pub(super) scratch: Scratch,
    /// The graph that [`advance`](Self::advance) replays, until the grid grows.
    pub(super) graph: Option<Graph>,
    /// The status when `drive` last looked, which spares its next call a wait.
    pub(super) known: Option<FluidStatus>,
}

impl Fluid {
    /// Takes one step, launch by launch, and grows if it must.
    ///
    /// In a capture it records the step. A replay that does not fit stops there, and is not
    /// counted in the [`status`](Self::status): [`reserve`](Self::reserve), capture again and go on.
    pub fn step(&mut self, stream: &Stream) -> Result<()> {
        if stream.is_capturing()? {
            return self.record(stream);
        }
        self.drive(stream, 1, |fluid| fluid.submit(stream)).map(drop)
    }

    /// Takes exactly this many steps by replaying the graph of a substep, which it captures again whenever the grid has to grow.
    /// It waits for them. Not capturable.
    pub fn advance(&mut self, stream: &Stream, steps: u64) -> Result<FluidStatus> {
        stream.refuse_capture("advancing a fluid by its own graph")?;
        self.drive(stream, steps, |fluid| {
            let graph = match fluid.graph.take() {
                Some(graph) => graph,
                None => Graph::capture(stream, |stream| fluid.submit(stream))?,
            };
            Ok(fluid.graph.insert(graph).launch(stream)?)
        })
    }

    /// Records a whole step. Its first part stands outside the loop, which most replays then skip.
    fn record(&mut self, stream: &Stream) -> Result<()> {
        self.lasting.monitor.defer();
        self.lasting.motion_monitor.defer();
        self.submit(stream)?;
        if self.options.method == Method::Nodal || self.options.max_travel == f32::INFINITY {
            return Ok(());
        }
        stream
            .repeat_while(&self.lasting.status.field(|status| &status.goes_on), |stream| self.submit(stream))
    }

    /// One substep. It waits for nothing.
    fn submit(&mut self, stream: &Stream) -> Result<()> {
        self.lasting.sync_positions(stream, true)?;
        self.grid.rebuild_without_waiting(stream, self.lasting.for_grid())?;
        self.grid.bin_into(stream, self.lasting.for_grid(), &self.scratch.bins)?;
        let step = self.on(stream);
        step.link()?;
        match &self.scratch.arrays {
            Arrays::Nodal(arrays) => step.run_nodal(arrays),
            Arrays::Staggered(arrays) => step.run_staggered(arrays),
        }?;
        self.lasting.sync_positions(stream, false)
    }

    pub(super) fn on<'a>(&'a self, stream: &'a Stream) -> Step<'a> {
        let Self { options, lasting, scratch, grid, .. } = self;
        let binned = Binned { grid: grid.view(), bins: scratch.bins.view(), particles: lasting.particles() };
        Step { stream, options, lasting, scratch, binned }
    }

    fn drive(
        &mut self,
        stream: &Stream,
        steps: u64,
        attempt: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<FluidStatus> {
        let mut status = match self.known.take() {
            Some(known) if !self.lasting.monitor.was_deferred() => known,
            _ => self.check(stream).and_then(|()| self.status(stream))?,
        };
        let end = status.steps.saturating_add(steps);
        while status.steps < end {
            for _ in 0..BURST.min(end - status.steps) {
                attempt(self)?;
            }
            let State { status: latest, failures, bad_motions } = self.lasting.state.get(stream, 0)?;
            status = latest;
            if bad_motions.has_unread() {
                self.lasting.motion_monitor.refuse_losses(stream)?;
            }
            if failures.has_unread() {
                let refused = self.lasting.monitor.refuse_losses(stream);
                self.grid.status(stream)?;
                refused?;
            }
            if status.flags.intersects(Flags::UNPLACED) {
                return Err(Error::Overflow(
                    "the environments are too wide to lie side by side; give a smaller domain",
                ));
            }
            if status.flags.intersects(Flags::OVERFLOW) {
                self.graph = None;
                if self.scratch.live.is_held() {
                    return Err(Error::Overflow(Room::HELD));
                }
                self.reserve(stream, Capacity::new())?;
            }
        }
        self.known = Some(status);
        Ok(status)
    }

    /// Moves the grid to memory that holds the next step, with headroom, and any levels that are given. Graphs that
    /// were captured before are stale. The grid's fields are zero until the next step. Not capturable.
    pub fn reserve(&mut self, stream: &Stream, capacity: impl Into<Capacity>) -> Result<()> {
        self.graph = None;
        self.grid.reserve(stream, capacity)?;
        // The grid may have grown even if a fixed level then refuses the particles.
        self.lasting.sync_positions(stream, true)?;
        let rebuilt = self.grid.rebuild(stream, self.lasting.for_grid());
        self.scratch = Scratch::new(stream, &self.lasting, &self.options, &self.grid)?;
        Ok(rebuilt.map(drop)?)
    }

    /// Fails if a replay has stood still, or has masked out a particle that was not finite, since the
    /// [`status`](Self::status) was read. Every other call that waits begins with it.
    pub fn check(&self, stream: &Stream) -> Result<()> {
        self.lasting.motion_monitor.check_input(stream)?;
        self.lasting.monitor.check(stream, |_, reason| Error::Overflow(reason))
    }

    /// Waits, and says how the steps went.
    pub fn status(&self, stream: &Stream) -> Result<FluidStatus> {
        if self.lasting.monitor.was_deferred() {
            self.lasting.monitor.read(stream)?;
            self.lasting.motion_monitor.read(stream)?;
            self.grid.status(stream)?;
        }
        Ok(self.lasting.status.get(stream, 0)?)
    }

    /// Sets the status's counts, from `steps` to `moved_out`, back to zero. Capturable.
    pub fn reset_status(&mut self, stream: &Stream) -> Result<()> {
        self.known = None;
        if stream.is_capturing()? {
            // A replay changes the counts unseen, so `drive` may no longer trust those that it knows.
            self.lasting.monitor.defer();
        }
        Ok(self.lasting.status.cast::<u8>()?.range(0..offset_of!(FluidStatus, flags))?.clear(stream)?)
    }

    /// Goes on counting from `steps`, `total_iterations`, `unconverged`, `removed`, `substeps` and `moved_out`, for bindings that store a fluid.
    #[doc(hidden)]
    pub fn resume(&mut self, stream: &Stream, counters: [u64; 6]) -> Result<()> {
        let mut status = self.status(stream)?;
        [
            status.steps,
            status.total_iterations,
            status.unconverged,
            status.removed,
            status.substeps,
            status.moved_out,
        ] = counters;
        self.known = None;
        Ok(self.lasting.status.write(stream, &[status])?)
    }

    /// Waits, and says how each environment's last solve went.
    pub fn solves(&self, stream: &Stream) -> Result<Vec<Solve>> {
        self.check(stream)?;
        Ok(self.lasting.solves.to_vec(stream)?)
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.grid.device()
    }

    /// The particles' positions, in place. They keep their order and their memory, and may be written between
    /// steps, as may the velocities, the affine matrices and the mask.
    pub fn positions(&self) -> &Buffer<[f32; 3]> {
        self.lasting.world.as_ref().map_or(&self.lasting.positions, |(singles, _)| singles)
    }

    /// Where the [`origin`](Self::origin) is not zero, the positions with all their digits. They too may be written.
    pub fn precise_positions(&self) -> Option<&Buffer<[f64; 3]>> {
        self.lasting.world.as_ref().map(|(_, doubles)| doubles)
    }

    /// The world position that the solver, and so the [`grid`](Self::grid), counts from. It is zero unless the first
    /// particle starts more than 4,096 cells from there, and else a voxel beside that particle.
    pub fn origin(&self) -> [f64; 3] {
        self.lasting.origin
    }

    /// The particles' velocities.
    pub fn velocities(&self) -> &Buffer<[f32; 3]> {
        &self.lasting.velocities
    }

    /// The particles' velocity gradients: row `i` is the gradient of component `i`.
    pub fn affine(&self) -> &Buffer<[[f32; 3]; 3]> {
        &self.lasting.affine
    }

    /// The mask: 0 for a particle that has left the domain, which stays where it was then.
    pub fn alive(&self) -> &Buffer<u8> {
        &self.lasting.alive
    }

    /// The particles' environments.
    pub fn environments(&self) -> &Buffer<u32> {
        &self.lasting.environments
    }

    /// By environment, how fast the collider moves. It may be written between steps, and a replay reads it afresh.
    pub fn collider_velocity(&self) -> Result<&Buffer<[f32; 3]>> {
        self.motion(&self.lasting.solid_velocities[0])
    }

    /// By environment, how far the collider has moved. It too may be written.
    pub fn collider_offset(&self) -> Result<&Buffer<[f32; 3]>> {
        self.motion(&self.lasting.solid_offsets[0])
    }

    /// [`collider_velocity`](Self::collider_velocity) for the level set.
    pub fn level_set_velocity(&self) -> Result<&Buffer<[f32; 3]>> {
        self.motion(&self.lasting.solid_velocities[1])
    }

    /// [`collider_offset`](Self::collider_offset) for the level set.
    pub fn level_set_offset(&self) -> Result<&Buffer<[f32; 3]>> {
        self.motion(&self.lasting.solid_offsets[1])
    }

    fn motion<'a>(&self, array: &'a Buffer<[f32; 3]>) -> Result<&'a Buffer<[f32; 3]>> {
        require!(self.options.method == Method::Staggered, "the nodal method has no moving solids");
        Ok(array)
    }

    /// Waits, and gives each environment's density of water at rest, as it was given or measured.
    pub fn particles_per_cell(&self, stream: &Stream) -> Result<Vec<f32>> {
        require!(self.options.method == Method::Staggered, "the nodal method keeps no density");
        Ok(self.lasting.particles_per_cell.to_vec(stream)?)
    }

    /// The grid of the last step, which holds the particles as they were before they moved.
    pub fn grid(&self) -> &CellGrid {
        &self.grid
    }

    /// Waits, and gives each cell's pressure in the last step, over the density.
    pub fn pressures(&self, stream: &Stream) -> Result<Vec<f32>> {
        self.check(stream)?;
        let (cells, options) = (self.grid.counts(stream)?.cells as usize, &self.options);
        match &self.scratch.arrays {
            Arrays::Nodal(arrays) => {
                let to_world = options.voxel_size / f64::from(options.time_step);
                let stored = arrays.pressures.range(0..cells)?.to_vec(stream)?;
                Ok(stored.iter().map(|pressure| (pressure * to_world) as f32).collect())
            }
            Arrays::Staggered(arrays) => Ok(self.on(stream).fields(arrays, cells, 0)?.0),
        }
    }

    /// Waits, and gives each vertex's velocity after the last step's projection.
    pub fn vertex_velocities(&self, stream: &Stream) -> Result<Vec<[f32; 3]>> {
        self.check(stream)?;
        let vertices = self.grid.counts(stream)?.vertices as usize;
        if vertices > self.scratch.vertex_cells.len() {
            return Err(Error::Overflow("its vertices have no velocities; reserve more"));
        }
        match &self.scratch.arrays {
            Arrays::Nodal(arrays) => {
                Ok(arrays.velocities.range(0..vertices)?.to_vec(stream)?.iter().map(|quad| quad.0).collect())
            }
            Arrays::Staggered(arrays) => Ok(self.on(stream).fields(arrays, 0, vertices)?.1),
        }
    }
}

impl fmt::Debug for Fluid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fluid")
            .field("particles", &self.lasting.alive.len())
            .field("environments", &self.lasting.solves.len())
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
