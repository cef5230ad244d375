//! An SPH density kernel, compiled from this one source for CPU threads and for CUDA.
#![cfg_attr(target_arch = "nvptx64", no_std)]

use core::f64::consts::PI;

use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Views};
use broadleaf_neighbors::HashGridView;

/// The density at each position, from the particles of every grid. It weighs them with the poly6 function of
/// Müller, Charypar and Gross (2003).
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Density<'a> {
    /// A grid for each material.
    pub grids: Views<'a, HashGridView<'a>>,
    /// The mass of one particle of each grid.
    pub masses: Slice<'a, f64>,
    /// Where the density is wanted.
    pub positions: Slice<'a, [f32; 3]>,
    /// The result, for each position.
    pub densities: SliceMut<'a, f64>,
    /// The distance at which a particle's weight falls to zero.
    pub radius: f64,
}

impl Kernel for Density<'_> {
    // A search is heavy enough that a few hundred are worth another CPU thread.
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, index: u32) {
        let [x, y, z] = self.positions.load(index);
        let (position, squared) = ([x.into(), y.into(), z.into()], self.radius * self.radius);
        let mut sum = 0.0;
        for grid in 0..self.grids.len() as u32 {
            let mass = self.masses.load(grid);
            self.grids.get(grid).for_each_neighbor(position, self.radius, 0, |neighbor| {
                let falloff = 1.0 - neighbor.distance_squared / squared;
                sum += mass * falloff * falloff * falloff;
            });
        }
        self.densities.store(index, sum * 315.0 / (64.0 * PI * squared * self.radius));
    }
}

broadleaf_device::kernels! {
    /// This crate's kernels and their PTX.
    pub static KERNELS = include_str!("../kernels.ptx");
    per_index: [Density];
    per_block: [];
}
