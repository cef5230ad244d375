//! The kernels behind a cell grid's array queries.

use broadleaf_device::math::by_axis;
use broadleaf_device::{Block, BlockKernel, Kernel, KernelArg, Place, ScalarType, SliceMut, field};
use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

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

const THREADS: u32 = 256;

/// The parts that a run of cells numbers, in order: each one's cell within the run, above five bits for its place.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Parts {
    owners: [[u16; THREADS as usize]; 12],
    /// The numbers of the first, and of the one after the last.
    range: [u32; 2],
}

/// The live rows that there is room for. It flags the rest.
#[inline(always)]
fn fitting_rows(block: Block, grid: &CellView<'_>, live: u32, room: usize) -> u32 {
    if block.index() == 0 {
        block.once(|| {
            if grid.flags() != Flags::STALE && live as usize > room {
                grid.volume.status().raise(Flags::TRUNCATED);
            }
        });
    }
    room.min(live as usize) as u32
}

/// Gives `write` each of the first `rows` parts of a kind, with its cell and its place there. Cells list their own parts,
/// which spares each part a search.
#[inline(always)]
fn for_each_part(
    block: Block,
    parts: Place<'_, Parts>,
    grid: &CellView<'_>,
    (kind, rows): (Kind, u32),
    write: impl Fn(u32, (u32, u32)),
) {
    let (owners, range) =
        (field!(parts, owners).cast::<[u16; 12 * THREADS as usize]>(), field!(parts, range));
    let cells = grid.counts().cells;
    for first in block.items(cells.div_ceil(THREADS)).map(|run| run * THREADS) {
        let count = THREADS.min(cells - first);
        block.for_each(
            count,
            #[inline(always)]
            |cell| {
                let (start, numbers) =
                    (grid.first(kind, first, &grid.numbers.load(first)), grid.numbers.load(first + cell));
                let (mut part, mut places) =
                    (grid.first(kind, first + cell, &numbers), kind.numbered(numbers.around));
                while places != 0 {
                    owners.at(part - start).store((cell << 5 | places.trailing_zeros()) as u16);
                    (part, places) = (part + 1, places & (places - 1));
                }
                if cell == count - 1 {
                    range.store([start, part]);
                }
            },
        );
        let [start, end] = range.load();
        block.for_each(
            end.min(rows).saturating_sub(start),
            #[inline(always)]
            |part| {
                let owner = u32::from(owners.at(part).load());
                write(start + part, (first + (owner >> 5), owner & 31));
            },
        );
    }
}

/// Its work items are runs of as many cells as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteRelation<'a> {
    pub grid: CellView<'a>,
    pub table: SliceMut<'a, i32>,
    pub relation: u32,
}

impl WriteRelation<'_> {
    /// A table with a row for each cell, a thread for each number.
    #[inline(always)]
    fn by_cell<const COLUMNS: u32>(&self, block: Block, rows: u32, number: impl Fn(u32, u32) -> u32) {
        for first in block.items(rows.div_ceil(THREADS)).map(|run| run * THREADS) {
            block.for_each_part::<COLUMNS>(
                THREADS.min(rows - first),
                #[inline(always)]
                |cell, column| {
                    self.table.store((first + cell) * COLUMNS + column, number(first + cell, column) as i32)
                },
            );
        }
    }

    #[inline(always)]
    fn store<const COLUMNS: usize>(&self, row: u32, numbers: [u32; COLUMNS]) {
        self.table.cast().store(row, numbers);
    }

    #[inline(always)]
    fn face_vertices(&self, Face { inner, side, .. }: Face) -> [u32; 4] {
        // The two axes after a face's own make a right-handed frame with it.
        let (axis, is_high) = (side / 2, side & 1);
        let (along, across) = (4 >> ((axis + 2 - is_high) % 3), 4 >> ((axis + 1 + is_high) % 3));
        macro_rules! vertices {
            ($($offset:expr),*) => { [$(self.grid.vertex_of(inner, is_high * (4 >> axis) + $offset)),*] };
        }
        vertices!(0, along, along + across, across)
    }
}

impl BlockKernel for WriteRelation<'_> {
    type Shared = Parts;
    const REGISTERS: u32 = 40;

    #[inline(always)]
    fn run(&self, block: Block, parts: Place<'_, Parts>) {
        let (grid, relation) = (&self.grid, const { &Relation::ALL }[self.relation as usize]);
        let rows = fitting_rows(
            block,
            grid,
            relation.rows(&grid.counts()),
            self.table.len() / relation.columns() as usize,
        );
        macro_rules! by_cell {
            ($columns:literal, |$cell:ident, $column:pat_param| $number:expr) => {
                self.by_cell::<$columns>(
                    block,
                    rows,
                    #[inline(always)]
                    |$cell, $column| $number,
                )
            };
        }
        macro_rules! by_part {
            ($kind:ident, |$owner:ident| $row:expr) => {
                for_each_part(
                    block,
                    parts,
                    grid,
                    (Kind::$kind, rows),
                    #[inline(always)]
                    |row, $owner| self.store(row, $row),
                )
            };
        }
        match relation {
            Relation::CellCoords => {
                by_cell!(3, |cell, axis| field!(grid.cells.at(cell), coord).at(axis).load() as u32)
            }
            Relation::CellEnvironments => by_cell!(1, |cell, _| grid.environment(cell)),
            Relation::CellVertices => by_cell!(8, |cell, corner| grid.vertex_of(cell, corner)),
            Relation::CellEdges => by_cell!(12, |cell, edge| grid.edge_of(cell, edge)),
            Relation::CellFaces => by_cell!(6, |cell, side| grid.face_of(cell, side)),
            Relation::EdgeVertices => by_part!(Edge, |owner| grid.edge_at(owner)),
            Relation::FaceCells => by_part!(Face, |owner| {
                let face = grid.face_at(owner);
                [face.inner, face.outer.unwrap_or(u32::MAX)]
            }),
            Relation::FaceVertices => by_part!(Face, |owner| self.face_vertices(grid.face_at(owner))),
            Relation::FaceSides => by_part!(Face, |owner| [grid.face_at(owner).side]),
            Relation::BoundaryFaces => {
                by_part!(Boundary, |owner| [grid.number(Kind::Face, owner.0, owner.1)])
            }
        }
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

/// Its work items are runs of as many cells as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WritePositions<'a> {
    pub grid: CellView<'a>,
    pub positions: Vectors<'a>,
    pub part: u32,
}

impl WritePositions<'_> {
    #[inline(always)]
    fn write(&self, row: u32, (cell, place): (u32, u32)) {
        let offset = offset_of(place);
        self.positions
            .store(row, self.grid.position(cell, by_axis(|axis| 0.5 + 0.5 * f64::from(offset[axis]))));
    }
}

impl BlockKernel for WritePositions<'_> {
    type Shared = Parts;

    #[inline(always)]
    fn run(&self, block: Block, parts: Place<'_, Parts>) {
        let (grid, part) = (&self.grid, const { &Part::ALL }[self.part as usize]);
        let rows = fitting_rows(block, grid, part.count(&grid.counts()), self.positions.len());
        let kind = match part {
            Part::Cell => {
                return block.share(
                    rows,
                    #[inline(always)]
                    |cell| self.write(cell, (cell, CENTRE)),
                );
            }
            Part::Vertex => Kind::Vertex,
            Part::Edge => Kind::Edge,
            Part::Face => Kind::Face,
        };
        for_each_part(
            block,
            parts,
            grid,
            (kind, rows),
            #[inline(always)]
            |row, owner| self.write(row, owner),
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
