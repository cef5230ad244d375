use std::io::Cursor;

use broadleaf_io::Error;
use broadleaf_testkit::{Rng, assert_fails};
use laz::encoders::ArithmeticEncoder;
use laz::models::ArithmeticModelBuilder;
use laz::record::FieldCompressor;
use laz::{LasZipCompressor, LazVlrBuilder};

use crate::points_of;

const POINT_SIZES: [usize; 11] = [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67];
const EXTRA_BYTES: usize = 3;
const HEADER_SIZE: usize = 375;
const COUNT_AT: usize = 247;
const ORIGIN: [f64; 3] = [500_000.0, 5_400_000.0, -10.0];
const SCALE: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Plain,
    Chunks(usize),
    VariableChunks(usize),
}

fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}

fn steps(point: usize) -> [i32; 3] {
    [point as i32 * 7, -(point as i32 % 1000), (point as i32).wrapping_mul(1 << 28)]
}

fn positions(count: usize) -> Vec<[f64; 3]> {
    (0..count)
        .map(|point| [0, 1, 2].map(|axis| f64::from(steps(point)[axis]) * SCALE + ORIGIN[axis]))
        .collect()
}

/// The times hop between far-apart sequences by every kind of step, so that they use every code.
fn records(format: usize, count: usize) -> Vec<Vec<u8>> {
    let (mut rng, mut clocks, mut clock) =
        (Rng::with_seed(3), [1i64 << 40, 1 << 44, 1 << 48, 1 << 52, 1 << 56], 0);
    let record = |point| {
        let mut record: Vec<_> = (0..POINT_SIZES[format] + EXTRA_BYTES).map(|_| rng.u8(..4)).collect();
        put(&mut record, 0, steps(point).map(i32::to_le_bytes).as_flattened());
        clock = if rng.u8(..40) == 0 { rng.usize(..clocks.len()) } else { clock };
        clocks[clock] += rng.choice([0, 1, 100, 100, 100, 300, 5000, 900_000, -200, -90_000]).unwrap();
        if ![0, 2].contains(&format) {
            put(&mut record, if format < 6 { 20 } else { 22 }, &clocks[clock].to_le_bytes());
        }
        record
    };
    (0..count).map(record).collect()
}

fn header(format: usize, count: usize, laszip: Option<&laz::LazVlr>) -> Vec<u8> {
    let mut bytes = vec![0; HEADER_SIZE];
    put(&mut bytes, 0, b"LASF");
    put(&mut bytes, 24, &[1, 4]);
    put(&mut bytes, 94, &(HEADER_SIZE as u16).to_le_bytes());
    put(&mut bytes, 100, &[laszip.is_some().into(), 0, 0, 0, format as u8 | u8::from(laszip.is_some()) << 7]);
    put(&mut bytes, 105, &((POINT_SIZES[format] + EXTRA_BYTES) as u16).to_le_bytes());
    put(
        &mut bytes,
        131,
        [[SCALE; 3], ORIGIN].map(|row| row.map(f64::to_le_bytes)).as_flattened().as_flattened(),
    );
    put(&mut bytes, COUNT_AT, &(count as u64).to_le_bytes());
    if let Some(laszip) = laszip {
        let mut record = vec![0; 54];
        laszip.write_to(&mut record).unwrap();
        let size = record.len() as u16 - 54;
        put(&mut record, 2, b"laszip encoded");
        put(&mut record, 18, [22204, size].map(u16::to_le_bytes).as_flattened());
        bytes.extend(record);
    }
    let start = bytes.len() as u32;
    put(&mut bytes, 96, &start.to_le_bytes());
    bytes
}

fn laszip(format: usize) -> LazVlrBuilder {
    LazVlrBuilder::default().with_point_format(format as u8, EXTRA_BYTES as u16).unwrap()
}

pub fn file(format: usize, count: usize, storage: Storage) -> Vec<u8> {
    let records = records(format, count);
    let laszip = match storage {
        Storage::Plain => return [header(format, count, None), records.concat()].concat(),
        Storage::Chunks(size) => laszip(format).with_fixed_chunk_size(size as u32).build(),
        Storage::VariableChunks(_) => laszip(format).with_variable_chunk_size().build(),
    };
    let mut bytes = Cursor::new(header(format, count, Some(&laszip)));
    bytes.set_position(bytes.get_ref().len() as u64);
    let mut compressor = LasZipCompressor::new(bytes, laszip).unwrap();
    match storage {
        Storage::VariableChunks(size) => {
            compressor.compress_chunks(records.chunks(size).map(<[_]>::concat)).unwrap()
        }
        _ => compressor.compress_many(&records.concat()).unwrap(),
    }
    compressor.done().unwrap();
    compressor.into_inner().into_inner()
}

