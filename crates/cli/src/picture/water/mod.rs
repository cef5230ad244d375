//! Water in its container: the particles become a surface in screen space, through which the scenery is seen.

mod obstacle;
mod optics;
mod scenery;
mod surface;
mod vessel;

use std::path::Path;

use anyhow::Result;
use broadleaf::Stream;
use fastrand::Rng;

use super::animation::Animation;
use super::image::Image;
use crate::flow::{Particles, Scene, Solid};
use obstacle::Obstacle;
use optics::Water;
use scenery::Scenery;
use surface::Surface;

/// The size of a panel when there are one, two or three.
const PANELS: [[usize; 2]; 3] = [[640, 600], [480, 450], [400, 375]];
const SWATCHES: [usize; 2] = [512, 512];

/// The animation of a run, with its first environments side by side.
pub struct Film {
    scenery: Scenery,
    panels: usize,
    voxel_size: f32,
    animation: Animation,
}

impl Film {
    pub fn new(stream: &Stream, scene: &Scene, solid: Option<&Solid>) -> Result<Self> {
        let (container, panels) = (scene.container(), PANELS.len().min(scene.environments as usize));
        let obstacle = solid.map(|solid| Obstacle::sample(stream, solid, container)).transpose()?;
        let [width, height] = PANELS[panels - 1];
        let scenery = Scenery::render(container, obstacle.as_ref(), [width, height]);
        let animation = Animation::new([panels * width, height], &swatches(&scenery))?;
        Ok(Self { scenery, panels, voxel_size: scene.voxel_size as f32, animation })
    }

    pub fn add(&mut self, particles: &Particles) -> Result<()> {
        let Self { scenery, panels, voxel_size, animation } = self;
        let start = |panel: usize| particles.environments.partition_point(|&at| (at as usize) < panel);
        let surface = |panel: usize| {
            let own = start(panel)..start(panel + 1);
            Surface::new(scenery, &particles.positions[own.clone()], &particles.velocities[own], *voxel_size)
        };
        let (surfaces, [width, height]) = (Vec::from_iter((0..*panels).map(surface)), scenery.camera.size);
        animation.add(&Image::from_samples([*panels * width, height], 1, |x, y| {
            optics::colour(scenery, [x % width, y], surfaces[x / width].water([x % width, y]))
        }))
    }

    pub fn save(self, path: &Path) -> Result<()> {
        self.animation.save(path)
    }
}

/// The scenery's colours, dry and behind water of every kind.
fn swatches(scenery: &Scenery) -> Image {
    Image::from_samples(SWATCHES, 1, |x, y| {
        let mut rng = Rng::with_seed((y * SWATCHES[0] + x) as u64);
        let pixel = scenery.camera.size.map(|side| rng.usize(..side));
        let is_wet = scenery.at(pixel).inside > 0.0 && rng.f32() < 0.75;
        optics::colour(scenery, pixel, is_wet.then(|| Water::any(&mut rng, &scenery.camera)))
    })
}
