//! Adding pairs to a list from a kernel.

use broadleaf_device::{KernelArg, Lane, Lanes, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::Flags;
use crate::status::{Outcome, Record, Reporter};

/// All that a list keeps on the device besides its items, so that one wait fetches it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub status: Record,
    /// The pairs of the search in progress. It goes on counting after the list is full.
    running: u64,
    /// The pairs that are stored: all, or none.
    pub len: u32,
    arrivals: u32,
}

/// A pair as one word, in the byte order of `[u32; 2]`.
#[inline(always)]
pub fn pack([first, second]: [u32; 2]) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

/// The inverse of [`pack`].
#[inline(always)]
pub fn unpack(pair: u64) -> [u32; 2] {
    [pair as u32, (pair >> 32) as u32]
}

/// A list, as the kernels of one search see it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct PairWriter<'a> {
    pub(crate) pairs: SliceMut<'a, u64>,
    pub(crate) capacity: u64,
    pub(crate) state: SliceMut<'a, State>,
    pub(crate) status: Reporter<'a>,
    /// The status of each structure that is searched. The list is empty after a search of one that has moved.
    pub(crate) sources: [Reporter<'a>; 2],
    pub(crate) only_counts: bool,
    /// The host mends an overflow at once, so it does not become sticky.
    pub(crate) will_grow: bool,
}

impl<'a> PairWriter<'a> {
    /// No list, for a kernel that may have one.
    pub fn absent() -> Self {
        Self {
            pairs: SliceMut::empty(),
            capacity: 0,
            state: SliceMut::empty(),
            status: Reporter::absent(),
            sources: [Reporter::absent(); 2],
            only_counts: true,
            will_grow: false,
        }
    }

    /// Whether it is [`absent`](Self::absent).
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.state.is_empty()
    }

    /// The items that it has room for.
    #[inline(always)]
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// All its memory. In a list of two columns, the second starts after the first one's items for the whole capacity.
    pub fn words(&self) -> SliceMut<'a, u32> {
        self.pairs.cast()
    }

    /// The second column of a list whose first column is pairs.
    #[inline(always)]
    pub fn second_column<T: broadleaf_device::Element>(&self) -> SliceMut<'a, T> {
        self.pairs.range(self.capacity as usize..self.pairs.len()).cast()
    }

    /// Takes room for `count` pairs, and returns the first one's position.
    #[inline(always)]
    pub fn take(&self, count: u64) -> u64 {
        field!(self.state.at(0u32), running).fetch_add(count)
    }

    /// Stores a pair, unless the list is full before that position.
    #[inline(always)]
    pub fn store(&self, position: u64, pair: u64) {
        if position < self.pairs.len() as u64 {
            self.pairs.store(position as usize, pair);
        }
    }

    /// Adds the first `count` staged pairs, with one atomic.
    #[inline(always)]
    pub fn append(&self, lanes: Lanes, staged: Place<'_, Staged>, count: u32) {
        let start = lanes.once(|| self.take(count.into()));
        if start + u64::from(count) > self.pairs.len() as u64 {
            return;
        }
        for first in (0..count).step_by(32) {
            lanes.for_each_below(count - first, |lane| {
                let at = first + lane.index();
                self.pairs.store(start as usize + at as usize, staged.at(at % STAGED).load());
            });
        }
    }

    /// The list's status, to which a search reports the queries that it skips.
    #[inline(always)]
    pub fn status(&self) -> &Reporter<'a> {
        &self.status
    }

    /// A counter for `Block::finishes_last`.
    #[inline(always)]
    pub fn arrivals(&self) -> Place<'a, u32> {
        field!(self.state.at(0u32), arrivals)
    }

    /// Ends the search. One thread calls it, after all pairs were added.
    #[inline(always)]
    pub fn finish(&self) {
        self.finish_with(field!(self.state.at(0u32), running).swap(0));
    }

    /// Ends a search that has counted its items itself, and returns how many are to be stored: all or none.
    #[inline(always)]
    pub fn finish_with(&self, needed: u64) -> u32 {
        let (fits, is_stale) =
            (needed <= self.capacity, self.sources[0].check_stale() | self.sources[1].check_stale());
        let commits = self.status.finish(Outcome {
            needed: [needed, 0, 0, 0],
            flags: Flags::OVERFLOW.when(!fits && !self.only_counts) | Flags::STALE.when(is_stale),
            will_grow: Flags::OVERFLOW.when(self.will_grow),
            ..Outcome::default()
        });
        let len = if commits && fits && !is_stale { needed as u32 } else { 0 };
        field!(self.state.at(0u32), len).store(len);
        len
    }
}

/// The pairs that 32 lanes gather before they hand them on.
pub const STAGED: u32 = 256;
/// Shared memory for [`Stager`].
pub type Staged = [u64; STAGED as usize];

/// Gathers sparse hits, so that what follows has all lanes busy and writes whole cache lines.
pub struct Stager<'a> {
    lanes: Lanes,
    pairs: Place<'a, Staged>,
    count: u32,
}

impl<'a> Stager<'a> {
    /// Starts with nothing staged.
    #[inline(always)]
    pub fn new(lanes: Lanes, pairs: Place<'a, Staged>) -> Self {
        Self { lanes, pairs, count: 0 }
    }

    /// Stages a pair for each lane of `hits`. It must not be full.
    #[inline(always)]
    pub fn push(&mut self, hits: u32, pair: impl Fn(Lane) -> [u32; 2]) {
        let Self { lanes, pairs, count } = *self;
        lanes.for_each(
            hits,
            #[inline(always)]
            |lane, rank| pairs.at((count + rank) % STAGED).store(pack(pair(lane))),
        );
        self.count += hits.count_ones();
    }

    /// Whether another push might not fit.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count > STAGED - 32
    }

    /// Hands the staged pairs and their count to `take`, if there are any.
    #[inline(always)]
    pub fn drain(&mut self, take: impl Fn(Place<'a, Staged>, u32)) {
        if self.count > 0 {
            self.lanes.sync();
            take(self.pairs, core::mem::take(&mut self.count));
            self.lanes.sync();
        }
    }
}
