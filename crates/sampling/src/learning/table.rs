//! For each voxel of one grid and each *tap* of a window, the voxel of another grid that it meets.

use core::hint::select_unpredictable;

use broadleaf_device::math::{Divisor, by_axis};
use broadleaf_device::product::{NO_ROW, ROWS};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, Slice, SliceMut, field};
use broadleaf_volume::{Accessor, BatchView, Coord, IndexedWord};
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Stamp {
    /// One more than the version of each grid that the table is of.
    versions: [u32; 2],
    /// The rows that are voxels.
    live: u32,
    arrivals: u32,
}

/// A column for each tap, of a whole number of [`ROWS`].
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Table<'a> {
    pub indices: SliceMut<'a, u32>,
    pub stamp: SliceMut<'a, Stamp>,
    pub rows: u32,
    pub taps: u32,
    /// Whether the taps are taken from the last, which for a window that is symmetric on one grid gives the way back.
    pub is_flipped: bool,
}

impl Table<'_> {
    /// A voxel's index, or [`NO_ROW`].
    #[inline(always)]
    pub fn at(&self, row: u32, tap: u32) -> u32 {
        let tap = if self.is_flipped { self.taps - 1 - tap } else { tap };
        Slice::load(&self.indices, tap as usize * self.rows as usize + row as usize)
    }

    #[inline(always)]
    pub fn live(&self) -> u32 {
        field!(self.stamp.at(0u32), live).load()
    }
}

/// Coarse voxel `c` meets fine voxel `stride c + lowest + tap`.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Reach {
    pub size: [u32; 3],
    pub strides: [Divisor; 3],
    pub lowest: Coord,
    /// The taps of the table along each axis.
    pub taps: [u32; 3],
    pub starts_fine: bool,
    /// Whether the table has only the coarse voxels whose windows hold a fine one, with no regard to the tap.
    pub is_packed: bool,
}

impl Reach {
    /// The lowest voxel that one meets, if those are a box in range that spans at most two leaves each way.
    #[inline(always)]
    fn first_of_box(&self, voxel: Coord) -> Option<Coord> {
        let [x, y, z] = by_axis(
            #[inline(always)]
            |axis| {
                let first = self.meets(axis, voxel[axis], 0);
                first.filter(|&first| !self.starts_fine && self.taps[axis] <= 9 && first < i32::MAX - 8)
            },
        );
        Some([x?, y?, z?])
    }

    /// The coordinate that one meets along an axis.
    #[inline(always)]
    pub fn meets(&self, axis: usize, own: i32, tap: u32) -> Option<i32> {
        let (stride, lowest) = (self.strides[axis], i64::from(self.lowest[axis]));
        let step = i64::from(stride.get());
        if !self.starts_fine {
            return i32::try_from(step * i64::from(own) + lowest + i64::from(tap)).ok();
        }
        // A floor division of what may be negative, by way of its complement.
        let offset = i64::from(own) - lowest - if self.is_packed { 0 } else { i64::from(tap) };
        let flip = offset >> 63;
        let coarse = (i64::from(stride.split((offset ^ flip) as u32).0) ^ flip)
            - if self.is_packed { i64::from(tap) } else { 0 };
        let within = offset - step * coarse;
        i32::try_from(coarse)
            .ok()
            .filter(|_| within < if self.is_packed { self.size[axis].into() } else { 1 })
    }
}

/// Its work items are runs of [`ROWS`]. It does nothing if neither grid has been rebuilt since it last ran.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct FillTable<'a> {
    pub own: BatchView<'a>,
    pub other: BatchView<'a>,
    pub table: Table<'a>,
    pub reach: Reach,
}

impl FillTable<'_> {
    /// The taps of one x lie in up to four leaves, so it descends the tree for those, and not for each tap.
    #[inline(always)]
    fn fill_box(&self, accessor: &Accessor<'_>, row: u32, [first_x, first_y, first_z]: Coord) {
        let (Self { table, reach, .. }, mut at) = (self, row as usize);
        let [ys, zs] = [(first_y, 1), (first_z, 2)]
            .map(|(first, axis)| first as u32 % 8..first as u32 % 8 + reach.taps[axis]);
        for x in (0..reach.taps[0]).map(|tap| first_x + tap as i32) {
            let mut planes = [IndexedWord::default(); 4];
            for leaf in (0..4).filter(|leaf| (leaf & 2 == 0 || ys.end > 8) && (leaf & 1 == 0 || zs.end > 8)) {
                let plane = accessor.plane([x, first_y + 8 * (leaf >> 1), first_z + 8 * (leaf & 1)]);
                let keep = |own: usize| either(own as i32 == leaf, plane, planes[own]);
                planes = [keep(0), keep(1), keep(2), keep(3)];
            }
            for y in ys.clone() {
                let [near, far] = [either(y < 8, planes[0], planes[2]), either(y < 8, planes[1], planes[3])];
                for z in zs.clone() {
                    table
                        .indices
                        .store(at, either(z < 8, near, far).index_of(y % 8 * 8 + z % 8).unwrap_or(NO_ROW));
                    at += table.rows as usize;
                }
            }
        }
    }
}

/// Field by field, which keeps both in registers.
#[inline(always)]
fn either(is_first: bool, first: IndexedWord, second: IndexedWord) -> IndexedWord {
    IndexedWord {
        bits: select_unpredictable(is_first, first.bits, second.bits),
        first: select_unpredictable(is_first, first.first, second.first),
    }
}

impl BlockKernel for FillTable<'_> {
    type Shared = ();
    const THREADS: u32 = ROWS;
    const REGISTERS: u32 = 96;
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        let (Self { own, other, table, reach }, stamp) = (self, self.table.stamp.at(0u32));
        let version = |grids: &BatchView<'_>| grids.status().version().wrapping_add(1);
        let (versions, live, items) =
            ([version(own), version(other)], own.first(own.member_count()).voxels, table.rows / ROWS);
        let is_current = block.broadcast(|| {
            own.report_if_stale(block.index());
            other.report_if_stale(block.index());
            let [first, second] = field!(stamp, versions).load();
            u32::from(first == versions[0] && second == versions[1])
        });
        if is_current != 0 {
            return;
        }
        let (cursor, accessor) = (own.cursor(), other.accessor());
        // Runs that follow each other share their nodes.
        for item in block.own_range(items) {
            block.for_each(
                ROWS,
                #[inline(always)]
                |within| {
                    let row = item * ROWS + within;
                    let (member, voxel) = if row < live { cursor.voxel(row) } else { (0, [0; 3]) };
                    let mut at = row as usize;
                    accessor.select(member);
                    if let Some(first) = reach.first_of_box(voxel).filter(|_| row < live) {
                        return self.fill_box(&accessor, row, first);
                    }
                    for x in 0..reach.taps[0] {
                        let x = reach.meets(0, voxel[0], x).filter(|_| row < live);
                        for y in 0..reach.taps[1] {
                            let y = reach.meets(1, voxel[1], y);
                            for z in 0..reach.taps[2] {
                                let index = match (x, y, reach.meets(2, voxel[2], z)) {
                                    (Some(x), Some(y), Some(z)) => accessor.index_of([x, y, z]),
                                    _ => None,
                                };
                                table.indices.store(at, index.unwrap_or(NO_ROW));
                                at += table.rows as usize;
                            }
                        }
                    }
                },
            );
        }
        if block.finishes_last(block.count(), field!(stamp, arrivals)) {
            block.once(|| stamp.store(Stamp { versions, live, arrivals: 0 }));
        }
    }
}
