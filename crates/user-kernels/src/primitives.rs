//! One kernel for each group of the device layer's primitives.

use broadleaf_device::math::Real;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, RoundKernel, Slice, SliceMut, field};
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct AddTo<'a> {
    pub source: Slice<'a, u32>,
    pub target: SliceMut<'a, u32>,
}

impl Kernel for AddTo<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        self.target.store(index, self.target.load(index) + self.source.load(index));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    pub sum: u64,
    pub claimed: u64,
    pub halves: f64,
    pub claims: u32,
    pub lowest: i32,
    pub highest: u32,
    pub bits: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Atomics<'a> {
    pub tally: SliceMut<'a, Tally>,
}

impl Kernel for Atomics<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let tally = self.tally.at(0u32);
        field!(tally, sum).fetch_add(index.into());
        field!(tally, halves).accumulate(0.5);
        field!(tally, lowest).fetch_min(-(index as i32));
        field!(tally, highest).fetch_max(index);
        field!(tally, bits).set_bits(1 << (index % 31));
        if field!(tally, claimed).claim(u64::from(index) + 1) == 0 {
            field!(tally, claims).fetch_add(1);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Arithmetic<'a> {
    pub rows: SliceMut<'a, [f32; 3]>,
}

impl Kernel for Arithmetic<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        let [a, b, c] = self.rows.load(index);
        self.rows.store(index, [a * b + c, Real::mul_add(a, b, c), Real::sqrt(a * a) / b + Real::floor(c)]);
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CountDown<'a> {
    pub left: SliceMut<'a, u32>,
}

impl Kernel for CountDown<'_> {
    #[inline(always)]
    fn run(&self, index: u32) {
        self.left.store(index, self.left.load(index) - 1);
    }
}

/// Replaces each row with its exclusive prefix sums, by way of shared memory.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ScanRows<'a> {
    pub values: SliceMut<'a, u32>,
    pub totals: SliceMut<'a, u32>,
    pub width: u32,
}

impl BlockKernel for ScanRows<'_> {
    type Shared = [u32; 1024];

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Self::Shared>) {
        for row in block.items(self.totals.len() as u32) {
            let cell = |column| self.values.at(row * self.width + column);
            block
                .for_each(self.width, |column| shared.at(self.width - 1 - column).store(cell(column).load()));
            let total = block.scan(
                self.width,
                |column| shared.at(self.width - 1 - column).load(),
                |column, before| cell(column).store(before),
            );
            block.once(|| self.totals.store(row, total));
        }
    }
}

/// Sums rows in many blocks, and then the rows' sums in the block that finishes last.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SumAll<'a> {
    pub rows: Slice<'a, [u32; 100]>,
    pub partial: SliceMut<'a, u32>,
    /// The arrival counter, then the sum and the largest row's sum.
    pub result: SliceMut<'a, u32>,
}

impl BlockKernel for SumAll<'_> {
    type Shared = ();
    const THREADS: u32 = 96;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (rows, values) = (self.rows.len() as u32, self.rows.cast::<u32>());
        for row in block.items(rows) {
            let [sum] = block.reduce(100, [0], |at| [values.load(row * 100 + at)], |a, b| [a[0] + b[0]]);
            block.once(|| self.partial.store(row, sum));
        }
        if block.finishes_last(rows, self.result.at(0u32)) {
            let both = |a: [u32; 2], b: [u32; 2]| [a[0] + b[0], a[1].max(b[1])];
            let [sum, largest] = block.reduce(rows, [0, 0], |row| [self.partial.load(row); 2], both);
            block.once(|| {
                self.result.store(1u32, sum);
                self.result.store(2u32, largest);
            });
        }
    }
}

/// Spreads the largest value through a ring, a stride each round, until nothing changes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Spread<'a> {
    /// Two copies, which take turns to be read and written.
    pub rings: [SliceMut<'a, u32>; 2],
    pub rounds: SliceMut<'a, u32>,
    pub stride: u32,
}

impl RoundKernel for Spread<'_> {
    type Constants = u32;

    #[inline(always)]
    fn constants(&self) -> u32 {
        self.rings[0].len() as u32
    }

    #[inline(always)]
    fn run(&self, block: Block, round: u32, len: u32) -> bool {
        let [even, odd] = self.rings;
        let (from, to) = if round.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        let spread = |at: u32| {
            let (own, other) = (from.load(at), from.load((at + self.stride) % len));
            to.store(at, own.max(other));
            [u32::from(other > own)]
        };
        if block.index() == 0 {
            block.once(|| self.rounds.store(0u32, round + 1));
        }
        block.reduce_share(len, [0], spread, |a, b| [a[0] | b[0]]) != [0]
    }
}
