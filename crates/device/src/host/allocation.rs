//! One block of memory, and who keeps it alive.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::{Error, Result, cpu};
use crate::KernelArg;

/// What was dropped, and that none of our work uses any more.
pub enum Garbage {
    Memory { address: usize, bytes: usize },
    Lender(#[expect(dead_code, reason = "it is here to be dropped")] Box<dyn Any + Send + Sync>),
    Executable(usize),
}

/// What an allocation needs of the GPU that it is on.
pub(super) trait Gpu: Sync {
    fn ordinal(&self) -> usize;
    fn discard(&self, garbage: Garbage);
}

pub(super) struct Allocation {
    /// `None` for host memory.
    gpu: Option<&'static dyn Gpu>,
    pub address: usize,
    pub bytes: usize,
    /// Set for memory that someone else allocated, and keeps it alive.
    lender: Option<Box<dyn Any + Send + Sync>>,
    /// How many graphs and aliases rely on this address.
    holds: AtomicUsize,
    pub retired: AtomicBool,
    /// The batch of GPU work that used it last.
    pub last_batch: AtomicU64,
    /// Held while a sequence of launches on it is submitted.
    pub sequence: Mutex<()>,
}

impl Allocation {
    pub fn new(
        gpu: Option<&'static dyn Gpu>,
        address: usize,
        bytes: usize,
        lender: Option<Box<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        let (holds, retired, last_batch, sequence) = Default::default();
        Arc::new(Self { gpu, address, bytes, lender, holds, retired, last_batch, sequence })
    }

    pub fn is_held(&self) -> bool {
        self.holds.load(Ordering::Acquire) > 0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // This may run in a driver callback or during a capture, where CUDA calls are forbidden.
        match (self.gpu, self.lender.take()) {
            (Some(context), Some(lender)) => context.discard(Garbage::Lender(lender)),
            (Some(context), None) => {
                context.discard(Garbage::Memory { address: self.address, bytes: self.bytes })
            }
            // SAFETY: `cpu::allocate` gave this address, and nothing refers to it any more.
            (None, None) => unsafe { cpu::free(self.address, self.bytes) },
            (None, Some(_)) => {}
        }
    }
}

/// Keeps a buffer's memory alive, and tells the structure that owns it not to move by itself.
pub struct Hold(pub(super) Arc<Allocation>);

impl Hold {
    /// What a view of the memory has as its owner.
    pub(crate) fn owner(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(super) fn new(allocation: &Arc<Allocation>) -> Self {
        allocation.holds.fetch_add(1, Ordering::AcqRel);
        Self(allocation.clone())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.fetch_sub(1, Ordering::AcqRel);
    }
}

/// The memory that a graph uses.
#[derive(Default)]
pub(super) struct Holds(Vec<Hold>);

impl Holds {
    pub fn add(&mut self, used: &[Arc<Allocation>]) {
        for allocation in used {
            // From the back, because consecutive launches mostly use the same memory.
            if !self.0.iter().rev().any(|hold| Arc::ptr_eq(&hold.0, allocation)) {
                self.0.push(Hold::new(allocation));
            }
        }
    }

    /// In one order for all graphs, so that locking them cannot deadlock.
    pub fn allocations(&self) -> Vec<Arc<Allocation>> {
        let mut allocations: Vec<_> = self.0.iter().map(|hold| hold.0.clone()).collect();
        allocations.sort_by_key(Arc::as_ptr);
        allocations
    }
}

/// The memory behind the views of one operation.
pub(super) struct Uses {
    pub allocations: Vec<Arc<Allocation>>,
    pub borrows_host: bool,
}

impl Uses {
    pub fn of(argument: &impl KernelArg) -> Self {
        let mut uses = Self { allocations: Vec::with_capacity(8), borrows_host: false };
        argument.visit_memory(&mut |owner| {
            let owner = owner.0.cast::<Allocation>();
            if owner.is_null() {
                uses.borrows_host = true;
            } else if !uses.allocations.iter().rev().take(16).any(|known| Arc::as_ptr(known) == owner) {
                // A repeat is harmless, and a full search would be quadratic in a large array of views.
                // SAFETY: an owner comes from `Arc::as_ptr` of a buffer that the view still borrows.
                uses.allocations.push(unsafe {
                    Arc::increment_strong_count(owner);
                    Arc::from_raw(owner)
                });
            }
        });
        uses
    }

    /// `gpu` is the ordinal of the device that the work runs on, or `None` for the CPU.
    pub fn check_device(&self, gpu: Option<usize>) -> Result<()> {
        let name = |gpu: Option<usize>| gpu.map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}"));
        let found = match self
            .allocations
            .iter()
            .map(|allocation| allocation.gpu.map(Gpu::ordinal))
            .find(|&found| found != gpu)
        {
            _ if self.borrows_host && gpu.is_some() => "the host".into(),
            Some(found) => name(found),
            None => return Ok(()),
        };
        Err(Error::WrongDevice { expected: name(gpu), found })
    }
}
