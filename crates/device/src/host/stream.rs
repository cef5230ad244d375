//! Ordered queues of work.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::allocation::Uses;
use super::cpu::{self, Recorder};
use super::cuda::Queue;
use super::{Device, Error, Result};
use crate::{Slice, SliceMut};

/// A queue of work on one device. Clones are the same stream.
///
/// A GPU stream returns before its work is done. A CPU stream does the work in the call, unless it is
/// being captured.
#[derive(Clone)]
pub struct Stream(Arc<Shared>);

struct Shared {
    backend: Backend,
    launches: AtomicU64,
    waits: AtomicU64,
}

pub(super) enum Backend {
    Cpu(Recorder),
    Cuda(Queue),
}

impl Stream {
    /// A new stream, which does not synchronize with CUDA's default stream.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(match device.cuda {
            None => Self::of(Backend::Cpu(Recorder::default())),
            Some(context) => Self::from_queue(Queue::new(context)?),
        })
    }

    /// Uses someone else's `CUstream`; 0 is the default stream. Work joins any capture begun on it.
    ///
    /// # Safety
    ///
    /// `handle` must be a stream of the GPU's primary context until every clone of the result is
    /// dropped. The per-thread default stream must be used on this thread only.
    pub unsafe fn from_foreign(device: &Device, handle: usize) -> Result<Self> {
        let context =
            device.cuda.ok_or_else(|| Error::Invalid("a CUDA stream cannot run work on the CPU".into()))?;
        Ok(Self::from_queue(Queue::lent(context, handle)))
    }

    pub(super) fn from_queue(queue: Queue) -> Self {
        Self::of(Backend::Cuda(queue))
    }

    fn of(backend: Backend) -> Self {
        Self(Arc::new(Shared { backend, launches: AtomicU64::new(0), waits: AtomicU64::new(0) }))
    }

    /// The kernels that it has been given and the times that the host has waited for it, or on the CPU would have.
    /// Tests hold calls to what they promise by these.
    #[doc(hidden)]
    pub fn launches_and_waits(&self) -> [u64; 2] {
        [self.0.launches.load(Relaxed), self.0.waits.load(Relaxed)]
    }

    pub(super) fn count_launch(&self) {
        self.0.launches.fetch_add(1, Relaxed);
    }

    pub(super) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        match self.backend() {
            Backend::Cpu(_) => Device::cpu(),
            Backend::Cuda(queue) => Device { cuda: Some(queue.context) },
        }
    }

    /// The `CUstream`, to hand to other libraries, or `None` on the CPU.
    pub fn cuda_handle(&self) -> Option<usize> {
        match self.backend() {
            Backend::Cpu(_) => None,
            Backend::Cuda(queue) => Some(queue.handle),
        }
    }

    /// Whether it is CUDA's legacy default stream, which has two handles.
    pub(super) fn is_default(&self) -> bool {
        matches!(self.cuda_handle(), Some(0 | 1))
    }

    /// Whether work is being recorded in a graph, ours or someone else's, and not run.
    pub fn is_capturing(&self) -> Result<bool> {
        match self.backend() {
            Backend::Cpu(recorder) => Ok(recorder.is_recording()),
            Backend::Cuda(queue) => queue.is_capturing(),
        }
    }

    /// Fails with [`Error::NotCapturable`], naming `action`, if the stream is capturing.
    pub fn refuse_capture(&self, action: &'static str) -> Result<()> {
        if self.is_capturing()? { Err(Error::NotCapturable(action)) } else { Ok(()) }
    }

    /// Gives `work` this stream or, in a capture, another that it then waits for. So scratch that is made on
    /// first use can be made there too.
    pub fn outside_capture<T>(&self, work: impl FnOnce(&Stream) -> Result<T>) -> Result<T> {
        if !self.is_capturing()? {
            return work(self);
        }
        let aside = Stream::new(&self.device())?;
        let made = work(&aside)?;
        aside.synchronize().map(|()| made)
    }

    /// What `place` holds. If it is empty it is filled first, [outside any capture](Self::outside_capture).
    pub fn on_first_use<'a, T, E: From<Error>>(
        &self,
        place: &'a OnceLock<T>,
        make: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<&'a T, E> {
        if let Some(made) = place.get() {
            return Ok(made);
        }
        let made = self.outside_capture(|stream| Ok(make(stream)))??;
        Ok(place.get_or_init(|| made))
    }

    /// Waits for the work submitted so far. Not capturable.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_capture("waiting for a stream")?;
        self.0.waits.fetch_add(1, Relaxed);
        match self.backend() {
            Backend::Cpu(_) => Ok(()),
            Backend::Cuda(queue) => queue.synchronize(),
        }
    }

    /// Makes later work on this stream wait for the work submitted to `other` so far.
    ///
    /// Only work by other libraries needs this: ours is ordered by the buffers that it uses.
    pub fn wait_for(&self, other: &Stream) -> Result<()> {
        match (self.backend(), other.backend()) {
            (_, Backend::Cpu(_)) => Ok(()),
            (Backend::Cpu(_), Backend::Cuda(_)) => other.synchronize(),
            (Backend::Cuda(queue), Backend::Cuda(other)) => queue.wait_for(other),
        }
    }

    pub(crate) fn hold_all(&self, view: &impl crate::KernelArg) -> Result<Vec<super::Hold>> {
        let uses = self.checked_uses(view)?;
        if uses.borrows_host {
            return Err(Error::Invalid("a view of a host slice cannot be kept".into()));
        }
        Ok(uses.allocations.iter().map(super::Hold::new).collect())
    }

    pub(super) fn checked_uses(&self, argument: &impl crate::KernelArg) -> Result<Uses> {
        let uses = Uses::of(argument);
        uses.check_device(self.device().cuda_ordinal())?;
        Ok(uses)
    }

    pub(super) fn upload(&self, target: SliceMut<'_, u8>, host: Slice<'_, u8>) -> Result<()> {
        self.refuse_capture("copying from the host")?;
        let uses = self.checked_uses(&target)?;
        let (to, from, bytes) = (target.pointer().cast_mut(), host.pointer(), target.len().min(host.len()));
        // SAFETY: both views hold `bytes` bytes, and the target is on this device.
        unsafe {
            match self.backend() {
                _ if bytes == 0 => {}
                Backend::Cpu(_) => cpu::copy(to as usize, Some(from as usize), bytes),
                Backend::Cuda(queue) => queue.upload(&uses.allocations, to as usize, from, bytes)?,
            }
        }
        Ok(())
    }

    pub(super) fn download(&self, source: Slice<'_, u8>, host: &mut [u8]) -> Result<()> {
        self.refuse_capture("reading a result on the host")?;
        self.0.waits.fetch_add(1, Relaxed);
        let uses = self.checked_uses(&source)?;
        let host = &mut host[..source.len()];
        // SAFETY: the source is on this device and as long as `host`.
        unsafe {
            match self.backend() {
                _ if host.is_empty() => {}
                Backend::Cpu(_) => {
                    cpu::copy(host.as_mut_ptr() as usize, Some(source.pointer() as usize), host.len())
                }
                Backend::Cuda(queue) => queue.download(&uses.allocations, source.pointer() as usize, host)?,
            }
        }
        Ok(())
    }

    pub(super) fn copy(&self, target: SliceMut<'_, u8>, source: Slice<'_, u8>) -> Result<()> {
        let uses = self.checked_uses(&[*target, source])?;
        let (to, from, bytes) =
            (target.pointer() as usize, source.pointer() as usize, target.len().min(source.len()));
        // SAFETY: both views hold `bytes` bytes on this device, and `uses` keeps them alive.
        unsafe {
            match self.backend() {
                _ if bytes == 0 => Ok(()),
                Backend::Cpu(recorder) => recorder.submit(uses, move || cpu::copy(to, Some(from), bytes)),
                Backend::Cuda(queue) => queue.copy(&uses.allocations, to, from, bytes),
            }
        }
    }

    pub(super) fn clear(&self, target: SliceMut<'_, u8>) -> Result<()> {
        let uses = self.checked_uses(&target)?;
        let (to, bytes) = (target.pointer() as usize, target.len());
        // SAFETY: the view holds `bytes` bytes on this device, and `uses` keeps them alive.
        unsafe {
            match self.backend() {
                _ if bytes == 0 => Ok(()),
                Backend::Cpu(recorder) => recorder.submit(uses, move || cpu::copy(to, None, bytes)),
                Backend::Cuda(queue) => queue.clear(&uses.allocations, to, bytes),
            }
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.device())
    }
}
