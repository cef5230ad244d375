//! Merging sorted records into terms.

use broadleaf_algorithms::{Flags, Outcome, Reporter, Sums};
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};
use broadleaf_geometry::vector::{add_scaled, scale};

use super::features::BETWEEN;
use super::{MeshTables, Record};
use crate::potential::barrier::{Barrier, Mollifier};
use crate::potential::runs::{self, first_of, place_in};
use crate::potential::term::{Tally, Term, Terms, by_slot};

/// Turns the keys of the first sort into those of the second, which puts the mollified records last.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct SortByFirst<'a> {
    pub records: Slice<'a, Record>,
    pub sorted: Slice<'a, u64>,
    pub keys: SliceMut<'a, u64>,
    pub items: u32,
}

impl Kernel for SortByFirst<'_> {
    #[inline(always)]
    fn run(&self, at: u32) {
        let position = self.sorted.load(at) as u32 % (1 << Record::POSITION_BITS);
        let record = self.records.load(position);
        self.keys.store(at, runs::key(record.items[0] + record.is_mollified * self.items, position));
    }
}

/// Gives the first record of each run the weight of all, and counts it unless that is zero.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct MergeRecords<'a> {
    pub tally: Slice<'a, Tally>,
    pub records: SliceMut<'a, Record>,
    pub sorted: Slice<'a, u64>,
    pub kept: Sums<'a>,
}

impl Kernel for MergeRecords<'_> {
    #[inline(always)]
    fn run(&self, first: u32) {
        let record = |at: u32| self.records.at(place_in(self.sorted.load(at)));
        let identity = |at: u32| {
            let [a, b] = field!(record(at), items).load();
            (a, b, field!(record(at), parts).load())
        };
        let (own, count) =
            (identity(first), self.tally.load(0u32).records.min(self.records.len() as u64) as u32);
        if first > 0 && identity(first - 1) == own {
            return;
        }
        // The order within a run differs between updates. With what rounding loses put back, the sum does not.
        let (mut sum, mut lost, mut at) = (0.0, 0.0, first);
        while at < count && identity(at) == own {
            let (weight, before) = (field!(record(at), weight).load(), sum);
            sum += weight;
            let taken = sum - before;
            (lost, at) = (lost + ((before - (sum - taken)) + (weight - taken)), at + 1);
        }
        field!(record(first), weight).store(sum + lost);
        self.kept.counts.store(first, u32::from(sum + lost != 0.0));
    }
}

/// One thread, which decides whether the update fits.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Conclude<'a> {
    pub terms: Terms<'a>,
    pub sorted: Slice<'a, u64>,
    pub kept: Slice<'a, u32>,
    /// The status of each list of candidates.
    pub lists: [Reporter<'a>; 4],
    pub status: Reporter<'a>,
    pub items: u32,
    pub will_grow: bool,
}

impl Kernel for Conclude<'_> {
    #[inline(always)]
    fn run(&self, _: u32) {
        let found = field!(self.terms.tally(), records).load();
        let records = (found as u32).min(self.sorted.len() as u32);
        let (terms, plain) =
            (self.kept.load(records), self.kept.load(first_of(&self.sorted, records, self.items)));
        let list = |list: &Reporter<'_>| match list.is_absent() {
            true => (0, Flags::NONE),
            false => (
                field!(list.record(), needed).at(0u32).load(),
                list.flags() & (Flags::OVERFLOW | Flags::STALE),
            ),
        };
        let [a, b, c, d] = by_slot(
            #[inline(always)]
            |at| list(&self.lists[at]),
        );
        let fits = found <= self.sorted.len() as u64 && terms as usize <= self.terms.terms.len();
        let flags = a.1 | b.1 | c.1 | d.1 | Flags::OVERFLOW.when(!fits);
        self.status.finish(Outcome {
            needed: [terms.into(), found, a.0.max(b.0).max(c.0.max(d.0)), 0],
            flags,
            will_grow: Flags::OVERFLOW.when(self.will_grow),
            inherits: true,
            ..Outcome::default()
        });
        if flags == Flags::NONE {
            Tally::set_terms(self.terms.tally(), terms, plain);
        } else {
            field!(self.terms.tally(), is_void).store(1);
        }
    }
}

/// Writes each kept record's term, with its energy and its gradient.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct WriteTerms<'a> {
    pub mesh: MeshTables<'a>,
    pub terms: Terms<'a>,
    pub records: Slice<'a, Record>,
    pub sorted: Slice<'a, u64>,
    pub kept: Slice<'a, u32>,
    pub incidences: SliceMut<'a, u64>,
    pub barrier: Barrier,
}

impl WriteTerms<'_> {
    #[inline(always)]
    fn term_of(&self, Record { items, parts, is_mollified, weight }: Record) -> Term {
        let (mesh, [a, b, c], [d, e, _]) =
            (&self.mesh, self.mesh.corners.load(items[0]), self.mesh.corners.load(items[1]));
        let is_face = items[0] >= mesh.first_face;
        let (mut vertices, mut freedoms) = (
            [a, d, b, if is_face { c } else { a }],
            u16::from(items[0] >= mesh.first_edge) + u16::from(is_face),
        );
        let mut slots = 2 + freedoms;
        if items[1] >= mesh.first_edge {
            // A closest end goes first in its edge, and an edge whose closest point can slide goes first.
            let (on_first, on_second) = (parts % 4, parts / 4);
            let ([a, b], [d, e]) =
                (if on_first == 1 { [b, a] } else { [a, b] }, if on_second == 1 { [e, d] } else { [d, e] });
            let swaps = on_first != BETWEEN && on_second == BETWEEN;
            vertices = by_slot(
                #[inline(always)]
                |slot| if swaps { [d, a, e, b][slot] } else { [a, d, b, e][slot] },
            );
            (slots, freedoms) = (4, u16::from(on_first == BETWEEN) + u16::from(on_second == BETWEEN));
        }
        let threshold = if is_mollified != 0 { mesh.threshold(items) } else { 0.0 };
        Term { vertices, items, slots, freedoms, is_face: is_face.into(), weight, threshold }
    }
}

impl Kernel for WriteTerms<'_> {
    const GRAIN: u32 = 512;

    #[inline(always)]
    fn run(&self, at: u32) {
        let (terms, tally, index) = (&self.terms, self.terms.tally(), self.kept.load(at));
        if index == self.kept.load(at + 1) || field!(tally, is_void).load() != 0 {
            return;
        }
        let term = self.term_of(self.records.load(place_in(self.sorted.load(at))));
        let gap = term.gap(&terms.points);
        terms.store(index, term, &self.incidences);
        if field!(tally, nearest).load() < !gap.distance.to_bits() {
            field!(tally, nearest).fetch_max(!gap.distance.to_bits());
        }
        let Some([value, slope, _]) = self.barrier.at(gap.distance) else {
            field!(tally, touching).fetch_max(!runs::key(term.items[0], term.items[1]));
            terms.energies.store(index, f64::INFINITY);
            return terms.gradients.store(index, [[0.0; 3]; 4]);
        };
        let Mollifier { derivatives: [factor, rate, _], gradients } =
            Mollifier::new(gap.edges, term.threshold);
        let (push, turn) = (term.weight * factor * slope * 2.0 * gap.distance, term.weight * value * rate);
        terms.energies.store(index, term.weight * factor * value);
        terms.gradients.store(
            index,
            by_slot(
                #[inline(always)]
                |slot| {
                    add_scaled(
                        scale(gap.frame[0], push * gap.shares[slot]),
                        if slot < 2 { -turn } else { turn },
                        gradients[slot % 2],
                    )
                },
            ),
        );
    }
}
