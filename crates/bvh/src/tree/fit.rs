//! The one bottom-up pass that fills in trees.

use broadleaf_algorithms::{Outcome, Reporter};
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, KernelArg, LaneRow, Place, Slice, SliceMut, field, rolled};

use super::{Forest, Leaf, NodeAt, Shape, Source, WIDTH};
use crate::aabb::{Aabb, Origin, WORLD, is_same, origin_near};

/// Its work items are the nodes of level 1, each with 1,024 leaves. The block that finishes last fits the
/// few nodes above those.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct FitNodes<'a, S> {
    pub(crate) source: S,
    pub(crate) forest: Forest<'a>,
    /// The sorted keys.
    pub(crate) order: Slice<'a, u64>,
    pub(crate) live: Slice<'a, u32>,
    /// One counter, for `Block::finishes_last`.
    pub(crate) arrivals: SliceMut<'a, u32>,
    pub(crate) status: Reporter<'a>,
    /// False for a fit within a search, whose status it then has.
    pub(crate) ends_run: bool,
}

impl<S: Source> BlockKernel for FitNodes<'_, S> {
    type Shared = ();
    const THREADS: u32 = 512;
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let trees = self.forest.shapes.len() as u32;
        let total = (0..trees).map(|tree| Shape::nodes_over(self.shape(tree).live, 1)).sum();
        for mut node in block.items(total) {
            let (mut tree, mut shape) = (0, self.shape(0));
            while node >= Shape::nodes_over(shape.live, 1) {
                (node, tree) = (node - Shape::nodes_over(shape.live, 1), tree + 1);
                shape = self.shape(tree);
            }
            let packets = WIDTH.min(Shape::nodes_over(shape.live, 0) - node * WIDTH);
            if self.forest.has_origins {
                // The node above may be another block's too, which then writes the same.
                block.for_each(
                    packets + shape.top.min(2),
                    #[inline(always)]
                    |at| {
                        let level = (at + 1).saturating_sub(packets);
                        let index = if level == 0 { node * WIDTH + at } else { node >> (5 * (level - 1)) };
                        self.write_origin(&shape, level, index);
                    },
                );
            }
            block.for_each(
                packets * WIDTH,
                #[inline(always)]
                |leaf| self.write_leaf(&shape, node * WIDTH * WIDTH + leaf),
            );
            self.summarise(block, &shape, 0, node * WIDTH, WIDTH);
            self.summarise(block, &shape, 1, node, 1);
        }

        if !block.finishes_last(total, self.arrivals.at(0u32)) {
            return;
        }
        for tree in 0..trees {
            let shape = self.shape(tree);
            for level in 2..=shape.top {
                if self.forest.has_origins && level < shape.top {
                    block.for_each(
                        Shape::nodes_over(shape.live, level + 1),
                        #[inline(always)]
                        |index| self.write_origin(&shape, level + 1, index),
                    );
                }
                let below = Shape::nodes_over(shape.live, level - 1);
                for filled in rolled(2).map(|later| level - 1 + later) {
                    // The places that no live child fills come first.
                    let (first, end) = match filled < level {
                        true => (below, below.next_multiple_of(WIDTH)),
                        false => (0, Shape::nodes_over(shape.live, level)),
                    };
                    self.summarise(block, &shape, filled, first, end - first);
                }
            }
        }
        block.once(|| {
            for tree in 0..trees {
                field!(self.forest.shapes.at(tree), live).store(self.shape(tree).live);
            }
            if self.ends_run {
                self.status.finish(Outcome::default());
            }
        });
    }
}

