//! Structures that several Python threads can reach.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use crate::error::{Failure, Result, invalid};

/// A lock that fails where waiting would never end.
pub struct Shared<T> {
    value: Mutex<T>,
    /// The process that last took it, and the thread that has it or zero.
    process: AtomicU32,
    thread: AtomicUsize,
}

#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Guard<'a, T>(
    #[deref(forward)]
    #[deref_mut(forward)]
    MutexGuard<'a, T>,
    &'a Shared<T>,
);

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark) as usize)
}

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), process: std::process::id().into(), thread: 0.into() }
    }

    pub fn lock(&self) -> Result<Guard<'_, T>> {
        let guard = match self.value.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(_) if self.thread.load(Relaxed) == this_thread() => {
                return Err(invalid("a callback cannot use the object that called it"));
            }
            Err(_) if self.process.load(Relaxed) != std::process::id() => {
                let message = "another thread was using this object when the process forked";
                return Err(Failure::Named("DeviceError", message.into()));
            }
            Err(_) => self.value.lock().unwrap_or_else(PoisonError::into_inner),
        };
        self.process.store(std::process::id(), Relaxed);
        self.thread.store(this_thread(), Relaxed);
        Ok(Guard(guard, self))
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.1.thread.store(0, Relaxed);
    }
}

pub struct Guards<'a, T>(Vec<Guard<'a, T>>);

/// Takes each lock once, and in the order of their addresses, so that no two calls deadlock.
pub fn lock_all<'a, T>(all: impl IntoIterator<Item = &'a Shared<T>>) -> Result<Guards<'a, T>> {
    let mut distinct: Vec<_> = all.into_iter().collect();
    distinct.sort_by_key(|shared| std::ptr::from_ref(*shared));
    distinct.dedup_by_key(|shared| std::ptr::from_ref(*shared));
    distinct.into_iter().map(Shared::lock).collect::<Result<_>>().map(Guards)
}

impl<T> Guards<'_, T> {
    /// One of those that were locked.
    pub fn of(&self, shared: &Shared<T>) -> &T {
        &self.0[self.0.partition_point(|guard| std::ptr::from_ref(guard.1) < std::ptr::from_ref(shared))]
    }
}
