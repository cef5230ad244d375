//! Reaching a voxel's numbers in the same way whether they are in the grid or in channels.
//!
//! Numbers that are only moved travel as the low bits of a `u64`, so one kernel serves every type.

use broadleaf_device::math::Real;
use broadleaf_device::{Element, KernelArg, Place, Quad, ScalarType, Slice, SliceMut, Table};
use broadleaf_volume::{Accessor, BatchView, Coord, Precision};

/// The threads of a block, in the kernels that [share rows](broadleaf_device::Block::share_rows).
pub(crate) const THREADS: usize = 256;

/// Where a voxel's numbers are: a byte offset in the grids, a row of channels, or one of the two marks below.
pub(crate) type Slot = u64;
pub(crate) const MISSING: Slot = u64::MAX;
const NOT_FINITE: Slot = u64::MAX - 1;

/// The slot of a point without a voxel.
#[inline(always)]
pub(crate) fn no_slot(is_not_finite: bool) -> Slot {
    if is_not_finite { NOT_FINITE } else { MISSING }
}

/// The type in which numbers are summed: `f64` for values of that type, and else `f32`.
pub(crate) trait Sum: Precision {
    /// Adds atomically.
    fn accumulate(place: Place<'_, Self>, value: Self);
}

impl Sum for f32 {
    #[inline(always)]
    fn accumulate(place: Place<'_, Self>, value: Self) {
        place.accumulate(value);
    }
}

impl Sum for f64 {
    #[inline(always)]
    fn accumulate(place: Place<'_, Self>, value: Self) {
        place.accumulate(value);
    }
}

/// The type and number of one voxel's values.
#[derive(Clone, Copy, PartialEq, KernelArg)]
#[repr(C)]
pub(crate) struct Format {
    pub scalar: ScalarType,
    /// The bytes of one number.
    pub size: u32,
    pub channels: u32,
}

impl Format {
    /// The offset of a number in packed rows.
    #[inline(always)]
    pub fn offset(&self, row: usize, channel: u32) -> usize {
        (row * self.channels as usize + channel as usize) * self.size as usize
    }

    #[inline(always)]
    pub fn store(&self, bytes: &SliceMut<'_, u8>, row: usize, channel: u32, bits: u64) {
        let offset = self.offset(row, channel);
        match self.size {
            4 => bytes.at_byte(offset).store(bits as u32),
            8 => bytes.at_byte(offset).store(bits),
            2 => bytes.at_byte(offset).store(bits as u16),
            _ => bytes.at_byte(offset).store(bits as u8),
        }
    }

    /// A number of a table that has this type or, if this is a float, any type.
    #[inline(always)]
    pub fn load(&self, table: &Table<'_>, row: u32, channel: u32) -> u64 {
        let column = table.column(channel);
        match self.scalar {
            ScalarType::F32 => number::<f32>(&column, row).to_bits().into(),
            ScalarType::F64 => number::<f64>(&column, row).to_bits(),
            _ => self.load_unconverted(&column, row),
        }
    }

    #[inline(always)]
    fn load_unconverted(&self, column: &Table<'_>, row: u32) -> u64 {
        match self.size {
            4 => column.row::<u32, 1>(row)[0].into(),
            8 => column.row::<u64, 1>(row)[0],
            2 => column.row::<u16, 1>(row)[0].into(),
            _ => column.row::<u8, 1>(row)[0].into(),
        }
    }
}

#[inline(always)]
pub(crate) fn number<R: Real>(column: &Table<'_>, row: u32) -> R {
    if column.scalar() == R::TYPE {
        column.row::<R, 1>(row)[0]
    } else {
        R::from_f64(column.floats::<1>(row)[0])
    }
}

/// A [`Field`](crate::Field) as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Reader<'a> {
    pub grids: BatchView<'a>,
    /// Absent where the values are in the grids.
    pub rows: Table<'a>,
    /// Empty, or the same rows where they and their target can be moved in quads.
    pub quads: Slice<'a, Quad<u32>>,
    pub format: Format,
    /// The bits of each component. Zero for channels.
    pub background: [u64; 4],
}

