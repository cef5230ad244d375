//! Damaged and oversized files.

use std::fs;

use broadleaf_testkit::{Outcome, assert_fails, cpu_stream};
use broadleaf_volume::*;

use crate::reference::*;
use crate::surgery::*;

fn saved(codec: Codec) -> Outcome<Vec<u8>> {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    Volume::from_points(&stream, &[[0; 3]], &unit_voxels())?.save(&stream, &file, codec)?;
    Ok(fs::read(&file)?)
}

fn with(good: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&good[..at], bytes, &good[at + bytes.len()..]].concat()
}

#[test]
fn a_damaged_file_gives_an_error_that_says_what_is_wrong() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let (good, zip, blosc) = (saved(Codec::None)?, saved(Codec::Zip)?, saved(Codec::Blosc)?);
    let (grid, tree) = (16 + 176 + 1, 16 + 176 + 1 + TREE);
    let mut blind = good[grid..].to_vec();
    add_blind(&mut blind, "b", &[(0, 0, 1, &[0; 32])]);
    let record = blind.len() - 288;
    for (bytes, cause) in [
        (good[..good.len() - 1].to_vec(), "truncated"),
        (good[..20].to_vec(), "truncated"),
        (blosc[..blosc.len() - 1].to_vec(), "truncated"),
        (with(&good, 16, &[0xff; 8]), "truncated"),
        (with(&good, 14, &[9]), "unknown codec"),
        (with(&good, 11, &[9]), "NanoVDB version"),
        (with(&good, tree, &(1u64 << 40).to_le_bytes()), "past the end"),
        (with(&good, tree + 32, &[0xff; 4]), "the count of 4294967295 leaves"),
        (with(&good, tree + 32, &[0]), "reaches 1 leaves, and its header says 0"),
        (with(&good, grid - 1, b"x"), "unterminated"),
        (with(&good, grid + 40, &[b'x'; 256]), "unterminated"),
        (with(&good, grid + FLAGS, &[35]), "claims a long name"),
        (with(&good, grid + 384, &[0; 8]), "singular"),
        (with(&good, grid + 456, &[0; 8]), "inverse"),
        (with(&good, tree + 64 + 96 + 8, &[1; 8]), "child offset"),
        (with(&zip, 16, &(1u64 << 33).to_le_bytes()), "compressed bytes can hold"),
        (with(&zip, 16, &(1u64 << 40).to_le_bytes()), "size limit"),
        (with(&zip, zip.len() - 4, &[0; 4]), "damaged"),
        (with(&blosc, grid + 8 + 2, &[4 << 5]), "Zstandard"),
        (with(&blosc, grid + 8 + 16, &[0xff; 4]), "Blosc data is damaged"),
        (with(&blind, 648, &[0xff; 4]), "blind records"),
        (with(&blind, record + 8, &[0xff; 8]), "\"b\" reaches past the end"),
        (with(&blind, record + 32, &[b'x'; 256]), "unterminated"),
        ([&good[..], b"trailing"].concat(), "no magic number at byte 305409"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS pointer"),
        (b" BDV\0\0\0\0".to_vec(), "truncated: the header"),
        (Vec::new(), "empty"),
    ] {
        fs::write(&file, bytes)?;
        assert_fails!(Volume::load(&stream, &file), cause);
        assert_fails!(Volume::load(&stream, &file), &*file.path().to_string_lossy());
    }
    Ok(())
}

#[test]
fn the_limit_is_on_all_decoded_grids_together() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let size = grid_of(&[[0; 3]], Contents::voxels())?.len() as u64;
    let up_to = |bytes| LoadOptions::new().max_bytes(bytes);
    fs::write(&file, [saved(Codec::None)?, saved(Codec::Zip)?, saved(Codec::Blosc)?].concat())?;
    assert_eq!(Volume::load_with(&stream, &file, &up_to(3 * size))?.len(), 3);
    let refused = Volume::load_with(&stream, &file, &up_to(3 * size - 1));
    assert!(matches!(&refused, Err(Error::TooLarge(cause)) if cause.contains("grid 2")), "{refused:?}");
    assert_eq!(Volume::load_with(&stream, &file, &up_to(size).name(""))?.len(), 1);

    let quantised = retyped(13, &[0; 16 + 256], 0)?;
    let decoded = Volume::from_bytes(&stream, &quantised)?.grid().len() as u64;
    Volume::from_bytes_with(&stream, &quantised, &up_to(decoded))?;
    assert_fails!(Volume::from_bytes_with(&stream, &quantised, &up_to(decoded - 1)), "decoding its values");
    Ok(())
}
