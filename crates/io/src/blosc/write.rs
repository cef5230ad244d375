//! Writing a frame as NanoVDB does: LZ4 over the shuffled bytes of 4-byte elements.

use super::layout::*;

/// The most input that NanoVDB gives one frame.
pub const MOST_BYTES: usize = 1 << 30;

const ELEMENT_SIZE: usize = 4;
const BLOCK_SIZE: usize = 256 << 10;
const LZ4_VERSION: u8 = 1;

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

/// The frame of some bytes.
///
/// # Panics
///
/// If there are more than [`MOST_BYTES`].
pub fn compress(bytes: &[u8]) -> Vec<u8> {
    assert!(bytes.len() <= MOST_BYTES, "{} bytes are too many for one frame", bytes.len());
    // C-Blosc refuses a block that is larger than the whole.
    let block_size = (bytes.len() / ELEMENT_SIZE * ELEMENT_SIZE).clamp(1, BLOCK_SIZE);
    let mut division =
        Division { flags: SHUFFLED | LZ4 << COMPRESSOR_SHIFT, element_size: ELEMENT_SIZE, block_size };
    let mut frame = vec![0; HEADER + 4 * bytes.len().div_ceil(block_size)];
    for (number, block) in bytes.chunks(block_size).enumerate() {
        let start = word(frame.len());
        frame[HEADER + 4 * number..][..4].copy_from_slice(&start);
        for stream in shuffled(block).chunks(block.len() / division.streams_in(block.len())) {
            let compressed = lz4_flex::block::compress(stream);
            let smaller = if compressed.len() < stream.len() { &compressed } else { stream };
            frame.extend(word(smaller.len()));
            frame.extend(smaller);
        }
    }
    if frame.len() >= HEADER + bytes.len() {
        division.flags |= UNCOMPRESSED;
        frame.truncate(HEADER);
        frame.extend(bytes);
    }
    let start = [FORMAT_VERSION, LZ4_VERSION, division.flags, ELEMENT_SIZE as u8];
    let header = [start, word(bytes.len()), word(block_size), word(frame.len())];
    frame[..HEADER].copy_from_slice(header.as_flattened());
    frame
}

fn shuffled(block: &[u8]) -> Vec<u8> {
    let ((elements, rest), mut shuffled) =
        (block.as_chunks::<ELEMENT_SIZE>(), Vec::with_capacity(block.len()));
    for byte in 0..ELEMENT_SIZE {
        shuffled.extend(elements.iter().map(|element| element[byte]));
    }
    shuffled.extend(rest);
    shuffled
}
