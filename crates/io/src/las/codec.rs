//! Decoding one block of a LAZ file. The `laz` crate trusts its input, so it is given only what was checked.

use std::io::{self, Cursor};
use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laz::record::{LayeredPointRecordDecompressor, RecordDecompressor, SequentialPointRecordDecompressor};
use laz::{DecompressionSelection, LazItem, LazItemType, LazVlr};

use super::header::{Header, field, steps_of};
use super::times::SkippedTimes;
use crate::error::{Fault, Place};
use crate::source::Source;

/// The part of a record of formats 6 to 10 that has the coordinates, and the layers that it is stored in.
const CORE_SIZE: usize = 30;
const CORE_LAYERS: usize = 9;

/// In formats 0 to 5 each extra byte needs a model of 2 kB, which is made anew for each block.
const MOST_INTERLEAVED_BYTES: usize = 1024;

/// How many points are decoded under one guard.
const RUN: u64 = 1024;

pub(super) struct Codec {
    pub has_table: bool,
    /// The points of each block but the last, or `None` if the table has their numbers.
    pub block_points: Option<u64>,
    items: Vec<LazItem>,
    record_size: usize,
    /// How many layers a block has, or 0 if its fields are interleaved.
    layers: usize,
}

impl Codec {
    pub fn read(source: &mut Source, header: &Header) -> Result<Self, Fault> {
        let Some((place, bytes)) = header.find_record(source, LazVlr::USER_ID, LazVlr::RECORD_ID)? else {
            return Err(
                Place::Byte(header.start).fault("the points are compressed, and no LASzip record says how")
            );
        };
        let damaged = |cause: &str| place.fault(format!("the LASzip record is damaged: {cause}"));
        let record = LazVlr::from_buffer(&bytes).map_err(|cause| damaged(&cause.to_string()))?;
        let (items, record_size) = (record.items().clone(), header.record_size);
        if items.iter().map(|item| usize::from(item.size())).sum::<usize>() != record_size {
            return Err(damaged(&format!("its fields do not make a point of {record_size} bytes")));
        }
        let compressor = u16::from_le_bytes(field(&bytes, 0));
        let is_layered = items[0].item_type() == LazItemType::Point14;
        let mut layers = 0;
        for (at, item) in items.iter().enumerate() {
            let own = layers_of(item).filter(|&own| (own > 0) == is_layered);
            let is_core = matches!(item.item_type(), LazItemType::Point10 | LazItemType::Point14);
            let is_repeat = items[..at]
                .iter()
                .any(|earlier| discriminant(&earlier.item_type()) == discriminant(&item.item_type()));
            layers +=
                own.filter(|_| is_core == (at == 0) && !is_repeat && compressor > 0).ok_or_else(|| {
                    let (kind, version, size) = (item.item_type(), item.version(), item.size());
                    Fault::Unsupported(format!(
                        "LAZ field {at} cannot be read: {kind:?}, version {version}, of {size} bytes"
                    ))
                })?;
        }
        if !is_layered && record_size > MOST_INTERLEAVED_BYTES {
            return Err(Fault::Unsupported(format!(
                "compressed points of formats 0 to 5 may have {MOST_INTERLEAVED_BYTES} bytes, and these have {record_size}"
            )));
        }
        let block_points = (!record.uses_variable_size_chunks()).then_some(record.chunk_size().into());
        Ok(Self { has_table: compressor > 1, block_points, items, record_size, layers })
    }

