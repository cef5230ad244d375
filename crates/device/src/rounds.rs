//! Kernels that repeat, with a barrier across all blocks between rounds.

use bytemuck::{Pod, Zeroable};

use crate::{Block, BlockKernel, KernelArg, Place, SliceMut, field};

/// Work in rounds, each of which sees all that every block wrote in the rounds before.
///
/// A GPU runs all rounds in one launch, which for short rounds is far quicker than a loop of launches. List
/// it `per_round` in [`kernels!`](crate::kernels), and run it with `Stream::launch_rounds`.
pub trait RoundKernel: KernelArg {
    /// What every round needs and none changes.
    type Constants: Copy;
    /// See [`BlockKernel::THREADS`].
    const THREADS: u32 = 256;
    /// See [`BlockKernel::REGISTERS`].
    const REGISTERS: u32 = 255;
    /// See [`BlockKernel::GRAIN`].
    const GRAIN: u32 = 16;

    /// Reads them, and writes nothing. A GPU does it once, and so spares each round a wait for memory.
    fn constants(&self) -> Self::Constants;

    /// Does one block's work in a round, under the rules of [`BlockKernel`]. Rounds count from 0, and there is
    /// another if any block returns true.
    fn run(&self, block: Block, round: u32, constants: Self::Constants) -> bool;
}

/// Where the blocks of a [`RoundKernel`] meet. It must be zero at a launch, and is zero again afterwards.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Barrier {
    /// The blocks that have ended a round, and above them those that want another. Rounds take turns: while one
    /// tally fills, slow blocks may still read the last, and the next is cleared.
    tallies: [u32; 3],
    departures: u32,
}

/// The entry point of a [`RoundKernel`].
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Rounds<'a, K> {
    pub(crate) kernel: K,
    pub(crate) barrier: SliceMut<'a, Barrier>,
    /// The CPU runs one round at a time.
    pub(crate) round: u32,
}

impl<K: RoundKernel> BlockKernel for Rounds<'_, K> {
    type Shared = ();
    const THREADS: u32 = K::THREADS;
    const REGISTERS: u32 = K::REGISTERS;
    const GRAIN: u32 = K::GRAIN;

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        if self.kernel.run(block, self.round, self.kernel.constants()) {
            field!(self.barrier.at(0u32), tallies).at(0u32).store(1);
        }
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn run(&self, block: Block, _: Place<'_, ()>) {
        const VOTE: u32 = 1 << 16;
        let (barrier, constants) = (self.barrier.at(0u32), self.kernel.constants());
        let (tallies, mut round, mut turn) = (field!(barrier, tallies), 0u32, 0u32);
        loop {
            let (goes_on, next) =
                (self.kernel.run(block, round, constants), if turn < 2 { turn + 1 } else { 0 });
            let tally = block.broadcast(|| {
                if block.index() == 0 {
                    tallies.at(next).store(0);
                }
                // A cooperative launch has all blocks running at once, so the wait ends.
                tallies.at(turn).arrive_and_wait(1 + if goes_on { VOTE } else { 0 }, |tally| {
                    tally % VOTE == block.count()
                })
            });
            if tally < VOTE {
                break;
            }
            (round, turn) = (round.wrapping_add(1), next);
        }
        if block.finishes_last(block.count(), field!(barrier, departures)) {
            block.once(|| tallies.store([0; 3]));
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<K> Rounds<'_, K> {
    /// Whether the round that the CPU has just run asked for another.
    pub(crate) fn take_vote(&self) -> bool {
        field!(self.barrier.at(0u32), tallies).at(0u32).swap(0) != 0
    }
}
