//! How trees lie in memory.

use core::mem::offset_of;

use broadleaf_device::math::by_axis;
use broadleaf_device::{KernelArg, Lane, LaneRow, Lanes, PerLane, Place, Quad, SliceMut, field, in_step};
use bytemuck::{Pod, Zeroable};

use super::probe::Probe;
use crate::aabb::{Aabb, Origin, WORLD};

pub const WIDTH: u32 = 32;
/// Set in the id of a vertex on no edge, and of an edge on no face.
pub const LOOSE: u32 = 1 << 31;

/// What the lowest and highest label under a node mean.
#[derive(Clone, Copy, PartialEq, KernelArg)]
#[repr(C)]
pub struct Labels {
    /// Only equal labels pair up.
    pub are_groups: bool,
    /// Equal labels never pair up. A leaf with no label spans all of them.
    pub are_exclusive: bool,
    /// Where they are both, the low bits of a label that are not its group.
    pub class_bits: u16,
}

impl Labels {
    pub const NONE: Self = Self { are_groups: false, are_exclusive: false, class_bits: 0 };

    #[inline(always)]
    pub fn exist(self) -> bool {
        self.are_groups | self.are_exclusive
    }

    #[inline(always)]
    pub fn allow(self, a: [i32; 2], b: [i32; 2]) -> bool {
        let group = |label: i32| label >> (self.class_bits % 32);
        let meet = (group(a[0]) <= group(b[1])) & (group(b[0]) <= group(a[1]));
        let are_one = (a[0] == b[1]) & (a[1] == b[0]);
        (meet | !self.are_groups) & !(are_one & self.are_exclusive)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    /// The children's lowest x, y and z, then their highest.
    pub bounds: [LaneRow<f32>; 6],
    pub labels: [LaneRow<i32>; 2],
    /// The same bounds for each eight children, which save a lone thread most of its tests.
    pub octets: [[f32; 4]; 6],
    /// What those bounds are measured from.
    pub origin: Origin,
    padding: [u32; 5],
}

/// The primitives that a packet's leaves stand for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Items {
    pub ids: LaneRow<u32>,
    pub vertices: [LaneRow<u32>; 3],
}

/// Where one tree is among those that are built together.
#[derive(Clone, Copy, Default, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct Shape {
    pub capacity: u32,
    /// The root's level, at least 1. Packets are level 0.
    pub top: u32,
    pub first_item: u32,
    pub first_key: u32,
    pub first_packet: u32,
    pub first_node: u32,
    /// Written by each build.
    pub live: u32,
}

impl Shape {
    /// The nodes of a level that hold `leaves` leaves: at least one.
    #[inline(always)]
    pub fn nodes_over(leaves: u32, level: u32) -> u32 {
        (leaves.saturating_sub(1) >> 5 >> (5 * level)) + 1
    }

    #[inline(always)]
    pub fn node(&self, level: u32, index: u32) -> u32 {
        let of = |below: u32| if below < level { Self::nodes_over(self.capacity, below) } else { 0 };
        self.first_node + index + of(0) + of(1) + of(2) + of(3) + of(4) + of(5) + of(6)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Forest<'a> {
    pub nodes: SliceMut<'a, Node>,
    pub items: SliceMut<'a, Items>,
    pub shapes: SliceMut<'a, Shape>,
    pub labels: Labels,
    /// Whether a node's origin can be another than the world's.
    pub has_origins: bool,
}

impl Forest<'_> {
    #[inline(always)]
    pub(crate) fn origin(&self, node: NodeAt<'_>) -> Origin {
        let mut origin = WORLD;
        if self.has_origins {
            origin = field!(node.0, origin).load();
        }
        origin
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Tree<'a> {
    pub forest: Forest<'a>,
    pub index: u32,
    /// Without `live`, which only the device knows.
    pub shape: Shape,
}

impl<'a> Tree<'a> {
    #[inline(always)]
    pub fn node(&self, level: u32, index: u32) -> NodeAt<'a> {
        NodeAt(self.forest.nodes.at(self.shape.node(level, index)))
    }

