//! The two passes of an SPH step, with a smoothing radius of 1. Each thread takes one particle, in the grid's order.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Quad, Slice, SliceMut};
use broadleaf_neighbors::{NearPoint, RadiusView};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Particles<'a> {
    pub grid: RadiusView<'a>,
    /// In the grid's order, each one's velocity and then its density.
    pub states: SliceMut<'a, Quad<f32>>,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SphDensities<'a> {
    pub particles: Particles<'a>,
    pub velocities: Slice<'a, [f32; 3]>,
}

impl Kernel for SphDensities<'_> {
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let Particles { grid, states } = &self.particles;
        let Some((position, index, group)) = grid.point(slot) else { return };
        let ([x, y, z], mut sum) = (self.velocities.load(index), 0.0);
        grid.for_each_neighbor(
            position,
            group,
            #[inline(always)]
            |near| {
                let falloff = 1.0 - near.distance_squared;
                sum += falloff * falloff * falloff;
            },
        );
        states.store(slot, Quad([x, y, z, sum]));
    }
}

/// Pressure, which is taken to equal the density, and viscosity.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SphForces<'a> {
    pub particles: Particles<'a>,
    pub forces: SliceMut<'a, [f32; 3]>,
}

impl Kernel for SphForces<'_> {
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let Particles { grid, states } = &self.particles;
        let Some((position, index, group)) = grid.point(slot) else { return };
        let (Quad(own), mut force) = (states.load(slot), [0.0; 3]);
        grid.for_each_neighbor(
            position,
            group,
            #[inline(always)]
            |NearPoint { slot, offset, distance_squared, .. }| {
                let (Quad(other), distance) = (states.load(slot), Real::sqrt(distance_squared));
                if distance > 0.0 {
                    let (weight, push) =
                        ((1.0 - distance) / other[3], (own[3] + other[3]) * (1.0 - distance) / distance);
                    force = by_axis(|axis| {
                        force[axis] + weight * (other[axis] - own[axis] - push * offset[axis])
                    });
                }
            },
        );
        self.forces.store(index, force);
    }
}
