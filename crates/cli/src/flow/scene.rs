//! The built-in scenes: a container, and a block of water in it.

use broadleaf::fluid::{Collider, FluidOptions};
use fastrand::Rng;

use super::Particles;

pub const FRAME_TIME: f64 = 1.0 / 60.0;

const BOWL_RADIUS: f32 = 10.0;
const CUBE_SIDE: f64 = 10.0;
/// Half the tank's length and width, before its walls move to the nearest vertices.
const TANK_REACH: [f64; 2] = [10.0, 4.0];
/// The column's length and height. It is as wide as the tank.
const COLUMN: [f64; 2] = [6.0, 10.0];
/// Ritter's speed for the front of a broken dam, 2 √(g height).
const FRONT_SPEED: f64 = 20.0;

/// How far past its container a particle may stray before it is removed, besides two cells.
const MARGIN: f64 = 5.0;
const CEILING: f32 = 1000.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SceneKind {
    /// A cube of water falls into a round bowl
    Bowl,
    /// A column of water collapses in a tank
    DamBreak,
}

/// What holds the water. Its walls go up for ever.
#[derive(Clone, Copy)]
pub enum Container {
    /// Half a ball about the origin, and the cylinder above it.
    Bowl { radius: f32 },
    /// A box that is symmetric in x and z, by its lowest corner.
    Tank { corner: [f32; 3] },
}

pub struct Scene {
    pub kind: SceneKind,
    pub voxel_size: f64,
    pub environments: u32,
}

/// Where the particles of environment 0 are before they are jittered.
struct Lattice {
    first: [f64; 3],
    spacing: f64,
    /// Floats, since an absurd voxel size gives more than an integer holds.
    counts: [f64; 3],
}

/// How an environment differs from the first.
#[derive(Default)]
struct Variation {
    shift: [f64; 3],
    velocity: [f64; 3],
    /// In radians a second, about the y axis.
    spin: f64,
}

impl Scene {
    /// In all environments together.
    pub fn particle_count(&self) -> f64 {
        self.lattice().counts.iter().product::<f64>() * f64::from(self.environments)
    }

    pub fn steps_per_frame(&self) -> u32 {
        match self.kind {
            SceneKind::Bowl => 1,
            SceneKind::DamBreak => (FRONT_SPEED * FRAME_TIME / self.voxel_size).ceil() as u32,
        }
    }

    pub fn container(&self) -> Container {
        match self.kind {
            SceneKind::Bowl => Container::Bowl { radius: BOWL_RADIUS },
            SceneKind::DamBreak => {
                Container::Tank { corner: self.container_corner().map(|wall| wall as f32) }
            }
        }
    }

    /// The lowest corner of the box outside which particles are removed.
    pub fn domain_corner(&self) -> [f64; 3] {
        self.container_corner().map(|wall| wall - MARGIN - 2.0 * self.voxel_size)
    }

    pub fn options(&self) -> FluidOptions {
        let min = self.domain_corner().map(|along| along as f32);
        let collider = match self.container() {
            Container::Bowl { radius } => Collider::Bowl { centre: [0.0; 3], radius },
            Container::Tank { corner } => {
                Collider::Tank { min: corner, max: [-corner[0], f32::INFINITY, -corner[2]] }
            }
        };
        FluidOptions::new(self.voxel_size)
            .time_step((FRAME_TIME / f64::from(self.steps_per_frame())) as f32)
            .collider(collider)
            .domain(min, [-min[0], CEILING, -min[2]])
    }

    /// Environment after environment. Each depends only on its number, and not on how many there are.
    pub fn particles(&self) -> Particles {
        let Lattice { first, spacing, counts } = self.lattice();
        let [length, height, width] = counts.map(|count| count as usize);
        let mut particles = Particles::default();
        for environment in 0..self.environments {
            let mut rng = Rng::with_seed(environment.into());
            let Variation { shift, velocity, spin } =
                if environment == 0 { Variation::default() } else { self.variation(&mut rng) };
            for index in 0..length * height * width {
                let node = [index / (height * width), index / width % height, index % width];
                let point = [0, 1, 2].map(|axis| {
                    first[axis] + spacing * node[axis] as f64 + self.voxel_size / 2.0 * (rng.f64() - 0.5)
                });
                let turning = [spin * point[2], 0.0, -spin * point[0]];
                particles.positions.push([0, 1, 2].map(|axis| (point[axis] + shift[axis]) as f32));
                particles.velocities.push([0, 1, 2].map(|axis| (velocity[axis] + turning[axis]) as f32));
                particles.environments.push(environment);
            }
        }
        particles
    }

    /// The lowest corner of the box around the container, which is symmetric in x and z.
    fn container_corner(&self) -> [f64; 3] {
        // Cells are centred on multiples of their size, so vertices lie halfway between those.
        let vertex_near = |reach: f64| ((reach / self.voxel_size).floor() + 0.5) * self.voxel_size;
        match self.kind {
            SceneKind::Bowl => [-f64::from(BOWL_RADIUS); 3],
            SceneKind::DamBreak => [TANK_REACH[0], 0.0, TANK_REACH[1]].map(|reach| -vertex_near(reach)),
        }
    }

    fn lattice(&self) -> Lattice {
        let spacing = self.voxel_size / 2.0;
        match self.kind {
            SceneKind::Bowl => {
                let gaps = (CUBE_SIDE / spacing).round();
                Lattice { first: [-CUBE_SIDE / 2.0; 3], spacing: CUBE_SIDE / gaps, counts: [gaps + 1.0; 3] }
            }
            SceneKind::DamBreak => {
                let corner = self.container_corner();
                let cells = |side: f64| (side / self.voxel_size).round();
                Lattice {
                    first: corner.map(|wall| wall + spacing / 2.0),
                    spacing,
                    counts: [COLUMN[0], COLUMN[1], -2.0 * corner[2]].map(|side| 2.0 * cells(side)),
                }
            }
        }
    }

    /// The ranges keep the block inside its container.
    fn variation(&self, rng: &mut Rng) -> Variation {
        let mut within = |low: f64, high: f64| low + (high - low) * rng.f64();
        match self.kind {
            SceneKind::Bowl => Variation {
                shift: [within(-1.5, 1.5), within(1.5, 3.0), within(-1.5, 1.5)],
                velocity: [within(-4.0, 4.0), 0.0, within(-4.0, 4.0)],
                spin: within(-0.8, 0.8),
            },
            SceneKind::DamBreak => Variation {
                shift: [within(1.0, 10.0), within(0.0, 2.0), 0.0],
                velocity: [within(-3.0, 3.0), 0.0, 0.0],
                spin: 0.0,
            },
        }
    }
}
