//! Voxels, drawn as cubes with a shadow map for each light. On a CPU that is many times as fast as casting rays.

use broadleaf::volume::Coord;
use rayon::prelude::*;

use super::camera::{Camera, SAMPLES, SIZE, Up, Vector};
use super::cubes::Cubes;
use super::depth::{DepthMap, Surface};
use super::image::{Colour, Image};
use super::shade::{AMBIENT, PALETTE, backdrop, gradient, lights};

const SHADOW_MAP_SIDE: usize = 768;

/// Draws each voxel as a cube, from above and to the right, coloured by height.
pub fn draw(voxels: &[Coord], up: Up) -> Image {
    let cubes = Cubes::new(voxels, up);
    let seen = DepthMap::render(&cubes, Camera::for_still(&cubes.centres));
    let cast = |(toward, colour): (Vector, Colour)| {
        let camera = Camera::framing(&cubes.centres, toward, [SHADOW_MAP_SIDE; 2], 0.98);
        (DepthMap::render(&cubes, camera), colour)
    };
    let lights: Vec<_> = lights().into_par_iter().map(cast).collect();
    Image::from_samples(SIZE, SAMPLES, |x, y| match seen.surface(x, y) {
        Some(surface) => {
            let paint = gradient(&PALETTE, (surface.point[1] + 0.5) / cubes.height);
            let (light, outline) = (light_on(&surface, &lights), outline(&surface, seen.camera.scale));
            [0, 1, 2].map(|channel| paint[channel] * light[channel] * outline)
        }
        None => backdrop(y as f32 / seen.camera.size[1] as f32),
    })
}

fn light_on(&Surface { point, axis, sign }: &Surface, lights: &[(DepthMap, Colour)]) -> Colour {
    let mut light = [AMBIENT; 3];
    for (shadows, colour) in lights {
        let facing = sign * shadows.camera.toward[axis];
        // A point one texel off its face cannot be shadowed by that face.
        let mut lifted = point;
        lifted[axis] += sign / shadows.camera.scale;
        if facing > 0.0 && shadows.sees(lifted) {
            light = [0, 1, 2].map(|channel| light[channel] + facing * colour[channel]);
        }
    }
    light
}

/// Darkens the rim of a face. The effect fades as cubes get small, where it would only make moiré.
fn outline(surface: &Surface, samples_per_edge: f32) -> f32 {
    let from_rim = |step: usize| {
        let along = surface.point[(surface.axis + step) % 3];
        (0.5 - (along - along.round()).abs()) * samples_per_edge
    };
    let strength = ((samples_per_edge - 6.0) / 40.0).clamp(0.0, 0.3);
    1.0 - strength * (1.0 - from_rim(1).min(from_rim(2)) / 2.0).max(0.0)
}
