//! The walk of one GPU thread, which tests a node's octets and then the children of one.

use core::mem::MaybeUninit;
use core::ops::{ControlFlow, Range};

use broadleaf_device::{holds_for_many, in_step, repeat_in_step};

use super::nearest::{children_with, start};
use super::probe::Probe;
use super::{LeafAt, Tree};

const NONE: u32 = u32::MAX;

/// A node or one of its octets: the octet's number in its level, the level, and whether it is the whole node.
#[inline(always)]
fn part(level: u32, octet: u32, is_whole: bool) -> u32 {
    octet << 4 | level << 1 | u32::from(is_whole)
}

/// The parts that are left for later, each below its rank. It lives in local memory, which costs less than testing them again.
struct Stack {
    /// Each of six levels leaves at most three octets and seven children.
    parts: [MaybeUninit<u64>; 64],
}

impl Stack {
    #[inline(always)]
    fn push(&mut self, len: &mut usize, rank: u32, part: u32) {
        self.parts[*len % 64].write(u64::from(rank) << 32 | u64::from(part));
        *len += 1;
    }

    /// The last that is still within reach.
    ///
    /// # Safety
    /// Only this and `push` may have changed `len`, from 0.
    #[inline(always)]
    unsafe fn pop(&self, len: &mut usize, reach: f32) -> u32 {
        while *len > 0 {
            *len -= 1;
            // SAFETY: it was pushed.
            let entry = unsafe { self.parts[*len % 64].assume_init() };
            if f32::from_bits((entry >> 32) as u32 & !7) <= reach {
                return entry as u32;
            }
        }
        NONE
    }
}

impl<'a> Tree<'a> {
    #[inline(always)]
    pub(super) fn walk_alone<P: Probe>(
        &self,
        leaves: Range<u32>,
        mut probe: P,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        let (mut stack, mut len, root) = (Stack { parts: [MaybeUninit::uninit(); 64] }, 0, start(&leaves));
        let mut next = if leaves.is_empty() { NONE } else { part(root.level, 4 * root.node, true) };
        // The leaves that are yet to be visited, and the first of them.
        let (mut packet, mut met, mut lane) = (0, 0u32, 0);
        repeat_in_step(
            #[inline(always)]
            || {
                if holds_for_many(met != 0) {
                    if met != 0 {
                        let leaf = self.leaf_at(packet, lane);
                        let bounds = leaf.packet.bounds(lane).exchanged(probe.reversed());
                        met ^= 1 << lane;
                        lane = met.trailing_zeros();
                        if admits(leaf, self.within(leaf.packet, &probe).distance(&bounds).1)
                            && visit(&mut probe, leaf).is_break()
                        {
                            return false;
                        }
                    }
                } else {
                    in_step(
                        #[inline(always)]
                        || {
                            if met == 0 && next == NONE {
                                // SAFETY: nothing else changes `len`.
                                next = unsafe { stack.pop(&mut len, probe.reach()) };
                            }
                        },
                    );
                    if met == 0 && next != NONE {
                        let (level, index, mut octet) = (next >> 1 & 7, next >> 6, next >> 4 & 3);
                        let (node, allowed) = (self.node(level, index), children_with(&leaves, level, index));
                        let local = self.within(node, &probe);
                        // A distance above a number below 8, so that a minimum finds both.
                        macro_rules! ranks {
                            ($first:expr, $number:expr, $bits:expr) => {
                                node.four_exchanged(
                                    $first,
                                    local.reversed(),
                                    #[inline(always)]
                                    |at, bounds| {
                                        let (distance, meets) = local.distance(bounds);
                                        if meets & ($bits(at) != 0) {
                                            distance.to_bits() & !7 | ($number + at)
                                        } else {
                                            NONE
                                        }
                                    },
                                )
                            };
                        }
                        let mut nearest = 0;
                        if next & 1 != 0 {
                            let [a, b, c, d] = ranks!(None, 0, |at: u32| allowed & 0xff << (8 * at));
                            nearest = a.min(b).min(c.min(d));
                            let mut defer = |rank: u32, at: u32| {
                                if (rank != NONE) & (rank != nearest) {
                                    stack.push(&mut len, rank, part(level, 4 * index + at, false));
                                }
                            };
                            _ = (defer(d, 3), defer(c, 2), defer(b, 1), defer(a, 0));
                            octet = nearest % 4;
                        }
                        next = NONE;
                        if nearest != NONE {
                            let (first, eight) = (8 * octet, allowed >> (8 * octet));
                            let [a, b, c, d] = ranks!(Some(first), 0, |at: u32| eight & 1 << at);
                            let [e, f, g, h] = ranks!(Some(first + 4), 4, |at: u32| eight & 16 << at);
                            nearest = a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h)));
                            if level == 0 {
                                let bit = |rank: u32, at: u32| u32::from(rank != NONE) << at;
                                met = (bit(a, 0)
                                    | bit(b, 1)
                                    | bit(c, 2)
                                    | bit(d, 3)
                                    | bit(e, 4)
                                    | bit(f, 5)
                                    | bit(g, 6)
                                    | bit(h, 7))
                                    << first;
                                (packet, lane) = (index, first + nearest % 8);
                            } else if nearest != NONE {
                                let child = |at: u32| part(level - 1, 4 * (32 * index + first + at), true);
                                let mut defer = |rank: u32, at: u32| {
                                    if (rank != NONE) & (rank != nearest) {
                                        stack.push(&mut len, rank, child(at));
                                    }
                                };
                                _ = (
                                    defer(h, 7),
                                    defer(g, 6),
                                    defer(f, 5),
                                    defer(e, 4),
                                    defer(d, 3),
                                    defer(c, 2),
                                    defer(b, 1),
                                    defer(a, 0),
                                );
                                next = child(nearest % 8);
                            }
                        }
                    }
                }
                (met != 0) | (next != NONE) | (len > 0)
            },
        );
    }
}
