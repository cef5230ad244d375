//! The part of a solid that is in the container, as a dense lattice that rays can step through.
//!
//! A level set's own rays do not serve here: a collider may have voxels that are not cubic, or a negative background.

use anyhow::Result;
use broadleaf::Stream;
use broadleaf_geometry::vector::{add_scaled, normalized, sub};

use crate::flow::{Container, Solid};
use crate::picture::camera::Vector;

const NODES_ACROSS: f32 = 128.0;
/// The bounds of a ray's step, in spacings. A level set's values need not be true distances.
const STEPS: [f32; 2] = [0.5, 4.0];

pub struct Obstacle {
    first: Vector,
    spacing: f32,
    counts: [usize; 3],
    distances: Vec<f32>,
}

impl Obstacle {
    pub fn sample(stream: &Stream, solid: &Solid, container: Container) -> Result<Self> {
        let [first, last] = container.bounds();
        let extent = sub(last, first);
        let spacing = extent[0].max(extent[1]) / NODES_ACROSS;
        let counts @ [length, height, width] = extent.map(|side| (side / spacing) as usize + 2);
        let node = |index: usize| {
            let steps = [index / (height * width), index / width % height, index % width];
            add_scaled(first, spacing, steps.map(|step| step as f32))
        };
        let distances = solid.distances(stream, &Vec::from_iter((0..length * height * width).map(node)))?;
        Ok(Self { first, spacing, counts, distances })
    }

    /// The greatest `t` of the span for which `origin + t * toward` is solid.
    pub fn hit(&self, origin: Vector, toward: Vector, [far, near]: [f32; 2]) -> Option<f32> {
        let distance_at = |t: f32| self.distance(add_scaled(origin, t, toward));
        let (mut t, mut distance) = (near, distance_at(near));
        if distance <= 0.0 {
            return Some(near);
        }
        while t > far {
            let step = distance.max(STEPS[0] * self.spacing).min(STEPS[1] * self.spacing);
            let next = distance_at(t - step);
            if next <= 0.0 {
                return Some(t - step * distance / (distance - next)).filter(|hit| *hit >= far);
            }
            (t, distance) = (t - step, next);
        }
        None
    }

    pub fn normal(&self, point: Vector) -> Vector {
        let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let beside = |axis: Vector, side: f32| self.distance(add_scaled(point, side * self.spacing, axis));
        normalized(axes.map(|axis| beside(axis, 1.0) - beside(axis, -1.0)))
    }

    /// Trilinear. Beyond the lattice it is that of the nearest point in it.
    fn distance(&self, point: Vector) -> f32 {
        let split = |axis: usize| {
            let steps = (point[axis] - self.first[axis]) / self.spacing;
            let node = (steps as usize).min(self.counts[axis] - 2);
            (node, (steps - node as f32).clamp(0.0, 1.0))
        };
        let ((i, x), (j, y), (k, z)) = (split(0), split(1), split(2));
        let between = |low: f32, high: f32, share: f32| low + share * (high - low);
        let along_z = |i: usize, j: usize| {
            let at = (i * self.counts[1] + j) * self.counts[2] + k;
            between(self.distances[at], self.distances[at + 1], z)
        };
        let along_y = |i: usize| between(along_z(i, j), along_z(i, j + 1), y);
        between(along_y(i), along_y(i + 1), x)
    }
}
