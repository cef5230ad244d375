//! Memory that some searches need, which is made when they first do, in a capture too.

use std::sync::{Arc, Mutex, PoisonError};

use broadleaf_algorithms::{Scanner, with_headroom};
use broadleaf_device::{Arena, Stream};

use super::memory::{Kind, Memory};
use crate::Result;

#[derive(Default)]
pub(crate) struct Scratch {
    /// In `f32` and in `f64`.
    queries: [Mutex<Option<Arc<Memory>>>; 2],
    rows: Mutex<Option<Arc<Scanner>>>,
}

/// What was kept if it `suits`, and else something new, which is then kept. A graph holds on to what it has used.
fn kept_or_made<T>(
    stream: &Stream,
    kept: &Mutex<Option<Arc<T>>>,
    suits: impl Fn(&T) -> bool,
    make: impl FnOnce(&Stream, Option<&T>) -> Result<T>,
) -> Result<Arc<T>> {
    let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(kept) = kept.as_ref().filter(|kept| suits(kept)) {
        return Ok(kept.clone());
    }
    let made = stream.outside_capture(|stream| Ok(make(stream, kept.as_deref())))??;
    Ok(kept.insert(Arc::new(made)).clone())
}

impl Scratch {
    /// Room to sort queries in. A direct call does not take a graph's, which another library may be replaying.
    pub fn for_queries(&self, stream: &Stream, rows: usize, kind: Kind) -> Result<Arc<Memory>> {
        let is_capturing = stream.is_capturing()?;
        kept_or_made(
            stream,
            &self.queries[usize::from(kind.is_double)],
            |memory| memory.ranks.len() >= rows && (is_capturing || !memory.header.is_held()),
            |stream, old| {
                let is_growing = old.is_some_and(|old| old.ranks.len() < rows);
                let room =
                    if is_growing { with_headroom(rows as u64).min(i32::MAX as u64) as usize } else { rows };
                Memory::new(stream, room, kind)
            },
        )
    }

    /// A count for each of so many points.
    pub fn for_counts(&self, stream: &Stream, points: usize) -> Result<Arc<Scanner>> {
        let is_capturing = stream.is_capturing()?;
        kept_or_made(
            stream,
            &self.rows,
            |scanner| scanner.sums().len() == points + 1 && (is_capturing || !scanner.sums().is_held()),
            |stream, _| Ok(Arena::zeroed(stream, |arena| Scanner::take(arena, points))?),
        )
    }
}
