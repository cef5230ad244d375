//! The kernel that makes neighbour tables.

use broadleaf_device::math::{Divisor, by_axis};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut};
use broadleaf_volume::{BatchView, Coord, PointSource};
use bytemuck::{Pod, Zeroable};

use crate::access::THREADS;

/// The voxel that a row is round.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Centre {
    voxel: Coord,
    /// [`NO_MEMBER`] for a point that has no voxel.
    member: u32,
}

const NO_MEMBER: u32 = u32::MAX;

/// Rows of `side`³ indices, for the offsets from `lowest` on each axis.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct NeighborTable<'a> {
    pub grids: BatchView<'a>,
    pub indices: SliceMut<'a, i32>,
    /// Those that the indices have room for.
    pub rows: u32,
    pub lowest: i32,
    pub side: Divisor,
}

impl NeighborTable<'_> {
    #[inline(always)]
    fn fill(
        &self,
        block: Block,
        staged: Place<'_, [Centre; THREADS]>,
        rows: u32,
        centre: impl Fn(u32) -> Centre,
    ) {
        let (columns, grids) = (self.side.get() * self.side.get() * self.side.get(), self.grids.accessor());
        block.share_rows(
            [rows.min(self.rows), columns],
            staged,
            centre,
            #[inline(always)]
            |row, Centre { voxel, member }, column| {
                let (line, z) = self.side.split(column);
                let (x, y) = self.side.split(line);
                let moved = by_axis(|axis| voxel[axis].overflowing_add(self.lowest + [x, y, z][axis] as i32));
                let index = match moved[0].1 | moved[1].1 | moved[2].1 | (member == NO_MEMBER) {
                    true => None,
                    false => grids.select(member).index_of(by_axis(|axis| moved[axis].0)),
                };
                let at = row as usize * columns as usize + column as usize;
                self.indices.store(at, index.map_or(-1, u32::cast_signed));
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct VoxelNeighbors<'a> {
    pub table: NeighborTable<'a>,
}

impl BlockKernel for VoxelNeighbors<'_> {
    type Shared = [Centre; THREADS];
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let (grids, cursor) = (&self.table.grids, self.table.grids.cursor());
        block.once(|| grids.report_if_stale(block.index()));
        self.table.fill(
            block,
            staged,
            grids.first(grids.member_count()).voxels,
            #[inline(always)]
            |index| {
                let (member, voxel) = cursor.voxel(index);
                Centre { voxel, member }
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PointNeighbors<'a> {
    pub table: NeighborTable<'a>,
    pub points: PointSource<'a>,
}

impl BlockKernel for PointNeighbors<'_> {
    type Shared = [Centre; THREADS];
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let Self { table, points } = self;
        points.report_flaws_once(block, table.grids.status());
        table.fill(
            block,
            staged,
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let (member, voxel) = points.live_voxel(point).unwrap_or((NO_MEMBER, [0; 3]));
                Centre { voxel, member }
            },
        );
    }
}
