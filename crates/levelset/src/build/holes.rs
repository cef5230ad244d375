//! Closing a mesh's holes. Across a hole the solid ends where the winding number passes a half, which is called the hole's *cap*.
//!
//! A winding number is a count of faces plus the boundary's share. Up to whole numbers, that share is smooth away from the boundary,
//! so a cap can lie only where the share is near a half.

use broadleaf_device::math::Real;
use broadleaf_device::{Block, KernelArg, RoundKernel, field};

use super::{Draft, Faces, Leaf};
use crate::cells::step_through;

/// No voxel is further than this from its leaf's middle.
const HALF_DIAGONAL: f64 = 6.1;

/// The boundary's share over a leaf.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// The most that it changes by in a voxel.
    pub slope: f64,
    /// Whether it may jump by whole numbers from one column of voxels to the next.
    pub jumps: bool,
    /// Its value at the leaf's middle, if it stays too near that to reach a half, there or within the band's width.
    pub steady: Option<f32>,
}

impl Share {
    #[inline(always)]
    pub fn of(faces: &Faces<'_>, leaf: &Leaf, half_width: f32) -> Self {
        let reach = faces.surface.boundary(faces.round(leaf.origin, 0.0), faces.group(leaf)).reach();
        let mut share =
            Self { slope: reach.slope * faces.voxel_size, jumps: reach.is_overhead, steady: None };
        let (spread, from_half) = (share.slope * (HALF_DIAGONAL + f64::from(half_width)), |number: f64| {
            (number - Real::floor(number) - 0.5).abs()
        });
        // With less slope, no two values in the leaf differ by enough to be taken for a jump.
        if share.slope * HALF_DIAGONAL < 0.3 {
            let allowed = |middle: f64| (0.25 * from_half(middle).max(spread)).min(0.05);
            let middle = faces.surface.boundary_share(
                faces.position(leaf.origin, [3.5; 3]),
                faces.group(leaf),
                1e-2,
                #[inline(always)]
                |middle, error| error <= allowed(middle),
            );
            share.steady = (from_half(middle) > spread + allowed(middle)).then_some(middle as f32);
        }
        share
    }
}

/// Floods the draft along the caps: each leaf that one may reach adds the six beside it. Even rounds take the leaves that are new
/// as the front, and odd rounds work through it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SpanHoles<'a> {
    pub faces: Faces<'a>,
    pub draft: Draft<'a>,
}

impl RoundKernel for SpanHoles<'_> {
    type Constants = ();
    const THREADS: u32 = 64;
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn constants(&self) {}

    #[inline(always)]
    fn run(&self, block: Block, round: u32, (): ()) -> bool {
        let (Self { faces, draft }, front) = (self, field!(self.draft.tally(), front));
        if round.is_multiple_of(2) {
            return block.index() == 0
                && block.broadcast(|| {
                    let [_, start] = front.load();
                    front.store([start, draft.live().max(start)]);
                    u32::from(draft.live() > start)
                }) != 0;
        }
        let [start, end] = front.load();
        block.share(
            end - start,
            #[inline(always)]
            |item| {
                let leaf = draft.leaves.load(start + item);
                if Share::of(faces, &leaf, draft.half_width).steady.is_none() {
                    for side in 0..6 {
                        draft.add(leaf.member, leaf.beside(step_through(side)));
                    }
                }
            },
        );
        true
    }
}
