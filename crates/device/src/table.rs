//! Input arrays whose number type and strides are known only at run time.

use crate::element::check_bounds;
use crate::place::access;
use crate::space::in_global;
use crate::{Element, Slice};

/// The type of the numbers in a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, crate::KernelArg)]
#[repr(u32)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the types")]
pub enum ScalarType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl ScalarType {
    /// The size of one number in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is `F32` or `F64`.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// A Rust number type that a [`Table`] can hold.
pub trait Scalar: Element {
    /// Its run-time name.
    const TYPE: ScalarType;
}

macro_rules! scalars {
    ($($type:ty => $name:ident),*) => {$(
        impl Scalar for $type {
            const TYPE: ScalarType = ScalarType::$name;
        }
    )*};
}
scalars!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64, f32 => F32, f64 => F64);

/// A read-only view of rows and columns of numbers, with any strides.
///
/// Kernels that read their input through it take sliced, transposed and 64-bit arrays as they are,
/// so no conversion needs memory or a place in a graph.
#[derive(Clone, Copy, crate::KernelArg)]
#[repr(C)]
pub struct Table<'a> {
    // Invariant: every (row, column) in range is an aligned number inside `bytes`.
    bytes: Slice<'a, u8>,
    first: usize,
    strides: [isize; 2],
    shape: [u32; 2],
    scalar: ScalarType,
}

impl<'a> Table<'a> {
    /// A table with no rows and no columns, which kernels take for an absent optional input.
    #[inline(always)]
    pub fn absent() -> Self {
        Self { bytes: Slice::empty(), first: 0, strides: [0; 2], shape: [0; 2], scalar: ScalarType::U8 }
    }

    /// Whether it has no columns, as [`absent`](Self::absent) has.
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.shape[1] == 0
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> u32 {
        self.shape[0]
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(&self) -> u32 {
        self.shape[1]
    }

    /// The type of its numbers.
    #[inline(always)]
    pub fn scalar(&self) -> ScalarType {
        self.scalar
    }

    /// Takes the last row as a count of the rows of another array, and gives how many of its `rows` are live, and
    /// whether the count had to be clamped to them. If this table is absent, all are live.
    #[inline(always)]
    pub fn count_within(&self, rows: u32) -> (u32, bool) {
        if self.is_absent() {
            return (rows, false);
        }
        let [count] = self.integers(self.rows().saturating_sub(1));
        let live = count.clamp(0, rows.into());
        (live as u32, live != count)
    }

    /// The rows as a slice, if they are `N` numbers of type `T` with no gaps.
    #[inline(always)]
    pub fn packed_rows<T: Scalar, const N: usize>(&self) -> Option<Slice<'a, [T; N]>> {
        let strides = [size_of::<[T; N]>(), size_of::<T>()];
        let is_packed = self.scalar == T::TYPE
            && self.shape[0] > 0
            && self.shape[1] == N as u32
            && self.strides[0] == strides[0] as isize
            && self.strides[1] == strides[1] as isize;
        is_packed
            .then(|| self.bytes.range(self.first..self.first + self.shape[0] as usize * strides[0]).cast())
    }

