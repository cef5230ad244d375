//! The input is a frame, except for the length in its header, and is also data to compress.
#![no_main]

use broadleaf_io::blosc::{Frame, compress};

fn decompressed(frame: &[u8]) -> Option<Vec<u8>> {
    let frame = Frame::new(frame).ok().filter(|frame| frame.decompressed_size() <= 1 << 16)?;
    let mut bytes = vec![0; frame.decompressed_size()];
    frame.decompress(&mut bytes).ok().map(|()| bytes)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut frame = bytes.to_vec();
    if let Some(length) = frame.get_mut(12..16) {
        length.copy_from_slice(&(bytes.len() as u32).to_le_bytes());
    }
    decompressed(&frame);
    let start = &bytes[..bytes.len().min(1024)];
    assert_eq!(decompressed(&compress(start)).as_deref(), Some(start));
});
