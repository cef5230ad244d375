//! Sorting the leaves that still share a code: those of clusters too small to have been sampled.

use broadleaf_device::math::{by_axis, last_where, set_bits};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut};

use super::curve::Cube;
use super::keys::{extent_of, extent_over, longest_side};
use super::{Source, WIDTH};

/// A block sorts each long run of equal codes along a curve through that run alone. Its work items are 1,024 keys each,
/// and take the runs whose first whole packet starts among them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SortCrowded<'a, S> {
    pub(crate) source: S,
    /// Only their items change, so other blocks can go on reading the codes.
    pub(crate) keys: SliceMut<'a, u64>,
    pub(crate) spare: SliceMut<'a, u64>,
    pub(crate) live: Slice<'a, u32>,
    pub(crate) is_flat: bool,
    pub(crate) has_groups: bool,
}

impl<S: Source> BlockKernel for SortCrowded<'_, S> {
    type Shared = ();
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let live = self.live.load(0u32);
        for first in block.items(live.div_ceil(WIDTH * WIDTH)).map(|item| item * WIDTH * WIDTH) {
            let [starts] = block.reduce(
                WIDTH,
                [0],
                #[inline(always)]
                |packet| [u32::from(self.starts_run(first + packet * WIDTH, live)) << packet],
                |a, b| [a[0] | b[0]],
            );
            for inside in set_bits(starts).map(|packet| first + packet * WIDTH) {
                let is_alike = |position: u32| self.code(position) == self.code(inside);
                let before = last_where(WIDTH.min(inside + 1), |back| is_alike(inside - back));
                let after = last_where(live - inside, |on| is_alike(inside + on));
                self.sort(block, inside - before, before + after + 1);
            }
        }
    }
}

impl<S: Source> SortCrowded<'_, S> {
    #[inline(always)]
    fn code(&self, position: u32) -> u32 {
        (self.keys.load(position) >> 32) as u32
    }

    #[inline(always)]
    fn item(&self, position: u32) -> u32 {
        self.keys.load(position) as u32
    }

    #[inline(always)]
    fn starts_run(&self, position: u32, live: u32) -> bool {
        let group = |on: u32| self.source.group_key(self.item(position + on));
        position + WIDTH < live
            && self.code(position + WIDTH) == self.code(position)
            && (position == 0 || self.code(position - WIDTH) != self.code(position))
            // Leaves of many groups are about to be parted anyway.
            && (!self.has_groups || (1..8).any(|on| group(4 * on) == group(0)))
    }

    #[inline(always)]
    fn sort(&self, block: Block, first: u32, len: u32) {
        let (anchor, samples) =
            (self.source.exact_centre(self.item(first + len / 2)), len.min(Self::THREADS));
        let extent = extent_over(
            block,
            samples,
            #[inline(always)]
            |sample| {
                let centre = self.source.exact_centre(self.item(first + sample * (len / samples)));
                extent_of(by_axis(|axis| (centre[axis] - anchor[axis]) as f32))
            },
        );
        let side = f64::from(longest_side(extent));
        // No order parts leaves that are at one point.
        if side <= 0.0 {
            return;
        }
        let corner = by_axis(|axis| anchor[axis] + f64::from(extent[axis]) - 0.01 * side);
        let cube = Cube { corner, inverse_side: 1.0 / (1.02 * side), is_flat: self.is_flat };
        block.for_each(
            len,
            #[inline(always)]
            |at| {
                let position = cube.position(self.source.exact_centre(self.item(first + at)), 1) as u64;
                // Ties keep their order.
                self.spare.store(first + at, position << 32 | u64::from(at));
            },
        );
        block.sort(len, |at| self.spare.at(first + at));
        block.for_each(len, |at| {
            self.spare.store(first + at, self.keys.load(first + self.spare.load(first + at) as u32))
        });
        block.for_each(len, |at| self.keys.store(first + at, self.spare.load(first + at)));
    }
}
