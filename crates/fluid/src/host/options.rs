//! What to simulate.

use broadleaf_algorithms::require;
use broadleaf_device::Input;
use broadleaf_device::math::{Real, by_axis, is_finite};
use broadleaf_geometry::vector::dot;
use broadleaf_volume::{Capacity, Volume};

use crate::links::Vector;
use crate::{Collider, Result};

/// The particles at the start. Anything that is an [`Input`] converts to it.
#[derive(Clone)]
pub struct Start<'a> {
    pub(crate) positions: Input<'a>,
    pub(crate) velocities: Input<'a>,
    pub(crate) affine: Input<'a>,
    pub(crate) mask: Input<'a>,
    pub(crate) environments: Input<'a>,
    pub(crate) environment_count: u32,
    pub(crate) solid_offsets: [&'a [[f32; 3]]; 2],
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
            solid_offsets: [&[]; 2],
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

    /// Particles whose entry, an integer or a boolean, is zero start masked out, and can be brought in later.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// Starts the collider and the level set this far from where they were given, in each environment.
    pub fn solid_offsets(self, collider: &'a [[f32; 3]], level_set: &'a [[f32; 3]]) -> Self {
        Self { solid_offsets: [collider, level_set], ..self }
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

/// How a fluid's velocities are projected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// On a staggered grid, with exact walls and a correction of density, so that the water keeps its volume.
    #[default]
    Staggered,
    /// The method of Warp's APIC example, for comparisons with it. It loses volume, lets particles into walls, never divides a step
    /// and has no moving solids.
    Nodal,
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
    pub(crate) method: Method,
    pub(crate) max_travel: f32,
    pub(crate) damping: f32,
    pub(crate) particles_per_cell: Vec<f32>,
    pub(crate) tolerance: Option<f32>,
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
            method: Method::Staggered,
            max_travel: 5.0,
            damping: 2.5,
            particles_per_cell: Vec::new(),
            tolerance: None,
            max_iterations: 1000,
            capacity: Capacity::new(),
        }
    }

    /// Sets the time of one step.
    pub fn time_step(self, time_step: f32) -> Self {
        Self { time_step, ..self }
    }

    /// Sets the method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Sets the cells that anything may cross before a step is divided, by default 5. With infinity no step is.
    pub fn max_travel(self, max_travel: f32) -> Self {
        Self { max_travel, ..self }
    }

    /// Sets how quickly waves die down, by default 2.5. It is a viscosity of about `damping * h * sqrt(g * h) / 6` in cells of size
    /// `h`, so it vanishes as the cells get finer. With 0 a tank sloshes for minutes.
    pub fn damping(self, damping: f32) -> Self {
        Self { damping, ..self }
    }

    /// Sets the density of water at rest: one number, or one for each environment. By default it is measured inside the water at
    /// the start, and is 8 where that has no inside.
    pub fn particles_per_cell(self, particles_per_cell: &[f32]) -> Self {
        Self { particles_per_cell: particles_per_cell.to_vec(), ..self }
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

    /// Sets the factor by which a solve reduces the residual, by default 3 x 10⁻⁵, or 10⁻⁶ for the nodal method. A solve also stops at a residual
    /// of this number, where that is as small beside the velocities.
    pub fn tolerance(self, tolerance: f32) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets the most iterations of a solve, by default 1,000.
    pub fn max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the grid's room. By default it has half as much again as the first step needs, and grows.
    pub fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity, ..self }
    }

    /// The time scale of the shortest waves, `sqrt(h / g)`. It is infinite without gravity.
    pub(crate) fn fall_time(&self) -> f32 {
        (self.voxel_size as f32 / dot(self.gravity, self.gravity).sqrt()).sqrt()
    }

    pub(crate) fn chosen_tolerance(&self) -> f32 {
        self.tolerance.unwrap_or(if self.method == Method::Nodal { 1e-6 } else { 3e-5 })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { damping, max_travel, .. } = self;
        require!(
            (0.0..f32::INFINITY).contains(damping),
            "the damping must be finite and not negative, not {damping}"
        );
        require!(*max_travel > 0.0, "the most travel in a substep must be positive, not {max_travel}");
        let is_box = |min: [f64; 3], max: [f64; 3]| by_axis(|axis| min[axis] < max[axis]) == [true; 3];
        for (name, number) in [
            ("voxel size", self.voxel_size as f32),
            ("time step", self.time_step),
            ("tolerance", self.chosen_tolerance()),
        ]
        .into_iter()
        .chain(self.particles_per_cell.iter().map(|&count| ("number of particles a cell", count)))
        {
            require!(
                number > 0.0 && number.is_finite(),
                "the {name} must be positive and finite, not {number}"
            );
        }
        require!(is_finite(self.gravity.map(f64::from)), "gravity must be finite, not {:?}", self.gravity);
        if let Some(domain @ [min, max]) = self.domain {
            require!(is_box(min, max), "the domain {domain:?} is empty");
        }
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
