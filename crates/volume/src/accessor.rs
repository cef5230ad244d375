//! The descent of a tree, which remembers its last lower node, and reads the eight corners of a cell together.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::offset_of;

use broadleaf_device::math::{by_axis, by_eight, last_where};
use broadleaf_device::{Element, Slice, SliceMut, field};

use crate::batch_view::Span;
use crate::coord::{Coord, LEAF, LOWER, Level, UPPER, for_each_leaf_of_cell, root_key, root_order};
use crate::directory::{Directory, NO_INDEX};
use crate::layout::*;
use crate::mask::unpack_prefix;
use crate::view::{Found, IndexedWord};
use crate::{BatchView, Cube, Value, ValueView, VolumeView};

/// Where a descent has got to: a node, or the constant value that stands in its place.
///
/// A node's end is checked once, when the descent reaches it, and the reads inside it are not.
#[derive(Clone, Copy)]
struct Stop<'a> {
    /// From there to the end of the buffer. It starts at a multiple of 8 if it is a node, and holds all of that.
    bytes: SliceMut<'a, u8>,
    is_node: bool,
    /// Whether a constant is an active tile.
    is_active: bool,
}

impl<'a> Stop<'a> {
    /// The node of this size at an offset from this one.
    #[inline(always)]
    fn node_at(&self, offset: u64, size: usize) -> Self {
        // Nodes are aligned, and far nearer than this. The mask keeps a damaged offset from wrapping round the check.
        let offset = offset as usize & ((1 << 44) - 32);
        Self { bytes: self.bytes.tail(offset, size), is_node: true, is_active: false }
    }

    #[inline(always)]
    fn constant_at(&self, offset: u32, is_active: bool) -> Self {
        Self { bytes: self.bytes.tail(offset as usize, 0), is_node: false, is_active }
    }

    /// # Safety
    ///
    /// This is a node, and the `T` lies inside it, at a multiple of its alignment, which is at most 8.
    #[inline(always)]
    unsafe fn read<T: Element>(&self, offset: u32) -> T {
        // SAFETY: the caller's promise, and what is said of `bytes`.
        unsafe { self.bytes.at_byte_unchecked(offset as usize).load() }
    }

    /// Goes down from an upper or a lower node with this layout, or stays at a constant.
    #[inline(always)]
    fn child(&self, internal: &Internal, level: Level, child_size: u32, coord: Coord) -> Self {
        if !self.is_node {
            return *self;
        }
        let slot = level.slot(coord);
        // SAFETY: these are the node's masks.
        let bit = |mask: u32| unsafe { self.read::<u32>(mask + slot / 32 * 4) } >> (slot % 32) & 1 != 0;
        let entry = internal.slot(slot) as u32;
        // SAFETY: it is in the node's table. It is read before it is known to be a child, so that the two waits overlap.
        let child = unsafe { self.read(entry) };
        match bit(internal.child_mask) {
            true => self.node_at(child, child_size as usize),
            false => self.constant_at(entry, bit(VALUE_MASK as u32)),
        }
    }
}

/// What lies at the place of one lower node.
#[derive(Clone, Copy)]
struct Region<'a> {
    /// A multiple of the node's side, unless no region is known.
    origin: Coord,
    stop: Stop<'a>,
    /// The index of the member's first voxel.
    first: u32,
}

/// A volume or a batch, for one thread's run of queries. One that falls in the same lower node of 128³ voxels as the last
/// skips two of the tree's three levels, and with a [directory](crate::Volume::view_for) it skips all.
///
/// A batch's accessor reads member 0 until another is [selected](Self::select). Its indices and offsets run over the whole batch.
pub struct Accessor<'a> {
    grid: SliceMut<'a, u8>,
    /// Empty for a volume.
    spans: SliceMut<'a, Span>,
    directory: Directory<'a>,
    layout: NodeLayout,
    root_is_sorted: bool,
    member: Cell<u32>,
    last: Cell<Region<'a>>,
}

impl<'a> VolumeView<'a> {
    /// An accessor, which a thread keeps for as many queries as it can.
    #[inline(always)]
    pub fn accessor(&self) -> Accessor<'a> {
        Accessor::new(self.grid, SliceMut::empty(), self.directory, self.layout, self.root_is_sorted)
    }
}

impl<'a> BatchView<'a> {
    /// An accessor, which a thread keeps for as many queries as it can.
    #[inline(always)]
    pub fn accessor(&self) -> Accessor<'a> {
        Accessor::new(self.grid, self.spans, self.directory, self.layout, self.root_is_sorted)
    }
}

