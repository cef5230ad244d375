//! Visiting a search's hits with most of a warp's threads busy.
//!
//! A query has its hits in the rows of cells that it is near, so a warp that visited them row by row would keep a third of its
//! threads at work. Each thread lets a few runs wait, and visits those while the others are busy with theirs.

use broadleaf_device::math::for_each_bit;
use broadleaf_device::{holds_for_any, keep_rolled};

use crate::HashGridView;
use crate::view::Probe;

/// More keep more threads busy, but take as long again to move up.
const RUNS: usize = 3;

/// Runs of hits as a first entry and bits, from the oldest on. Those without bits come last.
struct Backlog([[u32; 2]; RUNS]);

impl Backlog {
    /// There must be room.
    #[inline(always)]
    fn push(&mut self, run: [u32; 2]) {
        let mut follows_a_run = true;
        for held in &mut self.0 {
            let is_free = held[1] == 0;
            (*held, follows_a_run) = (either(is_free & follows_a_run, run, *held), !is_free);
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.0[RUNS - 1][1] != 0
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<u32> {
        let [first, hits] = self.0[0];
        if hits == 0 {
            return None;
        }
        self.0[0][1] = hits & (hits - 1);
        let is_spent = self.0[0][1] == 0;
        for at in 1..RUNS {
            self.0[at - 1] = either(is_spent, self.0[at], self.0[at - 1]);
        }
        if is_spent {
            self.0[RUNS - 1][1] = 0;
        }
        Some(first + hits.trailing_zeros())
    }
}

/// Word by word, because a choice between whole arrays goes through local memory.
#[inline(always)]
fn either(takes_first: bool, first: [u32; 2], second: [u32; 2]) -> [u32; 2] {
    let word = |at: usize| core::hint::select_unpredictable(takes_first, first[at], second[at]);
    [word(0), word(1)]
}

impl HashGridView<'_> {
    /// Calls `visit` with each neighbour's entry, in the order of the search.
    #[inline(always)]
    pub(crate) fn for_each_hit<const IS_PLAIN: bool>(&self, probe: Probe, mut visit: impl FnMut(u32)) {
        // Other searches have no registers to spare.
        if !(IS_PLAIN && cfg!(target_arch = "nvptx64")) {
            return self.search::<IS_PLAIN>(
                probe,
                #[inline(always)]
                |first, hits| {
                    for_each_bit(
                        hits,
                        #[inline(always)]
                        |at| visit(first + at),
                    );
                },
            );
        }
        let mut backlog = Backlog([[0; 2]; RUNS]);
        self.search::<true>(
            probe,
            #[inline(always)]
            |first, hits| {
                backlog.push([first, hits]);
                while holds_for_any(backlog.is_full()) {
                    keep_rolled();
                    if let Some(slot) = backlog.pop() {
                        visit(slot);
                    }
                }
            },
        );
        while let Some(slot) = backlog.pop() {
            keep_rolled();
            visit(slot);
        }
    }
}

#[cfg(test)]
#[test]
fn a_backlog_gives_each_hit_once_in_order() {
    let (mut backlog, mut visited, mut expected) = (Backlog([[0; 2]; RUNS]), Vec::new(), Vec::new());
    for (first, hits) in (0..).step_by(32).zip([0, 5, 0, 1 << 31, u32::MAX, 6, 0, 0, 1, 1, 1, 9]) {
        for_each_bit(hits, |at| expected.push(first + at));
        backlog.push([first, hits]);
        while backlog.is_full() {
            visited.extend(backlog.pop());
        }
    }
    visited.extend(core::iter::from_fn(|| backlog.pop()));
    assert_eq!(visited, expected);
}
