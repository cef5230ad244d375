//! Every pair of images within a radius, with the periods between them.

use broadleaf_algorithms::Reporter;
use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field, in_step};

use crate::HashGridView;
use crate::unit_cell::Shift;
use crate::view::{Probe, for_each_bit};

/// A search reads at most this many rows of cells.
const MOST_ROWS: f64 = (1 << 24) as f64;

/// One index is an entry, whose pairs are counted in one launch and written in another. Unless they are to be sorted, it
/// pairs with the entries from its own on, which halves the search.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct FindImages<'a, const WRITES: bool> {
    pub grid: HashGridView<'a>,
    pub counts: SliceMut<'a, u32>,
    pub offsets: Slice<'a, u32>,
    pub pairs: SliceMut<'a, [u32; 2]>,
    pub shifts: SliceMut<'a, Shift>,
    /// The list's, which is told of a search that is too wide.
    pub status: Reporter<'a>,
    pub radius: f64,
    pub sorts: bool,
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

impl<const WRITES: bool> FindImages<'_, WRITES> {
    /// A shift in the user's vectors. That of a point and its own image has a positive first component.
    #[inline(always)]
    fn given_shift(&self, probe: &Probe, slot: u32, image: Shift, [own, other]: [u32; 2]) -> Shift {
        let (shift, mut rows) = (self.grid.image(probe, slot, image).0, [[0; 3]; 3]);
        if let Some(unit) = self.grid.lattices.of(probe.group).unit {
            rows = field!(unit.0, in_given).load();
        }
        let term = |row: usize, axis: usize| shift[row].wrapping_mul(rows[row][axis]);
        let [x, y, z] = by_axis(|axis| term(0, axis).wrapping_add(term(1, axis)).wrapping_add(term(2, axis)));
        let sign = if other < own || other == own && (x, y, z) < (0, 0, 0) { -1 } else { 1 };
        [x.wrapping_mul(sign), y.wrapping_mul(sign), z.wrapping_mul(sign)]
    }
}

impl<const WRITES: bool> Kernel for FindImages<'_, WRITES> {
    const REGISTERS: u32 = if WRITES { 128 } else { 80 };
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, slot: u32) {
        let grid = &self.grid;
        if slot >= grid.placed() {
            return;
        }
        let ((centre, own), group) = (grid.entry(slot), grid.group(slot));
        let probe = Probe { centre, radius: self.radius, group, from: if self.sorts { 0 } else { slot } };
        let (lattice, row) = (grid.lattices.of(group), if self.sorts { own } else { slot });
        let ([x, y, z], turn) = (lattice.reach(centre, self.radius).1, lattice.turns()[0]);
        if (x as f64 / if turn > 0 { turn.into() } else { 65536.0 } + 1.0) * y as f64 * z as f64 > MOST_ROWS {
            return if !WRITES {
                self.status.skip(own)
            };
        }
        let (start, end) = if WRITES { (self.offsets.load(row), self.offsets.load(row + 1)) } else { (0, 0) };
        if WRITES && start >= end {
            return;
        }
        let (home, mut next) = (lattice.place(centre), start);
        let home = (home[0].0 as i32, home[1].0 as i32, home[2].0 as i32);
        in_step(
            #[inline(always)]
            || {
                grid.search_any::<true>(
                    probe,
                    #[inline(always)]
                    |first, mut hits, image| {
                        // Of a point's two opposite images, one counts.
                        if slot.wrapping_sub(first) < 32 && (image[0], image[1], image[2]) <= home {
                            hits &= !(1 << (slot - first));
                        }
                        if !WRITES && !self.sorts {
                            return next = next.saturating_add(hits.count_ones());
                        }
                        for_each_bit(
                            hits,
                            #[inline(always)]
                            |at| {
                                let other = grid.index(first + at);
                                if self.sorts && other < own {
                                    return;
                                }
                                if WRITES && next < end {
                                    self.pairs.store(next, [own.min(other), own.max(other)]);
                                    self.shifts.store(
                                        next,
                                        self.given_shift(&probe, first + at, image, [own, other]),
                                    );
                                }
                                next = next.saturating_add(1);
                            },
                        );
                    },
                );
            },
        );
        if !WRITES {
            self.counts.store(row, next);
        } else if self.sorts {
            List { pairs: self.pairs, shifts: self.shifts, start }.sort(end - start);
        }
    }
}
