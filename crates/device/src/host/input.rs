//! What structures accept as an input array.

use super::allocation::Uses;
use super::{Buffer, Result, Stream};
use crate::{Element, Scalar, ScalarType, Slice, Table};

/// An input array: a reference to a [`Buffer`], slice, array or `Vec` of numbers or of rows of
/// numbers, a slice of `bool`, or a [`Table`].
///
/// Host data is read in place on the CPU and uploaded for a GPU. It cannot be captured in a graph.
#[derive(Clone)]
pub struct Input<'a>(Result<Table<'a>>);

impl<'a> Input<'a> {
    fn contiguous<T: Element>(items: Slice<'a, T>, scalar: ScalarType) -> Self {
        let strides = [size_of::<T>() as isize, scalar.size() as isize];
        Self(Table::strided(items.cast(), scalar, 0, [items.len(), size_of::<T>() / scalar.size()], strides))
    }

    /// No array, for an optional input.
    pub fn absent() -> Self {
        Table::absent().into()
    }

    /// The array where it lies, to look at its shape and type.
    pub fn table(&self) -> Result<Table<'a>> {
        self.0.clone()
    }

    /// The array as kernels on `stream` can read it. An upload, if one is needed, is kept in `staging`.
    ///
    /// It records nothing, so a caller that resolves its inputs first fails before touching a capture.
    pub fn resolve<'b>(&self, stream: &Stream, staging: &'b mut Option<Buffer<u8>>) -> Result<Table<'b>>
    where
        'a: 'b,
    {
        let table = self.table()?;
        let uses = Uses::of(&table);
        if uses.borrows_host {
            stream.refuse_capture("reading a host array")?;
            if stream.device().is_cuda() {
                let bytes = table.bytes();
                let skew = bytes.pointer() as usize % 8;
                let copy =
                    Buffer::for_overwrite(stream, skew + bytes.len())?.range(skew..skew + bytes.len())?;
                stream.upload(copy.slice_mut(), bytes)?;
                return table.over(staging.insert(copy).slice());
            }
        }
        uses.check_device(&stream.device())?;
        Ok(table)
    }
}

impl<'a> From<Table<'a>> for Input<'a> {
    fn from(table: Table<'a>) -> Self {
        Self(Ok(table))
    }
}

/// A number, or a fixed row of numbers.
pub trait Row: Element {
    const SCALAR: ScalarType;
}

impl<T: Scalar> Row for T {
    const SCALAR: ScalarType = T::TYPE;
}

impl<T: Scalar, const N: usize> Row for [T; N] {
    const SCALAR: ScalarType = T::TYPE;
}

impl<'a, T: Row> From<&'a Buffer<T>> for Input<'a> {
    fn from(rows: &'a Buffer<T>) -> Self {
        Self::contiguous(rows.slice(), T::SCALAR)
    }
}

impl<'a, T: Row> From<&'a [T]> for Input<'a> {
    fn from(rows: &'a [T]) -> Self {
        Self::contiguous(rows.into(), T::SCALAR)
    }
}

impl<'a> From<&'a [bool]> for Input<'a> {
    fn from(flags: &'a [bool]) -> Self {
        Self::contiguous(bytemuck::cast_slice::<bool, u8>(flags).into(), ScalarType::Bool)
    }
}

impl<'a, T, const N: usize> From<&'a [T; N]> for Input<'a>
where
    Self: From<&'a [T]>,
{
    fn from(rows: &'a [T; N]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, T> From<&'a Vec<T>> for Input<'a>
where
    Self: From<&'a [T]>,
{
    fn from(rows: &'a Vec<T>) -> Self {
        rows.as_slice().into()
    }
}
