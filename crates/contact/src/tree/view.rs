//! Querying a tree from one thread of a kernel.

use core::ops::ControlFlow;

use broadleaf_device::{KernelArg, field};

use super::{NodeAt, Tree, Walk};
use crate::{Aabb, Ray};

/// A [`Bvh`](crate::Bvh) as a kernel sees it. It follows the rebuilds before it in a graph.
///
/// A `group` limits a query to the boxes of that group; a tree without groups ignores it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BvhView<'a> {
    pub(crate) tree: Tree<'a>,
}

impl BvhView<'_> {
    /// Calls `visit` with the index of each box that overlaps `bounds`, until it breaks.
    #[inline(always)]
    pub fn for_each_overlap(
        &self,
        bounds: Aabb,
        group: Option<i32>,
        mut visit: impl FnMut(u32) -> ControlFlow<()>,
    ) {
        self.walk(
            bounds,
            group,
            Aabb::overlaps,
            #[inline(always)]
            |_, _, index| visit(index),
        );
    }

    /// Calls `visit` with the index of each box that the ray enters, and the `t` at which it does, in no
    /// particular order. `visit` breaks, or gives the ray's length from then on: return the `t` of the
    /// nearest hit so far to skip all that is behind it.
    #[inline(always)]
    pub fn for_each_hit(
        &self,
        ray: Ray,
        group: Option<i32>,
        mut visit: impl FnMut(u32, f32) -> ControlFlow<(), f32>,
    ) {
        let enters = |ray: &Ray, bounds: &Aabb| ray.enters(bounds).is_some();
        self.walk(
            ray,
            group,
            enters,
            #[inline(always)]
            |ray, bounds, index| {
                if let Some(entry) = ray.enters(&bounds) {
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
