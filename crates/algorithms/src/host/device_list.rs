//! The owner of a result whose length only the device knows.

use std::fmt;

use broadleaf_device::{Buffer, Device, Element, Stream};

use super::error::{Error, Result};
use super::growth::Room;
use super::monitor::{Monitor, Subject};
use crate::Flags;
use crate::pair_writer::{PairWriter, State};
use crate::status::Reporter;

const FIRST_CAPACITY: usize = 4096;
const QUERY: Subject = Subject { item: "query", fault: "is not finite, or has a group outside i32" };

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Growing,
    Fixed,
    Counting,
}

/// Items on a device, with a count. Each search replaces them. Lists of pairs, of neighbours, of the voxels along rays and of a
/// Hessian's blocks all dereference to one.
///
/// A direct search waits, and if the items do not fit it grows the list and runs again, or fails with
/// [`Error::Overflow`] where the capacity is fixed or a graph or a hold relies on the memory. In a graph, items that
/// do not fit leave the list empty, and the [`status`](Self::status) says how many there were. Until
/// that is read, so does the error from each call that waits for the items.
pub struct DeviceList {
    items: Buffer<u64>,
    capacity: usize,
    /// The bytes of an item in each of two columns, which lie one after the other. Pairs have one column.
    widths: [usize; 2],
    /// What errors call the items.
    noun: &'static str,
    state: Buffer<State>,
    kind: Kind,
    monitor: Monitor,
    /// The status of each structure that the last recorded search goes through, whose failures show in the items.
    sources: Vec<Monitor>,
    retries: u32,
}

/// How the last search went, and all those since the status was reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PairStatus {
    /// The items that the last search found, whether or not they fit.
    pub found: u64,
    /// The most that were found since the reset.
    pub peak: u64,
    /// Whether the last search's items did not fit.
    pub overflowed: bool,
    /// Whether that happened since the reset.
    pub ever_overflowed: bool,
    /// Whether another library replayed a graph that was captured before [`DeviceList::reserve`].
    pub ever_stale: bool,
    /// The queries that the last search skipped as not finite.
    pub skipped: u32,
    /// How often a direct search has grown the list and run again.
    pub retries: u32,
}

impl DeviceList {
    /// The most pairs that can be stored. Counting has no limit.
    pub const LIMIT: usize = i32::MAX as usize;

    pub(super) fn of_kind(stream: &Stream, capacity: usize, kind: Kind, widths: [usize; 2]) -> Result<Self> {
        let state = Buffer::zeros(stream, 1)?;
        let monitor = Monitor::over(state.field(|state: &State| &state.status), QUERY);
        let (items, sources) = (Buffer::for_overwrite(stream, 0)?, Vec::new());
        let list = Self { items, capacity, widths, noun: "pairs", state, kind, monitor, sources, retries: 0 };
        Ok(Self { items: list.allocate(stream, 0, capacity)?, ..list })
    }

    fn room(&self) -> Room {
        let is_fixed = self.kind != Kind::Growing;
        Room { capacity: self.capacity, limit: Self::LIMIT, is_fixed, is_held: self.items.is_held() }
    }

    fn allocate(&self, stream: &Stream, live: usize, capacity: usize) -> Result<Buffer<u64>> {
        self.room().expect_reservable(self.noun, live, capacity)?;
        Ok(Buffer::for_overwrite(stream, (capacity * (self.widths[0] + self.widths[1])).div_ceil(8))?)
    }

    /// A list whose items have so many bytes in each of two columns. Without a capacity it grows as needed.
    pub fn of_columns(stream: &Stream, capacity: Option<usize>, widths: [usize; 2]) -> Result<Self> {
        let kind = if capacity.is_some() { Kind::Fixed } else { Kind::Growing };
        Self::of_kind(stream, capacity.unwrap_or(FIRST_CAPACITY), kind, widths)
    }

    /// Says what errors call its items, if those are not pairs.
    pub fn calling_items(self, noun: &'static str) -> Self {
        Self { noun, ..self }
    }

    /// Says what its searches skip, if that is not a query that is not finite.
    pub fn skipping(self, item: &'static str, fault: &'static str) -> Self {
        Self { monitor: self.monitor.about(Subject { item, fault }), ..self }
    }

    /// All the room of one column, whose items must be made of `T`.
    pub fn column<T: Element>(&self, column: usize) -> Buffer<T> {
        let bytes = self.column_in(&self.items, self.capacity, column, self.capacity);
        bytes.expect("the memory has both columns").cast().expect("the column is of that type")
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

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.state.device()
    }

