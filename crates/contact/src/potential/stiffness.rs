//! The least distance, and IPC's adaptive stiffness.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table, field};
use broadleaf_geometry::vector::dot;

use crate::potential::runs::Summand;
use crate::potential::term::Terms;

#[inline(always)]
pub fn least_distance(nearest: u64) -> f64 {
    if nearest == 0 { f64::INFINITY } else { f64::from_bits(!nearest) }
}

/// One thread, which writes the least distance. After an update that failed, the distance is not known and is given as 0.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct LeastDistance<'a> {
    pub terms: Terms<'a>,
    pub out: SliceMut<'a, f64>,
}

impl Kernel for LeastDistance<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        let tally = self.terms.tally().load();
        self.out.store(0u32, if tally.is_void == 0 { least_distance(tally.nearest) } else { 0.0 });
    }
}

/// One run over the vertices, which sets the stiffness at which the barrier best cancels the other forces.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Balance<'a> {
    pub terms: Terms<'a>,
    /// The barrier's gradient at its present stiffness.
    pub barrier: Slice<'a, f64>,
    pub others: Table<'a>,
    pub least: f64,
    pub status: Reporter<'a>,
}

impl Summand<2> for Balance<'_> {
    #[inline(always)]
    fn value(&self, vertex: u32) -> [f64; 2] {
        let (dimension, others) = (self.terms.dimension as usize, self.others.position(vertex));
        if !is_finite(others) {
            self.status.refuse_query(vertex);
        }
        let component = |axis: usize| {
            if axis < dimension { self.barrier.load(dimension * vertex as usize + axis) } else { 0.0 }
        };
        let own = by_axis(component);
        [dot(own, others), dot(own, own)]
    }

    #[inline(always)]
    fn store(&self, _: u32, [against, own]: [f64; 2]) {
        if !against.is_finite() {
            return;
        }
        let (settings, greatest) = (self.terms.settings.at(0u32), 100.0 * self.least);
        let best = if own > 0.0 { -against / own * self.terms.stiffness() } else { 1.0 };
        field!(settings, stiffness).store(self.least.at_least(best).at_most(greatest));
        field!(settings, greatest_stiffness).store(greatest);
        field!(settings, previous_distance).store(least_distance(field!(self.terms.tally(), nearest).load()));
    }
}

/// One thread, which doubles the stiffness if the least distance is alarming and has shrunk.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct AdaptStiffness<'a> {
    pub terms: Terms<'a>,
    /// The distance below which a gap that narrows doubles the stiffness.
    pub alarming: f64,
}

impl Kernel for AdaptStiffness<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        let (settings, distance) =
            (self.terms.settings.at(0u32), least_distance(field!(self.terms.tally(), nearest).load()));
        let previous = field!(settings, previous_distance).load();
        if previous < self.alarming && distance < previous {
            field!(settings, stiffness)
                .store(field!(settings, greatest_stiffness).load().at_most(2.0 * self.terms.stiffness()));
        }
        field!(settings, previous_distance).store(distance);
    }
}
