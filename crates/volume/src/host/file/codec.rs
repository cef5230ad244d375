//! Compressing and decompressing one grid.
//!
//! A compressed grid is one or more pieces, each after its length. The lengths are followed, and not the size in
//! the grid's record, which Warp writes 8 bytes short.

use std::io::{self, Read, Write};
use std::str::FromStr;

use broadleaf_algorithms::require;
use broadleaf_io::blosc::{self, Frame};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use super::source::Source;
use crate::host::import::{Budget, with_room};
use crate::{Error, Result};

/// zlib cannot expand data by more than this, and Blosc by far less.
const GREATEST_EXPANSION: u64 = 1032;
const LENGTH: usize = size_of::<u64>();

/// How the grids in a file are compressed. It parses from `none`, `zip` and `blosc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    #[default]
    None = 0,
    /// With zlib, which gives the smallest files.
    Zip = 1,
    /// With Blosc and LZ4, which is faster.
    Blosc = 2,
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "none" => Ok(Self::None),
            "zip" => Ok(Self::Zip),
            "blosc" => Ok(Self::Blosc),
            _ => Err(Error::Invalid(format!(
                "unknown codec {name:?}: expected \"none\", \"zip\" or \"blosc\""
            ))),
        }
    }
}

impl Codec {
    pub(super) fn from_code(code: u16) -> Option<Self> {
        [Self::None, Self::Zip, Self::Blosc].get(usize::from(code)).copied()
    }

    pub(super) fn encode(self, grid: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut payload = Vec::new();
        match self {
            Self::None => payload = grid,
            Self::Zip => {
                let mut encoder = ZlibEncoder::new(vec![0; LENGTH], Compression::default());
                encoder.write_all(&grid)?;
                payload = encoder.finish()?;
                let length = (payload.len() - LENGTH) as u64;
                payload[..LENGTH].copy_from_slice(&length.to_le_bytes());
            }
            Self::Blosc => {
                for frame in grid.chunks(blosc::MOST_BYTES).map(blosc::compress) {
                    payload.extend((frame.len() as u64).to_le_bytes());
                    payload.extend(frame);
                }
            }
        }
        Ok(payload)
    }

    /// Reads the grid that comes next, which claims to have `size` bytes.
    pub(super) fn decode(self, source: &mut Source<'_>, size: u64, budget: &mut Budget) -> Result<Vec<u8>> {
        if self == Self::None {
            source.expect_more(size, "a grid")?;
        }
        budget.spend(size, "the grid")?;
        match self {
            Self::None => source.take(size, "a grid"),
            Self::Zip => inflate(&next_piece(source, size)?, size),
            Self::Blosc => {
                let mut grid = Vec::new();
                while (grid.len() as u64) < size {
                    let missing = size - grid.len() as u64;
                    append_frame(&next_piece(source, missing)?, missing, &mut grid)?;
                }
                Ok(grid)
            }
        }
    }

    pub(super) fn skip(self, source: &mut Source<'_>, mut size: u64) -> Result<()> {
        if self == Self::None {
            return source.skip(size, "a grid");
        }
        while size > 0 {
            let length = source.read("a compressed length")?;
            // A frame's second word says how much it holds.
            let held =
                if self == Self::Blosc { source.peek::<[u32; 2]>("a Blosc frame")?[1].into() } else { size };
            source.skip(length, "a compressed grid")?;
            size = size.saturating_sub(held);
        }
        Ok(())
    }
}

/// The piece holds no more than `most` bytes.
fn next_piece(source: &mut Source<'_>, most: u64) -> Result<Vec<u8>> {
    let length = source.read("a compressed length")?;
    source.expect_more(length, "a compressed grid")?;
    require!(
        length / 2 <= most.saturating_add(1024),
        Malformed,
        "it claims {length} compressed bytes for {most} bytes"
    );
    source.take(length, "a compressed grid")
}

fn expect_plausible(size: u64, piece: &[u8]) -> Result<()> {
    let stored = piece.len() as u64;
    require!(
        size <= stored * GREATEST_EXPANSION,
        Malformed,
        "it claims {size} bytes, more than its {stored} compressed bytes can hold"
    );
    Ok(())
}

pub(super) fn inflate(piece: &[u8], size: u64) -> Result<Vec<u8>> {
    expect_plausible(size, piece)?;
    // One byte more is asked for, so that the decoder reaches its checksum.
    let mut grid = with_room(size as usize + 1)?;
    let read = ZlibDecoder::new(piece).take(size + 1).read_to_end(&mut grid);
    read.map_err(|error| Error::Malformed(format!("its compressed data is damaged: {error}")))?;
    require!(
        grid.len() as u64 == size,
        Malformed,
        "its compressed data does not hold the {size} bytes that it claims"
    );
    Ok(grid)
}

pub(super) fn append_frame(piece: &[u8], most: u64, grid: &mut Vec<u8>) -> Result<()> {
    let described = |error: blosc::Error| match error {
        blosc::Error::Damaged(_) => Error::Malformed(error.to_string()),
        blosc::Error::Unsupported(_) => Error::Unsupported(error.to_string()),
    };
    let frame = Frame::new(piece).map_err(described)?;
    let (start, size) = (grid.len(), frame.decompressed_size());
    require!(
        (1..=most).contains(&(size as u64)),
        Malformed,
        "a Blosc frame holds {size} bytes, and the grid lacks {most}"
    );
    expect_plausible(size as u64, piece)?;
    let out_of_memory =
        |_| broadleaf_device::Error::OutOfMemory { device: "cpu".into(), bytes: (start + size) as u128 };
    grid.try_reserve(size).map_err(out_of_memory)?;
    grid.resize(start + size, 0);
    frame.decompress(&mut grid[start..]).map_err(described)
}
