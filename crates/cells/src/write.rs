//! The last stage of a refresh: each vertex writes the cell, edges and faces whose lowest corner it is.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, field};

use crate::count::{CHUNK, Plane};
use crate::lattice::Lattice;
use crate::tables::{Corners, NONE, Tables, Vertex, offset, set_below, step};

/// Its work items are the leaves of vertices.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct WriteTables<'a> {
    pub lattice: Lattice<'a>,
    pub planes: Slice<'a, Plane>,
    pub chunks: Slice<'a, [u32; 3]>,
    pub tables: Tables<'a>,
}

/// From a slot of a leaf, `sign` times a corner's offset away: the link to follow, and the plane and bit there.
#[inline(always)]
fn neighbour(slot: u32, corner: u32, sign: i32) -> (u32, u32, u32) {
    let [i, j, k] = offset(corner);
    let along = |at: u32, by: i32| at.wrapping_add_signed(sign * by);
    let (x, y, z) = (along(slot / 64, i), along(slot / 8 % 8, j), along(slot % 8, k));
    ((x & 8) >> 1 | (y & 8) >> 2 | (z & 8) >> 3, x % 8, y % 8 * 8 + z % 8)
}

impl WriteTables<'_> {
    /// The cell that has a vertex as its `corner`, if it `exists`.
    #[inline(always)]
    fn cell(&self, leaf: u32, slot: u32, corner: u32, exists: bool) -> u32 {
        if !exists {
            return NONE;
        }
        let (link, x, bit) = neighbour(slot, corner, -1);
        let leaf = field!(self.lattice.links.at(leaf), cells).at(link).load();
        let (bits, first) = self.lattice.cells.member(0).leaf_plane(leaf, x);
        first + set_below(bits, bit)
    }

    #[inline(always)]
    fn corner(&self, leaf: u32, slot: u32, corner: u32) -> u32 {
        let (link, x, bit) = neighbour(slot, corner, 1);
        let leaf = field!(self.lattice.links.at(leaf), vertices).at(link).load();
        let (bits, first) = self.lattice.dual.leaf_plane(leaf, x);
        first + set_below(bits, bit)
    }

    #[inline(always)]
    fn write(&self, leaf: u32, slot: u32, vertex: u32) {
        let (tables, at, bit) = (&self.tables, 8 * leaf + slot / 64, slot % 64);
        let (plane, chunk) = (self.planes.load(at), self.chunks.load(at / CHUNK));
        let (before, has) = (plane.count((1 << bit) - 1), |bits: u64| (bits >> bit & 1) as u32);
        let by_axis = |[x, y, z]: [u64; 3]| has(x) | has(y) << 1 | has(z) << 2;
        let first_edge = chunk[0] + (plane.edges_and_faces & 0xffff) + before[0];
        let first_face = chunk[1] + (plane.edges_and_faces >> 16) + before[1];
        let cell = self.cell(leaf, slot, 0, has(plane.cells) != 0);
        let (edges, lower) = (by_axis(plane.edges), by_axis(plane.lower));
        let faces = if cell == NONE { lower } else { 7 };

        let [x, y, z] = self.lattice.origin(leaf);
        tables.coords.store(vertex, [x | (slot / 64) as i32, y | (bit / 8) as i32, z | (bit % 8) as i32]);
        tables.vertices.store(vertex, Vertex { cell, first_edge, first_face, axes: edges | faces << 3 });
        if cell != NONE {
            macro_rules! corners {
                ($($corner:literal)*) => { Corners([vertex, $(self.corner(leaf, slot, $corner)),*]) };
            }
            tables.corners.store(cell, corners!(1 2 3 4 5 6 7));
        }

        let (mut edge, mut face, mut boundary) =
            (first_edge, first_face, chunk[2] + plane.boundary + before[2]);
        for axis in 0..3 {
            if edges >> axis & 1 != 0 {
                tables.edges.store(edge, 4 * vertex + axis);
                edge += 1;
            }
            if faces >> axis & 1 == 0 {
                continue;
            }
            let below = self.cell(leaf, slot, step(axis), lower >> axis & 1 != 0);
            let (inner, outer) =
                if below == NONE { (8 * cell + 2 * axis, NONE) } else { (8 * below + 2 * axis + 1, cell) };
            tables.faces.store(face, [inner, outer]);
            if outer == NONE {
                tables.boundary.store(boundary, face);
                boundary += 1;
            }
            face += 1;
        }
    }
}

impl BlockKernel for WriteTables<'_> {
    type Shared = ();
    const GRAIN: u32 = 8;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        for leaf in block.items(self.lattice.leaves()) {
            block.for_each(
                512,
                #[inline(always)]
                |slot| {
                    let (bits, first) = self.lattice.dual.leaf_plane(leaf, slot / 64);
                    if bits >> (slot % 64) & 1 != 0 {
                        self.write(leaf, slot, first + set_below(bits, slot % 64));
                    }
                },
            );
        }
    }
}
