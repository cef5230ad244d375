//! The scratch memory of a build. Its size follows node capacity, never the number of points.

use broadleaf_algorithms::{KeySet, ListedKeySet};
use broadleaf_device::{Arena, Barrier, Buffer, SliceMut, Stream};

use crate::build::*;
use crate::mask::{LeafMask, Word};
use crate::shapes::{Progress, Tally};
use crate::{Counts, Result};

struct KeySetMemory {
    keys: Buffer<u64>,
    used: Buffer<u32>,
    len: Buffer<u32>,
}

impl KeySetMemory {
    fn take(arena: &mut Arena, room: usize) -> broadleaf_device::Result<Self> {
        Ok(Self { keys: arena.take(2 * room)?, used: arena.take(2 * room)?, len: arena.take(1)? })
    }

    fn view(&self) -> ListedKeySet<'_> {
        ListedKeySet {
            table: KeySet::over(self.keys.slice_mut()),
            used: self.used.slice_mut(),
            len: self.len.slice_mut(),
        }
    }
}

struct LevelMemory {
    set: KeySetMemory,
    nodes: Buffer<Node>,
    words: Buffer<Word>,
    order: Buffer<u32>,
}

impl LevelMemory {
    fn take(arena: &mut Arena, room: usize, words: u32) -> broadleaf_device::Result<Self> {
        let set = KeySetMemory::take(arena, room)?;
        Ok(Self {
            set,
            nodes: arena.take(2 * room)?,
            words: arena.take(2 * room * words as usize)?,
            order: arena.take(room)?,
        })
    }

    fn view(&self) -> NodeLevel<'_> {
        NodeLevel {
            set: self.set.view(),
            nodes: self.nodes.slice_mut(),
            words: self.words.slice_mut(),
            order: self.order.slice_mut(),
        }
    }
}

/// How many upper and lower nodes a [`NodeScratch`] can find.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct NodeRoom {
    pub uppers: u32,
    pub lowers: u32,
}

impl NodeRoom {
    /// Powers of two, and never under a couple of megabytes' worth: a first build then seldom has to
    /// guess again, and an overflow of a small volume still reports exact needs.
    pub fn holding(nodes: Counts) -> Self {
        Self {
            uppers: nodes.upper_nodes.max(32).next_power_of_two(),
            lowers: nodes.lower_nodes.max(512).next_power_of_two(),
        }
    }
}

pub(crate) struct NodeScratch {
    pub room: NodeRoom,
    pub plan: Buffer<Plan>,
    columns: KeySetMemory,
    uppers: LevelMemory,
    lowers: LevelMemory,
    lower_starts: Buffer<u32>,
    members: Buffer<Member>,
}

impl NodeScratch {
    pub fn new(stream: &Stream, room: NodeRoom, members: usize) -> Result<Self> {
        let (uppers, lowers) = (room.uppers as usize, room.lowers as usize);
        Ok(Arena::zeroed(stream, |arena| {
            Ok(Self {
                room,
                plan: arena.take(1)?,
                columns: KeySetMemory::take(arena, uppers)?,
                uppers: LevelMemory::take(arena, uppers, UPPER_WORDS)?,
                lowers: LevelMemory::take(arena, lowers, LOWER_WORDS)?,
                lower_starts: arena.take(lowers)?,
                members: arena.take(members + 1)?,
            })
        })?)
    }

    pub fn view(&self) -> Nodes<'_> {
        Nodes {
            columns: self.columns.view(),
            uppers: self.uppers.view(),
            lowers: self.lowers.view(),
            lower_starts: self.lower_starts.slice_mut(),
            members: self.members.slice_mut(),
            plan: self.plan.slice_mut(),
        }
    }

    /// Waits, and gives lower bounds from marking alone.
    pub fn marked(&self, stream: &Stream) -> Result<Counts> {
        let upper_nodes = self.uppers.set.len.get(stream, 0)?.max(self.columns.len.get(stream, 0)?);
        let lower_nodes = self.lowers.set.len.get(stream, 0)?.max(upper_nodes);
        Ok(Counts { voxels: lower_nodes, leaves: lower_nodes, lower_nodes, upper_nodes })
    }
}

pub(crate) struct Workspace {
    pub nodes: NodeScratch,
    leaves: Buffer<Leaf>,
    masks: Buffer<LeafMask>,
    chunk_starts: Buffer<[u32; 1]>,
    /// For a recount's rounds. It is apart from the memory that those borrow, since they run after any plan.
    pub barrier: Buffer<Barrier>,
    /// Made by the first rebuild that keeps values.
    pub stash: Option<Stash>,
}

impl Workspace {
    pub fn new(stream: &Stream, nodes: NodeScratch, leaves: u32, is_sparse: bool) -> Result<Self> {
        let (len, chunks) = (leaves as usize, leaves.div_ceil(CHUNK) as usize);
        let (leaves, masks, chunk_starts, barrier) = Arena::zeroed(stream, |arena| {
            Ok((
                arena.take(len)?,
                arena.take(if is_sparse { len } else { 0 })?,
                arena.take(chunks)?,
                arena.take(1)?,
            ))
        })?;
        Ok(Self { nodes, leaves, masks, chunk_starts, barrier, stash: None })
    }

    pub fn leaves(&self) -> Leaves<'_> {
        Leaves {
            leaves: self.leaves.slice_mut(),
            masks: self.masks.slice_mut(),
            chunk_starts: self.chunk_starts.slice_mut(),
        }
    }

    /// The memory of the leaves for a recount, which uses it only after a plan whose nodes did not fit. That has
    /// left it all zero.
    pub fn as_tally(&self) -> (Tally<'_>, SliceMut<'_, Progress>) {
        let (slots, mut rest) = (1 << self.masks.len().ilog2(), self.leaves.slice_mut().cast::<u8>());
        let mut take = |bytes: usize| {
            let taken = rest.range(0..bytes);
            rest = rest.range(bytes..rest.len());
            taken
        };
        let progress = take(size_of::<Progress>()).cast();
        let set = ListedKeySet {
            table: KeySet::over(take(8 * slots).cast()),
            used: take(4 * slots).cast(),
            len: take(4).cast(),
        };
        (Tally { set, masks: self.masks.slice_mut() }, progress)
    }
}

/// What a rebuild that keeps values takes from the old grid before it writes the new one.
pub(crate) struct Stash {
    pub values: Buffer<Quad>,
    /// See [`KeepSigns`]. Empty unless a member is a level set.
    pub inside: Buffer<u32>,
}

/// The words that have a bit for each slot of so many lower and upper nodes.
pub(crate) fn sign_words(nodes: Counts) -> usize {
    nodes.lower_nodes as usize * LOWER_WORDS as usize + nodes.upper_nodes as usize * UPPER_WORDS as usize
}
