//! What is summed over the terms: by group, by vertex and by pair of vertices.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, field};
use broadleaf_geometry::matrix::by_entry;
use broadleaf_geometry::vector::Vector;

use crate::potential::curvature::Links;
use crate::potential::runs::{self, Summand, place_in};
use crate::potential::term::Terms;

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
        let term = if self.sorted.is_empty() { entry } else { place_in(self.sorted.load(entry)) };
        [self.terms.energies.load(term)]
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

/// The Hessian's blocks: all of them, or only those on its diagonal.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Blocks<'a, const IS_DIAGONAL: bool> {
    pub links: Links<'a>,
    /// An entry's place is its term, its row's slot and its column's slot. On the diagonal they are the incidences, with one slot.
    pub entries: Slice<'a, u64>,
    pub out: SliceMut<'a, f64>,
}

impl<const IS_DIAGONAL: bool> Summand<9> for Blocks<'_, IS_DIAGONAL> {
    #[inline(always)]
    fn value(&self, entry: u32) -> [f64; 9] {
        let place = place_in(self.entries.load(entry));
        let incidence = if IS_DIAGONAL { place } else { place / 4 };
        self.links.block(incidence / 4, incidence % 4, place % 4)
    }

    /// In 2D, it stores only the first two rows and columns.
    #[inline(always)]
    fn store(&self, block: u32, sum: [f64; 9]) {
        let (dimension, stiffness) = (self.links.terms.dimension as usize, self.links.terms.stiffness());
        by_entry(
            #[inline(always)]
            |row, column| {
                if row.max(column) < dimension {
                    let at = (dimension * block as usize + row) * dimension + column;
                    self.out.store(at, stiffness * sum[3 * row + column]);
                }
            },
        );
    }
}
