//! Topology operations on the active constant tiles of a loaded grid. A tile is a box, so what it
//! contributes is worked out from its corners, and the source is never expanded.

use broadleaf_device::math::{by_axis, last_where};
use broadleaf_device::{KernelArg, field};

use super::derived::Planes;
use super::{Derived, LeafPosition, LeafRange, LeafSink, Rule, Shape, box_plane, retain};
use crate::coord::{Coord, LOWER, UPPER, root_origin};
use crate::layout::*;
use crate::{Counts, VolumeView};

const UPPER_WORDS: u32 = UPPER.slots() / 64;
const LOWER_WORDS: u32 = LOWER.slots() / 64;

/// Its items are each member's root, and then each 64 slots of the upper nodes and of the lower nodes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Tiles<'a> {
    pub derived: Derived<'a>,
    /// Whether the element's reach leaves all of its box.
    pub is_box: bool,
}

/// Both corners are included.
#[derive(Clone, Copy)]
struct Region {
    min: [i64; 3],
    max: [i64; 3],
}

impl Region {
    #[inline(always)]
    fn cube(origin: Coord, side: i64) -> Self {
        Self {
            min: by_axis(|axis| origin[axis].into()),
            max: by_axis(|axis| i64::from(origin[axis]) + side - 1),
        }
    }

    #[inline(always)]
    fn plus(&self, min: [i32; 3], max: [i32; 3]) -> Self {
        Self {
            min: by_axis(|axis| self.min[axis] + i64::from(min[axis])),
            max: by_axis(|axis| self.max[axis] + i64::from(max[axis])),
        }
    }

    #[inline(always)]
    fn holds(&self, other: &Self) -> bool {
        let [x, y, z] =
            by_axis(|axis| (self.min[axis] <= other.min[axis]) & (other.max[axis] <= self.max[axis]));
        x & y & z
    }

    #[inline(always)]
    fn distance(&self, axis: usize, coordinate: i64) -> i64 {
        (self.min[axis] - coordinate).max(coordinate - self.max[axis]).max(0)
    }
}

impl Tiles<'_> {
    /// The most threads that share an item.
    pub const FAN_OUT: u32 = 4096;

    #[inline(always)]
    pub fn items_of(members: u32, nodes: Counts) -> u32 {
        members + nodes.upper_nodes * UPPER_WORDS + nodes.lower_nodes * LOWER_WORDS
    }

    /// The member of an item that is not a root, and the item's node and word within it.
    #[inline(always)]
    fn locate(&self, is_upper: bool, number: u32) -> (u32, u32, u32) {
        let (source, words) = (&self.derived.source, if is_upper { UPPER_WORDS } else { LOWER_WORDS });
        let before = |member: u32| {
            let first = source.first(member);
            if is_upper { first.upper_nodes } else { first.lower_nodes }
        };
        let member = last_where(source.member_count(), |member| before(member) <= number / words);
        (member, number / words - before(member), number % words)
    }

    /// A box round all that a tile contributes.
    #[inline(always)]
    fn reached(&self, tile: &Region) -> Region {
        let Derived { rule, element, factors, bounds, .. } = &self.derived;
        let coarse =
            |coordinate: i64, axis: usize| i64::from((coordinate as i32).div_euclid(factors[axis].max(1)));
        match *rule {
            Rule::SPREAD => tile.plus(element.min, element.max),
            Rule::SHRINK => tile.plus(element.anchor(), element.anchor()),
            Rule::COARSEN => Region {
                min: by_axis(|axis| coarse(tile.min[axis], axis)),
                max: by_axis(|axis| coarse(tile.max[axis], axis)),
            },
            Rule::REFINE => Region {
                min: by_axis(|axis| tile.min[axis] * i64::from(factors[axis])),
                max: by_axis(|axis| (tile.max[axis] + 1) * i64::from(factors[axis]) - 1),
            },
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
        let leaf =
            Region { min: by_axis(|axis| 8 * target[axis]), max: by_axis(|axis| 8 * target[axis] + 7) };
        let (volume, other) = (source.member(member), other.member(member));
        let theirs = match *rule {
            Rule::INTERSECT | Rule::SUBTRACT => Planes::at(&other, target),
            _ => Planes::absent(&other),
        };
        let is_rounded = *rule == Rule::SPREAD && !self.is_box && !tile.holds(&leaf);
        let may_be_blocked = *rule == Rule::SHRINK && !tile.holds(&leaf.plus(element.min, element.max));
        sink.leaf(
            member,
            target,
            #[inline(always)]
            |x| {
                let plane = box_plane(reached.min, reached.max, target, x);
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

/// The first voxel of a root tile, if it is constant and active.
#[inline(always)]
fn active_root_tile(volume: &VolumeView<'_>, number: u32) -> Option<Coord> {
    let tile = volume.layout.tile(number);
    let is_active = volume.read::<u64>(tile + TILE_CHILD) == 0 && volume.read::<u32>(tile + TILE_ACTIVE) != 0;
    is_active.then_some(root_origin(volume.read(tile)))
}

impl Shape for Tiles<'_> {
    #[inline(always)]
    fn items(&self) -> u32 {
        Self::items_of(self.derived.source.member_count(), self.derived.source.totals())
    }

    #[inline(always)]
    fn draw(&self, sink: &impl LeafSink, item: u32, slice: u32, slices: u32) {
        let source = &self.derived.source;
        let first_upper = source.member_count();
        let first_lower = first_upper + source.totals().upper_nodes * UPPER_WORDS;
        let (is_root, is_upper) = (item < first_upper, item < first_lower);
        let (member, node, word) = match is_root {
            true => (item, 0, 0),
            false => self.locate(is_upper, item - if is_upper { first_upper } else { first_lower }),
        };
        let volume = source.member(member);
        let (level, internal) =
            if is_upper { (UPPER, volume.layout.upper) } else { (LOWER, volume.layout.lower) };
        let (mut origin, mut active, mut candidates) = ([0; 3], 0, volume.read(ROOT + ROOT_TILE_COUNT));
        if !is_root {
            let start = field!(volume.place::<TreeHeader>(TREE), offsets).at(1 + u32::from(is_upper)).load();
            let offset = TREE + start as usize + node as usize * internal.size as usize;
            let mask = |mask: usize| volume.read::<u64>(offset + mask + 8 * word as usize);
            origin = level.origin(volume.read(offset));
            active = mask(VALUE_MASK) & !mask(internal.child_mask as usize);
            candidates = u64::BITS - active.leading_zeros();
        }
        for number in 0..candidates {
            let found = match is_root {
                true => active_root_tile(&volume, number),
                false => (active >> number & 1 != 0).then_some(level.slot_origin(origin, 64 * word + number)),
            };
            let Some(first) = found else { continue };
            let tile = Region::cube(first, if is_root { UPPER.side() } else { level.slot_side() }.into());
            let reached = self.reached(&tile);
            let [x, y, z] = by_axis(|axis| reached.min[axis] <= reached.max[axis]);
            if x & y & z {
                LeafRange::over(reached.min, reached.max).for_each(
                    slice,
                    slices,
                    #[inline(always)]
                    |target| self.draw_leaf(sink, member, &tile, &reached, target),
                );
            }
        }
    }
}
