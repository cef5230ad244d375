//! The leaves of one packet against those of another.

use broadleaf_algorithms::Stager;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, KernelArg, Lanes, Place, field};
use bytemuck::{Pod, Zeroable};

use super::sink::DEEP;
use super::{Items, LOOSE, Labels, NodeAt, Sink, share_a_vertex};
use crate::aabb::{Aabb, Origin};

/// A sink takes about this many pairs in the time of one test of a leaf against a packet.
const PAIRS_A_TEST: u32 = 4;

/// Which pairs are wanted.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Join {
    /// Both sides are the same leaves: each pair comes once, the lower id first.
    pub is_self: bool,
    pub excludes_shared_vertices: bool,
    pub has_faces: bool,
    pub only_loose: bool,
}

impl Join {
    #[inline(always)]
    fn ordered(self, first: u32, second: u32) -> [u32; 2] {
        let (first, second) = (first & !LOOSE, second & !LOOSE);
        if self.is_self { [first.min(second), first.max(second)] } else { [first, second] }
    }
}

/// What every lane reads of a leaf, in two loads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Probe {
    bounds: Aabb,
    vertices: [u32; 2],
}

/// The near leaves of one side, packed together in shared memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Probes {
    probes: [Probe; 32],
    /// What is read only after a hit: the id, the third vertex, and the labels.
    rest: [Rest; 32],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
struct Rest {
    id: u32,
    third: u32,
    labels: [i32; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub node: NodeAt<'a>,
    pub items: Place<'a, Items>,
    /// The leaves that overlap the other packet's box.
    pub near: u32,
    pub origin: Origin,
}

pub(super) struct LeafPairs<'a, S> {
    pub block: Block,
    pub probes: Place<'a, Probes>,
    pub sink: &'a S,
    pub join: Join,
    pub labels: Labels,
}

impl<S: Sink> LeafPairs<'_, S> {
    /// Each lane takes a leaf of the side with more near leaves, and tests it against those of the other.
    /// Returns what that cost, in such tests.
    ///
    /// With `empties`, the sides have no near leaves, and it only hands the sink what is staged.
    #[inline(always)]
    pub fn run(
        &self,
        stager: &mut Stager<'_>,
        query: Side<'_>,
        target: Side<'_>,
        is_same: bool,
        empties: bool,
    ) -> u32 {
        let (lanes, &Self { probes, join, labels, .. }) = (self.block.lanes(), self);
        let is_swapped = target.near.count_ones() < query.near.count_ones();
        let (few, many) = if is_swapped { (target, query) } else { (query, target) };
        if few.near == 0 && !empties {
            return 0;
        }
        let (boxes, ids) = (many.node.children(lanes), lanes.load(field!(many.items, ids)));
        let vertices = by_axis(
            #[inline(always)]
            |corner| lanes.load(field!(many.items, vertices).at(corner)),
        );
        self.pack(lanes, few, many.origin);
        let [x, y, z] = by_axis(|axis| (few.origin[axis] - many.origin[axis]).abs());

        // Bit n of a lane's hits is for probe n. Most overlaps in a mesh are with neighbours, so two
        // vertices are compared here already.
        let (count, excludes) = (few.near.count_ones(), join.excludes_shared_vertices);
        let mut hits = lanes.each(|_| 0u32);
        for at in 0..count {
            let Probe { bounds, vertices: [a, b] } = field!(probes, probes).at(at % 32).load();
            hits = lanes.each(
                #[inline(always)]
                |lane| {
                    let (c, d) = (vertices[0].of(lane), vertices[1].of(lane));
                    let is_hit = boxes.of(lane).overlaps(&bounds)
                        & !(excludes & ((a == c) | (a == d) | (b == c) | (b == d)));
                    hits.of(lane) | u32::from(is_hit) << at
                },
            );
        }
        if is_same {
            hits = lanes.each(|lane| {
                hits.of(lane) & Lanes::first((few.near & Lanes::first(lane.index())).count_ones())
            });
        }

        let mut pairs = 0;
        loop {
            let mut found = many.near & lanes.mask(|lane| hits.of(lane) != 0);
            if found == 0 && !empties {
                return count + pairs / PAIRS_A_TEST;
            }
            let rest = |lane| field!(probes, rest).at(hits.of(lane).trailing_zeros() % 32);
            if join.has_faces || labels.exist() {
                found = lanes.filter(
                    found,
                    #[inline(always)]
                    |lane| {
                        let [a, b] =
                            field!(field!(probes, probes).at(hits.of(lane).trailing_zeros() % 32), vertices)
                                .load();
                        let is_shared = share_a_vertex(
                            by_axis(|corner| vertices[corner].of(lane)),
                            [a, b, field!(rest(lane), third).load()],
                        );
                        !(excludes & is_shared)
                            && (!labels.exist()
                                || labels
                                    .allow(many.node.labels(lane.index()), field!(rest(lane), labels).load()))
                    },
                );
            }
            pairs += found.count_ones();
            stager.push(
                found,
                #[inline(always)]
                |lane| {
                    let (own, other) = (ids.of(lane), field!(rest(lane), id).load());
                    let [first, second] =
                        if is_swapped { join.ordered(own, other) } else { join.ordered(other, own) };
                    let probe = field!(probes, probes).at(hits.of(lane).trailing_zeros() % 32);
                    let is_deep =
                        S::MARKS_DEPTH && boxes.of(lane).overlaps_deeply(&probe.load().bounds, x + y + z);
                    [first | if is_deep { DEEP } else { 0 }, second]
                },
            );
            if stager.is_full() || empties {
                stager.drain(
                    #[inline(always)]
                    |staged, count| self.sink.take(self.block, staged, count),
                );
            }
            if empties {
                return 0;
            }
            hits = lanes.each(|lane| hits.of(lane) & hits.of(lane).wrapping_sub(1));
        }
    }

    #[inline(always)]
    fn pack(&self, lanes: Lanes, side: Side<'_>, origin: Origin) {
        lanes.sync();
        lanes.for_each(
            side.near,
            #[inline(always)]
            |lane, rank| {
                let leaf = lane.index();
                let [a, b, third] =
                    by_axis(|corner| field!(side.items, vertices).at(corner).lane(leaf).load());
                let (bounds, id) = (
                    side.node.bounds(leaf).remeasured(side.origin, origin),
                    field!(side.items, ids).lane(leaf).load(),
                );
                let labels = if self.labels.exist() { side.node.labels(leaf) } else { [0; 2] };
                field!(self.probes, probes).at(rank % 32).store(Probe { bounds, vertices: [a, b] });
                field!(self.probes, rest).at(rank % 32).store(Rest { id, third, labels });
            },
        );
        lanes.sync();
    }
}
