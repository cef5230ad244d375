//! The water that a camera sees: particles are drawn as balls, and the depths are smoothed into a surface.

use broadleaf_geometry::vector::{add_scaled, dot, normalized};
use rayon::prelude::*;

use super::optics::Water;
use super::scenery::Scenery;
use crate::picture::camera::{Vector, covered};
use crate::picture::shade::{mix, ramp};

// Lengths are in grains. A grain is a cell, unless that is too few pixels to draw.
const FEWEST_PIXELS_A_GRAIN: f32 = 3.0;
const BALL_RADIUS: f32 = 0.55;
/// How far apart the samples of each smoothing pass are. Fine passes come last, to remove the coarse ones' echoes.
const DEPTH_PASSES: [f32; 8] = [0.15, 0.35, 0.9, 0.7, 0.55, 0.35, 0.2, 0.08];
const OUTLINE_PASSES: [f32; 3] = [0.08, 0.16, 0.32];
const BODY_PASSES: [f32; 2] = [0.4, 0.7];
/// A step in depth of more than this is the edge of a nearer body, and stays sharp.
const CLIFF: f32 = 5.0;
/// The outline is where the water is this thick. A lone particle is about twice as thick.
const THINNEST: f32 = 0.09;
/// Water this near the front wall takes its shape.
const WETTING: f32 = 0.5;

const DRY: f32 = f32::NEG_INFINITY;

/// Each array has a number for each pixel.
pub struct Surface<'a> {
    scenery: &'a Scenery,
    grain: f32,
    nearness: Vec<f32>,
    /// The length of water along the ray, blurred a little for the outline and more for the colour.
    outline: Vec<f32>,
    thickness: Vec<f32>,
    speed: Vec<f32>,
}

impl<'a> Surface<'a> {
    pub fn new(scenery: &'a Scenery, positions: &[Vector], velocities: &[Vector], voxel_size: f32) -> Self {
        let (scale, [width, height]) = (scenery.camera.scale, scenery.camera.size);
        let filled = |value: f32| vec![value; width * height];
        let grain = voxel_size.max(FEWEST_PIXELS_A_GRAIN / scale);
        let mut surface = Self {
            scenery,
            grain,
            nearness: filled(DRY),
            outline: filled(0.0),
            thickness: Vec::new(),
            speed: filled(0.0),
        };
        let length_over_a_pixel = (voxel_size / 2.0).powi(3) * scale * scale;
        for (&position, &velocity) in positions.iter().zip(velocities) {
            surface.add_ball(
                scenery.camera.project(position),
                dot(velocity, velocity).sqrt(),
                length_over_a_pixel,
            );
        }

        let blur = |before: f32, own: f32, after: f32| 0.25 * (before + after) + 0.5 * own;
        // It weighs the bend and not the slope, so a surface that is seen edge-on is smoothed as much as any.
        let flatten = |before: f32, own: f32, after: f32| {
            let bend = before + after - 2.0 * own;
            let weight = 1.0 - (bend / (CLIFF * grain)) * (bend / (CLIFF * grain));
            if weight > 0.0 { own + 0.3 * weight * weight * bend } else { own }
        };
        surface.nearness = surface.filtered(&surface.nearness, &DEPTH_PASSES, flatten);
        surface.outline = surface.filtered(&surface.outline, &OUTLINE_PASSES, blur);
        surface.thickness = surface.filtered(&surface.outline, &BODY_PASSES, blur);
        surface.speed = surface.filtered(&surface.speed, &OUTLINE_PASSES, blur);
        surface
    }

    fn add_ball(&mut self, [x, y, nearness]: Vector, speed: f32, length: f32) {
        let (scale, [width, height]) = (self.scenery.camera.scale, self.scenery.camera.size);
        if !((0.0..width as f32).contains(&x) && (0.0..height as f32).contains(&y)) {
            return;
        }
        self.outline[y as usize * width + x as usize] += length;
        let radius = BALL_RADIUS * self.grain;
        let (reach, top) = (radius * scale, nearness + radius);
        let columns = covered(x, reach, width);
        for row in covered(y, reach, height) {
            let down = row as f32 + 0.5 - y;
            for column in columns.clone() {
                let (at, across) = (row * width + column, column as f32 + 0.5 - x);
                if self.nearness[at] < top {
                    let out = (across * across + down * down) / (reach * reach);
                    // A paraboloid is as good as a ball once smoothed, and needs no root.
                    let front = top - radius * out;
                    if out < 1.0 && front > self.nearness[at] {
                        (self.nearness[at], self.speed[at]) = (front, speed);
                    }
                }
            }
        }
    }

    /// Each pass combines a pixel with two others, first in its row and then in its column.
    fn filtered(
        &self,
        field: &[f32],
        passes: &[f32],
        combine: impl Fn(f32, f32, f32) -> f32 + Sync,
    ) -> Vec<f32> {
        let (scale, [width, height]) = (self.scenery.camera.scale, self.scenery.camera.size);
        let (mut from, mut to) = (field.to_vec(), field.to_vec());
        for pass in passes {
            let gap = (pass * self.grain * scale).round().max(1.0) as usize;
            for (across, down) in [(gap, 0), (0, gap)] {
                to.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
                    let line = |y: usize| &from[y * width..][..width];
                    let (above, own, below) =
                        (line(y.saturating_sub(down)), line(y), line((y + down).min(height - 1)));
                    for (x, result) in row.iter_mut().enumerate() {
                        *result = combine(
                            above[x.saturating_sub(across)],
                            own[x],
                            below[(x + across).min(width - 1)],
                        );
                    }
                });
                std::mem::swap(&mut from, &mut to);
            }
        }
        from
    }

    pub fn water(&self, pixel @ [x, y]: [usize; 2]) -> Option<Water> {
        let (camera, sight) = (&self.scenery.camera, self.scenery.at(pixel));
        let ([width, height], at) = (camera.size, y * camera.size[0] + x);
        let nearness = self.nearness[at];
        let room = nearness.min(sight.near) - sight.far;
        let cover = sight.inside * ramp(self.outline[at] / self.grain, 0.8 * THINNEST, 1.2 * THINNEST);
        if room <= 0.0 || cover == 0.0 {
            return None;
        }
        // Of the slopes to either side, the gentler is the one that crosses no edge.
        let slope = |has_both_sides: bool, stride: usize| {
            if !has_both_sides {
                return 0.0;
            }
            let (before, after) =
                (nearness - self.nearness[at - stride], self.nearness[at + stride] - nearness);
            camera.scale
                * if before.abs() < after.abs() { before } else { after }.clamp(-self.grain, self.grain)
        };
        let (across, down) = (slope(x > 0 && x + 1 < width, 1), slope(y > 0 && y + 1 < height, width));
        let free =
            normalized(add_scaled(add_scaled(camera.toward, -across, camera.right), -down, camera.down));
        let pressed =
            ramp((sight.near - nearness) * dot(sight.normal, camera.toward) / self.grain, WETTING, 0.0);
        Some(Water {
            normal: normalized(mix(free, sight.normal, pressed)),
            thickness: self.thickness[at].min(room),
            speed: self.speed[at],
            pressed,
            cover,
        })
    }
}
