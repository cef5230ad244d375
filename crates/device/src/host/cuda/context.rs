//! One GPU's primary context, and all that we keep for it.

use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, OnceLock};

use cudarc::driver::sys::CUstreamCaptureMode;

use super::driver::{self, Cooperation, Driver, OLDEST_GPU};
use super::function::Function;
use super::library::{call, try_call};
use super::tracker::Tracker;
use crate::host::allocation::Garbage;
use crate::host::{DeviceInfo, Error, Result, lock};

/// It lives as long as the process. Handles are kept as integers, which threads may share.
pub struct Context {
    pub ordinal: usize,
    pub info: DeviceInfo,
    pub allocated: AtomicUsize,
    pub(super) handle: usize,
    /// `None` on a GPU without memory pools.
    pub(super) pool: Option<usize>,
    pub(super) cooperation: Cooperation,
    /// Held during a wait for the whole device, which would break a capture that began meanwhile.
    pub(super) device_wait: Mutex<()>,
    pub(super) tracker: Mutex<Tracker>,
    pub(super) garbage: Mutex<Vec<Garbage>>,
    pub(super) loop_test: OnceLock<Result<Function>>,
}

/// Makes a context current on this thread, and restores the caller's state when dropped.
pub(super) struct Entered {
    pushed: bool,
    capture_mode: CUstreamCaptureMode,
}

impl Context {
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        static STARTED: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
        Driver::get()?;
        let mut started = lock(&STARTED);
        if let Some(context) = started.iter().find(|context| context.ordinal == ordinal) {
            return Ok(context);
        }
        let context = Box::leak(Box::new(Self::start(ordinal)?));
        started.push(context);
        Ok(context)
    }

    /// The first GPU that starts, which then stays the choice. If none does, the error is the first one's.
    pub fn first_usable() -> Result<&'static Self> {
        static CHOSEN: OnceLock<usize> = OnceLock::new();
        let first = Self::get(CHOSEN.get().copied().unwrap_or(0));
        let context = first.or_else(|error| {
            (1..driver::device_count()?).find_map(|ordinal| Self::get(ordinal).ok()).ok_or(error)
        })?;
        CHOSEN.get_or_init(|| context.ordinal);
        Ok(context)
    }

    fn start(ordinal: usize) -> Result<Self> {
        let info = driver::describe(ordinal)?;
        if let Some((major, minor)) = info.compute_capability.filter(|&capability| capability < OLDEST_GPU) {
            let name = &info.name;
            return Err(Error::Unusable(format!(
                "{name} has compute capability {major}.{minor}, and 7.5 is needed"
            )));
        }
        let (device, mut handle) = (driver::handle(ordinal)?, null_mut());
        // SAFETY: the driver is started. The context is never released.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device)) }
            .map_err(|error| Error::Unusable(format!("{} did not start: {error}", info.id)))?;
        let (allocated, device_wait, tracker, garbage, loop_test) = Default::default();
        let mut context = Self {
            ordinal,
            info,
            allocated,
            handle: handle as usize,
            pool: None,
            cooperation: Cooperation::of(device)?,
            device_wait,
            tracker,
            garbage,
            loop_test,
        };
        let _entered = context.enter()?;
        context.pool = driver::create_pool(device, &context.info)?;
        Ok(context)
    }

    /// Also relaxes the thread's capture mode: otherwise a capture on any stream, by any library, would
    /// be broken by our allocating or waiting on an unrelated one.
    pub(super) fn enter(&self) -> Result<Entered> {
        let mut current = null_mut();
        let mut capture_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the context is alive, and `Entered` undoes both changes on this thread.
        unsafe {
            // In a forked child the driver refuses; `Driver::get` then gives the reason.
            call!(cuCtxGetCurrent(&mut current)).map_err(|error| Driver::get().err().unwrap_or(error))?;
            let pushed = current as usize != self.handle;
            if pushed {
                call!(cuCtxPushCurrent_v2(self.handle as _))?;
            }
            try_call!(cuThreadExchangeStreamCaptureMode(&mut capture_mode));
            Ok(Entered { pushed, capture_mode })
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        let _no_capture_begins = lock(&self.device_wait);
        let mut tracker = lock(&self.tracker);
        if tracker.captures.is_any_open() {
            return Err(Error::NotCapturable("waiting for the whole device"));
        }
        let submitted = tracker.close_all();
        drop(tracker);
        // SAFETY: the context is current.
        let wait = || unsafe { call!(cuCtxSynchronize()) };
        wait()?;
        lock(&self.tracker).forget_up_to(submitted);
        if self.collect_garbage(0)? > 0 { wait() } else { Ok(()) }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this undoes `enter`, on the same thread.
        unsafe {
            try_call!(cuThreadExchangeStreamCaptureMode(&mut self.capture_mode));
            if self.pushed {
                try_call!(cuCtxPopCurrent_v2(&mut null_mut()));
            }
        }
    }
}
