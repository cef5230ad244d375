//! All that does not move, drawn once: the ground, the container and the solid.

use broadleaf_geometry::vector::{add_scaled, dot, scale};
use rayon::prelude::*;

use super::obstacle::Obstacle;
use crate::flow::Container;
use crate::picture::camera::{Camera, Vector, direction};
use crate::picture::image::Colour;
use crate::picture::shade::{backdrop, mix, ramp};

const VIEW_AZIMUTH: f32 = 0.45;
const VIEW_ELEVATION: f32 = 0.45;
const FILL: f32 = 0.95;
/// Where in a pixel its rays go: a rotated grid, which smooths lines that are nearly level or upright.
const RAYS: [[f32; 2]; 4] = [[0.375, 0.125], [0.875, 0.375], [0.625, 0.875], [0.125, 0.625]];

/// A unit vector towards the light.
pub const SUN: Vector = [-0.36, 0.8, 0.48];
const TILES: [Colour; 2] = [[0.9, 0.9, 0.87], [0.76, 0.79, 0.8]];
const JOINT: Colour = [0.42, 0.47, 0.5];
const JOINT_WIDTH: f32 = 0.025;
const FRAME: Colour = [0.1, 0.14, 0.18];
const FRAME_WIDTH: f32 = 0.07;
const GLASS: Colour = [0.4, 0.56, 0.64];
const SOLID: Colour = [0.95, 0.26, 0.17];
const SHADOW: Colour = [0.25, 0.3, 0.38];

/// What one pixel sees.
#[derive(Clone, Copy, Default)]
pub struct Sight {
    /// The colour behind any water.
    pub behind: Colour,
    /// The nearness of the back wall or of the solid, behind which no water is seen.
    pub far: f32,
    pub is_solid: bool,
    /// The nearness of the front wall, and its outward normal.
    pub near: f32,
    pub normal: Vector,
    /// The share of the pixel that looks into the container.
    pub inside: f32,
    /// The light that the front wall adds, and the share that it stops.
    front: Colour,
    opacity: f32,
}

impl Sight {
    pub fn through_front(&self, colour: Colour) -> Colour {
        add_scaled(self.front, 1.0 - self.opacity, colour)
    }
}

pub struct Scenery {
    pub camera: Camera,
    sights: Vec<Sight>,
}

impl Scenery {
    pub fn render(
        container: Container,
        obstacle: Option<&Obstacle>,
        size @ [width, height]: [usize; 2],
    ) -> Self {
        let camera =
            Camera::framing(&container.outline(), direction(VIEW_AZIMUTH, VIEW_ELEVATION), size, FILL);
        let pixel = |at: usize| {
            let (left, top) = ((at % width) as f32, (at / width) as f32);
            let rays = RAYS.map(|[x, y]| trace(&camera, container, obstacle, [left + x, top + y]));
            let share = 1.0 / RAYS.len() as f32;
            let mean = |colour: fn(&Sight) -> Colour| {
                rays.iter().fold([0.0; 3], |sum, ray| add_scaled(sum, share, colour(ray)))
            };
            Sight {
                behind: mean(|ray| ray.behind),
                front: mean(|ray| ray.front),
                inside: share * rays.iter().map(|ray| ray.inside).sum::<f32>(),
                opacity: share * rays.iter().map(|ray| ray.opacity).sum::<f32>(),
                is_solid: rays.iter().any(|ray| ray.is_solid),
                // A mean of depths across an edge would be on no surface.
                ..rays.into_iter().find(|ray| ray.inside > 0.0).unwrap_or_default()
            }
        };
        Self { sights: (0..width * height).into_par_iter().map(pixel).collect(), camera }
    }

    #[inline]
    pub fn at(&self, [x, y]: [usize; 2]) -> &Sight {
        &self.sights[y * self.camera.size[0] + x]
    }
}

fn trace(camera: &Camera, container: Container, obstacle: Option<&Obstacle>, [x, y]: [f32; 2]) -> Sight {
    let (origin, toward) = (camera.unproject([x, y, 0.0]), camera.toward);
    let (point, [floor, rim]) = (|t: f32| add_scaled(origin, t, toward), container.bounds());
    let at_height = |corner: Vector| (corner[1] - origin[1]) / toward[1];
    let ground =
        mix(backdrop(y / camera.size[1] as f32), SHADOW, 0.6 * container.shadow(point(at_height(floor))));
    let Some([mut far, near]) = container.span(origin, toward) else {
        return Sight { behind: ground, ..Sight::default() };
    };

    let glass = |normal: Vector| 0.04 + 0.5 * (1.0 - dot(normal, toward).abs()).powi(3);
    let (back, front) = (container.wall(point(far)), container.wall(point(near)));
    let mut behind = match back.tiles {
        _ if back.from_frame < FRAME_WIDTH => mix(FRAME, ground, 0.15),
        _ if back.is_open => ground,
        Some(place) => lit(tiled(place), scale(back.normal, -1.0), 0.68),
        None => mix(ground, GLASS, 0.06 + glass(back.normal)),
    };
    let (entry, mut is_solid) = (near.min(at_height(rim)), false);
    if let Some(obstacle) = obstacle.filter(|_| far < entry)
        && let Some(hit) = obstacle.hit(origin, toward, [far, entry])
    {
        is_solid = true;
        let cut = if front.is_open { [0.0, 1.0, 0.0] } else { front.normal };
        (far, behind) = (hit, lit(SOLID, if hit == entry { cut } else { obstacle.normal(point(hit)) }, 0.2));
    }

    let (colour, opacity) = match front {
        _ if front.from_frame < FRAME_WIDTH => (FRAME, 1.0),
        _ if front.is_open => (GLASS, 0.0),
        _ => (GLASS, glass(front.normal)),
    };
    Sight {
        behind,
        far,
        is_solid,
        near,
        normal: front.normal,
        inside: 1.0,
        front: scale(colour, opacity),
        opacity,
    }
}

fn tiled(place: [f32; 2]) -> Colour {
    let is_joint = place.iter().any(|along| (along - along.round()).abs() < JOINT_WIDTH);
    if is_joint { JOINT } else { TILES[(place[0].floor() + place[1].floor()).rem_euclid(2.0) as usize] }
}

fn lit(paint: Colour, normal: Vector, ambient: f32) -> Colour {
    scale(paint, ambient + (1.05 - ambient) * ramp(dot(normal, SUN), -0.4, 1.1))
}
