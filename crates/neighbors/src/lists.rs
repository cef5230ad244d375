//! Filling lists whose lengths have been counted.

use broadleaf_device::math::Real;
use broadleaf_device::{Kernel, KernelArg, Quad, Slice, SliceMut};

use crate::queries::Queries;

/// Lists of items, as words.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Lists<'a> {
    pub offsets: Slice<'a, u32>,
    pub words: SliceMut<'a, u32>,
    /// The words of a distance, or 0. The distances come first.
    pub distance_words: u32,
    /// The words of an item in the second column: 1 for an index, and 2 for a pair.
    pub item_words: u32,
    /// Where that column starts.
    pub first_item: usize,
}

/// Writes one list's run of a column. Each thread writes far from the others, so a GPU's time goes by the number of stores and
/// not their size, and words wait until there are four.
struct Run {
    /// The aligned word at or before its start, from which the rest are counted.
    base: usize,
    next: u32,
    end: u32,
    /// The words that fill whole quads.
    quads: [u32; 2],
    latest: [u32; 4],
}

impl Run {
    #[inline(always)]
    fn new(start: usize, len: u32) -> Self {
        let (next, end) = (start as u32 % 4, (start as u32 % 4).saturating_add(len));
        Self { base: start & !3, next, end, quads: [next.next_multiple_of(4), end & !3], latest: [0; 4] }
    }

    #[inline(always)]
    fn push(&mut self, words: &SliceMut<'_, u32>, word: u32) {
        let at = self.base + self.next as usize;
        self.latest = [self.latest[1], self.latest[2], self.latest[3], word];
        if (self.quads[0]..self.quads[1]).contains(&self.next) {
            if self.next % 4 == 3 {
                words.cast().store(at / 4, Quad(self.latest));
            }
        } else if self.next < self.end {
            words.store(at, word);
        }
        self.next += 1;
    }
}

pub(crate) const INDICES: u8 = 0;
pub(crate) const DISTANCES: u8 = 1;
pub(crate) const PAIRS: u8 = 2;

/// `ITEMS` says what the lists hold: indices alone, distances too, or pairs of a point and a higher one.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillLists<'a, const IS_PLAIN: bool, const ITEMS: u8> {
    pub queries: Queries<'a>,
    pub lists: Lists<'a>,
}

impl<const IS_PLAIN: bool, const ITEMS: u8> Kernel for FillLists<'_, IS_PLAIN, ITEMS> {
    const REGISTERS: u32 = if ITEMS == DISTANCES { 80 } else { 64 } + if IS_PLAIN { 16 } else { 0 };
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, item: u32) {
        let (queries, Lists { offsets, words, distance_words, first_item, .. }) =
            (self.queries.as_plain::<IS_PLAIN>(), &self.lists);
        let (row, Some(probe)) = queries.probe(item) else { return };
        let (start, len) = (offsets.load(row), offsets.load(row + 1).saturating_sub(offsets.load(row)));
        if len == 0 {
            return;
        }
        let run = |first: usize, width: u32| Run::new(first + start as usize * width as usize, len * width);
        let (mut items, mut distances) =
            (run(*first_item, if ITEMS == PAIRS { 2 } else { 1 }), run(0, *distance_words));
        let own = if queries.are_own { item } else { u32::MAX };
        queries.grid.for_each_hit::<IS_PLAIN>(
            probe,
            #[inline(always)]
            |slot| match ITEMS {
                // A point is not its own neighbour.
                _ if slot == own => {}
                INDICES => items.push(words, queries.grid.index(slot)),
                PAIRS => {
                    if queries.grid.index(slot) > row {
                        items.push(words, row);
                        items.push(words, queries.grid.index(slot));
                    }
                }
                _ => {
                    let neighbor = queries.grid.neighbor(&probe, slot);
                    let distance = Real::sqrt(neighbor.distance_squared);
                    items.push(words, neighbor.index);
                    if *distance_words == 2 {
                        distances.push(words, distance.to_bits() as u32);
                    }
                    let last = if *distance_words == 2 {
                        (distance.to_bits() >> 32) as u32
                    } else {
                        (distance as f32).to_bits()
                    };
                    distances.push(words, last);
                }
            },
        );
    }
}
