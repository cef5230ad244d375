//! Prefix sums of long arrays, in one launch.

use broadleaf_device::{Block, Place, SliceMut};

/// Gives `before` each item below `len` and the sum of the values before it in its chunk of `CHUNK`, and leaves in
/// `chunks` the sum before each chunk. `arrivals` is as for [`Block::finishes_last`]. Sums saturate.
#[inline(always)]
pub fn sum_in_chunks<const CHUNK: u32>(
    block: Block,
    len: u32,
    value: impl Fn(u32) -> u32,
    before: impl Fn(u32, u32),
    chunks: &SliceMut<'_, u32>,
    [arrivals, total]: [Place<'_, u32>; 2],
) {
    let count = len.div_ceil(CHUNK);
    for chunk in block.items(count) {
        let first = chunk * CHUNK;
        let sum =
            block.scan(CHUNK.min(len - first), |at| value(first + at), |at, sum| before(first + at, sum));
        block.once(|| chunks.store(chunk, sum));
    }
    if block.finishes_last(count, arrivals) {
        let sum = block.scan(count, |chunk| chunks.load(chunk), |chunk, sum| chunks.store(chunk, sum));
        block.once(|| total.store(sum));
    }
}
