//! A dense table of the leaves in a volume's bounding box, which takes the place of the tree's descent.
//!
//! Its words are a [`Window`], then for an index grid each leaf's half planes, and then an entry for each place of a leaf.
//! A half plane is a [`Word`] of 32 voxels: which have an index, and the index of the first that does.
//! In a valued grid an entry is the byte offset of a constant, or one more than that of a leaf's values. In an index
//! grid it is the position of the leaf's half planes. Those at position 0 of them are empty, for places without a leaf.

use broadleaf_device::math::{Divisor, by_axis, by_eight};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut};
use bytemuck::{Pod, Zeroable};

use crate::VolumeView;
use crate::coord::{Coord, LEAF};
use crate::mask::Word;
use crate::view::Found;

/// What [`Accessor::corner_indices`](crate::Accessor::corner_indices) gives for a voxel that has no index.
pub const NO_INDEX: u32 = u32::MAX;

/// The box that has entries. All zeros is none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Window {
    /// The first voxel of a leaf.
    origin: Coord,
    first_entry: u32,
    /// Along each axis, its voxels less one, so that a cell which starts within this many lies inside it.
    reach: [u32; 3],
    padding: u32,
}

const HALF_PLANES: u32 = 16;
const FIRST_HALF_PLANE: u32 = (size_of::<Window>() / size_of::<Word>()) as u32;

/// The words before the entries, where `leaves` leaves have half planes.
pub(crate) const fn first_entry(leaves: u32) -> u32 {
    2 * (FIRST_HALF_PLANE + HALF_PLANES * (leaves + 1))
}

/// A directory as one thread reads it. Only [`FillDirectory`] writes the words, so what they point to is not checked again.
#[derive(Clone, Copy)]
pub(crate) struct Directory<'a> {
    words: Slice<'a, u32>,
    window: Window,
}

impl<'a> Directory<'a> {
    /// With no words it covers nothing.
    #[inline(always)]
    pub fn new(words: Slice<'a, u32>) -> Self {
        Self { words, window: if words.is_empty() { Window::zeroed() } else { words.cast().load(0u32) } }
    }

    /// The cell from a voxel, if the window holds it.
    #[inline(always)]
    pub fn cell(&self, lowest: Coord) -> Option<Cell<'a>> {
        let Window { origin, first_entry, reach, .. } = self.window;
        let [x, y, z] = by_axis(|axis| lowest[axis].wrapping_sub(origin[axis]) as u32);
        let (row, rows) = (reach[2] / 8 + 1, reach[1] / 8 + 1);
        ((x < reach[0]) & (y < reach[1]) & (z < reach[2])).then(|| Cell {
            words: self.words,
            entry: first_entry + (x / 8 * rows + y / 8) * row + z / 8,
            strides: [rows * row, row, 1],
            within: [x % 8, y % 8, z % 8],
        })
    }
}

/// Eight voxels in a window. That at offset (x, y, z) from the lowest is corner `4 x + 2 y + z`.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    words: Slice<'a, u32>,
    entry: u32,
    strides: [u32; 3],
    within: [u32; 3],
}

impl Cell<'_> {
    /// A corner's entry, and its place in its leaf.
    #[inline(always)]
    fn corner(&self, corner: usize) -> (u32, u32) {
        let moved = by_axis(|axis| self.within[axis] + (corner >> (2 - axis) & 1) as u32);
        let [x, y, z] = by_axis(|axis| moved[axis] / 8 * self.strides[axis]);
        // SAFETY: the window holds the cell, and the words have an entry for each place in the window.
        (unsafe { self.words.load_unchecked(self.entry + x + y + z) }, LEAF.slot(moved.map(u32::cast_signed)))
    }

    /// In a valued grid, the byte offset of a corner's value, and whether that is in a leaf.
    #[inline(always)]
    pub fn offset(&self, corner: usize, value_size: u32) -> (u32, bool) {
        let (entry, slot) = self.corner(corner);
        (entry.wrapping_add((entry & 1).wrapping_mul((slot * value_size).wrapping_sub(1))), entry & 1 != 0)
    }

    /// A corner's index or [`NO_INDEX`].
    ///
    /// # Safety
    ///
    /// The grid is an index grid.
    #[inline(always)]
    pub unsafe fn index(&self, corner: usize) -> u32 {
        let (entry, slot) = self.corner(corner);
        // SAFETY: an entry of such a grid is the position of 16 half planes.
        let Word { bits, before } = unsafe { self.words.cast().load_unchecked(entry + slot / 32) };
        let up_to_own = bits << (31 - slot % 32);
        if up_to_own >> 31 != 0 { (before + up_to_own.count_ones()).wrapping_sub(1) } else { NO_INDEX }
    }

    /// [`offset`](Self::offset) of each corner, with a bit for each that is in a leaf.
    #[inline(always)]
    pub fn offsets(&self, value_size: u32) -> ([usize; 8], u32) {
        let found = by_eight(|corner| self.offset(corner, value_size));
        let [a, b, c, d, e, f, g, h] = by_eight(|corner| u32::from(found[corner].1) << corner);
        (by_eight(|corner| found[corner].0 as usize), a | b | c | d | e | f | g | h)
    }
}

