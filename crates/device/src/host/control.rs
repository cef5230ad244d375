//! Letting a buffer steer a stream: handing it to another library, and looping on its value.

use super::stream::Backend;
use super::{Buffer, Error, Result, Stream};

impl Stream {
    /// Declares that another library's next work on this stream uses `buffer`, so that it comes after
    /// our work on it, and a capture in progress keeps the buffer alive.
    pub fn acquire<T: crate::Element>(&self, buffer: &Buffer<T>) -> Result<()> {
        let uses = self.checked_uses(&buffer.slice())?;
        match self.backend() {
            Backend::Cpu(recorder) => recorder.submit(uses, || ()),
            Backend::Cuda(queue) => queue.submit(&uses.allocations, || Ok(())),
        }
    }

    /// Repeats `body` while the first item of `condition` is not zero, testing before each round.
    ///
    /// In a capture `body` is recorded once and the device runs the loop, which needs a CUDA 12.4
    /// driver. Otherwise the host reads the condition each round. `body` must submit its work to the
    /// stream that it is given.
    pub fn repeat_while<E: From<Error>>(
        &self,
        condition: &Buffer<u32>,
        mut body: impl FnMut(&Stream) -> Result<(), E>,
    ) -> Result<(), E> {
        let condition = condition.range(0..1)?;
        let uses = self.checked_uses(&condition.slice())?;
        if !self.is_capturing()? {
            while condition.get(self, 0)? != 0 {
                body(self)?;
            }
            return Ok(());
        }
        match self.backend() {
            Backend::Cpu(recorder) => {
                recorder.record_loop(move || condition.slice().load(0u32) != 0, uses, || body(self))
            }
            Backend::Cuda(queue) => {
                let inner = Self::from_queue(queue.begin_loop(condition.address(), &uses.allocations)?);
                let Backend::Cuda(inner_queue) = inner.backend() else { unreachable!("made from a queue") };
                let recorded = body(&inner);
                inner_queue.end_loop(recorded.is_ok())?;
                recorded
            }
        }
    }
}
