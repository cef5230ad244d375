//! One thread's walk through a tree, nearest child first, for searches whose reach shrinks as they find things.

use core::ops::{ControlFlow, Range};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Lanes, PerLane, Place, field};

use super::{Items, NodeAt, Tree, WIDTH, Walk};
use crate::aabb::{Aabb, Origin, Placed};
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

/// What a walk tests boxes with.
trait Probe: Copy {
    fn measured_from(self, origin: Origin) -> Self;

    /// A number that is not negative and rises with a box's distance, and whether the box is within reach. It has no branch.
    fn distance(&self, bounds: &Aabb) -> (f32, bool);

    /// The greatest such number that is within reach.
    fn reach(&self) -> f32;
}

impl<R: Real> Probe for RayProbe<R> {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        self.measured_from(origin)
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let (entry, meets) = self.entry(bounds);
        ((entry.into() as f32).abs(), meets)
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.length.into() as f32
    }
}

/// A point, as the nearest point of the tree's box and the way from there. Squared distances are counted beyond the square
/// of that way, so `f32` tells boxes apart however far off the point is.
#[derive(Clone, Copy)]
struct PointProbe {
    nearest: Placed,
    twice_the_way: [f32; 3],
    reach: f32,
}

impl Probe for PointProbe {
    #[inline(always)]
    fn measured_from(self, origin: Origin) -> Self {
        Self { nearest: Placed { bounds: self.nearest.measured_from(origin), origin }, ..self }
    }

    #[inline(always)]
    fn distance(&self, bounds: &Aabb) -> (f32, bool) {
        let Aabb { min, max } = self.nearest.bounds;
        let add = |sum: f32, axis: usize| {
            let gap = 0f32.at_least(bounds.min[axis] - max[axis]).at_least(min[axis] - bounds.max[axis]);
            Real::mul_add(gap, gap + self.twice_the_way[axis], sum)
        };
        let squared = add(add(add(0.0, 0), 1), 2);
        (squared, (squared <= self.reach) & (bounds.min[0] <= bounds.max[0]))
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.reach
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
    ///
    /// With `ARE_POINTS`, a leaf's box is not tested again before its visit, which costs no more.
    #[inline(always)]
    pub fn for_each_near<const ARE_POINTS: bool>(
        &self,
        leaves: Range<u32>,
        (point, slack): ([f64; 3], f64),
        squared: f64,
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
        self.walk::<_, ARE_POINTS>(
            walk,
            leaves,
            probe,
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
        self.walk::<_, false>(
            walk,
            leaves,
            RayProbe::new(ray),
            #[inline(always)]
            |probe, leaf| {
                *probe = probe.shortened(visit(leaf)?);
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
    fn walk<P: Probe, const VISITS_UNTESTED: bool>(
        &self,
        mut walk: Walk,
        leaves: Range<u32>,
        mut probe: P,
        mut visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        let children_in_range = |walk: &Walk| {
            let before = |leaf: u32| (leaf >> (5 * walk.level)).saturating_sub(walk.node * WIDTH);
            Lanes::first(before(leaves.end - 1) + 1) & !Lanes::first(before(leaves.start))
        };
        let local = |probe: &P, node: NodeAt<'_>| {
            let mut local = *probe;
            if self.forest.has_origins {
                local = probe.measured_from(self.forest.origin(node));
            }
            local
        };
        let top = walk.level;
        walk.left = children_in_range(&walk);
        loop {
            // A thread that has found leaves waits here for the others of its warp, so that they visit theirs together.
            let (packet, mut met, mut lane) = loop {
                if !walk.resume(top) {
                    return;
                }
                let node = self.node(walk.level, walk.node);
                let Look { met, nearest, untested } = match Lanes::of_one_thread().filter(|_| !cfg!(test)) {
                    Some(lanes) if walk.level == 0 => {
                        // With all their distances at hand, the leaves are visited strictly in order.
                        let (mut ranks, items) =
                            (node.ranks(lanes, walk.left, &local(&probe, node)), self.items(walk.node));
                        while let Some(lane) = ranks.nearest(probe.reach()) {
                            if visit(
                                &mut probe,
                                LeafAt { packet: node, items, lane, position: walk.node * WIDTH + lane },
                            )
                            .is_break()
                            {
                                return;
                            }
                            ranks = ranks.without(lane);
                        }
                        Look { met: 0, nearest: 0, untested: 0 }
                    }
                    Some(lanes) => node.ranks(lanes, walk.left, &local(&probe, node)).look(),
                    None => node.look_alone(walk.left, &local(&probe, node)),
                };
                walk.left = untested;
                if met != 0 && walk.level == 0 {
                    break (node, met, nearest);
                }
                if met != 0 {
                    walk.left |= met ^ 1 << nearest;
                    walk.enter(nearest);
                    walk.left = children_in_range(&walk);
                }
            };
            let items = self.items(walk.node);
            'leaves: loop {
                if visit(&mut probe, LeafAt { packet, items, lane, position: walk.node * WIDTH + lane })
                    .is_break()
                {
                    return;
                }
                loop {
                    met ^= 1 << lane;
                    if met == 0 {
                        break 'leaves;
                    }
                    lane = met.trailing_zeros();
                    if VISITS_UNTESTED || local(&probe, packet).distance(&packet.bounds(lane)).1 {
                        break;
                    }
                }
            }
        }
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
        bvh.view().tree.for_each_near::<false>(0..40_000, (query, 0.0), least, |leaf| {
            (least, visits) = (least.min(squared(&points[leaf.id() as usize])), visits + 1);
            least
        });
        assert_eq!(least, points.iter().map(squared).fold(f64::INFINITY, f64::min));
        assert!(visits < 60, "{visits}");
    }
    Ok(())
}
