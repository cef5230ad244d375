//! The kernels that make neighbour tables.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut};
use broadleaf_volume::PointSource;
use broadleaf_volume::{BatchView, Coord};

use crate::access::Member;
use crate::walk::{Walk, set_below};

/// Rows of `side`³ indices, for the offsets from `lowest` on each axis.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct NeighborTable<'a> {
    pub indices: SliceMut<'a, i32>,
    pub lowest: i32,
    pub side: u32,
}

impl NeighborTable<'_> {
    #[inline(always)]
    fn fill_row(&self, row: u32, [x, y, z]: Coord, index_of: impl Fn(Coord) -> Option<u32>) {
        let columns = (self.side * self.side * self.side) as usize;
        let mut at = row as usize * columns;
        if at + columns > self.indices.len() {
            return;
        }
        let moved = |coordinate: i32, step: u32| coordinate.checked_add(self.lowest + step as i32);
        for i in 0..self.side {
            for j in 0..self.side {
                for k in 0..self.side {
                    let index = match (moved(x, i), moved(y, j), moved(z, k)) {
                        (Some(x), Some(y), Some(z)) => index_of([x, y, z]),
                        _ => None,
                    };
                    self.indices.store(at, index.map_or(-1, |index| index as i32));
                    at += 1;
                }
            }
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct VoxelNeighbors<'a> {
    pub grids: BatchView<'a>,
    pub table: NeighborTable<'a>,
    pub walk: Walk,
}

impl BlockKernel for VoxelNeighbors<'_> {
    type Shared = ();
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        self.walk.for_each(
            block,
            &self.grids,
            #[inline(always)]
            |member, voxel| {
                self.table.fill_row(
                    voxel.index,
                    voxel.coord,
                    #[inline(always)]
                    |[x, y, z]| {
                        if ((x ^ voxel.coord[0]) | (y ^ voxel.coord[1]) | (z ^ voxel.coord[2])) >> 3 != 0 {
                            return member.index_of([x, y, z]);
                        }
                        // Most neighbours are in the voxel's own leaf, and need no descent.
                        let (bits, first) = member.volume.leaf_plane(voxel.leaf, x as u32 % 8);
                        let bit = y as u32 % 8 * 8 + z as u32 % 8;
                        (bits >> bit & 1 != 0).then_some(member.first + first + set_below(bits, bit))
                    },
                );
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PointNeighbors<'a> {
    pub grids: BatchView<'a>,
    pub points: PointSource<'a>,
    pub table: NeighborTable<'a>,
}

impl Kernel for PointNeighbors<'_> {
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, point: u32) {
        self.points.report_flaws(self.grids.status(), point);
        let Some((member, voxel)) = self.points.live_voxel(point) else {
            return self.table.fill_row(point, [0; 3], |_| None);
        };
        let member = Member::of(&self.grids, member);
        self.table.fill_row(
            point,
            voxel,
            #[inline(always)]
            |neighbor| member.index_of(neighbor),
        );
    }
}
