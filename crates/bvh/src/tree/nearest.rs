//! One thread's walk through a tree, nearest child first, for searches whose reach shrinks as they find things.

use core::ops::{ControlFlow, Range};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Lanes, PerLane, Place, field, in_step, repeat_in_step};

use super::probe::{ColumnProbe, PointProbe, Probe};
use super::{Items, NodeAt, Tree, WIDTH, Walk};
use crate::aabb::{Aabb, Placed};
use crate::ray::{Ray, RayProbe};

/// A leaf that a walk has reached.
#[derive(Clone, Copy)]
pub struct LeafAt<'a> {
    packet: NodeAt<'a>,
    items: Place<'a, Items>,
    lane: u32,
    /// Among all leaves of the tree.
    pub position: u32,
}

impl LeafAt<'_> {
    #[inline(always)]
    pub fn id(&self) -> u32 {
        field!(self.items, ids).lane(self.lane).load()
    }

    #[inline(always)]
    pub fn vertex(&self, corner: usize) -> u32 {
        field!(self.items, vertices).at(corner).lane(self.lane).load()
    }

    /// Its lowest corner, from the packet's origin.
    #[inline(always)]
    pub fn lowest(&self) -> [f32; 3] {
        by_axis(|axis| field!(self.packet.0, bounds).at(axis).lane(self.lane).load())
    }
}

/// What one look at a node has found among the children that were left.
struct Look {
    /// Those that are within reach.
    met: u32,
    /// The nearest of them, if there are any.
    nearest: u32,
    /// Those that it has not tested, and has not ruled out.
    untested: u32,
}

/// A distance above a number below 32, so that a minimum finds both.
#[inline(always)]
fn ranked((distance, counts): (f32, bool), number: u32) -> u32 {
    if counts { distance.to_bits() & !31 | number } else { u32::MAX }
}

/// A node's children, a lane each, by their distance with the lane in its low bits. One that is out of reach is infinite.
#[derive(Clone, Copy)]
struct Ranks(Lanes, PerLane<f32>);

impl Ranks {
    /// The nearest child, if it is still within reach.
    #[inline(always)]
    fn nearest(&self, reach: f32) -> Option<u32> {
        let rank = self.0.least(self.1).to_bits();
        (f32::from_bits(rank & !31) <= reach.at_least(f32::MIN_POSITIVE).at_most(f32::MAX))
            .then_some(rank % WIDTH)
    }

    #[inline(always)]
    fn without(self, child: u32) -> Self {
        Self(self.0, self.0.each(|lane| if lane.index() == child { f32::INFINITY } else { self.1.of(lane) }))
    }

    #[inline(always)]
    fn look(&self) -> Look {
        let met = self.0.mask(|lane| self.1.of(lane) < f32::INFINITY);
        Look { met, nearest: self.0.least(self.1).to_bits() % WIDTH, untested: 0 }
    }
}