    /// The items that it has room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Its status, for a kernel that reads the items and must know whether they fitted.
    pub fn reporter(&self) -> Reporter<'_> {
        self.monitor.reporter()
    }

    /// One number on the device: how many items are stored.
    pub fn count(&self) -> Buffer<u32> {
        self.state.field(|state| &state.len)
    }

    /// Waits, and gives the number of items that are stored.
    pub fn stored(&self, stream: &Stream) -> Result<usize> {
        let State { status, len, .. } = self.state.get(stream, 0)?;
        self.monitor.judge(&status, |record, reason| self.overflow(record.needed[0], reason))?;
        self.sources.iter().try_for_each(|source| source.check_input(stream))?;
        Ok(len as usize)
    }

    fn overflow(&self, needed: u64, reason: &'static str) -> Error {
        Error::Overflow { what: self.noun, needed, capacity: self.capacity, reason }
    }

    /// Waits, and says how the searches went.
    pub fn status(&self, stream: &Stream) -> Result<PairStatus> {
        let record = self.monitor.read(stream)?;
        Ok(PairStatus {
            found: record.needed[0],
            peak: record.peak[0],
            overflowed: record.flags.intersects(Flags::OVERFLOW),
            ever_overflowed: record.sticky.intersects(Flags::OVERFLOW),
            ever_stale: record.sticky.intersects(Flags::STALE),
            skipped: record.skipped.count,
            retries: self.retries,
        })
    }

    /// Clears what the status keeps of earlier searches.
    pub fn reset_status(&mut self, stream: &Stream) -> Result<()> {
        self.retries = 0;
        Ok(self.monitor.reset(stream)?)
    }

    /// Moves the list, contents and all, to memory for `capacity` pairs. Not capturable.
    ///
    /// Replaying a graph that was captured before fails if it is ours, and else shows in the status.
    pub fn reserve(&mut self, stream: &Stream, capacity: usize) -> Result<()> {
        let len = self.count().get(stream, 0)? as usize;
        let items = self.allocate(stream, len, capacity)?;
        for column in 0..2 {
            self.column_in(&items, capacity, column, len)?
                .copy_from(stream, &self.column_in(&self.items, self.capacity, column, len)?)?;
        }
        self.monitor.leave(stream, &self.items)?;
        (self.items, self.capacity) = (items, capacity);
        self.kind = if self.kind == Kind::Counting { Kind::Fixed } else { self.kind };
        Ok(())
    }

    /// Takes `len` items that the host has written as the whole list. Not capturable.
    pub(super) fn accept(&mut self, stream: &Stream, len: usize) -> Result<()> {
        self.sources.clear();
        self.monitor.read(stream)?;
        Ok(self.count().write(stream, &[len as u32])?)
    }

    /// Runs a search, whose kernels end with [`PairWriter::finish`], under the contract of this type. `sources` are the
    /// status of the one or two structures that it goes through.
    pub fn fill(
        &mut self,
        stream: &Stream,
        sources: &[&Monitor],
        search: impl Fn(PairWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        stream.device().expect_same(&self.device())?;
        let waits = !stream.is_capturing()?;
        if waits {
            sources.iter().try_for_each(|source| source.check_input(stream))?;
        } else {
            self.sources = sources.iter().copied().cloned().collect();
        }
        loop {
            let room = self.room();
            search(PairWriter {
                pairs: self.items.slice_mut(),
                capacity: self.capacity as u64,
                state: self.state.slice_mut(),
                status: self.monitor.reporter(),
                sources: [0, 1]
                    .map(|at| sources.get(at).map_or_else(Reporter::absent, |source| source.reporter())),
                only_counts: self.kind == Kind::Counting,
                will_grow: waits && !room.is_fixed && !room.is_held,
            })?;
            if !waits {
                return Ok(());
            }
            let record = self.monitor.read(stream)?;
            self.monitor.subject.refuse(&record.skipped)?;
            if !record.flags.intersects(Flags::OVERFLOW) {
                return Ok(());
            }
            self.grow(stream, record.needed[0])?;
        }
    }

    /// Where memory is short, it does without headroom.
    fn grow(&mut self, stream: &Stream, needed: u64) -> Result<()> {
        let reason = "that is beyond the memory or the limit of a list; count them, or filter them";
        if needed <= Self::LIMIT as u64 {
            for capacity in [self.room().capacity_for(self.noun, needed)?, needed as usize] {
                match self.reserve(stream, capacity) {
                    Err(Error::Device(broadleaf_device::Error::OutOfMemory { .. })) => {}
                    reserved => return reserved.map(|()| self.retries += 1),
                }
            }
        }
        Err(self.overflow(needed, reason))
    }
}

impl fmt::Debug for DeviceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceList({:?}, room for {} on {})", self.kind, self.capacity(), self.device())
    }
}
