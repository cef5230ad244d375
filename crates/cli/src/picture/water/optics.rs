//! The colour of water: what it lets through, what it scatters and what it mirrors.

use broadleaf_geometry::vector::{add_scaled, dot, normalized, scale};
use fastrand::Rng;

use super::scenery::{SUN, Scenery};
use crate::picture::camera::{Camera, Vector};
use crate::picture::image::Colour;
use crate::picture::shade::{gradient, mix, ramp};

/// The share of each colour that a unit of length absorbs.
const ABSORPTION: Colour = [0.6, 0.17, 0.075];
/// Even a drop is tinted as if it were this much thicker, or it could not be seen.
const SKIN: f32 = 0.9;
/// The light that it scatters, from still water to the fastest.
const BODY: [Colour; 4] = [[0.0, 0.075, 0.26], [0.005, 0.16, 0.42], [0.05, 0.42, 0.66], [0.6, 0.85, 0.95]];
const FASTEST: f32 = 20.0;
/// How far a tilted surface moves what is behind it, for each unit of thickness up to `DEEPEST_BEND`.
const BEND: f32 = 0.2;
const DEEPEST_BEND: f32 = 5.0;
/// From straight down to straight up.
const SKY: [Colour; 4] = [[0.02, 0.1, 0.22], [0.25, 0.45, 0.65], [1.1, 1.15, 1.2], [0.4, 0.65, 1.0]];
/// A unit vector towards a lamp behind the scene, which level water just fails to mirror.
const BACK_LIGHT: Vector = [-0.1, 0.78, -0.618];

/// The water at one pixel.
pub struct Water {
    pub normal: Vector,
    pub thickness: f32,
    pub speed: f32,
    /// From 0 for a free surface to 1 for one that lies against the glass.
    pub pressed: f32,
    /// The share of the pixel that it covers.
    pub cover: f32,
}

impl Water {
    /// Thin and slow water is the likeliest.
    pub fn any(rng: &mut Rng, camera: &Camera) -> Self {
        Self {
            normal: normalized(add_scaled(camera.toward, 1.0, normalized([(); 3].map(|()| rng.f32() - 0.5)))),
            thickness: 16.0 * rng.f32().powi(2),
            speed: FASTEST * rng.f32().powi(2),
            pressed: 0.0,
            cover: (8.0 * rng.f32()).min(1.0),
        }
    }
}

pub fn colour(scenery: &Scenery, pixel: [usize; 2], water: Option<Water>) -> Colour {
    let sight = scenery.at(pixel);
    sight.through_front(water.map_or(sight.behind, |water| {
        let inner = leaving(&water, refracted(scenery, pixel, &water));
        mix(sight.behind, with_reflections(&water, inner, scenery.camera.toward), water.cover)
    }))
}

fn refracted(scenery: &Scenery, pixel: [usize; 2], water: &Water) -> Colour {
    let camera = &scenery.camera;
    let reach = BEND * water.thickness.min(DEEPEST_BEND) * camera.scale;
    let shifted = |side: usize, axis: Vector| {
        ((pixel[side] as f32 + 0.5 - reach * dot(water.normal, axis)) as usize).min(camera.size[side] - 1)
    };
    let (own, other) = (scenery.at(pixel), scenery.at([shifted(0, camera.right), shifted(1, camera.down)]));
    // The shift is that of the back wall. A solid is nearer, and would be torn apart by it.
    if other.inside > 0.0 && !own.is_solid && !other.is_solid { other.behind } else { own.behind }
}

/// The light that comes out of the water.
fn leaving(water: &Water, behind: Colour) -> Colour {
    let (haste, light) = (water.speed / FASTEST, 0.5 + 0.7 * ramp(dot(water.normal, SUN), -0.3, 1.0));
    let through = |channel: usize, body: f32| {
        let clear = (-ABSORPTION[channel] * (water.thickness + SKIN) * (1.0 + 2.0 * haste * haste)).exp();
        clear * behind[channel] * (0.5 + 0.4 * light) + (1.0 - clear) * body * light
    };
    let [red, green, blue] = gradient(&BODY, haste);
    [through(0, red), through(1, green), through(2, blue)]
}

fn with_reflections(water: &Water, inner: Colour, toward: Vector) -> Colour {
    let (facing, free) = (dot(water.normal, toward).clamp(0.0, 1.0), 1.0 - 0.8 * water.pressed);
    let mirrored = add_scaled(scale(toward, -1.0), 2.0 * facing, water.normal);
    // Schlick's approximation, with a lower power so that waves show from above.
    let fresnel = 0.02 + 0.7 * (1.0 - facing).powi(3);
    let glint = |light: Vector| ramp(dot(mirrored, light), 0.97, 1.0).powi(3);
    let glints = 0.6 * glint(SUN) + 0.5 * glint(BACK_LIGHT);
    mix(mix(inner, gradient(&SKY, 0.5 + 0.5 * mirrored[1]), free * fresnel), [1.0; 3], free * glints.min(1.0))
}
