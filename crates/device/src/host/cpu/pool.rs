//! The worker threads.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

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

/// Runs `task` for each number below `tasks`, in parallel. The caller works too, so that a short job does
/// not wait for threads to wake.
pub fn run_tasks(tasks: u32, task: &(dyn Fn(u32) + Sync)) {
    let Some(pool) = (tasks > 1).then(workers).flatten() else { return (0..tasks).for_each(task) };
    let next = AtomicU32::new(0);
    let work = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&taken| taken < tasks)
            .for_each(task)
    };
    pool.in_place_scope(|scope| {
        for _ in 1..tasks.min(pool.current_num_threads() as u32) {
            scope.spawn(|_| work());
        }
        work();
    });
}
