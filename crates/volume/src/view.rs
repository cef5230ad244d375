//! Querying a volume from a kernel.

use core::marker::PhantomData;
use core::mem::offset_of;

use broadleaf_algorithms::{Rejects, Reporter};
use broadleaf_device::{Element, KernelArg, Place, Slice, SliceMut, field};

use crate::coord::{BoundingBox, Coord, LEAF};
use crate::layout::*;
use crate::mask::unpack_prefix;
use crate::{Counts, Flags, Transform, Value};

/// A [`Volume`](crate::Volume) as a kernel sees it. It follows the rebuilds before it in a graph.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct VolumeView<'a> {
    pub(crate) grid: SliceMut<'a, u8>,
    /// Empty, or the words of its directory.
    pub(crate) directory: Slice<'a, u32>,
    pub(crate) status: Reporter<'a>,
    pub(crate) transform: Transform,
    pub(crate) layout: NodeLayout,
    /// Other writers may list root tiles in any order.
    pub(crate) root_is_sorted: bool,
}

/// Where a descent from the root ends. Offsets are from the start of the grid.
#[derive(Clone, Copy)]
pub(crate) enum Found {
    Leaf(usize),
    /// A constant tile or the background: the offset of its value, and whether it is active.
    Constant(usize, bool),
}

/// 64 voxels of a leaf: which have an index, and the index of the first that does.
#[derive(Clone, Copy, Default)]
#[doc(hidden)]
pub struct IndexedWord {
    pub bits: u64,
    pub first: u32,
}

impl IndexedWord {
    #[inline(always)]
    pub fn index_of(&self, bit: u32) -> Option<u32> {
        (self.bits >> bit & 1 != 0).then(|| self.first + (self.bits & ((1 << bit) - 1)).count_ones())
    }
}

impl<'a> VolumeView<'a> {
    /// What is stored at a byte offset in the grid.
    #[inline(always)]
    pub fn read<T: Element>(&self, offset: usize) -> T {
        self.place(offset).load()
    }

