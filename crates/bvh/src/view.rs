//! Querying a tree from one thread of a kernel.

use core::ops::ControlFlow;

use broadleaf_device::math::{Real, set_bits};
use broadleaf_device::{KernelArg, LaneRow, Lanes, Place, Slice, repeat_in_step};

use crate::aabb::{Aabb, ExactBox, Placed, WORLD};
use crate::ray::{Ray, RayProbe};
use crate::tree::{LeafAt, NodeAt, Probe, Tree, Walk};

/// A [`Bvh`](crate::Bvh) as a kernel sees it. It follows the rebuilds before it in a graph.
///
/// A `group` limits a query to the boxes of that group; a tree without groups ignores it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BvhView<'a> {
    pub(crate) tree: Tree<'a>,
    /// By index, the boxes as they were given. Empty if those were `f32`, which the tree holds as they are.
    pub(crate) exact: Slice<'a, ExactBox>,
}

impl<'a> BvhView<'a> {
    /// For a block of 32 lanes: calls `visit` with rows of indices, and the lanes of each whose boxes may meet a box.
    #[inline(always)]
    pub fn for_each_packet_in(
        &self,
        lanes: Lanes,
        corners: [[f64; 3]; 2],
        group: Option<i32>,
        visit: impl FnMut(Place<'a, LaneRow<u32>>, u32),
    ) {
        let group = group.filter(|_| self.tree.forest.labels.exist());
        self.tree.for_each_packet_in(lanes, 0..self.tree.live(), group, corners, visit);
    }

    /// Calls `visit` with the index of each box that overlaps `bounds`, until it breaks.
    #[inline(always)]
    pub fn for_each_overlap(
        &self,
        bounds: Aabb,
        group: Option<i32>,
        mut visit: impl FnMut(u32) -> ControlFlow<()>,
    ) {
        self.walk(
            Placed { bounds, origin: WORLD },
            group,
            #[inline(always)]
            |_, leaf| {
                let index = leaf.id();
                // The tree's own boxes are exact unless it has others beside them.
                let overlaps = self.exact.is_empty() || bounds.exact().overlaps(&self.exact.load(index));
                if overlaps { visit(index) } else { ControlFlow::Continue(()) }
            },
        );
    }

    /// Calls `visit` with the index of each box that the ray enters, and the `t` at which it does, in no
    /// particular order. `visit` breaks, or gives the ray's length from then on: return the `t` of the
    /// nearest hit so far to skip all that is behind it.
    #[inline(always)]
    pub fn for_each_hit<R: Real>(
        &self,
        mut ray: Ray<R>,
        group: Option<i32>,
        mut visit: impl FnMut(u32, R) -> ControlFlow<(), R>,
    ) {
        self.walk(
            RayProbe::new(&ray),
            group,
            #[inline(always)]
            |probe, leaf| {
                if let Some(entry) = self.entry(&ray, leaf) {
                    ray.length = visit(leaf.id(), entry)?;
                    *probe = probe.shortened(ray.length);
                }
                ControlFlow::Continue(())
            },
        );
    }

    /// Where a ray enters a leaf.
    #[inline(always)]
    pub(crate) fn entry<R: Real>(&self, ray: &Ray<R>, leaf: LeafAt<'_>) -> Option<R> {
        if self.exact.is_empty() {
            ray.enters(&leaf.bounds())
        } else {
            ray.enters_exactly(&self.exact.load(leaf.id()))
        }
    }

    /// Whether a box overlaps a leaf.
    #[inline(always)]
    pub(crate) fn overlaps(&self, bounds: &ExactBox, leaf: LeafAt<'_>) -> bool {
        bounds.overlaps(&if self.exact.is_empty() {
            leaf.bounds().exact()
        } else {
            self.exact.load(leaf.id())
        })
    }

    #[inline(always)]
    fn walk<P: Probe>(
        &self,
        mut probe: P,
        group: Option<i32>,
        mut visit: impl FnMut(&mut P, LeafAt<'_>) -> ControlFlow<()>,
    ) {
        let (tree, top) = (&self.tree, self.tree.shape.top);
        let mut walk = Walk::at_root(top);
        // A turn tests one node, visits it if it is a packet, and finds the next.
        repeat_in_step(
            #[inline(always)]
            || {
                let node = tree.node(walk.level, walk.node);
                walk.left = self.children_met(node, group, &tree.within(node, &probe));
                while walk.level == 0 && walk.left != 0 {
                    let leaf = walk.left.trailing_zeros();
                    walk.left &= walk.left - 1;
                    if visit(&mut probe, tree.leaf_at(walk.node, leaf)).is_break() {
                        return false;
                    }
                }
                walk.next(top).map(|child| walk.enter(child)).is_some()
            },
        );
    }

    #[inline(always)]
    fn children_met(&self, node: NodeAt<'_>, group: Option<i32>, probe: &impl Probe) -> u32 {
        let labels = self.tree.forest.labels;
        let mut children = match Lanes::of_one_thread() {
            Some(lanes) => node.children(lanes).meeting(lanes, probe),
            None => node.children_met_alone(probe),
        };
        if let Some(group) = group.filter(|_| labels.exist()) {
            for child in set_bits(children) {
                children ^= u32::from(!labels.allow(node.labels(child), [group; 2])) << child;
            }
        }
        children
    }
}
