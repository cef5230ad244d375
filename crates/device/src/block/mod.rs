//! What the threads of a block do together.

mod crew;
#[cfg(target_arch = "nvptx64")]
mod gpu;
mod lanes;
mod loops;
#[cfg(target_arch = "nvptx64")]
pub(crate) mod spare;
#[cfg(target_arch = "nvptx64")]
pub(crate) mod warp;

pub use crew::{Crew, holds_for_any, holds_for_many};
pub use lanes::{Lane, LaneRow, Lanes, PerLane};
pub use loops::{in_step, keep_rolled, repeat_in_step, rolled};

use core::ops::Range;

use crate::{Element, Place};

/// The block that runs a [`BlockKernel`](crate::BlockKernel).
///
/// Each method that takes a closure is one phase, with a barrier before and after it, so a phase sees
/// all that earlier phases of its block wrote. A GPU spreads a phase's indices over the block's
/// threads; the CPU runs them in order. Phases do not nest.
///
/// Mark a large closure `#[inline(always)]`, for the reasons that [`Kernel`](crate::Kernel) gives.
#[derive(Clone, Copy)]
pub struct Block {
    index: u32,
    count: u32,
    #[cfg(target_arch = "nvptx64")]
    threads: gpu::Threads,
}

impl Block {
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) fn new(index: u32, count: u32) -> Self {
        Self { index, count }
    }

    /// This block's position in the launch.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The number of blocks in the launch, which depends on the device.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// This block's share of `total` work items. Between them, the blocks get each item once.
    #[inline(always)]
    pub fn items(&self, total: u32) -> impl Iterator<Item = u32> + use<> {
        let (mut next, stride) = (self.index, self.count);
        core::iter::from_fn(move || {
            let item = next;
            next = next.saturating_add(stride);
            (item < total).then_some(item)
        })
    }

    /// Runs `body` for each index below `count`.
    #[inline(always)]
    pub fn for_each(&self, count: u32, body: impl Fn(u32)) {
        #[cfg(target_arch = "nvptx64")]
        self.threads.for_each(count, body);
        #[cfg(not(target_arch = "nvptx64"))]
        for index in 0..count {
            body(index);
        }
    }

    /// [`for_each`](Self::for_each) in two steps. A GPU's thread runs `fetch` for `AHEAD` of its indices before `body` gets
    /// any, so that their waits for memory overlap. `fetch` may run more than once for an index.
    #[inline(always)]
    pub fn for_each_fetched<T: Copy, const AHEAD: usize>(
        &self,
        count: u32,
        fetch: impl Fn(u32) -> T,
        body: impl Fn(u32, T),
    ) {
        #[cfg(target_arch = "nvptx64")]
        self.threads.for_each_fetched::<T, AHEAD>(count, fetch, body);
        #[cfg(not(target_arch = "nvptx64"))]
        self.for_each(count, |index| body(index, fetch(index)));
    }

    /// Runs `body` for each of the `PARTS` parts of each index below `count`. Neighbouring GPU threads get
    /// neighbouring parts, and the CPU unrolls them.
    #[inline(always)]
    pub fn for_each_part<const PARTS: u32>(&self, count: u32, body: impl Fn(u32, u32)) {
        #[cfg(target_arch = "nvptx64")]
        self.for_each(count * PARTS, |item| body(item / PARTS, item % PARTS));
        #[cfg(not(target_arch = "nvptx64"))]
        for index in 0..count {
            for part in 0..PARTS {
                body(index, part);
            }
        }
    }

    /// Runs `body` for the position of each set bit of `words`, which it must not change.
    #[inline(always)]
    pub fn for_each_set_bit<const N: usize>(&self, words: Place<'_, [u32; N]>, body: impl Fn(u32)) {
        #[cfg(target_arch = "nvptx64")]
        self.for_each(32 * N as u32, |bit| {
            if words.at(bit / 32).load() >> (bit % 32) & 1 != 0 {
                body(bit);
            }
        });
        #[cfg(not(target_arch = "nvptx64"))]
        for word in 0..N as u32 {
            let mut bits = words.at(word).load();
            while bits != 0 {
                body(32 * word + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }

    /// The threads of a kernel whose `THREADS` is 32, as lanes.
    #[inline(always)]
    pub fn lanes(&self) -> Lanes {
        #[cfg(target_arch = "nvptx64")]
        assert!(self.threads.count == 32);
        Lanes(())
    }

    /// Runs `body` on one thread, and gives all threads its result.
    #[inline(always)]
    pub fn broadcast(&self, body: impl Fn() -> u32) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return self.threads.broadcast(body);
        #[cfg(not(target_arch = "nvptx64"))]
        body()
    }

    /// Runs `body` on one thread.
    #[inline(always)]
    pub fn once(&self, body: impl Fn()) {
        self.for_each(1, |_| body());
    }

    /// Runs `body` for this block's share of the indices below `total`, dealt out in the pattern in
    /// which the device reads memory fastest.
    #[inline(always)]
    pub fn share(&self, total: u32, body: impl Fn(u32)) {
        #[cfg(target_arch = "nvptx64")]
        self.threads.share(self.index, self.count, total, body);
        #[cfg(not(target_arch = "nvptx64"))]
        for index in self.own_range(total) {
            body(index);
        }
    }

    /// Consecutive indices below `total`, about as many for each block. On a CPU they are its [`share`](Self::share).
    #[doc(hidden)]
    #[inline(always)]
    pub fn own_range(&self, total: u32) -> Range<u32> {
        let (each, extra) = (total / self.count.max(1), total % self.count.max(1));
        let bound = |block: u32| each * block + block.min(extra);
        bound(self.index)..bound(self.index + 1)
    }

    /// [`share`](Self::share) in two steps: `prepare` runs for several indices before `apply` gets what it
    /// returned, so that on a CPU their waits for [prefetched](Place::prefetch) memory overlap.
    #[inline(always)]
    pub fn share_staged<T: Copy>(&self, total: u32, prepare: impl Fn(u32) -> Option<T>, apply: impl Fn(T)) {
        // Other warps fill a warp's waits, so nothing is gained there by holding several results.
        if cfg!(target_arch = "nvptx64") {
            return self.share(total, |index| prepare(index).into_iter().for_each(&apply));
        }
        // A ring: each index is applied when the one this far after it has been prepared.
        const AHEAD: usize = 32;
        let mut pending = [None; AHEAD];
        for index in self.own_range(total) {
            if let Some(prepared) = core::mem::replace(&mut pending[index as usize % AHEAD], prepare(index)) {
                apply(prepared);
            }
        }
        pending.into_iter().flatten().for_each(apply);
    }

    /// Works through this block's share of a table. `row` runs once for each row below `rows`, and `cell` then gets the
    /// row, its result and each column. A thread's rows rise and lie close together, so it may cache what it found for one.
    ///
    /// On a GPU a warp takes 32 rows at a time, and passes their results through `staged`, which has an item for each
    /// thread. Neighbouring threads then get neighbouring cells, and so read and write whole cache lines.
    #[inline(always)]
    pub fn share_rows<T: Element, const THREADS: usize>(
        &self,
        [rows, columns]: [u32; 2],
        staged: Place<'_, [T; THREADS]>,
        row: impl Fn(u32) -> T,
        cell: impl Fn(u32, T, u32),
    ) {
        // `row` is thus compiled twice. One loop for both cases takes a fifth longer over a lone column.
        if columns == 1 || !cfg!(target_arch = "nvptx64") {
            return self.share_in_runs(
                rows,
                #[inline(always)]
                |index| {
                    let result = row(index);
                    for column in 0..columns {
                        cell(index, result, column);
                    }
                },
            );
        }
        self.share_staged_rows(
            [rows, columns],
            staged,
            row,
            #[inline(always)]
            |index, result, column| cell(index, result.load(), column),
        );
    }

    /// [`share_rows`](Self::share_rows) for cells that each read only a part of their row's result, and so get its place.
    #[inline(always)]
    pub fn share_staged_rows<T: Element, const THREADS: usize>(
        &self,
        [rows, columns]: [u32; 2],
        staged: Place<'_, [T; THREADS]>,
        row: impl Fn(u32) -> T,
        cell: impl Fn(u32, Place<'_, T>, u32),
    ) {
        #[cfg(target_arch = "nvptx64")]
        self.threads.share_staged_rows([self.index, self.count], [rows, columns], staged, row, cell);
        #[cfg(not(target_arch = "nvptx64"))]
        for index in self.own_range(rows) {
            staged.at(0u32).store(row(index));
            for column in 0..columns {
                cell(index, staged.at(0u32), column);
            }
        }
    }

    /// [`share`](Self::share) in the order of [`share_rows`](Self::share_rows), for a body that caches.
    #[inline(always)]
    pub fn share_in_runs(&self, total: u32, body: impl Fn(u32)) {
        #[cfg(target_arch = "nvptx64")]
        self.threads.share_in_runs(self.index, self.count, total, body);
        #[cfg(not(target_arch = "nvptx64"))]
        self.share(total, body);
    }

    /// An exclusive prefix sum: calls `value` once for each index below `count`, then `before` with the
    /// index and the sum of the values before it. Returns the total. Sums saturate.
    #[inline(always)]
    pub fn scan(&self, count: u32, value: impl Fn(u32) -> u32, before: impl Fn(u32, u32)) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return self.threads.scan(count, value, before);
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut sum = 0u32;
            for index in 0..count {
                let own = value(index);
                before(index, sum);
                sum = sum.saturating_add(own);
            }
            sum
        }
    }

    /// Folds `value` of each index below `count` with an associative and commutative `combine`.
    #[inline(always)]
    pub fn reduce<const N: usize>(
        &self,
        count: u32,
        identity: [u32; N],
        value: impl Fn(u32) -> [u32; N],
        combine: impl Fn([u32; N], [u32; N]) -> [u32; N],
    ) -> [u32; N] {
        let mut alone = *self;
        (alone.index, alone.count) = (0, 1);
        alone.reduce_share(count, identity, value, combine)
    }

    /// The greatest of each word of `value` over the indices below `count`, or 0. On a GPU it is far less code than
    /// a [`reduce`](Self::reduce) of many words.
    #[doc(hidden)]
    #[inline(always)]
    pub fn maxima<const N: usize>(&self, count: u32, value: impl Fn(u32) -> [u32; N]) -> [u32; N] {
        #[cfg(target_arch = "nvptx64")]
        return self.threads.maxima(count, value);
        #[cfg(not(target_arch = "nvptx64"))]
        self.reduce(count, [0; N], value, |a, b| core::array::from_fn(|at| a[at].max(b[at])))
    }

    /// [`reduce`](Self::reduce) over this block's [`share`](Self::share) of the indices below `total`.
    #[inline(always)]
    pub fn reduce_share<const N: usize>(
        &self,
        total: u32,
        identity: [u32; N],
        value: impl Fn(u32) -> [u32; N],
        combine: impl Fn([u32; N], [u32; N]) -> [u32; N],
    ) -> [u32; N] {
        #[cfg(target_arch = "nvptx64")]
        return self.threads.reduce(self.index, self.count, total, identity, value, combine);
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut folded = identity;
            for index in self.own_range(total) {
                folded = combine(folded, value(index));
            }
            folded
        }
    }

    /// Sorts `len` items by calling `order` with pairs of positions, of which it must leave the lesser item at the first.
    ///
    /// It is Batcher's bitonic sort, in the form that only ever moves the lesser item down, and so takes any length.
    #[inline(always)]
    pub fn sort_by_exchanges(&self, len: u32, order: impl Fn(u32, u32)) {
        let pairs = len.max(2).next_power_of_two() / 2;
        for merged in 0..=pairs.ilog2() {
            for bit in (0..=merged).rev() {
                self.for_each(
                    pairs,
                    #[inline(always)]
                    |pair| {
                        let low = pair >> bit << (bit + 1) | pair & ((1 << bit) - 1);
                        let high = if bit == merged { low ^ ((2 << bit) - 1) } else { low | 1 << bit };
                        if high < len {
                            order(low, high);
                        }
                    },
                );
            }
        }
    }

    /// Sorts the items at `len` places.
    #[inline(always)]
    pub fn sort<'a, T: Element + Ord>(&self, len: u32, at: impl Fn(u32) -> Place<'a, T>) {
        #[cfg(target_arch = "nvptx64")]
        self.sort_by_exchanges(
            len,
            #[inline(always)]
            |low, high| {
                let (first, second) = (at(low).load(), at(high).load());
                if second < first {
                    _ = (at(low).store(second), at(high).store(first));
                }
            },
        );
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut items: Vec<_> = (0..len).map(|position| at(position).load()).collect();
            items.sort_unstable();
            (0..).zip(items).for_each(|(position, item)| at(position).store(item));
        }
    }

    /// Called by every block when it has done its [`items`](Self::items) of `total`; true in exactly
    /// one, which then sees all that the others wrote. It saves the launch of a small final stage.
    ///
    /// `arrivals` must be zero at the launch, and is zero again afterwards.
    #[inline(always)]
    pub fn finishes_last(&self, total: u32, arrivals: Place<'_, u32>) -> bool {
        let working = total.clamp(1, self.count);
        self.index < working
            && (working == 1
                || self.broadcast(|| {
                    let last = arrivals.arrive() == working - 1;
                    if last {
                        arrivals.store(0);
                    }
                    u32::from(last)
                }) != 0)
    }
}
