//! Querying a cell grid from a kernel.

use broadleaf_device::math::{Real, by_axis, last_where};
use broadleaf_device::{KernelArg, SliceMut, field};
use broadleaf_volume::{Coord, Flags, Precision, VolumeView, voxel_order};
use bytemuck::{Pod, Zeroable};

use crate::around::*;
use crate::environments::Placement;

/// The cells whose parts are counted together. Those counts fit 16 bits.
pub(crate) const CHUNK: u32 = 512;
pub(crate) const NO_LEAF: u32 = u32::MAX;

/// The live numbers of cells and of their parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct CellCounts {
    pub cells: u32,
    pub vertices: u32,
    pub edges: u32,
    pub faces: u32,
    /// The faces that have one cell.
    pub boundary_faces: u32,
}

/// A face, by the cells on its sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Face {
    /// Its only cell, or the one with the lower coordinate.
    pub inner: u32,
    /// The other cell, which a boundary face lacks.
    pub outer: Option<u32>,
    /// Which side of the inner cell it is, as in [`CellView::face_of`]. Its normal points out of that side.
    pub side: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Cell {
    /// Within its environment. Offsets are whole leaves, so the low bits are its place in its leaf.
    pub coord: Coord,
    pub leaf: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Numbers {
    /// Which cells there are round it.
    pub around: u32,
    pub environment: u32,
    /// By kind, the parts that earlier cells of its chunk own, 16 bits each.
    pub before: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Plane {
    pub bits: u64,
    pub first: u32,
    pub unused: u32,
}

/// The grid keeps its own masks, so that it stays whole while its volume is ahead of it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Leaf {
    pub planes: [Plane; 8],
    pub neighbors: [u32; 27],
    pub environment: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    pub counts: CellCounts,
    pub arrivals: u32,
    /// The volume's version when its cells were numbered.
    pub version: u32,
}

/// What is numbered besides cells.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Vertex,
    Edge,
    Face,
    Boundary,
}

impl Kind {
    /// The places in a cell at which that cell numbers a part of this kind.
    #[inline(always)]
    pub fn numbered(self, around: u32) -> u32 {
        match self {
            Self::Vertex => VERTICES & owned(around),
            Self::Edge => EDGES & owned(around),
            Self::Face => FACES & owned(around),
            Self::Boundary => FACES & !around,
        }
    }
}

/// A [`CellGrid`](crate::CellGrid) as a kernel sees it. Cells have their voxels' indices.
///
/// An index must be below its live count. One that is not gives a wrong answer or, beyond the capacity,
/// panics on the CPU and traps on a GPU.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CellView<'a> {
    pub(crate) volume: VolumeView<'a>,
    pub(crate) header: SliceMut<'a, Header>,
    pub(crate) cells: SliceMut<'a, Cell>,
    pub(crate) numbers: SliceMut<'a, Numbers>,
    pub(crate) leaves: SliceMut<'a, Leaf>,
    /// By chunk and kind, the parts that earlier chunks own.
    pub(crate) chunks: SliceMut<'a, [u32; 4]>,
    /// Empty in a grid without environments.
    pub(crate) placements: SliceMut<'a, Placement>,
}

