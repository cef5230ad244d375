//! Searches that give each thread a query, nearest child first, and whose reach shrinks as they find things.

use core::ops::{ControlFlow, Range};

use broadleaf_device::math::{Real, by_axis};
use broadleaf_device::{Crew, LaneRow, Lanes, Place, field};

use super::probe::{PointProbe, Probe, Ranking};
use super::{LeafAt, Tree, Walk};
use crate::aabb::{Aabb, Placed};
use crate::ray::{Ray, RayProbe};

/// The leaves that a query sees, and how it is to walk them.
#[derive(Clone)]
pub struct Scope {
    pub leaves: Range<u32>,
    /// Threads whose queries are near each other walk far more quickly together. All of them must then make the call.
    pub crew: Option<Crew>,
}

impl<'a> Tree<'a> {
    /// Calls `visit` with each leaf whose box may be within a squared distance of a point, the nearer ones mostly
    /// first. `visit` gives that distance from then on. The point may be off by `slack` along each axis.
    ///
    /// `admits` is a quick test that spares a visit. It is told whether the leaf's box is within reach, which costs nothing if
    /// it has a better test of its own.
    #[inline(always)]
    pub fn for_each_near(
        &self,
        scope: Scope,
        (point, slack): ([f64; 3], f64),
        squared: f64,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(LeafAt<'a>) -> f64,
    ) {
        let walk = Walk::over(&scope.leaves);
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
        self.walk_round_point(
            scope,
            probe,
            admits,
            #[inline(always)]
            |leaf| reach(visit(leaf)),
        );
    }

    /// Calls `visit` once with each leaf whose box may meet the half line from a point towards rising z.
    #[inline(always)]
    pub fn for_each_above(&self, scope: Scope, point: [f64; 3], mut visit: impl FnMut(LeafAt<'a>)) {
        let mut column = Placed::round([point; 2], self.forest.has_origins);
        column.bounds.max[2] = f32::INFINITY;
        let probe = PointProbe { nearest: column, twice_the_way: [0.0; 3], reach: 0.0 };
        self.walk_round_point(
            scope,
            probe,
            |_, is_near| is_near,
            #[inline(always)]
            |leaf| {
                visit(leaf);
                0.0
            },
        );
    }

    /// For a block of 32 lanes: calls `visit` with the ids of each packet, and those of its lanes whose boxes may meet a box.
    /// Only its top may be infinite.
    #[inline(always)]
    pub fn for_each_packet_in(
        &self,
        lanes: Lanes,
        leaves: Range<u32>,
        group: Option<i32>,
        [min, max]: [[f64; 3]; 2],
        mut visit: impl FnMut(Place<'a, LaneRow<u32>>, u32),
    ) {
        let is_column = max[2] == f64::INFINITY;
        let top = if is_column { min[2] } else { max[2] };
        let (mut wanted, mut walk) =
            (Placed::round([min, [max[0], max[1], top]], self.forest.has_origins), Walk::over(&leaves));
        if is_column {
            wanted.bounds.max[2] = f32::INFINITY;
        }
        let root = walk.level;
        while walk.left != 0 {
            let node = self.node(walk.level, walk.node);
            let local = wanted.measured_from(self.forest.origin(node));
            walk.left &= node.children(lanes).meeting(lanes, &local);
            if let Some(group) = group {
                walk.left &= node.allowing(lanes, self.forest.labels, [group; 2]);
            }
            if walk.level == 0 && walk.left != 0 {
                visit(field!(self.items(walk.node), ids), core::mem::take(&mut walk.left));
            }
            if let Some(child) = walk.next(root) {
                walk.enter_within(child, &leaves);
            }
        }
    }

    #[inline(always)]
    fn walk_round_point(
        &self,
        Scope { leaves, crew }: Scope,
        probe: PointProbe,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        mut visit: impl FnMut(LeafAt<'a>) -> f32,
    ) {
        match crew.filter(|_| WALKS_AS_A_GPU) {
            Some(crew) => self.walk_together(crew, leaves, probe, admits, visit),
            None => self.walk(
                leaves,
                probe,
                admits,
                #[inline(always)]
                |probe, leaf| {
                    probe.reach = visit(leaf);
                    ControlFlow::Continue(())
                },
            ),
        }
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
        self.walk(
            leaves,
            RayProbe::new(ray),
            |_, _| true,
            #[inline(always)]
            |probe, leaf| {
                *probe = probe.shortened(visit(leaf)?);
                ControlFlow::Continue(())
            },
        );
    }

    #[inline(always)]
    fn walk<P: Ranking>(
        &self,
        leaves: Range<u32>,
        probe: P,
        admits: impl Fn(LeafAt<'a>, bool) -> bool,
        visit: impl FnMut(&mut P, LeafAt<'a>) -> ControlFlow<()>,
    ) {
        match Lanes::of_one_thread().filter(|_| !WALKS_AS_A_GPU) {
            Some(lanes) => self.walk_with_lanes(lanes, leaves, probe, admits, visit),
            None => self.walk_alone(leaves, probe, admits, visit),
        }
    }
}

/// In this crate's own tests a CPU thread does too.
const WALKS_AS_A_GPU: bool = cfg!(any(target_arch = "nvptx64", test));

#[cfg(test)]
#[test]
fn a_gpus_walks_find_what_plain_loops_do() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};

    let (mut rng, far) = (Rng::with_seed(0), |point: &[f32; 3]| point.map(|c| f64::from(c) + 3e7));
    let points: Vec<_> = cube(&mut rng, 40_000, 10.0).iter().map(far).collect();
    let bvh = crate::Bvh::new(&cpu_stream(), crate::Boxes::new(&points, &points))?;
    let tree = bvh.view().tree;
    for (at, query) in cube(&mut rng, 300, 30.0).iter().map(far).enumerate() {
        let squared = |point: &[f64; 3]| (0..3).map(|axis| (point[axis] - query[axis]).powi(2)).sum::<f64>();
        let (mut least, mut visits) = (f64::INFINITY, 0);
        let scope = Scope { leaves: 0..40_000, crew: Crew::here().filter(|_| at % 2 == 0) };
        tree.for_each_near(
            scope,
            (query, 0.0),
            least,
            |_, is_near| is_near,
            |leaf| {
                (least, visits) = (least.min(squared(&points[leaf.id() as usize])), visits + 1);
                least
            },
        );
        assert_eq!(least, points.iter().map(squared).fold(f64::INFINITY, f64::min));
        assert!(visits < 60, "{visits}");

        let ray =
            Ray { origin: query, direction: by_axis(|axis| points[at][axis] - query[axis]), length: 1.0 };
        let mut met = Vec::new();
        tree.for_each_along(0..40_000, &ray, |leaf| {
            met.push(leaf.id() as usize);
            ControlFlow::Continue(1.0)
        });
        assert!(met.contains(&at) && met.len() < 9, "{met:?}");
    }
    Ok(())
}
