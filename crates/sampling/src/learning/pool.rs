//! Combining the rows that each voxel's taps meet, channel by channel.

use core::marker::PhantomData;

use broadleaf_device::math::by_four;
use broadleaf_device::product::{NO_ROW, ROWS};
use broadleaf_device::{Block, BlockKernel, KernelArg, Place, SliceMut};

use super::rows::{Rows, add_scaled};
use super::table::Table;
use crate::access::Sum;

/// How the fine voxels of a window are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, KernelArg)]
#[repr(u32)]
#[non_exhaustive]
pub enum Pooling {
    /// Their sum.
    Sum,
    /// Their sum over the window's size, so a missing voxel counts as zero.
    Mean,
    /// Their sum over their number, or zero if there are none.
    MeanOfActive,
    /// The greatest, or NaN if any is, or minus infinity if there are none.
    Max,
}

/// Its work items are runs of [`ROWS`] voxels. A spare row gets zeros.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Pool<'a, R> {
    pub table: Table<'a>,
    pub input: Rows<'a>,
    pub out: Rows<'a>,
    /// For each coarse voxel and channel, the fine voxel that is greatest; or none. A maximum writes them. A sum takes only the
    /// numbers whose winner is the voxel that it is for.
    pub winners: SliceMut<'a, u32>,
    pub pooling: Pooling,
    pub sum: PhantomData<R>,
}

impl<R: Sum> Pool<'_, R> {
    #[inline(always)]
    fn winner(&self, row: u32, four: u32, within: usize) -> Place<'_, u32> {
        let channel = (4 * four + within as u32).min(self.out.channels - 1);
        self.winners.at(row as usize * self.out.channels as usize + channel as usize)
    }

    #[inline(always)]
    fn greatest(&self, row: u32, four: u32) -> [R; 4] {
        let (mut best, mut winners) =
            ([R::from(if row < self.table.live() { f32::NEG_INFINITY } else { 0.0 }); 4], [NO_ROW; 4]);
        for tap in 0..self.table.taps {
            let source = self.table.at(row, tap);
            if source < self.input.count {
                let values: [R; 4] = self.input.load(source, four);
                let wins = by_four(|at| {
                    (values[at] > best[at]) | values[at].into().is_nan() | (winners[at] == NO_ROW)
                });
                best = by_four(|at| if wins[at] { values[at] } else { best[at] });
                winners = by_four(|at| if wins[at] { source } else { winners[at] });
            }
        }
        by_four(
            #[inline(always)]
            |within| {
                if !self.winners.is_empty() && 4 * four + (within as u32) < self.out.channels {
                    self.winner(row, four, within).store(winners[within]);
                }
            },
        );
        best
    }

    #[inline(always)]
    fn total(&self, row: u32, four: u32) -> [R; 4] {
        let (zero, one) = (R::from(0.0), R::from(1.0));
        let (mut sums, mut count) = ([zero; 4], 0);
        for tap in 0..self.table.taps {
            let source = self.table.at(row, tap);
            if source < self.input.count {
                let values = self.input.load(source, four);
                let is_taken = by_four(
                    #[inline(always)]
                    |within| self.winners.is_empty() || self.winner(source, four, within).load() == row,
                );
                (sums, count) = (
                    add_scaled(sums, one, by_four(|at| if is_taken[at] { values[at] } else { zero })),
                    count + 1,
                );
            }
        }
        let shares = if self.pooling == Pooling::Mean {
            self.table.taps as i32
        } else if self.pooling == Pooling::MeanOfActive {
            count.max(1)
        } else {
            1
        };
        by_four(|at| sums[at] / R::from_i32(shares))
    }
}

impl<R: Sum> BlockKernel for Pool<'_, R> {
    type Shared = ();
    const GRAIN: u32 = 4;

    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        for item in block.items(self.out.count.div_ceil(ROWS)) {
            self.out.for_each_four(
                block,
                [item * ROWS, ROWS],
                #[inline(always)]
                |row, four| {
                    self.out.store(
                        row,
                        four,
                        if self.pooling == Pooling::Max {
                            self.greatest(row, four)
                        } else {
                            self.total(row, four)
                        },
                    );
                },
            );
        }
    }
}
