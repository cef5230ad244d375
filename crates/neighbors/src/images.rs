//! Every pair of images within a radius, with the periods between them.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field, in_step};
use broadleaf_geometry::matrix::Matrix;

use crate::HashGridView;
use crate::cells::{Lattice, Point};
use crate::unit_cell::{Shift, dot};
use crate::view::{Probe, for_each_bit};

/// A search reads at most this many rows of cells.
const MOST_ROWS: f64 = (1 << 24) as f64;

/// One entry's search, with what all its shifts need. Images are counted from the entry's own period.
pub(crate) struct ImageSearch<'a> {
    grid: &'a HashGridView<'a>,
    slot: u32,
    index: u32,
    lattice: Lattice<'a>,
    home: Shift,
    to_cells: Matrix,
    /// The first period, in cells.
    period: [Point; 2],
    in_given: [Shift; 3],
}

impl<'a> ImageSearch<'a> {
    #[inline(always)]
    pub fn new(grid: &'a HashGridView<'a>, slot: u32) -> Self {
        let ((centre, index), lattice) = (grid.entry(slot), grid.lattices.of(grid.group(slot)));
        let (place, turns, mut to_cells, mut in_given) =
            (lattice.place(centre), lattice.turns(), [[0.0; 3]; 3], [[0; 3]; 3]);
        if let Some(unit) = lattice.unit {
            (to_cells, in_given) = (field!(unit.0, to_cells).load(), field!(unit.0, in_given).load());
        }
        let end = |axis: usize, end: f64, open: f64| if turns[axis] > 0 { end } else { open };
        let period = [
            by_axis(|axis| end(axis, 0.0, f64::NEG_INFINITY)),
            by_axis(|axis| end(axis, turns[axis].into(), f64::INFINITY)),
        ];
        Self {
            grid,
            slot,
            index,
            lattice,
            home: by_axis(|axis| place[axis].0 as i32),
            to_cells,
            period,
            in_given,
        }
    }

    /// Gives `found` each run of hits among the entries from one on. `status` is told of a search that is too wide.
    #[inline(always)]
    pub fn run(&self, radius: f64, from: u32, status: &Reporter<'_>, mut found: impl FnMut(u32, u32, Shift)) {
        let probe =
            Probe { centre: self.grid.entry(self.slot).0, radius, group: self.grid.group(self.slot), from };
        let ([x, y, z], turn) = (self.lattice.reach(probe.centre, radius).1, self.lattice.turns()[0]);
        if (x as f64 / if turn > 0 { turn.into() } else { 65536.0 } + 1.0) * y as f64 * z as f64 > MOST_ROWS {
            return status.skip(self.index);
        }
        self.grid.search_any::<true>(
            probe,
            #[inline(always)]
            |first, mut hits, image| {
                let image @ [x, y, z] = by_axis(|axis| image[axis].wrapping_sub(self.home[axis]));
                // Of a point's two opposite images, one counts.
                if self.slot.wrapping_sub(first) < 32 && (x, y, z) <= (0, 0, 0) {
                    hits &= !(1 << (self.slot - first));
                }
                found(first, hits, image);
            },
        );
    }

    /// The shift in the user's vectors, from the lower index to the higher. That of a point and its own image has a positive
    /// first component.
    #[inline(always)]
    pub fn shift(&self, slot: u32, image: Shift) -> Shift {
        let ((point, other), mut shift) =
            (self.grid.entry(slot), by_axis(|axis| image[axis].wrapping_add(self.home[axis])));
        let [x, y, z] = by_axis(|axis| {
            let cells = dot(self.to_cells[axis], point);
            (cells >= self.period[0][axis]) & (cells < self.period[1][axis])
        });
        if !(x & y & z) {
            let place = self.lattice.place(point);
            shift = by_axis(|axis| shift[axis].wrapping_sub(place[axis].0 as i32));
        }
        let term = |row: usize, axis: usize| shift[row].wrapping_mul(self.in_given[row][axis]);
        let [x, y, z] = by_axis(|axis| term(0, axis).wrapping_add(term(1, axis)).wrapping_add(term(2, axis)));
        let sign = if other == self.index && (x, y, z) < (0, 0, 0) {
            -1
        } else {
            1 - 2 * i32::from(other < self.index)
        };
        [x.wrapping_mul(sign), y.wrapping_mul(sign), z.wrapping_mul(sign)]
    }
}

/// One index is an entry, whose pairs with higher indices are counted in one launch, and written and sorted in another.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SortedImages<'a, const WRITES: bool> {
    pub grid: HashGridView<'a>,
    pub counts: SliceMut<'a, u32>,
    pub offsets: Slice<'a, u32>,
    pub pairs: SliceMut<'a, [u32; 2]>,
    pub shifts: SliceMut<'a, Shift>,
    /// The list's, which is told of a search that is too wide.
    pub status: Reporter<'a>,
    pub radius: f64,
}

/// The higher point and the shift of each pair in one list.
struct List<'a> {
    pairs: SliceMut<'a, [u32; 2]>,
    shifts: SliceMut<'a, Shift>,
    start: u32,
}

type Item = (u32, i32, i32, i32);

impl List<'_> {
    #[inline(always)]
    fn load(&self, position: u32) -> Item {
        let [x, y, z] = self.shifts.load(self.start + position);
        (self.pairs.at(self.start + position).at(1u32).load(), x, y, z)
    }

    #[inline(always)]
    fn store(&self, position: u32, (other, x, y, z): Item) {
        self.pairs.at(self.start + position).at(1u32).store(other);
        self.shifts.store(self.start + position, [x, y, z]);
    }

    #[inline(always)]
    fn sort(&self, len: u32) {
        // A heap sort: first each parent sinks to its place, and then the greatest item goes to the end, again and again.
        for turn in (1..len + len / 2).rev() {
            let (mut position, end) = if turn >= len { (turn - len, len) } else { (0, turn) };
            let item = self.load(if turn >= len { position } else { end });
            if turn < len {
                self.store(end, self.load(0));
            }
            while position < end / 2 {
                let sibling = (2 * position + 2).min(end - 1);
                let child =
                    if self.load(2 * position + 1) < self.load(sibling) { sibling } else { 2 * position + 1 };
                if item >= self.load(child) {
                    break;
                }
                self.store(position, self.load(child));
                position = child;
            }
            self.store(position, item);
        }
    }
}

impl<const WRITES: bool> Kernel for SortedImages<'_, WRITES> {
    const REGISTERS: u32 = if WRITES { 128 } else { 80 };
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let grid = &self.grid;
        if slot >= grid.placed() {
            return;
        }
        let (search, own) = (ImageSearch::new(grid, slot), grid.index(slot));
        let (start, end) = if WRITES { (self.offsets.load(own), self.offsets.load(own + 1)) } else { (0, 0) };
        if WRITES && start >= end {
            return;
        }
        let mut next = start;
        let mut add = |slot: u32, image: Shift| {
            let other = grid.index(slot);
            if WRITES && other >= own && next < end {
                self.pairs.store(next, [own, other]);
                self.shifts.store(next, search.shift(slot, image));
            }
            next = next.saturating_add((other >= own).into());
        };
        in_step(
            #[inline(always)]
            || {
                search.run(
                    self.radius,
                    0,
                    &self.status,
                    #[inline(always)]
                    |first, hits, image| for_each_bit(hits, |at| add(first + at, image)),
                );
            },
        );
        if WRITES {
            List { pairs: self.pairs, shifts: self.shifts, start }.sort(end - start);
        } else {
            self.counts.store(own, next);
        }
    }
}
