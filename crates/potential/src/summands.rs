//! What is summed over the terms: by group, by vertex and by pair of vertices.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};
use broadleaf_geometry::vector::Vector;

use crate::curvature::Links;
use crate::runs::{self, Summand, place_in};
use crate::term::Terms;

/// Gives each term a key of its group.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ListGroups<'a> {
    pub terms: Terms<'a>,
    pub groups: Slice<'a, u32>,
    pub keys: SliceMut<'a, u64>,
}

impl Kernel for ListGroups<'_> {
    #[inline(always)]
    fn run(&self, term: u32) {
        let vertex = field!(self.terms.terms.at(term), vertices).at(0u32).load();
        self.keys.store(term, runs::key(self.groups.load(vertex), term));
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Energies<'a> {
    pub terms: Terms<'a>,
    /// The terms by group, or none for one run of all.
    pub sorted: Slice<'a, u64>,
    /// Whether each run has a vertex that was refused.
    pub faults: Slice<'a, u8>,
    pub out: SliceMut<'a, f64>,
}

impl Summand<1> for Energies<'_> {
    #[inline(always)]
    fn value(&self, entry: u32) -> [f64; 1] {
        [self.terms.energies.load(if self.sorted.is_empty() {
            entry
        } else {
            place_in(self.sorted.load(entry))
        })]
    }

    /// Where the energy is not known it is infinite, so that no line search accepts it.
    #[inline(always)]
    fn store(&self, run: u32, [sum]: [f64; 1]) {
        let is_known = field!(self.terms.tally(), is_void).load() == 0 && self.faults.load(run) == 0;
        self.out.store(run, if is_known { sum * self.terms.stiffness() } else { f64::INFINITY });
    }
}

/// A vector for each slot of each term, by vertex.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Vectors<'a> {
    pub terms: Terms<'a>,
    pub incidences: Slice<'a, u64>,
    pub vectors: Slice<'a, Vector>,
    pub out: SliceMut<'a, f64>,
}

impl Summand<3> for Vectors<'_> {
    #[inline(always)]
    fn value(&self, entry: u32) -> Vector {
        self.vectors.load(place_in(self.incidences.load(entry)))
    }

    #[inline(always)]
    fn store(&self, vertex: u32, sum: Vector) {
        let (dimension, stiffness) = (self.terms.dimension as usize, self.terms.stiffness());
        by_axis(
            #[inline(always)]
            |axis| {
                if axis < dimension {
                    self.out.store(dimension * vertex as usize + axis, stiffness * sum[axis]);
                }
            },
        );
    }
}

/// In 2D, only its first two rows and columns.
#[inline(always)]
fn store_block(terms: &Terms<'_>, out: &SliceMut<'_, f64>, index: u32, block: [f64; 9]) {
    let (dimension, stiffness) = (terms.dimension as usize, terms.stiffness());
    by_axis(
        #[inline(always)]
        |row| {
            by_axis(
                #[inline(always)]
                |column| {
                    if row.max(column) < dimension {
                        out.store(
                            (dimension * index as usize + row) * dimension + column,
                            stiffness * block[3 * row + column],
                        );
                    }
                },
            )
        },
    );
}

/// The Hessian's diagonal blocks.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Diagonal<'a> {
    pub links: Links<'a>,
    pub incidences: Slice<'a, u64>,
    pub out: SliceMut<'a, f64>,
}

impl Summand<9> for Diagonal<'_> {
    #[inline(always)]
    fn value(&self, entry: u32) -> [f64; 9] {
        let place = place_in(self.incidences.load(entry));
        self.links.block(place / 4, place % 4, place % 4)
    }

    #[inline(always)]
    fn store(&self, vertex: u32, sum: [f64; 9]) {
        store_block(&self.links.terms, &self.out, vertex, sum);
    }
}

/// All its blocks. An entry's place is its term, its row's slot and its column's slot.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Blocks<'a> {
    pub links: Links<'a>,
    pub entries: Slice<'a, u64>,
    pub out: SliceMut<'a, f64>,
}

impl Summand<9> for Blocks<'_> {
    #[inline(always)]
    fn value(&self, entry: u32) -> [f64; 9] {
        let place = place_in(self.entries.load(entry));
        self.links.block(place / 16, place / 4 % 4, place % 4)
    }

    #[inline(always)]
    fn store(&self, block: u32, sum: [f64; 9]) {
        store_block(&self.links.terms, &self.out, block, sum);
    }
}
