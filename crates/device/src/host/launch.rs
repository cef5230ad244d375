//! Submitting kernels to a stream.

use std::ffi::c_void;

use super::stream::Backend;
use super::{Declared, Error, Result, Stream, cpu};
use crate::{BlockKernel, Kernel, KernelArg, Slice};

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
                unsafe { queue.launch(&uses.allocations, function, blocks, THREADS, &mut parameters) }
            }
        }
    }

    /// Runs a block kernel that has at most `items` work items. It gets at least one block, and no more
    /// than the device runs at once; the kernel deals out its live items with
    /// [`Block::items`](crate::Block::items) or [`Block::share`](crate::Block::share).
    pub fn launch_blocks<K: BlockKernel + Declared>(&self, items: usize, kernel: K) -> Result<()> {
        const { assert!(K::THREADS > 0 && K::THREADS <= 1024 && K::THREADS.is_multiple_of(32)) };
        const { assert!(size_of::<K::Shared>() <= 47 * 1024) };
        let items = items.clamp(1, u32::MAX as usize) as u32;
        let uses = self.checked_uses(&kernel)?;
        match self.backend() {
            // SAFETY: the closure borrows only the memory in `uses`.
            Backend::Cpu(recorder) => unsafe {
                recorder.submit_borrowing(uses, move || cpu::run_blocks(&kernel, items))
            },
            Backend::Cuda(queue) => {
                let (module, position) = K::entry_point();
                let function = module.function(queue.context, position)?;
                let blocks = items.min(function.resident_blocks(K::THREADS));
                // SAFETY: this is the parameter of a block entry point, whose layout was checked.
                unsafe {
                    queue.launch(&uses.allocations, function, blocks, K::THREADS, &mut [parameter(&kernel)])
                }
            }
        }
    }
}
