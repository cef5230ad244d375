//! Overlapping pairs of leaves, found a tile against a tile.

use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, SliceMut, field};
use broadleaf_pairs::{Staged, Stager};
use bytemuck::{Pod, Zeroable};

use super::{Items, LOOSE, NodeAt, Tree, WIDTH, Walk, share_a_vertex};
use crate::aabb::by_axis;
use crate::sink::Sink;

/// Which pairs are wanted.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Join {
    /// Both sides are the same leaves: each pair comes once, the lower id first.
    pub is_self: bool,
    pub excludes_shared_vertices: bool,
    pub only_loose: bool,
}

impl Join {
    #[inline(always)]
    pub fn ordered(self, first: u32, second: u32) -> [u32; 2] {
        let (first, second) = (first & !LOOSE, second & !LOOSE);
        if self.is_self { [first.min(second), first.max(second)] } else { [first, second] }
    }
}

/// One query tile against the target tiles from `from` on whose number is `residue` modulo the slices.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Deferred {
    tile: u32,
    from: u32,
    residue: u32,
}

/// The rest of each query that took too long, such as that of a floor under a cloth. Left to one block, it
/// would run long after all others had finished.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Backlog<'a> {
    pub queries: SliceMut<'a, Deferred>,
    /// Their number, and an arrival counter. Both are zero between searches.
    pub counters: SliceMut<'a, u32>,
}

/// A search is two launches. The work items of the first are the slices of the query tiles; the second
/// slices the backlog more finely.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct TreePairs<'a, S> {
    pub queries: Tree<'a>,
    pub targets: Tree<'a>,
    pub backlog: Backlog<'a>,
    pub sink: S,
    /// The base-2 logarithm of the slices of a query tile. A small tree needs several to fill a GPU.
    pub slice_bits: u32,
    /// The nodes that a query of the first launch may visit.
    pub budget: u32,
    pub join: Join,
    pub is_second: bool,
}

impl<S: Sink> BlockKernel for TreePairs<'_, S> {
    type Shared = Staged;
    const THREADS: u32 = WIDTH;
    const REGISTERS: u32 = S::REGISTERS;
    const GRAIN: u32 = 16;

    #[inline(always)]
    fn run(&self, block: Block, staged: Place<'_, Staged>) {
        let Backlog { queries: deferred, counters } = &self.backlog;
        let (total, finer) = if self.is_second {
            let count = counters.load(0u32).min(deferred.len() as u32);
            let finer = (4 * block.count() / count.max(1)).clamp(4, 1024).ilog2();
            (count << finer, finer)
        } else {
            (self.queries.live_tiles() << self.slice_bits, 0)
        };
        let mut stager = Stager::new(block.lanes(), staged);
        for item in block.items(total) {
            let query = if self.is_second {
                let query = deferred.load(item >> finer);
                Deferred { residue: query.residue | (item & ((1 << finer) - 1)) << self.slice_bits, ..query }
            } else {
                let tile = item >> self.slice_bits;
                Deferred {
                    tile,
                    from: if self.join.is_self { tile } else { 0 },
                    residue: item & ((1 << self.slice_bits) - 1),
                }
            };
            self.search(block, &mut stager, query, self.slice_bits + finer);
        }
        stager.drain(
            #[inline(always)]
            |staged, count| self.sink.take(block, staged, count),
        );
        // A block that starts after the reset sees no work, as it would have before.
        if self.is_second && block.finishes_last(total, counters.at(1u32)) {
            block.once(|| {
                counters.store(0u32, 0);
                self.sink.finish();
            });
        }
    }
}

/// One side of a meeting of two tiles.
#[derive(Clone, Copy)]
struct Side<'a> {
    node: NodeAt<'a>,
    items: Place<'a, Items>,
    /// The leaves that overlap the other tile's box.
    near: u32,
}

