//! The kernels that answer each query with a row of an array.

use broadleaf_algorithms::{Flags, Reporter};
use broadleaf_device::math::Real;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, Slice, SliceMut, Table, field};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::cloud::{CloudSource, Reading};
use crate::view::{Probe, for_each_bit};

/// The grid's own points, taken in cell order, or other points.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Queries<'a> {
    pub grid: HashGridView<'a>,
    /// Its positions are absent for the grid's own.
    pub others: CloudSource<'a>,
    /// The grid's.
    pub status: Reporter<'a>,
    pub radius: f64,
    pub rows: u32,
}

impl Queries<'_> {
    pub fn is_plain(&self) -> bool {
        self.others.positions.is_absent() && self.grid.is_plain(self.radius)
    }

    /// See [`HashGridView::as_plain`].
    #[inline(always)]
    fn as_plain<const IS_PLAIN: bool>(&self) -> Self {
        let positions = if IS_PLAIN { Table::absent() } else { self.others.positions };
        Self {
            grid: self.grid.as_plain::<IS_PLAIN>(),
            others: CloudSource { positions, ..self.others },
            ..*self
        }
    }

    /// Reports a stale graph, a count that does not suit the queries, and a grid that has outgrown the rows.
    #[inline(always)]
    fn report_flaws(&self) {
        let is_own = self.others.positions.is_absent();
        if !self.status.check_stale() && is_own && field!(self.grid.header.at(0u32), live).load() > self.rows
        {
            self.status.raise(Flags::TRUNCATED);
        }
        if !is_own && self.others.live().1 {
            self.status.refuse_extent();
        }
    }

    /// The row of an item's answer, and its search if it has one.
    #[inline(always)]
    pub fn probe(&self, item: u32) -> (u32, Option<Probe>) {
        let (grid, probe) =
            (&self.grid, |centre, group| Probe { centre, radius: self.radius, group, from: 0 });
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
        if item >= grid.live_within(self.rows) {
            return (item, None);
        }
        let (centre, index) = grid.entry(item);
        (index, (item < grid.placed()).then(|| probe(centre, grid.group(item))))
    }

    /// Calls `visit` with each neighbour's entry. A point is not its own neighbour.
    #[inline(always)]
    fn for_each<const IS_PLAIN: bool>(&self, item: u32, probe: Probe, mut visit: impl FnMut(u32)) {
        let own = if self.others.positions.is_absent() { item } else { u32::MAX };
        self.grid.search::<IS_PLAIN>(
            probe,
            #[inline(always)]
            |first, hits| {
                for_each_bit(
                    hits,
                    #[inline(always)]
                    |at| {
                        if first + at != own {
                            visit(first + at);
                        }
                    },
                );
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountNeighbors<'a, const IS_PLAIN: bool> {
    pub queries: Queries<'a>,
    pub counts: SliceMut<'a, u32>,
}

impl<const IS_PLAIN: bool> Kernel for CountNeighbors<'_, IS_PLAIN> {
    const REGISTERS: u32 = if IS_PLAIN { 64 } else { 128 };
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, item: u32) {
        let queries = self.queries.as_plain::<IS_PLAIN>();
        let ((row, probe), mut count) = (queries.probe(item), 0u32);
        if let Some(probe) = probe {
            queries.grid.search::<IS_PLAIN>(probe, |_, hits| count += hits.count_ones());
        }
        self.counts.store(row, count.saturating_sub(queries.others.positions.is_absent().into()));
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
                    self.counts.store(queries.probe(first + query).0, count.saturating_sub(1));
                },
            );
        }
    }
}

/// Indices, and beside them distances of either precision or none.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Rows<'a> {
    pub indices: SliceMut<'a, i32>,
    pub singles: SliceMut<'a, f32>,
    pub doubles: SliceMut<'a, f64>,
}

