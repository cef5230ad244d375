//! Lagged friction: each plain term of the barrier keeps its closest points, its normal and its normal force.

use broadleaf_algorithms::{Flags, Outcome, Reporter};
use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};
use broadleaf_geometry::matrix::by_entry;
use broadleaf_geometry::vector::{Vector, length, normalized, perpendicular_part, scale};
use bytemuck::{Pod, Zeroable};

use crate::potential::barrier::Barrier;
use crate::potential::curvature::{Curvature, Links};
use crate::potential::term::{Tally, Term, Terms, by_slot, of_slot};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Lagged {
    shares: [f64; 4],
    normal: Vector,
    /// The weight times the coefficient times the normal force.
    force: f64,
}

impl Lagged {
    /// The relative velocity along the surfaces. It is zero at a vertex that was refused.
    #[inline(always)]
    fn slip(&self, term: &Term, velocities: &Slice<'_, Vector>) -> Vector {
        let slip = perpendicular_part(term.relative(self.shares, velocities), self.normal);
        by_axis(
            #[inline(always)]
            |axis| if slip[axis].is_nan() { 0.0 } else { slip[axis] },
        )
    }
}

/// The friction at a speed over that speed, for a force of 1. It is smooth below `threshold`.
#[inline(always)]
fn drag(speed: f64, threshold: f64) -> f64 {
    if speed >= threshold { 1.0 / speed } else { (2.0 - speed / threshold) / threshold }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Lag<'a> {
    pub contact: Terms<'a>,
    pub terms: Terms<'a>,
    pub lagged: SliceMut<'a, Lagged>,
    pub incidences: SliceMut<'a, u64>,
    pub coefficients: Slice<'a, f64>,
    pub barrier: Barrier,
}

impl Kernel for Lag<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, index: u32) {
        let term = self.contact.terms.load(index);
        let gap = term.gap(&self.contact.points);
        let [a, b, c, d] = by_slot(
            #[inline(always)]
            |slot| gap.shares[slot].abs() * self.coefficients.load(term.vertices[slot]),
        );
        let [_, slope, _] = self.barrier.at(gap.distance).unwrap_or([0.0; 3]);
        let force = -term.weight * (a + b + c + d) * self.contact.stiffness() * slope * gap.distance;
        self.lagged.store(index, Lagged { shares: gap.shares, normal: gap.frame[0], force });
        self.terms.store(index, term, &self.incidences);
    }
}

/// One thread, which ends a lag or an update of the velocities.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ConcludeFriction<'a> {
    /// The contact's tally after a lag. It is empty after an update.
    pub lagged: Slice<'a, Tally>,
    pub terms: Terms<'a>,
    pub contact_status: Reporter<'a>,
    pub status: Reporter<'a>,
}

impl Kernel for ConcludeFriction<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        let tally = self.terms.tally();
        if !self.lagged.is_empty() {
            let lagged = self.lagged.load(0u32);
            tally.store(lagged);
            Tally::set_terms(tally, lagged.plain, lagged.plain);
        }
        field!(tally, curvature).store(Curvature::NONE);
        let flags = Flags::STALE.when(self.contact_status.check_stale());
        let needed = [field!(tally, terms).load().into(), 0, 0, 0];
        self.status.finish(Outcome { needed, flags, inherits: true, ..Outcome::default() });
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct EvaluateFriction<'a> {
    pub terms: Terms<'a>,
    pub lagged: Slice<'a, Lagged>,
    pub threshold: f64,
}

impl Kernel for EvaluateFriction<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, index: u32) {
        let (terms, lagged, threshold) = (&self.terms, self.lagged.load(index), self.threshold);
        let slip = lagged.slip(&terms.terms.load(index), &terms.points);
        let speed = length(slip);
        let work = if speed >= threshold {
            speed
        } else {
            speed * speed * (1.0 - speed / (3.0 * threshold)) / threshold + threshold / 3.0
        };
        let pull = scale(slip, lagged.force * drag(speed, threshold));
        terms.energies.store(index, lagged.force * work);
        terms.gradients.store(
            index,
            by_slot(
                #[inline(always)]
                |slot| scale(pull, lagged.shares[slot]),
            ),
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct FrictionLinks<'a> {
    pub links: Links<'a>,
    pub lagged: Slice<'a, Lagged>,
    pub threshold: f64,
    pub curvature: u32,
}

impl Kernel for FrictionLinks<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, index: u32) {
        if self.links.hold(self.curvature) {
            return;
        }
        let (term, lagged, threshold) =
            (self.links.terms.terms.load(index), self.lagged.load(index), self.threshold);
        let slip = lagged.slip(&term, &self.links.terms.points);
        let (speed, way, normal) = (length(slip), normalized(slip), lagged.normal);
        // All its eigenvalues have the sign of the force, which is negative only with the weight.
        let force =
            if self.curvature == Curvature::CLAMPED { 0f64.at_least(lagged.force) } else { lagged.force };
        let (across, relief) = (
            drag(speed, threshold),
            if speed >= threshold { 1.0 / speed } else { speed / (threshold * threshold) },
        );
        let inner = by_entry(
            #[inline(always)]
            |i, j| {
                force * (across * (f64::from(i == j) - normal[i] * normal[j]) - relief * (way[i] * way[j]))
            },
        );
        self.links.store(
            index,
            term.slots,
            #[inline(always)]
            |high, low| {
                by_axis(
                    #[inline(always)]
                    |row| scale(inner[row], of_slot(lagged.shares, high) * of_slot(lagged.shares, low)),
                )
            },
        );
    }
}
