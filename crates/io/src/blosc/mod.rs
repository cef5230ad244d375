//! The Blosc-1 frames that NanoVDB files use: LZ4 or BloscLZ over shuffled bytes.
//!
//! A frame is a header, the offset of each block, and the blocks. A block is one stream, or one for each byte of
//! an element, and a stream is its length and then its bytes, which are not compressed if they fill it.
#![forbid(unsafe_code)]

mod blosclz;
mod layout;
mod read;
mod write;

pub use read::{Error, Frame};
pub use write::{MOST_BYTES, compress};
