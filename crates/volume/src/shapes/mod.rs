//! Sources of voxels that work a leaf at a time, on whole masks, and never list voxels.
//!
//! A shape draws leaves twice: in the mark stage, which asks only whether each is empty, and in the fill stage.

mod dense;
mod derived;
mod draw;
mod element;
mod operands;
mod padding;
mod recount;
mod region;
mod tiles;

use broadleaf_device::{Block, KernelArg, Place};

use crate::coord::{Coord, LOWER};
pub(crate) use dense::Dense;
pub(crate) use derived::{Derived, Rule, Scaling, Selecting, Shrinking, Spreading};
pub(crate) use draw::Draw;
pub(crate) use element::Element;
pub(crate) use operands::Operands;
pub(crate) use padding::{Padding, PaddingMarks};
pub(crate) use recount::{Progress, Recount, Tally};
use region::{LeafPosition, Region, origin_of};
pub(crate) use tiles::Tiles;

pub(crate) trait Shape: KernelArg {
    /// See [`BlockKernel::REGISTERS`](broadleaf_device::BlockKernel::REGISTERS).
    const REGISTERS: u32 = 128;
    /// The threads that a GPU should have before items stop being shared among several.
    const FULL_GPU: u32 = 1 << 17;

    fn items(&self) -> u32;

    /// Draws the leaves of an item whose number is `slice` modulo `slices`.
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32);

    /// Whether something was wrong with the input as a whole.
    #[inline(always)]
    fn is_flawed(&self, _block: Block) -> bool {
        false
    }
}

/// What takes the leaves that a shape draws.
pub(crate) trait LeafSink {
    /// Whether drawing this leaf could change anything. Asking first is optional, and spares work.
    fn wants(&self, member: u32, position: LeafPosition) -> bool;

    /// Adds to a leaf the 64 voxels that `plane` gives for each x: bit `8 y + z`.
    fn leaf(&self, member: u32, position: LeafPosition, plane: impl Fn(u32) -> u64);

    /// [`leaf`](Self::leaf) for a mask that is at hand, and not empty.
    fn whole_leaf(&self, member: u32, position: LeafPosition, planes: [u64; 8], last_lower: &mut LastLower);
}

/// The origin and slot of the lower node that a member's last leaf was in, which spare the hash sets a second look.
#[derive(Default)]
pub(crate) struct LastLower(Option<(Coord, u32)>);

impl LastLower {
    #[inline(always)]
    fn of(&mut self, voxel: Coord, look_up: impl Fn() -> Option<u32>) -> Option<u32> {
        let node = LOWER.origin(voxel);
        if !self.0.is_some_and(|(last, _)| (last[0] == node[0]) & (last[1] == node[1]) & (last[2] == node[2]))
        {
            self.0 = look_up().map(|slot| (node, slot));
        }
        Some(self.0?.1)
    }
}

#[inline(always)]
fn add_planes(mask: Place<'_, [u64; 8]>, planes: [u64; 8]) {
    let add = |x: usize| {
        if planes[x] != 0 {
            mask.at(x).fetch_or(planes[x]);
        }
    };
    _ = (add(0), add(1), add(2), add(3), add(4), add(5), add(6), add(7));
}

/// The base-2 logarithm of how many of `threads` share each of so many items: at most `fan_out`.
#[inline(always)]
pub(crate) fn slice_bits(threads: u32, items: u32, fan_out: u32) -> u32 {
    (threads / items.max(1)).min(fan_out).max(1).ilog2()
}

/// The bits of `plane` that pass a test of their position.
#[inline(always)]
pub(crate) fn retain(plane: u64, passes: impl Fn(u32) -> bool) -> u64 {
    let (mut left, mut kept) = (plane, 0);
    while left != 0 {
        kept |= u64::from(passes(left.trailing_zeros())) << left.trailing_zeros();
        left &= left - 1;
    }
    kept
}
