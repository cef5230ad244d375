//! What to simulate.

use broadleaf_device::Input;
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_volume::{Capacity, Volume};

use crate::element::{Vector, dot};
use crate::{Collider, Result};
use broadleaf_algorithms::require;

/// The particles at the start. Anything that is an [`Input`] converts to it.
#[derive(Clone)]
pub struct Start<'a> {
    pub(crate) positions: Input<'a>,
    pub(crate) velocities: Input<'a>,
    pub(crate) affine: Input<'a>,
    pub(crate) mask: Input<'a>,
    pub(crate) environments: Input<'a>,
    pub(crate) environment_count: u32,
}

impl<'a> Start<'a> {
    /// Particles of equal mass at rest, at these world positions. About eight to a cell is usual.
    pub fn new(positions: impl Into<Input<'a>>) -> Self {
        Self {
            positions: positions.into(),
            velocities: Input::absent(),
            affine: Input::absent(),
            mask: Input::absent(),
            environments: Input::absent(),
            environment_count: 1,
        }
    }

    /// Gives each a velocity.
    pub fn velocities(self, velocities: impl Into<Input<'a>>) -> Self {
        Self { velocities: velocities.into(), ..self }
    }

    /// Gives each a velocity gradient, as a row of nine numbers: see [`Fluid::affine`](crate::Fluid::affine).
    pub fn affine(self, affine: impl Into<Input<'a>>) -> Self {
        Self { affine: affine.into(), ..self }
    }

    /// Those whose entry, an integer or a boolean, is zero start masked out, and can be brought in later.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// Gives each an environment below `count`. Environments share the options and never touch.
    pub fn environments(self, environments: impl Into<Input<'a>>, count: u32) -> Self {
        Self { environments: environments.into(), environment_count: count, ..self }
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Start<'a> {
    fn from(positions: T) -> Self {
        Self::new(positions)
    }
}

/// The settings of a [`Fluid`](crate::Fluid).
#[derive(Debug)]
pub struct FluidOptions {
    pub(crate) voxel_size: f64,
    pub(crate) time_step: f32,
    pub(crate) gravity: Vector,
    pub(crate) collider: Option<Collider<f64>>,
    pub(crate) level_set: Option<Volume>,
    pub(crate) domain: Option<[[f64; 3]; 2]>,
    pub(crate) tolerance: f32,
    pub(crate) max_iterations: u32,
    pub(crate) capacity: Capacity,
}

impl FluidOptions {
    /// Starts from the size of a cell, with steps of 1/60, gravity (0, -10, 0) and nothing to hit.
    pub fn new(voxel_size: f64) -> Self {
        Self {
            voxel_size,
            time_step: 1.0 / 60.0,
            gravity: [0.0, -10.0, 0.0],
            collider: None,
            level_set: None,
            domain: None,
            tolerance: 1e-6,
            max_iterations: 1000,
            capacity: Capacity::new(),
        }
    }

    /// Sets the time of one step. Particles that cross more than a cell or two in it can pass through walls.
    pub fn time_step(self, time_step: f32) -> Self {
        Self { time_step, ..self }
    }

    /// Sets the acceleration of all particles.
    pub fn gravity(self, gravity: [f32; 3]) -> Self {
        Self { gravity, ..self }
    }

    /// Sets the analytic collider.
    pub fn collider<R: Real>(self, collider: Collider<R>) -> Self {
        Self { collider: Some(collider.widened()), ..self }
    }

    /// Sets a solid, which acts beside any analytic collider: an `f32` grid that is negative inside it.
    pub fn level_set(self, level_set: Volume) -> Self {
        Self { level_set: Some(level_set), ..self }
    }

    /// Sets the box outside which particles are masked out. By default it reaches 32,768 cells each way from the
    /// fluid's [`origin`](crate::Fluid::origin), and a particle that starts outside it is an error.
    pub fn domain<R: Real>(self, min: [R; 3], max: [R; 3]) -> Self {
        Self { domain: Some([min.map(Into::into), max.map(Into::into)]), ..self }
    }

    /// Sets the factor by which a solve reduces the residual, by default 10⁻⁶. A solve also stops at a residual
    /// of this number, where that is as small beside the velocities.
    pub fn tolerance(self, tolerance: f32) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the most iterations of a solve, by default 1,000.
    pub fn max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the grid's room. By default it has half as much again as the first step needs, and grows.
    pub fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_box = |min: [f64; 3], max: [f64; 3]| by_axis(|axis| min[axis] < max[axis]) == [true; 3];
        for (name, number) in [
            ("voxel size", self.voxel_size as f32),
            ("time step", self.time_step),
            ("tolerance", self.tolerance),
        ] {
            require!(
                number > 0.0 && number.is_finite(),
                "the {name} must be positive and finite, not {number}"
            );
        }
        require!(is_finite(self.gravity.map(f64::from)), "gravity must be finite, not {:?}", self.gravity);
        require!(
            self.domain.is_none_or(|[min, max]| is_box(min, max)),
            "the domain {:?} is empty",
            self.domain.unwrap_or_default()
        );
        let is_sound = match self.collider {
            None => true,
            Some(Collider::Bowl { centre, radius }) => is_finite(centre) && radius > 0.0,
            Some(Collider::Tank { min, max }) => is_box(min, max),
            Some(Collider::Plane { point, normal }) => {
                is_finite(point) && (dot(normal, normal) as f32).is_normal()
            }
        };
        require!(is_sound, "the collider leaves no room or is not finite: {:?}", self.collider);
        if let Some(level_set) = &self.level_set {
            let found = level_set.grid_type().name();
            let background = level_set.background::<f32>().ok();
            require!(background.is_some(), "a level set must be a float grid, not {found}");
            require!(
                background != Some(0.0),
                "the level set's background is 0, as a fog volume's is, so all space would be solid"
            );
        }
        Ok(())
    }
}
