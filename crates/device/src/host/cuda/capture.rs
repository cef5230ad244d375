//! Stream capture, and keeping alive what a captured graph uses.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self};

use super::library::call;
use super::queue::Used;
use super::recording::{CaptureInfo, Captures, SharedHolds, capture_of};
use super::{Context, Queue};
use crate::host::allocation::{Garbage, Gpu, Holds};
use crate::host::{Result, lock};

/// An instantiated graph.
pub struct Executable {
    context: &'static Context,
    handle: usize,
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.context.discard(Garbage::Executable(self.handle));
    }
}

/// The driver calls this, on a thread of its own, when a graph and all its launches are gone.
unsafe extern "C" fn release_holds(holds: *mut c_void) {
    // SAFETY: the pointer came from `Arc::into_raw`, and the driver calls once.
    drop(unsafe { Arc::from_raw(holds.cast::<Mutex<Holds>>()) });
}

impl Queue {
    /// The graph owns the holds through a CUDA user object, so they last as long as it does, whoever
    /// began the capture.
    pub(super) fn holds_of(&self, captures: &mut Captures, capture: &CaptureInfo) -> Result<SharedHolds> {
        if let Some(body) = &self.loop_body {
            return Ok(body.holds.clone());
        }
        captures.streams.insert(self.id, self.handle);
        if let Some(holds) =
            captures.holds.iter().rfind(|(id, _)| *id == capture.id).and_then(|(_, holds)| holds.upgrade())
        {
            return Ok(holds);
        }
        let (holds, mut object) = (SharedHolds::default(), null_mut());
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let move_reference = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        // SAFETY: the object owns one reference to the holds, and the graph takes the object.
        unsafe {
            call!(cuUserObjectCreate(
                &mut object,
                Arc::into_raw(holds.clone()) as _,
                Some(release_holds),
                1,
                no_sync
            ))?;
            call!(cuGraphRetainUserObject(capture.graph, object, 1, move_reference))?;
        }
        captures.holds.retain(|(_, holds)| holds.strong_count() > 0);
        captures.holds.push((capture.id, Arc::downgrade(&holds)));
        Ok(holds)
    }

    pub fn begin_capture(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        let _no_device_wait = lock(&self.context.device_wait);
        let mut tracker = lock(&self.context.tracker);
        tracker.close_queue(self.key());
        tracker.captures.streams.insert(self.id, self.handle);
        // SAFETY: the stream is alive. The relaxed mode leaves other threads and libraries free to work.
        unsafe {
            call!(cuStreamBeginCapture_v2(
                self.handle as _,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
            ))
        }
    }

    /// The holds are taken out of the user object, which the driver releases only some time after the
    /// graph is destroyed: dropping our own graph must free a structure to grow at once.
    pub fn end_capture(&self) -> Result<(Executable, Holds)> {
        let _entered = self.context.enter()?;
        let holds = capture_of(self.handle)
            .ok()
            .flatten()
            .map(|capture| self.holds_of(&mut lock(&self.context.tracker).captures, &capture));
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: the stream is capturing, and an executable does not need the graph it came from.
        unsafe {
            call!(cuStreamEndCapture(self.handle as _, &mut graph))?;
            let instantiated = call!(cuGraphInstantiateWithFlags(&mut executable, graph, 0));
            instantiated.and(call!(cuGraphDestroy(graph)))?;
        }
        let executable = Executable { context: self.context, handle: executable as usize };
        Ok((
            executable,
            holds.transpose()?.map(|holds| std::mem::take(&mut *lock(&holds))).unwrap_or_default(),
        ))
    }

    pub fn launch_graph(&self, used: &Used, executable: &Executable) -> Result<()> {
        // SAFETY: the executable and the stream are alive, and `used` is the graph's memory.
        self.submit(used, || unsafe { call!(cuGraphLaunch(executable.handle as _, self.handle as _)) })
    }
}