impl<'a> Accessor<'a> {
    #[inline(always)]
    fn new(
        grid: SliceMut<'a, u8>,
        spans: SliceMut<'a, Span>,
        directory: Slice<'a, u32>,
        layout: NodeLayout,
        root_is_sorted: bool,
    ) -> Self {
        let last =
            Region { origin: [1; 3], stop: Stop { bytes: grid, is_node: false, is_active: false }, first: 0 };
        Self {
            grid,
            spans,
            directory: Directory::new(directory),
            layout,
            root_is_sorted,
            member: Cell::new(0),
            last: Cell::new(last),
        }
    }

    /// Turns to a member of a batch.
    #[inline(always)]
    pub fn select(&self, member: u32) -> &Self {
        if self.member.replace(member) != member {
            let last = self.last.get();
            self.last.set(Region { origin: [1, last.origin[1], last.origin[2]], ..last });
        }
        self
    }

    /// The member's grid, as a node that holds its headers, and the index of its first voxel.
    #[inline(always)]
    fn start(&self) -> (Stop<'a>, u32) {
        let (mut start, mut first) = (0, 0);
        if !self.spans.is_empty() {
            let span = self.spans.at(self.member.get());
            (start, first) = (field!(span, start).load(), field!(field!(span, first), voxels).load());
        }
        // This checks the buffer's alignment.
        _ = self.grid.at_byte::<u64>(0);
        (
            Stop { bytes: self.grid, is_node: true, is_active: false }.node_at(start, self.layout.tile(0)),
            first,
        )
    }

    /// The upper node that holds a voxel, or else what stands in its place.
    #[inline(always)]
    fn upper_node(&self, grid: Stop<'a>, coord: Coord) -> Stop<'a> {
        let (layout, key) = (&self.layout, root_key(coord));
        // SAFETY: it is in the root's header.
        let tiles = unsafe { grid.read::<u32>((ROOT + ROOT_TILE_COUNT) as u32) }.min(MOST_ROOT_TILES);
        let root = grid.node_at(ROOT as u64, layout.tile(tiles) - ROOT);
        let start = |tile: u32| layout.root_size + tile * layout.tile_size;
        // SAFETY: it is only asked of those tiles.
        let key_of = |tile: u32| unsafe { root.read::<u64>(start(tile)) };
        let mut tile = 0;
        if self.root_is_sorted {
            tile = last_where(tiles, |tile| root_order(key_of(tile)) <= root_order(key));
        } else {
            while tile < tiles && key_of(tile) != key {
                tile += 1;
            }
        }
        if tile >= tiles || key_of(tile) != key {
            return root.constant_at(layout.background, false);
        }
        // SAFETY: these are that tile's fields.
        unsafe {
            match root.read(start(tile) + TILE_CHILD as u32) {
                0 => root.constant_at(
                    start(tile) + layout.tile_value,
                    root.read::<u32>(start(tile) + TILE_ACTIVE as u32) != 0,
                ),
                upper => root.node_at(upper, layout.upper.size as usize),
            }
        }
    }

    /// The leaf that holds a voxel, or else what stands in its place.
    #[inline(always)]
    fn leaf(&self, coord: Coord) -> Stop<'a> {
        let (layout, origin, last) = (&self.layout, LOWER.origin(coord), self.last.get().origin);
        if (origin[0] ^ last[0]) | (origin[1] ^ last[1]) | (origin[2] ^ last[2]) != 0 {
            let (grid, first) = self.start();
            let stop = self.upper_node(grid, coord).child(&layout.upper, UPPER, layout.lower.size, coord);
            self.last.set(Region { origin, stop, first });
        }
        self.last.get().stop.child(&layout.lower, LOWER, layout.leaf_size, coord)
    }

    #[inline(always)]
    fn offset_of(&self, stop: &Stop<'_>) -> usize {
        self.grid.len() - stop.bytes.len()
    }

    #[inline(always)]
    pub(crate) fn descend(&self, coord: Coord) -> Found {
        let stop = self.leaf(coord);
        if stop.is_node {
            Found::Leaf(self.offset_of(&stop))
        } else {
            Found::Constant(self.offset_of(&stop), stop.is_active)
        }
    }

