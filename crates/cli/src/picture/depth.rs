//! What a camera sees of the cubes.

use super::camera::{Camera, Vector, covered, reach};
use super::cubes::Cubes;

/// Keeps rounding from opening cracks between neighbours.
const HALF_EDGE: f32 = 0.5005;

pub struct DepthMap {
    pub camera: Camera,
    nearness: Vec<f32>,
    /// The axis that the nearest face is perpendicular to.
    faces: Vec<u8>,
}

/// A point on a face of a cube.
pub struct Surface {
    pub point: Vector,
    pub axis: usize,
    /// Which way along the axis the face looks: 1 or -1.
    pub sign: f32,
}

impl DepthMap {
    /// Intersects each cube with the rays of the pixels around it. The camera must not look along a face.
    pub fn render(cubes: &Cubes, camera: Camera) -> Self {
        let [width, height] = camera.size;
        let (mut nearness, mut faces) = (vec![f32::NEG_INFINITY; width * height], vec![0; width * height]);

        // Along a ray, the two faces of an axis lie `half_depth` either side of a depth that is linear
        // in the pixel's offset from the cube's centre.
        let half_depth = camera.toward.map(|component| HALF_EDGE / component.abs());
        let slope = |side: Vector| [0, 1, 2].map(|axis| -side[axis] / (camera.toward[axis] * camera.scale));
        let (slope_x, slope_y) = (slope(camera.right), slope(camera.down));
        let [reach_x, reach_y] = [camera.right, camera.down].map(|side| reach(side) * camera.scale);

        for &centre in &cubes.centres {
            let [centre_x, centre_y, centre_nearness] = camera.project(centre);
            for y in covered(centre_y, reach_y, height) {
                for x in covered(centre_x, reach_x, width) {
                    let (dx, dy) = (x as f32 + 0.5 - centre_x, y as f32 + 0.5 - centre_y);
                    let (mut front, mut back, mut face) = (f32::INFINITY, f32::NEG_INFINITY, 0);
                    for axis in 0..3 {
                        let middle = centre_nearness + dx * slope_x[axis] + dy * slope_y[axis];
                        if middle + half_depth[axis] < front {
                            (front, face) = (middle + half_depth[axis], axis as u8);
                        }
                        back = back.max(middle - half_depth[axis]);
                    }
                    let pixel = y * width + x;
                    if front >= back && front > nearness[pixel] {
                        (nearness[pixel], faces[pixel]) = (front, face);
                    }
                }
            }
        }
        Self { camera, nearness, faces }
    }

    /// What a pixel shows, unless it is the backdrop.
    pub fn surface(&self, x: usize, y: usize) -> Option<Surface> {
        let pixel = y * self.camera.size[0] + x;
        let (nearness, axis) = (self.nearness[pixel], usize::from(self.faces[pixel]));
        nearness.is_finite().then(|| Surface {
            point: self.camera.unproject([x as f32 + 0.5, y as f32 + 0.5, nearness]),
            axis,
            sign: self.camera.toward[axis].signum(),
        })
    }

    /// Whether no cube is between the point and the camera.
    #[inline]
    pub fn sees(&self, point: Vector) -> bool {
        let ([x, y, nearness], [width, height]) = (self.camera.project(point), self.camera.size);
        nearness >= self.nearness[(y as usize).min(height - 1) * width + (x as usize).min(width - 1)]
    }
}
