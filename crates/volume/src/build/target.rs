//! The buffer that a build writes to.

use broadleaf_device::{KernelArg, SliceMut};
use bytemuck::{Pod, Zeroable};

use super::Nodes;
use crate::Counts;
use crate::batch_view::Span;
use crate::layout::{GridHeader, Levels, NodeLayout};

pub(crate) type Quad = broadleaf_device::Quad<u32>;

/// What no build changes about a member.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Template {
    pub header: GridHeader,
    /// The background, padded with zeros.
    pub background: [u64; 4],
    /// The background repeated: every value size divides these 96 bytes.
    pub pattern: [Quad; 6],
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Target<'a> {
    pub grid: SliceMut<'a, u8>,
    pub spans: SliceMut<'a, Span>,
    pub templates: SliceMut<'a, Template>,
    pub layout: NodeLayout,
    pub capacity: Counts,
    /// Members lie end to end with no gaps, so nodes move and are written whole. Otherwise there is one
    /// member, whose levels stay where its capacity puts them.
    pub is_packed: bool,
    /// Whether the buffer is all zeros, which are the background too.
    pub is_cleared: bool,
}

/// Where one member goes.
pub(crate) struct Placement {
    /// Its offset in the buffer.
    pub start: usize,
    pub levels: Levels,
    /// The counts of the members before it.
    pub first: Counts,
    pub counts: Counts,
}

impl Target<'_> {
    #[inline(always)]
    pub fn place(&self, nodes: &Nodes<'_>, member: u32) -> Placement {
        let first_of = |member: u32| broadleaf_device::field!(nodes.members.at(member), first).load();
        let first = first_of(member);
        let counts = first_of(member + 1).zip(first, |_, next, own| next - own);
        let with_room = |nodes: Counts| Levels::with_room(&self.layout, nodes.upper_nodes, nodes);
        // The size of a grid is linear in its counts, so the members before need no sum of their own.
        let headers = self.layout.tile(0);
        let start = with_room(first).end - headers + member as usize * headers;
        Placement {
            start,
            levels: with_room(if self.is_packed { counts } else { self.capacity }),
            first,
            counts,
        }
    }
}

impl Placement {
    #[inline(always)]
    pub fn upper(&self, layout: &NodeLayout, rank: u32) -> usize {
        self.start
            + self.levels.uppers
            + (rank - self.first.upper_nodes) as usize * layout.upper.size as usize
    }

    #[inline(always)]
    pub fn lower(&self, layout: &NodeLayout, rank: u32) -> usize {
        self.start
            + self.levels.lowers
            + (rank - self.first.lower_nodes) as usize * layout.lower.size as usize
    }

    #[inline(always)]
    pub fn leaf(&self, layout: &NodeLayout, rank: u32) -> usize {
        self.start + self.levels.leaves + (rank - self.first.leaves) as usize * layout.leaf_size as usize
    }
}
