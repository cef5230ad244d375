//! The kernels that list a grid's connectivity and positions.

use broadleaf_device::{Kernel, KernelArg, SliceMut};

use crate::CellView;
use crate::tables::{NONE, step};

/// What a grid numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    /// The volume's voxels, with the same indices.
    Cell,
    /// Their corners.
    Vertex,
    /// Their edges.
    Edge,
    /// Their faces.
    Face,
}

/// A table of indices, for [`CellGrid::list`](crate::CellGrid::list). [`CellView`] gives the orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relation {
    /// 8 vertices for each cell.
    CellVertices,
    /// 12 edges for each cell.
    CellEdges,
    /// 6 faces for each cell.
    CellFaces,
    /// 2 vertices for each edge.
    EdgeVertices,
    /// 4 vertices for each face.
    FaceVertices,
    /// The inner and the outer cell of each face. On the boundary the outer is -1.
    FaceCells,
    /// Which side of its inner cell each face is.
    FaceSides,
    /// The faces that have one cell, in rising order.
    BoundaryFaces,
}

impl Relation {
    /// The indices in a row.
    pub const fn columns(self) -> usize {
        match self {
            Self::CellVertices => 8,
            Self::CellEdges => 12,
            Self::CellFaces => 6,
            Self::FaceVertices => 4,
            Self::EdgeVertices | Self::FaceCells => 2,
            Self::FaceSides | Self::BoundaryFaces => 1,
        }
    }
}

/// One thread of each query looks, so that a stale graph is reported even if it refreshes nothing.
#[inline(always)]
pub(crate) fn report_if_stale(grid: &CellView<'_>, index: u32) {
    if index == 0 {
        grid.flags();
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListRelation<'a> {
    pub grid: CellView<'a>,
    pub indices: SliceMut<'a, u32>,
    pub relation: u32,
    pub columns: u32,
}

impl Kernel for ListRelation<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, row: u32) {
        let (grid, is) = (&self.grid, |relation: Relation| self.relation == relation as u32);
        report_if_stale(grid, row);
        let store = |column: u32, index| {
            self.indices.store(row as usize * self.columns as usize + column as usize, index)
        };
        if is(Relation::EdgeVertices) {
            let [start, end] = grid.edge_vertices(row);
            store(0, start);
            return store(1, end);
        }
        for column in 0..self.columns {
            let index = if is(Relation::CellVertices) {
                grid.corner(row, column)
            } else if is(Relation::CellEdges) {
                grid.cell_edge(row, column)
            } else if is(Relation::CellFaces) {
                grid.cell_face(row, column)
            } else if is(Relation::FaceVertices) {
                grid.face_vertex(row, column)
            } else if is(Relation::FaceCells) {
                if column == 0 { grid.face(row).inner } else { grid.face(row).outer.unwrap_or(NONE) }
            } else if is(Relation::FaceSides) {
                grid.face(row).side
            } else {
                grid.boundary_face(row)
            };
            store(column, index);
        }
    }
}

/// Rows of three floats. At most one of the two is not empty.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Triples<'a> {
    pub single: SliceMut<'a, [f32; 3]>,
    pub double: SliceMut<'a, [f64; 3]>,
}

impl Triples<'_> {
    #[inline(always)]
    pub fn store(&self, row: u32, [x, y, z]: [f64; 3]) {
        if !self.single.is_empty() {
            self.single.store(row, [x as f32, y as f32, z as f32]);
        } else if !self.double.is_empty() {
            self.double.store(row, [x, y, z]);
        }
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListPositions<'a> {
    pub grid: CellView<'a>,
    pub positions: Triples<'a>,
    pub entity: u32,
}

impl Kernel for ListPositions<'_> {
    #[inline(always)]
    fn run(&self, row: u32) {
        let (grid, is) = (&self.grid, |entity: Entity| self.entity == entity as u32);
        report_if_stale(grid, row);
        let (vertex, corner) = if is(Entity::Cell) {
            (grid.corner(row, 0), 7)
        } else if is(Entity::Edge) {
            let packed = grid.tables.edges.load(row);
            (packed / 4, step(packed % 4))
        } else if is(Entity::Face) {
            (grid.face_vertex(row, 0), 7 - step(grid.face(row).side / 2))
        } else {
            (row, 0)
        };
        self.positions.store(row, grid.transform.index_to_world(grid.middle(vertex, corner)));
    }
}
