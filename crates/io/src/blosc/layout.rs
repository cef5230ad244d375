//! The parts of a frame that reading and writing share.

pub const HEADER: usize = 16;
pub const FORMAT_VERSION: u8 = 2;

pub const SHUFFLED: u8 = 1;
pub const UNCOMPRESSED: u8 = 2;
pub const BIT_SHUFFLED: u8 = 4;
pub const NEVER_SPLIT: u8 = 16;
pub const COMPRESSOR_SHIFT: u8 = 5;
pub const BLOSCLZ: u8 = 0;
pub const LZ4: u8 = 1;

/// How the bytes of a frame are divided.
#[derive(Clone, Copy)]
pub struct Division {
    pub flags: u8,
    pub element_size: usize,
    pub block_size: usize,
}

impl Division {
    pub fn streams_in(&self, block_length: usize) -> usize {
        let Self { flags, element_size, block_size } = *self;
        let is_worth_it = element_size <= 16 && block_size / element_size >= 128;
        if flags & NEVER_SPLIT == 0 && is_worth_it && block_length == block_size { element_size } else { 1 }
    }
}
