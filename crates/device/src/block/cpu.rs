//! A block on the CPU: one thread runs each phase in order.

use super::{Block, run_of};
use crate::{Element, Place};

#[derive(Clone, Copy)]
pub(super) struct Threads;

impl Block {
    pub(crate) fn new(index: u32, count: u32) -> Self {
        Self { index, count, threads: Threads }
    }
}

impl Threads {
    #[inline(always)]
    pub fn for_each(self, count: u32, body: impl Fn(u32)) {
        for index in 0..count {
            body(index);
        }
    }

    #[inline(always)]
    pub fn share(self, block: u32, blocks: u32, total: u32, body: impl Fn(u32)) {
        for index in run_of(block, blocks, total) {
            body(index);
        }
    }

    #[inline(always)]
    pub fn share_staged<T: Copy>(
        self,
        block: u32,
        blocks: u32,
        total: u32,
        prepare: impl Fn(u32) -> Option<T>,
        apply: impl Fn(T),
    ) {
        // A ring: each index is applied when the one this far after it has been prepared.
        const AHEAD: usize = 32;
        let mut pending = [None; AHEAD];
        for index in run_of(block, blocks, total) {
            if let Some(prepared) = core::mem::replace(&mut pending[index as usize % AHEAD], prepare(index)) {
                apply(prepared);
            }
        }
        pending.into_iter().flatten().for_each(apply);
    }

    #[inline(always)]
    pub fn share_in_runs(self, block: u32, blocks: u32, total: u32, body: impl Fn(u32)) {
        self.share(block, blocks, total, body);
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
        for index in run_of(block, blocks, rows) {
            staged.at(0u32).store(row(index));
            for column in 0..columns {
                cell(index, staged.at(0u32), column);
            }
        }
    }

    #[inline(always)]
    pub fn scan(self, count: u32, value: impl Fn(u32) -> u32, before: impl Fn(u32, u32)) -> u32 {
        let mut sum = 0u32;
        for index in 0..count {
            let own = value(index);
            before(index, sum);
            sum = sum.saturating_add(own);
        }
        sum
    }

    #[inline(always)]
    pub fn reduce<T>(
        self,
        block: u32,
        blocks: u32,
        total: u32,
        identity: T,
        value: impl Fn(u32) -> T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let mut folded = identity;
        for index in run_of(block, blocks, total) {
            folded = combine(folded, value(index));
        }
        folded
    }

    #[inline(always)]
    pub fn broadcast(self, value: impl Fn() -> u32) -> u32 {
        value()
    }
}
