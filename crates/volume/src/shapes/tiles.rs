//! Topology operations on the active constant tiles of a loaded grid. A tile is a box, so what it
//! contributes is worked out from its corners, and the source is never expanded.

use broadleaf_device::KernelArg;
use broadleaf_device::math::by_axis;

use super::derived::Planes;
use super::{Derived, LeafPosition, LeafSink, Region, Rule, Shape, retain};
use crate::BoundingBox;

/// Its items are each member's root, and then each 64 slots of the upper nodes and of the lower nodes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Tiles<'a> {
    pub derived: Derived<'a>,
}

impl Tiles<'_> {
    /// The most threads that share an item.
    pub const FAN_OUT: u32 = 4096;
    /// The slots of an item that is not a root.
    pub const WIDTH: u32 = 64;

    /// A box round all that a tile contributes.
    #[inline(always)]
    fn reached(&self, tile: &Region) -> Region {
        let Derived { rule, factors, bounds, .. } = &self.derived;
        let coarse =
            |coordinate: i64, axis: usize| i64::from((coordinate as i32).div_euclid(factors[axis].max(1)));
        match *rule {
            Rule::SPREAD | Rule::SHRINK => tile.plus(&self.derived.moves(*rule)),
            Rule::COARSEN => Region {
                min: by_axis(|axis| coarse(tile.min[axis], axis)),
                max: by_axis(|axis| coarse(tile.max[axis], axis)),
            },
            Rule::REFINE => tile.refined(*factors),
            _ => Region {
                min: by_axis(|axis| tile.min[axis].max(bounds.min[axis].into())),
                max: by_axis(|axis| tile.max[axis].min(bounds.max[axis].into())),
            },
        }
    }

    #[inline(always)]
    fn draw_leaf(
        &self,
        sink: &impl LeafSink,
        member: u32,
        tile: &Region,
        reached: &Region,
        target: LeafPosition,
    ) {
        if !sink.wants(member, target) {
            return;
        }
        let Derived { source, other, rule, element, .. } = &self.derived;
        let leaf = Region::of_leaf(target);
        let (volume, other) = (source.member(member), other.member(member));
        let theirs = Planes::of_other(*rule, &other, target);
        let is_rounded = *rule == Rule::SPREAD && !element.is_box() && !tile.holds(&leaf);
        let may_be_blocked = *rule == Rule::SHRINK && !tile.holds(&leaf.plus(element));
        sink.leaf(
            member,
            target,
            #[inline(always)]
            |x| {
                let plane = reached.plane(target, x);
                let steps =
                    |axis: usize, within: u32| tile.distance(axis, leaf.min[axis] + i64::from(within));
                if is_rounded {
                    retain(plane, |bit| {
                        steps(0, x) + steps(1, bit / 8) + steps(2, bit % 8) <= element.reach.into()
                    })
                } else if may_be_blocked {
                    self.derived.unblocked(&volume, &volume.accessor(), target, x, plane)
                } else if *rule == Rule::INTERSECT {
                    plane & theirs.plane(x)
                } else {
                    plane & !theirs.plane(x)
                }
            },
        );
    }
}

impl Shape for Tiles<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        self.derived.source.totals().slot_runs(self.derived.source.member_count(), Self::WIDTH)
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        self.derived.source.for_each_tile_of_run::<{ Tiles::WIDTH }, true>(
            item,
            #[inline(always)]
            |member, cube| {
                let tile = Region::of(BoundingBox::cube(cube.origin, cube.side));
                let reached = self.reached(&tile);
                let [x, y, z] = by_axis(|axis| reached.min[axis] <= reached.max[axis]);
                if x & y & z {
                    reached.leaves().for_each(
                        slice,
                        slices,
                        #[inline(always)]
                        |target| self.draw_leaf(sink, member, &tile, &reached, target),
                    );
                }
            },
        );
    }
}
