//! The cubes to draw: voxels turned upright, and merged where they would be finer than pixels.

use broadleaf::volume::Coord;

use super::camera::{Up, Vector};

const MOST_ACROSS: i64 = 400;

/// Unit cubes centred on whole coordinates from 0, with y up.
pub struct Cubes {
    /// Only of the cubes that are not enclosed by others.
    pub centres: Vec<Vector>,
    /// How many cubes high the box around them is.
    pub height: f32,
}

impl Cubes {
    pub fn new(voxels: &[Coord], up: Up) -> Self {
        let upright = voxels.iter().map(|voxel| up.upright(voxel.map(i64::from)));
        let low = [0, 1, 2].map(|axis| upright.clone().map(|voxel| voxel[axis]).min().unwrap_or(0));
        let span =
            [0, 1, 2].map(|axis| upright.clone().map(|voxel| voxel[axis] - low[axis]).max().unwrap_or(0));
        let merged = span.into_iter().max().unwrap_or(0) / MOST_ACROSS + 1;
        let extent = span.map(|span| (span / merged) as usize + 1);

        // An empty border gives every cube six neighbours to look at.
        let strides = [(extent[1] + 2) * (extent[2] + 2), extent[2] + 2, 1];
        let mut is_filled = vec![false; (extent[0] + 2) * strides[0]];
        let mut filled = Vec::new();
        for voxel in upright {
            let cube = [0, 1, 2].map(|axis| ((voxel[axis] - low[axis]) / merged) as usize);
            let slot: usize = (0..3).map(|axis| (cube[axis] + 1) * strides[axis]).sum();
            if !std::mem::replace(&mut is_filled[slot], true) {
                filled.push((slot, cube.map(|c| c as f32)));
            }
        }
        filled
            .retain(|(slot, _)| !strides.iter().all(|step| is_filled[slot - step] && is_filled[slot + step]));
        Self { centres: filled.into_iter().map(|(_, centre)| centre).collect(), height: extent[1] as f32 }
    }
}
