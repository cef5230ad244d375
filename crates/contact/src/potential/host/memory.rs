//! The memory that grows with a potential's terms.

use std::sync::OnceLock;

use broadleaf_algorithms::Scanner;
use broadleaf_device::{Buffer, Slice, Stream};
use broadleaf_geometry::matrix::Matrix;
use broadleaf_geometry::vector::Vector;

use super::grouping::{Grouping, Summer};
use crate::Result;
use crate::potential::barrier::Barrier;
use crate::potential::friction::Lagged;
use crate::potential::term::{Tally, Term};

/// Which potential the terms are of.
#[derive(Clone, Copy)]
pub(super) enum Law {
    Barrier(Barrier),
    Friction { threshold: f64 },
}

/// All that grows with the terms. The last three parts are made on first use.
pub(super) struct Memory {
    pub tally: Buffer<Tally>,
    pub terms: Buffer<Term>,
    pub energies: Buffer<f64>,
    pub gradients: Buffer<[Vector; 4]>,
    /// Empty for a barrier.
    pub lagged: Buffer<Lagged>,
    pub incidences: Grouping,
    pub summer: Summer,
    pub by_group: OnceLock<Grouping>,
    pub links: OnceLock<LinkMemory>,
    pub assembly: OnceLock<Assembly>,
}

impl Memory {
    pub fn new(stream: &Stream, law: Law, capacity: usize, vertices: usize) -> Result<Self> {
        Ok(Self {
            tally: Buffer::zeros(stream, 1)?,
            terms: Buffer::for_overwrite(stream, capacity)?,
            energies: Buffer::for_overwrite(stream, capacity)?,
            gradients: Buffer::for_overwrite(stream, capacity)?,
            lagged: Buffer::for_overwrite(stream, if let Law::Barrier(_) = law { 0 } else { capacity })?,
            incidences: Grouping::new(stream, 4 * capacity, vertices)?,
            summer: Summer::new(stream, (4 * capacity).max(vertices), 9)?,
            by_group: OnceLock::new(),
            links: OnceLock::new(),
            assembly: OnceLock::new(),
        })
    }

    pub fn term_count(&self) -> Slice<'_, u32> {
        self.tally.field_slice(|tally| &tally.terms)
    }

    /// Marks the terms as those of an update that failed.
    pub fn void(&self, stream: &Stream) -> Result<()> {
        Ok(self.tally.field(|tally| &tally.is_void).fill(stream, 1)?)
    }

    pub fn sort_incidences(&self, stream: &Stream) -> Result<()> {
        self.incidences.sort(stream, self.tally.field_slice(|tally| &tally.incidences))
    }
}

pub(super) struct LinkMemory {
    pub links: Buffer<[Matrix; 6]>,
    pub products: Buffer<[Vector; 4]>,
}

pub(super) struct Assembly {
    pub entries: Grouping,
    pub scanner: Scanner,
    /// Each block's first entry.
    pub starts: Buffer<u32>,
    pub summer: Summer,
}

impl Assembly {
    pub fn new(stream: &Stream, entries: usize, vertices: usize) -> Result<Self> {
        Ok(Self {
            entries: Grouping::new(stream, entries, vertices)?,
            scanner: Scanner::new(stream, entries)?,
            starts: Buffer::for_overwrite(stream, entries + 1)?,
            summer: Summer::new(stream, entries, 9)?,
        })
    }
}