impl Rows<'_> {
    /// An index and its distance as they would be read back.
    #[inline(always)]
    fn describe(&self, grid: &HashGridView<'_>, probe: &Probe, slot: u32) -> (i32, f64) {
        if self.singles.is_empty() && self.doubles.is_empty() {
            return (grid.index(slot) as i32, 0.0);
        }
        let neighbor = grid.neighbor(probe.centre, slot);
        let distance = Real::sqrt(neighbor.distance_squared);
        (neighbor.index as i32, if self.singles.is_empty() { distance } else { (distance as f32).into() })
    }

    #[inline(always)]
    fn load(&self, at: usize) -> (i32, f64) {
        let distance = match (self.singles.is_empty(), self.doubles.is_empty()) {
            (false, _) => self.singles.load(at).into(),
            (_, false) => self.doubles.load(at),
            _ => 0.0,
        };
        (self.indices.load(at), distance)
    }

    #[inline(always)]
    fn store(&self, at: usize, (index, distance): (i32, f64)) {
        self.indices.store(at, index);
        if !self.singles.is_empty() {
            self.singles.store(at, distance as f32);
        } else if !self.doubles.is_empty() {
            self.doubles.store(at, distance);
        }
    }

    /// Moves `item` down from `at`, in steps of `gap`, past the entries that it precedes.
    #[inline(always)]
    fn insert(
        &self,
        start: usize,
        mut at: usize,
        gap: usize,
        item: (i32, f64),
        precedes: impl Fn((i32, f64), (i32, f64)) -> bool,
    ) {
        while at >= start + gap && precedes(item, self.load(at - gap)) {
            self.store(at, self.load(at - gap));
            at -= gap;
        }
        self.store(at, item);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Quad([i32; 4]);

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FillLists<'a, const IS_PLAIN: bool> {
    pub queries: Queries<'a>,
    pub offsets: Slice<'a, u32>,
    pub rows: Rows<'a>,
    pub sorts: bool,
}

impl<const IS_PLAIN: bool> Kernel for FillLists<'_, IS_PLAIN> {
    const REGISTERS: u32 = if IS_PLAIN { 64 } else { 128 };
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, item: u32) {
        let queries = self.queries.as_plain::<IS_PLAIN>();
        let (row, Some(probe)) = queries.probe(item) else { return };
        let (start, end) = (self.offsets.load(row) as usize, self.offsets.load(row + 1) as usize);
        let mut at = start;
        if start >= end {
            return;
        }
        // Each thread writes far from the others, so a GPU's time goes by the number of stores and not their size.
        let is_bare = self.rows.singles.is_empty() && self.rows.doubles.is_empty();
        let (mut latest, quads) = ([0; 4], start.next_multiple_of(4)..end / 4 * 4);
        queries.for_each::<IS_PLAIN>(
            item,
            probe,
            #[inline(always)]
            |slot| {
                if is_bare && quads.contains(&at) {
                    latest = [latest[1], latest[2], latest[3], queries.grid.index(slot) as i32];
                    if at % 4 == 3 {
                        self.rows.indices.cast().store(at / 4, Quad(latest));
                    }
                } else if at < end {
                    self.rows.store(at, self.rows.describe(&queries.grid, &probe, slot));
                }
                at += 1;
            },
        );
        // Shell's sort needs no memory, and is quick for short lists and bearable for long ones.
        let mut gap = if self.sorts { end - start } else { 0 };
        while gap > 1 {
            gap = (gap * 3 / 8) | 1;
            for at in start + gap..end {
                self.rows.insert(start, at, gap, self.rows.load(at), |a, b| a.0 < b.0);
            }
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindNearest<'a, const IS_PLAIN: bool> {
    pub queries: Queries<'a>,
    pub rows: Rows<'a>,
    pub k: u32,
}

impl<const IS_PLAIN: bool> Kernel for FindNearest<'_, IS_PLAIN> {
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, item: u32) {
        let queries = self.queries.as_plain::<IS_PLAIN>();
        let ((row, probe), k, mut kept) = (queries.probe(item), self.k as usize, 0);
        let (start, mut furthest) = (row as usize * k, (i32::MAX, f64::INFINITY));
        let precedes = |a: (i32, f64), b: (i32, f64)| a.1 < b.1 || a.1 == b.1 && a.0 < b.0;
        if let Some(probe) = probe {
            queries.for_each::<IS_PLAIN>(
                item,
                probe,
                #[inline(always)]
                |slot| {
                    let neighbor = self.rows.describe(&queries.grid, &probe, slot);
                    if precedes(neighbor, furthest) {
                        kept = k.min(kept + 1);
                        self.rows.insert(start, start + kept - 1, 1, neighbor, precedes);
                        furthest = if kept == k { self.rows.load(start + k - 1) } else { furthest };
                    }
                },
            );
        }
        (kept..k).for_each(|at| self.rows.store(start + at, (-1, f64::INFINITY)));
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
