//! The header of a LAS file, and the variable-length records after it.

use crate::error::{Fault, Place};
use crate::source::Source;

pub(crate) const SIGNATURE: &[u8] = b"LASF";

/// The offsets of the header's fields.
mod at {
    pub const VERSION: usize = 24;
    pub const HEADER_SIZE: usize = 94;
    pub const POINTS: usize = 96;
    pub const RECORD_COUNT: usize = 100;
    pub const FORMAT: usize = 104;
    pub const POINT_SIZE: usize = 105;
    pub const SHORT_COUNT: usize = 107;
    pub const SCALE: usize = 131;
    pub const ORIGIN: usize = 155;
    /// From version 1.3.
    pub const WAVEFORMS: usize = 227;
    /// From version 1.4, as is the rest.
    pub const EXTENDED_RECORDS: usize = 235;
    pub const COUNT: usize = 247;
}

const SHORTEST_HEADER: usize = 227;
/// The size of a point of each format, without extra bytes.
const POINT_SIZES: [usize; 11] = [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67];
const COMPRESSION_BITS: u8 = 0xc0;
const RECORD_HEADER_SIZE: u64 = 54;

pub(super) struct Header {
    pub count: u64,
    pub record_size: usize,
    pub is_compressed: bool,
    /// The bytes that belong to the points, within the file.
    pub start: u64,
    pub end: u64,
    size: u64,
    record_count: u32,
    scale: [f64; 3],
    origin: [f64; 3],
}

impl Header {
    pub fn read(source: &mut Source) -> Result<Self, Fault> {
        let fault = |at: usize, cause: String| Err(Place::Byte(at as u64).fault(cause));
        let mut bytes = source.bytes_at(0, SIGNATURE.len() as u64)?;
        if bytes != SIGNATURE {
            return fault(0, "this is not a LAS or LAZ file: it does not start with LASF".into());
        }
        source.copy_at(bytes.len() as u64, (SHORTEST_HEADER - bytes.len()) as u64, &mut bytes)?;
        let [major, minor] = field(&bytes, at::VERSION);
        if major != 1 {
            return Err(Fault::Unsupported(format!("LAS version {major}.{minor} cannot be read")));
        }
        let size = u64::from(u16::from_le_bytes(field(&bytes, at::HEADER_SIZE)));
        let (start, length) = (u64::from(u32::from_le_bytes(field(&bytes, at::POINTS))), source.length());
        if size < SHORTEST_HEADER as u64 || start < size {
            return fault(
                at::HEADER_SIZE,
                format!("the header cannot have {size} bytes and be followed by points at byte {start}"),
            );
        }
        if start > length {
            return fault(
                at::POINTS,
                format!("the file is cut short: its points start at byte {start} of {length}"),
            );
        }
        source.copy_at(bytes.len() as u64, size - bytes.len() as u64, &mut bytes)?;
        let optional = |since: u8, at: usize| {
            let is_there = minor >= since && at + 8 <= bytes.len();
            is_there.then(|| u64::from_le_bytes(field(&bytes, at))).filter(|&value| value != 0)
        };

        let format = bytes[at::FORMAT] & !COMPRESSION_BITS;
        let record_size = usize::from(u16::from_le_bytes(field(&bytes, at::POINT_SIZE)));
        let Some(&least) = POINT_SIZES.get(usize::from(format)) else {
            return Err(Fault::Unsupported(format!("LAS point format {format} cannot be read")));
        };
        if record_size < least {
            return fault(
                at::POINT_SIZE,
                format!("a point of format {format} has at least {least} bytes, not {record_size}"),
            );
        }
        let triple = |at: usize| [0, 8, 16].map(|axis| f64::from_le_bytes(field(&bytes, at + axis)));
        let (scale, origin) = (triple(at::SCALE), triple(at::ORIGIN));
        if !scale.iter().all(|step| step.is_normal()) || !origin.iter().all(|at| at.is_finite()) {
            return fault(
                at::SCALE,
                format!("the scale {scale:?} and offset {origin:?} must be finite, and the scale not 0"),
            );
        }
        let after_points = [optional(3, at::WAVEFORMS), optional(4, at::EXTENDED_RECORDS)];
        Ok(Self {
            count: optional(4, at::COUNT)
                .unwrap_or(u32::from_le_bytes(field(&bytes, at::SHORT_COUNT)).into()),
            record_size,
            is_compressed: bytes[at::FORMAT] & COMPRESSION_BITS != 0,
            start,
            end: after_points.into_iter().flatten().filter(|&at| at >= start).fold(length, u64::min),
            size,
            record_count: u32::from_le_bytes(field(&bytes, at::RECORD_COUNT)),
            scale,
            origin,
        })
    }

    #[inline]
    pub fn position(&self, steps: [i32; 3]) -> [f64; 3] {
        [0, 1, 2].map(|axis| f64::from(steps[axis]) * self.scale[axis] + self.origin[axis])
    }

    /// The place and contents of the variable-length record that has these ids.
    pub fn find_record(
        &self,
        source: &mut Source,
        user: &str,
        id: u16,
    ) -> Result<Option<(Place, Vec<u8>)>, Fault> {
        let mut offset = self.size;
        for _ in 0..self.record_count {
            if offset + RECORD_HEADER_SIZE > self.start {
                break;
            }
            let bytes = source.bytes_at(offset, RECORD_HEADER_SIZE)?;
            offset += RECORD_HEADER_SIZE;
            let size = u16::from_le_bytes(field(&bytes, 20)).into();
            if bytes[2..].starts_with(user.as_bytes()) && u16::from_le_bytes(field(&bytes, 18)) == id {
                return Ok(Some((Place::Byte(offset), source.bytes_at(offset, size)?)));
            }
            offset += size;
        }
        Ok(None)
    }
}

/// Every kind of record starts with x, y and z, in steps of the header's scale.
#[inline]
pub(super) fn steps_of(record: &[u8]) -> [i32; 3] {
    [0, 4, 8].map(|at| i32::from_le_bytes(field(record, at)))
}

#[inline]
pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    crate::scalar::ByteOrder::Little.little(&bytes[at..])
}
