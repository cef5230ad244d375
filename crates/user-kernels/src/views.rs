//! Kernels that use the structures' views.

use core::ops::ControlFlow;

use broadleaf_contact::{Aabb, BvhView, Ray};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut};
use broadleaf_sampling::Stencil;
use broadleaf_surface::SurfaceView;
use broadleaf_volume::{BatchView, Flags, NO_INDEX, ValueView};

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
        let [a, b, c, d, e, f, g, h] = self.batch.accessor().select(member).corner_indices(stencil.lowest());
        let value = |index: u32| if index == NO_INDEX { 0.0 } else { self.channel.load(index) };
        let values = [value(a), value(b), value(c), value(d), value(e), value(f), value(g), value(h)];
        let [x, y, z] = stencil.gradient(values);
        self.samples.store(member, [stencil.interpolate(values), x, y, z]);
    }
}

/// Each point's trilinear value, through an accessor or else voxel by voxel.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SampleGrid<'a> {
    pub grid: ValueView<'a, f32>,
    pub points: Slice<'a, [f32; 3]>,
    pub samples: SliceMut<'a, f32>,
    pub has_accessor: bool,
}

impl Kernel for SampleGrid<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let Some(stencil) = Stencil::at(self.grid.volume().transform(), self.points.load(point)) else {
            return;
        };
        let values = match self.has_accessor {
            true => self.grid.accessor().corners(stencil.lowest()),
            false => stencil.gather(
                #[inline(always)]
                |voxel| self.grid.lookup(voxel),
            ),
        };
        self.samples.store(point, stencil.interpolate(values));
    }
}

/// How many boxes each query meets: a box from one corner to another, or a ray from an origin in a direction.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CountMet<'a, const ARE_RAYS: bool> {
    pub tree: BvhView<'a>,
    pub first: Slice<'a, [f32; 3]>,
    pub second: Slice<'a, [f32; 3]>,
    pub counts: SliceMut<'a, u32>,
}

pub type CountOverlaps<'a> = CountMet<'a, false>;
pub type CountHits<'a> = CountMet<'a, true>;

impl<const ARE_RAYS: bool> Kernel for CountMet<'_, ARE_RAYS> {
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, query: u32) {
        let (first, second, mut count) = (self.first.load(query), self.second.load(query), 0);
        if ARE_RAYS {
            self.tree.for_each_hit(
                Ray { origin: first, direction: second, length: f32::INFINITY },
                None,
                |_, _| {
                    count += 1;
                    ControlFlow::Continue(f32::INFINITY)
                },
            );
        } else {
            self.tree.for_each_overlap(Aabb { min: first, max: second }, None, |_| {
                count += 1;
                ControlFlow::Continue(())
            });
        }
        self.counts.store(query, count);
    }
}

/// Moves each particle that is inside a surface to its closest point, and measures the fall from there to what is below.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct PushOut<'a> {
    pub surface: SurfaceView<'a>,
    pub particles: SliceMut<'a, [f64; 3]>,
    pub falls: SliceMut<'a, f64>,
}

impl Kernel for PushOut<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let mut position = self.particles.load(particle);
        if self.surface.contains(position, None)
            && let Some(closest) = self.surface.closest(position, f64::INFINITY, None)
        {
            position = closest.position;
        }
        self.particles.store(particle, position);
        let ray = Ray { origin: position, direction: [0.0, -1.0, 0.0], length: f64::INFINITY };
        self.falls
            .store(particle, self.surface.cast_ray(ray, None).map_or(f64::INFINITY, |hit| hit.distance));
    }
}
