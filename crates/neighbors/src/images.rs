//! Every pair of images within a radius, with the periods between them.

use broadleaf_algorithms::{PairWriter, Reporter, pack};
use broadleaf_device::math::{by_axis, for_each_bit};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field, in_step};
use bytemuck::{Pod, Zeroable};

use crate::HashGridView;
use crate::cells::Lattice;
use crate::pairs::Pairing;
use crate::unit_cell::Shift;
use crate::view::Probe;

/// A search reads at most this many rows of cells.
const MOST_ROWS: f64 = (1 << 24) as f64;

/// An entry's index, and the period that it lies in, in the user's vectors.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Home {
    period: Shift,
    index: u32,
}

/// Up to 32 hits among entries in a row, all in one image of the first period.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ImageRun {
    first: u32,
    hits: u32,
    /// In the user's vectors.
    image: Shift,
}

#[inline(always)]
fn in_given_vectors(lattice: Lattice<'_>, periods: Shift) -> Shift {
    let mut shift = [0; 3];
    if let Some(unit) = lattice.unit {
        let rows = field!(unit.0, in_given).load();
        let term = |row: usize, axis: usize| periods[row].wrapping_mul(rows[row][axis]);
        shift = by_axis(|axis| term(0, axis).wrapping_add(term(1, axis)).wrapping_add(term(2, axis)));
    }
    shift
}

/// Pairs of images. As a kernel it lists the entries' homes, which its searches need.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Images<'a> {
    pub grid: HashGridView<'a>,
    pub homes: SliceMut<'a, Home>,
    pub radius: f64,
}

impl Kernel for Images<'_> {
    #[inline(always)]
    fn run(&self, slot: u32) {
        let ((point, index), lattice) = (self.grid.entry(slot), self.grid.lattices.of(self.grid.group(slot)));
        let place = lattice.place(point);
        self.homes.store(
            slot,
            Home { period: in_given_vectors(lattice, by_axis(|axis| place[axis].0 as i32)), index },
        );
    }
}

impl Images<'_> {
    /// Gives `found` each run of an entry's hits among the entries from one on. `status` is told of a search that is too wide.
    #[inline(always)]
    fn search_from(&self, slot: u32, from: u32, status: &Reporter<'_>, mut found: impl FnMut(ImageRun)) {
        let (grid, home) = (&self.grid, self.homes.load(slot));
        let probe = Probe { centre: grid.entry(slot).0, radius: self.radius, group: grid.group(slot), from };
        let lattice = grid.lattices.of(probe.group);
        let ([x, y, z], turn) = (lattice.reach(probe.centre, self.radius).1, lattice.turns()[0]);
        if (x as f64 / if turn > 0 { turn.into() } else { 65536.0 } + 1.0) * y as f64 * z as f64 > MOST_ROWS {
            return status.skip(home.index);
        }
        grid.search_any::<true>(
            probe,
            #[inline(always)]
            |first, mut hits, image| {
                let image = in_given_vectors(lattice, image);
                // Of a point's two opposite images, the one whose first component is positive counts.
                let [x, y, z] = by_axis(|axis| image[axis].wrapping_sub(home.period[axis]));
                if slot.wrapping_sub(first) < 32 && (x, y, z) <= (0, 0, 0) {
                    hits &= !(1 << (slot - first));
                }
                found(ImageRun { first, hits, image });
            },
        );
    }

    /// Gives `visit` the index of each hit, and the shift from the searching point to it.
    #[inline(always)]
    fn for_each_hit(&self, run: ImageRun, mut visit: impl FnMut(u32, Shift)) {
        for_each_bit(
            run.hits,
            #[inline(always)]
            |at| {
                let Home { period, index } = self.homes.load(run.first + at);
                visit(index, by_axis(|axis| run.image[axis].wrapping_sub(period[axis])));
            },
        );
    }
}

impl Pairing for Images<'_> {
    type Run = ImageRun;
    const REGISTERS: u32 = 96;
    const IS_SMALL: bool = false;

    #[inline(always)]
    fn grid(&self) -> HashGridView<'_> {
        self.grid
    }

    #[inline(always)]
    fn search(&self, slot: u32, list: &PairWriter<'_>, mut found: impl FnMut(ImageRun, u32)) {
        self.search_from(
            slot,
            slot,
            list.status(),
            #[inline(always)]
            |run| found(run, run.hits.count_ones()),
        );
    }

    #[inline(always)]
    fn write(&self, slot: u32, run: ImageRun, list: &PairWriter<'_>, position: &mut u64) {
        let (own, shifts) = (self.homes.load(slot).index, list.second_column());
        self.for_each_hit(
            run,
            #[inline(always)]
            |other, shift| {
                let sign = 1 - 2 * i32::from(other < own);
                list.store(*position, pack([own.min(other), own.max(other)]));
                shifts.store(*position as usize, by_axis(|axis| shift[axis].wrapping_mul(sign)));
                *position += 1;
            },
        );
    }
}

/// One index is an entry, whose pairs with higher indices are counted in one launch, and written and sorted in another.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct SortedImages<'a, const WRITES: bool> {
    pub images: Images<'a>,
    pub counts: SliceMut<'a, u32>,
    pub offsets: Slice<'a, u32>,
    pub pairs: SliceMut<'a, [u32; 2]>,
    pub shifts: SliceMut<'a, Shift>,
    /// The list's, which is told of a search that is too wide.
    pub status: Reporter<'a>,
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
        let images = &self.images;
        if slot >= images.grid.placed() {
            return;
        }
        let own = images.grid.index(slot);
        let (start, end) = if WRITES { (self.offsets.load(own), self.offsets.load(own + 1)) } else { (0, 0) };
        if WRITES && start >= end {
            return;
        }
        let mut next = start;
        let mut add = |other: u32, shift: Shift| {
            if WRITES && other >= own && next < end {
                self.pairs.store(next, [own, other]);
                self.shifts.store(next, shift);
            }
            next = next.saturating_add((other >= own).into());
        };
        in_step(
            #[inline(always)]
            || {
                images.search_from(
                    slot,
                    0,
                    &self.status,
                    #[inline(always)]
                    |run| images.for_each_hit(run, &mut add),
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