    #[inline(always)]
    pub fn items(&self, packet: u32) -> Place<'a, Items> {
        self.forest.items.at(self.shape.first_packet + packet)
    }

    #[inline(always)]
    pub(crate) fn leaf_at(&self, packet: u32, lane: u32) -> LeafAt<'a> {
        LeafAt { packet: self.node(0, packet), items: self.items(packet), lane }
    }

    #[inline(always)]
    pub fn live(&self) -> u32 {
        field!(self.forest.shapes.at(self.index), live).load()
    }

    /// A probe for the boxes of a node.
    #[inline(always)]
    pub(crate) fn within<P: Probe>(&self, node: NodeAt<'_>, probe: &P) -> P {
        let mut local = *probe;
        if self.forest.has_origins {
            local = probe.measured_from(self.forest.origin(node));
        }
        local
    }

    /// The same tree, from which the compiler can see that it has no origins unless it may.
    #[inline(always)]
    pub fn with_origins_if(mut self, may_have: bool) -> Self {
        self.forest.has_origins &= may_have;
        self
    }
}

/// A leaf that a walk has reached.
#[derive(Clone, Copy)]
pub struct LeafAt<'a> {
    pub(super) packet: NodeAt<'a>,
    items: Place<'a, Items>,
    lane: u32,
}

impl LeafAt<'_> {
    #[inline(always)]
    pub fn id(&self) -> u32 {
        field!(self.items, ids).lane(self.lane).load()
    }

    #[inline(always)]
    pub fn vertex(&self, corner: usize) -> u32 {
        field!(self.items, vertices).at(corner).lane(self.lane).load()
    }

    /// Its box, from the packet's origin.
    #[inline(always)]
    pub(crate) fn bounds(&self) -> Aabb {
        self.packet.bounds(self.lane)
    }

    /// Its lowest corner, from the packet's origin.
    #[inline(always)]
    pub fn lowest(&self) -> [f32; 3] {
        by_axis(|axis| field!(self.packet.0, bounds).at(axis).lane(self.lane).load())
    }
}

#[derive(Clone, Copy)]
pub struct NodeAt<'a>(pub Place<'a, Node>);

