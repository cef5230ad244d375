//! Reducing each active candidate to its closest features.

use broadleaf_algorithms::KeySet;
use broadleaf_device::math::is_finite;
use broadleaf_device::{Block, BlockKernel, KernelArg, Lanes, Place, Slice, SliceMut, field};
use broadleaf_geometry::vector::{add, add_scaled, dot, max, min, select, sub};
use broadleaf_geometry::{Point, Primitives, distance_squared};
use bytemuck::{Pod, Zeroable};

use super::MeshTables;
use super::features::{self, BETWEEN, FIRST_SIDE, INSIDE};
use crate::potential::term::Tally;

/// Two items: two vertices or two edges with the lower first, or else an edge or a face and then a vertex.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub items: [u32; 2],
    /// For two edges, the closest part of the first, and four times that of the second.
    pub parts: u32,
    pub is_mollified: u32,
    pub weight: f64,
}

impl Record {
    /// The bits of a key that hold a record's position.
    pub const POSITION_BITS: u32 = 30;

    #[inline(always)]
    pub fn of(items: [u32; 2], weight: f64) -> Self {
        Self { items, parts: 0, is_mollified: 0, weight }
    }

    #[inline(always)]
    pub fn of_vertices([a, b]: [u32; 2], weight: f64) -> Self {
        Self::of([a.min(b), a.max(b)], weight)
    }

    #[inline(always)]
    pub fn of_edges([a, b]: [u32; 2], [on_a, on_b]: [u32; 2], is_mollified: bool, weight: f64) -> Self {
        let parts = if a < b { on_a + 4 * on_b } else { on_b + 4 * on_a };
        Self { items: [a.min(b), a.max(b)], parts, is_mollified: is_mollified.into(), weight }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Recorder<'a> {
    pub mesh: MeshTables<'a>,
    pub positions: Slice<'a, Point>,
    pub tally: SliceMut<'a, Tally>,
    pub records: SliceMut<'a, Record>,
    /// For the first sort: the second item, the parts and the position.
    pub keys: SliceMut<'a, u64>,
    /// The pairs that have had their correction, if the set is the convergent one.
    pub corrected: KeySet<'a>,
    /// A pair is active below this squared distance.
    pub reach_squared: f64,
    pub is_convergent: bool,
}

impl Recorder<'_> {
    #[inline(always)]
    pub fn found(&self) -> Place<'_, u64> {
        field!(self.tally.at(0u32), records)
    }

    #[inline(always)]
    pub fn store(&self, position: u64, record: Record) {
        if position < self.records.len() as u64 {
            self.records.store(position as usize, record);
            let order = u64::from(record.items[1]) << 4 | u64::from(record.parts);
            self.keys.store(position as usize, order << Record::POSITION_BITS | position);
        }
    }

    /// The four points of a pair of items, as [`Primitives`] has them.
    #[inline(always)]
    fn points(&self, kind: Primitives, [first, second]: [u32; 2]) -> [Point; 4] {
        let ([a, b, c], [d, e, _]) = (self.mesh.corners.load(first), self.mesh.corners.load(second));
        let third = if kind == Primitives::TrianglePoint { c } else { d };
        [self.positions.load(a), self.positions.load(b), self.positions.load(third), self.positions.load(e)]
    }

    #[inline(always)]
    pub fn is_active(&self, kind: Primitives, items: [u32; 2]) -> bool {
        let points @ [a, b, c, d] = self.points(kind, items);
        // Most candidates are neighbours within a sheet, which the line between their middles shows to be apart.
        let (along, third, last) = (sub(b, a), sub(c, a), sub(d, a));
        let (own, other) = (
            select(kind == Primitives::TrianglePoint, third, along),
            select(kind == Primitives::TrianglePoint, last, third),
        );
        let way = add_scaled(add(other, last), -2.0 / 3.0, add(along, own));
        let gap = min(dot(way, other), dot(way, last)) - max(0.0, max(dot(way, along), dot(way, own)));
        let is_apart = (gap > 0.0) & (gap * gap > self.reach_squared * dot(way, way));
        !is_apart
            && distance_squared(kind, points) < self.reach_squared
            && is_finite(add(add(a, b), add(c, d)))
    }

    #[inline(always)]
    pub fn part_of_edge(&self, edge: u32, vertex: u32) -> u32 {
        let [start, end] = self.mesh.ends(edge);
        features::of_edge([self.positions.load(start), self.positions.load(end)], self.positions.load(vertex))
    }

    /// The item that is a part of an edge.
    #[inline(always)]
    fn item_of(&self, edge: u32, part: u32) -> u32 {
        let [start, end] = self.mesh.ends(edge);
        if part == BETWEEN {
            edge
        } else if part == 0 {
            start
        } else {
            end
        }
    }

    /// The record of a vertex and a part of an edge.
    #[inline(always)]
    pub fn on_edge(&self, edge: u32, part: u32, vertex: u32, weight: f64) -> Record {
        let item = self.item_of(edge, part);
        Record::of(
            [
                if part == BETWEEN { edge } else { item.min(vertex) },
                if part == BETWEEN { vertex } else { item.max(vertex) },
            ],
            weight,
        )
    }

    #[inline(always)]
    fn closest(&self, kind: Primitives, items @ [first, second]: [u32; 2]) -> Record {
        let (mesh, [a, b, c, d]) = (&self.mesh, self.points(kind, items));
        match kind {
            Primitives::PointPoint => Record::of_vertices(items, mesh.joint_weight(0.5, items)),
            Primitives::EdgePoint => {
                self.on_edge(first, features::of_edge([a, b], d), second, mesh.weight(0.5, second))
            }
            Primitives::TrianglePoint => match (features::of_face([a, b, c], d), mesh.weight(0.25, second)) {
                (INSIDE, weight) => Record::of(items, weight),
                (side @ FIRST_SIDE.., weight) => {
                    Record::of([mesh.side(first, side - FIRST_SIDE), second], weight)
                }
                (corner, weight) => Record::of_vertices([mesh.corner(first, corner), second], weight),
            },
            Primitives::EdgeEdge => {
                let (parts, weight) = (features::of_edges([a, b], [c, d]), mesh.joint_weight(0.25, items));
                let is_mollified = mesh.are_mollified(items, &self.positions);
                if is_mollified || parts[0] == BETWEEN && parts[1] == BETWEEN {
                    Record::of_edges(items, parts, is_mollified, weight)
                } else if parts[1] == BETWEEN {
                    Record::of([second, self.item_of(first, parts[0])], weight)
                } else {
                    self.on_edge(first, parts[0], self.item_of(second, parts[1]), weight)
                }
            }
        }
    }
}