impl<S: Sink> TreePairs<'_, S> {
    #[inline(always)]
    fn search(&self, block: Block, stager: &mut Stager<'_>, query: Deferred, slice_bits: u32) {
        let (lanes, targets, labels) = (block.lanes(), &self.targets, self.targets.forest.labels);
        let (own, parent) =
            (self.side(lanes, &self.queries, query.tile), self.queries.node(1, query.tile / WIDTH));
        if own.near == 0 {
            return;
        }
        let (leaves, bounds) = (own.node.children(lanes), parent.bounds(query.tile));
        let (top, mut visits) = (targets.shape.top, 0);
        let (mut walk, mut is_new) = (Walk::at_root(top, 0), true);
        loop {
            if is_new {
                let (node, shift) = (targets.node(walk.level, walk.node), 5 * (walk.level - 1));
                let passed = Lanes::first((query.from >> shift).saturating_sub(walk.node * WIDTH));
                walk.left = node.children(lanes).overlapping(lanes, bounds)
                    & node.allowed(lanes, labels, parent, query.tile)
                    & in_slice(query.residue >> shift, slice_bits.saturating_sub(shift))
                    & !passed;
                is_new = false;
            }
            let Some(child) = walk.next(top) else { return };
            let node = targets.node(walk.level, walk.node);
            // A tile across a jump of the Morton curve has a large and mostly empty box, so its leaves decide.
            let near = own.near
                & leaves.overlapping(lanes, node.bounds(child))
                & own.node.allowed(lanes, labels, node, child);
            visits += 1;
            if near != 0 && walk.level > 1 {
                walk.enter(child);
                is_new = true;
            } else if near != 0 {
                let tile = walk.node * WIDTH + child;
                if visits > self.budget
                    && !self.is_second
                    && self.defer(lanes, Deferred { from: tile, ..query })
                {
                    return;
                }
                let mut other = self.side(lanes, targets, tile);
                other.near &= other.node.children(lanes).overlapping(lanes, bounds);
                self.meet(
                    block,
                    stager,
                    Side { near, ..own },
                    other,
                    self.join.is_self && tile == query.tile,
                );
            }
        }
    }

    #[inline(always)]
    fn side<'a>(&self, lanes: Lanes, tree: &Tree<'a>, tile: u32) -> Side<'a> {
        let (node, items, mut near) = (tree.node(0, tile), tree.items(tile), u32::MAX);
        if self.join.only_loose {
            let ids = lanes.load(field!(items, ids));
            near = lanes.mask(|lane| ids.of(lane) & LOOSE != 0);
        }
        Side { node, items, near }
    }

    /// False if the backlog is full.
    #[inline(always)]
    fn defer(&self, lanes: Lanes, query: Deferred) -> bool {
        let Backlog { queries, counters } = &self.backlog;
        let stored = lanes.once(|| {
            let is_full = counters.at(0u32).load_latest() as usize >= queries.len();
            let position = if is_full { u32::MAX } else { counters.at(0u32).fetch_add(1) };
            let fits = (position as usize) < queries.len();
            if fits {
                queries.store(position, query);
            }
            fits.into()
        });
        stored != 0
    }

    /// Tests each near leaf of the side that has fewer against all of the other at once.
    #[inline(always)]
    fn meet(&self, block: Block, stager: &mut Stager<'_>, query: Side<'_>, target: Side<'_>, is_same: bool) {
        let (lanes, labels) = (block.lanes(), self.targets.forest.labels);
        let is_swapped = target.near.count_ones() < query.near.count_ones();
        let (few, many) = if is_swapped { (target, query) } else { (query, target) };
        let mut left = few.near;
        if left == 0 {
            return;
        }
        let (boxes, ids) = (many.node.children(lanes), lanes.load(field!(many.items, ids)));
        let vertices = by_axis(
            #[inline(always)]
            |corner| lanes.load(field!(many.items, vertices).at(corner)),
        );
        while left != 0 {
            let leaf = left.trailing_zeros();
            left &= left - 1;
            let later = if is_same { !1 << leaf } else { u32::MAX };
            let mut hits = many.near & later & boxes.overlapping(lanes, few.node.bounds(leaf));
            if hits == 0 {
                continue;
            }
            hits &= many.node.allowed(lanes, labels, few.node, leaf);
            if self.join.excludes_shared_vertices {
                let own = by_axis(|corner| field!(few.items, vertices).at(corner).lane(leaf).load());
                hits &= !lanes.mask(
                    #[inline(always)]
                    |lane| share_a_vertex(by_axis(|corner| vertices[corner].of(lane)), own),
                );
            }
            let id = field!(few.items, ids).lane(leaf).load();
            stager.push(
                hits,
                #[inline(always)]
                |lane| {
                    if is_swapped {
                        self.join.ordered(ids.of(lane), id)
                    } else {
                        self.join.ordered(id, ids.of(lane))
                    }
                },
            );
            if stager.is_full() {
                stager.drain(
                    #[inline(always)]
                    |staged, count| self.sink.take(block, staged, count),
                );
            }
        }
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
