//! Reading a frame, none of whose numbers is trusted.

use Error::{Damaged, Unsupported};

use super::blosclz;
use super::layout::*;

/// Why a frame cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not a valid frame.
    #[error("its Blosc data is damaged: {0}")]
    Damaged(&'static str),
    /// It needs a compressor or a filter that NanoVDB's writers do not use.
    #[error("Blosc data with {0} cannot be read, only with LZ4 or BloscLZ and a byte shuffle")]
    Unsupported(&'static str),
}

/// A frame whose header has been checked.
pub struct Frame<'a> {
    bytes: &'a [u8],
    size: usize,
    division: Division,
}

fn word_at(bytes: &[u8], at: usize) -> Result<usize, Error> {
    let word = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or(Damaged("an offset is past its end"))?;
    Ok(u32::from_le_bytes(*word) as usize)
}

impl<'a> Frame<'a> {
    /// Checks the header. `bytes` must be the whole frame and no more.
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let &[version, _, flags, element_size, ..] =
            bytes.first_chunk::<HEADER>().ok_or(Damaged("it has no header"))?;
        let (size, block_size) = (word_at(bytes, 4)?, word_at(bytes, 8)?);
        if word_at(bytes, 12)? != bytes.len() {
            return Err(Damaged("its header gives another length"));
        }
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(Unsupported("a later format"));
        }
        if flags & UNCOMPRESSED == 0 {
            if element_size == 0 || block_size == 0 {
                return Err(Damaged("its elements or blocks have no size"));
            }
            match flags >> COMPRESSOR_SHIFT {
                _ if flags & BIT_SHUFFLED != 0 => return Err(Unsupported("a bit shuffle")),
                BLOSCLZ | LZ4 => {}
                2 => return Err(Unsupported("Snappy")),
                3 => return Err(Unsupported("zlib")),
                4 => return Err(Unsupported("Zstandard")),
                _ => return Err(Unsupported("an unknown compressor")),
            }
        }
        Ok(Self { bytes, size, division: Division { flags, element_size: element_size.into(), block_size } })
    }

    /// The number of bytes that it claims to hold.
    pub fn decompressed_size(&self) -> usize {
        self.size
    }

    /// Fills `output`, which must have the [`decompressed_size`](Self::decompressed_size). It allocates no
    /// more than that again.
    pub fn decompress(&self, output: &mut [u8]) -> Result<(), Error> {
        let Division { flags, element_size, block_size } = self.division;
        if output.len() != self.size || flags & UNCOMPRESSED != 0 && self.bytes.len() != HEADER + self.size {
            return Err(Damaged("it does not hold the bytes that it claims"));
        }
        if flags & UNCOMPRESSED != 0 {
            output.copy_from_slice(&self.bytes[HEADER..]);
            return Ok(());
        }
        let mut shuffled = Vec::new();
        for (number, block) in output.chunks_mut(block_size).enumerate() {
            let start = word_at(self.bytes, HEADER + 4 * number)?;
            if flags & SHUFFLED == 0 {
                self.read_block(start, block)?;
            } else {
                shuffled.resize(block.len(), 0);
                self.read_block(start, &mut shuffled)?;
                unshuffle(&shuffled, element_size, block);
            }
        }
        Ok(())
    }

    fn read_block(&self, mut at: usize, block: &mut [u8]) -> Result<(), Error> {
        let streams = self.division.streams_in(block.len());
        if !block.len().is_multiple_of(streams) {
            return Err(Damaged("a block is not made of whole elements"));
        }
        for output in block.chunks_mut(block.len() / streams) {
            let length = word_at(self.bytes, at)?;
            let stream =
                self.bytes[at + 4..].get(..length).ok_or(Damaged("a stream reaches past its end"))?;
            at += 4 + length;
            let written = if length == output.len() {
                output.copy_from_slice(stream);
                Some(length)
            } else if self.division.flags >> COMPRESSOR_SHIFT == LZ4 {
                lz4_flex::block::decompress_into(stream, output).ok()
            } else {
                blosclz::decompress(stream, output)
            };
            if written != Some(output.len()) {
                return Err(Damaged("a stream does not decompress to its size"));
            }
        }
        Ok(())
    }
}

/// The first bytes of all elements come first, then the second, and last what is left of an element.
fn unshuffle(shuffled: &[u8], element_size: usize, block: &mut [u8]) {
    let count = block.len() / element_size;
    let (elements, rest) = block.split_at_mut(count * element_size);
    rest.copy_from_slice(&shuffled[elements.len()..]);
    for byte in 0..element_size {
        for (element, &value) in elements.chunks_exact_mut(element_size).zip(&shuffled[byte * count..]) {
            element[byte] = value;
        }
    }
}
