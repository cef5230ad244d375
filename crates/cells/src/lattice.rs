//! The first stage of a refresh: which leaves of cells and of vertices touch.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use broadleaf_volume::{BatchView, Coord, Flags, VolumeView};
use bytemuck::{Pod, Zeroable};

use crate::tables::offset;

/// The neighbours of a leaf of vertices, by corner.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Links {
    /// The leaves of cells at and below it. Links are never cleared, so a reader checks the leaf's origin.
    pub cells: [u32; 8],
    /// The leaves of vertices at and above it. A cell's corner only ever leads to one that exists.
    pub vertices: [u32; 8],
}

/// The cells, and their dual.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct Lattice<'a> {
    pub cells: BatchView<'a>,
    pub dual: VolumeView<'a>,
    pub links: SliceMut<'a, Links>,
}

impl Lattice<'_> {
    /// Whether the dual kept its previous contents, and so the tables must keep theirs.
    #[inline(always)]
    pub fn stands_still(&self) -> bool {
        self.dual.flags().intersects(Flags::OVERFLOW | Flags::STALE)
    }

    /// The leaves of vertices to work on: none if corners beyond `i32` were dropped, for they leave no mesh.
    #[inline(always)]
    pub fn leaves(&self) -> u32 {
        if self.dual.flags() == Flags::NONE { self.dual.counts().leaves } else { 0 }
    }

    #[inline(always)]
    pub fn origin(&self, leaf: u32) -> Coord {
        self.dual.leaf_origin(leaf).unwrap_or_default()
    }

    /// The leaf of vertices that starts at `origin`, or some other if there is none.
    #[inline(always)]
    fn find(&self, leaves: u32, origin: Coord) -> u32 {
        let (wanted, mut found, mut remaining) = (order(origin), 0, leaves);
        while remaining > 1 {
            let half = remaining / 2;
            let seen = order(self.origin(found + half));
            if seen.0 < wanted.0 || seen.0 == wanted.0 && seen.1 <= wanted.1 {
                found += half;
            }
            remaining -= half;
        }
        found
    }
}

/// Rises with the number of a leaf in a grid that we built.
#[inline(always)]
fn order([x, y, z]: Coord) -> (u64, u32) {
    let upper = |c: i32| u64::from((c ^ i32::MIN) as u32 >> 12);
    let slot = |shift: u32, bits: u32| {
        let part = |c: i32| c as u32 >> shift & ((1 << bits) - 1);
        (part(x) << bits | part(y)) << bits | part(z)
    };
    (upper(x) << 40 | upper(y) << 20 | upper(z), slot(7, 5) << 12 | slot(3, 4))
}

/// `coord` moved `distance` along each axis of `corner`.
#[inline(always)]
pub(crate) fn moved([x, y, z]: Coord, corner: u32, distance: i32) -> Coord {
    let [i, j, k] = offset(corner);
    [x.wrapping_add(i * distance), y.wrapping_add(j * distance), z.wrapping_add(k * distance)]
}

#[inline(always)]
pub(crate) fn same(a: Coord, b: Coord) -> bool {
    (a[0] == b[0]) & (a[1] == b[1]) & (a[2] == b[2])
}

/// It only ever searches the dual, because the leaves of a loaded volume may be in any order.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LinkLeaves<'a> {
    pub lattice: Lattice<'a>,
}

impl BlockKernel for LinkLeaves<'_> {
    type Shared = ();
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (lattice, cells, leaves) = (&self.lattice, self.lattice.cells.member(0), self.lattice.leaves());
        if leaves == 0 {
            return;
        }
        block.share(
            8 * (leaves + cells.counts().leaves),
            #[inline(always)]
            |item| {
                let (leaf, corner) = (item / 8, item % 8);
                let is_dual = leaf < leaves;
                let origin = if is_dual {
                    lattice.origin(leaf)
                } else {
                    cells.leaf_origin(leaf - leaves).unwrap_or_default()
                };
                let above = moved(origin, corner, 8);
                let found = lattice.find(leaves, above);
                if is_dual {
                    field!(lattice.links.at(leaf), vertices).at(corner).store(found);
                } else if same(lattice.origin(found), above) {
                    field!(lattice.links.at(found), cells).at(corner).store(leaf - leaves);
                }
            },
        );
    }
}
