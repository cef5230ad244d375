//! Sums over runs of sorted entries, in an order that is the same on every device.
//!
//! A thread sums a run. So that a long one, such as a floor's corner under a cloth, does not hold up the launch, every aligned 16,
//! 256 and 4,096 entries that lie within one run are summed beforehand.

use broadleaf_device::math::last_where;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut};

/// A key that sorts by `id`, and carries a place in another array.
#[inline(always)]
pub fn key(id: u32, place: u32) -> u64 {
    u64::from(id) << 32 | u64::from(place)
}

#[inline(always)]
pub fn id_in(key: u64) -> u32 {
    (key >> 32) as u32
}

#[inline(always)]
pub fn place_in(key: u64) -> u32 {
    key as u32
}

/// How many of the first `count` sorted keys have a lower id.
#[inline(always)]
pub fn first_of(sorted: &Slice<'_, u64>, count: u32, id: u32) -> u32 {
    last_where(
        count + 1,
        #[inline(always)]
        |before| id_in(sorted.load(before - 1)) < id,
    )
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct FindStarts<'a> {
    pub sorted: Slice<'a, u64>,
    pub count: Slice<'a, u32>,
    pub starts: SliceMut<'a, u32>,
}

impl Kernel for FindStarts<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, id: u32) {
        self.starts.store(id, first_of(&self.sorted, self.count.load(0u32), id));
    }
}

/// `N` numbers for each entry, and what becomes of their sums.
pub trait Summand<const N: usize>: KernelArg {
    fn value(&self, entry: u32) -> [f64; N];
    fn store(&self, run: u32, sum: [f64; N]);
}

pub const SPAN: u32 = 4096;
/// The partial sums of a span: 256 of 16 entries, 16 of 256, and the whole.
pub const PARTIALS: u32 = 273;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Runs<'a> {
    /// Each run's first entry, and then the end.
    pub starts: Slice<'a, u32>,
    /// One number that limits the runs, or none.
    pub count: Slice<'a, u32>,
    pub partials: SliceMut<'a, f64>,
}

impl<'a> Runs<'a> {
    #[inline(always)]
    fn len(&self) -> u32 {
        if self.count.is_empty() { self.starts.len() as u32 - 1 } else { self.count.load(0u32) }
    }

    /// The end of the run, among the first `len`, that holds an entry.
    #[inline(always)]
    fn end_of_run_at(&self, entry: u32, len: u32) -> u32 {
        let run = last_where(
            len,
            #[inline(always)]
            |run| self.starts.load(run) <= entry,
        );
        self.starts.load(run + 1)
    }

    /// The partial sum of the `1 << shift` entries from `first` on.
    #[inline(always)]
    fn partial<const N: usize>(&self, first: u32, shift: u32) -> Place<'a, [f64; N]> {
        let level = if shift == 4 {
            0
        } else if shift == 8 {
            256
        } else {
            272
        };
        self.partials.cast().at(first / SPAN * PARTIALS + level + ((first % SPAN) >> shift))
    }

    /// Sums some entries with the partial sums of up to `1 << widest` of them.
    #[inline(always)]
    fn sum<const N: usize>(
        &self,
        summand: &impl Summand<N>,
        [mut at, end]: [u32; 2],
        widest: u32,
    ) -> [f64; N] {
        let mut sum = [0.0; N];
        while at < end {
            let shift = at.trailing_zeros().min(31 - (end - at).leading_zeros()).min(widest) / 4 * 4;
            let value = if shift == 0 { summand.value(at) } else { self.partial(at, shift).load() };
            // Iterators over these arrays would be kept in a GPU's local memory.
            let mut place = 0;
            while place < N {
                sum[place] += value[place];
                place += 1;
            }
            at += 1 << shift;
        }
        sum
    }
}

/// Works out the partial sums. Its work items are the spans.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SumSpans<'a, S, const N: usize> {
    pub runs: Runs<'a>,
    pub summand: S,
}

impl<S: Summand<N>, const N: usize> BlockKernel for SumSpans<'_, S, N> {
    type Shared = ();
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (runs, len) = (&self.runs, self.runs.len());
        let entries = if len == 0 { 0 } else { runs.starts.load(len) };
        for span in block.items(entries.div_ceil(SPAN)) {
            for shift in (4..=12).step_by(4) {
                block.for_each(
                    SPAN >> shift,
                    #[inline(always)]
                    |piece| {
                        let first = span * SPAN + (piece << shift);
                        let end = first + (1 << shift);
                        if end <= entries && end <= runs.end_of_run_at(first, len) {
                            let partial = runs.partial(first, shift);
                            partial.store(runs.sum(&self.summand, [first, end], shift - 4));
                        }
                    },
                );
            }
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SumRuns<'a, S, const N: usize> {
    pub runs: Runs<'a>,
    pub summand: S,
}

impl<S: Summand<N>, const N: usize> Kernel for SumRuns<'_, S, N> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, run: u32) {
        let bounds = [self.runs.starts.load(run), self.runs.starts.load(run + 1)];
        self.summand.store(run, self.runs.sum(&self.summand, bounds, 12));
    }
}
