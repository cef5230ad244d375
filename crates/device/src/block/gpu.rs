//! A block on the GPU: phases are strided loops between barriers.

use core::arch::asm;

use super::Block;
use super::warp::{self, thread};
use crate::{Element, Place};

#[derive(Clone, Copy)]
pub(super) struct Threads {
    pub count: u32,
    /// 32 words of shared memory, through which warps pass their partial results.
    exchange: *mut u32,
}

impl Block {
    #[inline(always)]
    pub(crate) fn new(index: u32, count: u32, threads: u32, exchange: *mut u32) -> Self {
        Self { index, count, threads: Threads { count: threads, exchange } }
    }
}

/// The unaligned form, which stays correct if the optimiser duplicates it into two branches.
#[inline(always)]
fn barrier() {
    // SAFETY: a block kernel's own code takes the same path in every thread.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

impl Threads {
    #[inline(always)]
    fn strided(first: u32, stride: u32, end: u32, body: impl Fn(u32)) {
        barrier();
        let mut index = first;
        while index < end {
            body(index);
            index = index.saturating_add(stride);
        }
        barrier();
    }

    #[inline(always)]
    pub fn for_each(self, count: u32, body: impl Fn(u32)) {
        Self::strided(thread(), self.count, count, body);
    }

    #[inline(always)]
    pub fn for_each_fetched<T: Copy, const AHEAD: usize>(
        self,
        count: u32,
        fetch: impl Fn(u32) -> T,
        body: impl Fn(u32, T),
    ) {
        const { assert!(AHEAD == 1 || AHEAD == 4) };
        Self::strided(
            thread(),
            AHEAD as u32 * self.count,
            count,
            #[inline(always)]
            |first| {
                if AHEAD == 1 {
                    return body(first, fetch(first));
                }
                // Written out, since a loop over an array may leave it in local memory.
                let [b, c, d] = [1, 2, 3].map(|turn| first.saturating_add(turn * self.count));
                let fetched =
                    (fetch(first), fetch(b.min(count - 1)), fetch(c.min(count - 1)), fetch(d.min(count - 1)));
                body(first, fetched.0);
                if b < count {
                    body(b, fetched.1);
                }
                if c < count {
                    body(c, fetched.2);
                }
                if d < count {
                    body(d, fetched.3);
                }
            },
        );
    }

    #[inline(always)]
    pub fn share(self, block: u32, blocks: u32, total: u32, body: impl Fn(u32)) {
        Self::strided(block * self.count + thread(), blocks * self.count, total, body);
    }

    /// Gives `body` the first index of each of this warp's groups of 32 below `total`.
    #[inline(always)]
    fn warp_run(self, block: u32, blocks: u32, total: u32, body: impl Fn(u32)) {
        barrier();
        // Warps take turns at runs of a few groups. One long run each would leave all the slow groups to a few warps.
        let (groups, warps) = (total.div_ceil(32), self.count / 32 * blocks);
        let run_bits = (groups / (4 * warps)).clamp(1, 4).ilog2();
        let mut group = (thread() / 32 * blocks + block) << run_bits;
        while group < groups {
            body(32 * group);
            warp::sync();
            group += 1;
            if group.trailing_zeros() >= run_bits {
                group += (warps - 1) << run_bits;
            }
        }
        barrier();
    }

    #[inline(always)]
    pub fn share_in_runs(self, block: u32, blocks: u32, total: u32, body: impl Fn(u32)) {
        self.warp_run(
            block,
            blocks,
            total,
            #[inline(always)]
            |first| {
                if first + warp::lane() < total {
                    body(first + warp::lane());
                }
            },
        );
    }

    #[inline(always)]
    pub fn share_staged_rows<T: Element, const THREADS: usize>(
        self,
        [block, blocks]: [u32; 2],
        [rows, columns]: [u32; 2],
        staged: Place<'_, [T; THREADS]>,
        row: impl Fn(u32) -> T,
        cell: impl Fn(u32, Place<'_, T>, u32),
    ) {
        let (lane, width) = (warp::lane(), columns.max(1));
        let (start, step) = ((lane / width, lane % width), (32 / width, 32 % width));
        self.warp_run(
            block,
            blocks,
            rows,
            #[inline(always)]
            |first| {
                let count = (rows - first).min(32);
                if lane < count {
                    staged.at(thread()).store(row(first + lane));
                }
                warp::sync();
                let (mut at, mut column) = start;
                while at < count && columns > 0 {
                    cell(first + at, staged.at((thread() - lane + at) % THREADS as u32), column);
                    (at, column) = (at + step.0, column + step.1);
                    if column >= width {
                        (at, column) = (at + 1, column - width);
                    }
                }
            },
        );
    }

    /// Takes the value of each warp's last lane, and gives lane `n` of every warp that of warp `n`.
    #[inline(always)]
    fn gather_warps(self, value: u32, identity: u32) -> u32 {
        // SAFETY: a block has at most 32 warps, and the barriers separate writes from reads.
        unsafe {
            if warp::lane() == 31 {
                *self.exchange.add(thread() as usize / 32) = value;
            }
            barrier();
            let gathered = if warp::lane() < self.count / 32 {
                *self.exchange.add(warp::lane() as usize)
            } else {
                identity
            };
            barrier();
            gathered
        }
    }

    #[inline(always)]
    pub fn scan(self, count: u32, value: impl Fn(u32) -> u32, before: impl Fn(u32, u32)) -> u32 {
        barrier();
        let (mut total, mut start) = (0u32, 0u32);
        while start < count {
            let index = start.saturating_add(thread());
            let in_warp = warp::inclusive_sum(if index < count { value(index) } else { 0 });
            let warps = warp::inclusive_sum(self.gather_warps(in_warp, 0));
            let earlier = |sums, position: u32| {
                let sum = warp::read_lane(warp::ALL, sums, position.saturating_sub(1));
                if position == 0 { 0 } else { sum }
            };
            let sum = total
                .saturating_add(earlier(warps, thread() / 32))
                .saturating_add(earlier(in_warp, warp::lane()));
            if index < count {
                before(index, sum);
            }
            total = total.saturating_add(warp::read_lane(warp::ALL, warps, 31));
            start = start.saturating_add(self.count);
        }
        barrier();
        total
    }

    #[inline(always)]
    pub fn reduce<const N: usize>(
        self,
        block: u32,
        blocks: u32,
        total: u32,
        identity: [u32; N],
        value: impl Fn(u32) -> [u32; N],
        combine: impl Fn([u32; N], [u32; N]) -> [u32; N],
    ) -> [u32; N] {
        barrier();
        let (mut folded, mut index) = (identity, block * self.count + thread());
        while index < total {
            folded = combine(folded, value(index));
            index = index.saturating_add(blocks * self.count);
        }
        folded = warp::reduce(folded, &combine);
        for at in 0..N {
            folded[at] = self.gather_warps(folded[at], identity[at]);
        }
        warp::reduce(folded, &combine)
    }

    /// The driver turns a warp's atomics on one address into a fold and one atomic.
    #[inline(always)]
    pub fn maxima<const N: usize>(self, count: u32, value: impl Fn(u32) -> [u32; N]) -> [u32; N] {
        const { assert!(N <= 32) };
        // SAFETY: there are 32 words, and the phases' barriers separate plain accesses from the atomics.
        unsafe {
            self.for_each(N as u32, |at| *self.exchange.add(at as usize) = 0);
            self.for_each(
                count,
                #[inline(always)]
                |index| {
                    let words = value(index);
                    for at in 0..N {
                        Place::from_raw(self.exchange.add(at)).fetch_max(words[at]);
                    }
                },
            );
            let maxima = *self.exchange.cast::<[u32; N]>();
            barrier();
            maxima
        }
    }

    #[inline(always)]
    pub fn broadcast(self, value: impl Fn() -> u32) -> u32 {
        barrier();
        // SAFETY: the barriers separate the write from the reads.
        unsafe {
            if thread() == 0 {
                *self.exchange = value();
            }
            barrier();
            let shared = *self.exchange;
            barrier();
            shared
        }
    }
}
