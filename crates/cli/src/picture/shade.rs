//! Light and colour. Many lights, each with its own shadows, add up to a soft sky and a sun.

use broadleaf_geometry::vector::{add_scaled, scale};

use super::camera::{Vector, direction};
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

/// Blends two colours or vectors: `from` at a share of 0, and `to` at 1.
#[inline]
pub fn mix(from: Vector, to: Vector, share: f32) -> Vector {
    add_scaled(scale(from, 1.0 - share), share, to)
}

/// Rises smoothly from 0 where `value` is `from` to 1 where it is `to`.
#[inline]
pub fn ramp(value: f32, from: f32, to: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}
