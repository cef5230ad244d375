//! Reaching a voxel's numbers in the same way whether they are in the grid or in channels.
//!
//! Numbers that are only moved travel as the low bits of a `u64`, so one kernel serves every type.

use broadleaf_device::math::Real;
use broadleaf_device::{KernelArg, ScalarType, SliceMut, Table};
use broadleaf_volume::{BatchView, Coord, Precision, VolumeView};

use crate::Stencil;
use crate::stencil::each_corner;

/// A byte offset in a member's grid, a row of channels, or [`MISSING`].
pub(crate) type Slot = usize;
pub(crate) const MISSING: Slot = usize::MAX;

/// What one voxel has.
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
            _ => match self.size {
                4 => column.row::<u32, 1>(row)[0].into(),
                8 => column.row::<u64, 1>(row)[0],
                2 => column.row::<u16, 1>(row)[0].into(),
                _ => column.row::<u8, 1>(row)[0].into(),
            },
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

/// One member of a batch, with the index of its first voxel.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub number: u32,
    pub volume: VolumeView<'a>,
    pub first: u32,
}

impl<'a> Member<'a> {
    #[inline(always)]
    pub fn of(grids: &BatchView<'a>, number: u32) -> Self {
        Self { number, volume: grids.member(number), first: grids.first(number).voxels }
    }

    #[inline(always)]
    pub fn index_of(&self, voxel: Coord) -> Option<u32> {
        Some(self.first + self.volume.index_of(voxel)?)
    }

    /// The host has checked `rows`, but a rebuild on another stream could outgrow them.
    #[inline(always)]
    fn row_of(&self, voxel: Coord, rows: u32) -> Slot {
        match self.index_of(voxel) {
            Some(index) if index < rows => index as Slot,
            _ => MISSING,
        }
    }
}

/// A [`Field`](crate::Field) as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Reader<'a> {
    pub grids: BatchView<'a>,
    /// Absent where the values are in the grids.
    pub rows: Table<'a>,
    pub format: Format,
    /// The bits of each component. Zero for channels.
    pub background: [u64; 4],
}

