//! The kernels that find points' cells, and bin points by them.

use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, Slice, SliceMut};
use broadleaf_volume::__private::PointSource;

use crate::CellView;
use crate::lists::{Triples, report_if_stale};
use crate::tables::NONE;

/// A point's cell and local coordinates, found in the point's own precision as the volume finds its voxel.
#[inline(always)]
fn locate(grid: &CellView<'_>, points: &PointSource<'_>, point: u32) -> Option<(u32, [f64; 3])> {
    report_if_stale(grid, point);
    points.live_member(point)?;
    match points.positions.scalar() {
        ScalarType::F32 => {
            let (cell, [x, y, z]) = grid.locate::<f32>(points.positions.row(point))?;
            Some((cell, [x.into(), y.into(), z.into()]))
        }
        ScalarType::F64 => grid.locate::<f64>(points.positions.row(point)),
        _ => {
            let [x, y, z] = points.positions.integers(point);
            let coord = [i32::try_from(x).ok()?, i32::try_from(y).ok()?, i32::try_from(z).ok()?];
            Some((grid.cell_at(coord)?, [0.5; 3]))
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Locate<'a> {
    pub grid: CellView<'a>,
    pub points: PointSource<'a>,
    pub cells: SliceMut<'a, u32>,
    pub local: Triples<'a>,
}

impl Kernel for Locate<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let (cell, local) = locate(&self.grid, &self.points, point).unwrap_or((NONE, [0.0; 3]));
        self.cells.store(point, cell);
        self.local.store(point, local);
    }
}

/// A key has the cell above the point. Sorting them, and not counting with atomics, gives one order on every
/// device.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct BinKeys<'a> {
    pub grid: CellView<'a>,
    pub points: PointSource<'a>,
    pub keys: SliceMut<'a, u64>,
}

impl Kernel for BinKeys<'_> {
    #[inline(always)]
    fn run(&self, point: u32) {
        let cell = locate(&self.grid, &self.points, point).map_or(NONE, |found| found.0);
        self.keys.store(point, u64::from(cell) << 32 | u64::from(point));
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteBins<'a> {
    pub keys: Slice<'a, u64>,
    pub cells: Slice<'a, u32>,
    pub offsets: SliceMut<'a, u32>,
    pub order: SliceMut<'a, u32>,
}

impl BlockKernel for WriteBins<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let points = self.keys.len() as u32;
        block.share(points, |at| self.order.store(at, self.keys.load(at) as u32));
        // A search for each cell, because a run of empty cells would leave one thread with all of them.
        block.share((self.cells.load(0u32) + 1).min(self.offsets.len() as u32), |cell| {
            let (mut low, mut high) = (0, points);
            while low < high {
                let middle = (low + high) / 2;
                if ((self.keys.load(middle) >> 32) as u32) < cell {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            self.offsets.store(cell, low);
        });
    }
}