/// Writes a volume's directory. Its window is empty if the bounding box has more places than the words have room for.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillDirectory<'a> {
    /// It must have fewer than 2^32 bytes, since entries hold 32-bit offsets.
    pub volume: VolumeView<'a>,
    pub words: SliceMut<'a, u32>,
    /// How many leaves' half planes `words` has room for.
    pub leaves: u32,
}

impl FillDirectory<'_> {
    #[inline(always)]
    fn window(&self) -> Window {
        let Some(bounds) = self.volume.bounding_box() else { return Window::zeroed() };
        // Cells at the box's sides reach two voxels beyond it.
        let origin = LEAF.origin(bounds.min.map(|c| c.saturating_sub(1)));
        let reach = by_axis(|axis| (bounds.max[axis].saturating_add(1) | 7).abs_diff(origin[axis]));
        let ([x, y, z], first_entry) = (reach.map(|c| u64::from(c / 8 + 1)), first_entry(self.leaves));
        let fits = (x * y).min(1 << 32) * z + u64::from(first_entry) <= self.words.len() as u64;
        Window { origin, first_entry, reach: if fits { reach } else { [0; 3] }, padding: 0 }
    }
}

impl BlockKernel for FillDirectory<'_> {
    type Shared = ();
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { volume, words, .. }, window) = (self, self.window());
        if block.index() == 0 {
            block.once(|| words.cast().store(0u32, window));
        }
        if window.reach[0] == 0 {
            return;
        }
        let leaves = volume.counts().leaves.min(self.leaves);
        block.share(
            if volume.layout.is_index { HALF_PLANES * (leaves + 1) } else { 0 },
            #[inline(always)]
            |at| {
                let leaf = (at / HALF_PLANES).checked_sub(1);
                let (bits, first) = leaf.map_or((0, 0), |leaf| volume.leaf_plane(leaf, at / 2));
                let half = match at % 2 {
                    0 => Word { bits: bits as u32, before: first },
                    _ => Word { bits: (bits >> 32) as u32, before: first + (bits as u32).count_ones() },
                };
                words.cast().store(FIRST_HALF_PLANE + at, half);
            },
        );
        let (shape, accessor) = (window.reach.map(|c| c / 8 + 1), volume.accessor());
        let (rows, row) = (Divisor::new(shape[1]), Divisor::new(shape[2]));
        block.share(
            shape[0] * shape[1] * shape[2],
            #[inline(always)]
            |place| {
                let (line, z) = row.split(place);
                let (x, y) = rows.split(line);
                let voxel = by_axis(|axis| window.origin[axis].wrapping_add_unsigned(8 * [x, y, z][axis]));
                let entry = match accessor.descend(voxel) {
                    Found::Leaf(leaf) if volume.layout.is_index => {
                        FIRST_HALF_PLANE + HALF_PLANES * (volume.leaf_number(leaf) + 1).min(leaves)
                    }
                    _ if volume.layout.is_index => FIRST_HALF_PLANE,
                    Found::Leaf(leaf) => leaf as u32 + volume.layout.leaf_values + 1,
                    Found::Constant(value, _) => value as u32,
                };
                words.store(window.first_entry + place, entry);
            },
        );
    }
}
