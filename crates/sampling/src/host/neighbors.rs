//! Neighbour tables.

use std::ops::RangeInclusive;

use broadleaf_algorithms::require;
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::{Grids, Points, Result};

use super::sizes::runs;
use crate::neighbors::{NeighborTable, PointNeighbors, VoxelNeighbors};

/// The most offsets along an axis, so that the length of a row fits an `i32`.
const MOST_OFFSETS: i64 = 1024;

fn side(reach: &RangeInclusive<i32>) -> Result<u32> {
    let side = i64::from(*reach.end()) - i64::from(*reach.start()) + 1;
    require!(
        (1..=MOST_OFFSETS).contains(&side),
        "there must be from 1 to {MOST_OFFSETS} offsets an axis, and {reach:?} has {}",
        side.max(0)
    );
    Ok(side as u32)
}

fn columns(reach: &RangeInclusive<i32>) -> Result<usize> {
    Ok(side(reach)?.pow(3) as usize)
}

fn table<'a>(
    stream: &Stream,
    grids: &'a Grids,
    reach: &RangeInclusive<i32>,
    indices: &'a Buffer<i32>,
) -> Result<NeighborTable<'a>> {
    let (rows, side) =
        ((indices.len() / columns(reach)?).try_into().unwrap_or(u32::MAX), Divisor::new(side(reach)?));
    Ok(NeighborTable {
        grids: grids.members_for(stream, indices.len())?,
        indices: indices.slice_mut(),
        rows,
        lowest: *reach.start(),
        side,
    })
}

/// Waits, and gives for each voxel the index of its member's voxel at each offset in `reach`³, or -1. The order
/// is voxel, x, y, z.
pub fn neighbors(stream: &Stream, grids: &Grids, reach: RangeInclusive<i32>) -> Result<Buffer<i32>> {
    let indices = Buffer::for_overwrite(stream, columns(&reach)? * grids.live(stream)?.voxels as usize)?;
    list(stream, grids, table(stream, grids, &reach, &indices)?)?;
    Ok(indices)
}

/// [`neighbors`] into a buffer, whose spare rows are left alone. In a capture it needs a row for each voxel of
/// the capacity.
pub fn neighbors_into(
    stream: &Stream,
    grids: &Grids,
    reach: RangeInclusive<i32>,
    indices: &Buffer<i32>,
) -> Result<()> {
    grids
        .expect_room(stream, "indices", indices.len() / columns(&reach)?, "voxels", |counts| counts.voxels)?;
    list(stream, grids, table(stream, grids, &reach, indices)?)
}

fn list(stream: &Stream, grids: &Grids, table: NeighborTable<'_>) -> Result<()> {
    Ok(stream.launch_blocks(runs(grids.capacity().voxels as usize), VoxelNeighbors { table })?)
}

/// [`neighbors`] of each point's voxel, which need not be in the grid. A point that is left out or invalid has
/// none.
pub fn neighbors_of<'a>(
    stream: &Stream,
    grids: &Grids,
    points: impl Into<Points<'a>>,
    reach: RangeInclusive<i32>,
) -> Result<Buffer<i32>> {
    let points = points.into();
    let indices = Buffer::for_overwrite(stream, columns(&reach)? * points.rows()?)?;
    neighbors_of_into(stream, grids, points, reach, &indices)?;
    Ok(indices)
}

/// [`neighbors_of`] into a buffer with one row a point. Capturable.
pub fn neighbors_of_into<'a>(
    stream: &Stream,
    grids: &Grids,
    points: impl Into<Points<'a>>,
    reach: RangeInclusive<i32>,
    indices: &Buffer<i32>,
) -> Result<()> {
    let points = points.into();
    let (count, found) = (points.rows()?, indices.len());
    let needed = columns(&reach)? * count;
    require!(found == needed, "the indices must have {needed} numbers, not {found}");
    let (points, table) = (grids.resolve(stream, &points)?, table(stream, grids, &reach, indices)?);
    Ok(stream.launch_blocks(runs(count), PointNeighbors { table, points })?)
}
