//! The worker threads.

use std::sync::atomic::{AtomicPtr, Ordering};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

struct Pool {
    process: u32,
    /// `None` where no thread could be started; the caller's thread then does all the work.
    workers: Option<ThreadPool>,
}

/// Threads do not survive `fork`, so each process starts its own pool and leaks the one it inherited.
/// There is no lock here, because a child could inherit it locked.
fn workers() -> Option<&'static ThreadPool> {
    static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: a published pool is never freed.
        if let Some(pool) = unsafe { seen.as_ref() }.filter(|pool| pool.process == process) {
            return pool.workers.as_ref();
        }
        let workers = ThreadPoolBuilder::new().thread_name(|index| format!("broadleaf-{index}")).build().ok();
        let fresh = Box::into_raw(Box::new(Pool { process, workers }));
        if CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread won, so this pool was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

pub fn thread_count() -> u32 {
    workers().map_or(1, |pool| pool.current_num_threads() as u32)
}

/// Runs `task` for each number below `tasks`, in parallel.
pub fn run_tasks(tasks: u32, task: &(dyn Fn(u32) + Sync)) {
    match (tasks > 1).then(workers).flatten() {
        Some(pool) => pool.install(|| (0..tasks).into_par_iter().with_max_len(1).for_each(task)),
        None => (0..tasks).for_each(task),
    }
}
