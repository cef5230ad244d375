//! Blind data: the arrays that follow a saved grid's tree.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use broadleaf_device::ScalarType::{self, *};
use bytemuck::{Pod, Zeroable};

use crate::{Error, Result};

pub(crate) const ATTRIBUTE: u32 = 2;
pub(crate) const GRID_NAME: u32 = 3;
pub(crate) const CHANNEL: u32 = 4;
/// A file's record counts them in 16 bits.
pub(crate) const MOST_RECORDS: usize = u16::MAX as usize;
/// In a grid's header or a blind record.
pub(crate) const MOST_NAME_BYTES: usize = 255;

/// NanoVDB's number for each type that is made of numbers that we have, and how many it has.
pub(crate) const VALUE_TYPES: [(u32, ScalarType, usize); 13] = [
    (1, F32, 1),
    (2, F64, 1),
    (3, I16, 1),
    (4, I32, 1),
    (5, I64, 1),
    (6, F32, 3),
    (7, F64, 3),
    (10, U32, 1),
    (17, F32, 4),
    (18, F64, 4),
    (24, U8, 3),
    (25, U16, 3),
    (26, U8, 1),
];

/// Other types count as bytes.
pub(crate) fn value_size_of(value_type: u32) -> u32 {
    let known = VALUE_TYPES.iter().find(|known| known.0 == value_type);
    known.map_or(1, |&(_, scalar, count)| (scalar.size() * count) as u32)
}

/// What a record says of its values.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Kind {
    pub value_size: u32,
    pub semantic: u32,
    pub class: u32,
    pub value_type: u32,
}

impl Kind {
    pub fn new(class: u32, value_type: u32) -> Self {
        Self { value_size: value_size_of(value_type), semantic: 0, class, value_type }
    }

    /// The record of values that take so many bytes, without its name and offset.
    pub fn record(self, bytes: usize) -> Record {
        Record { count: bytes as u64 / u64::from(self.value_size), kind: self, ..Record::zeroed() }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Record {
    /// From this record to the values.
    pub offset: i64,
    pub count: u64,
    pub kind: Kind,
    pub name: [u8; MOST_NAME_BYTES + 1],
}

const _: () = assert!(size_of::<Record>() == 288);

/// An array in a loaded grid that is not a [`Channel`](crate::Channel). It is saved again as it came.
#[derive(Clone)]
pub struct BlindData {
    pub(crate) name: String,
    pub(crate) record: Record,
    pub(crate) bytes: Arc<Vec<u8>>,
}

impl BlindData {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values, whose meaning is up to their writer.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for BlindData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlindData").field("name", &self.name).field("len", &self.bytes.len()).finish()
    }
}

/// As many whole characters of a name as fit a header or a record.
pub(crate) fn name_field(name: &str) -> [u8; MOST_NAME_BYTES + 1] {
    let (mut field, length) = ([0; _], name.floor_char_boundary(MOST_NAME_BYTES));
    field[..length].copy_from_slice(&name.as_bytes()[..length]);
    field
}

pub(crate) fn text_in(field: &[u8], what: impl fmt::Display) -> Result<String> {
    let text =
        CStr::from_bytes_until_nul(field).map_err(|_| Error::Malformed(format!("{what} is unterminated")))?;
    Ok(text.to_string_lossy().into())
}
