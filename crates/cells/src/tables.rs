//! The kernels behind a cell grid's array queries.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut};
use broadleaf_volume::Flags;

use crate::around::*;
use crate::environments::ParticleSource;
use crate::view::{CellCounts, CellView, Face, Kind};

/// A cell, or a part of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Part {
    Cell,
    Vertex,
    Edge,
    Face,
}

impl Part {
    const ALL: [Self; 4] = [Self::Cell, Self::Vertex, Self::Edge, Self::Face];

    /// How many there are.
    #[inline(always)]
    pub fn count(self, counts: &CellCounts) -> u32 {
        match self {
            Self::Cell => counts.cells,
            Self::Vertex => counts.vertices,
            Self::Edge => counts.edges,
            Self::Face => counts.faces,
        }
    }
}

/// A table of integers, with a row for each of what it is named after. [`CellView`] gives the orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relation {
    /// The voxel coordinates, within the environment.
    CellCoords,
    /// The environment.
    CellEnvironments,
    /// The 8 vertices.
    CellVertices,
    /// The 12 edges.
    CellEdges,
    /// The 6 faces.
    CellFaces,
    /// The 2 vertices.
    EdgeVertices,
    /// The inner cell, and the outer one or -1.
    FaceCells,
    /// The 4 vertices, anticlockwise in index space as seen from the outer side.
    FaceVertices,
    /// Which side of its inner cell it is, and so its outward direction.
    FaceSides,
    /// The face's index. They rise.
    BoundaryFaces,
}

impl Relation {
    const ALL: [Self; 10] = [
        Self::CellCoords,
        Self::CellEnvironments,
        Self::CellVertices,
        Self::CellEdges,
        Self::CellFaces,
        Self::EdgeVertices,
        Self::FaceCells,
        Self::FaceVertices,
        Self::FaceSides,
        Self::BoundaryFaces,
    ];

    /// The integers in a row.
    #[inline(always)]
    pub fn columns(self) -> u32 {
        match self {
            Self::CellEnvironments | Self::FaceSides | Self::BoundaryFaces => 1,
            Self::EdgeVertices | Self::FaceCells => 2,
            Self::CellCoords => 3,
            Self::FaceVertices => 4,
            Self::CellFaces => 6,
            Self::CellVertices => 8,
            Self::CellEdges => 12,
        }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(self, counts: &CellCounts) -> u32 {
        match self {
            Self::EdgeVertices => counts.edges,
            Self::FaceCells | Self::FaceVertices | Self::FaceSides => counts.faces,
            Self::BoundaryFaces => counts.boundary_faces,
            _ => counts.cells,
        }
    }
}

/// Runs `write` for each live row that there is room for, and flags the rest.
#[inline(always)]
fn write_rows(block: Block, grid: &CellView<'_>, live: u32, room: usize, write: impl Fn(u32)) {
    if block.index() == 0 {
        block.once(|| {
            if grid.flags() != Flags::STALE && live as usize > room {
                grid.volume.status().raise(Flags::TRUNCATED);
            }
        });
    }
    block.share(room.min(live as usize) as u32, write);
}

/// Its work items are runs of as many rows as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteRelation<'a> {
    pub grid: CellView<'a>,
    pub table: SliceMut<'a, i32>,
    pub relation: u32,
}

