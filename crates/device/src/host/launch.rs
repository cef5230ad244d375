//! Submitting kernels to a stream.

use std::ffi::c_void;

use super::cuda::Start;
use super::stream::Backend;
use super::{Declared, DeclaredRounds, Error, Result, Stream, cpu};
use crate::rounds::Rounds;
use crate::{Barrier, BlockKernel, Kernel, KernelArg, RoundKernel, Slice, SliceMut};

const THREADS: u32 = 256;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
struct Counted<'a, K> {
    kernel: K,
    count: Slice<'a, u32>,
}

fn to_u32(count: usize) -> Result<u32> {
    // The last value ends the loops that step with a saturating add.
    let limit = u32::MAX as usize - 1;
    if count <= limit {
        Ok(count as u32)
    } else {
        Err(Error::TooMany { what: "indices in a launch", count, limit })
    }
}

fn parameter<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl Stream {
    /// Runs `kernel` for each index below `count`.
    pub fn launch<K: Kernel + Declared>(&self, count: usize, kernel: K) -> Result<()> {
        self.launch_counted(count, Slice::empty(), kernel)
    }

    /// Runs `kernel` for each index below both `limit` and the first item of `count`, which is read on
    /// the device when the launch runs. The cost follows that count and not the limit.
    pub fn launch_counted<K: Kernel + Declared>(
        &self,
        limit: usize,
        count: Slice<'_, u32>,
        kernel: K,
    ) -> Result<()> {
        let limit = to_u32(limit)?;
        let uses = self.checked_uses(&Counted { kernel, count })?;
        self.count_launch();
        match self.backend() {
            _ if limit == 0 => Ok(()),
            // SAFETY: the closure borrows only the memory in `uses`.
            Backend::Cpu(recorder) => unsafe {
                recorder.submit_borrowing(uses, move || {
                    cpu::run_indices(
                        &kernel,
                        if count.is_empty() { limit } else { limit.min(count.load(0u32)) },
                    );
                })
            },
            Backend::Cuda(queue) => {
                let (module, position) = K::entry_point();
                let function = module.function(queue.context, position)?;
                let (mut blocks, mut count_address) = (limit.div_ceil(THREADS), std::ptr::null());
                if !count.is_empty() {
                    (blocks, count_address) =
                        (blocks.min(function.resident_blocks(THREADS)), count.pointer());
                }
                let mut parameters = [parameter(&kernel), parameter(&limit), parameter(&count_address)];
                // SAFETY: these are the parameters of a per-index entry point, whose layout was checked.
                unsafe {
                    queue.launch(
                        &uses.allocations,
                        function,
                        [blocks, THREADS],
                        Start::AsRoomFrees,
                        &mut parameters,
                    )
                }
            }
        }
    }

    /// Runs a block kernel that has at most `items` work items. It gets at least one block, and no more
    /// than the device runs at once; the kernel deals out its live items with
    /// [`Block::items`](crate::Block::items) or [`Block::share`](crate::Block::share).
    pub fn launch_blocks<K: BlockKernel + Declared>(&self, items: usize, kernel: K) -> Result<()> {
        self.submit_blocks(items, kernel, Start::AsRoomFrees, cpu::run_blocks)
    }

    /// [`launch_blocks`](Self::launch_blocks) with a thread for each of `items`.
    pub fn launch_threads<K: BlockKernel + Declared>(&self, items: usize, kernel: K) -> Result<()> {
        self.launch_blocks(items.div_ceil(K::THREADS as usize), kernel)
    }

    /// Runs a kernel's rounds until no block asks for another. Its blocks are as for
    /// [`launch_blocks`](Self::launch_blocks), and `barrier` is one item. Capturable.
    pub fn launch_rounds<K: RoundKernel + DeclaredRounds>(
        &self,
        items: usize,
        kernel: K,
        barrier: SliceMut<'_, Barrier>,
    ) -> Result<()> {
        if barrier.len() != 1 {
            return Err(Error::Invalid(format!("rounds need one barrier, not {}", barrier.len())));
        }
        self.submit_blocks(items, Rounds { kernel, barrier, round: 0 }, Start::Together, |rounds, items| {
            for round in (0..=u32::MAX).cycle() {
                cpu::run_blocks(&Rounds { round, ..*rounds }, items);
                if !rounds.take_vote() {
                    break;
                }
            }
        })
    }

    fn submit_blocks<K: BlockKernel + Declared>(
        &self,
        items: usize,
        kernel: K,
        start: Start,
        on_cpu: fn(&K, u32),
    ) -> Result<()> {
        const { assert!(K::THREADS > 0 && K::THREADS <= 1024 && K::THREADS.is_multiple_of(32)) };
        let items = items.clamp(1, u32::MAX as usize) as u32;
        let uses = self.checked_uses(&kernel)?;
        self.count_launch();
        match self.backend() {
            // SAFETY: the closure borrows only the memory in `uses`.
            Backend::Cpu(recorder) => unsafe {
                recorder.submit_borrowing(uses, move || on_cpu(&kernel, items))
            },
            Backend::Cuda(queue) => {
                let (module, position) = K::entry_point();
                let function = module.function(queue.context, position)?;
                let blocks = items.min(match start {
                    Start::AsRoomFrees => function.resident_blocks(K::THREADS),
                    Start::Together => queue.cooperative_blocks(function, K::THREADS)?,
                });
                // SAFETY: this is the parameter of a block entry point, whose layout was checked.
                unsafe {
                    queue.launch(
                        &uses.allocations,
                        function,
                        [blocks, K::THREADS],
                        start,
                        &mut [parameter(&kernel)],
                    )
                }
            }
        }
    }
}
