//! Querying a grid from a kernel.

use broadleaf_device::math::{by_axis, for_each_bit, is_finite};
use broadleaf_device::{KernelArg, SliceMut, field};
use broadleaf_geometry::Point;

use crate::cells::{Lattices, NARROW, are_near, bucket_of, near_floors};
use crate::layout::{Double, Header, Single};
use crate::screen::Screen;
use crate::unit_cell::dot;

/// A point within the radius of a query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbor {
    /// Its row in the array that the grid was built from.
    pub index: u32,
    /// From the query to it, or in a periodic box to its nearest image.
    pub offset: [f64; 3],
    /// The square of that offset's length.
    pub distance_squared: f64,
}

/// A [`HashGrid`](crate::HashGrid) as a kernel sees it. It follows the rebuilds before it in a graph.
// A set of grids copies it as words, so it must have no padding.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct HashGridView<'a> {
    /// The entries in bucket order are in one of these two.
    pub(crate) singles: SliceMut<'a, Single>,
    pub(crate) doubles: SliceMut<'a, Double>,
    /// The same entries for the screen: `singles` itself, unless they had to be [rounded](crate::rounded).
    pub(crate) rounded: SliceMut<'a, Single>,
    /// Each entry's group; empty without groups.
    pub(crate) groups: SliceMut<'a, i32>,
    /// Each bucket's first entry.
    pub(crate) starts: SliceMut<'a, u32>,
    pub(crate) header: SliceMut<'a, Header>,
    pub(crate) lattices: Lattices<'a>,
}

/// One search.
#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    pub centre: Point,
    pub radius: f64,
    pub group: i32,
    /// Entries before this one are passed over.
    pub from: u32,
}