    pub fn decode(
        &self,
        block: &[u8],
        count: u64,
        place: Place,
        mut emit: impl FnMut([i32; 3]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let damaged = |cause: io::Error| {
            let cause = if cause.kind() == io::ErrorKind::UnexpectedEof {
                "it ends too soon".into()
            } else {
                cause.to_string()
            };
            place.fault(format!("the chunk of {count} compressed points is damaged: {cause}"))
        };
        let core;
        let (mut decoder, size): (Box<dyn RecordDecompressor<_>>, _) = if self.layers > 0 {
            core = self.core_of(block, count).map_err(damaged)?;
            (Box::new(self.layered(&core).map_err(damaged)?), CORE_SIZE)
        } else {
            (Box::new(self.interleaved(block).map_err(damaged)?), self.record_size)
        };
        let mut records = Vec::new();
        for first in (0..count).step_by(RUN as usize) {
            records.resize(RUN.min(count - first) as usize * size, 0);
            guarded(|| decoder.decompress_many(&mut records)).map_err(damaged)?;
            records.chunks_exact(size).try_for_each(|record| emit(steps_of(record)))?;
        }
        // There is no checksum, but damage seldom leaves the decoder exactly at the end.
        if self.layers == 0 && self.has_table && decoder.get().position() != block.len() as u64 {
            return Err(damaged(io::Error::other("it is longer than its points")));
        }
        Ok(())
    }

    fn interleaved<'a>(
        &self,
        block: &'a [u8],
    ) -> io::Result<impl RecordDecompressor<Cursor<&'a [u8]>> + use<'a>> {
        check_start(block.get(self.record_size..).unwrap_or_default())?;
        let mut decoder = SequentialPointRecordDecompressor::new(Cursor::new(block));
        for item in &self.items {
            match (item.item_type(), item.version()) {
                (LazItemType::GpsTime, 2) => decoder.add_field_decompressor(SkippedTimes::new()),
                _ => decoder.set_fields_from(&vec![*item]).map_err(io::Error::other)?,
            }
        }
        Ok(decoder)
    }

    fn layered<'a>(&self, core: &'a [u8]) -> io::Result<impl RecordDecompressor<Cursor<&'a [u8]>> + use<'a>> {
        let mut decoder = LayeredPointRecordDecompressor::new(Cursor::new(core));
        decoder.set_fields_from(&self.items[..1].to_vec()).map_err(io::Error::other)?;
        decoder.set_selection(DecompressionSelection::base().decompress_z());
        Ok(decoder)
    }

    /// A layered block is its first record, its count, the sizes of its layers and then the layers. This gives
    /// the same of the core alone, up to the first two layers, which are x with y, and z.
    fn core_of(&self, block: &[u8], count: u64) -> io::Result<Vec<u8>> {
        let (head, layers) = block
            .split_at_checked(self.record_size + 4 + 4 * self.layers)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let (first, numbers) = head.split_at(self.record_size);
        let number = |at: usize| u64::from(u32::from_le_bytes(field(numbers, 4 * at)));
        if number(0) != count {
            return Err(io::Error::other(format!("it says that it has {}", number(0))));
        }
        if (1..=self.layers).map(number).sum::<u64>() != layers.len() as u64 {
            return Err(io::Error::other("its layers do not add up to its size"));
        }
        let (xy, z) = layers[..(number(1) + number(2)) as usize].split_at(number(1) as usize);
        check_start(xy).and(check_start(z))?;
        Ok([&first[..CORE_SIZE], &numbers[..4 + 4 * CORE_LAYERS], xy, z].concat())
    }
}

/// How many layers a field has, which is 0 if it is interleaved, or `None` if it is not a known field.
fn layers_of(item: &LazItem) -> Option<usize> {
    use LazItemType::*;
    match (item.item_type(), item.size(), item.version()) {
        (Point10, 20, 1 | 2) | (GpsTime, 8, 1 | 2) | (RGB12, 6, 1 | 2) | (WavePacket13, 29, 1 | 2) => Some(0),
        (Byte(_), 1.., 1 | 2) => Some(0),
        (Point14, 30, 3 | 4) => Some(CORE_LAYERS),
        (RGB14, 6, 3 | 4) | (WavePacket14, 29, 3 | 4) => Some(1),
        (RGBNIR14, 8, 3 | 4) => Some(2),
        (Byte14(_), size, 3 | 4) => Some(size.into()),
        _ => None,
    }
}

/// The arithmetic decoder stays within its tables as long as its value is less than its range. Every step
/// keeps that true, and only these first bytes make it false to begin with.
pub(super) fn check_start(stream: &[u8]) -> io::Result<()> {
    if stream.starts_with(&[0xff; 4]) { Err(io::Error::other("its code is out of range")) } else { Ok(()) }
}

/// The checks leave no known way to make the decoder panic, except for overflow in a debug build.
pub(super) fn guarded<T>(decode: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(io::Error::other("it cannot be decoded")))
}
