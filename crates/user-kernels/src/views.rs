//! Kernels that use the structures' views.

use core::ops::ControlFlow;

use broadleaf_contact::{BvhView, Ray};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut};
use broadleaf_volume::{Flags, ValueView};

/// Adds one to each point's voxel, unless the rebuild before it overflowed, and reports the live leaves.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Splat<'a> {
    pub density: ValueView<'a, f32>,
    pub points: Slice<'a, [f32; 3]>,
    pub leaves: SliceMut<'a, u32>,
}

impl Kernel for Splat<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let volume = self.density.volume();
        if volume.flags().intersects(Flags::OVERFLOW) {
            return;
        }
        if let Some(voxel) = volume.transform().voxel_at(self.points.load(point))
            && let Some(value) = self.density.place(voxel)
        {
            value.accumulate(1.0);
        }
        if point == 0 {
            self.leaves.store(0u32, volume.counts().leaves);
        }
    }
}

/// The first box that a ray along x meets, from each origin.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct NearestBox<'a> {
    pub tree: BvhView<'a>,
    pub origins: Slice<'a, [f32; 3]>,
    pub nearest: SliceMut<'a, i32>,
}

impl Kernel for NearestBox<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let ray = Ray { origin: self.origins.load(index), direction: [1.0, 0.0, 0.0], length: f32::INFINITY };
        let mut nearest = -1;
        self.tree.for_each_hit(ray, None, |hit, entry| {
            nearest = hit as i32;
            ControlFlow::Continue(entry)
        });
        self.nearest.store(index, nearest);
    }
}
