//! Positions in the precision of their file.

use std::collections::TryReserveError;

use crate::scalar::{ByteOrder, Scalar};

/// Positions in the precision of their file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Positions {
    /// The file is binary, and has all three coordinates as 32-bit floats.
    F32(Vec<[f32; 3]>),
    /// The file has 64-bit floats, integers, mixed types, or text.
    F64(Vec<[f64; 3]>),
}

/// Where the coordinates of evenly spaced binary rows are.
pub(crate) struct Columns {
    pub scalars: [Scalar; 3],
    pub offsets: [usize; 3],
    pub stride: usize,
    pub order: ByteOrder,
}

impl Positions {
    /// How many there are.
    pub fn len(&self) -> usize {
        match self {
            Self::F32(rows) => rows.len(),
            Self::F64(rows) => rows.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same positions as `f64`, which loses nothing.
    pub fn into_f64(self) -> Vec<[f64; 3]> {
        match self {
            Self::F32(rows) => rows.into_iter().map(|row| row.map(f64::from)).collect(),
            Self::F64(rows) => rows,
        }
    }

    pub(crate) fn row_size(&self) -> usize {
        match self {
            Self::F32(_) => size_of::<[f32; 3]>(),
            Self::F64(_) => size_of::<[f64; 3]>(),
        }
    }

    #[inline]
    pub(crate) fn reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        match self {
            Self::F32(rows) => rows.try_reserve(more),
            Self::F64(rows) => rows.try_reserve(more),
        }
    }

    /// For room that is about to be filled. Page faults would otherwise take most of the time of a binary file.
    #[cfg(target_os = "linux")]
    pub(crate) fn ask_for_huge_pages(&mut self) {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, size) = match self {
            Self::F32(rows) => (rows.as_mut_ptr() as usize, rows.capacity() * self.row_size()),
            Self::F64(rows) => (rows.as_mut_ptr() as usize, rows.capacity() * self.row_size()),
        };
        let (first, end) = (start.next_multiple_of(HUGE_PAGE), (start + size) / HUGE_PAGE * HUGE_PAGE);
        // SAFETY: the range is empty or inside the vector's allocation, and advice changes no contents.
        unsafe { libc::madvise(first as _, end.saturating_sub(first), libc::MADV_HUGEPAGE) };
    }

    pub(crate) fn clear(&mut self) {
        match self {
            Self::F32(rows) => rows.clear(),
            Self::F64(rows) => rows.clear(),
        }
    }

    pub(crate) fn select(&self, indices: &[u32]) -> Self {
        match self {
            Self::F32(rows) => Self::F32(indices.iter().map(|&at| rows[at as usize]).collect()),
            Self::F64(rows) => Self::F64(indices.iter().map(|&at| rows[at as usize]).collect()),
        }
    }

    pub(crate) fn get(&self, index: usize) -> [f64; 3] {
        match self {
            Self::F32(rows) => rows[index].map(f64::from),
            Self::F64(rows) => rows[index],
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, position: [f64; 3]) {
        match self {
            Self::F32(rows) => rows.push(position.map(|coordinate| coordinate as f32)),
            Self::F64(rows) => rows.push(position),
        }
    }

    /// Appends `count` rows of `bytes`, which are all `f32` if these positions are.
    pub(crate) fn extend(&mut self, bytes: &[u8], count: usize, columns: &Columns) {
        let &Columns { scalars, order, .. } = columns;
        let is_double = scalars == [Scalar::F64; 3];
        // The usual types have loops of their own, which do not branch on the type of every number.
        match (self, order) {
            (Self::F32(rows), ByteOrder::Little) => columns.gather(bytes, count, rows, f32::from_le_bytes),
            (Self::F32(rows), ByteOrder::Big) => columns.gather(bytes, count, rows, f32::from_be_bytes),
            (Self::F64(rows), ByteOrder::Little) if is_double => {
                columns.gather(bytes, count, rows, f64::from_le_bytes)
            }
            (Self::F64(rows), ByteOrder::Big) if is_double => {
                columns.gather(bytes, count, rows, f64::from_be_bytes)
            }
            (Self::F64(rows), _) => rows.extend((0..count).map(|row| {
                let at = |axis: usize| {
                    scalars[axis].decode(&bytes[row * columns.stride + columns.offsets[axis]..], order)
                };
                [at(0), at(1), at(2)]
            })),
        }
    }
}

impl Columns {
    fn gather<T, const N: usize>(
        &self,
        bytes: &[u8],
        count: usize,
        rows: &mut Vec<[T; 3]>,
        decode: impl Fn([u8; N]) -> T,
    ) {
        let &Self { offsets: [x, y, z], stride, .. } = self;
        if ([x, y, z], stride) == ([0, N, 2 * N], 3 * N) {
            // Without bounds checks, this compiles to a plain copy.
            let packed = &bytes.as_chunks::<N>().0.as_chunks().0[..count];
            rows.extend(packed.iter().map(|&[x, y, z]| [decode(x), decode(y), decode(z)]));
        } else {
            let at = |offset: usize| decode(ByteOrder::Little.little(&bytes[offset..]));
            rows.extend(
                (0..count).map(|row| [at(row * stride + x), at(row * stride + y), at(row * stride + z)]),
            );
        }
    }
}
