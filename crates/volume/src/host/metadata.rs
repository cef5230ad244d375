//! The named values that describe a grid, in the form that OpenVDB stores them.

use std::collections::BTreeMap;

use broadleaf_algorithms::require;
use bytemuck::{Pod, pod_read_unaligned};

use crate::Result;

/// The blind data in which a NanoVDB grid has them.
pub(crate) const BLIND_NAME: &str = "openvdb metadata";

pub(crate) type Metadata = BTreeMap<String, Metadatum>;

/// One value of a grid's metadata. Text, numbers and triples convert to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadatum {
    /// OpenVDB's name for its type, such as `string`, `double` or `vec3i`.
    pub type_name: String,
    /// The text, or the numbers in little-endian order.
    pub bytes: Vec<u8>,
}

impl Metadatum {
    /// The text, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|_| self.type_name == "string")
    }
}

impl From<&str> for Metadatum {
    fn from(text: &str) -> Self {
        Self { type_name: "string".into(), bytes: text.into() }
    }
}

macro_rules! numbers {
    ($($type:ty => $name:literal),*) => {$(
        impl From<$type> for Metadatum {
            fn from(value: $type) -> Self {
                Self { type_name: $name.into(), bytes: bytemuck::bytes_of(&value).into() }
            }
        }
    )*};
}
numbers!(bool => "bool", i32 => "int32", i64 => "int64", f32 => "float", f64 => "double", [i32; 3] => "vec3i", [f64; 3] => "vec3d");

/// Whether a file's writer works the entry out from the grid itself.
pub(crate) fn is_derived(key: &str) -> bool {
    const OF_THE_FILE: [&str; 6] =
        ["bbox_min", "bbox_max", "compression", "delayed_load", "mem_bytes", "voxel_count"];
    ["name", "class", "is_saved_as_half_float"].contains(&key)
        || key.strip_prefix("file_").is_some_and(|rest| OF_THE_FILE.contains(&rest))
}

/// Bytes that are read from the front, none of whose lengths is trusted.
#[derive(Clone, Copy)]
pub(crate) struct Unread<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Unread<'a> {
    pub fn take(&mut self, length: usize, what: &str) -> Result<&'a [u8]> {
        let (at, left) = (self.position, self.bytes.len().saturating_sub(self.position));
        require!(
            length <= left && at <= self.bytes.len(),
            Malformed,
            "truncated: {what} at byte {at} needs {length} bytes, and {left} are left"
        );
        self.position += length;
        Ok(&self.bytes[at..self.position])
    }

    pub fn read<T: Pod>(&mut self, what: &str) -> Result<T> {
        self.take(size_of::<T>(), what).map(pod_read_unaligned)
    }

    fn counted(&mut self, what: &str) -> Result<&'a [u8]> {
        let length: u32 = self.read(what)?;
        self.take(length as usize, what)
    }

    pub fn text(&mut self, what: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(self.counted(what)?).into())
    }

    pub fn metadata(&mut self) -> Result<Metadata> {
        let entry = |unread: &mut Self| {
            let (key, type_name) =
                (unread.text("a name in the metadata")?, unread.text("a type in the metadata")?);
            Ok((key, Metadatum { type_name, bytes: unread.counted("a value in the metadata")?.into() }))
        };
        (0..self.read::<u32>("the metadata")?).map(|_| entry(self)).collect()
    }
}

pub(crate) fn put_counted(target: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    target.extend((bytes.as_ref().len() as u32).to_le_bytes());
    target.extend(bytes.as_ref());
}

pub(crate) fn encoded(metadata: &Metadata) -> Vec<u8> {
    let mut bytes = (metadata.len() as u32).to_le_bytes().to_vec();
    for (key, Metadatum { type_name, bytes: value }) in metadata {
        [key.as_bytes(), type_name.as_bytes(), value]
            .into_iter()
            .for_each(|part| put_counted(&mut bytes, part));
    }
    bytes
}
