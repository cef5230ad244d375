//! The launches that turn candidates into terms.

use crate::{PairList, PairType};
use broadleaf_algorithms::{KeySet, Reporter, Scanner};
use broadleaf_device::{Buffer, Sorter, Stream};

use super::tables::Tables;
use crate::potential::active::{
    Conclude, MergeRecords, Record, Recorder, ReduceCandidates, SortByFirst, WriteTerms,
};
use crate::potential::barrier::Barrier;
use crate::potential::{Potential, Result};

/// The scratch for records.
pub(super) struct NarrowPhase {
    records: Buffer<Record>,
    keys: Buffer<u64>,
    sorter: Sorter,
    kept: Scanner,
    /// See [`Recorder::corrected`]. Each key comes with a record, so it is at most half full if those fit.
    corrected: Buffer<u64>,
    pub is_convergent: bool,
}

impl NarrowPhase {
    pub fn new(stream: &Stream, capacity: usize, is_convergent: bool) -> Result<Self> {
        Ok(Self {
            records: Buffer::for_overwrite(stream, capacity)?,
            keys: Buffer::for_overwrite(stream, capacity)?,
            sorter: Sorter::new(stream, capacity)?,
            kept: Scanner::new(stream, capacity)?,
            corrected: Buffer::zeros(
                stream,
                if is_convergent { (2 * capacity).next_power_of_two() } else { 1 },
            )?,
            is_convergent,
        })
    }

    pub fn capacity(&self) -> usize {
        self.records.len()
    }

    pub fn run(
        &self,
        stream: &Stream,
        potential: &Potential,
        (tables, barrier): (&Tables, Barrier),
        candidates: &[(PairType, PairList)],
        will_grow: bool,
    ) -> Result<()> {
        let (Self { records, keys, sorter, kept, .. }, memory, terms) =
            (self, &potential.memory, potential.view());
        let (mesh, items, is_convergent) = (tables.view(), tables.items(), self.is_convergent);
        memory.tally.clear(stream)?;
        if is_convergent {
            self.corrected.clear(stream)?;
        }
        let recorder = Recorder {
            mesh,
            positions: *terms.points,
            tally: terms.tally,
            records: records.slice_mut(),
            keys: keys.slice_mut(),
            corrected: KeySet::over(self.corrected.slice_mut()),
            reach_squared: (barrier.dhat + barrier.dmin).powi(2),
            is_convergent,
        };
        for (pair_type, list) in candidates {
            let (pairs, count, kinds) = (list.buffer(), list.count(), pair_type.kinds());
            let (firsts, corners) =
                (kinds.map(|kind| tables.firsts[kind]), kinds.map(|kind| kind as u32 + 1));
            let kernel =
                ReduceCandidates { recorder, pairs: pairs.slice(), count: count.slice(), firsts, corners };
            stream.launch_blocks(list.capacity().div_ceil(32), kernel)?;
        }

        // Only the convergent set has two records of the same edges, which their parts tell apart.
        let (count, part_bits) = (
            memory.tally.field_slice(|tally| &tally.records).cast().range(0..1),
            if is_convergent { 4 } else { 0 },
        );
        let by_second =
            Sorter::shifts(Record::POSITION_BITS + 4 - part_bits, u64::from(tables.firsts[2]) << part_bits);
        let sorted = sorter.sort(stream, keys, count, &by_second)?;
        let kernel =
            SortByFirst { records: records.slice(), sorted: sorted.slice(), keys: keys.slice_mut(), items };
        stream.launch_counted(self.capacity(), count, kernel)?;
        let sorted = sorter.sort(
            stream,
            keys,
            count,
            &Sorter::shifts(32, u64::from(items) + u64::from(tables.firsts[2])),
        )?;
        let sorted = sorted.slice();

        let kernel =
            MergeRecords { tally: *terms.tally, records: records.slice_mut(), sorted, kept: kept.view() };
        stream.launch_counted(self.capacity(), count, kernel)?;
        kept.run_with(stream, count, broadleaf_algorithms::PairWriter::absent())?;
        let (kept, status) = (kept.sums().slice(), potential.monitor.reporter());
        let lists = [0, 1, 2, 3]
            .map(|at| candidates.get(at).map_or_else(Reporter::absent, |(_, list)| list.reporter()));
        stream.launch(1, Conclude { terms, sorted, kept, lists, status, items, will_grow })?;
        let incidences = memory.incidences.keys.slice_mut();
        let kernel = WriteTerms { mesh, terms, records: records.slice(), sorted, kept, incidences, barrier };
        stream.launch_counted(self.capacity(), count, kernel)?;
        memory.sort_incidences(stream)
    }
}
