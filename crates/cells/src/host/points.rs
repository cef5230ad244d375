//! Locating and binning points.

use broadleaf_device::{Buffer, Slice, Sorter, Stream};
use broadleaf_volume::__private::Staging;
use broadleaf_volume::{Points, Precision, Result};

use super::lists::triples;
use super::require;
use crate::points::{BinKeys, Locate, WriteBins};
use crate::{CellGrid, Entity};

const CELLS: usize = Entity::Cell as usize;

/// Points by cell: those of cell `c` are `order[offsets[c]..offsets[c + 1]]`, in rising order.
#[derive(Clone, Debug)]
pub struct Bins {
    /// One for each cell, and then the number of points that are in cells.
    pub offsets: Buffer<i32>,
    /// Every point once. Those that are left out, invalid or in no cell come last.
    pub order: Buffer<i32>,
}

pub(super) struct Sorting {
    keys: Buffer<u64>,
    sorter: Sorter,
}

impl Sorting {
    /// The memory comes from a stream of its own, so that the first use may be inside a capture.
    fn new(stream: &Stream, points: usize) -> Result<Self> {
        let aside = Stream::new(&stream.device())?;
        let sorting =
            Self { sorter: Sorter::new(&aside, points)?, keys: Buffer::for_overwrite(&aside, points)? };
        aside.synchronize()?;
        Ok(sorting)
    }
}

fn expect_one_each(points: usize, name: &str, len: usize) -> Result<()> {
    require!(len == points, "there are {points} points, and the array for their {name} has {len} items");
    Ok(())
}

impl CellGrid {
    /// Each point's cell, and its local coordinates there, from 0 to 1. A point that is left out, invalid or
    /// in no cell gets -1 and zeros. Integers are voxel coordinates, and so the middles of cells.
    pub fn locate<'a, R: Precision>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
    ) -> Result<(Buffer<i32>, Buffer<[R; 3]>)> {
        let points = points.into();
        let rows = points.rows()?;
        let (cells, local) = (Buffer::for_overwrite(stream, rows)?, Buffer::for_overwrite(stream, rows)?);
        self.locate_into(stream, points, &cells, &local)?;
        Ok((cells, local))
    }

    /// [`locate`](Self::locate) into buffers with one item a point. Capturable.
    pub fn locate_into<'a, R: Precision>(
        &self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        cells: &Buffer<i32>,
        local: &Buffer<[R; 3]>,
    ) -> Result<()> {
        let (points, mut staging) = (points.into(), Staging::default());
        let rows = points.rows()?;
        expect_one_each(rows, "cells", cells.len())?;
        expect_one_each(rows, "local coordinates", local.len())?;
        let points = self.dual.resolve(stream, &points, &mut staging)?;
        let kernel =
            Locate { grid: self.view(), points, cells: cells.slice_mut().cast(), local: triples(local) };
        Ok(stream.launch(rows, kernel)?)
    }

    /// Waits, and sorts points by cell.
    pub fn bin<'a>(&mut self, stream: &Stream, points: impl Into<Points<'a>>) -> Result<Bins> {
        let points = points.into();
        let bins = Bins {
            offsets: Buffer::for_overwrite(stream, self.live(stream, CELLS)? + 1)?,
            order: Buffer::for_overwrite(stream, points.rows()?)?,
        };
        self.bin_into(stream, points, &bins)?;
        Ok(bins)
    }

    /// [`bin`](Self::bin) into given buffers. Spare offsets are left alone; in a capture there must be one
    /// more than the capacity's cells. A call with more points than any before allocates scratch, outside
    /// the capture.
    pub fn bin_into<'a>(
        &mut self,
        stream: &Stream,
        points: impl Into<Points<'a>>,
        bins: &Bins,
    ) -> Result<()> {
        let (points, mut staging, Bins { offsets, order }) = (points.into(), Staging::default(), bins);
        let rows = points.rows()?;
        for device in [self.device(), offsets.device(), order.device()] {
            stream.device().expect_same(&device)?;
        }
        expect_one_each(rows, "order", order.len())?;
        require!(!offsets.is_empty(), "the offsets need one item more than there are cells");
        self.expect_room(stream, CELLS, offsets.len() - 1)?;
        let points = self.dual.resolve(stream, &points, &mut staging)?;
        let sorting = match self.sorting.take() {
            Some(sorting) if sorting.keys.len() >= rows => sorting,
            _ => Sorting::new(stream, rows)?,
        };

        // Enough bytes that a miss, which is all ones, still sorts after every cell.
        let bytes = (u32::BITS - self.capacity().cells.leading_zeros()).div_ceil(8) as usize;
        let (_alone, keys) = (self.state.exclusively(), sorting.keys.range(0..rows)?);
        stream.launch(rows, BinKeys { grid: self.view(), points, keys: keys.slice_mut() })?;
        let sorted = sorting.sorter.sort(stream, &keys, Slice::empty(), &[32, 40, 48, 56][..bytes])?;
        let kernel = WriteBins {
            keys: sorted.slice(),
            cells: self.count_on_device(CELLS),
            offsets: offsets.slice_mut().cast(),
            order: order.slice_mut().cast(),
        };
        stream.launch_blocks(rows.max(offsets.len()).div_ceil(256), kernel)?;
        self.sorting = Some(sorting);
        Ok(())
    }
}
