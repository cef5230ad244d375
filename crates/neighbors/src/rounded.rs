//! The copy in `f32` of a grid's points that the [screen](crate::screen) reads, where they are `f64` or periodic.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};

use crate::HashGridView;
use crate::layout::Single;

/// Positions are measured from a point amid the cloud, so that they keep their digits wherever it lies. Along a periodic
/// axis they are moved into the first period, as their cells are.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct RoundEntries<'a> {
    pub grid: HashGridView<'a>,
}

impl BlockKernel for RoundEntries<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (grid, header) = (&self.grid, self.grid.header.at(0u32));
        let (live, placed) = (field!(header, live).load(), grid.placed());
        if live == 0 {
            return;
        }
        // The median of three is no stray.
        let [a, b, c] = by_axis(
            #[inline(always)]
            |third| grid.wrapped(placed / 6 * (2 * third as u32 + 1)),
        );
        let anchor = by_axis(|axis| a[axis].min(b[axis]).max(a[axis].max(b[axis]).min(c[axis])));
        if block.index() == 0 {
            block.once(|| field!(header, anchor).store(anchor));
        }
        block.share(
            live,
            #[inline(always)]
            |slot| {
                let (point, index) = (grid.wrapped(slot), grid.entry(slot).1);
                grid.rounded.store(
                    slot,
                    Single { position: by_axis(|axis| (point[axis] - anchor[axis]) as f32), index },
                );
            },
        );
    }
}
