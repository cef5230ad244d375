//! What the stages of a build tell each other. Between builds, every key and mask bit is zero.

use broadleaf_algorithms::{ListedKeySet, Rejects};
use broadleaf_device::{KernelArg, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::Counts;
use crate::coord::{BoundingBox, Coord, LEAF, LOWER, UPPER};
use crate::mask::{LeafMask, Word};

pub(crate) const LOWER_WORDS: u32 = LOWER.slots() / 32;
pub(crate) const UPPER_WORDS: u32 = UPPER.slots() / 32;
/// Leaves are counted and written in chunks of this many.
pub(crate) const CHUNK: u32 = 256;

/// One bit of a mask, on its way into the cache.
#[derive(Clone, Copy)]
pub(crate) struct Bit<'a>(Place<'a, u32>, u32);

impl<'a> Bit<'a> {
    #[inline(always)]
    pub fn new(word: Place<'a, u32>, slot: u32) -> Self {
        Self(word.prefetch(), 1 << (slot % 32))
    }

    #[inline(always)]
    pub fn set(self) {
        self.0.set_bits(self.1);
    }
}

/// An upper or a lower node. Ranks run over the whole batch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Node {
    pub origin: Coord,
    pub member: u32,
    pub children: u32,
    pub first_child: u32,
    pub rank: u32,
    /// For a lower node, the slot of its upper node.
    pub parent: u32,
    pub bounds: BoundingBox,
    /// For a lower node, the lowest and the highest leaf position on each axis, a byte each.
    pub extremes: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Leaf {
    pub origin: Coord,
    /// The member, above [`Leaf::COUNT_BITS`] bits that count the voxels before it in its chunk.
    pub member_and_count: u32,
}

impl Leaf {
    pub const COUNT_BITS: u32 = (CHUNK * LEAF.slots()).ilog2();

    #[inline(always)]
    pub fn member(&self) -> u32 {
        self.member_and_count >> Self::COUNT_BITS
    }
}

/// One member of the batch. An extra one at the end holds the totals.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Member {
    /// The counts of the members before it.
    pub first: Counts,
    pub bounds: BoundingBox,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Plan {
    /// The invalid points seen by marking; counting takes and resets it.
    pub skipped: Rejects,
    /// See [`Canvas::report`](super::Canvas::report). Counting takes and resets it too.
    pub source_needs: u32,
    pub arrivals: u32,
    /// The lengths that the column, upper and lower sets reached.
    pub marked: [u32; 3],
    /// Whether no set overflowed, so that the node counts are exact and the ranks exist.
    pub is_ranked: u32,
    pub needed: Counts,
    /// Whether the grid is to be written.
    pub commits: u32,
    /// How many upper and lower nodes of the grid some build has filled with the background, before
    /// this build and after it. Those need only their changed slots written.
    pub prepared: [[u32; 2]; 2],
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct NodeLevel<'a> {
    pub set: ListedKeySet<'a>,
    /// By slot of the set, as `words` is.
    pub nodes: SliceMut<'a, Node>,
    pub words: SliceMut<'a, Word>,
    /// The slot of each rank.
    pub order: SliceMut<'a, u32>,
}

/// A node's member and coordinates do not fit one 64-bit key, so they are looked up in two steps: a
/// column, which is the member with the upper node's x and y, and then the rest under that column's slot.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Nodes<'a> {
    pub columns: ListedKeySet<'a>,
    pub uppers: NodeLevel<'a>,
    pub lowers: NodeLevel<'a>,
    /// The first leaf of each lower node, by rank.
    pub lower_starts: SliceMut<'a, u32>,
    pub members: SliceMut<'a, Member>,
    pub plan: SliceMut<'a, Plan>,
}

const OCCUPIED: u64 = 1 << 63;

#[inline(always)]
fn column_key(member: u32, [x, y, _]: Coord) -> u64 {
    OCCUPIED | u64::from(member) << 40 | u64::from(x as u32 >> 12) << 20 | u64::from(y as u32 >> 12)
}

#[inline(always)]
fn lower_key(column: u32, [x, y, z]: Coord) -> u64 {
    let within_column = (x as u32 >> 7 & 31) << 5 | y as u32 >> 7 & 31;
    OCCUPIED | u64::from(column << 10 | within_column) << 32 | u64::from(z as u32 >> 7)
}

