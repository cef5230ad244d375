//! Querying a tree from one thread of a kernel.

use core::ops::ControlFlow;

use broadleaf_device::math::Real;
use broadleaf_device::{KernelArg, Slice, field};

use super::{NodeAt, Tree, Walk};
use crate::aabb::{Aabb, ExactBox, Ray};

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

impl BvhView<'_> {
    /// Calls `visit` with the index of each box that overlaps `bounds`, until it breaks.
    #[inline(always)]
    pub fn for_each_overlap(
        &self,
        bounds: Aabb,
        group: Option<i32>,
        visit: impl FnMut(u32) -> ControlFlow<()>,
    ) {
        self.for_each_exact_overlap(bounds.exact(), group, visit);
    }

    #[inline(always)]
    pub(crate) fn for_each_exact_overlap(
        &self,
        bounds: ExactBox,
        group: Option<i32>,
        mut visit: impl FnMut(u32) -> ControlFlow<()>,
    ) {
        self.walk(
            Aabb::round(&bounds),
            group,
            Aabb::overlaps,
            #[inline(always)]
            |_, rounded, index| {
                let overlaps = if self.exact.is_empty() {
                    bounds.overlaps(&rounded.exact())
                } else {
                    bounds.overlaps(&self.exact.load(index))
                };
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
        ray: Ray<R>,
        group: Option<i32>,
        mut visit: impl FnMut(u32, R) -> ControlFlow<(), R>,
    ) {
        let enters = |ray: &Ray<R>, bounds: &Aabb| ray.enters(bounds).is_some();
        self.walk(
            ray,
            group,
            enters,
            #[inline(always)]
            |ray, bounds, index| {
                let entry = if self.exact.is_empty() {
                    ray.enters(&bounds)
                } else {
                    ray.enters_exactly(&self.exact.load(index))
                };
                if let Some(entry) = entry {
                    ray.length = visit(index, entry)?;
                }
                ControlFlow::Continue(())
            },
        );
    }

    #[inline(always)]
    pub(crate) fn walk<Q>(
        &self,
        mut query: Q,
        group: Option<i32>,
        meets: impl Fn(&Q, &Aabb) -> bool,
        mut visit: impl FnMut(&mut Q, Aabb, u32) -> ControlFlow<()>,
    ) {
        let (tree, top) = (&self.tree, self.tree.shape.top);
        let (mut walk, mut is_new) = (Walk::at_root(top, 0), true);
        loop {
            if is_new {
                walk.left = self
                    .children_met(tree.node(walk.level, walk.node), group, |bounds| meets(&query, bounds));
            }
            let Some(child) = walk.next(top) else { return };
            is_new = walk.level > 0;
            if is_new {
                walk.enter(child);
                continue;
            }
            let index = field!(tree.items(walk.node), ids).lane(child).load();
            if visit(&mut query, tree.node(0, walk.node).bounds(child), index).is_break() {
                return;
            }
        }
    }

    #[inline(always)]
    fn children_met(&self, node: NodeAt<'_>, group: Option<i32>, meets: impl Fn(&Aabb) -> bool) -> u32 {
        let (labels, mut children) = (self.tree.forest.labels, 0);
        let is_allowed =
            |child| group.is_none_or(|group| !labels.exist() || labels.allow(node.labels(child), [group; 2]));
        for octet in 0..4 {
            if meets(&node.octet(octet)) {
                for child in 8 * octet..8 * octet + 8 {
                    children |= u32::from(meets(&node.bounds(child)) && is_allowed(child)) << child;
                }
            }
        }
        children
    }
}
