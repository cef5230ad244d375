//! The voxels along rays.

use broadleaf_algorithms::{PairWriter, Sums};
use broadleaf_device::math::{by_axis, is_finite};
use broadleaf_device::{Kernel, KernelArg, Table};
use broadleaf_volume::{BatchView, Coord, PointSource, Stretch};
use bytemuck::{Pod, Zeroable};

/// A voxel on a ray, or the first of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct RayItem {
    /// Its coordinates.
    pub voxel: Coord,
    /// Its index in the whole batch.
    pub index: u32,
}

/// An index is a ray. It runs twice: to count the items, and after the counts are summed to write them.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct TraceRays<'a> {
    pub grids: BatchView<'a>,
    pub origins: PointSource<'a>,
    pub directions: Table<'a>,
    pub sums: Sums<'a>,
    /// Its columns are the times and the items.
    pub list: PairWriter<'a>,
    pub length: f64,
    /// Whether voxels that follow each other without a gap are one item.
    pub joins: bool,
    pub writes: bool,
    /// Whether a voxel that has an index may be inactive.
    pub has_values: bool,
}

impl Kernel for TraceRays<'_> {
    const REGISTERS: u32 = 128;
    const GRAIN: u32 = 256;

    #[inline(always)]
    fn run(&self, ray: u32) {
        let (first, origin, direction) =
            (self.sums.before.load(ray), self.origins.positions.position(ray), self.directions.position(ray));
        if self.writes && first == self.sums.before.load(ray + 1) {
            return;
        }
        self.origins.report_flaws(self.grids.status(), ray);
        let Some(member) = self.origins.live_member(ray) else { return };
        if !(is_finite(origin) & is_finite(direction)) {
            return self.list.status().skip(ray);
        }
        let volume = self.grids.member(member);
        let (start, inverse) =
            (volume.transform().world_to_index(origin), volume.transform().inverse::<f64>());
        let way = by_axis(|row| {
            inverse[row][0] * direction[0] + inverse[row][1] * direction[1] + inverse[row][2] * direction[2]
        });
        let (accessor, times, mut count, mut last_exit) =
            (self.grids.accessor(), self.list.words().cast::<[f64; 2]>(), 0, -1.0);
        volume.walk_ray(
            by_axis(|axis| start[axis] + 0.5),
            way,
            self.length,
            #[inline(always)]
            |Stretch { cube, lowest: voxel, times: [entry, exit] }| {
                if cube.is_leaf
                    && exit > entry
                    && let Some(index) = accessor.select(member).index_of(voxel)
                    && (!self.has_values || volume.is_active(voxel))
                {
                    if !self.joins || entry != last_exit {
                        if self.writes {
                            times.at(first + count).at(0u32).store(entry);
                            self.list
                                .words()
                                .range(4 * self.list.capacity() as usize..self.list.words().len())
                                .cast()
                                .store(first + count, RayItem { voxel, index });
                        }
                        count += 1;
                    }
                    if self.writes {
                        times.at(first + count - 1).at(1u32).store(exit);
                    }
                    last_exit = exit;
                }
                true
            },
        );
        if !self.writes {
            self.sums.counts.store(ray, count);
        }
    }
}
