//! From the vertices back to the particles.

use broadleaf_device::math::{by_axis, by_eight};
use broadleaf_device::{KernelArg, SliceMut};
use broadleaf_geometry::vector::scale;

use super::work::{CellArrays, Quad};
use crate::links::Vector;
use crate::particles::{Flow, Moving, ParticleArrays, interpolate};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Advect<'a> {
    pub cells: CellArrays<'a>,
    pub velocities: SliceMut<'a, Quad>,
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
        let corners = self.cells.gather(cell, &self.velocities);
        let components = by_axis(
            #[inline(always)]
            |axis| interpolate(by_eight(|corner| corners[corner][axis]), local),
        );
        let velocity = by_axis(|axis| components[axis].0);
        Some(Moving {
            position: by_axis(|axis| position[axis] + self.time_step * velocity[axis]),
            velocity,
            affine: by_axis(|axis| scale(components[axis].1, self.cells_per_unit)),
            pressure: self.cells.pressures.load(cell) as f32,
        })
    }
}
