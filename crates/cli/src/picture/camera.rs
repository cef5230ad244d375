//! A parallel projection, for the viewer and for each light.

use std::f32::consts::FRAC_PI_2;
use std::ops::{Neg, Range};

use broadleaf_geometry::vector::dot;

pub type Vector = [f32; 3];

/// The pixels of a still picture.
pub const SIZE: [usize; 2] = [1024, 768];
/// Samples along each side of a pixel.
pub const SAMPLES: usize = 2;
const VIEW_AZIMUTH: f32 = 0.5;
const VIEW_ELEVATION: f32 = 0.5;
/// The share of the picture's width or height that the voxels span.
const FILL: f32 = 0.9;

/// The axis that points up.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Up {
    Y,
    Z,
}

impl Up {
    /// Turns a vector so that this axis becomes y.
    pub fn upright<T: Neg<Output = T>>(self, [x, y, z]: [T; 3]) -> [T; 3] {
        if matches!(self, Self::Y) { [x, y, z] } else { [x, z, -y] }
    }
}

/// A unit vector, as angles in radians: about y from z towards x, and above the horizon.
pub fn direction(azimuth: f32, elevation: f32) -> Vector {
    [azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos()]
}

pub struct Camera {
    pub right: Vector,
    pub down: Vector,
    /// From the scene to the camera.
    pub toward: Vector,
    /// Pixels to a unit of length.
    pub scale: f32,
    pub size: [usize; 2],
    /// Where the scene's origin is in the picture.
    origin: [f32; 2],
}

impl Camera {
    /// Centres unit cubes in a picture, of whose width or height they then span the share `fill`.
    pub fn framing(centres: &[Vector], toward: Vector, size: [usize; 2], fill: f32) -> Self {
        let (azimuth, elevation) = (toward[0].atan2(toward[2]), toward[1].asin());
        let (right, down) = (direction(azimuth + FRAC_PI_2, 0.0), direction(azimuth, elevation - FRAC_PI_2));
        let ranges = [right, down].map(|axis| {
            let along = centres.iter().map(|&centre| dot(centre, axis));
            let (low, high) = (along.clone().reduce(f32::min), along.reduce(f32::max));
            [low.unwrap_or(0.0) - reach(axis), high.unwrap_or(0.0) + reach(axis)]
        });
        let fitting = |side: usize| size[side] as f32 / (ranges[side][1] - ranges[side][0]);
        let scale = fill * fitting(0).min(fitting(1));
        let origin =
            [0, 1].map(|side| (size[side] as f32 - scale * (ranges[side][0] + ranges[side][1])) / 2.0);
        Self { right, down, toward, scale, size, origin }
    }

    /// The viewer of a still picture, who has a pixel for each of its samples.
    pub fn for_still(centres: &[Vector]) -> Self {
        Self::framing(centres, direction(VIEW_AZIMUTH, VIEW_ELEVATION), SIZE.map(|side| side * SAMPLES), FILL)
    }

    /// A point's place in pixels, and how near it is.
    #[inline]
    pub fn project(&self, point: Vector) -> Vector {
        let [x, y] = self.origin;
        [
            x + self.scale * dot(point, self.right),
            y + self.scale * dot(point, self.down),
            dot(point, self.toward),
        ]
    }

    /// The inverse of [`project`](Self::project).
    pub fn unproject(&self, [x, y, nearness]: Vector) -> Vector {
        let (x, y) = ((x - self.origin[0]) / self.scale, (y - self.origin[1]) / self.scale);
        [0, 1, 2].map(|axis| x * self.right[axis] + y * self.down[axis] + nearness * self.toward[axis])
    }
}

/// The pixels, of `count` along a row or a column, whose centres are within `reach` of `middle`.
#[inline]
pub fn covered(middle: f32, reach: f32, count: usize) -> Range<usize> {
    (middle - reach + 0.5) as usize..count.min((middle + reach + 0.5) as usize)
}

/// How far a cube extends from its centre along a unit vector.
pub fn reach(axis: Vector) -> f32 {
    axis.iter().map(|component| component.abs() / 2.0).sum()
}
