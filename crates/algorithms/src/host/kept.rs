//! Scratch that only some searches need.

use std::sync::{Arc, Mutex, PoisonError};

use broadleaf_device::Stream;

use super::error::Result;
use super::growth::with_headroom;

/// Memory for a number of items that is made on first use, in a capture too, and then kept.
pub struct Kept<T>(Mutex<Option<Made<T>>>);

struct Made<T> {
    memory: Arc<T>,
    room: usize,
    is_captured: bool,
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Kept<T> {
    /// What was kept if it has room for `items`, and else what `make` gives for a room of at most `limit`.
    ///
    /// A graph holds on to what it has used, and another library may replay it at any time. So captures and direct calls
    /// never share memory, but for the first capture, which takes over that of the calls before it.
    pub fn with_room(
        &self,
        stream: &Stream,
        [items, limit]: [usize; 2],
        make: impl FnOnce(&Stream, usize) -> Result<T>,
    ) -> Result<Arc<T>> {
        let (mut kept, is_captured) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), stream.is_capturing()?);
        let room = match kept.as_mut() {
            Some(made) if made.room < items => limit.min(with_headroom(items as u64) as usize).max(items),
            Some(made) if is_captured || !made.is_captured => {
                made.is_captured = is_captured;
                return Ok(made.memory.clone());
            }
            _ => items,
        };
        let memory = Arc::new(stream.outside_capture(|stream| Ok(make(stream, room)))??);
        Ok(kept.insert(Made { memory, room, is_captured }).memory.clone())
    }
}