impl Reader<'_> {
    #[inline(always)]
    pub fn slot(&self, volume: &Accessor<'_>, voxel: Coord) -> Slot {
        if self.rows.is_absent() {
            return volume.value_offset(voxel).0 as Slot;
        }
        // The host has checked the rows, but a rebuild on another stream could outgrow them.
        volume.index_of(voxel).filter(|&row| row < self.rows.rows()).map_or(MISSING, Slot::from)
    }

    /// As `slot`, but the background counts as missing, and so do inactive tiles that equal it. The others are a
    /// level set's inside.
    #[inline(always)]
    pub fn own_slot(&self, volume: &Accessor<'_>, voxel: Coord) -> Slot {
        if !self.rows.is_absent() {
            return self.slot(volume, voxel);
        }
        let (offset, in_leaf, is_active) = volume.value_state(voxel);
        let differs = |channel| self.bits(offset as Slot, channel) != self.background(channel);
        if in_leaf || is_active || (0..self.format.channels).any(differs) { offset as Slot } else { MISSING }
    }

    /// By masks, because an index would put the array in GPU local memory.
    #[inline(always)]
    fn background(&self, channel: u32) -> u64 {
        let only = |component: u32| u64::from(channel == component).wrapping_neg();
        let [a, b, c, d] = self.background;
        a & only(0) | b & only(1) | c & only(2) | d & only(3)
    }

    /// The pieces in which [`copy`](Self::copy) moves a voxel's numbers: channels, or quads.
    #[inline(always)]
    pub fn pieces(&self) -> u32 {
        if self.quads.is_empty() { self.format.channels } else { (self.format.offset(1, 0) / 16) as u32 }
    }

    /// Copies a piece of a voxel's numbers to one of the packed rows of `target`.
    #[inline(always)]
    pub fn copy(&self, slot: Slot, piece: u32, target: &SliceMut<'_, u8>, row: u32) {
        let at = |row: u32| row as usize * self.pieces() as usize + piece as usize;
        if !self.quads.is_empty() {
            let quad = if slot < NOT_FINITE {
                self.quads.load(at(slot as u32))
            } else {
                Quad([self.missed(slot, 0) as u32; 4])
            };
            target.cast().store(at(row), quad);
        } else if self.format.size == 4 {
            target.cast::<u32>().store(at(row), self.word(slot, piece));
        } else {
            self.format.store(target, row as usize, piece, self.bits(slot, piece));
        }
    }

    /// A point without a voxel gets NaN if it is not finite and the numbers are floats, and else the background.
    #[inline(always)]
    fn missed(&self, slot: Slot, channel: u32) -> u64 {
        // With all bits set, a float of either size is NaN.
        if slot == NOT_FINITE && self.format.scalar.is_float() { u64::MAX } else { self.background(channel) }
    }

    /// [`bits`](Self::bits) of a number of four bytes.
    #[inline(always)]
    pub fn word(&self, slot: Slot, channel: u32) -> u32 {
        match self.rows.is_absent() {
            _ if slot >= NOT_FINITE => self.missed(slot, channel) as u32,
            true => self.grids.place(slot as usize + 4 * channel as usize).load(),
            false => self.rows.column(channel).row::<u32, 1>(slot as u32)[0],
        }
    }

    #[inline(always)]
    pub fn bits(&self, slot: Slot, channel: u32) -> u64 {
        if slot >= NOT_FINITE {
            return self.missed(slot, channel);
        }
        if !self.rows.is_absent() {
            return self.format.load_unconverted(&self.rows.column(channel), slot as u32);
        }
        let offset = slot as usize + self.format.offset(0, channel);
        if self.format.size == 4 {
            self.grids.place::<u32>(offset).load().into()
        } else {
            self.grids.place(offset).load()
        }
    }
}

/// A [`FieldMut`](crate::FieldMut) as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Writer<'a> {
    pub grids: BatchView<'a>,
    pub bytes: SliceMut<'a, u8>,
    pub rows: u32,
    pub format: Format,
    pub is_stored: bool,
}

impl Writer<'_> {
    /// The live voxels that it can write.
    #[inline(always)]
    pub fn voxels(&self) -> u32 {
        let live = self.grids.first(self.grids.member_count()).voxels;
        if self.is_stored { live } else { live.min(self.rows) }
    }

    /// The place of one number of the voxel with this index, which is one of those. `T` has the size of the numbers.
    #[inline(always)]
    fn place<T: Element>(&self, member: u32, index: u32, channel: u32) -> Place<'_, T> {
        if !self.is_stored {
            return self.bytes.cast().at(index as usize * self.format.channels as usize + channel as usize);
        }
        let volume = self.grids.member(member);
        let offset = volume.prepare_store_at(index - self.grids.first(member).voxels);
        volume.place(offset + size_of::<T>() * channel as usize)
    }

    #[inline(always)]
    pub fn set(&self, member: u32, index: u32, channel: u32, bits: u64) {
        match self.format.size {
            4 => self.place(member, index, channel).store(bits as u32),
            8 => self.place(member, index, channel).store(bits),
            _ => self.format.store(&self.bytes, index as usize, channel, bits),
        }
    }
}
