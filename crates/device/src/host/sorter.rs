//! Sorting on the device.

use super::stream::Backend;
use super::{Arena, Buffer, Error, Result, Stream, cpu};
use crate::Slice;
use crate::sort::{CHUNK, CountDigits, DIGITS, MOST_PASSES, ScatterDigit, Totals};

/// The scratch of a stable radix sort of 64-bit keys. Put a payload in the bits that are not sorted on.
pub struct Sorter {
    spare: Buffer<u64>,
    totals: Buffer<Totals>,
    progress: Buffer<u32>,
}

impl Sorter {
    /// The kernels of a sort. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "CountDigits ScatterDigit";

    /// The most keys that can be sorted.
    pub const LIMIT: usize = (1 << 30) - 1;

    /// Scratch for up to `capacity` keys.
    pub fn new(stream: &Stream, capacity: usize) -> Result<Self> {
        if capacity > Self::LIMIT {
            return Err(Error::TooMany { what: "keys to sort", count: capacity, limit: Self::LIMIT });
        }

        let chunks = if stream.device().is_cuda() { capacity.div_ceil(CHUNK as usize) } else { 0 };
        Arena::zeroed(stream, |arena| {
            let progress = arena.take(MOST_PASSES * chunks * DIGITS as usize)?;
            Ok(Self { spare: arena.take(capacity)?, totals: arena.take(1)?, progress })
        })
    }

    /// The shifts of the bytes that hold the numbers up to `greatest`, from the bit `lowest` of a key on.
    pub fn shifts(lowest: u32, greatest: u64) -> Vec<u8> {
        (0..greatest.max(1).ilog2() / 8 + 1).map(|byte| (lowest + 8 * byte) as u8).collect()
    }

    /// Sorts by up to eight bytes of the keys, given by their shifts, the least significant first. If `count`
    /// is not empty, only that many leading keys are sorted. Capturable.
    ///
    /// Returns where the result is: `keys` itself after an even number of bytes, and else the scratch.
    pub fn sort(
        &self,
        stream: &Stream,
        keys: &Buffer<u64>,
        count: Slice<'_, u32>,
        shifts: &[u8],
    ) -> Result<Buffer<u64>> {
        if shifts.len() > MOST_PASSES || shifts.iter().any(|&shift| shift > 63) {
            return Err(Error::Invalid(format!("cannot sort 64-bit keys by the bytes at {shifts:?}")));
        }
        let buffers = [keys.clone(), self.spare.range(0..keys.len())?];
        let (totals, progress) = (self.totals.slice_mut(), self.progress.slice_mut());
        let chunks = keys.len().div_ceil(CHUNK as usize);
        if stream.device().is_cuda() {
            let packed = shifts.iter().rfold(0, |packed, &shift| packed << 8 | u64::from(shift));
            let kernel = CountDigits {
                keys: keys.slice(),
                count,
                totals,
                progress,
                shifts: packed,
                passes: shifts.len() as u32,
            };
            stream.launch_blocks(2 * chunks, kernel)?;
        }
        for (pass, &shift) in (0..).zip(shifts) {
            let (from, to) = (buffers[pass as usize % 2].slice(), buffers[1 - pass as usize % 2].slice_mut());
            let Backend::Cpu(recorder) = stream.backend() else {
                stream.launch_blocks(
                    chunks,
                    ScatterDigit { from, to, totals, progress, pass, shift: shift.into() },
                )?;
                continue;
            };
            let uses = stream.checked_uses(&[from.cast(), *to.cast(), count])?;
            let step = move || {
                let len =
                    if count.is_empty() { from.len() } else { from.len().min(count.load(0u32) as usize) };
                cpu::scatter_digit(from.range(0..len), to, shift.into());
            };
            // SAFETY: the step borrows only the memory in `uses`.
            unsafe { recorder.submit_borrowing(uses, step)? };
        }
        self.result(keys, shifts.len())
    }

    /// The scratch for keys, which is free between sorts but for a result that lies there.
    pub fn spare(&self) -> crate::SliceMut<'_, u64> {
        self.spare.slice_mut()
    }

    /// Where a sort of `keys` by this many bytes leaves them.
    pub fn result(&self, keys: &Buffer<u64>, bytes: usize) -> Result<Buffer<u64>> {
        if bytes.is_multiple_of(2) { Ok(keys.clone()) } else { self.spare.range(0..keys.len()) }
    }
}
