//! Light and colour. Many lights, each with its own shadows, add up to a soft sky and a sun.

use rayon::prelude::*;

use super::camera::{Camera, Vector, direction};
use super::cubes::Cubes;
use super::depth::{DepthMap, Surface};
use super::image::Colour;

const SKY_LIGHTS: usize = 24;
const SKY: Colour = [1.25, 1.4, 1.65];
const SUN_LIGHTS: usize = 6;
const SUN: Colour = [0.95, 0.86, 0.7];
const SUN_AZIMUTH: f32 = -0.45;
const SUN_ELEVATION: f32 = 0.85;
const SUN_RADIUS: f32 = 0.07;
/// The light that reaches even the deepest hollow.
pub const AMBIENT: f32 = 0.07;
const SHADOW_MAP_SIDE: usize = 768;
/// Steps of this angle never line up, so they spread any number of directions evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;

/// From the lowest cubes to the highest.
pub const PALETTE: [Colour; 4] = [[0.03, 0.2, 0.42], [0.03, 0.45, 0.38], [0.3, 0.62, 0.12], [0.9, 0.7, 0.14]];
const BACKDROP: [Colour; 2] = [[0.93, 0.94, 0.95], [0.76, 0.8, 0.84]];

/// The direction towards each light, and its colour.
pub fn lights() -> Vec<(Vector, Colour)> {
    let turn = |index: usize| (index as f32 + 0.5) * GOLDEN_ANGLE;
    let sky = (0..SKY_LIGHTS).map(|index| {
        // The sky reaches a little below the horizon, for the light that the ground would return.
        let rise = 1.0 - 1.3 * (index as f32 + 0.5) / SKY_LIGHTS as f32;
        (direction(turn(index), rise.asin()), SKY.map(|channel| channel / SKY_LIGHTS as f32))
    });
    let sun = (0..SUN_LIGHTS).map(|index| {
        let (across, up) = turn(index).sin_cos();
        let toward = direction(SUN_AZIMUTH + SUN_RADIUS * across, SUN_ELEVATION + SUN_RADIUS * up);
        (toward, SUN.map(|channel| channel / SUN_LIGHTS as f32))
    });
    sky.chain(sun).collect()
}

pub struct Shader {
    lights: Vec<(DepthMap, Colour)>,
    height: f32,
    samples_per_edge: f32,
}

impl Shader {
    pub fn new(cubes: &Cubes, samples_per_edge: f32) -> Self {
        let cast = |(toward, colour): (Vector, Colour)| {
            (
                DepthMap::render(cubes, Camera::framing(&cubes.centres, toward, [SHADOW_MAP_SIDE; 2], 0.98)),
                colour,
            )
        };
        let lights = lights().into_par_iter().map(cast).collect();
        Self { lights, height: cubes.extent[1], samples_per_edge }
    }

    pub fn colour(&self, surface: &Surface) -> Colour {
        let &Surface { point, axis, sign } = surface;
        let mut light = [AMBIENT; 3];
        for (shadows, colour) in &self.lights {
            let facing = sign * shadows.camera.toward[axis];
            // A point one texel off its face cannot be shadowed by that face.
            let mut lifted = point;
            lifted[axis] += sign / shadows.camera.scale;
            if facing > 0.0 && shadows.sees(lifted) {
                light = [0, 1, 2].map(|channel| light[channel] + facing * colour[channel]);
            }
        }
        let paint = gradient(&PALETTE, (point[1] + 0.5) / self.height);
        let outline = self.outline(surface);
        [0, 1, 2].map(|channel| paint[channel] * light[channel] * outline)
    }

    /// Darkens the rim of a face. The effect fades as cubes get small, where it would only make moiré.
    fn outline(&self, surface: &Surface) -> f32 {
        let from_rim = |step: usize| {
            let along = surface.point[(surface.axis + step) % 3];
            (0.5 - (along - along.round()).abs()) * self.samples_per_edge
        };
        let strength = ((self.samples_per_edge - 6.0) / 40.0).clamp(0.0, 0.3);
        1.0 - strength * (1.0 - from_rim(1).min(from_rim(2)) / 2.0).max(0.0)
    }
}

/// The colour behind the cubes, from 0 at the top of the picture to 1 at the bottom.
pub fn backdrop(down: f32) -> Colour {
    gradient(&BACKDROP, down)
}

pub fn gradient(stops: &[Colour], share: f32) -> Colour {
    let position = share.clamp(0.0, 1.0) * (stops.len() - 1) as f32;
    let stop = (position as usize).min(stops.len() - 2);
    let (from, to, blend) = (stops[stop], stops[stop + 1], position - stop as f32);
    [0, 1, 2].map(|channel| from[channel] + blend * (to[channel] - from[channel]))
}
