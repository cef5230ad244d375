//! Overlapping pairs of leaves, found a packet against a packet.

use broadleaf_algorithms::{Staged, Stager};
use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use super::leaf_pairs::{LeafPairs, Probes, Side};
use super::{Join, LOOSE, Probe, Shape, Sink, Tree, WIDTH, Walk};
use crate::aabb::{Placed, WORLD};

/// One query packet against the target packets from `from` on whose number is `residue` modulo the slices.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Deferred {
    packet: u32,
    from: u32,
    residue: u32,
}

/// All are zero between searches.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counters {
    deferred: u32,
    /// For each launch, the items that blocks have taken after their first.
    taken: [u32; 2],
    pub arrivals: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Workbench {
    staged: Staged,
    probes: Probes,
}

/// What a visit to a node costs, in tests of a leaf against a packet.
const VISIT: u32 = 12;

/// A search is two launches. The work items of the first are the slices of the query packets; the second
/// slices the backlog more finely.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct TreePairs<'a, S> {
    pub(crate) queries: Tree<'a>,
    pub(crate) targets: Tree<'a>,
    /// The rest of each query that took too long, such as that of a floor under a cloth. Left to one block, it
    /// would run long after all others had finished. There is room for every query of the first launch.
    pub(crate) backlog: SliceMut<'a, Deferred>,
    pub(crate) counters: SliceMut<'a, Counters>,
    pub(crate) sink: S,
    /// The base-2 logarithm of the slices of a query packet. A small tree needs several to fill a GPU.
    pub(crate) slice_bits: u32,
    /// What a query of the first launch may cost, in tests of a leaf against a packet.
    pub(crate) budget: u32,
    pub(crate) join: Join,
    pub(crate) is_second: bool,
}

impl<S: Sink> BlockKernel for TreePairs<'_, S> {
    type Shared = Workbench;
    const THREADS: u32 = WIDTH;
    const REGISTERS: u32 = S::REGISTERS;
    const GRAIN: u32 = 16;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Workbench>) {
        let counters = self.counters.at(0u32);
        let (total, finer) = if self.is_second {
            let count = field!(counters, deferred).load();
            let finer = (S::PIECES * block.count() / count.max(1)).clamp(1, 1024).ilog2();
            (count << finer, finer)
        } else {
            (self.queries.live().div_ceil(WIDTH) << self.slice_bits, 0)
        };
        let mut stager = Stager::new(block.lanes(), field!(shared, staged));
        let leaf_pairs = LeafPairs {
            block,
            probes: field!(shared, probes),
            sink: &self.sink,
            join: self.join,
            labels: self.targets.forest.labels,
        };
        let mut item = block.index();
        while item < total {
            let query = if self.is_second {
                let query = self.backlog.load(item >> finer);
                Deferred { residue: query.residue | (item & ((1 << finer) - 1)) << self.slice_bits, ..query }
            } else {
                let packet = item >> self.slice_bits;
                Deferred {
                    packet,
                    from: if self.join.is_self { packet } else { 0 },
                    residue: item & ((1 << self.slice_bits) - 1),
                }
            };
            let taken = field!(counters, taken).at(u32::from(self.is_second));
            self.search(&leaf_pairs, &mut stager, query, self.slice_bits + finer, || {
                item = if total <= block.count() {
                    total
                } else {
                    block.count() + block.lanes().once(|| taken.fetch_add(1).into()) as u32
                };
                item < total
            });
        }
        if !S::IS_LARGE {
            stager.drain(
                #[inline(always)]
                |staged, count| self.sink.take(block, staged, count),
            );
        }
        // A block that starts after the reset sees no work, as it would have before.
        if self.is_second && block.finishes_last(total, field!(counters, arrivals)) {
            block.once(|| {
                counters.store(Counters::zeroed());
                self.sink.finish();
            });
        }
    }
}