impl BlockKernel for WriteRelation<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (grid, relation) = (&self.grid, const { &Relation::ALL }[self.relation as usize]);
        let columns = relation.columns();
        write_rows(
            block,
            grid,
            relation.rows(&grid.counts()),
            self.table.len() / columns as usize,
            #[inline(always)]
            |row| {
                let put = |column: u32, value: u32| {
                    self.table.store(row as usize * columns as usize + column as usize, value as i32)
                };
                match relation {
                    Relation::CellCoords => {
                        let [x, y, z] = grid.coord(row);
                        _ = (put(0, x as u32), put(1, y as u32), put(2, z as u32));
                    }
                    Relation::CellEnvironments => put(0, grid.environment(row)),
                    Relation::CellVertices => {
                        for corner in 0..columns {
                            put(corner, grid.vertex_of(row, corner))
                        }
                    }
                    Relation::CellEdges => {
                        for edge in 0..columns {
                            put(edge, grid.edge_of(row, edge))
                        }
                    }
                    Relation::CellFaces => {
                        for side in 0..columns {
                            put(side, grid.face_of(row, side))
                        }
                    }
                    Relation::EdgeVertices => {
                        let [low, high] = grid.edge(row);
                        _ = (put(0, low), put(1, high));
                    }
                    Relation::FaceCells => {
                        let face = grid.face(row);
                        _ = (put(0, face.inner), put(1, face.outer.unwrap_or(u32::MAX)));
                    }
                    Relation::FaceVertices => {
                        let Face { inner, side, .. } = grid.face(row);
                        let (axis, is_high) = (side / 2, side & 1);
                        for turn in 0..columns {
                            // The two axes after a face's own make a right-handed frame with it.
                            let (along, across) =
                                (4 >> ((axis + 2 - is_high) % 3), 4 >> ((axis + 1 + is_high) % 3));
                            let corner =
                                is_high * (4 >> axis) + ((turn + 1) >> 1 & 1) * along + (turn >> 1) * across;
                            put(turn, grid.vertex_of(inner, corner));
                        }
                    }
                    Relation::FaceSides => put(0, grid.face(row).side),
                    Relation::BoundaryFaces => put(0, grid.boundary_face(row)),
                }
            },
        );
    }
}

/// Rows of three `f32` or `f64`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Vectors<'a> {
    pub(crate) bytes: SliceMut<'a, u8>,
    pub(crate) is_double: bool,
}

impl Vectors<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.bytes.len() / if self.is_double { 24 } else { 12 }
    }

    /// Writes a row, rounded to their precision.
    #[inline(always)]
    pub fn store(&self, row: u32, vector: [f64; 3]) {
        if self.is_double {
            self.bytes.cast().store(row, vector);
        } else {
            self.bytes.cast().store(row, by_axis(|axis| vector[axis] as f32));
        }
    }
}

/// Its work items are runs of as many rows as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WritePositions<'a> {
    pub grid: CellView<'a>,
    pub positions: Vectors<'a>,
    pub part: u32,
}

impl BlockKernel for WritePositions<'_> {
    type Shared = ();

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (grid, part) = (&self.grid, const { &Part::ALL }[self.part as usize]);
        write_rows(
            block,
            grid,
            part.count(&grid.counts()),
            self.positions.len(),
            #[inline(always)]
            |row| {
                let (cell, place) = match part {
                    Part::Cell => (row, CENTRE),
                    Part::Vertex => grid.owner(Kind::Vertex, row),
                    Part::Edge => grid.owner(Kind::Edge, row),
                    Part::Face => grid.owner(Kind::Face, row),
                };
                let offset = offset_of(place);
                self.positions
                    .store(row, grid.position(cell, by_axis(|axis| 0.5 + 0.5 * f64::from(offset[axis]))));
            },
        );
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Locate<'a> {
    pub grid: CellView<'a>,
    pub particles: ParticleSource<'a>,
    pub cells: SliceMut<'a, i32>,
    pub local: Vectors<'a>,
}

impl Kernel for Locate<'_> {
    #[inline(always)]
    fn run(&self, particle: u32) {
        let (grid, positions) = (&self.grid, &self.particles.points.positions);
        self.particles.points.report_flaws(grid.volume.status(), particle);
        let cell = self.particles.read(particle).and_then(
            #[inline(always)]
            |(environment, voxel)| grid.cell_at(environment, voxel),
        );
        self.cells.store(particle, cell.map_or(-1, |cell| cell as i32));
        let local = match positions.scalar() {
            _ if cell.is_none() => [0.0; 3],
            ScalarType::F32 => grid.local::<f32>(positions.row(particle)).map(f64::from),
            ScalarType::F64 => grid.local::<f64>(positions.row(particle)),
            _ => [0.5; 3],
        };
        self.local.store(particle, local);
    }
}