fn start_of_points(bytes: &[u8]) -> usize {
    u32::from_le_bytes(bytes[96..100].try_into().unwrap()) as usize
}

#[test]
fn every_point_format_reads_in_every_storage() {
    for format in 0..POINT_SIZES.len() {
        for storage in
            [Storage::Plain, Storage::Chunks(1500), Storage::Chunks(50_000), Storage::VariableChunks(1700)]
        {
            for count in [0, 1, 3000, 4501] {
                let points =
                    points_of("a.las", file(format, count, storage)).map_err(|error| error.to_string());
                assert!(points.unwrap().into_f64() == positions(count), "{format} {storage:?} {count}");
            }
        }
    }
}

#[test]
fn records_after_the_points_and_a_table_offset_at_the_end_are_followed() {
    let mut extended = file(6, 5, Storage::Plain);
    let end = extended.len() as u64;
    put(&mut extended, 235, &end.to_le_bytes());
    extended.extend([0; 200]);
    let mut piped = file(1, 5, Storage::Chunks(2));
    let start = start_of_points(&piped);
    piped.extend_from_within(start..start + 8);
    put(&mut piped, start, &[0xff; 8]);
    for bytes in [extended, piped] {
        assert_eq!(points_of("a.laz", bytes).unwrap().into_f64(), positions(5));
    }
}

#[test]
fn every_truncation_and_every_count_that_lies_is_refused() {
    for (format, storage) in [
        (1, Storage::Plain),
        (1, Storage::Chunks(4)),
        (7, Storage::Chunks(4)),
        (6, Storage::VariableChunks(4)),
    ] {
        let whole = file(format, 6, storage);
        for length in 0..whole.len() {
            assert!(
                matches!(points_of("a.las", &whole[..length]), Err(Error::Malformed { .. })),
                "{storage:?} {length}"
            );
        }
        for count in [0, 4, 5, 7, 500_000_000, u64::MAX] {
            let mut bytes = whole.clone();
            put(&mut bytes, COUNT_AT, &count.to_le_bytes());
            let outcome = points_of("a.las", bytes);
            assert!(
                matches!(outcome, Err(Error::Malformed { .. } | Error::TooLarge { .. })),
                "{storage:?} {count}"
            );
        }
    }
}

#[test]
fn sizes_that_the_decoder_would_trust_are_checked() {
    for (format, after_first_record, message) in
        [(1, 0, "out of range"), (6, 4, "layers do not add up"), (6, 52, "out of range")]
    {
        let mut bytes = file(format, 50, Storage::Chunks(100));
        let at = start_of_points(&bytes) + 8 + POINT_SIZES[format] + EXTRA_BYTES + after_first_record;
        put(&mut bytes, at, &[0xff; 4]);
        assert_fails!(points_of("a.laz", bytes), message);
    }
    let whole = file(1, 50, Storage::Chunks(100));
    let table = u64::from_le_bytes(whole[start_of_points(&whole)..][..8].try_into().unwrap()) as usize;
    for (at, value, message) in [
        (table + 4, &[0xff; 4][..], "4294967295 chunks do not fit"),
        (table + 8, &[0xff; 4], "out of range"),
        (HEADER_SIZE + 54 + 32, &[0, 0], "do not make a point of 31 bytes"),
        (HEADER_SIZE + 2, b"other", "no LASzip record"),
        (131, &[0; 8], "the scale not 0"),
        (105, &[4, 0], "at least 28 bytes"),
        (104, &[11], "point format 11"),
        (0, b"x", "does not start with LASF"),
    ] {
        let mut bytes = whole.clone();
        put(&mut bytes, at, value);
        assert_fails!(points_of("a.laz", bytes), message);
    }
}

#[test]
fn a_time_that_switches_sequence_for_ever_overflows_no_stack() {
    let (records, mut coordinates) = (records(1, 2), laz::las::v2::LasPoint0Compressor::default());
    let mut bytes = header(1, 2, Some(&laszip(1).build()));
    // The oldest compressor has one block and no table.
    put(&mut bytes, HEADER_SIZE + 54, &[1]);
    coordinates.compress_first(&mut bytes, &records[0][..20]).unwrap();
    bytes.extend(&records[0][20..]);
    let (mut encoder, mut events) = (ArithmeticEncoder::new(bytes), ArithmeticModelBuilder::new(6).build());
    coordinates.compress_with(&mut encoder, &records[1][..20]).unwrap();
    (0..1_000_000).for_each(|_| encoder.encode_symbol(&mut events, 3).unwrap());
    encoder.done().unwrap();
    assert_fails!(points_of("a.laz", encoder.into_inner()), "keeps switching");
}
