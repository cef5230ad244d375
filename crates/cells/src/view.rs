//! Querying a cell grid from a kernel.

use broadleaf_device::math::Real;
use broadleaf_device::{KernelArg, SliceMut, field};
use broadleaf_volume::{Coord, Flags, Precision, Transform, VolumeView};

use crate::lattice::moved;
use crate::tables::{CellCounts, NONE, State, Tables, low_corner, offset, set_below, step};

/// A [`CellGrid`](crate::CellGrid) as a kernel sees it. It follows the refreshes before it in a graph.
///
/// Indices must be below the live [`counts`](Self::counts). One beyond the capacity panics on the CPU and
/// traps on the GPU.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct CellView<'a> {
    pub(crate) dual: VolumeView<'a>,
    pub(crate) tables: Tables<'a>,
    pub(crate) state: SliceMut<'a, State>,
    pub(crate) transform: Transform,
}

/// The cells of a face.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Face {
    /// The cell with the lower coordinate, or on the boundary the only one.
    pub inner: u32,
    /// The other cell, or `None` on the boundary.
    pub outer: Option<u32>,
    /// Which face of the inner cell it is: `2 axis` at the low end of the axis, and one more at the high end.
    pub side: u32,
}

impl CellView<'_> {
    /// The volume's map between index space and world space. Cell centres sit on integers.
    #[inline(always)]
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// The live counts.
    #[inline(always)]
    pub fn counts(&self) -> CellCounts {
        self.tables.counts.load(0u32)
    }

    /// What went wrong in the last refresh or in the volume's rebuild before it, so that a later stage can
    /// stand still. In a stale graph it gives [`Flags::STALE`] and raises that sticky flag.
    #[inline(always)]
    pub fn flags(&self) -> Flags {
        (self.dual.flags() & Flags::STALE) | field!(self.state.at(0u32), flags).load()
    }

    /// The vertex at the lowest corner of voxel `coord`, if any cell has that corner.
    #[inline(always)]
    pub fn vertex_at(&self, coord: Coord) -> Option<u32> {
        let vertex = self.dual.index_of(coord)?;
        (vertex < field!(self.tables.counts.at(0u32), vertices).load()).then_some(vertex)
    }

    /// The cell of a voxel.
    #[inline(always)]
    pub fn cell_at(&self, coord: Coord) -> Option<u32> {
        let cell = field!(self.tables.vertices.at(self.vertex_at(coord)?), cell).load();
        (cell != NONE).then_some(cell)
    }

    /// The cell that holds a world position, and the position within it, from 0 to 1 along each axis.
    #[inline(always)]
    pub fn locate<R: Precision>(&self, world: [R; 3]) -> Option<(u32, [R; 3])> {
        let cell = self.cell_at(self.transform.voxel_at(world)?)?;
        let ([x, y, z], half) = (self.transform.world_to_index(world), R::from(0.5));
        let fraction = |index: R| index + half - Real::floor(index + half);
        Some((cell, [fraction(x), fraction(y), fraction(z)]))
    }

    /// The voxel whose lowest corner a vertex is. In index space the vertex is half a voxel below it.
    #[inline(always)]
    pub fn vertex_coord(&self, vertex: u32) -> Coord {
        self.tables.coords.load(vertex)
    }

    /// A cell's voxel.
    #[inline(always)]
    pub fn cell_coord(&self, cell: u32) -> Coord {
        self.vertex_coord(self.corner(cell, 0))
    }

    /// A cell's vertices. That at offset (x, y, z) is at `4 x + 2 y + z`.
    #[inline(always)]
    pub fn cell_vertices(&self, cell: u32) -> [u32; 8] {
        self.tables.corners.load(cell).0
    }

    #[inline(always)]
    pub(crate) fn corner(&self, cell: u32, corner: u32) -> u32 {
        self.tables.corners.cast::<u32>().load(8 * cell as usize + corner as usize)
    }

    /// One of a cell's 12 edges: four along x, then y, then z, each four in the order of their first vertices.
    #[inline(always)]
    pub fn cell_edge(&self, cell: u32, which: u32) -> u32 {
        let axis = which % 12 / 4;
        let start = self.tables.vertices.load(self.corner(cell, low_corner(axis, which % 4)));
        start.first_edge + set_below(start.axes.into(), axis)
    }

    /// One of a cell's 6 faces, numbered as [`Face::side`] is.
    #[inline(always)]
    pub fn cell_face(&self, cell: u32, side: u32) -> u32 {
        let axis = side % 6 / 2;
        let start = self.tables.vertices.load(self.corner(cell, side % 2 * step(axis)));
        start.first_face + set_below((start.axes >> 3).into(), axis)
    }

    /// An edge's vertices, the lower first.
    #[inline(always)]
    pub fn edge_vertices(&self, edge: u32) -> [u32; 2] {
        let packed = self.tables.edges.load(edge);
        let end = moved(self.vertex_coord(packed / 4), step(packed % 4), 1);
        [packed / 4, self.vertex_at(end).unwrap_or(packed / 4)]
    }

    /// A face's cells.
    #[inline(always)]
    pub fn face(&self, face: u32) -> Face {
        let [inner, outer] = self.tables.faces.load(face);
        Face { inner: inner / 8, outer: (outer != NONE).then_some(outer), side: inner % 8 }
    }

    /// One of a face's 4 vertices, in the order that they have in its cells.
    #[inline(always)]
    pub fn face_vertex(&self, face: u32, which: u32) -> u32 {
        let Face { inner, side, .. } = self.face(face);
        self.corner(inner, low_corner(side / 2, which % 4) + side % 2 * step(side / 2))
    }

    /// The face at this place among those of the boundary, which rise.
    #[inline(always)]
    pub fn boundary_face(&self, index: u32) -> u32 {
        self.tables.boundary.load(index)
    }

    /// In index space, the middle of what reaches from a vertex to its `corner`.
    #[inline(always)]
    pub(crate) fn middle(&self, vertex: u32, corner: u32) -> [f64; 3] {
        let (coord, reach) = (self.vertex_coord(vertex), offset(corner));
        let along = |at: i32, reach: i32| f64::from(at) + 0.5 * f64::from(reach - 1);
        [along(coord[0], reach[0]), along(coord[1], reach[1]), along(coord[2], reach[2])]
    }
}
