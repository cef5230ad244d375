//! The memory that grows with a potential's terms.

use std::mem::offset_of;
use std::sync::OnceLock;

use broadleaf_algorithms::Scanner;
use broadleaf_device::{Arena, Buffer, Slice, Stream};
use broadleaf_geometry::matrix::Matrix;
use broadleaf_geometry::vector::Vector;

use super::grouping::{Grouping, Summer};
use crate::Result;
use crate::barrier::Barrier;
use crate::friction::Lagged;
use crate::term::{Tally, Term};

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

    /// The count at an offset in the tally.
    pub fn count(&self, offset: usize) -> Slice<'_, u32> {
        self.tally.slice().cast().range(offset / 4..offset / 4 + 1)
    }

    pub fn term_count(&self) -> Slice<'_, u32> {
        self.count(offset_of!(Tally, terms))
    }

    /// Marks the terms as those of an update that failed.
    pub fn void(&self, stream: &Stream) -> Result<()> {
        let word = offset_of!(Tally, is_void) / 4;
        Ok(self.tally.cast::<u32>()?.range(word..word + 1)?.fill(stream, 1)?)
    }

    pub fn sort_incidences(&self, stream: &Stream) -> Result<()> {
        self.incidences.sort(stream, self.count(offset_of!(Tally, incidences)))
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
            scanner: Arena::zeroed(stream, |arena| Scanner::take(arena, entries))?,
            starts: Buffer::for_overwrite(stream, entries + 1)?,
            summer: Summer::new(stream, entries, 9)?,
        })
    }
}

/// What a place holds. If it is empty it is filled first, also during a capture.
pub(super) fn on_first_use<'a, T>(
    stream: &Stream,
    place: &'a OnceLock<T>,
    make: impl FnOnce(&Stream) -> Result<T>,
) -> Result<&'a T> {
    if let Some(made) = place.get() {
        return Ok(made);
    }
    let made = stream.outside_capture(|stream| Ok(make(stream)))??;
    Ok(place.get_or_init(|| made))
}
