//! Sorting each of many short lists by index.

use broadleaf_device::math::last_where;
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, field};
use bytemuck::{Pod, Zeroable};

use crate::lists::Lists;

const LISTS: u32 = 48;
const ITEMS: u32 = 2048;
/// An item of a list up to this long finds its place by counting those below it.
const SHORT: u32 = 384;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Batch {
    distances: [[u32; 2]; ITEMS as usize],
    indices: [u32; ITEMS as usize],
    offsets: [u32; LISTS as usize + 2],
}

/// Its work items are runs of lists.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SortLists<'a> {
    pub lists: Lists<'a>,
    /// One number that says how many lists there are, or none if all offsets count.
    pub live: Slice<'a, u32>,
}

impl SortLists<'_> {
    #[inline(always)]
    pub fn runs(lists: u32) -> u32 {
        lists.div_ceil(LISTS)
    }

    /// In a pair it is the second word. The first is the same all through a list.
    #[inline(always)]
    fn index(&self, item: u32) -> Place<'_, u32> {
        let Lists { words, item_words, first_item, .. } = &self.lists;
        words.at(first_item + (item as usize + 1) * *item_words as usize - 1)
    }

    #[inline(always)]
    fn distance(&self, item: u32) -> [u32; 2] {
        let Lists { words, distance_words, .. } = &self.lists;
        match distance_words {
            0 => [0; 2],
            1 => [words.load(item), 0],
            _ => words.cast().load(item),
        }
    }

    #[inline(always)]
    fn store(&self, item: u32, index: u32, distance: [u32; 2]) {
        let Lists { words, distance_words, .. } = &self.lists;
        self.index(item).store(index);
        match distance_words {
            0 => {}
            1 => words.store(item, distance[0]),
            _ => words.cast().store(item, distance),
        }
    }

    /// Sorts the short ones among the batch's lists from `first` up to `end`, whose items fit in shared memory.
    #[inline(always)]
    fn sort_short(&self, block: Block, batch: Place<'_, Batch>, [first, end]: [u32; 2]) {
        let (indices, distances) = (field!(batch, indices), field!(batch, distances));
        let offset = |list: u32| field!(batch, offsets).at(list).load();
        let (start, has_distances) = (offset(first), self.lists.distance_words > 0);
        block.for_each(offset(end) - start, |at| {
            indices.at(at).store(self.index(start + at).load());
            if has_distances {
                distances.at(at).store(self.distance(start + at));
            }
        });
        block.for_each(
            offset(end) - start,
            #[inline(always)]
            |at| {
                let list = first + last_where(end - first, |later| offset(first + later) <= start + at);
                let (from, to, own) =
                    (offset(list) - start, (offset(list + 1) - start).min(ITEMS), indices.at(at).load());
                if to - from <= SHORT {
                    let rank: u32 = (from..to).map(|other| u32::from(indices.at(other).load() < own)).sum();
                    self.store(
                        start + from + rank,
                        own,
                        if has_distances { distances.at(at).load() } else { [0; 2] },
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn sort_long(&self, block: Block, start: u32, len: u32) {
        block.sort_by_exchanges(
            len,
            #[inline(always)]
            |low, high| {
                let (low, high) = (start + low, start + high);
                let (first, second) = (self.index(low).load(), self.index(high).load());
                if second < first {
                    let distances = (self.distance(low), self.distance(high));
                    self.store(low, second, distances.1);
                    self.store(high, first, distances.0);
                }
            },
        );
    }
}

impl BlockKernel for SortLists<'_> {
    type Shared = Batch;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, batch: Place<'_, Batch>) {
        let (offsets, all) = (field!(batch, offsets), self.lists.offsets.len() as u32 - 1);
        let live = if self.live.is_empty() { all } else { all.min(self.live.load(0u32)) };
        let offset = |list: u32| offsets.at(list).load();
        for run in block.items(Self::runs(live)) {
            let (count, mut first) = (LISTS.min(live - run * LISTS), 0);
            block.for_each(count + 1, |list| {
                offsets.at(list).store(self.lists.offsets.load(run * LISTS + list))
            });
            while first < count {
                let fitting =
                    last_where(count - first + 1, |lists| offset(first + lists) - offset(first) <= ITEMS);
                if fitting > 0 {
                    self.sort_short(block, batch, [first, first + fitting]);
                }
                first += fitting.max(1);
            }
            let len = |list: u32| offset(list + 1) - offset(list);
            if block.reduce(count, [0], |list| [len(list)], |a, b| [a[0].max(b[0])])[0] > SHORT {
                for list in (0..count).filter(|&list| len(list) > SHORT) {
                    self.sort_long(block, offset(list), len(list));
                }
            }
        }
    }
}