    /// What reads plane `x`, modulo 8, of the leaf that the last descent reached.
    #[inline(always)]
    fn planes_of<'b>(&'b self, leaf: &'b Stop<'a>) -> impl Fn(u32) -> IndexedWord + use<'a, 'b> {
        // SAFETY: every leaf starts with a head.
        let word = |offset: usize| unsafe { leaf.read::<u64>(offset as u32) };
        let first = self.last.get().first.wrapping_add(if self.layout.is_index {
            (word(offset_of!(LeafHead, first_index)) as u32).wrapping_sub(1)
        } else {
            let (grid, _) = self.start();
            let leaves = self.offset_of(&grid) + TREE + grid.bytes.at_byte::<u64>(TREE).load() as usize;
            // In units of the nodes' alignment the division needs only 32 bits.
            (self.offset_of(leaf).wrapping_sub(leaves) / 32) as u32 / (self.layout.leaf_size / 32).max(1)
                * LEAF_VOXELS
        });
        let prefix = if self.layout.is_sparse { word(offset_of!(LeafHead, prefix)) } else { 0 };
        #[inline(always)]
        move |x: u32| match self.layout.is_sparse {
            true => IndexedWord {
                bits: word(LEAF_MASK + x as usize % 8 * 8),
                first: first + unpack_prefix(prefix, x % 8),
            },
            false => IndexedWord { bits: u64::MAX, first: first + x % 8 * 64 },
        }
    }

    /// See [`VolumeView::index_of`].
    #[inline(always)]
    pub fn index_of(&self, coord: Coord) -> Option<u32> {
        if let Some(cell) = self.directory.cell(coord).filter(|_| self.layout.is_index) {
            // SAFETY: it is an index grid.
            return Some(unsafe { cell.index(0) }).filter(|&index| index != NO_INDEX);
        }
        let leaf = self.leaf(coord);
        if leaf.is_node {
            self.planes_of(&leaf)(coord[0] as u32).index_of(LEAF.slot(coord) % 64)
        } else {
            None
        }
    }

    /// The voxels of a voxel's leaf that have its x, as bits `8 y + z`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn plane(&self, coord: Coord) -> IndexedWord {
        let leaf = self.leaf(coord);
        if leaf.is_node { self.planes_of(&leaf)(coord[0] as u32) } else { IndexedWord::default() }
    }

    /// The offset of a voxel's value in a valued grid, and whether that is in a leaf.
    #[inline(always)]
    pub fn value_offset(&self, coord: Coord) -> (usize, bool) {
        if let Some(cell) = self.directory.cell(coord) {
            let (offset, in_leaf) = cell.offset(0, self.layout.value_size);
            return (offset as usize, in_leaf);
        }
        let (offset, in_leaf, _) = self.value_state(coord);
        (offset, in_leaf)
    }

    /// The same, and whether a value that is not in a leaf is an active tile's.
    #[inline(always)]
    pub fn value_state(&self, coord: Coord) -> (usize, bool, bool) {
        let (layout, stop) = (&self.layout, self.leaf(coord));
        let within = if stop.is_node { layout.leaf_values + LEAF.slot(coord) * layout.value_size } else { 0 };
        (self.offset_of(&stop) + within as usize, stop.is_node, stop.is_active)
    }

    /// The leaf or the constant tile of a valued grid that holds a voxel.
    #[inline(always)]
    #[doc(hidden)]
    pub fn cube(&self, coord: Coord) -> Cube {
        let stop = self.leaf(coord);
        let side = if self.last.get().stop.is_node {
            LEAF.side()
        } else if self.upper_node(self.start().0, coord).is_node {
            LOWER.side()
        } else {
            UPPER.side()
        };
        let skipped = if stop.is_node { self.layout.leaf_values as usize } else { 0 };
        Cube {
            origin: by_axis(|axis| coord[axis] & -side),
            side,
            offset: self.offset_of(&stop) + skipped,
            is_leaf: stop.is_node,
        }
    }

    /// The indices of the eight voxels from `lowest`, or [`NO_INDEX`]. That at offset (x, y, z) is number `4 x + 2 y + z`.
    #[inline(always)]
    pub fn corner_indices(&self, lowest: Coord) -> [u32; 8] {
        if let Some(cell) = self.directory.cell(lowest).filter(|_| self.layout.is_index) {
            // SAFETY: it is an index grid.
            return by_eight(|corner| unsafe { cell.index(corner) });
        }
        let mut indices = [NO_INDEX; 8];
        for_each_leaf_of_cell(
            lowest,
            #[inline(always)]
            |voxel, corners, is_beyond| {
                let leaf = self.leaf(voxel);
                if !leaf.is_node {
                    return;
                }
                // Where the lowest corner would be in a plane. The others are 1, 8 and 9 bits on, if they are in this leaf.
                let within = |axis: usize| if is_beyond[axis] { -1 } else { lowest[axis] & 7 };
                let (start, planes) = (8 * within(1) + within(2), self.planes_of(&leaf));
                let (down, up) = (start.max(0), (-start).max(0));
                let plane = |x: u32| {
                    let IndexedWord { bits, first } = planes(x);
                    let near = ((bits >> down) as u32) << up;
                    let low = first + (bits << 1 << (63 - down)).count_ones();
                    let high = low + (near & 0xff).count_ones();
                    (near & 3 | near >> 6 & 12, [low, low + (near & 1), high, high + (near >> 8 & 1)])
                };
                let ((lower, [a, b, c, d]), (upper, [e, f, g, h])) =
                    (plane(lowest[0] as u32), plane((lowest[0] as u32).wrapping_add(1)));
                let (present, own) = (corners & (lower | upper << 4), [a, b, c, d, e, f, g, h]);
                indices =
                    by_eight(|corner| if present >> corner & 1 != 0 { own[corner] } else { indices[corner] });
            },
        );
        indices
    }

    /// The offsets of those voxels' values, and a bit for each that is in a leaf.
    #[inline(always)]
    pub fn corner_offsets(&self, lowest: Coord) -> ([usize; 8], u32) {
        if let Some(cell) = self.directory.cell(lowest) {
            return cell.offsets(self.layout.value_size);
        }
        let (layout, slots, mut offsets, mut in_leaves) = (&self.layout, corner_slots(lowest), [0; 8], 0);
        for_each_leaf_of_cell(
            lowest,
            #[inline(always)]
            |voxel, corners, _| {
                let stop = self.leaf(voxel);
                let (skipped, step) =
                    if stop.is_node { (layout.leaf_values, layout.value_size) } else { (0, 0) };
                let own = |corner: usize| self.offset_of(&stop) + (skipped + slots[corner] * step) as usize;
                offsets =
                    by_eight(|corner| if corners >> corner & 1 != 0 { own(corner) } else { offsets[corner] });
                in_leaves |= if stop.is_node { corners } else { 0 };
            },
        );
        (offsets, in_leaves)
    }

    /// An accessor that reads values of the grid's own type. A type of another size panics on the CPU and traps on a GPU.
    #[inline(always)]
    pub fn values<T: Value>(self) -> ValueAccessor<'a, T> {
        assert!(!self.layout.is_index && self.layout.value_size as usize == size_of::<T>());
        ValueAccessor { accessor: self, value: PhantomData }
    }
}

