//! The owner of a list of pairs.

use std::fmt;
use std::mem::offset_of;

use broadleaf_device::{Buffer, Device, Sorter, Stream};

use crate::writer::{PairWriter, State};
use crate::{Error, Result};

const PAIRS: [usize; 2] = [size_of::<u64>(), 0];
const FIRST_CAPACITY: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Room {
    Growing,
    Fixed,
    Counting,
}

/// Pairs of indices on a device, with a count. Each search replaces them, in no particular order.
///
/// A direct search waits, and if the pairs do not fit it grows the list and runs again, or fails with
/// [`Error::Overflow`] where the capacity is fixed or a graph or a hold relies on the memory. In a graph, pairs that
/// do not fit leave the list empty, and the [`status`](Self::status) says how many there were.
pub struct PairList {
    pairs: Buffer<u64>,
    capacity: usize,
    /// The bytes of an item in each of two columns, which lie one after the other. Pairs have one column.
    widths: [usize; 2],
    state: Buffer<State>,
    room: Room,
    generation: u32,
    retries: u32,
    /// Made by the first sort.
    sorter: Option<Sorter>,
    /// Every index that a search has been able to store is at most this.
    index_bound: u32,
}

/// How the last search went, and all those since the status was reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PairStatus {
    /// The pairs that the last search found, whether or not they fit.
    pub found: u64,
    /// The most that were found since the reset.
    pub peak: u64,
    /// Whether the last search's pairs did not fit.
    pub overflowed: bool,
    /// Whether that happened since the reset.
    pub ever_overflowed: bool,
    /// Whether another library replayed a graph that was captured before [`PairList::reserve`].
    pub ever_stale: bool,
    /// How often a direct search has grown the list and run again.
    pub retries: u32,
}

impl PairList {
    /// The most pairs that can be stored. Counting has no limit.
    pub const LIMIT: usize = i32::MAX as usize;

    fn with_room(stream: &Stream, capacity: usize, room: Room, widths: [usize; 2]) -> Result<Self> {
        let (pairs, state) = (Self::allocate(stream, capacity, widths)?, Buffer::zeros(stream, 1)?);
        Ok(Self {
            pairs,
            capacity,
            widths,
            state,
            room,
            generation: 0,
            retries: 0,
            sorter: None,
            index_bound: 0,
        })
    }

    fn allocate(stream: &Stream, capacity: usize, widths: [usize; 2]) -> Result<Buffer<u64>> {
        if capacity > Self::LIMIT {
            return Err(broadleaf_device::Error::TooMany {
                what: "pairs to store",
                count: capacity,
                limit: Self::LIMIT,
            }
            .into());
        }
        Ok(Buffer::for_overwrite(stream, (capacity * (widths[0] + widths[1])).div_ceil(8))?)
    }

    /// A list of other items than pairs, under the same contract. Only its columns may be used.
    #[doc(hidden)]
    pub fn of_columns(stream: &Stream, capacity: Option<usize>, widths: [usize; 2]) -> Result<Self> {
        let room = if capacity.is_some() { Room::Fixed } else { Room::Growing };
        Self::with_room(stream, capacity.unwrap_or(FIRST_CAPACITY), room, widths)
    }

    #[doc(hidden)]
    pub fn column(&self, column: usize) -> Buffer<u8> {
        self.column_in(&self.pairs, self.capacity, column, self.capacity)
            .expect("the memory has both columns")
    }

    fn column_in(
        &self,
        memory: &Buffer<u64>,
        capacity: usize,
        column: usize,
        len: usize,
    ) -> Result<Buffer<u8>> {
        let start = column * capacity * self.widths[0];
        Ok(memory.cast()?.range(start..start + len * self.widths[column])?)
    }

    /// A list that grows as needed, and keeps the room that it has learned.
    pub fn new(stream: &Stream) -> Result<Self> {
        Self::with_room(stream, FIRST_CAPACITY, Room::Growing, PAIRS)
    }

    /// A list that grows only by [`reserve`](Self::reserve).
    pub fn with_capacity(stream: &Stream, capacity: usize) -> Result<Self> {
        Self::with_room(stream, capacity, Room::Fixed, PAIRS)
    }

    /// A list that stores nothing, so that a search only counts.
    pub fn counting(stream: &Stream) -> Result<Self> {
        Self::with_room(stream, 0, Room::Counting, PAIRS)
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.state.device()
    }

    /// The pairs that it has room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// All of its room, for kernels. The first [`count`](Self::count) items are pairs.
    pub fn buffer(&self) -> Buffer<[u32; 2]> {
        self.pairs.cast().expect("a pair is a word")
    }

    fn words(&self, first: usize, end: usize) -> Buffer<u32> {
        let words = self.state.cast::<u32>().and_then(|words| words.range(first / 4..end / 4));
        words.expect("the offsets are those of fields")
    }

    /// One number on the device: how many pairs are stored.
    pub fn count(&self) -> Buffer<u32> {
        self.words(offset_of!(State, len), offset_of!(State, overflowed))
    }

    /// Waits, and gives the stored pairs in place. The next search overwrites them.
    pub fn pairs(&self, stream: &Stream) -> Result<Buffer<[u32; 2]>> {
        Ok(self.buffer().range(0..self.count().get(stream, 0)? as usize)?)
    }

