//! Mutated grids and files are refused, or load as volumes that are sound.

use std::fs;

use broadleaf_device::Stream;
use broadleaf_testkit::{Outcome, Rng, cpu_stream, data, on_both_devices};
use broadleaf_volume::{Codec, Error, LoadOptions, Volume};

use crate::exercise::{busy_lines, exercise, seed_grids};

on_both_devices!(mutated_grids, mutated_files);

const GRID_TYPE: usize = 636;

fn mutated(rng: &mut Rng, good: &[u8], lines: &[usize]) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.choice(lines).unwrap() + 4 * rng.usize(..8);
        let Some(word) = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut) else { continue };
        let old = u32::from_le_bytes(*word);
        let choices = [
            0,
            u32::MAX,
            1 << 31,
            old ^ 1 << rng.u32(..32),
            old.wrapping_add(32),
            old.wrapping_sub(1),
            rng.u32(..),
        ];
        *word = rng.choice(choices).unwrap().to_le_bytes();
    }
    if rng.usize(..20) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

/// Says whether it loaded.
fn check(stream: &Stream, loaded: Result<Vec<Volume>, Error>) -> Outcome<bool> {
    match loaded {
        Ok(volumes) => volumes.into_iter().try_for_each(|volume| exercise(stream, volume))?,
        Err(Error::Malformed(_) | Error::Unsupported(_) | Error::TooLarge(_)) => return Ok(false),
        Err(other) => return Err(other.into()),
    }
    Ok(true)
}

fn modest() -> LoadOptions {
    LoadOptions::new().max_bytes(16 << 20)
}

fn mutated_grids(stream: &Stream) -> Outcome {
    let (mut rng, mut loaded, seeds) = (Rng::with_seed(8), 0, seed_grids(&cpu_stream())?);
    for good in &seeds {
        let lines = busy_lines(good);
        for round in 0..300 {
            let mut bytes = mutated(&mut rng, good, &lines);
            if let Some(code) = bytes.get_mut(GRID_TYPE).filter(|_| round % 4 == 0) {
                *code = rng.u8(..28);
            }
            loaded += usize::from(check(
                stream,
                Volume::from_bytes_with(stream, &bytes, &modest()).map(|one| vec![one]),
            )?);
        }
    }
    assert!((200..1000).contains(&loaded), "{loaded} of 1,200 loaded");
    Ok(())
}

fn mutated_files(stream: &Stream) -> Outcome {
    let (mut rng, file, mut seeds) = (Rng::with_seed(9), tempfile::NamedTempFile::new()?, Vec::new());
    let volume = Volume::from_bytes(stream, &seed_grids(stream)?[0])?;
    for codec in [Codec::None, Codec::Zip, Codec::Blosc] {
        Volume::save_all(stream, &[&volume, &volume], &file, codec)?;
        seeds.push(fs::read(&file)?);
    }
    for path in ["nvdb/small_f32_blosc.nvdb", "nvdb/multi_3segments_zip.nvdb"].into_iter().filter_map(data) {
        seeds.push(fs::read(path)?);
    }
    for good in &seeds {
        let (lines, mut refused) = (busy_lines(good), 0);
        for _ in 0..100 {
            fs::write(&file, mutated(&mut rng, good, &lines))?;
            refused += usize::from(!check(stream, Volume::load_with(stream, &file, &modest()))?);
        }
        assert!(refused >= 10, "only {refused} of 100 were refused");
    }
    Ok(())
}
