//! A splat of one `f32` channel that adds within a block first. Points that come in any spatial order share most of their
//! voxels with the others of their block, and a GPU's time goes by the sectors that its global atomics touch.

use broadleaf_device::{Block, BlockKernel, KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

use crate::access::{THREADS, number};
use crate::splat::Splat;
use crate::stencil::each_corner;

/// The values in a sector of memory.
const SECTOR: u32 = 8;
const POOLS: u32 = 256;
const UNCLAIMED: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pools {
    /// By corner and point: a voxel's index, and the bits of what it gets.
    shares: [[[u32; 2]; THREADS + 2]; 8],
    sums: [[f32; SECTOR as usize]; POOLS as usize],
    /// The sector that each pool stands for. The first to hash to it keeps it, and others are added to directly.
    sectors: [u32; POOLS as usize],
}

/// Its work items are runs of as many points as a block has threads.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct PooledSplat<'a> {
    pub splat: Splat<'a, f32, false, true>,
}

impl BlockKernel for PooledSplat<'_> {
    type Shared = Pools;
    const REGISTERS: u32 = 64;

    #[inline(always)]
    fn run(&self, block: Block, pools: Place<'_, Pools>) {
        let (Splat { field, points, values, .. }, grids) = (&self.splat, self.splat.field.grids.accessor());
        let (shares, sums, sectors) = (field!(pools, shares), field!(pools, sums), field!(pools, sectors));
        let (target, live) = (field.bytes.cast::<f32>(), points.live().0);
        points.report_flaws_once(block, field.grids.status());
        block.for_each_part::<SECTOR>(POOLS, |pool, at| sums.at(pool).at(at).store(0.0));
        for first in block.items(live.div_ceil(THREADS as u32)).map(|run| run * THREADS as u32) {
            let count = (live - first).min(THREADS as u32);
            block.for_each(
                THREADS as u32,
                #[inline(always)]
                |point| {
                    sectors.at(point).store(UNCLAIMED);
                    if point < count {
                        let (found, value) = (
                            self.splat.weigh(&grids, live, first + point),
                            number::<f32>(values, first + point),
                        );
                        each_corner!(corner => {
                            let weight = found.weights[corner];
                            let index = if weight == 0.0 { UNCLAIMED } else { found.corners.indices[corner] };
                            shares.at(corner).at(point).store([index, (weight * value).to_bits()]);
                        });
                    }
                },
            );
            // Points in no order would find few of their sectors in the pools.
            let index = |point: u32| shares.at(0u32).at(point).at(0u32).load();
            let is_near =
                |pair: u32| u32::from(index(pair * count / 9).abs_diff(index(pair * count / 9 + 1)) < 1024);
            let is_ordered = count > 9 && (0..8).map(is_near).sum::<u32>() >= 3;
            block.for_each_part::<8>(
                count,
                #[inline(always)]
                |point, corner| {
                    let [index, share] = shares.at(corner).at(point).load();
                    let (sector, share) = (index / SECTOR, f32::from_bits(share));
                    let pool = sector.wrapping_mul(0x9e37_79b9) >> (32 - POOLS.ilog2());
                    let is_pooled = || {
                        let owner = sectors.at(pool).compare_and_swap(UNCLAIMED, sector);
                        owner == UNCLAIMED || owner == sector
                    };
                    if index != UNCLAIMED && is_ordered && is_pooled() {
                        sums.at(pool).at(index % SECTOR).accumulate(share);
                    } else if index != UNCLAIMED {
                        target.at(index).accumulate(share);
                    }
                },
            );
            block.for_each_part::<SECTOR>(if is_ordered { POOLS } else { 0 }, |pool, at| {
                let sum = sums.at(pool).at(at).load();
                if sum != 0.0 {
                    target.at(sectors.at(pool).load() * SECTOR + at).accumulate(sum);
                    sums.at(pool).at(at).store(0.0);
                }
            });
        }
    }
}
