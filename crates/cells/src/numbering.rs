//! From leaf masks to numbered parts, in two launches. Each cell numbers the parts that it owns.

use broadleaf_algorithms::scan_chunks;
use broadleaf_device::math::{by_axis, last_where};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use broadleaf_volume::{Coord, Flags};

use crate::around::*;
use crate::environments::Packing;
use crate::view::*;

/// The threads that share a leaf: 27 look for its neighbours, and all list a quarter of a plane.
pub(crate) const LEAF_SHARES: u32 = 32;

/// Its work items are runs of as many shares of leaves as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct LinkLeaves<'a> {
    pub grid: CellView<'a>,
    /// Where the environments were placed for the rebuild that has just run. Absent if there was no such rebuild.
    pub packing: Packing<'a>,
}

/// Whether the volume holds the environments where `packing` put them.
#[inline(always)]
fn is_accepted(packing: &Packing<'_>, grid: &CellView<'_>) -> bool {
    !packing.is_absent() && !grid.flags().intersects(Flags::OVERFLOW | Flags::STALE)
}

impl BlockKernel for LinkLeaves<'_> {
    type Shared = ();
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let shares = self.grid.volume.counts().leaves * LEAF_SHARES;
        block.share(
            shares,
            #[inline(always)]
            |share| self.link(share / LEAF_SHARES, share % LEAF_SHARES),
        );
    }
}

impl LinkLeaves<'_> {
    #[inline(always)]
    fn link(&self, leaf: u32, share: u32) {
        let (grid, record) = (&self.grid, self.grid.leaves.at(leaf));
        let Some(origin) = grid.volume.leaf_origin(leaf) else { return };
        if share < 27 {
            let offset = offset_of(share);
            let [x, y, z] = by_axis(|axis| origin[axis].checked_add(8 * offset[axis]));
            let neighbor = if let (Some(x), Some(y), Some(z)) = (x, y, z) {
                grid.volume.leaf_of([x, y, z])
            } else {
                None
            };
            field!(record, neighbors).at(share).store(neighbor.unwrap_or(NO_LEAF));
        }
        let (x, quarter) = (share / 4, share % 4);
        let (bits, first) = grid.volume.leaf_plane(leaf, x);
        if quarter == 0 {
            field!(record, planes).at(x).store(Plane { bits, first, unused: 0 });
        }
        let mut left = bits & 0xffff << (16 * quarter);
        if left == 0 && share != 0 {
            return;
        }
        let (environment, offset) = self.environment_at(origin);
        if share == 0 {
            field!(record, environment).store(environment);
        }
        let mut cell = first + (bits & ((1 << (16 * quarter)) - 1)).count_ones();
        while left != 0 {
            let within = [x, left.trailing_zeros() / 8, left.trailing_zeros() % 8];
            let coord = by_axis(|axis| (origin[axis] | within[axis] as i32).wrapping_sub(offset[axis]));
            grid.cells.store(cell, Cell { coord, leaf });
            (left, cell) = (left & (left - 1), cell + 1);
        }
    }

    #[inline(always)]
    fn environment_at(&self, origin: Coord) -> (u32, Coord) {
        if self.grid.placements.is_empty() {
            return (0, [0; 3]);
        }
        let placements =
            if is_accepted(&self.packing, &self.grid) { self.packing.proposed } else { self.grid.placements };
        let environment = last_where(placements.len() as u32, |at| {
            i64::from(field!(placements.at(at), first_leaf).load()) <= i64::from(origin[0] >> 3)
        });
        (environment, placements.load(environment).offset)
    }
}

/// Its work items are the chunks of cells.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct NumberParts<'a> {
    pub grid: CellView<'a>,
    pub packing: Packing<'a>,
}

