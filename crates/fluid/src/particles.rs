//! Taking particles in, and moving them with the grid's velocity.

use core::mem::replace;
use core::ops::Range;

use broadleaf_algorithms::{Rejects, Reporter};
use broadleaf_cells::{BinsView, CellView};
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut, Table, field};
use broadleaf_geometry::vector::{dot, sub};
use bytemuck::{Pod, Zeroable};

use crate::links::{Live, Vector, fused};
use crate::status::FluidStatus;
use crate::sums::RUN;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ParticleArrays<'a> {
    pub positions: SliceMut<'a, Vector>,
    pub velocities: SliceMut<'a, Vector>,
    pub affine: SliceMut<'a, [Vector; 3]>,
    /// The pressure of each particle's cell in the last step, for the warm start.
    pub pressures: SliceMut<'a, f32>,
    pub alive: SliceMut<'a, u8>,
    /// The lowest and the highest corner of where they may be.
    pub domain: [Vector; 2],
    pub status: SliceMut<'a, FluidStatus>,
    pub failures: Reporter<'a>,
}

impl ParticleArrays<'_> {
    #[inline(always)]
    pub fn remove(&self, particle: u32) {
        self.alive.store(particle, 0);
        field!(self.status.at(0u32), removed).fetch_add(1);
    }

    /// Returns whether the position is in the domain.
    #[inline(always)]
    pub fn place(&self, particle: u32, position: Vector) -> bool {
        self.positions.store(particle, position);
        let is_inside = |axis: usize| (self.domain[0][axis]..=self.domain[1][axis]).contains(&position[axis]);
        let stays = is_inside(0) && is_inside(1) && is_inside(2);
        if !stays {
            self.remove(particle);
        }
        stays
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ImportParticles<'a> {
    pub particles: ParticleArrays<'a>,
    pub environments: SliceMut<'a, u32>,
    pub given_positions: Table<'a>,
    /// This and the other tables may be absent.
    pub given_velocities: Table<'a>,
    pub given_affine: Table<'a>,
    pub given_mask: Table<'a>,
    pub given_environments: Table<'a>,
    pub environment_count: u32,
    pub origin: [f64; 3],
    /// The particles with a bad position, a bad velocity, a bad environment, and a position outside the domain.
    pub rejects: SliceMut<'a, Rejects>,
}

impl Kernel for ImportParticles<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let is_alive = self.given_mask.is_absent() || self.given_mask.integers(particle) != [0];
        let expect = |kind: u32, is_good: bool| {
            if !is_good {
                Rejects::add(self.rejects.at(kind), particle);
            }
        };
        let checked = |kind: u32, given: [f64; 3]| {
            let vector = by_axis(|axis| given[axis] as f32);
            expect(kind, !is_alive || is_finite(by_axis(|axis| vector[axis].into())));
            vector
        };
        let position = checked(0, sub(self.given_positions.floats(particle), self.origin));
        self.particles.alive.store(particle, is_alive.into());
        if is_alive {
            expect(3, self.particles.place(particle, position));
        } else {
            self.particles.positions.store(particle, position);
        }
        for entry in 0..self.given_affine.columns() {
            let [value] = self.given_affine.column(entry).floats(particle);
            expect(1, !is_alive || (value as f32).is_finite());
            self.particles.affine.at(particle).at(entry / 3).at(entry % 3).store(value as f32);
        }
        if !self.given_velocities.is_absent() {
            self.particles.velocities.store(particle, checked(1, self.given_velocities.floats(particle)));
        }
        if !self.given_environments.is_absent() {
            let [environment] = self.given_environments.integers(particle);
            expect(2, (0..self.environment_count.into()).contains(&environment));
            self.environments.store(particle, environment as u32);
        }
    }
}

/// The particles, sorted into the cells of their grid.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Binned<'a> {
    pub grid: CellView<'a>,
    pub bins: BinsView<'a>,
    pub particles: ParticleArrays<'a>,
}

impl Binned<'_> {
    /// A position's local coordinates, kept just inside its cell. On a face, a particle would give the far corners no
    /// mass, and so no velocity, though its gradient depends on them.
    #[inline(always)]
    pub fn local(&self, position: Vector) -> Vector {
        const MARGIN: f32 = 1.0 / 65_536.0;
        let local = self.grid.local(position);
        by_axis(|axis| local[axis].clamp(MARGIN, 1.0 - MARGIN))
    }

    /// A cell's particles. It loads each index one turn early, so that the wait overlaps the work on the particle before.
    #[inline(always)]
    pub fn in_cell(&self, cell: u32) -> impl Iterator<Item = u32> {
        let span @ Range { start, end } = self.bins.span(cell);
        let mut next = if span.is_empty() { 0 } else { self.bins.particle(start) };
        span.map(move |position| replace(&mut next, self.bins.particle((position + 1).min(end - 1))))
    }
}

