//! The second stage of a refresh: the masks of edges and faces, 64 at a time, and their running counts.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut, field};
use broadleaf_volume::Flags;
use bytemuck::{Pod, Zeroable};

use crate::lattice::{Lattice, moved, same};
use crate::tables::{CellCounts, State};

/// The planes that a block scans. Each has up to 192 edges, so that a chunk's sums fit 16 bits.
pub(crate) const CHUNK: u32 = 256;

/// The 64 vertices at one x of a leaf, as bit `8 y + z`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Plane {
    /// Those that are the lowest corner of a cell.
    pub cells: u64,
    /// By axis, those for which the vertex before is.
    pub lower: [u64; 3],
    /// By axis, those at which an edge starts.
    pub edges: [u64; 3],
    /// The edges before it in its chunk, and in the upper half the faces.
    pub edges_and_faces: u32,
    /// The boundary faces before it in its chunk.
    pub boundary: u32,
}

impl Plane {
    /// The edges, faces and boundary faces of the vertices in `mask`.
    #[inline(always)]
    pub fn count(&self, mask: u64) -> [u32; 3] {
        let sum = |a: u64, b: u64, c: u64| {
            (a & mask).count_ones() + (b & mask).count_ones() + (c & mask).count_ones()
        };
        let (own, [x, y, z]) = (self.cells, self.lower);
        [
            sum(self.edges[0], self.edges[1], self.edges[2]),
            sum(own | x, own | y, own | z),
            sum(own ^ x, own ^ y, own ^ z),
        ]
    }
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct CountPlanes<'a> {
    pub lattice: Lattice<'a>,
    pub planes: SliceMut<'a, Plane>,
    /// The edges, faces and boundary faces before each chunk.
    pub chunks: SliceMut<'a, [u32; 3]>,
    pub arrivals: SliceMut<'a, u32>,
    pub counts: SliceMut<'a, CellCounts>,
    pub state: SliceMut<'a, State>,
}

impl CountPlanes<'_> {
    /// The cells at `x`, from -1, of a leaf: in place, and moved up along z, along y and along both.
    #[inline(always)]
    fn shifted(&self, leaf: u32, x: i32) -> [u64; 4] {
        const FIRST_Z: u64 = 0x0101_0101_0101_0101;
        let (cells, origin) = (self.lattice.cells.member(0), self.lattice.origin(leaf));
        let (links, back) = (field!(self.lattice.links.at(leaf), cells), if x < 0 { 4 } else { 0 });
        macro_rules! word {
            ($corner:expr) => {{
                let link = links.at(back + $corner).load();
                match cells.leaf_origin(link) {
                    Some(found) if same(found, moved(origin, back + $corner, -8)) => {
                        cells.leaf_plane(link, x as u32 % 8).0
                    }
                    _ => 0,
                }
            }};
        }
        let up_z = |own: u64, below: u64| own << 1 & !FIRST_Z | below >> 7 & FIRST_Z;
        let up_y = |own: u64, below: u64| own << 8 | below >> 56;
        let (own, z, y, yz) = (word!(0u32), word!(1u32), word!(2u32), word!(3u32));
        [own, up_z(own, z), up_y(own, y), up_y(up_z(own, z), up_z(y, yz))]
    }

    #[inline(always)]
    fn masks(&self, plane: u32) -> Plane {
        let (leaf, x) = (plane / 8, (plane % 8) as i32);
        let ([own, z, y, yz], [x, xz, xy, _]) = (self.shifted(leaf, x), self.shifted(leaf, x - 1));
        let edges = [own | y | z | yz, own | x | z | xz, own | x | y | xy];
        Plane { cells: own, lower: [x, y, z], edges, edges_and_faces: 0, boundary: 0 }
    }

    #[inline(always)]
    fn total(&self, block: Block, chunks: u32, kind: u32) -> u32 {
        let sum = |chunk: u32| self.chunks.at(chunk).at(kind);
        block.scan(chunks, |chunk| sum(chunk).load(), |chunk, before| sum(chunk).store(before))
    }

    #[inline(always)]
    fn report(&self, [edges, faces, boundary_faces]: [u32; 3]) {
        let Lattice { cells, dual, .. } = &self.lattice;
        let (cells, old) = (cells.member(0), self.state.load(0u32));
        let (of_volume, of_dual) = (cells.flags(), dual.flags());
        let flags = of_volume | of_dual;
        self.state.store(
            0u32,
            State {
                // A stale graph changed nothing that the grid now shows.
                flags: if of_dual.intersects(Flags::STALE) { old.flags } else { flags },
                sticky: old.sticky | flags,
                volume_sticky: old.volume_sticky | of_volume,
            },
        );
        if !self.lattice.stands_still() {
            let (cells, vertices) = if self.lattice.leaves() == 0 {
                (0, 0)
            } else {
                (cells.counts().voxels, dual.counts().voxels)
            };
            self.counts.store(0u32, CellCounts { cells, vertices, edges, faces, boundary_faces });
        }
    }
}

impl BlockKernel for CountPlanes<'_> {
    type Shared = [[u32; 2]; CHUNK as usize];
    const GRAIN: u32 = 2;

    #[inline(always)]
    fn run(&self, block: Block, own: Place<'_, Self::Shared>) {
        let planes = 8 * self.lattice.leaves();
        let chunks = planes.div_ceil(CHUNK);
        for chunk in block.items(chunks) {
            let first = chunk * CHUNK;
            let len = CHUNK.min(planes - first);
            block.for_each(
                len,
                #[inline(always)]
                |at| {
                    let plane = self.masks(first + at);
                    let [edges, faces, boundary] = plane.count(u64::MAX);
                    self.planes.store(first + at, plane);
                    own.at(at).store([edges | faces << 16, boundary]);
                },
            );
            let both = block.scan(
                len,
                |at| own.at(at).at(0u32).load(),
                |at, before| field!(self.planes.at(first + at), edges_and_faces).store(before),
            );
            let boundary = block.scan(
                len,
                |at| own.at(at).at(1u32).load(),
                |at, before| field!(self.planes.at(first + at), boundary).store(before),
            );
            block.once(|| self.chunks.store(chunk, [both & 0xffff, both >> 16, boundary]));
        }
        if block.finishes_last(chunks, self.arrivals.at(0u32)) {
            let totals =
                [self.total(block, chunks, 0), self.total(block, chunks, 1), self.total(block, chunks, 2)];
            block.once(
                #[inline(always)]
                || self.report(totals),
            );
        }
    }
}
