//! Connectivity and positions as arrays.

use broadleaf_device::{Buffer, Slice, SliceMut, Stream};
use broadleaf_volume::{Precision, Result};

use super::require;
use crate::lists::{ListPositions, ListRelation, Triples};
use crate::{CellCounts, CellGrid, Entity, Relation};

/// By their places in [`CellCounts`], which [`Entity`] shares.
const NAMES: [&str; 5] = ["cells", "vertices", "edges", "faces", "boundary faces"];

fn pick(counts: CellCounts, kind: usize) -> usize {
    bytemuck::cast::<_, [u32; 5]>(counts)[kind] as usize
}

fn rows_of(relation: Relation) -> usize {
    match relation {
        Relation::CellVertices | Relation::CellEdges | Relation::CellFaces => Entity::Cell as usize,
        Relation::EdgeVertices => Entity::Edge as usize,
        Relation::FaceVertices | Relation::FaceCells | Relation::FaceSides => Entity::Face as usize,
        Relation::BoundaryFaces => NAMES.len() - 1,
    }
}

pub(super) fn triples<R: Precision>(rows: &Buffer<[R; 3]>) -> Triples<'_> {
    if size_of::<R>() == size_of::<f32>() {
        Triples { single: rows.slice_mut().cast(), double: SliceMut::empty() }
    } else {
        Triples { single: SliceMut::empty(), double: rows.slice_mut().cast() }
    }
}

impl CellGrid {
    pub(super) fn live(&self, stream: &Stream, kind: usize) -> Result<usize> {
        stream.refuse_capture("a result whose size is a live count")?;
        Ok(pick(self.counts(stream)?, kind))
    }

    pub(super) fn count_on_device(&self, kind: usize) -> Slice<'_, u32> {
        self.storage.counts.slice().cast().range(kind..kind + 1)
    }

    pub(super) fn expect_room(&self, stream: &Stream, kind: usize, rows: usize) -> Result<()> {
        let mut needed = pick(self.capacity(), kind);
        if rows < needed && !stream.is_capturing()? {
            needed = self.live(stream, kind)?;
        }
        require!(rows >= needed, "the array has room for {rows} {}, and there can be {needed}", NAMES[kind]);
        Ok(())
    }

    /// Waits, and gives a table of indices, row after row.
    pub fn list(&self, stream: &Stream, relation: Relation) -> Result<Buffer<i32>> {
        let indices =
            Buffer::for_overwrite(stream, self.live(stream, rows_of(relation))? * relation.columns())?;
        self.list_into(stream, relation, &indices)?;
        Ok(indices)
    }

    /// [`list`](Self::list) into a buffer, whose spare rows are left alone. In a capture it needs the rows
    /// of the [`capacity`](Self::capacity).
    pub fn list_into(&self, stream: &Stream, relation: Relation, indices: &Buffer<i32>) -> Result<()> {
        let (kind, rows) = (rows_of(relation), indices.len() / relation.columns());
        self.expect_room(stream, kind, rows)?;
        let kernel = ListRelation {
            grid: self.view(),
            indices: indices.slice_mut().cast(),
            relation: relation as u32,
            columns: relation.columns() as u32,
        };
        Ok(stream.launch_counted(rows, self.count_on_device(kind), kernel)?)
    }

    /// Waits, and gives the world positions of the vertices, or of the middles of the cells, edges or faces.
    pub fn positions<R: Precision>(&self, stream: &Stream, entity: Entity) -> Result<Buffer<[R; 3]>> {
        let positions = Buffer::for_overwrite(stream, self.live(stream, entity as usize)?)?;
        self.positions_into(stream, entity, &positions)?;
        Ok(positions)
    }

    /// [`positions`](Self::positions) into a buffer, as for [`list_into`](Self::list_into).
    pub fn positions_into<R: Precision>(
        &self,
        stream: &Stream,
        entity: Entity,
        positions: &Buffer<[R; 3]>,
    ) -> Result<()> {
        self.expect_room(stream, entity as usize, positions.len())?;
        let kernel =
            ListPositions { grid: self.view(), positions: triples(positions), entity: entity as u32 };
        Ok(stream.launch_counted(positions.len(), self.count_on_device(entity as usize), kernel)?)
    }
}
