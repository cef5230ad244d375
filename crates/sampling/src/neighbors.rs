//! The kernel that makes neighbour tables.

use broadleaf_device::math::Divisor;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut};
use broadleaf_volume::{BatchView, Coord, PointSource};
use bytemuck::{Pod, Zeroable};

use crate::access::THREADS;

/// The voxel whose neighbours a row lists.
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
    /// How many rows `indices` has room for.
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
        let (side, grids) = (self.side.get(), self.grids.accessor());
        // A thread takes a whole line along z if that is short enough for neighbouring threads still to share sectors.
        let (run, columns) = (if side <= 4 { side } else { 1 }, side * side * side);
        block.share_rows(
            [rows.min(self.rows), columns / run],
            staged,
            centre,
            #[inline(always)]
            |row, Centre { voxel, member }, part| {
                let (line, z) = if run == 1 { self.side.split(part) } else { (part, 0) };
                let ((x, y), first) =
                    (self.side.split(line), row as usize * columns as usize + (part * run) as usize);
                let moved = |axis: usize, by: u32| voxel[axis].overflowing_add(self.lowest + by as i32);
                let (x, y) = (moved(0, x), moved(1, y));
                for step in 0..run {
                    let z = moved(2, z + step);
                    let index = match x.1 | y.1 | z.1 | (member == NO_MEMBER) {
                        true => None,
                        false => grids.select(member).index_of([x.0, y.0, z.0]),
                    };
                    self.indices.store(first + step as usize, index.map_or(-1, u32::cast_signed));
                }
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
        let (Self { table, points }, live) = (self, self.points.live().0);
        points.report_flaws_once(block, table.grids.status());
        table.fill(
            block,
            staged,
            points.positions.rows(),
            #[inline(always)]
            |point| {
                let (member, voxel) = points.valid_voxel::<false>(live, point).unwrap_or((NO_MEMBER, [0; 3]));
                Centre { voxel, member }
            },
        );
    }
}
