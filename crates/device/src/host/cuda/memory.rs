//! Allocating GPU memory, and freeing it later at a safe moment.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::sys::CUresult;

use super::library::{call, check, try_call};
use super::{Context, Queue};
use crate::host::allocation::{Allocation, Garbage, Gpu};
use crate::host::{Result, lock};

impl Gpu for Context {
    fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Makes no driver call, so it is safe in a callback, a capture or a forked child.
    fn discard(&self, garbage: Garbage) {
        lock(&self.garbage).push(garbage);
    }
}

impl Context {
    /// Hands borrowed memory back, which needs no driver call. A caller that only launches, and never
    /// allocates or waits, would otherwise keep every input alive.
    pub(super) fn release_lenders(&self) {
        let lenders: Vec<_> =
            lock(&self.garbage).extract_if(.., |item| matches!(item, Garbage::Lender(_))).collect();
        drop(lenders);
    }

    /// Frees in the order of `stream`, which must not be capturing. Another library's pending work on
    /// an exported array is thus safe if it is on that stream. Returns the bytes that were freed.
    pub(super) fn collect_garbage(&self, stream: usize) -> Result<usize> {
        let garbage = std::mem::take(&mut *lock(&self.garbage));
        let mut outcome = Ok(0);
        for item in garbage {
            // SAFETY: the context is current, and nothing refers to garbage.
            let freed = unsafe {
                match item {
                    Garbage::Memory { address, bytes } => {
                        self.allocated.fetch_sub(bytes, Ordering::Relaxed);
                        outcome = outcome.map(|sum| sum + bytes);
                        match self.pool {
                            Some(_) => call!(cuMemFreeAsync(address as u64, stream as _)),
                            None => call!(cuMemFree_v2(address as u64)),
                        }
                    }
                    Garbage::Lender(_) => Ok(()),
                    Garbage::Executable(handle) => call!(cuGraphExecDestroy(handle as _)),
                }
            };
            outcome = freed.and(outcome);
        }
        outcome
    }

    /// It waits for our own work only. A wait for the device would break any capture, even one on another thread
    /// that we know nothing of.
    pub fn release_cached_memory(&'static self) -> Result<()> {
        let _entered = self.enter()?;
        let events = lock(&self.tracker).pending_events();
        // SAFETY: events are never destroyed. One that has been reused meanwhile marks later work.
        events.into_iter().try_for_each(|event| unsafe { call!(cuEventSynchronize(event as _)) })?;
        // A wait ends by freeing what was dropped.
        Queue::new(self)?.synchronize()?;
        // SAFETY: the pool is ours.
        self.pool.map_or(Ok(()), |pool| unsafe { call!(cuMemPoolTrimTo(pool as _, 0)) })
    }
}

impl Queue {
    /// `None` means out of memory. The stream must not be capturing.
    pub fn allocate(&self, bytes: usize) -> Result<Option<Arc<Allocation>>> {
        let context = self.context;
        if context.info.memory.is_some_and(|total| bytes > total) {
            return Ok(None);
        }
        let _entered = context.enter()?;
        lock(&context.tracker).release_dropped(self.key());
        context.collect_garbage(self.handle)?;
        let mut address = self.try_allocate(bytes)?;
        if address.is_none() {
            // Pending work may be all that keeps dropped buffers alive.
            self.synchronize()?;
            address = self.try_allocate(bytes)?;
        }
        let Some(address) = address else { return Ok(None) };
        context.allocated.fetch_add(bytes, Ordering::Relaxed);
        let allocation = Allocation::new(Some(context), address, bytes, None);
        // The memory exists in this stream's order only, so other streams must wait for this point.
        self.submit(std::slice::from_ref(&allocation), || Ok(()))?;
        Ok(Some(allocation))
    }

    fn try_allocate(&self, bytes: usize) -> Result<Option<usize>> {
        let mut address = 0;
        // SAFETY: the context is current and the stream is alive.
        let result = unsafe {
            match self.context.pool {
                Some(pool) => {
                    try_call!(cuMemAllocFromPoolAsync(&mut address, bytes, pool as _, self.handle as _))
                }
                None => try_call!(cuMemAlloc_v2(&mut address, bytes)),
            }
        };
        if result == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        check("allocating GPU memory", result).map(|()| Some(address as usize))
    }
}
