//! The kernel that writes a cell grid's tables.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Quad, SliceMut, field};
use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

use crate::around::*;
use crate::view::{CellCounts, CellView, Kind};

/// A cell, or a part of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, KernelArg)]
#[repr(u32)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Part {
    Cell,
    Vertex,
    Edge,
    Face,
}

impl Part {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, KernelArg)]
#[repr(u32)]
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

    #[inline(always)]
    pub(crate) fn is_by_cell(self) -> bool {
        self as u32 <= Self::CellFaces as u32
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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Workbench {
    parts: Parts,
    /// By column, the rows of a run of cells. The padding puts the numbers that a warp reads in different banks.
    columns: [[u32; THREADS as usize + 4]; 12],
}

/// The live rows that there is room for. It flags the rest.
#[inline(always)]
pub(crate) fn fitting_rows(block: Block, grid: &CellView<'_>, live: u32, room: usize) -> u32 {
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
/// which spares each part a search. `prepare` first gets each cell of a run.
#[inline(always)]
pub(crate) fn for_each_part(
    block: Block,
    parts: Place<'_, Parts>,
    grid: &CellView<'_>,
    (kind, rows): (Kind, u32),
    prepare: impl Fn(u32),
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
                prepare(first + cell);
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

/// Its work items are runs of as many cells as a block has threads. It writes the tables of cells or else those of their parts,
/// since a kernel for all is slow to compile.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteRelation<'a, const IS_BY_CELL: bool> {
    pub grid: CellView<'a>,
    pub table: SliceMut<'a, i32>,
    pub relation: Relation,
}

impl<const IS_BY_CELL: bool> WriteRelation<'_, IS_BY_CELL> {
    /// A table with a row for each cell. `prepare` gets each cell of a run, and then a thread takes each number.
    #[inline(always)]
    fn by_cell<const COLUMNS: u32>(
        &self,
        block: Block,
        rows: u32,
        prepare: impl Fn(u32),
        number: impl Fn(u32, u32) -> u32,
    ) {
        for first in block.items(rows.div_ceil(THREADS)).map(|run| run * THREADS) {
            block.for_each(
                THREADS.min(rows - first),
                #[inline(always)]
                |cell| prepare(first + cell),
            );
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
        // A row that is one aligned vector is one store.
        match COLUMNS {
            4 if self.table.is_aligned_for::<Quad<u32>>() => {
                self.table.cast().store(row, Quad::<u32>(core::array::from_fn(|at| numbers[at])))
            }
            2 if self.table.is_aligned_for::<u64>() => {
                self.table.cast().store(row, u64::from(numbers[0]) | u64::from(numbers[1]) << 32)
            }
            _ => self.table.cast().store(row, numbers),
        }
    }
}

/// The corners of the cell that owns the face at `place`, in the order of [`Relation::FaceVertices`].
#[inline(always)]
fn face_corners(place: u32, has_neighbor: bool) -> [u32; 4] {
    // An owner is the higher of two cells, and so the outer one. The two axes after a face's own make a right-handed frame.
    let (axis, is_high) = (side_of(place) / 2, side_of(place) & 1);
    let faces_up = is_high | u32::from(has_neighbor);
    let (along, across) = (4 >> ((axis + 2 - faces_up) % 3), 4 >> ((axis + 1 + faces_up) % 3));
    let first = is_high * (4 >> axis);
    [first, first + along, first + along + across, first + across]
}

/// The corners of a cell at the ends of its edge at `place`, the lower first.
#[inline(always)]
fn edge_corners(place: u32) -> [u32; 2] {
    let [x, y, z] = offset_of(place);
    let corner = |least: i32| 4 * u32::from(x >= least) + 2 * u32::from(y >= least) + u32::from(z >= least);
    [corner(1), corner(0)]
}

impl<const IS_BY_CELL: bool> BlockKernel for WriteRelation<'_, IS_BY_CELL> {
    type Shared = Workbench;
    const REGISTERS: u32 = 48;

    #[inline(always)]
    fn run(&self, block: Block, shared: Place<'_, Workbench>) {
        let (grid, relation) = (&self.grid, self.relation);
        let rows = fitting_rows(
            block,
            grid,
            relation.rows(&grid.counts()),
            self.table.len() / relation.columns() as usize,
        );
        let staged = |cell: u32, column: u32| field!(shared, columns).at(column).at(cell % THREADS);
        // With each column written out, the places round a cell are constants.
        macro_rules! stage {
            ($method:ident: $($column:literal)*) => {
                #[inline(always)]
                |cell: u32| {
                    let numbers = [$(grid.$method(cell, $column)),*];
                    $(staged(cell, $column).store(numbers[$column]);)*
                }
            };
        }
        let (vertices, read) =
            (stage!(vertex_of: 0 1 2 3 4 5 6 7), |cell, column| staged(cell, column).load());
        macro_rules! by_part {
            ($kind:ident, $prepare:expr, |$owner:pat_param| $row:expr) => {
                for_each_part(
                    block,
                    field!(shared, parts),
                    grid,
                    (Kind::$kind, rows),
                    $prepare,
                    #[inline(always)]
                    |row, $owner| self.store(row, $row),
                )
            };
        }
        match relation {
            _ if relation.is_by_cell() != IS_BY_CELL => {}
            Relation::CellCoords => self.by_cell::<3>(
                block,
                rows,
                |_| (),
                |cell, axis| field!(grid.cells.at(cell), coord).at(axis).load() as u32,
            ),
            Relation::CellEnvironments => {
                self.by_cell::<1>(block, rows, |_| (), |cell, _| grid.environment(cell))
            }
            Relation::CellVertices => self.by_cell::<8>(block, rows, vertices, read),
            Relation::CellEdges => {
                self.by_cell::<12>(block, rows, stage!(edge_of: 0 1 2 3 4 5 6 7 8 9 10 11), read)
            }
            Relation::CellFaces => self.by_cell::<6>(block, rows, stage!(face_of: 0 1 2 3 4 5), read),
            Relation::EdgeVertices => by_part!(Edge, vertices, |(cell, place)| {
                let [low, high] = edge_corners(place);
                [read(cell, low), read(cell, high)]
            }),
            Relation::FaceCells => by_part!(Face, |_| (), |owner| {
                let face = grid.face_at(owner);
                [face.inner, face.outer.unwrap_or(u32::MAX)]
            }),
            Relation::FaceVertices => by_part!(Face, vertices, |(cell, place)| {
                let [a, b, c, d] =
                    face_corners(place, field!(grid.numbers.at(cell), around).load() >> place & 1 != 0);
                [read(cell, a), read(cell, b), read(cell, c), read(cell, d)]
            }),
            Relation::FaceSides => by_part!(Face, |_| (), |owner| [grid.face_at(owner).side]),
            Relation::BoundaryFaces => {
                by_part!(Boundary, |_| (), |owner| [grid.number(Kind::Face, owner.0, owner.1)])
            }
        }
    }
}
