//! The faces. The coarser of two cells makes those between them, or the lower if they are of one size.

use broadleaf_algorithms::Sums;
use broadleaf_device::math::{by_axis, last_where};
use broadleaf_device::{Kernel, KernelArg, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::adaptive::cube::{Cube, PACKED_BITS, direction};
use crate::adaptive::forest::{Forest, Link, reach_of};

pub(crate) const NO_CELL: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct FaceRecord {
    pub inner: u32,
    pub outer: u32,
    /// The [packed](Cube::packed) cube in the inner cell of which it is a side, and above that which side.
    pub place: u32,
}

/// The number of faces on a side. Its `division` is 0 if it makes none, and else one more than the times that it is halved.
#[inline(always)]
fn face_count(division: u32) -> u32 {
    1 << (2 * division) >> 2
}

/// An index is a cell.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct DivideSides<'a> {
    pub forest: Forest<'a>,
    /// By cell, four bits a side.
    pub divisions: SliceMut<'a, u32>,
    pub counts: Sums<'a>,
}

impl Kernel for DivideSides<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, cell: u32) {
        let (forest, cube) = (&self.forest, self.forest.cube_of(cell));
        let (mut divisions, mut count) = (0, 0);
        for side in 0..6 {
            let division = match forest.roots.beside(cube, direction(side)) {
                None => 1,
                Some(across) => match forest.descend(across) {
                    (Link::Hole, _) => 1,
                    (Link::Cell(_), level) => u32::from(level == cube.level) & side,
                    (Link::Branch(branch), _) => {
                        1 + reach_of(field!(forest.branches.at(branch), reach).load(), side ^ 1)
                    }
                },
            };
            divisions |= division << (4 * side);
            count += face_count(division);
        }
        self.divisions.store(cell, divisions);
        self.counts.counts.store(cell, count);
    }
}

/// An index is a face, since one side can have 16,384.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteFaces<'a> {
    pub sides: DivideSides<'a>,
    pub faces: SliceMut<'a, FaceRecord>,
    pub is_boundary: Sums<'a>,
}

impl Kernel for WriteFaces<'_> {
    const GRAIN: u32 = 2048;

    #[inline(always)]
    fn run(&self, face: u32) {
        let DivideSides { forest, divisions, counts } = &self.sides;
        let cell = last_where(divisions.len() as u32, |cell| counts.before.load(cell) <= face);
        let (mut divisions, mut side, mut rank) = (divisions.load(cell), 0, face - counts.before.load(cell));
        while side < 5 && rank >= face_count(divisions & 15) {
            (rank, side, divisions) = (rank - face_count(divisions & 15), side + 1, divisions >> 4);
        }
        let patch = patch_of(forest.cube_of(cell), side, (divisions & 15) - 1, rank);
        let across = forest.roots.beside(patch, direction(side));
        let other = across.and_then(
            #[inline(always)]
            |cube| forest.cell_over(cube),
        );
        let (inner, outer, cube, side) = match (other, across) {
            (Some(lower), Some(across)) if side & 1 == 0 => (lower, cell, across, side + 1),
            _ => (cell, other.unwrap_or(NO_CELL), patch, side),
        };
        self.faces.store(face, FaceRecord { inner, outer, place: cube.packed() | side << PACKED_BITS });
        self.is_boundary.counts.store(face, other.is_none().into());
    }
}

/// Of the cubes that line a side and are `depth` levels finer, the one of this rank.
#[inline(always)]
fn patch_of(cube: Cube, side: u32, depth: u32, rank: u32) -> Cube {
    let (level, last) = (cube.level - depth, (1 << depth) - 1);
    let steps = by_axis(|axis| match (axis as u32 + 3 - side / 2) % 3 {
        0 => (side & 1) * last,
        1 => rank >> depth,
        _ => rank & last,
    });
    Cube { level, corner: by_axis(|axis| cube.corner[axis] | (steps[axis] << level) as i32), ..cube }
}

/// An index is a face.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct ListBoundary<'a> {
    pub faces: SliceMut<'a, FaceRecord>,
    pub is_boundary: Sums<'a>,
    pub boundary: SliceMut<'a, u32>,
}

impl Kernel for ListBoundary<'_> {
    #[inline(always)]
    fn run(&self, face: u32) {
        if field!(self.faces.at(face), outer).load() == NO_CELL {
            self.boundary.store(self.is_boundary.before.load(face), face);
        }
    }
}