impl<'a> CellView<'a> {
    /// The volume, in which each environment is moved by its offset.
    #[inline(always)]
    pub fn volume(&self) -> &VolumeView<'a> {
        &self.volume
    }

    /// What went wrong in the last rebuild. See [`VolumeView::flags`].
    #[inline(always)]
    pub fn flags(&self) -> Flags {
        self.volume.flags()
    }

    /// The live counts.
    #[inline(always)]
    pub fn counts(&self) -> CellCounts {
        field!(self.header.at(0u32), counts).load()
    }

    /// A cell's voxel coordinates, within its environment.
    #[inline(always)]
    pub fn coord(&self, cell: u32) -> Coord {
        self.cells.load(cell).coord
    }

    /// A cell's environment: 0 in a grid without them.
    #[inline(always)]
    pub fn environment(&self, cell: u32) -> u32 {
        field!(self.numbers.at(cell), environment).load()
    }

    /// The world position of local coordinates, which run from 0 to 1 across the cell.
    #[inline(always)]
    pub fn position<R: Precision>(&self, cell: u32, local: [R; 3]) -> [R; 3] {
        let coord = self.coord(cell);
        let index = by_axis(|axis| R::from_i32(coord[axis]) + (local[axis] - R::from(0.5)));
        self.volume.transform().index_to_world(index)
    }

    /// The cell of an environment at these voxel coordinates.
    #[inline(always)]
    pub fn cell_at(&self, environment: u32, coord: Coord) -> Option<u32> {
        let offset = match self.placements.len() as u32 {
            0 => [0; 3],
            count if environment < count => self.placements.load(environment).offset,
            _ => return None,
        };
        let voxel = by_axis(|axis| coord[axis].wrapping_add(offset[axis]));
        let is_current = field!(self.header.at(0u32), version).load() == self.volume.status().version();
        let cell = if is_current { self.volume.index_of(voxel) } else { self.search(voxel) }?;
        // Far enough outside its own environment, a point is in the place of another.
        (cell < self.counts().cells
            && (self.placements.is_empty() && environment == 0 || self.environment(cell) == environment))
            .then_some(cell)
    }

    /// The cell at a voxel of the volume as it was at the last refresh, by the order of the cells alone.
    #[inline(always)]
    fn search(&self, voxel: Coord) -> Option<u32> {
        let (count, wanted) = (self.counts().cells, voxel_order(voxel));
        let cell = last_where(
            count,
            #[inline(always)]
            |cell| self.order_of(cell) <= wanted,
        );
        (count > 0 && self.order_of(cell) == wanted).then_some(cell)
    }

    #[inline(always)]
    fn order_of(&self, cell: u32) -> u128 {
        let offset = match self.placements.is_empty() {
            true => [0; 3],
            false => self.placements.load(self.environment(cell)).offset,
        };
        let coord = self.coord(cell);
        voxel_order(by_axis(|axis| coord[axis].wrapping_add(offset[axis])))
    }

    /// The cell of an environment that holds a world position, and the local coordinates there.
    #[inline(always)]
    pub fn locate<R: Precision>(&self, environment: u32, world: [R; 3]) -> Option<(u32, [R; 3])> {
        Some((self.cell_at(environment, self.volume.transform().voxel_at(world)?)?, self.local(world)))
    }

    /// The local coordinates of a world position in the cell that would hold it.
    #[inline(always)]
    pub fn local<R: Precision>(&self, world: [R; 3]) -> [R; 3] {
        let index = self.volume.transform().world_to_index(world);
        by_axis(|axis| {
            let shifted = index[axis] + R::from(0.5);
            shifted - Real::floor(shifted)
        })
    }

    /// The cell at an offset of -1, 0 or 1 along each axis. Other offsets give `None`.
    #[inline(always)]
    pub fn neighbor(&self, cell: u32, offset: [i32; 3]) -> Option<u32> {
        let is_near = |axis: usize| (-1..=1).contains(&offset[axis]);
        let around = field!(self.numbers.at(cell), around).load();
        (is_near(0) && is_near(1) && is_near(2) && around >> place_of(offset) & 1 != 0).then(
            #[inline(always)]
            || self.present_neighbor(cell, offset),
        )
    }

    /// The vertex at corner `4 x + 2 y + z` of a cell, where x, y and z are its local coordinates.
    #[inline(always)]
    pub fn vertex_of(&self, cell: u32, corner: u32) -> u32 {
        self.number(Kind::Vertex, cell, vertex_place(corner))
    }

    /// Edge `4 axis + 2 u + v` of a cell: it runs along the axis, at local coordinates u and v on the other two.
    #[inline(always)]
    pub fn edge_of(&self, cell: u32, edge: u32) -> u32 {
        self.number(Kind::Edge, cell, edge_place(edge))
    }

    /// The face on side `2 axis + u` of a cell, at local coordinate u on that axis.
    #[inline(always)]
    pub fn face_of(&self, cell: u32, side: u32) -> u32 {
        self.number(Kind::Face, cell, face_place(side))
    }

    /// One of a vertex's cells, and the vertex's corner of it. It takes a binary search, as the next three do.
    #[inline(always)]
    pub fn vertex(&self, vertex: u32) -> (u32, u32) {
        let (cell, place) = self.owner(Kind::Vertex, vertex);
        (cell, place / 18 * 4 + place % 9 / 6 * 2 + place % 3 / 2)
    }

    /// The vertices of an edge, the one with the lower coordinate first.
    #[inline(always)]
    pub fn edge(&self, edge: u32) -> [u32; 2] {
        let (cell, place) = self.owner(Kind::Edge, edge);
        let [x, y, _] = offset_of(place);
        let step = stride(if x == 0 { 0 } else { 2 - u32::from(y == 0) });
        [self.number(Kind::Vertex, cell, place - step), self.number(Kind::Vertex, cell, place + step)]
    }

    /// The cells of a face.
    #[inline(always)]
    pub fn face(&self, face: u32) -> Face {
        self.face_at(self.owner(Kind::Face, face))
    }

    #[inline(always)]
    pub(crate) fn face_at(&self, (cell, place): (u32, u32)) -> Face {
        match self.neighbor(cell, offset_of(place)) {
            // An owner is the higher of two cells.
            Some(lower) => Face { inner: lower, outer: Some(cell), side: side_of(place) + 1 },
            None => Face { inner: cell, outer: None, side: side_of(place) },
        }
    }

    /// The face that is this far down the list of boundary faces, which is in rising order.
    #[inline(always)]
    pub fn boundary_face(&self, rank: u32) -> u32 {
        let (cell, place) = self.owner(Kind::Boundary, rank);
        self.number(Kind::Face, cell, place)
    }

    #[inline(always)]
    fn present_neighbor(&self, cell: u32, offset: [i32; 3]) -> u32 {
        let Cell { coord, leaf } = self.cells.load(cell);
        let moved = by_axis(|axis| (coord[axis] & 7) + offset[axis]);
        let leaf =
            field!(self.leaves.at(leaf), neighbors).at(place_of(by_axis(|axis| moved[axis] >> 3))).load();
        let [x, y, z] = by_axis(|axis| moved[axis] as u32 & 7);
        let Plane { bits, first, .. } = field!(self.leaves.at(leaf), planes).at(x).load();
        first + (bits & ((1 << (8 * y + z)) - 1)).count_ones()
    }

    /// The number of the first part of this kind that a cell numbers.
    #[inline(always)]
    pub(crate) fn first(&self, kind: Kind, cell: u32, numbers: &Numbers) -> u32 {
        let pair = if (kind as u32) < 2 { numbers.before[0] } else { numbers.before[1] };
        self.chunks.at(cell / CHUNK).at(kind as u32).load() + (pair >> (kind as u32 % 2 * 16) & 0xffff)
    }

    #[inline(always)]
    pub(crate) fn number(&self, kind: Kind, mut cell: u32, mut place: u32) -> u32 {
        let mut numbers = self.numbers.load(cell);
        let owner = (numbers.around & sharers(place) | 1 << CENTRE).ilog2();
        if owner != CENTRE {
            cell = self.present_neighbor(cell, offset_of(owner));
            (numbers, place) = (self.numbers.load(cell), place - 2 * (owner - CENTRE));
        }
        self.first(kind, cell, &numbers) + (kind.numbered(numbers.around) & ((1 << place) - 1)).count_ones()
    }

    /// The cell that numbers a part, and the part's place there.
    #[inline(always)]
    pub(crate) fn owner(&self, kind: Kind, part: u32) -> (u32, u32) {
        let cell = last_where(
            self.counts().cells,
            #[inline(always)]
            |cell| self.first(kind, cell, &self.numbers.load(cell)) <= part,
        );
        let numbers = self.numbers.load(cell);
        (cell, select(kind.numbered(numbers.around), part - self.first(kind, cell, &numbers)).min(26))
    }
}
