//! A CUDA stream, and the work that can be put on it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cudarc::driver::sys;

use super::library::{call, try_call};
use super::recording::{LoopBody, capture_of};
use super::tracker::QueueKey;
use super::{Context, Function};
use crate::host::allocation::Allocation;
use crate::host::{Result, lock};

const PER_THREAD_STREAM: usize = 2;

pub(super) type Used = [Arc<Allocation>];

/// When the blocks of a launch start.
#[derive(Clone, Copy)]
pub enum Start {
    AsRoomFrees,
    /// Only then may they wait for each other.
    Together,
}

/// A pool takes memory from the driver, and hands it back, in pieces of about this size.
const POOL_GRANULE: usize = 32 << 20;

pub struct Queue {
    pub context: &'static Context,
    pub handle: usize,
    /// Unlike a handle, it is never reused.
    pub(super) id: u64,
    pub(super) owned: bool,
    submissions: AtomicU64,
    /// Set on the stream that records the body of a loop.
    pub(super) loop_body: Option<LoopBody>,
}

impl Queue {
    pub fn new(context: &'static Context) -> Result<Self> {
        let _entered = context.enter()?;
        let mut handle = null_mut();
        // SAFETY: the context is current.
        unsafe { call!(cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
        let mut queue = Self::lent(context, handle as usize);
        queue.owned = true;
        Ok(queue)
    }

    pub fn lent(context: &'static Context, handle: usize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Self { context, handle, id, owned: false, submissions: AtomicU64::new(0), loop_body: None }
    }

    pub(super) fn key(&self) -> QueueKey {
        QueueKey { id: self.id, handle: self.handle }
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        Ok(capture_of(self.handle)?.is_some())
    }

    /// Runs `enqueue`, which puts work on the stream, and keeps `used` alive for that work.
    pub fn submit(&self, used: &Used, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let _entered = self.context.enter()?;
        let mut tracker = lock(&self.context.tracker);
        if let Some(capture) = capture_of(self.handle)? {
            let holds = self.holds_of(&mut tracker.captures, &capture)?;
            lock(&holds).add(used);
            return enqueue();
        }
        tracker.register(self.key(), used)?;
        self.submissions.fetch_add(1, Relaxed);
        let outcome = enqueue();
        if self.handle == PER_THREAD_STREAM {
            // On another thread this handle means another stream, so the batch cannot be closed there.
            tracker.close_queue(self.key());
        }
        outcome
    }

    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        let submitted = {
            let _no_submission_half_done = lock(&self.context.tracker);
            self.submissions.load(Relaxed)
        };
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.handle as _))? };
        let mut tracker = lock(&self.context.tracker);
        if self.submissions.load(Relaxed) == submitted {
            tracker.forget_queue(self.key());
        }
        tracker.close_queue(self.key());
        drop(tracker);
        if self.context.collect_garbage(self.handle)? >= POOL_GRANULE {
            // The pool can release only the frees that the host has waited for. A wait for an event does not count.
            // SAFETY: the stream is alive.
            unsafe { call!(cuStreamSynchronize(self.handle as _))? };
        }
        Ok(())
    }

    pub fn wait_for(&self, other: &Queue) -> Result<()> {
        let _entered = other.context.enter()?;
        let mut event = null_mut();
        // SAFETY: both streams are alive. The driver keeps a destroyed event until it has passed.
        unsafe {
            call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let waited = call!(cuEventRecord(event, other.handle as _)).and_then(|()| {
                let _entered = self.context.enter()?;
                call!(cuStreamWaitEvent(self.handle as _, event, 0))
            });
            waited.and(call!(cuEventDestroy_v2(event)))
        }
    }

    /// # Safety
    ///
    /// `parameters` must be what `function` takes, and point only into `used`.
    pub unsafe fn launch(
        &self,
        used: &Used,
        function: Function,
        [blocks, threads]: [u32; 2],
        start: Start,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let (shared, function, stream, parameters) =
            (function.spare_shared, function.handle as _, self.handle as _, parameters.as_mut_ptr());
        // SAFETY: the caller's promise.
        self.submit(used, || unsafe {
            match start {
                Start::AsRoomFrees => call!(cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    stream,
                    parameters,
                    null_mut()
                )),
                Start::Together => call!(cuLaunchCooperativeKernel(
                    function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters
                )),
            }
        })
    }

    /// # Safety
    ///
    /// Both addresses hold `bytes` bytes inside `used`.
    pub unsafe fn copy(&self, used: &Used, to: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit(used, || unsafe {
            call!(cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, self.handle as _))
        })
    }

    /// # Safety
    ///
    /// `to` holds `bytes` bytes inside `used`.
    pub unsafe fn clear(&self, used: &Used, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit(used, || unsafe { call!(cuMemsetD8Async(to as u64, 0, bytes, self.handle as _)) })
    }

    /// # Safety
    ///
    /// `to` holds `bytes` bytes inside `used`, and `from` as many on the host.
    pub unsafe fn upload(&self, used: &Used, to: usize, from: *const u8, bytes: usize) -> Result<()> {
        let _entered = self.context.enter()?;
        // The copy can block, so it runs between two submissions and not under the tracker's lock.
        self.submit(used, || Ok(()))?;
        // SAFETY: the caller's promise. The driver has read pageable memory when it returns; for
        // page-locked memory, which it reads later, we wait.
        unsafe {
            call!(cuMemcpyHtoDAsync_v2(to as u64, from.cast(), bytes, self.handle as _))?;
            let (mut kind, mut attribute) =
                (0u32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
            call!(cuPointerGetAttributes(1, &mut attribute, &mut (&raw mut kind).cast(), from as u64))?;
            if kind != 0 {
                return self.synchronize();
            }
        }
        self.submit(used, || Ok(()))
    }

    /// # Safety
    ///
    /// `from` holds as many bytes as `host` inside `used`.
    pub unsafe fn download(&self, used: &Used, from: usize, host: &mut [u8]) -> Result<()> {
        let _entered = self.context.enter()?;
        self.submit(used, || Ok(()))?;
        // SAFETY: the caller's promise, and we wait before `host` is given back.
        unsafe {
            call!(cuMemcpyDtoHAsync_v2(host.as_mut_ptr().cast(), from as u64, host.len(), self.handle as _))?
        };
        self.synchronize()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Ok(_entered) = self.context.enter() else { return };
        lock(&self.context.tracker).abandon(self.key());
        self.context.release_lenders();
        if self.owned {
            // SAFETY: the stream is ours; the driver finishes its work before destroying it. A loop
            // body that panicked has left it capturing.
            unsafe {
                if self.loop_body.is_some() && matches!(capture_of(self.handle), Ok(Some(_))) {
                    try_call!(cuStreamEndCapture(self.handle as _, &mut null_mut()));
                }
                try_call!(cuStreamDestroy_v2(self.handle as _));
            }
        }
    }
}
