//! Sorting entries into runs, and summing those.

use broadleaf_device::{Buffer, Declared, Slice, Sorter, Stream};

use crate::Result;
use crate::potential::runs::{FindStarts, PARTIALS, Runs, SPAN, SumRuns, SumSpans, Summand};

/// Keys that a kernel writes, with ids below a bound. A key whose id is that bound belongs to no run.
pub(super) struct Grouping {
    pub keys: Buffer<u64>,
    pub sorted: Buffer<u64>,
    /// Each id's first sorted key, and then their end.
    pub starts: Buffer<u32>,
    sorter: Sorter,
    shifts: Vec<u8>,
}

impl Grouping {
    pub fn new(stream: &Stream, capacity: usize, ids: usize) -> Result<Self> {
        let (keys, sorter, shifts) = (
            Buffer::for_overwrite(stream, capacity)?,
            Sorter::new(stream, capacity)?,
            Sorter::shifts(32, ids as u64),
        );
        Ok(Self {
            sorted: sorter.result(&keys, shifts.len())?,
            starts: Buffer::zeros(stream, ids + 1)?,
            keys,
            sorter,
            shifts,
        })
    }

    pub fn sort(&self, stream: &Stream, count: Slice<'_, u32>) -> Result<()> {
        self.sorter.sort(stream, &self.keys, count, &self.shifts)?;
        Ok(stream.launch(
            self.starts.len(),
            FindStarts { sorted: self.sorted.slice(), count, starts: self.starts.slice_mut() },
        )?)
    }

    /// One number: the keys that belong to a run.
    pub fn live(&self) -> Slice<'_, u32> {
        self.starts.slice().range(self.starts.len() - 1..self.starts.len())
    }
}

/// The scratch of a sum over runs.
pub(super) struct Summer(Buffer<f64>);

impl Summer {
    /// For so many entries, of so many numbers each.
    pub fn new(stream: &Stream, entries: usize, width: usize) -> Result<Self> {
        Ok(Self(Buffer::for_overwrite(stream, entries.div_ceil(SPAN as usize) * PARTIALS as usize * width)?))
    }

    /// `count` limits the runs, unless it is empty. There are at most `entries`.
    pub fn sum<'a, S: Summand<N>, const N: usize>(
        &'a self,
        stream: &Stream,
        [starts, count]: [Slice<'a, u32>; 2],
        entries: usize,
        summand: S,
    ) -> Result<()>
    where
        SumSpans<'a, S, N>: Declared,
        SumRuns<'a, S, N>: Declared,
    {
        let runs = Runs { starts, count, partials: self.0.slice_mut() };
        stream.launch_blocks(entries.div_ceil(SPAN as usize), SumSpans { runs, summand })?;
        Ok(match count.is_empty() {
            true => stream.launch(starts.len() - 1, SumRuns { runs, summand }),
            false => stream.launch_counted(starts.len() - 1, count, SumRuns { runs, summand }),
        }?)
    }
}
