//! Recording work once and replaying it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::allocation::{Allocation, Holds};
use super::cpu::Steps;
use super::cuda::Executable;
use super::stream::Backend;
use super::{Device, Error, Result, Stream};

/// Recorded work: a CUDA graph, or a list of steps on the CPU. It keeps the buffers it uses alive,
/// and each launch reads what they hold then.
pub struct Graph {
    device: Device,
    work: Work,
    used: Vec<Arc<Allocation>>,
    _holds: Holds,
}

enum Work {
    Cpu(Steps),
    Cuda(Executable),
}

/// A capture in progress. Dropping it abandons what was recorded.
#[must_use = "dropping a capture abandons it"]
pub struct Capture {
    stream: Stream,
    open: bool,
}

impl Graph {
    /// Records the work that `body` submits to the stream that it is given, without running it. CUDA cannot record its default
    /// stream, so `body` is then given another.
    pub fn capture<E: From<Error>>(
        stream: &Stream,
        body: impl FnOnce(&Stream) -> Result<(), E>,
    ) -> Result<Self, E> {
        let stream = if stream.is_default() { &Stream::new(&stream.device())? } else { stream };
        let capture = Self::begin(stream)?;
        body(stream)?;
        Ok(capture.finish()?)
    }

    /// Starts recording `stream`, for callers that cannot use a closure.
    pub fn begin(stream: &Stream) -> Result<Capture> {
        stream.refuse_capture("starting another capture")?;
        if stream.is_default() {
            return Err(Error::NotCapturable("work on the default stream"));
        }
        match stream.backend() {
            Backend::Cpu(recorder) => recorder.begin(),
            Backend::Cuda(queue) => queue.begin_capture()?,
        }
        Ok(Capture { stream: stream.clone(), open: true })
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs the recorded work on any stream of the same device.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        stream.device().expect_same(&self.device)?;
        stream.refuse_capture("launching another graph")?;
        if self.used.iter().any(|allocation| allocation.retired.load(Ordering::Acquire)) {
            return Err(Error::StaleGraph);
        }
        let _sequences: Vec<_> =
            self.used.iter().map(|allocation| super::lock(&allocation.sequence)).collect();
        match (&self.work, stream.backend()) {
            (Work::Cuda(executable), Backend::Cuda(queue)) => queue.launch_graph(&self.used, executable),
            (Work::Cpu(steps), _) => {
                steps.run();
                Ok(())
            }
            (Work::Cuda(_), Backend::Cpu(_)) => unreachable!("the devices are the same"),
        }
    }
}

impl Capture {
    /// Ends the capture.
    pub fn finish(mut self) -> Result<Graph> {
        self.end()
    }

    fn end(&mut self) -> Result<Graph> {
        self.open = false;
        let (work, holds) = match self.stream.backend() {
            Backend::Cpu(recorder) => {
                let (steps, holds) = recorder.end();
                (Work::Cpu(steps), holds)
            }
            Backend::Cuda(queue) => {
                let (executable, holds) = queue.end_capture()?;
                (Work::Cuda(executable), holds)
            }
        };
        Ok(Graph { device: self.stream.device(), work, used: holds.allocations(), _holds: holds })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if self.open {
            // The caller is already leaving with the error that matters.
            let _ = self.end();
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({})", self.device)
    }
}
