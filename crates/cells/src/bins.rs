//! A counting sort of particles by cell: count, sum, place.

use core::ops::Range;

use broadleaf_algorithms::scan_chunks;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut};

use crate::environments::ParticleSource;
use crate::view::{CHUNK, CellView};

/// [`Bins`](crate::Bins) as a kernel sees them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BinsView<'a> {
    pub(crate) cells: Slice<'a, i32>,
    pub(crate) offsets: Slice<'a, u32>,
    pub(crate) order: Slice<'a, u32>,
}

impl BinsView<'_> {
    /// A particle's cell, or `None` if it is left out, invalid or in no cell.
    #[inline(always)]
    pub fn cell_of(&self, particle: u32) -> Option<u32> {
        u32::try_from(self.cells.load(particle)).ok()
    }

    /// The positions in the order at which a live cell's particles are.
    #[inline(always)]
    pub fn span(&self, cell: u32) -> Range<u32> {
        self.offsets.load(cell)..self.offsets.load(cell + 1)
    }

    /// The particle at a position in the order.
    #[inline(always)]
    pub fn particle(&self, position: u32) -> u32 {
        self.order.load(position)
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Sorting<'a> {
    pub cells: SliceMut<'a, i32>,
    /// Each particle's place in its cell.
    pub ranks: SliceMut<'a, u32>,
    /// By cell; zero between sorts.
    pub counters: SliceMut<'a, u32>,
    pub within_chunk: SliceMut<'a, u32>,
    pub chunk_starts: SliceMut<'a, [u32; 1]>,
    /// The blocks that have finished, and the particles that have a cell.
    pub state: SliceMut<'a, u32>,
    /// One number: the live cells.
    pub live: Slice<'a, u32>,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountParticles<'a> {
    pub grid: CellView<'a>,
    pub particles: ParticleSource<'a>,
    pub sorting: Sorting<'a>,
}

impl Kernel for CountParticles<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        self.particles.points.report_flaws(self.grid.volume.status(), particle);
        let cell = self.particles.read(particle).and_then(
            #[inline(always)]
            |(environment, voxel)| self.grid.cell_at(environment, voxel),
        );
        self.sorting.cells.store(particle, cell.map_or(-1, |cell| cell as i32));
        if let Some(cell) = cell {
            self.sorting.ranks.store(particle, self.sorting.counters.at(cell).fetch_add(1));
        }
    }
}

/// Its work items are the chunks of cells.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SumBins<'a> {
    pub sorting: Sorting<'a>,
}

impl BlockKernel for SumBins<'_> {
    type Shared = ();
    const THREADS: u32 = CHUNK;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Sorting { counters, within_chunk, chunk_starts, state, live, .. } = &self.sorting;
        let take = |cell: u32, before| {
            within_chunk.store(cell, before);
            counters.store(cell, 0);
        };
        let sum = |first: u32, count| {
            [block.scan(count, |at| counters.load(first + at), |at, before| take(first + at, before))]
        };
        if let Some([total]) = scan_chunks(block, [live.load(0u32), CHUNK], chunk_starts, state.at(0u32), sum)
        {
            block.once(|| state.store(1u32, total));
        }
    }
}

/// Its work items are runs of as many particles, or cells, as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PlaceParticles<'a> {
    pub sorting: Sorting<'a>,
    pub offsets: SliceMut<'a, u32>,
    pub order: SliceMut<'a, u32>,
}

impl BlockKernel for PlaceParticles<'_> {
    type Shared = ();
    const GRAIN: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let Sorting { cells, ranks, within_chunk, chunk_starts, state, live, .. } = &self.sorting;
        let (live, start) =
            (live.load(0u32), |cell: u32| chunk_starts.load(cell / CHUNK)[0] + within_chunk.load(cell));
        block.share(live + 1, |cell| {
            self.offsets.store(cell, if cell < live { start(cell) } else { state.load(1u32) })
        });
        block.share(cells.len() as u32, |particle| {
            if let Ok(cell) = u32::try_from(cells.load(particle)) {
                self.order.store(start(cell) + ranks.load(particle), particle);
            }
        });
    }
}
