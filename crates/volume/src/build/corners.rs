//! The mark and fill stages of the eight voxels nearest each point, which are those that trilinear sampling there reads.

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place};

use super::plotter::{Plotter, Stage, set_plane_bits};
use crate::coord::{Coord, for_each_leaf_of_cell};
use crate::points::PointSource;

/// Its work items are runs of as many points as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DrawCorners<'a, const IS_PLAIN: bool> {
    pub points: PointSource<'a>,
    pub stage: Stage<'a>,
}

/// A coordinate that is out of range becomes `i32::MAX`, which has no voxel above it either.
#[inline(always)]
fn lowest_corner<R: Real>(position: [R; 3]) -> Coord {
    by_axis(|axis| position[axis].floor_to_i32().unwrap_or(i32::MAX))
}

impl<const IS_PLAIN: bool> DrawCorners<'_, IS_PLAIN> {
    #[inline(always)]
    fn draw(&self, plotter: &Plotter<'_>, point: u32, member: u32, lowest: Coord) {
        if lowest[0].max(lowest[1]).max(lowest[2]) == i32::MAX {
            return self.stage.skip(point);
        }
        for_each_leaf_of_cell(
            lowest,
            #[inline(always)]
            |voxel, _, is_beyond| {
                let Some(mask) = plotter.leaf(member, voxel) else { return };
                // One more than the lowest corner's place in this leaf, which it may be just before.
                let [x, y, z] =
                    by_axis(|axis| if is_beyond[axis] { 0 } else { (lowest[axis] as u32 & 7) + 1 });
                let row = u64::from(3u32 << z >> 1 & 0xff);
                let bits = if y == 0 { row } else { (row * 0x0101) << (8 * y - 8) };
                if x > 0 {
                    set_plane_bits(mask.at((x - 1) % 8), bits);
                }
                if x < 8 {
                    set_plane_bits(mask.at(x), bits);
                }
            },
        );
    }
}

impl<const IS_PLAIN: bool> BlockKernel for DrawCorners<'_, IS_PLAIN> {
    type Shared = ();
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (points, plotter) = (&self.points, self.stage.plotter());
        if !self.stage.begin(block, points) {
            return;
        }
        let (positions, transform) = points.plain_floats();
        block.share_in_runs(
            points.live().0,
            #[inline(always)]
            |point| {
                let (member, lowest) = if IS_PLAIN {
                    positions.prefetch(point + 64);
                    (0, lowest_corner(transform.world_to_index(positions.load(point))))
                } else {
                    let Some(member) = points.enabled_member(point) else { return };
                    (member, lowest_corner(points.index_position(member, point)))
                };
                self.draw(&plotter, point, member, lowest);
            },
        );
    }
}