impl BlockKernel for NumberParts<'_> {
    /// For each cell of the chunk, a bit for each of the 27 cells round it that exists.
    type Shared = [u32; CHUNK as usize];
    const THREADS: u32 = CHUNK;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, arounds: Place<'_, Self::Shared>) {
        let (grid, header) = (&self.grid, self.grid.header.at(0u32));
        let cells = grid.volume.counts().voxels;
        let scanned = scan_chunks(
            block,
            [cells, CHUNK],
            &grid.chunks,
            field!(header, arrivals),
            #[inline(always)]
            |first, count| {
                block.for_each(
                    count,
                    #[inline(always)]
                    |cell| arounds.at(cell).store(self.look_round(first + cell)),
                );
                let number = |pair: u32, kinds: [Kind; 2]| {
                    block.scan(
                        count,
                        |cell| {
                            let around = arounds.at(cell).load();
                            kinds[0].numbered(around).count_ones()
                                | kinds[1].numbered(around).count_ones() << 16
                        },
                        |cell, before| field!(grid.numbers.at(first + cell), before).at(pair).store(before),
                    )
                };
                let totals = [number(0, [Kind::Vertex, Kind::Edge]), number(1, [Kind::Face, Kind::Boundary])];
                [totals[0] & 0xffff, totals[0] >> 16, totals[1] & 0xffff, totals[1] >> 16]
            },
        );
        let Some([vertices, edges, faces, boundary_faces]) = scanned else { return };
        let counts = CellCounts { cells, vertices, edges, faces, boundary_faces };
        if block.broadcast(|| is_accepted(&self.packing, grid).into()) != 0 {
            let placements = grid.placements;
            block
                .for_each(placements.len() as u32, |at| placements.store(at, self.packing.proposed.load(at)));
        }
        block.once(|| {
            field!(header, counts).store(counts);
            field!(header, version).store(grid.volume.status().version());
            self.packing.report(&grid.volume);
        });
    }
}

impl NumberParts<'_> {
    /// Records and returns which of the 27 cells round one there are.
    #[inline(always)]
    fn look_round(&self, cell: u32) -> u32 {
        let (grid, Cell { coord, leaf }) = (&self.grid, self.grid.cells.load(cell));
        let ([x, y, z], own) = (by_axis(|axis| coord[axis] & 7), grid.leaves.at(leaf));
        let around = self.layer(own, [x - 1, y, z])
            | self.layer(own, [x, y, z]) << 9
            | self.layer(own, [x + 1, y, z]) << 18;
        field!(grid.numbers.at(cell), around).store(around);
        field!(grid.numbers.at(cell), environment).store(field!(own, environment).load());
        around
    }

    /// Which of the nine cells at x, round y and z, there are. Coordinates are from the leaf's origin.
    #[inline(always)]
    fn layer(&self, own: Place<'_, Leaf>, [x, y, z]: Coord) -> u32 {
        // The way to the only other leaf that can be within reach along an axis.
        let across = |at: i32| i32::from(at == 7) - i32::from(at == 0);
        let (across_y, across_z) = (across(y), across(z));
        let near =
            [self.plane(own, x, 0, 0), if across_z == 0 { 0 } else { self.plane(own, x, 0, across_z) }];
        let far = match (across_y, across_z) {
            (0, _) => [0; 2],
            (_, 0) => [self.plane(own, x, across_y, 0), 0],
            _ => [self.plane(own, x, across_y, 0), self.plane(own, x, across_y, across_z)],
        };
        let row = |y: i32| {
            let ([middle, beside], shift) = (if y >> 3 == 0 { near } else { far }, 8 * (y & 7));
            let (middle, beside) = ((middle >> shift) as u32 & 0xff, (beside >> shift) as u32);
            (beside >> 7 & 1 | middle << 1 | (beside & 1) << 9) >> z & 7
        };
        row(y - 1) | row(y) << 3 | row(y + 1) << 6
    }

    #[inline(always)]
    fn plane(&self, own: Place<'_, Leaf>, x: i32, along_y: i32, along_z: i32) -> u64 {
        match field!(own, neighbors).at(place_of([x >> 3, along_y, along_z])).load() {
            NO_LEAF => 0,
            leaf => field!(field!(self.grid.leaves.at(leaf), planes).at(x as u32 & 7), bits).load(),
        }
    }
}
