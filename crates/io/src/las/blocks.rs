//! The independently compressed blocks of a LAZ file, which the format calls chunks: finding them, and
//! decoding several at once.

use std::io::Cursor;
use std::num::NonZero;
use std::{panic, thread};

use laz::laszip::ChunkTable;

use super::codec::{Codec, check_start, guarded};
use super::header::{Header, field};
use crate::collector::Collector;
use crate::error::{Fault, Place};
use crate::source::Source;

/// A block with more points than this is decoded straight into the result, and not into memory of its own.
const MOST_BUFFERED: u64 = 1 << 20;

/// More than an entry of the table takes, and than its own header and last bytes do.
const MOST_ENTRY_BYTES: u64 = 16;

#[derive(Clone, Copy)]
struct Block {
    start: u64,
    size: u64,
    count: u64,
}

pub(super) fn read(source: &mut Source, header: &Header, out: &mut Collector) -> Result<(), Fault> {
    // The length of a compressed file does not vouch for its count, so no room is made for it.
    out.allow(header.count)?;
    let codec = Codec::read(source, header)?;
    let blocks = if codec.has_table {
        read_table(source, header, &codec)?
    } else {
        vec![Block { start: header.start, size: header.end - header.start, count: header.count }]
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    for group in blocks.chunks(threads) {
        if group.len() > 1 && group.iter().all(|block| block.count <= MOST_BUFFERED) {
            for steps in decode_together(source, &codec, group)?.into_iter().flatten() {
                out.push(header.position(steps))?;
            }
            continue;
        }
        for block in group {
            let bytes = source.bytes_at(block.start, block.size)?;
            codec.decode(&bytes, block.count, Place::Byte(block.start), |steps| {
                out.push(header.position(steps))
            })?;
        }
    }
    Ok(())
}

/// The threads are the call's own, since a pool would not survive a fork.
fn decode_together(source: &mut Source, codec: &Codec, group: &[Block]) -> Result<Vec<Vec<[i32; 3]>>, Fault> {
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for block in group {
            let bytes = source.bytes_at(block.start, block.size)?;
            workers.push(thread::Builder::new().spawn_scoped(scope, move || {
                let mut points = Vec::new();
                let keep = |steps| {
                    points.push(steps);
                    Ok(())
                };
                codec.decode(&bytes, block.count, Place::Byte(block.start), keep).map(|()| points)
            })?);
        }
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|bug| panic::resume_unwind(bug)))
            .collect()
    })
}

/// The blocks that hold points. They follow the table's offset, and the table follows them.
fn read_table(source: &mut Source, header: &Header, codec: &Codec) -> Result<Vec<Block>, Fault> {
    let (first, length) = (header.start + 8, source.length());
    if header.count == 0 && header.end <= first {
        return Ok(Vec::new());
    }
    let mut word_at = |offset| source.bytes_at(offset, 8).map(|bytes| u64::from_le_bytes(field(&bytes, 0)));
    let table = match word_at(header.start)? {
        // A writer that cannot seek puts the offset at the end.
        u64::MAX => word_at(length - 8)?,
        offset => offset,
    };
    if table < first || table > length - 8 {
        let cause =
            format!("the file is cut short or unfinished: its chunk table is at byte {table} of {length}");
        return Err(Place::Byte(header.start).fault(cause));
    }
    let (place, listed) = (Place::Byte(table), word_at(table)? >> 32);
    let damaged = |cause: String| place.fault(format!("the chunk table is damaged: {cause}"));
    // A block starts with a whole record, though the last may be empty.
    if listed > (table - first) / header.record_size as u64 + 1 {
        return Err(damaged(format!("{listed} chunks do not fit in {} bytes", table - first)));
    }
    let bytes = source.bytes_at(table, (length - table).min((listed + 2) * MOST_ENTRY_BYTES))?;
    let entries = guarded(|| {
        if listed > 0 {
            check_start(&bytes[8..])?;
        }
        ChunkTable::read(&mut Cursor::new(&bytes), codec.block_points.is_none())
    })
    .map_err(|cause| damaged(cause.to_string()))?;

    let (mut blocks, mut start, mut total) = (Vec::new(), first, 0u64);
    for entry in &entries {
        let left = header.count.saturating_sub(total);
        let (size, count) =
            (entry.byte_count, codec.block_points.map_or(entry.point_count, |full| full.min(left)));
        if size > table - start {
            return Err(damaged(format!("the chunk of {size} bytes at byte {start} runs into it")));
        }
        if count > 0 {
            blocks.push(Block { start, size, count });
        } else if size >= header.record_size as u64 && codec.block_points.is_some() {
            return Err(
                Place::Byte(start).fault(format!("more points follow the {total} that the header claims"))
            );
        }
        (start, total) = (start + size, total.saturating_add(count));
    }
    if total != header.count {
        return Err(
            place.fault(format!("the header claims {} points, and the chunks hold {total}", header.count))
        );
    }
    Ok(blocks)
}
