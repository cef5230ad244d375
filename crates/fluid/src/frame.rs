//! The frame that the solver works in.
//!
//! Its positions are `f32`, which far from the world's origin cannot tell the points of a cell apart. There the frame's
//! origin is a voxel among the particles, and the user's arrays of world positions are kept in step with the solver's.

use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut, Table};
use broadleaf_geometry::vector::{add, sub};

use crate::links::Vector;

/// A world position in the frame at `origin`.
#[inline(always)]
pub(crate) fn local(origin: [f64; 3], world: [f64; 3]) -> Vector {
    sub(world, origin).map(|c| c as f32)
}

/// Finds the position of the first particle that is alive and finite or, if none is, of the first that is finite. One
/// block runs it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindAnchor<'a> {
    pub positions: Table<'a>,
    pub mask: Table<'a>,
    /// One position, which stays as it is if there is no such particle.
    pub anchor: SliceMut<'a, [f64; 3]>,
}

impl BlockKernel for FindAnchor<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        const MASKED: u32 = 1 << 31;
        let rank = |particle: u32| match is_finite(self.positions.floats(particle)) {
            true if self.mask.is_absent() || self.mask.integers(particle) != [0] => [particle],
            true => [particle | MASKED],
            false => [u32::MAX],
        };
        let [first] = block.reduce(self.positions.rows(), [u32::MAX], rank, |a, b| [a[0].min(b[0])]);
        if first != u32::MAX {
            block.once(|| self.anchor.store(0u32, self.positions.floats(first & !MASKED)));
        }
    }
}

/// Before a step, takes over the world positions that the user has changed. After it, writes them all.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SyncPositions<'a> {
    pub local: SliceMut<'a, Vector>,
    pub singles: SliceMut<'a, Vector>,
    pub doubles: SliceMut<'a, [f64; 3]>,
    pub origin: [f64; 3],
    pub reads: bool,
}

impl Kernel for SyncPositions<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let world = add(self.origin, self.local.load(particle).map(f64::from));
        if !self.reads {
            self.doubles.store(particle, world);
            return self.singles.store(particle, world.map(|c| c as f32));
        }
        let (single, double, old) =
            (self.singles.load(particle), self.doubles.load(particle), self.local.load(particle));
        let changed = |axis: usize, given: f64| (given - self.origin[axis]) as f32;
        self.local.store(
            particle,
            by_axis(|axis| match () {
                _ if double[axis] != world[axis] => changed(axis, double[axis]),
                _ if single[axis] != world[axis] as f32 => changed(axis, single[axis].into()),
                _ => old[axis],
            }),
        );
    }
}
