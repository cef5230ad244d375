//! A cell grid's tables, positions and point location.

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Stream};
use broadleaf_volume::Precision;

use super::particles::Particles;
use crate::positions::{Locate, Vectors, WritePositions};
use crate::tables::WriteRelation;
use crate::{CellCounts, CellGrid, Part, Relation, Result};

/// Rows of either precision, as one kernel can write them.
pub(crate) fn vectors<R: Precision>(rows: &Buffer<[R; 3]>) -> Vectors<'_> {
    Vectors { bytes: rows.slice_mut().cast(), is_double: size_of::<R>() == size_of::<f64>() }
}

/// Checks the rows of a table's array.
pub(crate) fn expect_room(room: usize, rows: usize) -> Result<()> {
    require!(room >= rows, "the array has room for {room} rows, and there are {rows}");
    Ok(())
}

/// Checks the lengths of two results by particle.
pub(crate) fn expect_item_each(rows: usize, [first, second]: [usize; 2]) -> Result<()> {
    require!(
        first == rows && second == rows,
        "there are {rows} particles, and the arrays for them have {first} and {second} items"
    );
    Ok(())
}

impl CellGrid {
    /// Waits, and gives a table of the live size, row after row.
    pub fn table(&self, stream: &Stream, relation: Relation) -> Result<Buffer<i32>> {
        let rows = relation.rows(&self.sizing_counts(stream)?) as usize;
        let table = Buffer::for_overwrite(stream, rows * relation.columns() as usize)?;
        self.write_table(stream, relation, &table).map(|()| table)
    }

    /// Writes the live rows of a table, and leaves the rest of `table` alone. Capturable. A table that is too
    /// short is an error or, in a graph, is filled and raises the sticky `TRUNCATED`.
    pub fn table_into(&self, stream: &Stream, relation: Relation, table: &Buffer<i32>) -> Result<()> {
        self.expect_room(stream, table.len() / relation.columns() as usize, |counts| relation.rows(counts))?;
        self.write_table(stream, relation, table)
    }

    fn write_table(&self, stream: &Stream, relation: Relation, table: &Buffer<i32>) -> Result<()> {
        let (grid, rows, table) = (self.view(), table.len() / relation.columns() as usize, table.slice_mut());
        Ok(match relation.is_by_cell() {
            true => stream.launch_threads(rows, WriteRelation::<true> { grid, table, relation }),
            false => stream.launch_threads(rows, WriteRelation::<false> { grid, table, relation }),
        }?)
    }

    /// Waits, and gives the world position of each vertex, or of the centre of each cell, edge or face.
    pub fn positions<R: Precision>(&self, stream: &Stream, part: Part) -> Result<Buffer<[R; 3]>> {
        let positions = Buffer::for_overwrite(stream, part.count(&self.sizing_counts(stream)?) as usize)?;
        self.write_positions(stream, part, &positions).map(|()| positions)
    }

    /// Writes [`positions`](Self::positions) as [`table_into`](Self::table_into) does a table.
    pub fn positions_into<R: Precision>(
        &self,
        stream: &Stream,
        part: Part,
        positions: &Buffer<[R; 3]>,
    ) -> Result<()> {
        self.expect_room(stream, positions.len(), |counts| part.count(counts))?;
        self.write_positions(stream, part, positions)
    }

    fn write_positions<R: Precision>(
        &self,
        stream: &Stream,
        part: Part,
        positions: &Buffer<[R; 3]>,
    ) -> Result<()> {
        let kernel = WritePositions { grid: self.view(), positions: vectors(positions), part };
        Ok(stream.launch_threads(positions.len(), kernel)?)
    }

    /// Each particle's cell, and its local coordinates there, from 0 to 1. One that is left out, invalid or in
    /// no cell gets -1 and zeros.
    pub fn locate<'a, R: Precision>(
        &self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
    ) -> Result<(Buffer<i32>, Buffer<[R; 3]>)> {
        let particles = particles.into();
        let rows = particles.points.rows()?;
        let (cells, local) = (Buffer::for_overwrite(stream, rows)?, Buffer::for_overwrite(stream, rows)?);
        self.locate_into(stream, particles, &cells, &local).map(|()| (cells, local))
    }

    /// [`locate`](Self::locate) into arrays with an item for each particle. Capturable.
    pub fn locate_into<'a, R: Precision>(
        &self,
        stream: &Stream,
        particles: impl Into<Particles<'a>>,
        cells: &Buffer<i32>,
        local: &Buffer<[R; 3]>,
    ) -> Result<()> {
        let particles = particles.into();
        let particles = particles.resolve(stream, self.volume(), self.environment_count())?;
        let rows = particles.points.positions.rows() as usize;
        expect_item_each(rows, [cells.len(), local.len()])?;
        let kernel = Locate { grid: self.view(), particles, cells: cells.slice_mut(), local: vectors(local) };
        Ok(stream.launch(rows, kernel)?)
    }

    pub(crate) fn sizing_counts(&self, stream: &Stream) -> Result<CellCounts> {
        stream.refuse_capture("a result whose size is a live count")?;
        self.counts(stream)
    }

    fn expect_room(&self, stream: &Stream, room: usize, rows: impl Fn(&CellCounts) -> u32) -> Result<()> {
        if stream.is_capturing()? {
            self.volume().monitor().defer();
            return Ok(());
        }
        expect_room(room, rows(&self.counts(stream)?) as usize)
    }
}
