//! A scene's fluid, stepped frame by frame, and what is measured of it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use broadleaf::fluid::{FluidStatus, Start};
use broadleaf::{Fluid, Stream};

use super::{Particles, Scene, Solid};

pub struct Simulation {
    pub fluid: Fluid,
    pub status: FluidStatus,
    /// The scene's particles that were left out for starting inside the solid.
    pub buried: u64,
    /// The largest of any step so far.
    pub max_divergence: f32,
    stepping: Duration,
    steps_per_frame: u32,
}

impl Simulation {
    pub fn new(stream: &Stream, scene: &Scene, solid: Option<Solid>) -> Result<Self> {
        let (mut particles, mut options) = (scene.particles(), scene.options());
        let all = particles.positions.len();
        if let Some(solid) = solid {
            let distances = solid.distances(stream, &particles.positions)?;
            particles.retain(|particle| distances[particle] > 0.0);
            ensure!(
                !particles.positions.is_empty(),
                "all the water would start inside the collider, which is solid where it is negative"
            );
            options = options.level_set(solid.0);
        }
        let start = Start::new(&particles.positions)
            .velocities(&particles.velocities)
            .environments(&particles.environments, scene.environments);
        Ok(Self {
            fluid: Fluid::new(stream, start, options)?,
            status: FluidStatus::default(),
            buried: (all - particles.positions.len()) as u64,
            max_divergence: 0.0,
            stepping: Duration::ZERO,
            steps_per_frame: scene.steps_per_frame(),
        })
    }

    pub fn advance_frame(&mut self, stream: &Stream) -> Result<()> {
        // One at a time, since the status has only the last step's divergence.
        for _ in 0..self.steps_per_frame {
            let start = Instant::now();
            self.status = self.fluid.advance(stream, 1)?;
            self.stepping += start.elapsed();
            // Unlike `f32::max`, this keeps a NaN.
            self.max_divergence =
                std::cmp::max_by(self.max_divergence, self.status.max_divergence, f32::total_cmp);
        }
        Ok(())
    }

    pub fn step_ms(&self) -> f64 {
        1000.0 * self.stepping.as_secs_f64() / self.status.steps as f64
    }

    pub fn live_particles(&self, stream: &Stream) -> Result<Particles> {
        let mut particles = Particles {
            positions: self.fluid.positions().to_vec(stream)?,
            velocities: self.fluid.velocities().to_vec(stream)?,
            environments: self.fluid.environments().to_vec(stream)?,
        };
        if self.status.removed > 0 {
            let alive = self.fluid.alive().to_vec(stream)?;
            particles.retain(|particle| alive[particle] != 0);
        }
        Ok(particles)
    }
}