    /// The rows, if each is one byte or boolean and they have no gaps.
    pub fn packed_bytes(&self) -> Option<Slice<'a, u8>> {
        let is_packed =
            self.scalar.size() == 1 && self.shape[0] > 0 && self.shape[1] == 1 && self.strides[0] == 1;
        is_packed.then(|| self.bytes.range(self.first..self.first + self.shape[0] as usize))
    }

    /// The rows as one run of quads, if they have no gaps and each is a whole number of aligned quads.
    pub fn packed_quads(&self) -> Option<Slice<'a, crate::Quad<u32>>> {
        let (size, row) = (self.scalar.size(), self.shape[1] as usize * self.scalar.size());
        let is_whole =
            row.is_multiple_of(16) && (self.bytes.pointer().addr() + self.first).is_multiple_of(16);
        (is_whole && self.shape[0] > 0 && self.strides == [row as isize, size as isize])
            .then(|| self.bytes.range(self.first..self.first + self.shape[0] as usize * row).cast())
    }

    /// The table of one column, which must exist.
    #[inline(always)]
    pub fn column(&self, column: u32) -> Self {
        check_bounds(column as usize, self.shape[1] as usize);
        let first = self.first.wrapping_add_signed(column as isize * self.strides[1]);
        Self { first, shape: [self.shape[0], 1], ..*self }
    }

    /// The first `N` numbers of a row. `T` must have the size of the table's numbers.
    #[inline(always)]
    pub fn row<T: Element, const N: usize>(&self, row: u32) -> [T; N] {
        assert!(size_of::<T>() == self.scalar.size());
        // SAFETY: the size has just been checked.
        unsafe { self.numbers_from(self.start_of::<N>(row)) }
    }

    /// The offset of a row, which must exist and have `N` numbers.
    #[inline(always)]
    fn start_of<const N: usize>(&self, row: u32) -> isize {
        assert!((N as u32 <= self.shape[1]) & (self.bytes.reachable() > 0));
        check_bounds(row as usize, self.shape[0] as usize);
        self.first as isize + row as isize * self.strides[0]
    }

    /// # Safety
    ///
    /// `start` is from [`start_of`](Self::start_of) for `N`, and `T` has the size of the table's numbers.
    #[inline(always)]
    unsafe fn numbers_from<T: Element, const N: usize>(&self, start: isize) -> [T; N] {
        let mut numbers = [T::zeroed(); N];
        for (column, number) in numbers.iter_mut().enumerate() {
            // SAFETY: the row and column are in range, so the table's invariant applies.
            *number = unsafe {
                access::load(
                    in_global(self.bytes.pointer()).offset(start + column as isize * self.strides[1]).cast(),
                )
            };
        }
        numbers
    }

    /// One column's numbers in eight rows, with zero for a row that it does not have. `T` must have their size.
    #[inline(always)]
    pub fn gather_or_zero<T: Element>(&self, rows: [u32; 8], column: u32) -> [T; 8] {
        assert!(size_of::<T>() == self.scalar.size() && (self.bytes.reachable() > 0 || self.shape[0] == 0));
        let first = self.column(column).first as isize;
        let number = |at: usize| match rows[at] < self.shape[0] {
            // SAFETY: the row and the column are in range, so the table's invariant applies.
            true => unsafe {
                access::load(
                    in_global(self.bytes.pointer())
                        .offset(first + rows[at] as isize * self.strides[0])
                        .cast(),
                )
            },
            false => T::zeroed(),
        };
        [number(0), number(1), number(2), number(3), number(4), number(5), number(6), number(7)]
    }

    /// The first `N` numbers of a row of integers or booleans. A `u64` beyond `i64` saturates.
    #[inline(always)]
    pub fn integers<const N: usize>(&self, row: u32) -> [i64; N] {
        use ScalarType::*;
        // The row is checked once, and signs are extended by shifts, since many kernels hold dozens of copies of this.
        let start = self.start_of::<N>(row);
        assert!(!self.scalar.is_float());
        // SAFETY: each type has the size of its arm's numbers.
        let (words, unused_bits) = unsafe {
            match self.scalar {
                I32 | U32 => (self.numbers_from::<u32, N>(start).map(u64::from), 32),
                Bool | I8 | U8 => (self.numbers_from::<u8, N>(start).map(u64::from), 56),
                I16 | U16 => (self.numbers_from::<u16, N>(start).map(u64::from), 48),
                _ => (self.numbers_from::<u64, N>(start), 0),
            }
        };
        let is_signed = matches!(self.scalar, I8 | I16 | I32 | I64);
        words.map(|word| match is_signed {
            true => ((word << unused_bits) as i64) >> unused_bits,
            false => word.min(i64::MAX as u64) as i64,
        })
    }

    /// A row of two or three floats as a position. In 2D, z is 0.
    #[inline(always)]
    pub fn position(&self, row: u32) -> [f64; 3] {
        #[inline(always)]
        fn widened<T: Copy + Into<f64>, const N: usize>(row: [T; N]) -> [f64; 3] {
            [row[0].into(), row[1].into(), if N > 2 { row[N - 1].into() } else { 0.0 }]
        }
        match (self.scalar, self.columns()) {
            (ScalarType::F32, 2) => widened(self.row::<f32, 2>(row)),
            (ScalarType::F32, _) => widened(self.row::<f32, 3>(row)),
            (_, 2) => widened(self.row::<f64, 2>(row)),
            _ => self.row(row),
        }
    }

    /// The first `N` numbers of a row of any type, converted to `f64`.
    #[inline(always)]
    pub fn floats<const N: usize>(&self, row: u32) -> [f64; N] {
        match self.scalar {
            ScalarType::F64 => self.row::<f64, N>(row),
            ScalarType::F32 => self.row::<f32, N>(row).map(f64::from),
            _ => self.integers::<N>(row).map(|number| number as f64),
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<'a> Table<'a> {
    /// The most rows that a table can have, so that every row has an `i32` index.
    pub const MAX_ROWS: usize = i32::MAX as usize;

    /// A table over `bytes`, whose first number is `first` bytes in. Strides are in bytes.
    ///
    /// Fails unless every number is aligned and inside `bytes`.
    pub fn strided(
        bytes: Slice<'a, u8>,
        scalar: ScalarType,
        first: usize,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> crate::Result<Self> {
        if let Some(&count) = shape.iter().find(|&&count| count > Self::MAX_ROWS) {
            return Err(crate::Error::TooMany { what: "rows in an array", count, limit: Self::MAX_ROWS });
        }
        if !shape.contains(&0) {
            let size = scalar.size() as i128;
            let spans = [0, 1].map(|axis| (shape[axis] as i128 - 1) * strides[axis] as i128);
            let lowest = first as i128 + spans[0].min(0) + spans[1].min(0);
            let highest = first as i128 + spans[0].max(0) + spans[1].max(0);
            if lowest < 0 || highest + size > bytes.len() as i128 {
                return Err(crate::Error::Invalid(
                    "the array's shape and strides reach outside its memory".into(),
                ));
            }
            let stride_fits = |axis: usize| shape[axis] == 1 || strides[axis] as i128 % size == 0;
            if (bytes.pointer() as i128 + first as i128) % size != 0 || !stride_fits(0) || !stride_fits(1) {
                return Err(crate::Error::Invalid(format!(
                    "the array's numbers are not aligned to {size} bytes"
                )));
            }
        }
        Ok(Self { bytes, first, strides, shape: shape.map(|count| count as u32), scalar })
    }

    /// Whether its numbers are in host memory, where the host can read them.
    pub fn is_on_host(&self) -> bool {
        self.bytes.reachable() > 0
    }

    pub(crate) fn bytes(&self) -> Slice<'a, u8> {
        self.bytes
    }

    /// The same table over a copy of its bytes that has the same alignment.
    pub(crate) fn over<'b>(&self, bytes: Slice<'b, u8>) -> crate::Result<Table<'b>> {
        Table::strided(bytes, self.scalar, self.first, self.shape.map(|count| count as usize), self.strides)
    }
}
