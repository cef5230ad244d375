//! The CPU's radix sort.

use std::sync::OnceLock;

use super::pool::{run_tasks, thread_count};
use crate::sort::DIGITS;
use crate::{Slice, SliceMut};

const KEYS_A_TASK: usize = 16_384;

/// One stable pass: each task counts its run of keys, and then moves it.
pub fn scatter_digit(from: Slice<'_, u64>, to: SliceMut<'_, u64>, shift: u32) {
    let tasks = (from.len() / KEYS_A_TASK).clamp(1, thread_count() as usize);
    let run = |task: u32| from.len() * task as usize / tasks..from.len() * (task as usize + 1) / tasks;
    let digit_of = |key: u64| (key >> shift) as usize % DIGITS as usize;
    let counted = vec![OnceLock::new(); tasks];
    run_tasks(tasks as u32, &|task| {
        let mut counts = [0u32; DIGITS as usize];
        run(task).for_each(|index| counts[digit_of(from.load(index))] += 1);
        counted[task as usize].get_or_init(|| counts);
    });
    let mut starts: Vec<_> = counted.into_iter().filter_map(OnceLock::into_inner).collect();
    let mut sum = 0;
    for digit in 0..DIGITS as usize {
        for counts in &mut starts {
            (counts[digit], sum) = (sum, sum + counts[digit]);
        }
    }
    run_tasks(tasks as u32, &|task| {
        let mut next = starts[task as usize];
        for index in run(task) {
            let key = from.load(index);
            to.store(next[digit_of(key)], key);
            next[digit_of(key)] += 1;
        }
    });
}
