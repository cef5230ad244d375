//! The GPU's radix sort: one launch that counts every digit, then one a digit. It follows Adinets and
//! Merrill 2022, "Onesweep: A Faster Least Significant Digit Radix Sort for GPUs".

#[cfg(target_arch = "nvptx64")]
mod scatter;

use bytemuck::{Pod, Zeroable};

use crate::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field};

pub(crate) const DIGITS: u32 = 256;
pub(crate) const MOST_PASSES: usize = 8;
/// The keys that a block moves at a time.
pub(crate) const CHUNK: u32 = 2048;

type Histograms = [[u32; DIGITS as usize]; MOST_PASSES];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Totals {
    /// Zero between sorts.
    counts: Histograms,
    /// Where each digit's keys start.
    starts: Histograms,
    /// The next chunk of each pass.
    tickets: [u32; MOST_PASSES],
    arrivals: u32,
    len: u32,
}

/// Its work items are the chunks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountDigits<'a> {
    pub keys: Slice<'a, u64>,
    pub count: Slice<'a, u32>,
    pub totals: SliceMut<'a, Totals>,
    /// By pass, chunk and digit.
    pub progress: SliceMut<'a, u32>,
    /// A byte for each pass.
    pub shifts: u64,
    pub passes: u32,
}

impl BlockKernel for CountDigits<'_> {
    type Shared = Histograms;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Histograms>) {
        let (totals, passes, limit) = (self.totals.at(0u32), self.passes, self.keys.len() as u32);
        let len = if self.count.is_empty() { limit } else { limit.min(self.count.load(0u32)) };
        let chunks = len.div_ceil(CHUNK);
        block.share(passes * chunks * DIGITS, |word| self.progress.store(word, 0));
        block.for_each(DIGITS, |digit| (0..passes).for_each(|pass| shared.at(pass).at(digit).store(0)));
        block.share(len, |index| {
            let key = self.keys.load(index);
            for pass in 0..passes {
                let shift = self.shifts >> (8 * pass) & 63;
                shared.at(pass).at((key >> shift) as u32 % DIGITS).fetch_add(1);
            }
        });
        let total = |pass: u32, digit: u32| field!(totals, counts).at(pass).at(digit);
        block.for_each(passes * DIGITS, |cell| {
            let count = shared.at(cell / DIGITS).at(cell % DIGITS).load();
            if count > 0 {
                total(cell / DIGITS, cell % DIGITS).fetch_add(count);
            }
        });
        if !block.finishes_last(block.count(), field!(totals, arrivals)) {
            return;
        }
        block.for_each(passes * DIGITS, |cell| {
            let (pass, digit) = (cell / DIGITS, cell % DIGITS);
            shared.at(pass).at(digit).store(total(pass, digit).load());
            total(pass, digit).store(0);
            if digit == 0 {
                field!(totals, tickets).at(pass).store(0);
                field!(totals, len).store(len);
            }
        });
        for pass in 0..passes {
            let start = |digit, before| field!(totals, starts).at(pass).at(digit).store(before);
            block.scan(DIGITS, |digit| shared.at(pass).at(digit).load(), start);
        }
    }
}

/// Its work items are the chunks. It runs on a GPU only, because its blocks wait for each other.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ScatterDigit<'a> {
    pub from: Slice<'a, u64>,
    pub to: SliceMut<'a, u64>,
    pub totals: SliceMut<'a, Totals>,
    pub progress: SliceMut<'a, u32>,
    pub pass: u32,
    pub shift: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ChunkInOrder {
    keys: [u64; CHUNK as usize],
    /// For each warp and digit: a count, and later the next place in `keys`.
    places: [[u32; DIGITS as usize]; 8],
    /// What to add to a place in `keys` to get the place in the output.
    offsets: [u32; DIGITS as usize],
}

impl BlockKernel for ScatterDigit<'_> {
    type Shared = ChunkInOrder;
    const REGISTERS: u32 = 80;

    #[inline(always)]
    fn run(&self, _block: Block, _shared: Place<'_, ChunkInOrder>) {
        #[cfg(target_arch = "nvptx64")]
        self.scatter(_block, _shared);
        #[cfg(not(target_arch = "nvptx64"))]
        unreachable!("the CPU has a sort of its own");
    }
}