/// A particle before a step.
pub(crate) struct Located {
    pub particle: u32,
    pub cell: u32,
    pub position: Vector,
    /// Its coordinates in the cell: see [`Binned::local`].
    pub local: Vector,
}

/// A particle after a step.
pub(crate) struct Moving {
    pub position: Vector,
    pub velocity: Vector,
    pub affine: [Vector; 3],
    pub pressure: f32,
}

/// A method's field of velocity.
pub(crate) trait Flow: KernelArg {
    /// Where a particle goes. `None` leaves it as it is.
    fn advect(&self, particles: &ParticleArrays<'_>, from: Located) -> Option<Moving>;
}

/// The trilinear value of eight corners, and its gradient.
#[inline(always)]
pub(crate) fn interpolate(corners: [f32; 8], [x, y, z]: Vector) -> (f32, Vector) {
    // Each step along an axis gives a value and its derivative.
    let between = |low: f32, high: f32, at: f32| (fused(at, high - low, low), high - low);
    let along_z = |edge: usize| between(corners[2 * edge], corners[2 * edge + 1], z);
    let along_y =
        |low: (f32, f32), high: (f32, f32)| (between(low.0, high.0, y), between(low.1, high.1, y).0);
    let (((low, low_dy), low_dz), ((high, high_dy), high_dz)) =
        (along_y(along_z(0), along_z(1)), along_y(along_z(2), along_z(3)));
    let (value, dx) = between(low, high, x);
    (value, [dx, between(low_dy, high_dy, x).0, between(low_dz, high_dz, x).0])
}

/// Its work items are runs of particles.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct MoveParticles<'a, F> {
    pub live: Slice<'a, Live>,
    pub binned: Binned<'a>,
    pub flow: F,
}

/// A run's new matrices. A GPU that stored each from its own thread would write every cache line nine times.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Moved {
    affine: [[Vector; 3]; RUN as usize],
    has_cell: [u32; RUN as usize],
}

impl<F: Flow> BlockKernel for MoveParticles<'_, F> {
    type Shared = Moved;
    const THREADS: u32 = RUN;
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, moved: Place<'_, Moved>) {
        let (total, entries) = (self.live.load(0u32).particles, self.binned.particles.affine.cast::<f32>());
        for first in block.items(total.div_ceil(RUN)).map(|run| run * RUN) {
            let count = RUN.min(total - first);
            block.for_each(
                count,
                #[inline(always)]
                |at| {
                    let affine = self.advect(first + at);
                    field!(moved, has_cell).at(at).store(affine.is_some().into());
                    field!(moved, affine).at(at).store(affine.unwrap_or_default());
                },
            );
            block.for_each_part::<9>(
                count,
                #[inline(always)]
                |at, entry| {
                    if field!(moved, has_cell).at(at).load() != 0 {
                        let value = field!(moved, affine).at(at).at(entry / 3).at(entry % 3).load();
                        entries.store(9 * first as usize + (9 * at + entry) as usize, value);
                    }
                },
            );
        }
    }
}

impl<F: Flow> MoveParticles<'_, F> {
    /// Moves a particle that has a cell, and returns its new matrix.
    #[inline(always)]
    fn advect(&self, particle: u32) -> Option<[Vector; 3]> {
        let Binned { bins, particles, .. } = &self.binned;
        let Some(cell) = bins.cell_of(particle) else {
            // The grid has no cell for a live particle only if someone gave it an invalid position.
            if particles.alive.load(particle) != 0 {
                particles.failures.skip(particle);
                particles.remove(particle);
            }
            return None;
        };
        let position = particles.positions.load(particle);
        let from = Located { particle, cell, position, local: self.binned.local(position) };
        let Moving { position, velocity, affine, pressure } = self.flow.advect(particles, from)?;
        particles.velocities.store(particle, velocity);
        particles.pressures.store(particle, pressure);
        if !dot(velocity, velocity).is_finite() {
            particles.failures.skip(particle);
        }
        particles.place(particle, position);
        Some(affine)
    }
}
