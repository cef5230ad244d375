//! Particles sorted by cell.

use broadleaf_algorithms::require;
use broadleaf_device::{Arena, Buffer, Stream};

use super::grid::BinScratch;
use super::particles::Particles;
use super::queries::expect_item_each;
use crate::bins::{CountParticles, PlaceParticles, Sorting, SumBins};
use crate::view::CHUNK;
use crate::{BinsView, CellGrid, Result};

/// Which cell each particle is in, and which particles each cell has. Within a cell they are in any order.
#[derive(Clone, Debug)]
pub struct Bins {
    /// Each particle's cell, or -1 if it is left out, invalid or in no cell.
    pub cells: Buffer<i32>,
    /// Where each cell's particles start in the order, and then where the last one's end.
    pub offsets: Buffer<u32>,
    /// The particles that have a cell, cell by cell.
    pub order: Buffer<u32>,
}

impl Bins {
    /// Zeroed arrays for [`CellGrid::bin_into`].
    pub fn with_room(stream: &Stream, particles: usize, cells: usize) -> Result<Self> {
        Ok(Self {
            cells: Buffer::zeros(stream, particles)?,
            offsets: Buffer::zeros(stream, cells + 1)?,
            order: Buffer::zeros(stream, particles)?,
        })
    }

    /// A view for kernels.
    pub fn view(&self) -> BinsView<'_> {
        BinsView { cells: self.cells.slice(), offsets: self.offsets.slice(), order: self.order.slice() }
    }
}

impl CellGrid {
    /// Waits, and gives the particles sorted by cell, in arrays of the live sizes.
    pub fn bin<'a>(&mut self, stream: &Stream, particles: impl Into<Particles<'a>>) -> Result<Bins> {
        let (particles, cells) = (particles.into(), self.sizing_counts(stream)?.cells as usize);
        let bins = Bins::with_room(stream, particles.points.rows()?, cells)?;
        self.bin_into(stream, particles, &bins)?;
        Ok(Bins { order: bins.order.range(0..bins.offsets.get(stream, cells)? as usize)?, ..bins })
    }

    /// [`bin`](Self::bin) into given arrays, whose spare items are left alone. Capturable; the offsets then
    /// need room for the capacity. It allocates scratch when it has more particles or cells than before.
    pub fn bin_into<'a>(
        &mut self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
        bins: &Bins,
    ) -> Result<()> {
        let (particles, capacity) = (particles.into(), self.capacity());
        let rows = particles.points.rows()?;
        expect_item_each(rows, [bins.cells.len(), bins.order.len()])?;
        let is_ample = bins.offsets.len() > capacity || stream.is_capturing()?;
        let cells = if is_ample { capacity } else { self.counts(stream)?.cells as usize };
        require!(
            bins.offsets.len() > cells,
            "there can be {cells} cells, so the offsets need an item more, and have {}",
            bins.offsets.len()
        );
        for device in [bins.cells.device(), bins.offsets.device(), bins.order.device(), self.device()] {
            stream.device().expect_same(&device)?;
        }
        let scratch = match self.bin_scratch.take() {
            Some(scratch) if scratch.ranks.len() >= rows && scratch.counters.len() >= capacity => scratch,
            _ => Arena::on_first_use(stream, |arena| {
                Ok(BinScratch {
                    ranks: arena.take(rows)?,
                    counters: arena.take(capacity)?,
                    within_chunk: arena.take(capacity)?,
                    chunk_starts: arena.take(capacity.div_ceil(CHUNK as usize))?,
                    state: arena.take(2)?,
                })
            })?,
        };
        let particles = particles.resolve(stream, self.volume(), self.environment_count())?;
        let (counts, alone) = (self.live_counts()?, scratch.state.exclusively());
        let sorting = Sorting {
            cells: bins.cells.slice_mut(),
            ranks: scratch.ranks.slice_mut(),
            counters: scratch.counters.slice_mut(),
            within_chunk: scratch.within_chunk.slice_mut(),
            chunk_starts: scratch.chunk_starts.slice_mut(),
            state: scratch.state.slice_mut(),
            live: counts.slice(),
        };
        stream.launch(rows, CountParticles { grid: self.view(), particles, sorting })?;
        stream.launch_blocks(scratch.chunk_starts.len(), SumBins { sorting })?;
        let kernel =
            PlaceParticles { sorting, offsets: bins.offsets.slice_mut(), order: bins.order.slice_mut() };
        stream.launch_threads(rows.max(capacity), kernel)?;
        drop(alone);
        // A sort that failed midway may have left counters that are not zero, so only now is the scratch kept.
        self.bin_scratch = Some(scratch);
        Ok(())
    }
}
