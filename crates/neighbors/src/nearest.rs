//! The `k` nearest neighbours of each query.

use core::cell::Cell;
use core::ops::Range;

use broadleaf_bvh::tree::{Scope, Tree, leaves_of_group, signed_group_key};
use broadleaf_device::math::{Divisor, Real, by_axis};
use broadleaf_device::{Block, BlockKernel, Crew, KernelArg, Place, Slice, SliceMut, field, in_step};
use broadleaf_geometry::vector::{length_squared, sub};
use bytemuck::{Pod, Zeroable};

use crate::leaves::SPARE;
use crate::queries::Queries;
use crate::unit_cell::dot;
use crate::view::Probe;

pub(crate) const THREADS: u32 = 128;
/// The neighbours that a block holds, for all its queries together.
pub(crate) const ROOM: u32 = 2048;

/// A squared distance and an index.
type Candidate = (f64, u32);

const NOBODY: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Shortlists {
    squares: [f64; ROOM as usize],
    indices: [u32; ROOM as usize],
    rows: [u32; THREADS as usize],
}

/// One query's best so far, in order. The lists of a block are interleaved, so that its threads use different banks.
struct Shortlist<'a> {
    all: Place<'a, Shortlists>,
    first: u32,
    stride: u32,
}

impl Shortlist<'_> {
    #[inline(always)]
    fn load(&self, position: u32) -> Candidate {
        let at = (self.first + position * self.stride) % ROOM;
        (field!(self.all, squares).at(at).load(), field!(self.all, indices).at(at).load())
    }

    #[inline(always)]
    fn store(&self, position: u32, (squared, index): Candidate) {
        let at = (self.first + position * self.stride) % ROOM;
        field!(self.all, squares).at(at).store(squared);
        field!(self.all, indices).at(at).store(index);
    }

    /// Moves an item down from a position, past those that it precedes. Items mostly come in order, and so move little.
    #[inline(always)]
    fn insert(&self, mut position: u32, item: Candidate) {
        in_step(|| {
            while position > 0 && Self::precedes(&item, &self.load(position - 1)) {
                self.store(position, self.load(position - 1));
                position -= 1;
            }
        });
        self.store(position, item);
    }

    #[inline(always)]
    fn precedes(first: &Candidate, second: &Candidate) -> bool {
        (first.0 < second.0) | (first.0 == second.0) & (first.1 < second.1)
    }
}

/// Its work items are runs of queries. A plain grid holds `f32` points and is not periodic, so its leaves are its points.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindNearest<'a, const IS_PLAIN: bool> {
    pub queries: Queries<'a>,
    pub tree: Tree<'a>,
    /// The tree's keys.
    pub leaves: Slice<'a, u64>,
    /// The keys of other points that were sorted, or none.
    pub order: Slice<'a, u64>,
    pub indices: SliceMut<'a, i32>,
    /// The distances are in one of these.
    pub singles: SliceMut<'a, f32>,
    pub doubles: SliceMut<'a, f64>,
    pub k: u32,
    /// The neighbours that one walk finds. If there are more, each walk goes on after the last of the one before.
    pub width: Divisor,
    /// The queries in a run, all of whose lists fit the room.
    pub run: u32,
}

impl<const IS_PLAIN: bool> BlockKernel for FindNearest<'_, IS_PLAIN> {
    type Shared = Shortlists;
    const THREADS: u32 = THREADS;
    const REGISTERS: u32 = if IS_PLAIN { 96 } else { 128 };
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, all: Place<'_, Shortlists>) {
        let (rows, width) = (self.queries.rows, self.width.get());
        for first in block.items(rows.div_ceil(self.run)).map(|item| item * self.run) {
            let (count, list) =
                (self.run.min(rows - first), |query| Shortlist { all, first: query, stride: self.run });
            for done in (0..self.k).step_by(width as usize) {
                block.for_each(
                    count,
                    #[inline(always)]
                    |query| {
                        let after = if done == 0 { (-1.0, 0) } else { list(query).load(width - 1) };
                        field!(all, rows).at(query).store(self.fill(first + query, &list(query), after));
                    },
                );
                block.for_each(
                    count * width,
                    #[inline(always)]
                    |item| {
                        let (query, rank) = self.width.split(item);
                        if done + rank < self.k {
                            let at = field!(all, rows).at(query).load() as usize * self.k as usize;
                            self.write(at + (done + rank) as usize, list(query).load(rank));
                        }
                    },
                );
            }
        }
    }
}

