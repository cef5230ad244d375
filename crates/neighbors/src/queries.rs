//! The kernels that answer each query with a row of an array.

use broadleaf_algorithms::{Flags, Reporter};
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, SliceMut, Table, field};

use crate::HashGridView;
use crate::cloud::{CloudSource, Reading};
use crate::view::{Probe, retain};

/// The grid's own points, or other points.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Queries<'a> {
    pub grid: HashGridView<'a>,
    /// The queries in cell order, in which neighbouring threads read the same entries: the grid itself, or one over the others.
    pub sorted: HashGridView<'a>,
    /// Its positions are absent unless the queries are taken from there, as they come.
    pub others: CloudSource<'a>,
    /// The grid's.
    pub status: Reporter<'a>,
    pub radius: f64,
    pub rows: u32,
    pub are_own: bool,
    /// Whether an own point's neighbours are only those with a higher index.
    pub only_higher: bool,
}

impl Queries<'_> {
    pub fn is_plain(&self) -> bool {
        self.others.positions.is_absent() && !self.sorted.is_double() && self.grid.is_plain(self.radius)
    }

    /// See [`HashGridView::as_plain`].
    #[inline(always)]
    pub fn as_plain<const IS_PLAIN: bool>(&self) -> Self {
        let positions = if IS_PLAIN { Table::absent() } else { self.others.positions };
        Self {
            grid: self.grid.as_plain::<IS_PLAIN>(),
            sorted: self.sorted.as_plain::<IS_PLAIN>(),
            others: CloudSource { positions, ..self.others },
            ..*self
        }
    }

    /// Reports a stale graph, a count that does not suit the queries, and a grid that has outgrown the rows.
    #[inline(always)]
    pub fn report_flaws(&self) {
        if !self.status.check_stale()
            && self.are_own
            && field!(self.grid.header.at(0u32), live).load() > self.rows
        {
            self.status.raise(Flags::TRUNCATED);
        }
        if self.others.count.count_within(self.rows).1 {
            self.status.refuse_extent();
        }
    }

    /// The row of an item's answer, and its search if it has one.
    #[inline(always)]
    pub fn probe(&self, item: u32) -> (u32, Option<Probe>) {
        let (sorted, probe) =
            (&self.sorted, |centre, group| Probe { centre, radius: self.radius, group, from: 0 });
        if item == 0 {
            self.report_flaws();
        }
        if !self.others.positions.is_absent() {
            let reading = if item < self.others.live().0 {
                self.others.reported(item, self.others.read(item))
            } else {
                Reading::Masked
            };
            return (
                item,
                if let Reading::Usable(centre, group) = reading { Some(probe(centre, group)) } else { None },
            );
        }
        if item >= sorted.live_within(self.rows) {
            return (item, None);
        }
        let (centre, index) = sorted.entry(item);
        (index, (item < sorted.placed()).then(|| probe(centre, sorted.group(item))))
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountNeighbors<'a, const IS_PLAIN: bool> {
    pub queries: Queries<'a>,
    pub counts: SliceMut<'a, u32>,
}

impl<const IS_PLAIN: bool> Kernel for CountNeighbors<'_, IS_PLAIN> {
    const REGISTERS: u32 = 64;
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, item: u32) {
        let queries = self.queries.as_plain::<IS_PLAIN>();
        let ((row, probe), mut count) = (queries.probe(item), 0u32);
        if let Some(probe) = probe {
            queries.grid.search::<IS_PLAIN>(
                probe,
                #[inline(always)]
                |first, mut hits| {
                    if queries.only_higher {
                        hits = retain(hits, |at| queries.grid.index(first + at) > row);
                    }
                    count += hits.count_ones();
                },
            );
        }
        self.counts.store(row, count.saturating_sub((queries.are_own && !queries.only_higher).into()));
    }
}

const RUN: u32 = 32;
/// A search reads nine rows of cells when the radius is the cell size. More threads cost more to set up than they save.
const PARTS: u32 = 3;

/// A plain count with several threads a query, for a cloud that is too small to fill a GPU with one. Its work items
/// are runs of 32 queries.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountInParts<'a> {
    pub queries: Queries<'a>,
    pub counts: SliceMut<'a, u32>,
}

impl CountInParts<'_> {
    pub fn runs(&self) -> u32 {
        self.queries.rows.div_ceil(RUN)
    }
}

impl BlockKernel for CountInParts<'_> {
    type Shared = [[u32; RUN as usize]; PARTS as usize];
    const THREADS: u32 = RUN * PARTS;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, found: Place<'_, Self::Shared>) {
        let queries = self.queries.as_plain::<true>();
        for first in block.items(self.runs()).map(|run| run * RUN) {
            block.for_each(
                RUN * PARTS,
                #[inline(always)]
                |thread| {
                    let (item, part, mut count) = (first + thread % RUN, thread / RUN, 0);
                    if let (_, Some(probe)) = queries.probe(item) {
                        queries.grid.search_plain(probe, [part, PARTS], |_, hits| count += hits.count_ones());
                    }
                    found.at(part).at(thread % RUN).store(count);
                },
            );
            block.for_each(
                RUN.min(queries.rows - first),
                #[inline(always)]
                |query| {
                    let count: u32 = (0..PARTS).map(|part| found.at(part).at(query).load()).sum();
                    self.counts
                        .store(queries.probe(first + query).0, count.saturating_sub(queries.are_own.into()));
                },
            );
        }
    }
}

/// With an empty order, one index only checks that the grid is empty too.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListOrder<'a> {
    pub queries: Queries<'a>,
    pub order: SliceMut<'a, u32>,
}

impl Kernel for ListOrder<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        let Queries { grid, rows, .. } = &self.queries;
        if slot == 0 {
            self.queries.report_flaws();
        }
        let is_live = slot < grid.live_within(*rows);
        if !self.order.is_empty() {
            self.order.store(slot, if is_live { grid.index(slot) } else { slot });
        }
    }
}
