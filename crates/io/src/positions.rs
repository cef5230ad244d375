//! Positions in the precision of their file.

use std::io;

use crate::scalar::{ByteOrder, Scalar};

/// Positions in the precision of their file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Positions {
    /// The file declares all three coordinates as 32-bit floats.
    F32(Vec<[f32; 3]>),
    /// The file has 64-bit floats, integers, mixed types, or text of no declared type.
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

    /// The caller has checked that the file is long enough for `count` rows.
    pub(crate) fn with_room(scalars: [Scalar; 3], count: usize) -> io::Result<Self> {
        fn room<T>(count: usize) -> io::Result<Vec<T>> {
            let mut rows = Vec::new();
            rows.try_reserve_exact(count)?;
            Ok(rows)
        }
        Ok(if scalars == [Scalar::F32; 3] { Self::F32(room(count)?) } else { Self::F64(room(count)?) })
    }

    pub(crate) fn push(&mut self, position: [f64; 3]) {
        match self {
            Self::F32(rows) => rows.push(position.map(|coordinate| coordinate as f32)),
            Self::F64(rows) => rows.push(position),
        }
    }

    /// Appends `count` rows of `bytes`, whose types are those given to [`with_room`](Self::with_room).
    pub(crate) fn extend(&mut self, bytes: &[u8], count: usize, columns: &Columns) {
        let &Columns { scalars, offsets, stride, order } = columns;
        let starts = (0..count).map(|row| offsets.map(|offset| row * stride + offset));
        // The usual types have loops of their own, which do not branch on the type of every number.
        match self {
            Self::F32(rows) => {
                rows.extend(starts.map(|row| row.map(|at| f32::from_le_bytes(order.little(&bytes[at..])))));
            }
            Self::F64(rows) if scalars == [Scalar::F64; 3] => {
                rows.extend(starts.map(|row| row.map(|at| f64::from_le_bytes(order.little(&bytes[at..])))));
            }
            Self::F64(rows) => rows.extend(
                starts.map(|row| [0, 1, 2].map(|axis| scalars[axis].decode(&bytes[row[axis]..], order))),
            ),
        }
    }
}