impl<const IS_PLAIN: bool> FindNearest<'_, IS_PLAIN> {
    #[inline(always)]
    fn write(&self, at: usize, (squared, index): Candidate) {
        let distance = if index == NOBODY { f64::INFINITY } else { Real::sqrt(squared) };
        self.indices.store(at, index as i32);
        if self.doubles.is_empty() {
            self.singles.store(at, distance as f32)
        } else {
            self.doubles.store(at, distance)
        }
    }

    /// A query's row, and its search if it has one. The grid's own points come in the order of the tree.
    #[inline(always)]
    fn probe(&self, item: u32) -> (u32, Option<Probe>) {
        let (queries, mut item) = (&self.queries, item);
        if queries.are_own && item < queries.grid.live_within(queries.rows) {
            item = self.leaves.load(item) as u32 & !SPARE;
        } else if !self.order.is_empty() {
            item = self.order.load(item) as u32;
        }
        queries.probe(item)
    }

    /// Puts a query's nearest neighbours that come `after` one in its list, in order, and gives its row.
    #[inline(always)]
    fn fill(&self, item: u32, list: &Shortlist<'_>, after: Candidate) -> u32 {
        let crew = Crew::here().filter(|_| self.queries.are_own || !self.order.is_empty());
        let ((row, probe), width) = (self.probe(item), self.width.get());

        // A thread with nothing to search still walks with its crew.
        let live = if probe.is_some() && after.1 != NOBODY { self.tree.live() } else { 0 };
        let (probe, mut leaves) = (probe.unwrap_or_default(), 0..live);
        if !self.queries.grid.groups.is_empty() {
            leaves = leaves_of_group(&self.leaves, live, signed_group_key(probe.group));
        }
        let mut squared = self.queries.radius * self.queries.radius;
        if self.queries.are_own && width == self.k && leaves.contains(&item) && leaves.len() > width as usize
        {
            squared = squared.at_most(self.bound(&probe, item, &leaves));
        }
        for position in 0..width {
            list.store(position, (squared, NOBODY));
        }
        let own = if self.queries.are_own { row } else { NOBODY };
        self.search(&probe, Scope { leaves, crew }, list, own, after);
        row
    }

    /// A squared distance within which one of the grid's own points has `k` neighbours: those beside it in the tree. Without it
    /// a search fills its list from whichever packet it meets first.
    #[inline(always)]
    fn bound(&self, probe: &Probe, position: u32, leaves: &Range<u32>) -> f64 {
        let (grid, mut bound) = (self.queries.grid.as_plain::<IS_PLAIN>(), 0.0);
        let first = position.saturating_sub(self.k / 2).max(leaves.start).min(leaves.end - 1 - self.k);
        for other in first..first + self.k + 1 {
            let squared = grid.neighbor(probe, self.leaves.load(other) as u32 & !SPARE).distance_squared;
            // A point that was left out is at no distance.
            bound = if squared.is_nan() { f64::INFINITY } else { squared.at_least(bound) };
        }
        bound * (1.0 + 16.0 * f64::EPSILON)
    }

    /// Walks the tree from each image of the query that is near enough to the first period, its own first.
    #[inline(always)]
    fn search(&self, probe: &Probe, mut scope: Scope, list: &Shortlist<'_>, own: u32, after: Candidate) {
        let (grid, tree) = (self.queries.grid.as_plain::<IS_PLAIN>(), self.tree.with_origins_if(!IS_PLAIN));
        let (lattice, width) = (grid.lattices.of(probe.group), self.width.get());
        let (mut worst, mut len, slack) = (list.load(0), 0u32, lattice.rounding(probe.centre));
        let home = lattice.unit.map_or(probe.centre, |unit| unit.wrapped(probe.centre));
        // A nearest image is at most two periods away along each axis. The digits of an image are 0, 1, -1, 2 and -2.
        let mut image = 0;
        while image < if lattice.unit.is_some() && !scope.leaves.is_empty() { 125 } else { 1 } {
            let mut centre = home;
            if let Some(unit) = lattice.unit.filter(|_| image > 0) {
                let periods = [image / 25, image / 5 % 5, image % 5]
                    .map(|digit: i32| f64::from((digit + 1) / 2 * (digit % 2 * 2 - 1)));
                let (cells, turns, density) =
                    (lattice.in_cells(home), unit.turns(), field!(unit.0, density).load());
                let reach = Real::sqrt(worst.0) + 1e-6 * unit.extent() + slack;
                let [x, y, z] = by_axis(|axis| {
                    let (turn, moved) =
                        (f64::from(turns[axis]), cells[axis] + periods[axis] * f64::from(turns[axis]));
                    periods[axis] != 0.0
                        && (turn == 0.0 || (moved - turn).max(-moved) > reach * density[axis])
                });
                if x | y | z {
                    image += if x {
                        25
                    } else if y {
                        5
                    } else {
                        1
                    };
                    continue;
                }
                centre = unit.shifted(home, periods);
            }
            // A plain grid's leaves are first tested in `f32`, with room for the rounding of the centre and of the test.
            let rounded = by_axis(|axis| centre[axis] as f32);
            let error = by_axis(|axis| centre[axis] - f64::from(rounded[axis]));
            let room = 8200.0 * dot(error, error) as f32 + f32::MIN_POSITIVE;
            let widened = |squared: f64| Real::mul_add(squared as f32, 1.0 + 1.0 / 4096.0, room);
            let reach = Cell::new(widened(worst.0));
            tree.for_each_near(
                Scope { leaves: scope.leaves.clone(), crew: scope.crew.take() },
                (centre, slack),
                worst.0,
                #[inline(always)]
                |leaf, is_near| {
                    if IS_PLAIN {
                        length_squared(sub(leaf.lowest(), rounded)) <= reach.get()
                    } else {
                        is_near
                    }
                },
                #[inline(always)]
                |leaf| {
                    let squared = if IS_PLAIN {
                        let position = leaf.lowest();
                        let offset = by_axis(|axis| f64::from(position[axis]) - centre[axis]);
                        dot(offset, offset)
                    } else {
                        grid.neighbor(probe, leaf.vertex(0)).distance_squared
                    };
                    let found = (squared, leaf.id());
                    let is_listed = || image > 0 && (0..len).any(|position| list.load(position).1 == found.1);
                    if Shortlist::precedes(&found, &worst)
                        & Shortlist::precedes(&after, &found)
                        & (found.1 != own)
                        && !is_listed()
                    {
                        len = width.min(len + 1);
                        list.insert(len - 1, found);
                        worst = list.load(width - 1);
                        reach.set(widened(worst.0));
                    }
                    worst.0
                },
            );
            image += 1;
        }
    }
}
