//! From the vertices back to the particles.

use broadleaf_device::KernelArg;
use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_geometry::vector::{add, scale};

use super::work::Solver;
use crate::particles::{Flow, Located, Moving, ParticleArrays, interpolate};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Advect<'a> {
    pub solver: Solver<'a>,
    pub time_step: f32,
    pub cells_per_unit: f32,
}

impl Flow for Advect<'_> {
    #[inline(always)]
    fn advect(&self, _: &ParticleArrays<'_>, from: Located) -> Option<Moving> {
        let Located { cell, position, local, .. } = from;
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
