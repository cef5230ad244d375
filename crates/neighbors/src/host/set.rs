//! Many grids for one kernel.

use std::sync::Arc;

use broadleaf_device::{Buffer, Stream, ViewArray, Views};

use super::domain::Periods;
use crate::{HashGrid, HashGridView, Result};

/// Grids that one kernel can search. It follows their rebuilds and keeps their memory alive, so it answers
/// rightly even after they are dropped. While it lives they cannot move to more memory.
pub struct HashGridSet {
    views: Arc<ViewArray>,
    table: Buffer<[u64; 12]>,
}

impl HashGridSet {
    /// The grids must be on the stream's device. Not capturable.
    pub fn new(stream: &Stream, grids: &[&HashGrid]) -> Result<Self> {
        const { assert!(size_of::<HashGridView<'_>>() == 7 * 32 + 3 * 8) };
        let views: Vec<_> = grids.iter().map(|grid| grid.view()).collect();
        // SAFETY: a view is slices and 64-bit numbers, with no padding.
        let views = Arc::new(unsafe { ViewArray::new(stream, &views)? });
        let rows = Buffer::from_slice(stream, &grids.iter().map(|grid| grid.row()).collect::<Vec<_>>())?;
        let memberships: Vec<_> = grids.iter().map(|grid| grid.membership.clone()).collect();
        stream.synchronize()?;
        // SAFETY: the lender has the rows' memory. It has the grids' too, so the addresses cannot dangle.
        let table = unsafe {
            Buffer::from_foreign(
                &stream.device(),
                rows.address(),
                rows.len(),
                (rows.clone(), views.clone(), memberships),
            )
        };
        Ok(Self { views, table })
    }

    /// The grids' views, for a kernel.
    pub fn view(&self) -> Views<'_, HashGridView<'_>> {
        // SAFETY: that is what it was made from, and it holds all that they borrowed.
        unsafe { self.views.views() }
    }

    /// The grids as flat arrays, for kernels in other languages. It keeps their memory alive.
    ///
    /// A grid's row has the addresses of its entries, its buckets' starts, its number of buckets and its
    /// entries' groups (or 0); its capacity; the bytes of an entry; and, as the bits of `f64`, the cells a unit
    /// of length and the period along each axis. Those are NaN for a grid with periodic cells, which has no flat form.
    pub fn table(&self) -> &Buffer<[u64; 12]> {
        &self.table
    }
}

impl HashGrid {
    fn row(&self) -> [u64; 12] {
        let memory = &self.memory;
        let (entries, width) = if self.is_double() {
            (memory.entries.doubles.address(), 32)
        } else {
            (memory.entries.singles.address(), 16)
        };
        let groups = if self.has_groups() { memory.entries.groups.address() } else { 0 };
        let words = [
            entries,
            memory.buckets.sums().address(),
            memory.header.address(),
            groups,
            self.capacity(),
            width,
        ];
        let lattice = match self.domain.periods {
            Periods::Lengths(lengths) => [self.domain.density, lengths],
            _ => [[f64::NAN; 3]; 2],
        };
        bytemuck::cast([words.map(|word| word as u64), bytemuck::cast(lattice)])
    }
}

impl std::fmt::Debug for HashGridSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HashGridSet({} grids on {})", self.table.len(), self.table.device())
    }
}
