//! Several arrays in one allocation.

use super::cpu::ALIGNMENT;
use super::{Buffer, Result, Stream};
use crate::Element;

/// Cuts a structure's scratch arrays from one allocation, which is far quicker than one each.
#[doc(hidden)]
pub struct Arena {
    memory: Buffer<u8>,
    used: usize,
    measuring: bool,
}

impl Arena {
    /// Calls `arrays` twice: once to measure what it takes, and once to hand it zeroed memory.
    pub fn zeroed<S>(stream: &Stream, arrays: impl Fn(&mut Arena) -> Result<S>) -> Result<S> {
        let mut arena = Self { memory: Buffer::for_overwrite(stream, 0)?, used: 0, measuring: true };
        arrays(&mut arena)?;
        arrays(&mut Self { memory: Buffer::zeros(stream, arena.used)?, used: 0, measuring: false })
    }

    /// [`zeroed`](Self::zeroed) for scratch that is made on first use, which may be during a capture.
    pub fn on_first_use<S>(stream: &Stream, arrays: impl Fn(&mut Arena) -> Result<S>) -> Result<S> {
        stream.outside_capture(|stream| Self::zeroed(stream, arrays))
    }

    /// The next array.
    pub fn take<T: Element>(&mut self, len: usize) -> Result<Buffer<T>> {
        let start = self.used;
        let end = start.saturating_add(len.saturating_mul(size_of::<T>()));
        self.used = end.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
        self.memory.range(if self.measuring { 0..0 } else { start..end })?.cast()
    }
}
