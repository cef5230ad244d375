//! Walks that test a node's children with a lane each: one query's on the CPU, and a whole warp's on a GPU.

use core::ops::{ControlFlow, Range};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Crew, Lanes, PerLane, in_step, repeat_in_step};

use super::probe::{PointProbe, Probe, Ranking};
use super::walk::children_with;
use super::{LeafAt, NodeAt, Tree, WIDTH, Walk};
use crate::aabb::{Aabb, Placed};

/// A node's children, a lane each, by their distance with the lane in its low bits. One that is out of reach is infinite.
#[derive(Clone, Copy)]
struct Ranks(Lanes, PerLane<f32>);

impl Ranks {
    #[inline(always)]
    fn of(lanes: Lanes, node: NodeAt<'_>, left: u32, distance: impl Fn(&Aabb) -> (f32, bool)) -> Self {
        let children = node.children(lanes);
        let ranks = lanes.each(
            #[inline(always)]
            |lane| {
                let (distance, meets) = distance(&children.of(lane));
                // Processors are slow with numbers below the lower limit.
                let rank =
                    f32::MIN_POSITIVE.at_least(distance).at_most(f32::MAX).to_bits() & !31 | lane.index();
                if meets & (left & 1 << lane.index() != 0) { f32::from_bits(rank) } else { f32::INFINITY }
            },
        );
        Self(lanes, ranks)
    }

    /// The nearest child, if it is still within reach.
    #[inline(always)]
    fn nearest(&self, reach: f32) -> Option<u32> {
        let rank = self.0.least(self.1).to_bits();
        (f32::from_bits(rank & !31) <= reach.at_least(f32::MIN_POSITIVE).at_most(f32::MAX))
            .then_some(rank % WIDTH)
    }

    #[inline(always)]
    fn without(self, children: u32) -> Self {
        Self(
            self.0,
            self.0
                .each(|lane| if children & 1 << lane.index() != 0 { f32::INFINITY } else { self.1.of(lane) }),
        )
    }

    #[inline(always)]
    fn met(&self) -> u32 {
        self.0.mask(|lane| self.1.of(lane) < f32::INFINITY)
    }
}

impl PointProbe {
    /// One member's.
    #[inline(always)]
    fn of(&self, crew: Crew, member: u32) -> Self {
        let read =
            |vector: [f32; 3]| by_axis(|axis| f32::from_bits(crew.read(member, vector[axis].to_bits())));
        let corner = read(self.nearest.bounds.min);
        let nearest = Placed { bounds: Aabb { min: corner, max: corner }, origin: read(self.nearest.origin) };
        Self { nearest, twice_the_way: read(self.twice_the_way), reach: 0.0 }
    }

    /// One that meets every box which any of these members' does, once it has their greatest reach.
    #[inline(always)]
    fn of_all(&self, crew: Crew, first: u32, is_member: bool) -> Self {
        let origin = self.of(crew, first).nearest.origin;
        let Aabb { min, max } = self.nearest.measured_from(origin).bounds;
        let least = |value: f32| crew.least(if is_member { value } else { f32::INFINITY });
        let bounds = Aabb { min: by_axis(|axis| least(min[axis])), max: by_axis(|axis| -least(-max[axis])) };
        Self {
            nearest: Placed { bounds, origin },
            twice_the_way: by_axis(|axis| least(self.twice_the_way[axis])),
            reach: 0.0,
        }
    }
}

impl<'a> Tree<'a> {
    #[inline(always)]
    pub(super) fn walk_with_lanes<P: Ranking>(
        &self,
        lanes: Lanes,
        leaves: Range<u32>,
        mut probe: P,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        let mut walk = Walk::over(&leaves);
        let top = walk.level;
        while walk.resume(top) {
            let node = self.node(walk.level, walk.node);
            let (local, left) = (self.within(node, &probe), core::mem::take(&mut walk.left));
            let mut ranks = Ranks::of(
                lanes,
                node,
                left,
                #[inline(always)]
                |bounds| local.distance(&bounds.exchanged(local.reversed())),
            );
            while let Some(child) = ranks.nearest(probe.reach()) {
                if walk.level > 0 {
                    walk.left = ranks.met() ^ 1 << child;
                    walk.enter_within(child, &leaves);
                    break;
                }
                let leaf = self.leaf_at(walk.node, child);
                if admits(leaf, true) && visit(&mut probe, leaf).is_break() {
                    return;
                }
                ranks = ranks.without(1 << child);
            }
        }
    }

