//! The two passes of an SPH step, with a smoothing radius of 1. Each thread takes one particle, in the grid's order.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut};
use broadleaf_neighbors::{HashGridView, Neighbor};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Particles<'a> {
    pub grid: HashGridView<'a>,
    pub order: Slice<'a, u32>,
    pub positions: Slice<'a, [f32; 3]>,
    pub densities: SliceMut<'a, f32>,
}

impl Particles<'_> {
    #[inline(always)]
    fn for_each_neighbor(&self, own: u32, visit: impl FnMut(Neighbor)) {
        let position = self.positions.load(own);
        self.grid.for_each_neighbor(by_axis(|axis| position[axis].into()), 1.0, 0, visit);
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SphDensities<'a> {
    pub particles: Particles<'a>,
}

impl Kernel for SphDensities<'_> {
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let (own, mut sum) = (self.particles.order.load(slot), 0.0);
        self.particles.for_each_neighbor(
            own,
            #[inline(always)]
            |neighbor| {
                let falloff = 1.0 - neighbor.distance_squared as f32;
                sum += falloff * falloff * falloff;
            },
        );
        self.particles.densities.store(own, sum);
    }
}

/// Pressure, which is taken to equal the density, and viscosity.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SphForces<'a> {
    pub particles: Particles<'a>,
    pub velocities: Slice<'a, [f32; 3]>,
    pub forces: SliceMut<'a, [f32; 3]>,
}

impl Kernel for SphForces<'_> {
    const REGISTERS: u32 = 80;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let (own, densities, mut force) =
            (self.particles.order.load(slot), self.particles.densities, [0.0; 3]);
        let (density, velocity) = (densities.load(own), self.velocities.load(own));
        self.particles.for_each_neighbor(
            own,
            #[inline(always)]
            |Neighbor { index, offset, distance_squared, .. }| {
                let distance = Real::sqrt(distance_squared as f32);
                if distance > 0.0 {
                    let (other, theirs) = (densities.load(index), self.velocities.load(index));
                    let weight = (1.0 - distance) / other;
                    let push = (density + other) * (1.0 - distance) / distance;
                    force = by_axis(|axis| {
                        force[axis] + weight * (theirs[axis] - velocity[axis] - push * offset[axis] as f32)
                    });
                }
            },
        );
        self.forces.store(own, force);
    }
}
