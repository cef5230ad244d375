//! What structures accept as an input array.

use std::sync::Mutex;

use super::allocation::Uses;
use super::{Buffer, Error, Result, Stream, lock};
use crate::{Element, Scalar, ScalarType, Slice, Table};

/// An input array: a reference to a [`Buffer`], slice, array or `Vec` of numbers or of rows of
/// numbers, a slice of `bool`, or a [`Table`].
///
/// Host data is read in place on the CPU and uploaded for a GPU. It cannot be captured in a graph.
pub struct Input<'a> {
    table: Result<Table<'a>>,
    /// The copy of host data on each GPU that has needed one. None is removed, so views of them last as long as this.
    uploads: Mutex<Vec<Buffer<u8>>>,
}

impl<'a> Input<'a> {
    fn of(table: Result<Table<'a>>) -> Self {
        Self { table, uploads: Mutex::default() }
    }

    fn contiguous<T: Element>(items: Slice<'a, T>, scalar: ScalarType) -> Self {
        let strides = [size_of::<T>() as isize, scalar.size() as isize];
        Self::of(Table::strided(
            items.cast(),
            scalar,
            0,
            [items.len(), size_of::<T>() / scalar.size()],
            strides,
        ))
    }

    /// No array, for an optional input.
    pub fn absent() -> Self {
        Table::absent().into()
    }

    /// The array where it lies, to look at its shape and type.
    pub fn table(&self) -> Result<Table<'a>> {
        self.table.clone()
    }

    /// The array as kernels on `stream` can read it. Host data is uploaded to a GPU once.
    ///
    /// It records nothing, so a caller that resolves its inputs first fails before touching a capture.
    pub fn resolve(&self, stream: &Stream) -> Result<Table<'_>> {
        let table = self.table()?;
        let uses = Uses::of(&table);
        if uses.borrows_host {
            stream.refuse_capture("reading a host array")?;
            if stream.device().is_cuda() {
                return table.over(self.upload(stream, table.bytes())?);
            }
        }
        uses.check_device(stream.device().cuda_ordinal())?;
        Ok(table)
    }

    /// [`resolve`](Self::resolve) for an optional array of `len` integers or booleans, such as a mask or a count.
    pub fn resolve_integers(&self, stream: &Stream, name: &str, len: u32) -> Result<Table<'_>> {
        let table = self.table()?;
        let (rows, columns, is_float) = (table.rows(), table.columns(), table.scalar().is_float());
        if !table.is_absent() && ((rows, columns) != (len, 1) || is_float) {
            let kind = if is_float { "floats" } else { "integers" };
            return Err(Error::Invalid(format!(
                "the {name} must be {len} integers, not {rows} x {columns} {kind}"
            )));
        }
        self.resolve(stream)
    }

    fn upload(&self, stream: &Stream, bytes: Slice<'_, u8>) -> Result<Slice<'_, u8>> {
        let mut uploads = lock(&self.uploads);
        let position =
            uploads.iter().position(|copy| copy.device() == stream.device()).unwrap_or(uploads.len());
        if position == uploads.len() {
            let skew = bytes.pointer() as usize % 8;
            let copy = Buffer::for_overwrite(stream, skew + bytes.len())?.range(skew..skew + bytes.len())?;
            stream.upload(copy.slice_mut(), bytes)?;
            uploads.push(copy);
        }
        // SAFETY: a view points to the buffer's allocation and not into the list, which keeps that alive.
        Ok(unsafe { std::mem::transmute::<Slice<'_, u8>, Slice<'_, u8>>(uploads[position].slice()) })
    }
}

impl Clone for Input<'_> {
    fn clone(&self) -> Self {
        Self::of(self.table.clone())
    }
}

impl<'a> From<Table<'a>> for Input<'a> {
    fn from(table: Table<'a>) -> Self {
        Self::of(Ok(table))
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
