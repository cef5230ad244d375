//! Querying the members of a batch from a kernel.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::last_where;
use broadleaf_device::{Block, BlockKernel, Element, KernelArg, Place, Quad, Slice, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::layout::{GridHeader, NodeLayout};
use crate::{Coord, Counts, Transform, VolumeView};

/// Where a member is. One more at the end holds the totals.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Span {
    /// The counts of the members before it.
    pub first: Counts,
    /// Its bytes in the buffer.
    pub start: u64,
    pub size: u64,
}

/// A [`VolumeBatch`](crate::VolumeBatch), or a volume as a batch of one, as a kernel sees it. It follows the
/// rebuilds before it in a graph. A member out of range panics on the CPU and traps on the GPU.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BatchView<'a> {
    pub(crate) grid: SliceMut<'a, u8>,
    pub(crate) spans: SliceMut<'a, Span>,
    /// Empty, or the words of a lone volume's directory.
    pub(crate) directory: Slice<'a, u32>,
    pub(crate) status: Reporter<'a>,
    pub(crate) layout: NodeLayout,
    pub(crate) root_is_sorted: bool,
}

impl<'a> BatchView<'a> {
    /// The number of members.
    #[inline(always)]
    pub fn member_count(&self) -> u32 {
        self.spans.len() as u32 - 1
    }

    /// One member. Its indices start at 0.
    #[inline(always)]
    pub fn member(&self, member: u32) -> VolumeView<'a> {
        let Self { directory, status, layout, root_is_sorted, .. } = *self;
        let start = field!(self.spans.range(0..self.spans.len() - 1).at(member), start).load() as usize;
        let grid = self.grid.range(start..self.grid.len());
        let transform = Transform::of(field!(grid.at_byte::<GridHeader>(0), map).load());
        VolumeView { grid, directory, status, transform, layout, root_is_sorted }
    }

    /// The place at a byte offset that its [`accessor`](Self::accessor) gave. Only values may be changed through it.
    #[inline(always)]
    pub fn place<T: Element>(&self, offset: usize) -> Place<'a, T> {
        self.grid.at_byte(offset)
    }

    #[inline(always)]
    pub(crate) fn read<T: Element>(&self, offset: usize) -> T {
        self.place(offset).load()
    }

    /// The status that the members share.
    #[inline(always)]
    pub fn status(&self) -> &Reporter<'a> {
        &self.status
    }

    /// The same grids with another status, for a call that must hear only of its own failures.
    #[doc(hidden)]
    pub fn reporting_to(self, status: Reporter<'a>) -> Self {
        Self { status, ..self }
    }

    /// Each index of a query calls it, and the first reports a stale graph, even one that rebuilds nothing.
    #[inline(always)]
    #[doc(hidden)]
    pub fn report_if_stale(&self, index: u32) {
        if index == 0 {
            self.status.check_stale();
        }
    }

    /// The counts of the members before `member`. With the number of members, the totals.
    #[inline(always)]
    pub fn first(&self, member: u32) -> Counts {
        field!(self.spans.at(member), first).load()
    }

    /// The member of a leaf that is numbered over the whole batch, and its number within that member.
    #[inline(always)]
    pub fn locate_leaf(&self, leaf: u32) -> (u32, u32) {
        let before = |member: u32| field!(field!(self.spans.at(member), first), leaves).load();
        let member = last_where(self.member_count(), |member| before(member) <= leaf);
        (member, leaf - before(member))
    }

    /// The index of a member's voxel over the whole batch, or `None` if it has none.
    #[inline(always)]
    pub fn index_of(&self, member: u32, coord: Coord) -> Option<u32> {
        Some(self.member(member).index_of(coord)? + self.first(member).voxels)
    }

    #[inline(always)]
    pub(crate) fn totals(&self) -> Counts {
        self.first(self.member_count())
    }
}

/// Works out the spans of a selection from those of the whole batch, which a rebuild may have changed.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SelectSpans<'a> {
    pub all: Slice<'a, Span>,
    pub chosen: Slice<'a, u32>,
    pub spans: SliceMut<'a, Span>,
}

impl BlockKernel for SelectSpans<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        const WORDS: u32 = (size_of::<Span>() / 4) as u32;
        let (count, all, words) =
            (self.chosen.len() as u32, self.all.cast::<u32>(), self.spans.cast::<u32>());
        // Each word is stored once, with its final value: another thread's query may be reading the spans.
        block.for_each(count, |member| {
            let Span { start, size, .. } = self.all.load(self.chosen.load(member));
            field!(self.spans.at(member), start).store(start);
            field!(self.spans.at(member), size).store(size);
        });
        for level in 0..4 {
            let before = |member: u32| all.load(member * WORDS + level);
            let own = |member: u32| before(self.chosen.load(member) + 1) - before(self.chosen.load(member));
            block.scan(
                count + 1,
                |member| if member < count { own(member) } else { 0 },
                |member, sum| words.store(member * WORDS + level, sum),
            );
        }
    }
}

/// Copies members without gaps to their places in another batch. Its work items are the members' pieces.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CopyMembers<'a> {
    pub source: BatchView<'a>,
    pub target: BatchView<'a>,
    pub first_member: u32,
    pub pieces: u32,
}

impl BlockKernel for CopyMembers<'_> {
    type Shared = ();
    const GRAIN: u32 = 1;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (from, to) = (self.source.grid.cast::<Quad<u32>>(), self.target.grid.cast());
        for item in block.items(self.source.member_count() * self.pieces) {
            let (member, piece) = (item / self.pieces, u64::from(item % self.pieces));
            let (source, target) =
                (self.source.spans.load(member), self.target.spans.load(self.first_member + member));
            // The first piece has the whole header.
            let quads = source.size.min(target.size) / 16;
            let length = quads.div_ceil(self.pieces.into()).max(64);
            let first = (piece * length).min(quads);
            block.for_each(length.min(quads - first) as u32, |quad| {
                let at = first + u64::from(quad);
                to.store((target.start / 16 + at) as usize, from.load((source.start / 16 + at) as usize));
            });
            if piece == 0 {
                block.once(|| {
                    let header = self.target.grid.at_byte::<GridHeader>(target.start as usize);
                    field!(header, grid_index).store(self.first_member + member);
                    field!(header, grid_count).store(self.target.member_count());
                });
            }
        }
    }
}
