//! Reading points on a GPU, where a block's threads take them in turn.

use core::cell::Cell;
use core::ops::Range;

use broadleaf_device::{Block, in_step};

use crate::Coord;
use crate::build::Bit;
use crate::build::recent::Key;
use crate::coord::{LEAF, LOWER};
use crate::points::PointSource;

impl PointSource<'_> {
    /// What is left of the search for a member after the steps that these points all take alike. Going on from there
    /// gives what a whole search would, even if the offsets are out of order, so that all stages agree.
    #[inline(always)]
    fn members_of(&self, points: &Range<u32>) -> Range<u32> {
        let Range { mut start, mut end } = self.members();
        while end - start > 1 {
            let half = (end - start) / 2;
            match self.offsets.integers(start + half) {
                [first] if first <= points.start.into() => start += half,
                [first] if first >= points.end.into() => end -= half,
                _ => break,
            }
        }
        start..end
    }

    /// Sets a bit for each live and enabled point of this block's own range, a point a thread. `lower_of` gets a member and
    /// a voxel, or the index of an invalid point, and finds the lower node. `bit_of` gets that node, the leaf's slot in it,
    /// and the voxel's slot in the leaf. `is_done` first gets a plain point's leaf and slot, and says whether it has dealt
    /// with the point.
    #[inline(always)]
    pub(crate) fn set_bits<'b, const IS_PLAIN: bool>(
        &self,
        block: Block,
        threads: u32,
        is_done: impl Fn(Option<Key>, u32) -> bool,
        lower_of: impl Fn(u32, Result<Coord, u32>) -> Option<u32>,
        bit_of: impl Fn(u32, u32, u32) -> Option<Bit<'b>>,
    ) {
        if IS_PLAIN && !self.is_plain() {
            // It cannot happen, and saying so takes the tests out of the loop.
            return;
        }
        let own = block.own_range(self.live().0);
        if own.is_empty() || !IS_PLAIN && self.members().is_empty() {
            return;
        }
        let members = if IS_PLAIN { 0..1 } else { self.members_of(&own) };
        let ahead = Cell::new([0; 3]);
        let anchor =
            if IS_PLAIN { self.plain_voxel(self.packed.load(own.start)).unwrap_or_default() } else { [0; 3] };
        block.for_each(
            own.end - own.start,
            #[inline(always)]
            |at| {
                if IS_PLAIN {
                    // A thread's next point is on its way while it works on this one.
                    let point = own.start + at;
                    let bits = if at < threads { self.packed.load(point) } else { ahead.get() };
                    ahead.set(self.packed.load((point + threads).min(own.end - 1)));
                    if threads == 1024 {
                        // With one block a processor, that alone keeps too few bytes in flight.
                        self.packed.prefetch(point + 4 * threads);
                    }
                    let voxel = self.plain_voxel(bits);
                    let is_needed = self.is_plainly_enabled(point)
                        && !voxel.is_some_and(
                            #[inline(always)]
                            |voxel| is_done(Key::of(voxel, anchor), LEAF.slot(voxel)),
                        );
                    if is_needed {
                        set_bit(0, voxel.ok_or(point), &lower_of, &bit_of);
                    }
                } else if !self.is_masked(own.start + at) {
                    in_step(
                        #[inline(always)]
                        || {
                            let member = self.member_among(members.clone(), own.start + at);
                            let voxel = self.voxel(member, own.start + at).ok_or(own.start + at);
                            set_bit(member, voxel, &lower_of, &bit_of);
                        },
                    );
                }
            },
        );
    }
}

#[inline(always)]
fn set_bit<'b>(
    member: u32,
    voxel: Result<Coord, u32>,
    lower_of: &impl Fn(u32, Result<Coord, u32>) -> Option<u32>,
    bit_of: &impl Fn(u32, u32, u32) -> Option<Bit<'b>>,
) {
    if let (Some(lower), Ok(voxel)) = (lower_of(member, voxel), voxel)
        && let Some(bit) = bit_of(lower, LOWER.slot(voxel), LEAF.slot(voxel))
    {
        bit.set();
    }
}
