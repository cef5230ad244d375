//! The voxels that a window reaches from a grid's.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, SliceMut};
use broadleaf_volume::BatchView;

use super::table::Reach;

/// One index is a voxel, which lists a voxel of the other grid for each tap.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ListReached<'a> {
    pub own: BatchView<'a>,
    pub reach: Reach,
    /// They are wide, so that a build refuses those out of range.
    pub voxels: SliceMut<'a, [i64; 3]>,
    pub mask: SliceMut<'a, u8>,
}

impl Kernel for ListReached<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let (Self { reach, .. }, (_, voxel)) = (self, self.own.cursor().voxel(row));
        let [across, rows, columns] = reach.taps;
        let count = across * rows * columns;
        for at in 0..count {
            let tap = [at / columns / rows, at / columns % rows, at % columns];
            let met = by_axis(
                #[inline(always)]
                |axis| reach.meets(axis, voxel[axis], tap[axis]),
            );
            let place = row as usize * count as usize + at as usize;
            self.voxels.store(place, by_axis(|axis| met[axis].map_or(i64::MAX, i64::from)));
            self.mask.store(place, u8::from(!reach.starts_fine || met[0].and(met[1]).and(met[2]).is_some()));
        }
    }
}