    /// The crew makes one walk for each range of leaves among its members. A probe round all of them rules out most children, and
    /// the members vote on the rest.
    #[inline(always)]
    pub(super) fn walk_together(
        &self,
        crew: Crew,
        own_leaves: Range<u32>,
        mut probe: PointProbe,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(LeafAt<'a>) -> f32,
    ) {
        let (lanes, mut waiting) = (crew.lanes(), crew.members(!own_leaves.is_empty()));
        while waiting != 0 {
            let (mut leader, mut is_new_leader) = (waiting.trailing_zeros(), false);
            let leaves = crew.read(leader, own_leaves.start)..crew.read(leader, own_leaves.end);
            let (is_member, mut walk) = (leaves == own_leaves, Walk::over(&leaves));
            let (mut all, top) = (probe.of_all(crew, leader, is_member), walk.level);
            let greatest = |reach: f32| -crew.least(if is_member { -reach } else { f32::INFINITY });
            (waiting, all.reach) = (waiting & !crew.members(is_member), greatest(probe.reach));
            while walk.resume(top) {
                // A range within one packet is that packet's parent's only child.
                let (is_packet, left) = (walk.level == 0, core::mem::take(&mut walk.left));
                let (level, index) = if is_packet { (1, walk.node / WIDTH) } else { (walk.level, walk.node) };
                let (node, left) =
                    (self.node(level, index), if is_packet { 1 << (walk.node % WIDTH) } else { left });
                let (guide, round) = (self.within(node, &probe).of(crew, leader), self.within(node, &all));
                let mut ranks = Ranks::of(
                    lanes,
                    node,
                    left,
                    #[inline(always)]
                    |bounds| (guide.distance(bounds).0, round.meets(bounds)),
                );
                while let Some(child) = ranks.nearest(f32::INFINITY) {
                    let wants = is_member & self.within(node, &probe).meets(&node.bounds(child));
                    let (wanting, mut passed) = (crew.members(wants), 1 << child);
                    if wanting != 0 && level > 1 {
                        // Only the nearest child of some member is entered, so that no search creeps up on its answer.
                        walk.left = ranks.met();
                        is_new_leader = !is_new_leader && wanting & 1 << leader == 0;
                        if is_new_leader {
                            leader = wanting.trailing_zeros();
                        } else {
                            walk.left ^= passed;
                            walk.enter_within(child, &leaves);
                        }
                        break;
                    }
                    if wanting != 0 {
                        let (packet, at) = (index * WIDTH + child, self.node(0, index * WIDTH + child));
                        let round = self.within(at, &all);
                        let candidates =
                            at.children(lanes).meeting(lanes, &round) & children_with(&leaves, 0, packet);
                        self.visit_together(packet, candidates, wants, &mut probe, &admits, &mut visit);
                        all.reach = greatest(probe.reach);
                        let round = self.within(node, &all);
                        passed |= !node.children(lanes).meeting(lanes, &round);
                    }
                    ranks = ranks.without(passed);
                }
            }
        }
    }

    /// All members test each candidate at once, and then each visits those that it has admitted.
    #[inline(always)]
    fn visit_together(
        &self,
        packet: u32,
        candidates: u32,
        wants: bool,
        probe: &mut PointProbe,
        admits: &impl Fn(LeafAt<'a>, bool) -> bool,
        visit: &mut impl FnMut(LeafAt<'a>) -> f32,
    ) {
        let (mut local, mut left, mut admitted) =
            (self.within(self.node(0, packet), probe), candidates, 0u32);
        let test = |local: &PointProbe, lane: u32| {
            let leaf = self.leaf_at(packet, lane);
            admits(leaf, local.meets(&leaf.bounds()))
        };
        while left != 0 {
            // With four at a time, their loads overlap.
            let first = left.trailing_zeros() & 28;
            let bit = |lane: u32| u32::from(test(&local, first + lane)) << lane;
            (admitted, left) =
                (admitted | (bit(0) | bit(1) | bit(2) | bit(3)) << first, left & !(15 << first));
        }
        admitted &= if wants { candidates } else { 0 };
        repeat_in_step(
            #[inline(always)]
            || {
                let (mut lane, mut is_admitted) = (0, false);
                in_step(
                    #[inline(always)]
                    || {
                        while admitted != 0 && !is_admitted {
                            (lane, admitted) = (admitted.trailing_zeros(), admitted & (admitted - 1));
                            is_admitted = test(&local, lane);
                        }
                    },
                );
                if is_admitted {
                    local.reach = visit(self.leaf_at(packet, lane));
                }
                admitted != 0
            },
        );
        probe.reach = local.reach;
    }
}