impl HashGridView<'_> {
    /// Calls `visit` for each point at most `radius` from `position`, in no particular order. A point of the
    /// grid at that very position is among them. In 2D, z must be 0. A grid without groups ignores `group`.
    #[inline(always)]
    pub fn for_each_neighbor(
        &self,
        position: [f64; 3],
        radius: f64,
        group: i32,
        mut visit: impl FnMut(Neighbor),
    ) {
        let probe = Probe { centre: position, radius, group, from: 0 };
        let [x, y, z] = by_axis(|axis| f64::from(position[axis] as f32) == position[axis]);
        if !(is_finite(position) && radius >= 0.0) {
            return;
        }
        if x & y & z && self.is_plain(radius) {
            self.as_plain::<true>().visit_neighbors::<true>(probe, &mut visit);
        } else {
            self.visit_neighbors::<false>(probe, &mut visit);
        }
    }

    #[inline(always)]
    fn visit_neighbors<const IS_PLAIN: bool>(&self, probe: Probe, visit: &mut impl FnMut(Neighbor)) {
        self.for_each_hit::<IS_PLAIN>(
            probe,
            #[inline(always)]
            |slot| visit(self.neighbor(&probe, slot)),
        );
    }

    #[inline(always)]
    pub(crate) fn is_double(&self) -> bool {
        !self.doubles.is_empty()
    }

    /// The entries that searches see. Those that were left out follow them.
    #[inline(always)]
    pub(crate) fn placed(&self) -> u32 {
        self.starts.load(field!(self.header.at(0u32), buckets).load())
    }

    /// The entries that a result with so many rows can answer for: all, or none if they do not fit. A graph
    /// can be replayed after a rebuild from more points than its result has rows.
    #[inline(always)]
    pub(crate) fn live_within(&self, rows: u32) -> u32 {
        let live = field!(self.header.at(0u32), live).load();
        if live <= rows { live } else { 0 }
    }

    #[inline(always)]
    pub(crate) fn entry(&self, slot: u32) -> (Point, u32) {
        if self.is_double() {
            let Double { position, index } = self.doubles.load(slot);
            return (position, index as u32);
        }
        let Single { position, index } = self.singles.load(slot);
        (by_axis(|axis| position[axis].into()), index)
    }

    #[inline(always)]
    pub(crate) fn index(&self, slot: u32) -> u32 {
        field!(self.rounded.at(slot), index).load()
    }

    #[inline(always)]
    pub(crate) fn group(&self, slot: u32) -> i32 {
        if self.groups.is_empty() { 0 } else { self.groups.load(slot) }
    }

    /// An entry's position in the first period.
    #[inline(always)]
    pub(crate) fn wrapped(&self, slot: u32) -> Point {
        let (point, lattice) = (self.entry(slot).0, self.lattices.of(self.group(slot)));
        lattice.wrapped(point, lattice.place(point))
    }

    #[inline(always)]
    pub(crate) fn neighbor(&self, probe: &Probe, slot: u32) -> Neighbor {
        let (position, index) = self.entry(slot);
        let offset = self.lattices.of(probe.group).offset(probe.centre, position);
        Neighbor { index, offset, distance_squared: dot(offset, offset) }
    }

    /// Whether searches round points in `f32` are of the commonest kind, which has kernels of its own that
    /// need far fewer registers: in `f32`, not periodic, and narrow.
    #[inline(always)]
    pub(crate) fn is_plain(&self, radius: f64) -> bool {
        !self.is_double()
            && !self.lattices.are_periodic()
            && radius * self.lattices.density[0] <= 1.4
            && Screen::can_square(radius)
    }

    /// The same view, from which the compiler can see what a plain search is.
    #[inline(always)]
    pub(crate) fn as_plain<const IS_PLAIN: bool>(&self) -> Self {
        let lattices = Lattices { unit_cells: self.lattices.unit_cells.range(0..0), ..self.lattices };
        if IS_PLAIN {
            Self { doubles: self.doubles.range(0..0), rounded: self.singles, lattices, ..*self }
        } else {
            *self
        }
    }

    /// Calls `found` with an entry and the bits of the neighbours among the 32 from there. Each comes once.
    #[inline(always)]
    pub(crate) fn search<const IS_PLAIN: bool>(&self, probe: Probe, mut found: impl FnMut(u32, u32)) {
        if IS_PLAIN {
            self.search_plain(probe, [0, 1], found)
        } else {
            self.search_any::<false>(
                probe,
                #[inline(always)]
                |first, hits, _| found(first, hits),
            )
        }
    }

    /// The first of the cells that a plain search reads, modulo 2³², and how many along each axis: at most [`NARROW`].
    #[inline(always)]
    fn cells_of(&self, Probe { centre, radius, .. }: Probe) -> ([u32; 3], [u32; 3]) {
        // As in `Lattice::reach`.
        let (lattice, beyond) = (self.lattices.of(0), radius * (1.0 + 4.0 * f64::EPSILON));
        let corner = |by: f64| by_axis(|axis| (centre[axis] + by) * self.lattices.density[axis]);
        if are_near(corner(-beyond)) {
            let (first, last) = (near_floors(corner(-beyond)), near_floors(corner(beyond)));
            return (first, by_axis(|axis| last[axis].wrapping_sub(first[axis]) + 1));
        }
        let ((first, sides), own) = (lattice.reach(centre, radius), lattice.cell(centre));
        // A box is wider only where cells are finer than `f64`. Neighbours then have the very same coordinate.
        let first = by_axis(|axis| if sides[axis] > NARROW { own[axis] } else { first[axis] } as u32);
        (first, by_axis(|axis| if sides[axis] > NARROW { 1 } else { sides[axis] as u32 }))
    }

    /// A plain search of only the rows of cells whose number is `part` modulo `parts`.
    #[inline(always)]
    pub(crate) fn search_plain(
        &self,
        probe: Probe,
        [part, parts]: [u32; 2],
        mut found: impl FnMut(u32, u32),
    ) {
        let (buckets, screen) =
            (field!(self.header.at(0u32), buckets).load(), Screen::new(probe.centre, probe.radius, 0.0));
        let (first, [width, ys, zs]) = self.cells_of(probe);
        let (mut y, mut z) = if parts == 1 { (0, 0) } else { (part % ys, part / ys) };
        while z < zs {
            let cell = [first[0], first[1].wrapping_add(y), first[2].wrapping_add(z)];
            self.read_buckets(
                bucket_of(by_axis(|axis| cell[axis].into()), probe.group, buckets),
                width,
                buckets,
                probe.from,
                #[inline(always)]
                |slot, count| {
                    let (mut hits, is_doubtful) = screen.test(*self.singles, slot, count);
                    if is_doubtful {
                        hits = retain(
                            hits,
                            #[inline(always)]
                            |at| {
                                self.neighbor(&Probe { centre: screen.centre(), ..probe }, slot + at)
                                    .distance_squared
                                    <= probe.radius * probe.radius
                            },
                        );
                    }
                    found(slot, self.of_group(probe.group, slot, hits));
                },
            );
            y += parts;
            while y >= ys {
                (y, z) = (y - ys, z + 1);
            }
        }
    }

    /// Calls `read` with the first entry and the length of each run of up to 32 in `width` buckets.
    #[inline(always)]
    pub(crate) fn read_buckets(
        &self,
        mut bucket: u32,
        mut width: u32,
        buckets: u32,
        from: u32,
        mut read: impl FnMut(u32, u32),
    ) {
        // A second round is for a row that runs off the end of the table.
        while width > 0 {
            let taken = width.min(buckets - bucket);
            let (mut slot, end) = (self.starts.load(bucket).max(from), self.starts.load(bucket + taken));
            while slot < end {
                read(slot, (end - slot).min(32));
                slot += 32;
            }
            (bucket, width) = (0, width - taken);
        }
    }

    #[inline(always)]
    pub(crate) fn of_group(&self, group: i32, slot: u32, hits: u32) -> u32 {
        if self.groups.is_empty() { hits } else { retain(hits, |at| self.groups.load(slot + at) == group) }
    }
}

#[inline(always)]
pub(crate) fn retain(bits: u32, passes: impl Fn(u32) -> bool) -> u32 {
    let mut kept = 0;
    for_each_bit(
        bits,
        #[inline(always)]
        |at| kept |= u32::from(passes(at)) << at,
    );
    kept
}
