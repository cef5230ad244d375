//! Dividing a step, for each environment apart, and moving its solids.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{KernelArg, SliceMut, field};
use broadleaf_geometry::vector::{add_scaled, length_squared, select};
use bytemuck::{Pod, Zeroable};

use crate::links::Vector;
use crate::status::FluidStatus;

/// A step has at most about this many parts, however fast its particles are.
const MOST_SUBSTEPS: f32 = 256.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Clock {
    /// What is left of a step that is midway.
    remaining: f32,
    /// The bits of the greatest squared speed in this substep.
    squared_speed: u32,
    /// The length of the last substep.
    time: f32,
}

/// Where an environment's two solids are, and how fast they move: the collider, and then the level set.
#[derive(Clone, Copy)]
pub(crate) struct Motions {
    pub offsets: [Vector; 2],
    pub velocities: [Vector; 2],
}

impl Motions {
    #[inline(always)]
    pub fn after(&self, time: f32) -> Self {
        let offset = |solid: usize| add_scaled(self.offsets[solid], time, self.velocities[solid]);
        Self { offsets: [offset(0), offset(1)], ..*self }
    }
}

pub(crate) struct Substep {
    pub time: f32,
    /// What is then left of the step.
    pub remaining: f32,
    /// False for an environment that has finished the step, and waits for the others. Its fields are worked out, and its
    /// particles stay.
    pub is_taken: bool,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Timing<'a> {
    pub clocks: SliceMut<'a, Clock>,
    pub status: SliceMut<'a, FluidStatus>,
    /// By environment, as in [`Motions`]. The user may write them.
    pub offsets: [SliceMut<'a, Vector>; 2],
    pub velocities: [SliceMut<'a, Vector>; 2],
    /// Who is told of those that are not finite, which count as zero.
    pub bad_motions: Reporter<'a>,
    pub time_step: f32,
    /// The furthest that anything may move in a substep.
    pub reach: f32,
    /// The longest substep at which the shortest waves are stable.
    pub longest: f32,
    pub cell_size: f32,
}

impl Timing<'_> {
    #[inline(always)]
    pub fn motions(&self, environment: u32) -> Motions {
        let sound = |array: &SliceMut<'_, Vector>| {
            let vector = array.load(environment);
            select(length_squared(vector).is_finite(), vector, [0.0; 3])
        };
        Motions {
            offsets: [sound(&self.offsets[0]), sound(&self.offsets[1])],
            velocities: [sound(&self.velocities[0]), sound(&self.velocities[1])],
        }
    }

    #[inline(always)]
    pub fn note_speed(&self, environment: u32, squared_speed: f32) {
        let greatest = field!(self.clocks.at(environment), squared_speed);
        if greatest.load() < squared_speed.to_bits() {
            greatest.fetch_max(squared_speed.to_bits());
        }
    }

    #[inline(always)]
    pub fn last_time(&self, environment: u32) -> f32 {
        self.clocks.load(environment).time.max(f32::MIN_POSITIVE)
    }

    /// It is known once the speeds have been noted.
    #[inline(always)]
    pub fn substep(&self, environment: u32) -> Substep {
        self.substep_of(environment, field!(self.status.at(0u32), is_midway).load() != 0)
    }

    #[inline(always)]
    fn substep_of(&self, environment: u32, is_midway: bool) -> Substep {
        let Clock { remaining, squared_speed, .. } = self.clocks.load(environment);
        let span = if is_midway && remaining > 0.0 { remaining } else { self.time_step };
        let [collider, level_set] = self.motions(environment).velocities;
        let speed = Real::sqrt(
            f32::from_bits(squared_speed).max(length_squared(collider)).max(length_squared(level_set)),
        );
        let parts =
            (span * speed / self.reach).max(span / self.longest).min(span / self.time_step * MOST_SUBSTEPS);
        let parts = (-Real::floor(-parts)).max(1.0);
        Substep {
            time: span / parts,
            remaining: span - span / parts,
            is_taken: !is_midway || remaining > 0.0,
        }
    }

    /// Returns whether the step needs another substep.
    #[inline(always)]
    pub fn advance(&self, environment: u32, was_midway: bool) -> bool {
        let Substep { time, remaining, is_taken } = self.substep_of(environment, was_midway);
        let [x, y, z] = by_axis(|axis| {
            let number = |array: &SliceMut<'_, Vector>| array.load(environment)[axis].abs();
            number(&self.offsets[0])
                + number(&self.offsets[1])
                + number(&self.velocities[0])
                + number(&self.velocities[1])
        });
        if !length_squared([x, y, z]).is_finite() {
            self.bad_motions.skip(environment);
        } else if is_taken {
            let Motions { offsets, .. } = self.motions(environment).after(time);
            self.offsets[0].store(environment, offsets[0]);
            self.offsets[1].store(environment, offsets[1]);
        }
        let remaining = if is_taken { remaining } else { 0.0 };
        self.clocks.store(environment, Clock { remaining, squared_speed: 0, time });
        remaining > 0.0
    }
}
