//! Finding the grids in a file, none of whose numbers is trusted.

use std::borrow::Cow;
use std::io::Read;

use bytemuck::{Pod, pod_read_unaligned};
use flate2::read::ZlibDecoder;

use super::{Codec, Record, SegmentHeader};
use crate::host::error::require;
use crate::host::validate::{check_version, is_grid_magic};
use crate::layout::{GridHeader, MAGIC, VERSION};
use crate::{Error, Result};

const FILE_MAGIC: u64 = u64::from_le_bytes(*b"NanoVDB2");
const BLOSC: u16 = 2;
/// zlib cannot expand data by more than this.
const GREATEST_EXPANSION: u64 = 1032;

pub struct StoredGrid<'a> {
    pub name: String,
    size: u64,
    codec: Codec,
    payload: &'a [u8],
}

impl StoredGrid<'_> {
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        let Self { size, codec, payload, .. } = *self;
        if codec == Codec::None {
            return Ok(payload.into());
        }
        let stored = payload.len() as u64;
        require!(
            size <= stored * GREATEST_EXPANSION,
            Malformed,
            "it claims {size} bytes, more than its {stored} compressed bytes can hold"
        );
        let mut bytes = Vec::new();
        let out_of_memory =
            |_| broadleaf_device::Error::OutOfMemory { device: "cpu".into(), bytes: size.into() };
        bytes.try_reserve_exact(size as usize).map_err(out_of_memory)?;
        // One byte more is asked for, so that the decoder reaches its checksum.
        let read = ZlibDecoder::new(payload).take(size + 1).read_to_end(&mut bytes);
        read.map_err(|error| Error::Malformed(format!("its compressed data is damaged: {error}")))?;
        require!(
            bytes.len() as u64 == size,
            Malformed,
            "its compressed data does not hold the {size} bytes that it claims"
        );
        Ok(bytes.into())
    }
}

struct Cursor<'a> {
    file: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, length: u64, what: &str) -> Result<&'a [u8]> {
        let (at, left) = (self.at, self.file.len() - self.at);
        require!(
            length <= left as u64,
            Malformed,
            "truncated: {what} at byte {at} needs {length} bytes, and {left} are left"
        );
        self.at += length as usize;
        Ok(&self.file[at..self.at])
    }

    fn read<T: Pod>(&mut self, what: &str) -> Result<T> {
        self.take(size_of::<T>() as u64, what).map(pod_read_unaligned)
    }

    fn peek<T: Pod>(&self, what: &str) -> Result<T> {
        Self { ..*self }.read(what)
    }
}

pub fn list_grids(file: &[u8]) -> Result<Vec<StoredGrid<'_>>> {
    require!(!file.is_empty(), Malformed, "the file is empty");
    require!(
        !file.starts_with(b"version https://git-lfs"),
        Malformed,
        "this is a Git LFS pointer and not the file; run `git lfs pull`"
    );
    require!(
        !file.starts_with(b" BDV"),
        Unsupported,
        "this is an OpenVDB .vdb file; convert it with nanovdb_convert"
    );
    let (mut cursor, mut grids) = (Cursor { file, at: 0 }, Vec::new());
    while cursor.at < file.len() {
        let (at, magic) = (cursor.at, cursor.peek::<u64>("the magic number")?);
        require!(
            is_grid_magic(magic) || magic == FILE_MAGIC,
            Malformed,
            "not a NanoVDB file: there is no magic number at byte {at}"
        );
        // The oldest magic number starts both. Where a segment has its version, a grid has its checksum.
        let has_version = cursor.peek::<SegmentHeader>("the header")?.version >> 21 == VERSION >> 21;
        let is_bare = |grid: GridHeader| grid.version >> 21 == VERSION >> 21;
        if magic == FILE_MAGIC || magic == MAGIC && (has_version || !cursor.peek("a grid").is_ok_and(is_bare))
        {
            read_segment(&mut cursor, &mut grids)?;
        } else {
            let header: GridHeader = cursor.peek("a grid's header")?;
            require!(
                header.size >= size_of::<GridHeader>() as u64,
                Malformed,
                "the grid at byte {at} claims only {} bytes",
                header.size
            );
            let (name, payload) = (name_in(&header.name, at)?, cursor.take(header.size, "a grid")?);
            grids.push(StoredGrid { name, size: header.size, codec: Codec::None, payload });
        }
    }
    Ok(grids)
}

fn name_in(field: &[u8], at: usize) -> Result<String> {
    let name = std::ffi::CStr::from_bytes_until_nul(field);
    Ok(name
        .map_err(|_| Error::Malformed(format!("the grid name at byte {at} is unterminated")))?
        .to_string_lossy()
        .into())
}

fn read_segment<'a>(cursor: &mut Cursor<'a>, grids: &mut Vec<StoredGrid<'a>>) -> Result<()> {
    let header: SegmentHeader = cursor.read("the header")?;
    check_version(header.version)?;
    let codec = match header.codec {
        0 => Codec::None,
        1 => Codec::Zip,
        BLOSC => {
            return Err(Error::Unsupported(
                "Blosc-compressed files cannot be read; save it uncompressed or with zip".into(),
            ));
        }
        unknown => return Err(Error::Malformed(format!("the header names an unknown codec, {unknown}"))),
    };
    let mut records = Vec::new();
    for _ in 0..header.grid_count {
        let record: Record = cursor.read("a grid's record")?;
        let at = cursor.at;
        records
            .push((name_in(cursor.take(record.name_length.into(), "a grid's name")?, at)?, record.grid_size));
    }
    for (name, size) in records {
        // The length word and not the record's size on disk, which Warp writes 8 bytes short.
        let stored = if codec == Codec::None { size } else { cursor.read("a compressed length")? };
        grids.push(StoredGrid { name, size, codec, payload: cursor.take(stored, "a grid")? });
    }
    Ok(())
}
