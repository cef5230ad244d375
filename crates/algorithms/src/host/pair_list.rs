//! The owner of a list of pairs.

use broadleaf_device::{Buffer, Sorter, Stream};

use super::device_list::{DeviceList, Kind};
use super::error::Result;
use super::monitor::Monitor;
use crate::pair_writer::PairWriter;

const PAIRS: [usize; 2] = [size_of::<u64>(), 0];

/// Pairs of indices on a device, in no particular order. It grows and overflows as every [`DeviceList`] does.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct PairList {
    #[deref]
    #[deref_mut]
    list: DeviceList,
    /// Made by the first sort at each capacity.
    sorter: Option<Sorter>,
    /// Every index that a search has been able to store is at most this.
    index_bound: u32,
}

impl PairList {
    /// The most pairs that can be stored. Counting has no limit.
    pub const LIMIT: usize = DeviceList::LIMIT;

    fn over(list: DeviceList) -> Self {
        Self { list, sorter: None, index_bound: 0 }
    }

    /// A list that grows as needed, and keeps the room that it has learned.
    pub fn new(stream: &Stream) -> Result<Self> {
        DeviceList::of_columns(stream, None, PAIRS).map(Self::over)
    }

    /// A list that grows only by [`reserve`](DeviceList::reserve).
    pub fn with_capacity(stream: &Stream, capacity: usize) -> Result<Self> {
        DeviceList::of_columns(stream, Some(capacity), PAIRS).map(Self::over)
    }

    /// A list that stores nothing, so that a search only counts.
    pub fn counting(stream: &Stream) -> Result<Self> {
        DeviceList::of_kind(stream, 0, Kind::Counting, PAIRS).map(Self::over)
    }

    /// All of its room, for kernels. The first [`count`](DeviceList::count) items are pairs.
    pub fn buffer(&self) -> Buffer<[u32; 2]> {
        self.column(0)
    }

    /// Waits, and gives the stored pairs in place. The next search overwrites them.
    pub fn pairs(&self, stream: &Stream) -> Result<Buffer<[u32; 2]>> {
        Ok(self.buffer().range(0..self.stored(stream)?)?)
    }

    /// Waits, and copies the stored pairs to the host.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<[u32; 2]>> {
        Ok(self.pairs(stream)?.to_vec(stream)?)
    }

    /// Replaces the pairs with some from the host, which must fit. Not capturable.
    pub fn write(&mut self, stream: &Stream, pairs: &[[u32; 2]]) -> Result<()> {
        self.buffer().range(0..pairs.len())?.write(stream, pairs)?;
        self.index_bound =
            pairs.as_flattened().iter().fold(self.index_bound, |bound, &index| bound.max(index));
        self.list.accept(stream, pairs.len())
    }

    /// Sorts the stored pairs by their first index, then their second. Capturable. Its first use allocates
    /// scratch as large as the list.
    pub fn sort(&mut self, stream: &Stream) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let (count, keys) = (self.count(), self.column::<u64>(0));
        let sorter = match self.sorter.take().filter(|sorter| sorter.spare().len() == keys.len()) {
            Some(sorter) => sorter,
            None => stream.outside_capture(|stream| Sorter::new(stream, keys.len()))?,
        };
        let shifts = [32, 0].map(|lowest| Sorter::shifts(lowest, self.index_bound.into())).concat();
        self.sorter.insert(sorter).sort(stream, &keys, count.slice(), &shifts)?;
        Ok(())
    }

    /// [`DeviceList::fill`] for a search that stores no index above `index_bound`.
    pub fn fill(
        &mut self,
        stream: &Stream,
        sources: &[&Monitor],
        index_bound: usize,
        search: impl Fn(PairWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        self.index_bound = self.index_bound.max(index_bound as u32);
        self.list.fill(stream, sources, search)
    }
}

impl std::fmt::Debug for PairList {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("PairList").field(&self.list).finish()
    }
}
