//! The finished octrees.

use broadleaf_device::{KernelArg, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::adaptive::cube::{Cube, Roots};

/// What a cube is. Stored, it is a cell's index, a branch's with the top bit set, or all ones.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    Cell(u32),
    Branch(u32),
    Hole,
}

const IS_BRANCH: u32 = 1 << 31;

impl Link {
    #[inline(always)]
    pub fn stored(self) -> u32 {
        match self {
            Self::Cell(cell) => cell,
            Self::Branch(branch) => IS_BRANCH | branch,
            Self::Hole => u32::MAX,
        }
    }

    #[inline(always)]
    fn of(stored: u32) -> Self {
        match stored {
            u32::MAX => Self::Hole,
            IS_BRANCH.. => Self::Branch(stored - IS_BRANCH),
            _ => Self::Cell(stored),
        }
    }
}

/// How many levels below a split cube the finest cell on one of its sides is, or 0 if no cell is there.
#[inline(always)]
pub(crate) fn reach_of(reach: u32, side: u32) -> u32 {
    reach >> (4 * side) & 15
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Branch {
    pub links: [u32; 8],
    pub reach: u32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Forest<'a> {
    pub roots: Roots<'a>,
    /// Each root's link.
    pub root_links: SliceMut<'a, u32>,
    pub branches: SliceMut<'a, Branch>,
    /// Each cell's root, and its [packed](Cube::packed) cube.
    pub cells: SliceMut<'a, [u32; 2]>,
}

impl Forest<'_> {
    #[inline(always)]
    pub fn cube_of(&self, cell: u32) -> Cube {
        let [root, packed] = self.cells.load(cell);
        Cube::unpack(root, packed)
    }

    /// What a cube is, or the cell or hole that it is in; and the level of that.
    #[inline(always)]
    pub fn descend(&self, cube: Cube) -> (Link, u32) {
        let (mut stored, mut level) = (self.root_links.load(cube.root), self.roots.level);
        while level > cube.level
            && let Link::Branch(branch) = Link::of(stored)
        {
            level -= 1;
            stored = field!(self.branches.at(branch), links).at(Cube { level, ..cube }.octant()).load();
        }
        (Link::of(stored), level)
    }

    /// The cell that is or holds a cube.
    #[inline(always)]
    pub fn cell_over(&self, cube: Cube) -> Option<u32> {
        if let (Link::Cell(cell), _) = self.descend(cube) { Some(cell) } else { None }
    }
}
