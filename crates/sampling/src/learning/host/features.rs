//! Rows of floats on a device.

use broadleaf_algorithms::require;
use broadleaf_device::math::Divisor;
use broadleaf_device::{Buffer, Element, SliceMut, Stream};
use broadleaf_volume::{Error, Grids, Result};
use half::{bf16, f16};

use crate::learning::rows::Rows;

/// A type of float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Format {
    Float16,
    BFloat16,
    Float32,
    Float64,
}

impl Format {
    /// The bytes of a number.
    pub fn size(self) -> usize {
        match self {
            Self::Float16 | Self::BFloat16 => 2,
            Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }

    /// The type in which such numbers are summed.
    pub fn of_sums(self) -> Self {
        if self == Self::Float64 { self } else { Self::Float32 }
    }
}

/// A float that features can be.
pub trait Number: Element {
    /// Its run-time name.
    const FORMAT: Format;
}

macro_rules! numbers {
    ($($type:ty: $format:ident),*) => {$(
        impl Number for $type {
            const FORMAT: Format = Format::$format;
        }
    )*};
}

numbers!(f16: Float16, bf16: BFloat16, f32: Float32, f64: Float64);

/// A buffer as rows of floats, one for each voxel, point or output channel. It shares the buffer's memory.
#[derive(Clone, Debug)]
pub struct Features {
    pub(super) bytes: Buffer<u8>,
    pub(super) format: Format,
    pub(super) rows: usize,
    pub(super) channels: usize,
}

impl Features {
    /// So that a block's run of rows can be counted in 32 bits.
    const MOST_CHANNELS: usize = 1 << 24;

    /// Rows of so many numbers.
    pub fn new<T: Number>(numbers: &Buffer<T>, channels: usize) -> Result<Self> {
        Self::of_bytes(numbers.cast()?, T::FORMAT, channels)
    }

    /// The same for a type that is known only at run time.
    #[doc(hidden)]
    pub fn of_bytes(bytes: Buffer<u8>, format: Format, channels: usize) -> Result<Self> {
        require!(
            (1..=Self::MOST_CHANNELS).contains(&channels),
            "a row must have from 1 to {} numbers, not {channels}",
            Self::MOST_CHANNELS
        );
        let (rows, size) = (bytes.len() / format.size() / channels, format.size());
        require!(
            rows * channels * size == bytes.len()
                && bytes.address().is_multiple_of(size)
                && rows <= i32::MAX as usize,
            "{} bytes are not aligned rows of {channels} numbers of {format:?}",
            bytes.len()
        );
        Ok(Self { bytes, format, rows, channels })
    }

    pub(super) fn view(&self) -> Rows<'_> {
        Rows {
            bytes: self.bytes.slice_mut(),
            fours: Divisor::new(self.channels.div_ceil(4) as u32),
            count: self.rows as u32,
            channels: self.channels as u32,
            is_narrow: self.format.size() == 2,
            is_bfloat: self.format == Format::BFloat16,
            has_whole_fours: self.channels.is_multiple_of(4)
                && self.bytes.address().is_multiple_of(4 * self.format.size()),
        }
    }

    /// A view of no rows.
    pub(super) fn none(&self) -> Rows<'_> {
        Rows { bytes: SliceMut::empty(), count: 0, ..self.view() }
    }

    /// The quads of a row, if it is made of whole ones.
    pub(super) fn quads(&self) -> Option<u32> {
        let bytes = self.channels * self.format.size();
        (bytes.is_multiple_of(16) && self.bytes.address().is_multiple_of(16)).then_some(bytes as u32 / 16)
    }

    pub(super) fn expect(&self, what: &str, format: Format, shape: [usize; 2]) -> Result<()> {
        require!(self.format == format, "the {what} must be {format:?}, not {:?}", self.format);
        let found = [self.rows, self.channels];
        require!(found == shape, "the {what} must have shape {shape:?}, not {found:?}");
        Ok(())
    }

    /// Checks that they have a row for each live voxel, or for each voxel of a rebuildable grid's capacity. A selection may not use
    /// the second form: its capacity is its batch's, so features of the whole batch would pass by mistake.
    pub(super) fn expect_voxels_of(&self, stream: &Stream, what: &str, grids: &Grids) -> Result<()> {
        grids.device().expect_same(&self.bytes.device())?;
        let (rows, room) = (self.rows, grids.capacity().voxels as usize);
        if rows == room && !grids.follows_a_batch() {
            return Ok(());
        }
        if stream.is_capturing()? {
            require!(
                !grids.follows_a_batch(),
                "a graph cannot hold layers on a view of a rebuildable batch; use the batch"
            );
            return Err(Error::Invalid(format!(
                "in a graph the {what} must have a row for each of the {room} voxels that there can be, not {rows} rows"
            )));
        }
        let live = grids.live(stream)?.voxels as usize;
        require!(
            rows == live,
            "{rows} rows in the {what} are too {}: there are {live} voxels",
            if rows < live { "few" } else { "many" }
        );
        Ok(())
    }

    /// Threads would read what others had already overwritten.
    pub(super) fn expect_apart<'a>(&self, inputs: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let span =
            |features: &Self| (features.bytes.address(), features.bytes.address() + features.bytes.len());
        let ((start, end), mut inputs) = (span(self), inputs.into_iter().map(span));
        require!(
            inputs.all(|(from, to)| from.max(start) >= to.min(end)),
            "the result must not share memory with what is read"
        );
        Ok(())
    }
}
