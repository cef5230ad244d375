//! The memory and the launches that put items in the order of the curve.

use broadleaf_algorithms::Reporter;
use broadleaf_device::{Arena, Buffer, Declares, SliceMut, Sorter, Stream};

use crate::Result;
use crate::tree::{CurveKeys, GroupKeys, Shape, SortCrowded, Source, WIDTH};

const BYTES: [u8; 4] = [32, 40, 48, 56];

/// Up to this many items need no finer cells than three bytes give, and the samples miss no cluster that matters.
const FEW: usize = 1 << 16;

/// Keys, whose low words are items: group after group, and within each along the curve.
pub struct CurveOrder {
    keys: Buffer<u64>,
    /// One number: how many were sorted.
    pub live: Buffer<u32>,
    /// Where they end up: in `keys`, or in the sorter.
    pub sorted: Buffer<u64>,
    sorter: Sorter,
    group_bytes: usize,
}

fn code_bytes(capacity: usize) -> &'static [u8] {
    &BYTES[usize::from(capacity <= FEW)..]
}

impl CurveOrder {
    /// For items whose groups' keys have so many bytes, or none.
    pub fn new(stream: &Stream, capacity: usize, group_bytes: usize) -> Result<Self> {
        let sorter = Sorter::new(stream, capacity)?;
        let (keys, live) = Arena::zeroed(stream, |arena| Ok((arena.take(capacity)?, arena.take(1)?)))?;
        let sorted =
            sorter.result(&keys, if group_bytes > 0 { group_bytes } else { code_bytes(capacity).len() })?;
        Ok(Self { keys, live, sorted, sorter, group_bytes })
    }

    pub(crate) fn sort<'a, S>(
        &'a self,
        stream: &Stream,
        source: S,
        shapes: SliceMut<'a, Shape>,
        is_flat: bool,
        status: Reporter<'a>,
    ) -> Result<()>
    where
        S: Source + Declares<CurveKeys<'a, S>> + Declares<SortCrowded<'a, S>> + Declares<GroupKeys<'a, S>>,
    {
        let (keys, live, has_groups) = (self.keys.slice_mut(), self.live.slice_mut(), self.group_bytes > 0);
        let bytes = code_bytes(keys.len());
        let sorted_bits = 8 * bytes.len() as u32;
        stream.launch_threads(
            keys.len(),
            CurveKeys { source, shapes, keys, live, status, sorted_bits, is_flat, has_groups },
        )?;
        self.sorter.sort(stream, &self.keys, *live, bytes)?;
        let spare = self.sorter.spare().range(0..keys.len());
        if keys.len() > FEW {
            let kernel = SortCrowded { source, keys, spare, live: *live, is_flat, has_groups };
            stream.launch_blocks(keys.len().div_ceil((WIDTH * WIDTH) as usize), kernel)?;
        }
        if has_groups {
            let sorted = if bytes.len().is_multiple_of(2) { *keys } else { *spare };
            stream.launch_counted(keys.len(), *live, GroupKeys { source, sorted, keys })?;
            self.sorter.sort(stream, &self.keys, *live, &BYTES[..self.group_bytes])?;
        }
        Ok(())
    }
}
