//! The kernels that go between dense boxes and voxels.

use broadleaf_device::math::Divisor;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, Table};
use broadleaf_volume::Coord;

use crate::access::{Reader, Slot, THREADS, Writer};

/// A box for each member, with cells in the order member, x, y, z. Their number fits an `i32`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Boxes {
    pub lowest: Coord,
    pub shape: [u32; 3],
    pub divisors: [Divisor; 3],
    pub cells: u32,
}

impl Boxes {
    #[inline(always)]
    fn voxel(&self, cell: u32) -> (u32, Coord) {
        let (line, z) = self.divisors[2].split(cell);
        let (plane, y) = self.divisors[1].split(line);
        let (member, x) = self.divisors[0].split(plane);
        (member, [self.lowest[0] + x as i32, self.lowest[1] + y as i32, self.lowest[2] + z as i32])
    }

    #[inline(always)]
    fn cell(&self, member: u32, voxel: Coord) -> Option<u32> {
        // A voxel below the box wraps to a large offset.
        let [x, y, z] = [0, 1, 2].map(|axis| voxel[axis].wrapping_sub(self.lowest[axis]) as u32);
        let [width, height, depth] = self.shape;
        (x < width && y < height && z < depth).then(|| ((member * width + x) * height + y) * depth + z)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ReadDense<'a> {
    pub field: Reader<'a>,
    pub boxes: Boxes,
    pub cells: SliceMut<'a, u8>,
}

impl BlockKernel for ReadDense<'_> {
    type Shared = [Slot; THREADS];
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        let (Self { field, boxes, cells }, grids) = (self, self.field.grids.accessor());
        block.once(|| field.grids.report_if_stale(block.index()));
        if field.rows.is_absent() && field.format.offset(1, 0) == size_of::<u32>() {
            let words = cells.cast::<u32>();
            return block.share_in_runs(
                boxes.cells,
                #[inline(always)]
                |cell| {
                    let (member, voxel) = boxes.voxel(cell);
                    words.store(cell, field.grids.place(grids.select(member).value_offset(voxel).0).load());
                },
            );
        }
        block.share_rows(
            [boxes.cells, field.pieces()],
            staged,
            #[inline(always)]
            |cell| {
                let (member, voxel) = boxes.voxel(cell);
                field.slot(grids.select(member), voxel)
            },
            #[inline(always)]
            |cell, slot, piece| field.copy(slot, piece, cells, cell),
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteDense<'a> {
    pub field: Writer<'a>,
    pub boxes: Boxes,
    pub cells: Table<'a>,
}

impl BlockKernel for WriteDense<'_> {
    type Shared = [[u32; 2]; THREADS];
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Self::Shared>) {
        const OUTSIDE: u32 = u32::MAX;
        let (Self { field, boxes, cells }, cursor) = (self, self.field.grids.cursor());
        block.once(|| field.grids.report_if_stale(block.index()));
        block.share_rows(
            [field.voxels(), field.format.channels],
            staged,
            #[inline(always)]
            |index| {
                let (member, voxel) = cursor.voxel(index);
                [member, boxes.cell(member, voxel).unwrap_or(OUTSIDE)]
            },
            #[inline(always)]
            |index, [member, cell], channel| {
                if cell != OUTSIDE {
                    field.set(member, index, channel, field.format.load(cells, cell, channel));
                }
            },
        );
    }
}
