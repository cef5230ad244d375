//! The Blosc-1 frames that NanoVDB files use: LZ4 or BloscLZ over shuffled bytes.
//!
//! A frame is a header, the offset of each block, and the blocks. A block is one stream, or one for each byte of
//! an element, and a stream is its length and then its bytes, which are not compressed if they fill it.
#![forbid(unsafe_code)]

mod blosclz;
mod read;
mod write;

pub use read::Frame;
pub use write::{MOST_BYTES, compress};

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

const HEADER: usize = 16;
const FORMAT_VERSION: u8 = 2;

const SHUFFLED: u8 = 1;
const UNCOMPRESSED: u8 = 2;
const BIT_SHUFFLED: u8 = 4;
const NEVER_SPLIT: u8 = 16;
const COMPRESSOR_SHIFT: u8 = 5;
const BLOSCLZ: u8 = 0;
const LZ4: u8 = 1;

/// How the bytes of a frame are divided.
#[derive(Clone, Copy)]
struct Division {
    flags: u8,
    element_size: usize,
    block_size: usize,
}

impl Division {
    fn streams_in(&self, block_length: usize) -> usize {
        let Self { flags, element_size, block_size } = *self;
        let is_worth_it = element_size <= 16 && block_size / element_size >= 128;
        if flags & NEVER_SPLIT == 0 && is_worth_it && block_length == block_size { element_size } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decompressed(frame: &[u8]) -> Result<Vec<u8>, Error> {
        let frame = Frame::new(frame)?;
        let mut bytes = vec![0; frame.decompressed_size().min(1 << 20)];
        frame.decompress(&mut bytes).map(|()| bytes)
    }

    #[test]
    fn any_length_and_any_entropy_come_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in [0, 1, 3, 4, 511, 512, 515, 262_143, 262_144, 262_145, 600_002] {
            for greatest in [0, 3, 255] {
                let bytes: Vec<_> = (0..length).map(|_| rng.u8(..=greatest)).collect();
                let frame = compress(&bytes);
                assert!(decompressed(&frame).unwrap() == bytes, "{length} bytes up to {greatest}");
                assert!(frame.len() <= if greatest == 0 { length / 100 + 100 } else { length + HEADER });
            }
        }
    }

    #[test]
    fn a_mutated_frame_is_read_or_refused() {
        let mut rng = fastrand::Rng::with_seed(2);
        let good = compress(&(0..4000u32).flat_map(|number| (number / 7).to_le_bytes()).collect::<Vec<_>>());
        let mut refused = 0;
        for round in 0..5000 {
            let mut frame = good.clone();
            // LZ4's streams are good noise for BloscLZ.
            frame[2] &= if round % 2 == 0 { u8::MAX } else { SHUFFLED };
            for _ in 0..rng.usize(1..4) {
                let reach = if rng.bool() { 32 } else { good.len() };
                frame[rng.usize(..reach)] = rng.u8(..);
            }
            refused += usize::from(decompressed(&frame).is_err());
        }
        assert!((2500..5000).contains(&refused), "{refused}");
    }
}