impl NodeAt<'_> {
    #[inline(always)]
    fn ranks(self, lanes: Lanes, left: u32, probe: &impl Probe) -> Ranks {
        let children = self.children(lanes);
        let ranks = lanes.each(
            #[inline(always)]
            |lane| {
                let (distance, meets) = probe.distance(&children.of(lane));
                // Processors are slow with numbers below the lower limit.
                let rank =
                    distance.at_least(f32::MIN_POSITIVE).at_most(f32::MAX).to_bits() & !31 | lane.index();
                if meets & (left & 1 << lane.index() != 0) { f32::from_bits(rank) } else { f32::INFINITY }
            },
        );
        Ranks(lanes, ranks)
    }

    /// Tests the octets, and then the children of the nearest. Every look costs the same, so a GPU's threads stay in step.
    #[inline(always)]
    fn look_alone(self, left: u32, probe: &impl Probe) -> Look {
        macro_rules! four {
            ($first:expr, $bits:expr, $number:expr) => {{
                let [a, b, c, d] = self.four(
                    $first,
                    #[inline(always)]
                    |at, bounds| {
                        let ((distance, meets), bits) = (probe.distance(bounds), $bits(at));
                        let counts = meets & (bits != 0);
                        (ranked((distance, counts), $number + at), if counts { bits } else { 0 })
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
        let (low, high) = (
            four!(Some(first), |at: u32| eight & 1 << at, 0),
            four!(Some(first + 4), |at: u32| eight & 16 << at, 4),
        );
        Look {
            met: (low.1 | high.1) << first,
            nearest: first + low.0.min(high.0) % 8,
            untested: left & !(0xff << first),
        }
    }
}

impl<'a> Tree<'a> {
    /// Calls `visit` with each of these leaves whose box may be within a squared distance of a point, the nearer ones mostly
    /// first. `visit` gives that distance from then on. The point may be off by `slack` along each axis.
    /// `admits` is a quick test that spares a visit.
    #[inline(always)]
    pub fn for_each_near(
        &self,
        leaves: Range<u32>,
        (point, slack): ([f64; 3], f64),
        squared: f64,
        admits: impl Fn(LeafAt<'a>) -> bool,
        mut visit: impl FnMut(LeafAt<'a>) -> f64,
    ) {
        let Some(walk) = Self::start(&leaves) else { return };
        let root = self.node(walk.level, walk.node);
        let (Aabb { min, max }, origin) = (root.whole(), self.forest.origin(root));
        let side = |bounds: [f32; 3], axis: usize| f64::from(bounds[axis]) + f64::from(origin[axis]);
        let nearest = by_axis(|axis| point[axis].at_least(side(min, axis)).at_most(side(max, axis)));
        let way @ [x, y, z] = by_axis(|axis| 0f64.at_least((point[axis] - nearest[axis]).abs() - slack));
        let passed = ((x * x + y * y + z * z) * (1.0 - 8.0 * f64::EPSILON)).at_most(f64::MAX);
        // The margins are for the rounding of a distance in `f64`, and of a box's in `f32`.
        let reach = |squared: f64| {
            (squared * (1.0 + 16.0 * f64::EPSILON) - passed) as f32 * (1.0 + 16.0 * f32::EPSILON)
                + f32::MIN_POSITIVE
        };
        let corners = [by_axis(|axis| nearest[axis] - slack), by_axis(|axis| nearest[axis] + slack)];
        let probe = PointProbe {
            nearest: Placed::round(corners, self.forest.has_origins),
            twice_the_way: by_axis(|axis| (2.0 * way[axis]).at_most(1e37) as f32),
            reach: reach(squared),
        };
        self.walk(
            walk,
            leaves,
            probe,
            admits,
            #[inline(always)]
            |probe, leaf| {
                probe.reach = reach(visit(leaf));
                ControlFlow::Continue(())
            },
        );
    }

    /// Calls `visit` with each of these leaves whose box a ray may enter, the earlier ones mostly first. `visit` breaks, or
    /// gives the ray's length from then on.
    #[inline(always)]
    pub fn for_each_along<R: Real>(
        &self,
        leaves: Range<u32>,
        ray: &Ray<R>,
        mut visit: impl FnMut(LeafAt<'a>) -> ControlFlow<(), R>,
    ) {
        let Some(walk) = Self::start(&leaves) else { return };
        self.walk(
            walk,
            leaves,
            RayProbe::new(ray),
            |_| true,
            #[inline(always)]
            |probe, leaf| {
                *probe = probe.shortened(visit(leaf)?);
                ControlFlow::Continue(())
            },
        );
    }

    /// Calls `visit` with each of these leaves whose box may meet the half line from a point towards rising z.
    #[inline(always)]
    pub fn for_each_above(&self, leaves: Range<u32>, point: [f64; 3], mut visit: impl FnMut(LeafAt<'a>)) {
        let Some(walk) = Self::start(&leaves) else { return };
        let probe = ColumnProbe(Placed::round([point; 2], self.forest.has_origins));
        self.walk(
            walk,
            leaves,
            probe,
            |_| true,
            #[inline(always)]
            |_, leaf| {
                visit(leaf);
                ControlFlow::Continue(())
            },
        );
    }

    /// At the lowest node that has all these leaves, if there are any.
    #[inline(always)]
    fn start(leaves: &Range<u32>) -> Option<Walk> {
        let level = ((leaves.start ^ leaves.end.wrapping_sub(1)) | 1).ilog2() / 5;
        let mut walk = Walk::at_root(level, 0);
        walk.node = leaves.start >> 5 >> (5 * level);
        (leaves.start < leaves.end).then_some(walk)
    }

    #[inline(always)]
    fn walk<P: Probe>(
        &self,
        mut walk: Walk,
        leaves: Range<u32>,
        mut probe: P,
        admits: impl Fn(LeafAt<'a>) -> bool,
        mut visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        let children_in_range = |walk: &Walk| {
            let before = |leaf: u32| (leaf >> (5 * walk.level)).saturating_sub(walk.node * WIDTH);
            Lanes::first(before(leaves.end - 1) + 1) & !Lanes::first(before(leaves.start))
        };
        let descend = |walk: &mut Walk, look: &Look| {
            walk.left |= look.met ^ 1 << look.nearest;
            walk.enter(look.nearest);
            walk.left = children_in_range(walk);
        };
        let local = |probe: &P, node: NodeAt<'_>| {
            let mut local = *probe;
            if self.forest.has_origins {
                local = probe.measured_from(self.forest.origin(node));
            }
            local
        };
        let leaf_at = |packet: u32, lane: u32| LeafAt {
            packet: self.node(0, packet),
            items: self.items(packet),
            lane,
            position: packet * WIDTH + lane,
        };
        let top = walk.level;
        walk.left = children_in_range(&walk);

        if let Some(lanes) = Lanes::of_one_thread().filter(|_| !cfg!(test)) {
            while walk.resume(top) {
                let node = self.node(walk.level, walk.node);
                let mut ranks = node.ranks(lanes, core::mem::take(&mut walk.left), &local(&probe, node));
                if walk.level > 0 {
                    let look = ranks.look();
                    if look.met != 0 {
                        descend(&mut walk, &look);
                    }
                    continue;
                }
                // With all their distances at hand, the leaves are visited strictly in order.
                while let Some(lane) = ranks.nearest(probe.reach()) {
                    let leaf = leaf_at(walk.node, lane);
                    if admits(leaf) && visit(&mut probe, leaf).is_break() {
                        return;
                    }
                    ranks = ranks.without(lane);
                }
            }
            return;
        }

        // The threads of a warp look for leaves together, and then visit them together.
        repeat_in_step(
            #[inline(always)]
            || {
                let (mut met, mut lane, mut goes_on) = (0u32, 0, true);
                repeat_in_step(
                    #[inline(always)]
                    || {
                        in_step(|| goes_on = walk.resume(top));
                        if goes_on {
                            let node = self.node(walk.level, walk.node);
                            let look = node.look_alone(walk.left, &local(&probe, node));
                            walk.left = look.untested;
                            if look.met != 0 && walk.level > 0 {
                                descend(&mut walk, &look);
                            } else {
                                (met, lane) = (look.met, look.nearest);
                            }
                        }
                        goes_on && met == 0
                    },
                );
                if goes_on {
                    let mut is_nearest = true;
                    repeat_in_step(
                        #[inline(always)]
                        || {
                            let mut is_found = false;
                            in_step(
                                #[inline(always)]
                                || {
                                    while met != 0 && !is_found {
                                        lane = if is_nearest { lane } else { met.trailing_zeros() };
                                        let leaf = leaf_at(walk.node, lane);
                                        is_found = (is_nearest
                                            || local(&probe, leaf.packet)
                                                .distance(&leaf.packet.bounds(lane))
                                                .1)
                                            && admits(leaf);
                                        (met, is_nearest) = (met ^ 1 << lane, false);
                                    }
                                },
                            );
                            goes_on = !is_found || visit(&mut probe, leaf_at(walk.node, lane)).is_continue();
                            goes_on && met != 0
                        },
                    );
                }
                goes_on
            },
        );
    }
}

/// In this crate's own tests a CPU thread walks as a GPU's does.
#[cfg(test)]
#[test]
fn a_lone_thread_finds_the_nearest_point() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};

    let (mut rng, far) = (Rng::with_seed(0), |point: &[f32; 3]| point.map(|c| f64::from(c) + 3e7));
    let points: Vec<_> = cube(&mut rng, 40_000, 10.0).iter().map(far).collect();
    let bvh = crate::Bvh::new(&cpu_stream(), crate::Boxes::new(&points, &points))?;
    for query in cube(&mut rng, 300, 30.0).iter().map(far) {
        let squared = |point: &[f64; 3]| (0..3).map(|axis| (point[axis] - query[axis]).powi(2)).sum::<f64>();
        let (mut least, mut visits) = (f64::INFINITY, 0);
        bvh.view().tree.for_each_near(
            0..40_000,
            (query, 0.0),
            least,
            |_| true,
            |leaf| {
                (least, visits) = (least.min(squared(&points[leaf.id() as usize])), visits + 1);
                least
            },
        );
        assert_eq!(least, points.iter().map(squared).fold(f64::INFINITY, f64::min));
        assert!(visits < 60, "{visits}");
    }
    Ok(())
}