/// Gives each active candidate a record. Its work items are runs of 32 candidates of one type.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ReduceCandidates<'a> {
    pub recorder: Recorder<'a>,
    pub pairs: Slice<'a, [u32; 2]>,
    pub count: Slice<'a, u32>,
    /// The item of each side's first primitive.
    pub firsts: [u32; 2],
    /// The vertices of each side's primitives.
    pub corners: [u32; 2],
}

impl BlockKernel for ReduceCandidates<'_> {
    type Shared = ();
    const THREADS: u32 = 32;
    const REGISTERS: u32 = 96;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (lanes, recorder, count) = (block.lanes(), &self.recorder, self.count.load(0u32));
        let kind = Primitives::with_corners(self.corners);
        for run in block.items(count.div_ceil(32)) {
            let items = |lane: u32| {
                let [first, second] = self.pairs.load(32 * run + lane);
                [self.firsts[0] + first, self.firsts[1] + second]
            };
            let active = lanes.filter(
                Lanes::first(count - 32 * run),
                #[inline(always)]
                |lane| recorder.is_active(kind, items(lane.index())),
            );
            if active != 0 {
                let start = lanes.once(
                    #[inline(always)]
                    || recorder.found().fetch_add(active.count_ones().into()),
                );
                lanes.for_each(
                    active,
                    #[inline(always)]
                    |lane, rank| {
                        recorder.store(start + u64::from(rank), recorder.closest(kind, items(lane.index())));
                        if recorder.is_convergent {
                            recorder.correct(kind, items(lane.index()));
                        }
                    },
                );
            }
        }
    }
}
