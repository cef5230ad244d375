//! From the vertices back to the particles.

use broadleaf_device::KernelArg;
use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_geometry::vector::{add, scale};

use super::work::Solver;
use crate::links::Vector;
use crate::particles::{Flow, Moving, ParticleArrays, interpolate};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Advect<'a> {
    pub solver: Solver<'a>,
    pub time_step: f32,
    pub cells_per_unit: f32,
}

impl Flow for Advect<'_> {
    #[inline(always)]
    fn advect(
        &self,
        _: &ParticleArrays<'_>,
        _: u32,
        cell: u32,
        position: Vector,
        local: Vector,
    ) -> Option<Moving> {
        let corners = self.solver.gather(cell, &self.solver.velocities);
        let components = by_axis(
            #[inline(always)]
            |axis| interpolate(by_eight(|corner| corners[corner][axis]), local),
        );
        let velocity = by_axis(|axis| components[axis].0);
        Some(Moving {
            position: add(position, scale(velocity, self.time_step)),
            velocity,
            affine: by_axis(|axis| scale(components[axis].1, self.cells_per_unit)),
            pressure: self.solver.pressures.load(cell) as f32,
        })
    }
}
