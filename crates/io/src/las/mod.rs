//! ASPRS LAS 1.0 to 1.4, and its compressed form LAZ. Only the coordinates are read.

mod blocks;
mod codec;
mod header;
mod times;

pub(crate) use header::SIGNATURE;
use header::{Header, steps_of};

use crate::collector::Collector;
use crate::error::{Fault, Place};
use crate::source::{Source, WINDOW};

pub(crate) fn read(source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let header = Header::read(source)?;
    if header.is_compressed {
        return blocks::read(source, &header, out);
    }
    let Header { count, record_size, start, end, .. } = header;
    // Less than a record is padding. More means that the writer never came back to the header.
    let held = (end - start) / record_size as u64;
    if held != count {
        return Err(
            Place::Byte(start).fault(format!("the header claims {count} points, and the file holds {held}"))
        );
    }
    out.expect(count)?;
    let (at_once, mut records) = ((WINDOW / record_size) as u64, Vec::new());
    for first in (0..count).step_by(at_once as usize) {
        records.clear();
        let [offset, size] = [first, at_once.min(count - first)].map(|rows| rows * record_size as u64);
        source.copy_at(start + offset, size, &mut records)?;
        for record in records.chunks_exact(record_size) {
            out.push(header.position(steps_of(record)))?;
        }
    }
    Ok(())
}
