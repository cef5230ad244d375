//! The checksums of grids in files.

use std::fs;

use broadleaf_device::Buffer;
use broadleaf_testkit::{Outcome, assert_fails, cpu_stream, data};
use broadleaf_volume::{Channel, Codec, Contents, Transform, Volume, VolumeOptions};
use crc32fast::hash;

use crate::reference::unit_voxels;
use crate::surgery::*;

const CHECKSUM: usize = 8;
const VERSION: usize = 16;
const NAME: usize = 40;
const NO_TAIL: u32 = u32::MAX;

fn load(bytes: &[u8]) -> Outcome<Vec<Volume>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    Ok(Volume::load_all(&cpu_stream(), &file)?)
}

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at] ^= 1;
    bytes
}

#[test]
fn a_flipped_bit_in_our_own_file_is_refused() -> Outcome {
    let (stream, file) = (cpu_stream(), tempfile::NamedTempFile::new()?);
    let valued = Volume::from_points(&stream, &[[0; 3]], &unit_voxels().contents(Contents::values(1.0f32)))?;
    let mut indexed = Volume::from_points(&stream, &[[0; 3]], &unit_voxels())?;
    indexed.set_channel(&stream, Channel::new("c", &Buffer::from_slice(&stream, &[2.0f32])?, 1)?)?;
    Volume::save_all(&stream, &[&valued, &indexed], &file, Codec::None)?;
    let (good, first) = (fs::read(&file)?, 16 + 2 * 177);
    let second = first + get::<u64>(&good, first + SIZE) as usize;
    assert_eq!(load(&good)?.len(), 2);
    for (at, message) in [
        (first + NAME, "grid 0 (\"\"): its header does not match"),
        (second - 4, "grid 0 (\"\"): its contents do not match"),
        (second + NAME, "grid 1 (\"\"): its header does not match"),
        (good.len() - 28, "grid 1 (\"\"): its contents do not match"),
    ] {
        assert_fails!(load(&flipped(&good, at)), message);
    }
    Ok(())
}

#[test]
fn a_flipped_bit_in_nanovdbs_file_is_refused() -> Outcome {
    let Some(path) = data("nvdb/small_f32_none.nvdb") else { return Ok(()) };
    let good = fs::read(path)?;
    assert_eq!(load(&good)?.len(), 1);
    assert_fails!(load(&flipped(&good, good.len() - 100)), "its contents do not match its checksum");
    Ok(())
}

#[test]
fn a_checksum_of_the_head_alone_covers_the_headers() -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::values(0.0f32))?;
    let head = hash(&grid[VERSION..ROOT]);
    put(&mut grid, CHECKSUM, [head, NO_TAIL]);
    assert_eq!(load(&flipped(&grid, grid.len() - 4))?.len(), 1);
    assert_fails!(load(&flipped(&grid, NAME)), "its header does not match");
    Ok(())
}

#[test]
fn an_old_checksum_covers_the_root_and_each_node() -> Outcome {
    let mut grid = grid_of(&[[0; 3]], Contents::values(0.0f32))?;
    put(&mut grid, VERSION, 32u32 << 21 | 3 << 10 | 3);
    let [leaf, lower, upper] = [0, 1, 2].map(|level| first_node(&grid, level));
    let (head, sums) = (
        hash(&grid[VERSION..upper]),
        [upper..lower, lower..leaf, leaf..grid.len()].map(|node| hash(&grid[node])),
    );
    for tail in [hash(bytemuck::bytes_of(&sums)), hash(bytemuck::bytes_of(&sums.map(u64::from)))] {
        put(&mut grid, CHECKSUM, [head, tail]);
        assert_eq!(load(&grid)?.len(), 1);
        assert_fails!(load(&flipped(&grid, ROOT + 28)), "its header does not match");
        assert_fails!(load(&flipped(&grid, grid.len() - 4)), "its contents do not match");
    }
    Ok(())
}

#[test]
fn the_headers_that_fvdb_edits_after_summing_them_are_accepted() -> Outcome {
    let (stream, options) = (cpu_stream(), VolumeOptions::new(Transform::uniform(0.5)?).name("room"));
    let mut saved = Volume::from_points(&stream, &[[0; 3]], &options)?.to_bytes(&stream)?;
    let mut built = saved.clone();
    built[NAME..560].fill(0);
    for entry in [0, 4, 8, 9, 13, 17, 21] {
        put(&mut built, 296 + 4 * entry, 1.0f32);
        put(&mut built, 384 + 8 * entry, 1.0f64);
    }
    put(&mut built, 608, [1.0f64; 3]);
    put(&mut saved, CHECKSUM, [hash(&built[VERSION..ROOT]), NO_TAIL]);
    assert_eq!(load(&saved)?[0].name(), "room");
    assert_fails!(load(&flipped(&saved, 560)), "its header does not match");
    for (name, is_accepted) in [("fvdb_jdatafloat32", true), ("other", false)] {
        let mut extended = saved.clone();
        add_blind(&mut extended, name, &[(0, 0, 1, &[0; 32])]);
        assert_eq!(load(&extended).is_ok(), is_accepted);
    }
    Ok(())
}
