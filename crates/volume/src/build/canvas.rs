//! The mark and fill stages of another crate's kernel.

use broadleaf_algorithms::Rejects;
use broadleaf_device::{KernelArg, field};

use super::plotter::{Stage, set_plane_bits};
use crate::Coord;

/// What a kernel draws the voxels of new grids on. It may be launched several times, and must draw the same each time.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
#[doc(hidden)]
pub struct Canvas<'a> {
    pub(crate) stage: Stage<'a>,
}

impl Canvas<'_> {
    /// Adds the leaf that holds a voxel. In a grid of single voxels it gets, for each x, the bits `8 y + z` of `plane`,
    /// not all of which may be zero.
    #[inline(always)]
    pub fn add(&self, member: u32, voxel: Coord, plane: impl Fn(u32) -> u64) {
        let Stage { nodes, leaves, is_filling } = &self.stage;
        if (!is_filling || leaves.live(nodes) > 0)
            && let Some(mask) = self.stage.plotter().leaf(member, voxel)
        {
            for x in 0..8 {
                set_plane_bits(mask.at(x), plane(x));
            }
        }
    }

    /// Says what input the work before the drawing has skipped, and how many leaves its scratch needed if it
    /// overflowed, or else 0. The build then fails as if that were its own.
    #[inline(always)]
    pub fn report(&self, skipped: Rejects, leaves_needed: u32) {
        if !self.stage.is_filling {
            field!(self.stage.nodes.plan(), skipped).store(skipped);
            field!(self.stage.nodes.plan(), source_needs).fetch_max(leaves_needed);
        }
    }
}
