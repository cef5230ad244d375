//! What a cell grid stores.
//!
//! Vertex `ijk` is the lowest corner of cell `ijk`, and of at most three edges and three faces, which are
//! numbered by that vertex and then by axis. So the room for vertices bounds everything else.

use broadleaf_device::{KernelArg, SliceMut};
use broadleaf_volume::{Coord, Flags};
use bytemuck::{Pod, Zeroable};

/// No cell. It is -1 in the arrays that users get.
pub(crate) const NONE: u32 = u32::MAX;

/// How many of each a cell grid has, or has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct CellCounts {
    /// The volume's voxels.
    pub cells: u32,
    /// Their corners.
    pub vertices: u32,
    /// Their edges.
    pub edges: u32,
    /// Their faces, those on the boundary included.
    pub faces: u32,
    /// The faces that have one cell.
    pub boundary_faces: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Vertex {
    /// The cell whose lowest corner it is, or `NONE`.
    pub cell: u32,
    pub first_edge: u32,
    pub first_face: u32,
    /// Bit `axis` for each of its edges, and bit `3 + axis` for each of its faces.
    pub axes: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Corners(pub [u32; 8]);

/// The part that stays where it is when the grid moves, so that a stale graph can still report.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub flags: Flags,
    pub sticky: Flags,
    pub volume_sticky: Flags,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Tables<'a> {
    pub counts: SliceMut<'a, CellCounts>,
    pub vertices: SliceMut<'a, Vertex>,
    pub coords: SliceMut<'a, Coord>,
    pub corners: SliceMut<'a, Corners>,
    /// Four times the lowest vertex, plus the axis.
    pub edges: SliceMut<'a, u32>,
    /// Eight times the inner cell plus which of its sides it is, and the outer cell.
    pub faces: SliceMut<'a, [u32; 2]>,
    pub boundary: SliceMut<'a, u32>,
}

/// The step along an axis, as a corner's number: `4 x + 2 y + z`.
#[inline(always)]
pub(crate) fn step(axis: u32) -> u32 {
    4 >> axis
}

/// The offset of a corner.
#[inline(always)]
pub(crate) fn offset(corner: u32) -> Coord {
    [(corner >> 2 & 1) as i32, (corner >> 1 & 1) as i32, (corner & 1) as i32]
}

/// One of the four corners at the low end of an axis, in rising order.
#[inline(always)]
pub(crate) fn low_corner(axis: u32, which: u32) -> u32 {
    let low = which & (step(axis) - 1);
    (which - low) << 1 | low
}

#[inline(always)]
pub(crate) fn set_below(bits: u64, bit: u32) -> u32 {
    (bits & ((1 << bit) - 1)).count_ones()
}