impl<S: Source> FitNodes<'_, S> {
    #[inline(always)]
    fn shape(&self, tree: u32) -> Shape {
        let shape = self.forest.shapes.load(tree);
        Shape { live: shape.capacity.min(self.live.load(0u32)), ..shape }
    }

    #[inline(always)]
    fn item(&self, shape: &Shape, position: u32) -> u32 {
        self.order.load(shape.first_key + position) as u32
    }

    /// A node has the origin of its first packet, whose first and last leaves say about how far that reaches.
    #[inline(always)]
    fn write_origin(&self, shape: &Shape, level: u32, index: u32) {
        let (first, mut origin) = (index << 5 << (5 * level), WORLD);
        if first < shape.live {
            let (mut near, mut far) = ([0.0; 3], [0.0; 3]);
            for end in rolled(2) {
                let corners =
                    self.source.corners(self.item(shape, (first + end * (WIDTH - 1)).min(shape.live - 1)));
                (near, far) =
                    (by_axis(|axis| if end == 0 { corners[0][axis] } else { near[axis] }), corners[1]);
            }
            let [x, y, z] = by_axis(|axis| (far[axis] - near[axis]).abs());
            origin = origin_near(near, x + y + z);
        }
        field!(self.forest.nodes.at(shape.node(level, index)), origin).store(origin);
    }

    #[inline(always)]
    fn write_leaf(&self, shape: &Shape, position: u32) {
        let (node, mut leaf) = (self.forest.nodes.at(shape.first_node + position / WIDTH), Leaf::ABSENT);
        let items = self.forest.items.at(shape.first_packet + position / WIDTH);
        if position < shape.live {
            let (item, origin) = (self.item(shape, position), self.forest.origin(NodeAt(node)));
            let is_invalid;
            (leaf, is_invalid) = self.source.leaf(item);
            if is_invalid {
                self.status.skip(item);
            }
            if !is_same(origin, WORLD) && !leaf.bounds.min[0].is_nan() {
                leaf.bounds = Aabb::round_from(origin, self.source.corners(item));
            }
        }
        for axis in 0..3usize {
            field!(node, bounds).at(axis).lane(position).store(leaf.bounds.min[axis]);
            field!(node, bounds).at(3 + axis).lane(position).store(leaf.bounds.max[axis]);
            field!(items, vertices).at(axis).lane(position).store(leaf.vertices[axis]);
        }
        field!(items, ids).lane(position).store(leaf.id);
        if self.forest.labels.exist() {
            field!(node, labels).at(0u32).lane(position).store(leaf.labels[0]);
            field!(node, labels).at(1u32).lane(position).store(leaf.labels[1]);
        }
    }

    /// Writes the octets of `count` nodes, and their places in their parents: empty if they are not live.
    #[inline(always)]
    fn summarise(&self, block: Block, shape: &Shape, level: u32, first: u32, count: u32) {
        let (nodes, live) = (&self.forest.nodes, Shape::nodes_over(shape.live, level));
        let (start, parents) = (shape.node(level, 0), shape.node(level + 1, 0));
        block.for_each_part::<8>(
            count,
            #[inline(always)]
            |index, row| {
                let (index, has_parent) = (first + index, level < shape.top);
                if row < 6 {
                    let mut whole = f32::NAN;
                    if index < live {
                        let node = nodes.at(start + index);
                        let octets;
                        (octets, whole) = extremes(field!(node, bounds).at(row).load(), row >= 3);
                        field!(node, octets).at(row).store(octets);
                        if has_parent && self.forest.has_origins {
                            let origins = [node, nodes.at(parents + index / WIDTH)]
                                .map(|node| field!(node, origin).load());
                            whole = in_parent(whole, row, origins);
                        }
                    }
                    if has_parent {
                        field!(nodes.at(parents + index / WIDTH), bounds).at(row).lane(index).store(whole);
                    }
                } else if has_parent && self.forest.labels.exist() {
                    // The complement turns a maximum into a minimum.
                    let (row, flip) = (row - 6, if row == 7 { -1 } else { 0 });
                    let label =
                        |child| field!(nodes.at(start + index), labels).at(row).lane(child).load() ^ flip;
                    let least = (0..if index < live { WIDTH } else { 0 }).map(label).fold(i32::MAX, i32::min);
                    field!(nodes.at(parents + index / WIDTH), labels).at(row).lane(index).store(least ^ flip);
                }
            },
        );
    }
}

/// One row of a node's box, measured from its parent's origin and not its own.
#[inline(always)]
pub(crate) fn in_parent(bound: f32, row: u32, [own, parent]: [Origin; 2]) -> f32 {
    let [x, y, z] = by_axis(|axis| if row % 3 == axis as u32 { own[axis] - parent[axis] } else { 0.0 });
    if is_same(own, parent) { bound } else { Aabb::shift_bound(bound, x + y + z, row >= 3) }
}

/// The minimum or maximum of each eight values and of all, skipping empty boxes.
#[inline(always)]
fn extremes(LaneRow(values): LaneRow<f32>, is_maximum: bool) -> ([f32; 4], f32) {
    let sign = if is_maximum { -1.0 } else { 1.0 };
    let least = |a: f32, b: f32| if b < a { b } else { a };
    let octet = |first: usize| (0..8).fold(f32::INFINITY, |seen, at| least(seen, sign * values[first + at]));
    let [a, b, c, d] = [octet(0), octet(8), octet(16), octet(24)];
    let signed = |least: f32| if least == f32::INFINITY { f32::NAN } else { sign * least };
    ([signed(a), signed(b), signed(c), signed(d)], signed(least(least(a, b), least(c, d))))
}
