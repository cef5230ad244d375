//! The kernels that go between dense boxes and voxels.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut, Table};
use broadleaf_volume::Coord;

use crate::access::{Member, Reader, Writer};
use crate::walk::Walk;

/// A box for each member, with cells in the order member, x, y, z. Their number fits an `i32`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Boxes {
    pub lowest: Coord,
    pub shape: [u32; 3],
}

impl Boxes {
    #[inline(always)]
    fn voxel(&self, cell: u32) -> (u32, Coord) {
        let ([x, y, z], [width, height, depth]) = (self.lowest, self.shape);
        let (line, plane) = (cell / depth, cell / depth / height);
        (plane / width, [x + (plane % width) as i32, y + (line % height) as i32, z + (cell % depth) as i32])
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

impl Kernel for ReadDense<'_> {
    #[inline(always)]
    fn run(&self, cell: u32) {
        self.field.grids.report_if_stale(cell);
        let (member, voxel) = self.boxes.voxel(cell);
        self.field.copy_out(&Member::of(&self.field.grids, member), voxel, &self.cells, cell);
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteDense<'a> {
    pub field: Writer<'a>,
    pub boxes: Boxes,
    pub cells: Table<'a>,
    pub walk: Walk,
}

impl BlockKernel for WriteDense<'_> {
    type Shared = ();
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Self { field, boxes, cells, walk } = self;
        walk.for_each(
            block,
            &field.grids,
            #[inline(always)]
            |member, voxel| {
                let Some(cell) = boxes.cell(member.number, voxel.coord) else { return };
                field.set(
                    member,
                    voxel.coord,
                    voxel.index,
                    #[inline(always)]
                    |channel| field.format.load(cells, cell, channel),
                );
            },
        );
    }
}