    /// The place at a byte offset in the grid. Only values may be changed through it.
    #[inline(always)]
    pub fn place<T: Element>(&self, offset: usize) -> Place<'a, T> {
        self.grid.at_byte(offset)
    }

    #[inline(always)]
    fn tree(&self) -> Place<'a, TreeHeader> {
        self.grid.at_byte(TREE)
    }

    /// The map between index space and world space.
    #[inline(always)]
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// The live counts.
    #[inline(always)]
    pub fn counts(&self) -> Counts {
        let [leaves, lower_nodes, upper_nodes] = field!(self.tree(), node_counts).load();
        let voxels = if self.layout.is_sparse {
            field!(self.tree(), active_voxels).load() as u32
        } else {
            leaves * LEAF_VOXELS
        };
        Counts { voxels, leaves, lower_nodes, upper_nodes }
    }

    /// The box of the active voxels, or `None` if there are none.
    #[inline(always)]
    pub fn bounding_box(&self) -> Option<BoundingBox> {
        Some(self.read::<BoundingBox>(ROOT)).filter(|bounds| !bounds.is_empty())
    }

    /// What went wrong in the last rebuild, so that a later stage can stand still after an overflow.
    ///
    /// In a stale graph it gives [`Flags::STALE`] and raises that sticky flag.
    #[inline(always)]
    pub fn flags(&self) -> Flags {
        self.status.flags()
    }

    /// The status, through which work that is built on the volume reports its own failures.
    #[inline(always)]
    pub fn status(&self) -> &Reporter<'a> {
        &self.status
    }

    /// The index of a voxel, or `None` if it has none.
    #[inline(always)]
    pub fn index_of(&self, coord: Coord) -> Option<u32> {
        self.accessor().index_of(coord)
    }

    /// Whether a voxel is active, on its own or as part of a constant tile.
    #[inline(always)]
    pub fn is_active(&self, coord: Coord) -> bool {
        let slot = LEAF.slot(coord);
        match self.descend(coord) {
            Found::Leaf(leaf) => {
                self.read::<u32>(leaf + LEAF_MASK + slot as usize / 32 * 4) >> (slot % 32) & 1 != 0
            }
            Found::Constant(_, active) => active,
        }
    }

    /// The number of the leaf that holds a voxel, or `None` if there is no such leaf.
    #[inline(always)]
    pub fn leaf_of(&self, coord: Coord) -> Option<u32> {
        let Found::Leaf(leaf) = self.descend(coord) else { return None };
        Some(self.leaf_number(leaf))
    }

    #[inline(always)]
    pub(crate) fn leaf_number(&self, leaf: usize) -> u32 {
        // In units of the nodes' alignment the division needs only 32 bits.
        ((leaf - self.leaf_offset(0)) / 32) as u32 / (self.layout.leaf_size / 32)
    }

    /// The first voxel of a leaf, or `None` if there are not that many leaves.
    #[inline(always)]
    pub fn leaf_origin(&self, leaf: u32) -> Option<Coord> {
        (leaf < self.counts().leaves).then(|| LEAF.origin(self.read(self.leaf_offset(leaf))))
    }

    /// Which of the 64 voxels at `x` of a live leaf have an index, as bit `8 y + z`, and the index of the
    /// first that does.
    #[inline(always)]
    pub fn leaf_plane(&self, leaf: u32, x: u32) -> (u64, u32) {
        let IndexedWord { bits, first } = self.indexed_word(self.leaf_offset(leaf), x % 8);
        (bits, first)
    }

    #[inline(always)]
    pub(crate) fn leaf_offset(&self, leaf: u32) -> usize {
        TREE + field!(self.tree(), offsets).at(0u32).load() as usize
            + leaf as usize * self.layout.leaf_size as usize
    }

    #[inline(always)]
    pub(crate) fn indexed_word(&self, leaf: usize, word: u32) -> IndexedWord {
        let first = if self.layout.is_index {
            (self.read::<u64>(leaf + offset_of!(LeafHead, first_index)) as u32).wrapping_sub(1)
        } else {
            self.leaf_number(leaf) * LEAF_VOXELS
        };
        if !self.layout.is_sparse {
            return IndexedWord { bits: u64::MAX, first: first + 64 * word };
        }
        let before = unpack_prefix(self.read(leaf + offset_of!(LeafHead, prefix)), word);
        IndexedWord { bits: self.read(leaf + LEAF_MASK + 8 * word as usize), first: first + before }
    }

    /// The offset of a voxel's value in a valued grid, and whether the voxel has one of its own.
    #[inline(always)]
    pub fn value_offset(&self, coord: Coord) -> (usize, bool) {
        self.accessor().value_offset(coord)
    }

    /// The offset at which to store the value of the voxel with a live index. It [drops the statistics](Self::drop_statistics).
    #[inline(always)]
    #[doc(hidden)]
    pub fn prepare_store_at(&self, index: u32) -> usize {
        self.drop_statistics();
        self.leaf_offset(index / LEAF_VOXELS)
            + (self.layout.leaf_values + index % LEAF_VOXELS * self.layout.value_size) as usize
    }

    /// Call it before changing a value at an offset that was found otherwise: a loaded grid's statistics stop being true.
    #[inline(always)]
    #[doc(hidden)]
    pub fn drop_statistics(&self) {
        let flags = field!(self.grid.at_byte::<GridHeader>(0), flags);
        if flags.load() & HAS_STATISTICS != 0 {
            flags.fetch_and(!HAS_STATISTICS);
        }
    }

    #[inline(always)]
    pub(crate) fn descend(&self, coord: Coord) -> Found {
        self.accessor().descend(coord)
    }
}

/// A valued volume as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ValueView<'a, T> {
    pub(crate) volume: VolumeView<'a>,
    pub(crate) value: PhantomData<T>,
}

impl<'a, T: Value> ValueView<'a, T> {
    /// The queries that do not depend on the type of value.
    #[inline(always)]
    pub fn volume(&self) -> &VolumeView<'a> {
        &self.volume
    }

    /// A voxel's value. Outside the leaves it is that of a constant tile, or the background.
    #[inline(always)]
    pub fn lookup(&self, coord: Coord) -> T {
        self.volume.read(self.volume.value_offset(coord).0)
    }

    /// The place of a voxel's value, to store to or add to, or `None` if no leaf holds the voxel.
    #[inline(always)]
    pub fn place(&self, coord: Coord) -> Option<Place<'a, T>> {
        let (offset, true) = self.volume.value_offset(coord) else { return None };
        self.volume.drop_statistics();
        Some(self.volume.place(offset))
    }

    /// Stores a voxel's value. If no leaf holds the voxel, it raises the sticky
    /// [`Flags::INVALID_INPUT`], which fails the next call that waits, and returns false.
    #[inline(always)]
    pub fn store(&self, coord: Coord, value: T) -> bool {
        let place = self.place(coord);
        match place {
            Some(place) => place.store(value),
            None => self.volume.status.lose(Rejects::UNNAMED),
        }
        place.is_some()
    }
}
