//! A picture of a loaded grid, whose constant tiles may hold far more voxels than could be listed.

use anyhow::{Result, ensure};
use broadleaf::volume::BoundingBox;
use broadleaf::{Operation, Stream, Volume};

use crate::picture::{self, Image, Up};

/// Up to this many voxels are listed as they are.
const MOST_LISTED: u64 = 1 << 22;
/// More are first merged into at most this many cubes a side.
const MOST_ACROSS: u32 = 256;
/// The most that one operation coarsens by.
const GREATEST_FACTOR: u32 = 1024;
/// The voxels of 1,024 root tiles, each of which could leave a large node behind after one such operation.
const MOST_VOXELS: u64 = 1 << 46;

pub fn active_voxels(stream: &Stream, volume: &Volume, up: Up) -> Result<Image> {
    let count = volume.active_voxel_count(stream)?;
    ensure!(count <= MOST_VOXELS, "its {count} active voxels are too many to draw");
    let span = |BoundingBox { min, max }| (0..3).map(|axis| max[axis].abs_diff(min[axis])).max().unwrap_or(0);
    let across = volume.bounding_box(stream)?.map_or(0, span);
    let mut factor = if count <= MOST_LISTED { 1 } else { across / MOST_ACROSS + 1 };
    let coarsen = |factor: u32| Operation::coarsen([factor.min(GREATEST_FACTOR); 3]);
    let mut cubes = volume.apply(stream, &coarsen(factor))?;
    while factor > GREATEST_FACTOR {
        factor = factor.div_ceil(GREATEST_FACTOR);
        cubes = cubes.apply(stream, &coarsen(factor))?;
    }
    Ok(picture::draw(&cubes.voxels(stream)?.to_vec(stream)?, up))
}
