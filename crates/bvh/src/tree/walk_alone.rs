//! The walk of one GPU thread, which tests a node's octets and then the children of one.

use core::ops::{ControlFlow, Range};

use broadleaf_device::{holds_for_many, in_step, repeat_in_step};

use super::probe::Ranking;
use super::{LeafAt, NodeAt, Tree, Walk};

/// What one look at a node has found among the children that were left.
struct Look {
    /// A bit for each child that is within reach.
    met: u32,
    /// The nearest of them, if there are any.
    nearest: u32,
    /// A bit for each child that is neither tested nor ruled out.
    untested: u32,
}

impl NodeAt<'_> {
    /// Tests the octets, and then the children of the nearest.
    #[inline(always)]
    fn look(self, left: u32, probe: &impl Ranking) -> Look {
        // The nearest of four, as a distance above a number below 8, and the bits of those within reach.
        macro_rules! four {
            ($first:expr, $bits:expr, $number:expr) => {{
                let [a, b, c, d] = self.four(
                    $first,
                    probe.reversed(),
                    #[inline(always)]
                    |at, bounds| {
                        let ((distance, meets), bits) = (probe.distance(bounds), $bits(at));
                        let counts = meets & (bits != 0);
                        (
                            if counts { distance.to_bits() & !7 | ($number + at) } else { u32::MAX },
                            if counts { bits } else { 0 },
                        )
                    },
                );
                (a.0.min(b.0).min(c.0.min(d.0)), a.1 | b.1 | c.1 | d.1)
            }};
        }
        let (octet, left) = four!(None, |at: u32| left & 0xff << (8 * at), 0);
        if left == 0 {
            return Look { met: 0, nearest: 0, untested: 0 };
        }
        let first = octet % 4 * 8;
        let eight = left >> first;
        let low = four!(Some(first), |at: u32| eight & 1 << at, 0);
        let high = four!(Some(first + 4), |at: u32| eight & 16 << at, 4);
        Look {
            met: (low.1 | high.1) << first,
            nearest: first + low.0.min(high.0) % 8,
            untested: left & !(0xff << first),
        }
    }
}

impl<'a> Tree<'a> {
    /// It keeps only masks of the children that are left, and so tests those again. A stack of their distances would be in local
    /// memory, which no kernel may use.
    #[inline(always)]
    pub(super) fn walk_alone<P: Ranking>(
        &self,
        leaves: Range<u32>,
        mut probe: P,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        let mut walk = Walk::over(&leaves);
        // The present packet's leaves that are yet to be visited, and the first of them.
        let (top, mut met, mut lane) = (walk.level, 0u32, 0);
        repeat_in_step(
            #[inline(always)]
            || {
                let mut goes_on = true;
                if holds_for_many(met != 0) {
                    if met != 0 {
                        let leaf = self.leaf_at(walk.node, lane);
                        let bounds = leaf.bounds().exchanged(probe.reversed());
                        met ^= 1 << lane;
                        lane = met.trailing_zeros();
                        let is_near = self.within(leaf.packet, &probe).distance(&bounds).1;
                        goes_on = !admits(leaf, is_near) || visit(&mut probe, leaf).is_continue();
                    }
                    return goes_on;
                }
                in_step(|| goes_on = met != 0 || walk.resume(top));
                if goes_on && met == 0 {
                    let node = self.node(walk.level, walk.node);
                    let look = node.look(walk.left, &self.within(node, &probe));
                    walk.left = look.untested;
                    if look.met != 0 && walk.level > 0 {
                        walk.left |= look.met ^ 1 << look.nearest;
                        walk.enter_within(look.nearest, &leaves);
                    } else {
                        (met, lane) = (look.met, look.nearest);
                    }
                }
                goes_on
            },
        );
    }
}