impl<'a> Nodes<'a> {
    #[inline(always)]
    pub fn plan(&self) -> Place<'a, Plan> {
        self.plan.at(0u32)
    }

    #[inline(always)]
    pub fn member_count(&self) -> u32 {
        self.members.len() as u32 - 1
    }

    /// Asks for the leaf that holds `coord`.
    #[inline(always)]
    pub fn mark(&self, member: u32, coord: Coord) {
        if let Some(lower) = self.insert_lower(member, coord) {
            self.leaf_bit(lower, LOWER.slot(coord)).set();
        }
    }

    /// [`find_lower`](Self::find_lower) while filling, and else [`insert_lower`](Self::insert_lower). Most nodes need no
    /// probing, so it first looks at both home slots, with two loads that do not wait for each other.
    #[inline(always)]
    pub fn lower_slot(&self, member: u32, coord: Coord, is_filling: bool) -> Option<u32> {
        let (column, has_column) = self.columns.peek(column_key(member, coord));
        let (lower, has_lower) = self.lowers.set.peek(lower_key(column, coord));
        match has_column & has_lower {
            true => Some(lower),
            false if is_filling => self.find_lower(member, coord),
            false => self.insert_lower(member, coord),
        }
    }

    /// Asks for the lower node that holds `coord`, and returns its slot.
    #[inline(always)]
    pub fn insert_lower(&self, member: u32, coord: Coord) -> Option<u32> {
        let (column, _) = self.columns.insert(column_key(member, coord))?;
        let (lower, is_new) = self.lowers.set.insert(lower_key(column, coord))?;
        if is_new {
            self.attach_lower(column, lower, member, coord);
        }
        Some(lower)
    }

    /// The bit that asks for the leaf in `slot` of a lower node.
    #[inline(always)]
    pub fn leaf_bit(&self, lower: u32, slot: u32) -> Bit<'a> {
        Bit::new(field!(self.lowers.words.at(lower * LOWER_WORDS + slot / 32), bits), slot)
    }

    #[inline(always)]
    fn attach_lower(&self, column: u32, lower: u32, member: u32, coord: Coord) {
        let key = OCCUPIED | u64::from(column) << 32 | u64::from(coord[2] as u32 >> 12);
        let Some((parent, is_new)) = self.uppers.set.insert(key) else { return };
        let upper = self.uppers.nodes.at(parent);
        if is_new {
            field!(upper, origin).store(UPPER.origin(coord));
            field!(upper, member).store(member);
        }
        let slot = UPPER.slot(coord);
        field!(self.uppers.words.at(parent * UPPER_WORDS + slot / 32), bits).fetch_or(1 << (slot % 32));
        field!(upper, children).fetch_add(1);
        let node = Node {
            origin: LOWER.origin(coord),
            member,
            parent,
            bounds: BoundingBox::EMPTY,
            ..Node::zeroed()
        };
        self.lowers.nodes.store(lower, node);
    }

    /// The slot of a marked lower node. `None` only if the input changed between two stages.
    #[inline(always)]
    pub fn find_lower(&self, member: u32, coord: Coord) -> Option<u32> {
        self.lowers.set.find(lower_key(self.columns.find(column_key(member, coord))?, coord))
    }

    /// The rank of the leaf in `slot` of a lower node, if it is marked.
    #[inline(always)]
    pub fn leaf_rank(&self, lower: u32, slot: u32) -> Option<u32> {
        let first = field!(self.lowers.nodes.at(lower), first_child).load();
        Some(first + self.lowers.words.load(lower * LOWER_WORDS + slot / 32).rank(slot)?)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Leaves<'a> {
    /// By rank.
    pub leaves: SliceMut<'a, Leaf>,
    /// By rank; empty where whole leaves are active.
    pub masks: SliceMut<'a, LeafMask>,
    /// The first voxel of each chunk.
    pub chunk_starts: SliceMut<'a, [u32; 1]>,
}

impl Leaves<'_> {
    /// The leaves that this build fills and counts: all of them, or none if they do not fit.
    #[inline(always)]
    pub fn live(&self, nodes: &Nodes<'_>) -> u32 {
        let needed = field!(field!(nodes.plan(), needed), leaves).load();
        if field!(nodes.plan(), is_ranked).load() != 0 && needed as usize <= self.leaves.len() {
            needed
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn mask(&self, leaf: u32) -> LeafMask {
        if self.masks.is_empty() { LeafMask::FULL } else { self.masks.load(leaf) }
    }

    /// The index, over the whole batch, of a leaf's first voxel.
    #[inline(always)]
    pub fn first_voxel(&self, leaf: u32) -> u32 {
        let in_chunk = field!(self.leaves.at(leaf), member_and_count).load() & ((1 << Leaf::COUNT_BITS) - 1);
        self.chunk_starts.load(leaf / CHUNK)[0].saturating_add(in_chunk)
    }
}
