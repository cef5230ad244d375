//! The input picks a sound grid and patches it, since even the smallest tree has 300 kB. What loads is used.
#![no_main]

#[path = "../../../crates/sampling/tests/sampling/exercise.rs"]
mod exercise;

use std::sync::LazyLock;

use broadleaf_device::{Device, Stream};
use broadleaf_volume::{LoadOptions, Volume};

const GRID_TYPE: usize = 636;

fn stream() -> Stream {
    Stream::new(&Device::cpu()).unwrap()
}

static SEEDS: LazyLock<Vec<(Vec<usize>, Vec<u8>)>> = LazyLock::new(|| {
    let grids = exercise::seed_grids(&stream()).unwrap();
    grids.into_iter().map(|grid| (exercise::busy_lines(&grid), grid)).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [seed, type_change, patches @ ..] = input else { return };
    let (lines, grid) = &SEEDS[usize::from(*seed) % SEEDS.len()];
    let (mut grid, mut patches) = (grid.clone(), patches);
    grid[GRID_TYPE] ^= type_change % 32;
    while let [line, place, rest @ ..] = patches {
        let at = lines[usize::from(*line) % lines.len()] + usize::from(place % 32);
        let length = usize::from(place / 32 + 1).min(rest.len()).min(grid.len() - at);
        grid[at..at + length].copy_from_slice(&rest[..length]);
        patches = &rest[length..];
    }
    let stream = stream();
    if let Ok(volume) = Volume::from_bytes_with(&stream, &grid, &LoadOptions::new().max_bytes(16 << 20)) {
        exercise::exercise(&stream, volume).unwrap();
    }
});
