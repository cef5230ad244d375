//! A container's shape as it is drawn: tiled at the back, and glass at the front.

use std::f32::consts::{FRAC_PI_2, TAU};

use broadleaf_geometry::vector::{dot, normalized};

use crate::flow::Container;
use crate::picture::camera::Vector;

const BOWL_RIM: f32 = 8.0;
const TANK_RIM: f32 = 13.0;
const TILES_AROUND_BOWL: f32 = 36.0;
const TILE: f32 = 1.7;

/// A point on the container.
pub struct Wall {
    /// Outward.
    pub normal: Vector,
    /// The point's place among the tiles, whose joints are at whole numbers. It is `None` on plain glass.
    pub tiles: Option<[f32; 2]>,
    /// The distance to the nearest bar of the frame.
    pub from_frame: f32,
    /// Whether it is above the rim, where the wall holds water but is not drawn.
    pub is_open: bool,
}

impl Container {
    /// The lowest and the highest corner of what is drawn.
    pub(super) fn bounds(self) -> [Vector; 2] {
        match self {
            Self::Bowl { radius } => [[-radius; 3], [radius, BOWL_RIM, radius]],
            Self::Tank { corner } => [corner, [-corner[0], TANK_RIM, -corner[2]]],
        }
    }

    /// Points that a picture must hold to hold it all.
    pub(super) fn outline(self) -> Vec<Vector> {
        match self {
            Self::Bowl { radius } => {
                let around = (0..360).map(|degrees| (degrees as f32).to_radians().sin_cos());
                let rim = around.map(|(x, z)| [radius * x, BOWL_RIM, radius * z]);
                rim.chain([[0.0, -1.2 * radius, 0.0]]).collect()
            }
            Self::Tank { .. } => {
                (0..8).map(|corner| [0, 1, 2].map(|axis| self.bounds()[corner >> axis & 1][axis])).collect()
            }
        }
    }

    /// The least and the greatest `t` for which `origin + t * toward` is inside. `toward` must point up, and lie
    /// along no wall.
    pub(super) fn span(self, origin: Vector, toward: Vector) -> Option<[f32; 2]> {
        let reaching = |axis: usize, level: f32| (level - origin[axis]) / toward[axis];
        let nonempty = |span: [f32; 2]| (span[0] < span[1]).then_some(span);
        match self {
            Self::Bowl { radius } => {
                let within = |origin: Vector, toward: Vector| {
                    let (a, b, c) =
                        (dot(toward, toward), dot(origin, toward), dot(origin, origin) - radius * radius);
                    let root = (b * b - a * c).max(0.0).sqrt();
                    nonempty([(-b - root) / a, (-b + root) / a])
                };
                let flat = |[x, _, z]: Vector| [x, 0.0, z];
                let cylinder = within(flat(origin), flat(toward))
                    .and_then(|[far, near]| nonempty([far.max(reaching(1, 0.0)), near]));
                within(origin, toward)
                    .into_iter()
                    .chain(cylinder)
                    .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            }
            Self::Tank { corner } => {
                let [x, z] = [0, 2].map(|axis| [reaching(axis, corner[axis]), reaching(axis, -corner[axis])]);
                let far = x[0].min(x[1]).max(z[0].min(z[1])).max(reaching(1, corner[1]));
                nonempty([far, x[0].max(x[1]).min(z[0].max(z[1]))])
            }
        }
    }

    pub(super) fn wall(self, point @ [x, y, z]: Vector) -> Wall {
        let above_rim = y - self.bounds()[1][1];
        match self {
            Self::Bowl { radius } => {
                let rows = (FRAC_PI_2 * radius / TILE).round();
                let latitude = (y / radius).clamp(-1.0, 1.0).asin();
                Wall {
                    normal: normalized([x, y.min(0.0), z]),
                    tiles: (y < 0.0)
                        .then(|| [x.atan2(z) / TAU * TILES_AROUND_BOWL, latitude / FRAC_PI_2 * rows]),
                    from_frame: above_rim.abs(),
                    is_open: above_rim > 0.0,
                }
            }
            Self::Tank { corner } => {
                let gaps = [-corner[0] - x.abs(), y - corner[1], -corner[2] - z.abs()];
                let axis = (0..3).min_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0);
                let along = [(axis + 1) % 3, (axis + 2) % 3];
                let mut normal = [0.0; 3];
                normal[axis] = if axis == 1 { -1.0 } else { point[axis].signum() };
                let from_edge =
                    if above_rim > 0.0 { f32::INFINITY } else { gaps[along[0]].min(gaps[along[1]]) };
                Wall {
                    normal,
                    tiles: Some(along.map(|axis| (point[axis] - corner[axis]) / TILE)),
                    from_frame: above_rim.abs().min(from_edge),
                    is_open: above_rim > 0.0,
                }
            }
        }
    }

    /// How much it darkens this point of the ground, from 0 to 1.
    pub(super) fn shadow(self, [x, _, z]: Vector) -> f32 {
        match self {
            Self::Bowl { radius } => (-(x.hypot(z) / (0.8 * radius)).powi(3)).exp(),
            Self::Tank { corner } => {
                0.7 * (-1.2 * (x.abs() + corner[0]).max(0.0).hypot((z.abs() + corner[2]).max(0.0))).exp()
            }
        }
    }
}
