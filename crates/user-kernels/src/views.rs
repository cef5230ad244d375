//! Kernels that use the structures' views.

use core::ops::ControlFlow;

use broadleaf_contact::{BvhView, Ray};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut};
use broadleaf_sampling::Stencil;
use broadleaf_volume::{BatchView, Flags, ValueView};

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

/// Each member's value and gradient at one position, from a channel that is held outside the batch.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SampleMembers<'a> {
    pub batch: BatchView<'a>,
    pub channel: Slice<'a, f32>,
    pub samples: SliceMut<'a, [f32; 4]>,
    pub position: [f32; 3],
}

impl Kernel for SampleMembers<'_> {
    #[inline(always)]
    fn run(&self, member: u32) {
        let Some(stencil) = Stencil::at(self.batch.member(member).transform(), self.position) else { return };
        let values = stencil.gather(
            #[inline(always)]
            |voxel| self.batch.index_of(member, voxel).map_or(0.0, |index| self.channel.load(index)),
        );
        let [x, y, z] = stencil.gradient(values);
        self.samples.store(member, [stencil.interpolate(values), x, y, z]);
    }
}