impl Reader<'_> {
    #[inline(always)]
    fn slot(&self, member: &Member<'_>, voxel: Coord) -> Slot {
        if self.rows.is_absent() {
            member.volume.value_offset(voxel).0
        } else {
            member.row_of(voxel, self.rows.rows())
        }
    }

    /// As `slot`, but the background counts as missing, and so do inactive tiles that equal it. The others are a
    /// level set's inside.
    #[inline(always)]
    pub fn own_slot(&self, member: &Member<'_>, voxel: Coord) -> Slot {
        if !self.rows.is_absent() {
            return member.row_of(voxel, self.rows.rows());
        }
        let (offset, in_leaf) = member.volume.value_offset(voxel);
        let differs = |channel| self.bits(member, offset, channel) != self.background(channel);
        if in_leaf || (0..self.format.channels).any(differs) || member.volume.is_active(voxel) {
            offset
        } else {
            MISSING
        }
    }

    /// Gives `visit` each channel's numbers at the corners. `R` must be their type.
    ///
    /// Each kind of field has its own loop, so that a GPU does not keep the addresses of both in registers.
    #[inline(always)]
    pub fn for_each_channel<R: Precision>(
        &self,
        member: &Member<'_>,
        stencil: &Stencil<R>,
        visit: impl Fn(u32, [R; 8]),
    ) {
        if self.rows.is_absent() {
            let offsets = self.corner_offsets(member, stencil);
            for channel in 0..self.format.channels {
                let within = size_of::<R>() * channel as usize;
                visit(channel, each_corner!(corner => member.volume.read(offsets[corner] + within)));
            }
            return;
        }
        let rows = stencil.gather(
            #[inline(always)]
            |voxel| member.index_of(voxel).unwrap_or(u32::MAX),
        );
        for channel in 0..self.format.channels {
            let column = self.rows.column(channel);
            let numbers = each_corner!(corner => match rows[corner] {
                row if row < column.rows() => column.row::<R, 1>(row)[0],
                _ => R::from(0.0),
            });
            visit(channel, numbers);
        }
    }

    #[inline(always)]
    fn corner_offsets<R: Precision>(&self, member: &Member<'_>, stencil: &Stencil<R>) -> [usize; 8] {
        let [x, y, z] = stencil.lowest;
        if (x & 7 == 7) | (y & 7 == 7) | (z & 7 == 7) {
            return stencil.gather(
                #[inline(always)]
                |voxel| member.volume.value_offset(voxel).0,
            );
        }
        // Two stencils in three lie within one leaf, and need only one descent.
        let (offset, in_leaf) = member.volume.value_offset(stencil.lowest);
        let step = if in_leaf { self.format.offset(1, 0) } else { 0 };
        each_corner!(corner => offset + step * (64 * (corner >> 2) + 8 * (corner >> 1 & 1) + (corner & 1)))
    }

    /// By masks, because an index would put the array in GPU local memory.
    #[inline(always)]
    pub fn background(&self, channel: u32) -> u64 {
        let only = |component: u32| u64::from(channel == component).wrapping_neg();
        let [a, b, c, d] = self.background;
        a & only(0) | b & only(1) | c & only(2) | d & only(3)
    }

    /// What a point without a voxel gets: NaN if it is not finite and the numbers are floats, and else the background.
    #[inline(always)]
    pub fn miss(&self, channel: u32, is_not_finite: bool) -> u64 {
        // With all bits set, a float of either size is NaN.
        if is_not_finite && self.format.scalar.is_float() { u64::MAX } else { self.background(channel) }
    }

    #[inline(always)]
    pub fn bits(&self, member: &Member<'_>, slot: Slot, channel: u32) -> u64 {
        if slot == MISSING {
            0
        } else if !self.rows.is_absent() {
            self.format.load(&self.rows, slot as u32, channel)
        } else if self.format.size == 4 {
            member.volume.read::<u32>(slot + 4 * channel as usize).into()
        } else {
            member.volume.read(slot + 8 * channel as usize)
        }
    }

    /// Copies a voxel's numbers to a row of `out`.
    #[inline(always)]
    pub fn copy_out(&self, member: &Member<'_>, voxel: Coord, out: &SliceMut<'_, u8>, row: u32) {
        let slot = self.slot(member, voxel);
        for channel in 0..self.format.channels {
            self.format.store(out, row as usize, channel, self.bits(member, slot, channel));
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
    #[inline(always)]
    pub fn slot(&self, member: &Member<'_>, voxel: Coord) -> Slot {
        if self.is_stored {
            member.volume.prepare_store(voxel).unwrap_or(MISSING)
        } else {
            member.row_of(voxel, self.rows)
        }
    }

    /// Sets every number of a voxel whose index is known.
    #[inline(always)]
    pub fn set(&self, member: &Member<'_>, voxel: Coord, index: u32, bits_of: impl Fn(u32) -> u64) {
        let slot = match self.is_stored {
            true => member.volume.prepare_store(voxel),
            false => (index < self.rows).then_some(index as Slot),
        };
        let Some(slot) = slot else { return };
        for channel in 0..self.format.channels {
            let bits = bits_of(channel);
            if !self.is_stored {
                self.format.store(&self.bytes, slot, channel, bits);
            } else if self.format.size == 4 {
                member.volume.place(slot + 4 * channel as usize).store(bits as u32);
            } else {
                member.volume.place(slot + 8 * channel as usize).store(bits);
            }
        }
    }

    /// Adds a share of each channel's value to a voxel. `R` must be the type of the numbers.
    #[inline(always)]
    pub fn add<R: Real>(&self, member: &Member<'_>, slot: Slot, weight: R, value_of: impl Fn(u32) -> R) {
        for channel in 0..self.format.channels {
            let term = weight * value_of(channel);
            macro_rules! add_as {
                ($type:ty) => {
                    match self.is_stored {
                        true => member.volume.place::<$type>(slot + size_of::<R>() * channel as usize),
                        false => self.bytes.at_byte::<$type>(self.format.offset(slot, channel)),
                    }
                    .accumulate(bytemuck::cast(term))
                };
            }
            if size_of::<R>() == size_of::<f32>() { add_as!(f32) } else { add_as!(f64) }
        }
    }
}