impl<S: Sink> TreePairs<'_, S> {
    /// When it ends it calls `takes_another` query. If there is none, it hands a [large](Sink::IS_LARGE) sink all that is still staged.
    #[inline(always)]
    fn search(
        &self,
        leaf_pairs: &LeafPairs<'_, S>,
        stager: &mut Stager<'_>,
        query: Deferred,
        slice_bits: u32,
        mut takes_another: impl FnMut() -> bool,
    ) {
        let (queries, targets) = (
            &self.queries.with_origins_if(S::MEETS_ORIGINS),
            &self.targets.with_origins_if(S::MEETS_ORIGINS),
        );
        let (lanes, labels) = (leaf_pairs.block.lanes(), targets.forest.labels);
        let (own, parent) = (self.side(lanes, queries, query.packet), queries.node(1, query.packet / WIDTH));
        // The levels check only the bits of a residue that a packet can have.
        let has_targets = own.near != 0 && query.residue < Shape::nodes_over(targets.shape.capacity, 0);
        let leaves = own.node.children(lanes);
        let mut whole = Placed { bounds: parent.bounds(query.packet), origin: WORLD };
        if queries.forest.has_origins {
            whole = Placed { bounds: own.node.whole(), origin: own.origin };
        }
        let (top, mut cost) = (targets.shape.top, 0);
        let (mut walk, mut is_new) = (Walk::at_root(top), has_targets);
        loop {
            // The next target packet and the query's leaves that are near it, of which there are none at the end.
            let (packet, near) = loop {
                if is_new {
                    let (node, shift) = (targets.node(walk.level, walk.node), 5 * (walk.level - 1));
                    let passed = Lanes::first((query.from >> shift).saturating_sub(walk.node * WIDTH));
                    walk.left = node
                        .children(lanes)
                        .meeting(lanes, &whole.measured_from(targets.forest.origin(node)))
                        & node.allowed(lanes, labels, parent, query.packet)
                        & in_slice(query.residue >> shift, slice_bits.saturating_sub(shift))
                        & !passed;
                    is_new = false;
                }
                let Some(child) = walk.next(top) else { break (0, 0) };
                let node = targets.node(walk.level, walk.node);
                let target = Placed { bounds: node.bounds(child), origin: targets.forest.origin(node) };
                // A packet's box may be mostly empty, so its leaves decide.
                let near = own.near
                    & leaves.meeting(lanes, &target.measured_from(own.origin))
                    & own.node.allowed(lanes, labels, node, child);
                cost = VISIT.saturating_add(cost);
                if near != 0 && walk.level > 1 {
                    walk.enter(child);
                    is_new = true;
                } else if near != 0 {
                    let packet = walk.node * WIDTH + child;
                    if cost <= self.budget || self.is_second {
                        break (packet, near);
                    }
                    self.defer(lanes, Deferred { from: packet, ..query });
                    break (0, 0);
                }
            };
            let (is_over, mut other) = (near == 0, Side { near: 0, ..own });
            if !is_over {
                other = self.side(lanes, targets, packet);
                other.near &= other.node.children(lanes).meeting(lanes, &whole.measured_from(other.origin));
            } else if takes_another() || !S::IS_LARGE {
                return;
            }
            let is_same = self.join.is_self && packet == query.packet;
            cost = cost.saturating_add(leaf_pairs.run(stager, Side { near, ..own }, other, is_same, is_over));
            if is_over {
                return;
            }
        }
    }

    #[inline(always)]
    fn side<'a>(&self, lanes: Lanes, tree: &Tree<'a>, packet: u32) -> Side<'a> {
        let (node, items, mut near) = (tree.node(0, packet), tree.items(packet), u32::MAX);
        if self.join.only_loose {
            let ids = lanes.load(field!(items, ids));
            near = lanes.mask(|lane| ids.of(lane) & LOOSE != 0);
        }
        Side { node, items, near, origin: tree.forest.origin(node) }
    }

    #[inline(always)]
    fn defer(&self, lanes: Lanes, query: Deferred) {
        let deferred = field!(self.counters.at(0u32), deferred);
        lanes.for_each_below(1, |_| self.backlog.store(deferred.fetch_add(1), query));
    }
}

/// The children whose number equals `residue` in its low `bits` bits.
#[inline(always)]
fn in_slice(residue: u32, bits: u32) -> u32 {
    let period = 1 << bits.min(5);
    let every =
        (0..5).fold(1u32, |lanes, step| if step >= bits { lanes | lanes << (1 << step) } else { lanes });
    every << (residue & (period - 1))
}