    /// Waits, and copies the stored pairs to the host.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<[u32; 2]>> {
        Ok(self.pairs(stream)?.to_vec(stream)?)
    }

    /// Waits, and says how the searches went.
    pub fn status(&self, stream: &Stream) -> Result<PairStatus> {
        let state = self.state.get(stream, 0)?;
        Ok(PairStatus {
            found: state.needed,
            peak: state.peak,
            overflowed: state.overflowed != 0,
            ever_overflowed: state.ever_overflowed != 0,
            ever_stale: state.ever_stale != 0,
            retries: self.retries,
        })
    }

    /// Clears what the status keeps of earlier searches.
    pub fn reset_status(&mut self, stream: &Stream) -> Result<()> {
        self.retries = 0;
        self.words(offset_of!(State, peak), offset_of!(State, len)).clear(stream)?;
        Ok(self.words(offset_of!(State, ever_overflowed), offset_of!(State, generation)).clear(stream)?)
    }

    /// Moves the list, contents and all, to memory for `capacity` pairs. Not capturable.
    ///
    /// Replaying a graph that was captured before fails if it is ours, and else shows in the status.
    pub fn reserve(&mut self, stream: &Stream, capacity: usize) -> Result<()> {
        let len = self.count().get(stream, 0)? as usize;
        if len > capacity {
            return Err(Error::Overflow {
                what: "pairs",
                needed: len as u64,
                capacity,
                reason: "they would be lost",
            });
        }
        let pairs = Self::allocate(stream, capacity, self.widths)?;
        for column in 0..2 {
            self.column_in(&pairs, capacity, column, len)?
                .copy_from(stream, &self.column_in(&self.pairs, self.capacity, column, len)?)?;
        }
        let generation = self.generation.wrapping_add(1);
        self.words(offset_of!(State, generation), offset_of!(State, arrivals))
            .write(stream, &[generation])?;
        self.pairs.retire();
        (self.pairs, self.capacity, self.generation, self.sorter) = (pairs, capacity, generation, None);
        self.room = if self.room == Room::Counting { Room::Fixed } else { self.room };
        Ok(())
    }

    /// Replaces the pairs with some from the host, which must fit. Not capturable.
    pub fn write(&mut self, stream: &Stream, pairs: &[[u32; 2]]) -> Result<()> {
        self.buffer().range(0..pairs.len())?.write(stream, pairs)?;
        self.index_bound =
            pairs.as_flattened().iter().fold(self.index_bound, |bound, &index| bound.max(index));
        Ok(self.count().write(stream, &[pairs.len() as u32])?)
    }

    /// Sorts the stored pairs by their first index, then their second. Capturable. Its first use allocates
    /// scratch as large as the list.
    pub fn sort(&mut self, stream: &Stream) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let sorter = match &mut self.sorter {
            Some(sorter) => sorter,
            empty => empty.insert(stream.outside_capture(|stream| Sorter::new(stream, self.pairs.len()))?),
        };
        let bytes = 0..(u32::BITS - self.index_bound.leading_zeros()).div_ceil(8) as u8;
        let shifts: Vec<_> =
            bytes.clone().map(|byte| 32 + 8 * byte).chain(bytes.map(|byte| 8 * byte)).collect();
        let len = offset_of!(State, len) / 4;
        sorter.sort(stream, &self.pairs, self.state.slice().cast().range(len..len + 1), &shifts)?;
        Ok(())
    }

    /// Runs a search, whose kernels end with [`PairWriter::finish`], under the contract of this type.
    #[doc(hidden)]
    pub fn fill(
        &mut self,
        stream: &Stream,
        index_bound: usize,
        search: impl Fn(PairWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        self.index_bound = self.index_bound.max(index_bound as u32);
        let waits = !stream.is_capturing()?;
        loop {
            let (will_grow, only_counts) =
                (waits && self.room == Room::Growing && !self.pairs.is_held(), self.room == Room::Counting);
            let (pairs, state) = (self.pairs.slice_mut(), self.state.slice_mut());
            search(PairWriter {
                pairs,
                capacity: self.capacity as u64,
                state,
                generation: self.generation,
                only_counts,
                will_grow,
            })?;
            if !waits {
                return Ok(());
            }
            let PairStatus { found, overflowed: true, .. } = self.status(stream)? else { return Ok(()) };
            let reason = match self.room {
                _ if will_grow => match self.grow(stream, found)? {
                    true => continue,
                    false => "that is beyond the memory or the limit of a list; count them, or filter them",
                },
                Room::Growing => {
                    "a graph relies on the list's memory, so it does not grow by itself; reserve more"
                }
                _ => "the list's capacity is fixed; reserve more",
            };
            return Err(Error::Overflow { what: "pairs", needed: found, capacity: self.capacity(), reason });
        }
    }

    fn grow(&mut self, stream: &Stream, needed: u64) -> Result<bool> {
        use broadleaf_device::Error::{OutOfMemory, TooMany};
        for capacity in [needed + needed / 2, needed] {
            match self.reserve(stream, capacity as usize) {
                Err(Error::Device(OutOfMemory { .. } | TooMany { .. })) => {}
                reserved => {
                    self.retries += 1;
                    return reserved.map(|()| true);
                }
            }
        }
        Ok(false)
    }
}

impl fmt::Debug for PairList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PairList({:?}, room for {} on {})", self.room, self.capacity(), self.device())
    }
}