impl NodeAt<'_> {
    #[inline(always)]
    pub fn bounds(self, child: u32) -> Aabb {
        let row = |row: usize| field!(self.0, bounds).at(row).lane(child).load();
        Aabb { min: by_axis(row), max: by_axis(|axis| row(3 + axis)) }
    }

    #[inline(always)]
    pub fn labels(self, child: u32) -> [i32; 2] {
        let row = |row: usize| field!(self.0, labels).at(row).lane(child).load();
        [row(0), row(1)]
    }

    /// What `each` gives for four children from a multiple of four, or without one for the octets. It takes six loads.
    /// Their boxes come [`exchanged`](Aabb::exchanged) along `axes`, at no cost for each.
    #[inline(always)]
    pub(crate) fn four<T>(
        self,
        first_child: Option<u32>,
        axes: [bool; 3],
        each: impl Fn(u32, &Aabb) -> T,
    ) -> [T; 4] {
        const OCTETS: u32 = (offset_of!(Node, octets) / size_of::<Quad<f32>>()) as u32;
        let quads = self.0.cast::<[Quad<f32>; size_of::<Node>() / size_of::<Quad<f32>>()]>();
        let (first, stride) = first_child.map_or((OCTETS, 1), |child| (child % WIDTH / 4, WIDTH / 4));
        let row = |axis: usize, is_upper: bool| {
            quads.at(first + (axis as u32 + 3 * u32::from(is_upper)) * stride).load().0
        };
        let (min, max) = (by_axis(|axis| row(axis, axes[axis])), by_axis(|axis| row(axis, !axes[axis])));
        macro_rules! results {
            ($($at:literal)*) => {
                [$(each($at, &Aabb { min: by_axis(|axis| min[axis][$at]), max: by_axis(|axis| max[axis][$at]) })),*]
            };
        }
        results!(0 1 2 3)
    }

    /// The box of all its children.
    #[inline(always)]
    pub(crate) fn whole(self) -> Aabb {
        let [a, b, c, d] = self.four(None, [false; 3], |_, bounds| *bounds);
        Aabb {
            min: by_axis(|axis| a.min[axis].min(b.min[axis]).min(c.min[axis].min(d.min[axis]))),
            max: by_axis(|axis| a.max[axis].max(b.max[axis]).max(c.max[axis].max(d.max[axis]))),
        }
    }

    /// [`Children::meeting`] for a thread that has no lanes.
    #[inline(always)]
    pub(crate) fn children_met_alone(self, probe: &impl Probe) -> u32 {
        macro_rules! four {
            ($first:expr) => {{
                let [a, b, c, d] = self.four(
                    $first,
                    [false; 3],
                    #[inline(always)]
                    |at, bounds| u32::from(probe.meets(bounds)) << at,
                );
                a | b | c | d
            }};
        }
        // Two bits for each octet, so that the loop takes four children at a time.
        let octets = four!(None);
        let (mut left, mut children) =
            (3 * (octets & 1 | (octets & 2) << 1 | (octets & 4) << 2 | (octets & 8) << 3), 0);
        in_step(
            #[inline(always)]
            || {
                while left != 0 {
                    let quad = left.trailing_zeros() % 8;
                    (children, left) = (children | four!(Some(4 * quad)) << (4 * quad), left & (left - 1));
                }
            },
        );
        children
    }

    #[inline(always)]
    pub fn children(self, lanes: Lanes) -> Children {
        let rows = field!(self.0, bounds);
        Children {
            min: by_axis(
                #[inline(always)]
                |axis| lanes.load(rows.at(axis)),
            ),
            max: by_axis(
                #[inline(always)]
                |axis| lanes.load(rows.at(3 + axis)),
            ),
        }
    }

    /// The children whose labels allow a pair with child `child` of `other`.
    #[inline(always)]
    pub fn allowed(self, lanes: Lanes, labels: Labels, other: Self, child: u32) -> u32 {
        if !labels.exist() {
            return u32::MAX;
        }
        self.allowing(lanes, labels, other.labels(child))
    }

    /// The children whose labels allow a pair with a leaf or node that has these.
    #[inline(always)]
    pub fn allowing(self, lanes: Lanes, labels: Labels, theirs: [i32; 2]) -> u32 {
        let rows = field!(self.0, labels);
        let (lowest, highest) = (lanes.load(rows.at(0u32)), lanes.load(rows.at(1u32)));
        lanes.mask(
            #[inline(always)]
            |lane| labels.allow([lowest.of(lane), highest.of(lane)], theirs),
        )
    }
}

/// The boxes of a node's children, a lane each.
pub struct Children {
    min: [PerLane<f32>; 3],
    max: [PerLane<f32>; 3],
}

impl Children {
    #[inline(always)]
    pub fn of(&self, lane: Lane) -> Aabb {
        Aabb { min: by_axis(|axis| self.min[axis].of(lane)), max: by_axis(|axis| self.max[axis].of(lane)) }
    }

    /// A bit for each child that meets a probe.
    #[inline(always)]
    pub(crate) fn meeting(&self, lanes: Lanes, probe: &impl Probe) -> u32 {
        lanes.mask(
            #[inline(always)]
            |lane| probe.meets(&self.of(lane)),
        )
    }
}

#[inline(always)]
pub fn share_a_vertex(a: [u32; 3], b: [u32; 3]) -> bool {
    let has = |vertex| (a[0] == vertex) | (a[1] == vertex) | (a[2] == vertex);
    has(b[0]) | has(b[1]) | has(b[2])
}

#[cfg(test)]
#[test]
fn a_lone_thread_meets_the_children_that_lanes_do() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};
    let lower = cube(&mut Rng::with_seed(0), 1000, 10.0);
    let upper: Vec<_> = lower.iter().map(|corner| corner.map(|c| c + 1.0)).collect();
    let tree = crate::Bvh::new(&cpu_stream(), crate::Boxes::new(&lower, &upper))?;
    let (lanes, mut met) = (Lanes::of_one_thread().unwrap(), 0);
    for (packet, (&min, &max)) in (0..32).cycle().zip(lower.iter().zip(&upper)) {
        let node = tree.view().tree.node(0, packet);
        let query = crate::aabb::Placed { bounds: Aabb { min, max }, origin: WORLD };
        let expected = node.children(lanes).meeting(lanes, &query);
        assert_eq!(node.children_met_alone(&query), expected);
        met += expected.count_ones();
    }
    assert!(met > 100);
    Ok(())
}
