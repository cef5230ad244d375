//! Using the terms' Hessians together: as a product, and as rows of blocks.
//!
//! The incidences are in order of vertex. So a stable sort by row of their entries, four each, leaves those in order of row and column.

use core::convert::identity;

use broadleaf_algorithms::Sums;
use broadleaf_device::{Kernel, KernelArg, Slice, SliceMut, Table, field};
use broadleaf_geometry::matrix::apply;
use broadleaf_geometry::vector::{Vector, add, sub};

use crate::potential::curvature::Links;
use crate::potential::runs::{self, id_in, place_in};
use crate::potential::term::{Terms, by_slot};

/// Each term's Hessian times its part of a vector.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct MultiplyTerms<'a> {
    pub links: Links<'a>,
    pub vector: Table<'a>,
    pub products: SliceMut<'a, [Vector; 4]>,
}

impl Kernel for MultiplyTerms<'_> {
    const GRAIN: u32 = 1024;

    #[inline(always)]
    fn run(&self, index: u32) {
        let term = self.links.terms.terms.load(index);
        let parts = by_slot(
            #[inline(always)]
            |slot| self.vector.position(term.vertices[slot]),
        );
        let pull = identity(
            #[inline(always)]
            |row: usize, column: usize| match row != column && row.max(column) < term.slots.into() {
                true => {
                    apply(&self.links.link(index, row as u32, column as u32), sub(parts[column], parts[row]))
                }
                false => [-0.0; 3],
            },
        );
        self.products.store(
            index,
            by_slot(
                #[inline(always)]
                |row| add(add(pull(row, 0), pull(row, 1)), add(pull(row, 2), pull(row, 3))),
            ),
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ListEntries<'a> {
    pub terms: Terms<'a>,
    pub incidences: Slice<'a, u64>,
    pub keys: SliceMut<'a, [u64; 4]>,
}

impl Kernel for ListEntries<'_> {
    #[inline(always)]
    fn run(&self, at: u32) {
        let place = place_in(self.incidences.load(at));
        let (index, column) = (place / 4, place % 4);
        let (vertices, slots) = (
            field!(self.terms.terms.at(index), vertices).load(),
            field!(self.terms.terms.at(index), slots).load(),
        );
        let key = |row: usize| {
            let is_used = column.max(row as u32) < slots.into();
            runs::key(
                if is_used { vertices[row] } else { self.terms.points.len() as u32 },
                16 * index + 4 * row as u32 + column,
            )
        };
        self.keys.store(at, by_slot(key));
    }
}

#[inline(always)]
fn column_of(terms: &Terms<'_>, key: u64) -> u32 {
    field!(terms.terms.at(place_in(key) / 16), vertices).at(place_in(key) % 4).load()
}

/// Counts the first entry of each block.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct MarkBlocks<'a> {
    pub terms: Terms<'a>,
    pub entries: Slice<'a, u64>,
    pub blocks: Sums<'a>,
}

impl Kernel for MarkBlocks<'_> {
    #[inline(always)]
    fn run(&self, at: u32) {
        let (own, before) = (self.entries.load(at), self.entries.load(at.saturating_sub(1)));
        let is_first = at == 0
            || id_in(own) != id_in(before)
            || column_of(&self.terms, own) != column_of(&self.terms, before);
        self.blocks.counts.store(at, is_first.into());
    }
}

/// Writes each block's column and its first entry. If they do not fit, all the sums are zero and it writes nothing.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct PlaceBlocks<'a> {
    pub terms: Terms<'a>,
    pub entries: Slice<'a, u64>,
    pub before: Slice<'a, u32>,
    pub columns: SliceMut<'a, u32>,
    pub starts: SliceMut<'a, u32>,
}

impl Kernel for PlaceBlocks<'_> {
    #[inline(always)]
    fn run(&self, at: u32) {
        let block = self.before.load(at);
        if block != self.before.load(at + 1) {
            self.columns.store(block, column_of(&self.terms, self.entries.load(at)));
            self.starts.store(block, at);
        }
    }
}

/// Writes each row's first block, and after the last row where the entries end.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct PlaceRows<'a> {
    pub first_entries: Slice<'a, u32>,
    pub before: Slice<'a, u32>,
    pub offsets: SliceMut<'a, u32>,
    pub starts: SliceMut<'a, u32>,
}

impl Kernel for PlaceRows<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let entry = self.first_entries.load(row);
        self.offsets.store(row, self.before.load(entry));
        if row as usize + 1 == self.offsets.len() {
            self.starts.store(self.before.load(entry), entry);
        }
    }
}