/// Each corner's place in its own leaf.
#[inline(always)]
fn corner_slots(lowest: Coord) -> [u32; 8] {
    by_eight(|corner| LEAF.slot(by_axis(|axis| lowest[axis].wrapping_add((corner >> (2 - axis) & 1) as i32))))
}

/// An [`Accessor`] of a valued volume.
pub struct ValueAccessor<'a, T> {
    accessor: Accessor<'a>,
    value: PhantomData<T>,
}

impl<'a, T: Value> ValueView<'a, T> {
    /// An accessor, which a thread keeps for as many queries as it can.
    #[inline(always)]
    pub fn accessor(&self) -> ValueAccessor<'a, T> {
        self.volume.accessor().values()
    }
}

impl<T: Value> ValueAccessor<'_, T> {
    /// See [`ValueView::lookup`].
    #[inline(always)]
    pub fn lookup(&self, coord: Coord) -> T {
        self.accessor.grid.at_byte(self.accessor.value_offset(coord).0).load()
    }

    /// The values of the eight voxels from `lowest`. That at offset (x, y, z) is number `4 x + 2 y + z`.
    #[inline(always)]
    pub fn corners(&self, lowest: Coord) -> [T; 8] {
        if let Some(cell) = self.accessor.directory.cell(lowest) {
            let grid = self.accessor.grid.tail(0, 0);
            // SAFETY: the descents that filled the directory found values of this size at those offsets.
            return by_eight(|corner| unsafe {
                grid.at_byte_unchecked(cell.offset(corner, size_of::<T>() as u32).0 as usize).load()
            });
        }
        let (accessor, slots, mut values) = (&self.accessor, corner_slots(lowest), [T::zeroed(); 8]);
        for_each_leaf_of_cell(
            lowest,
            #[inline(always)]
            |voxel, corners, _| {
                let (stop, is_here) = (accessor.leaf(voxel), |corner: usize| corners >> corner & 1 != 0);
                values = if stop.is_node {
                    let all =
                        Stop { bytes: stop.bytes.tail(accessor.layout.leaf_values as usize, 0), ..stop };
                    // SAFETY: the leaf has 512 values of this size there, from a multiple of 32.
                    let own = |slot: u32| unsafe { all.read(slot * size_of::<T>() as u32) };
                    by_eight(|corner| if is_here(corner) { own(slots[corner]) } else { values[corner] })
                } else {
                    let value = stop.bytes.at_byte(0).load();
                    by_eight(|corner| if is_here(corner) { value } else { values[corner] })
                };
            },
        );
        values
    }
}
