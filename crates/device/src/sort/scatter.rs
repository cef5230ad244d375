//! One pass of the GPU's sort. A block has a thread for each digit.

use super::{CHUNK, ChunkInOrder, DIGITS, ScatterDigit};
use crate::block::warp;
use crate::{Block, Place, field};

const KEYS_A_THREAD: u32 = CHUNK / DIGITS;
/// A progress word holds a count under one of these: that of its own chunk, or of all chunks up to it.
const OWN: u32 = 1 << 30;
const RUNNING: u32 = 1 << 31;

/// The keys stay in registers only if the loop is unrolled.
macro_rules! each_key {
    ($at:ident => $body:block) => {
        each_key!($at, $body, 0 1 2 3 4 5 6 7)
    };
    ($at:ident, $body:block, $($number:literal)*) => {
        [$({ let $at: u32 = $number; $body }),*]
    };
}

/// The bits of `lanes` that have this lane's digit.
#[inline(always)]
fn same_digit(mut lanes: u32, digit: u32) -> u32 {
    each_key!(bit => {
        let is_set = digit >> bit & 1 != 0;
        let others = warp::vote(is_set);
        lanes &= if is_set { others } else { !others };
    });
    lanes
}

impl ScatterDigit<'_> {
    #[inline(always)]
    pub(super) fn scatter(&self, block: Block, shared: Place<'_, ChunkInOrder>) {
        let totals = self.totals.at(0u32);
        let len = field!(totals, len).load();
        let chunks = len.div_ceil(CHUNK);
        // Chunks are taken in order, so every chunk that one waits for is with a block that is running.
        for _ in block.items(chunks) {
            let chunk = block.broadcast(|| field!(totals, tickets).at(self.pass).fetch_add(1));
            self.scatter_chunk(block, shared, chunk, chunks, CHUNK.min(len - chunk * CHUNK));
        }
    }

    #[inline(always)]
    fn scatter_chunk(
        &self,
        block: Block,
        shared: Place<'_, ChunkInOrder>,
        chunk: u32,
        chunks: u32,
        len: u32,
    ) {
        let thread = warp::thread();
        let (places, offsets) = (field!(shared, places), field!(shared, offsets));
        let digit_of = |key: u64| (key >> self.shift) as u32 % DIGITS;
        let index_of = |at: u32| (thread / 32 * KEYS_A_THREAD + at) * 32 + warp::lane();
        let keys = each_key!(at => { if index_of(at) < len { self.from.load(chunk * CHUNK + index_of(at)) } else { 0 } });
        let own_places = places.at(thread / 32 % 8);

        block.for_each(DIGITS, |digit| _ = each_key!(row => { places.at(row).at(digit).store(0) }));
        let ranks = each_key!(at => {
            let (digit, is_live) = (digit_of(keys[at as usize]), index_of(at) < len);
            let peers = same_digit(warp::vote(is_live), digit);
            let (earlier, before) = ((peers & ((1 << warp::lane()) - 1)).count_ones(), own_places.at(digit).load());
            warp::sync();
            if is_live && earlier == 0 {
                own_places.at(digit).store(before + peers.count_ones());
            }
            warp::sync();
            before + earlier
        });

        let progress =
            |chunk: u32, digit: u32| self.progress.at((self.pass * chunks + chunk) * DIGITS + digit);
        let counts = |digit: u32| each_key!(row => { places.at(row).at(digit).load() });
        let total = |digit: u32| counts(digit).into_iter().sum::<u32>();
        block.scan(
            DIGITS,
            |digit| {
                progress(chunk, digit).swap(total(digit) | if chunk == 0 { RUNNING } else { OWN });
                total(digit)
            },
            |digit, start| {
                let (counts, mut place) = (counts(digit), start);
                each_key!(row => {
                    places.at(row).at(digit).store(place);
                    place += counts[row as usize];
                });
                let before = sum_before(chunk, |earlier| progress(earlier, digit).load_latest());
                progress(chunk, digit).swap((before + place - start) | RUNNING);
                let first = field!(self.totals.at(0u32), starts).at(self.pass).at(digit).load();
                offsets.at(digit).store((first + before).wrapping_sub(start));
            },
        );
        each_key!(at => {
            if index_of(at) < len {
                let key = keys[at as usize];
                field!(shared, keys).at(own_places.at(digit_of(key)).load() + ranks[at as usize]).store(key);
            }
        });
        block.for_each(len, |place| {
            let key = field!(shared, keys).at(place).load();
            self.to.store(offsets.at(digit_of(key)).load().wrapping_add(place), key);
        });
    }
}

/// Looks back over the earlier chunks until one has a running count, eight at a time so that the reads
/// overlap. A word holds its flag and its count together, so no fence is needed.
#[inline(always)]
fn sum_before(mut chunk: u32, progress: impl Fn(u32) -> u32) -> u32 {
    let mut sum = 0;
    while chunk > 0 {
        let words = each_key!(back => { progress(chunk.saturating_sub(back + 1)) });
        let mut is_open = true;
        each_key!(back => {
            let word = words[back as usize];
            is_open &= word >= OWN && chunk > 0;
            if is_open {
                sum += word % OWN;
                chunk = if word >= RUNNING { 0 } else { chunk - 1 };
            }
        });
    }
    sum
}
