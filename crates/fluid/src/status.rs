//! What a step reports.

use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

/// How one environment's pressure solve went in the last part of a step.
///
/// A residual is the 2-norm over the cells of the divergence's integral.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct Solve {
    /// The iterations, the warm start among them.
    pub iterations: u32,
    pub(crate) failed: u32,
    /// The residual before the projection.
    pub initial_residual: f32,
    /// The residual that is computed afresh from the projected velocities.
    pub residual: f32,
    /// The largest mean divergence in a cell after the projection, per unit of time.
    pub max_divergence: f32,
}

impl Solve {
    /// Whether it met the tolerance within the limit on iterations.
    pub fn converged(&self) -> bool {
        self.failed == 0
    }
}

/// How the steps went. It lives on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct FluidStatus {
    /// The completed steps. One that overflowed is not among them, and changed no particle from there on.
    pub steps: u64,
    /// The parts that they were taken in. It exceeds `steps` where one was too long for the particles' speed.
    pub substeps: u64,
    /// The sum over those of `iterations`.
    pub total_iterations: u64,
    /// The solves, one a substep and environment, that did not converge. Their steps were taken all the same.
    pub unconverged: u64,
    /// The particles that have been masked out for leaving the domain.
    pub removed: u64,
    /// The particles that were inside a solid, at the start or between steps, and were moved out.
    pub moved_out: u64,
    /// What went wrong with the grid in the last step that was tried.
    pub flags: Flags,
    /// The most iterations of any environment in the last substep.
    pub iterations: u32,
    /// The largest [`Solve::max_divergence`] in that substep.
    pub max_divergence: f32,
    pub(crate) arrivals: u32,
    /// Not zero while a step has been taken only in part.
    pub(crate) is_midway: u32,
    /// Not zero while a step is midway and its next part fits. A graph's loop repeats on it.
    pub(crate) goes_on: u32,
}
