//! Writing NumPy's `.npz` archives.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use broadleaf::device::Scalar;
use zip::write::{SimpleFileOptions, ZipWriter};

pub struct NamedArray<'a> {
    name: &'a str,
    type_code: String,
    shape: String,
    bytes: &'a [u8],
}

impl<'a> NamedArray<'a> {
    /// Indices, as `int32` with a column for each of the `N`.
    pub fn indices<const N: usize>(name: &'a str, rows: &'a [[u32; N]]) -> Self {
        Self::new::<i32>(name, bytemuck::cast_slice(rows.as_flattened()), N)
    }

    /// Rows of floats or signed integers.
    pub fn new<T: Scalar>(name: &'a str, items: &'a [T], columns: usize) -> Self {
        let type_code = format!("<{}{}", if T::TYPE.is_float() { 'f' } else { 'i' }, size_of::<T>());
        let shape = format!("({}, {columns})", items.len() / columns);
        Self { name, type_code, shape, bytes: bytemuck::cast_slice(items) }
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
        let header =
            format!("{{'descr': '{}', 'fortran_order': False, 'shape': {}}}", self.type_code, self.shape);
        // The numbers start on a multiple of 64 bytes, after a two-byte length and a newline.
        let length = (MAGIC.len() + header.len() + 3).next_multiple_of(64) - MAGIC.len() - 2;
        file.write_all(MAGIC)?;
        file.write_all(&(length as u16).to_le_bytes())?;
        writeln!(file, "{header:width$}", width = length - 1)?;
        file.write_all(self.bytes)
    }
}

pub fn save(path: &Path, arrays: &[NamedArray<'_>]) -> Result<()> {
    crate::outputs::write(path, |file| {
        let mut archive = ZipWriter::new_stream(file);
        for array in arrays {
            let options = SimpleFileOptions::default().large_file(array.bytes.len() >= 1 << 31);
            archive.start_file(format!("{}.npy", array.name), options)?;
            array.write(&mut archive)?;
        }
        Ok(archive.finish().map(drop)?)
    })
}
