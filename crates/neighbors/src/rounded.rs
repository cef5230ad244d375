//! The copy in `f32` of a grid's points that the [screen](crate::screen) reads, where they are `f64` or periodic.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, field};

use crate::HashGridView;
use crate::layout::Single;

/// Positions are measured from a point amid the cloud, so that they keep their digits wherever it lies. Along a periodic
/// axis they are moved into the first period, as their cells are.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct RoundEntries<'a> {
    pub grid: HashGridView<'a>,
}

impl Kernel for RoundEntries<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        let (grid, placed) = (&self.grid, self.grid.placed());

        // The median of three is no stray.
        let [a, b, c] = by_axis(
            #[inline(always)]
            |third| grid.wrapped(placed / 6 * (2 * third as u32 + 1)),
        );
        let anchor = by_axis(|axis| a[axis].min(b[axis]).max(a[axis].max(b[axis]).min(c[axis])));
        if slot == 0 {
            field!(grid.header.at(0u32), anchor).store(anchor);
        }
        let (point, index) = (grid.wrapped(slot), grid.entry(slot).1);
        grid.rounded
            .store(slot, Single { position: by_axis(|axis| (point[axis] - anchor[axis]) as f32), index });
    }
}
