//! Which pending work uses which memory.
//!
//! Work submitted to a stream joins that stream's open batch, which keeps its memory alive. A batch is
//! closed by recording an event, and forgotten when the event has passed. A stream that wants memory
//! last used in another's batch closes that batch and waits for its event. So a steady loop on one
//! stream records no events at all.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUresult};

use super::library::{call, try_call};
use super::recording::{Captures, capture_of};
use crate::host::Result;
use crate::host::allocation::Allocation;

/// An open batch that holds more than this is closed, so that it lets go of dropped buffers.
const LONGEST_BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open {
        stream: usize,
    },
    Closed {
        event: usize,
    },
    /// Its stream went away during a capture, when no event could be recorded. Only a wait for the
    /// whole device ends it.
    Orphaned,
}

/// What tells a queue from the others.
#[derive(Clone, Copy)]
pub struct QueueKey {
    pub id: u64,
    pub handle: usize,
}

struct Batch {
    id: u64,
    queue: u64,
    state: State,
    used: Vec<Arc<Allocation>>,
}

/// Every method needs the context to be current.
#[derive(Default)]
pub struct Tracker {
    last_id: u64,
    batches: Vec<Batch>,
    spare_events: Vec<usize>,
    pub captures: Captures,
}

impl Tracker {
    /// Orders `queue` after the last use of each allocation, and keeps them for its next work. The
    /// caller submits that work before it unlocks the tracker.
    pub fn register(&mut self, queue: QueueKey, used: &[Arc<Allocation>]) -> Result<()> {
        if self
            .open_batch(queue)
            .is_some_and(|open| self.batches[open].used.len() > LONGEST_BATCH.max(2 * used.len()))
        {
            self.close_queue(queue);
        }
        let open = self.open_batch(queue).unwrap_or_else(|| {
            self.last_id += 1;
            let state = State::Open { stream: queue.handle };
            self.batches.push(Batch { id: self.last_id, queue: queue.id, state, used: Vec::new() });
            self.batches.len() - 1
        });
        let (id, mut awaited) = (self.batches[open].id, 0);
        for allocation in used {
            let last = allocation.last_batch.load(Relaxed);
            if last == id {
                continue;
            }
            if last != awaited
                && let Ok(earlier) = self.batches.binary_search_by_key(&last, |batch| batch.id)
                && self.batches[earlier].queue != queue.id
                && let Some(event) = self.close(earlier)
            {
                // SAFETY: the stream and the event are alive.
                unsafe { call!(cuStreamWaitEvent(queue.handle as _, event as _, 0))? };
                awaited = last;
            }
            allocation.last_batch.store(id, Relaxed);
            self.batches[open].used.push(allocation.clone());
        }
        Ok(())
    }

    fn open_batch(&self, queue: QueueKey) -> Option<usize> {
        self.batches
            .iter()
            .rposition(|batch| batch.queue == queue.id && matches!(batch.state, State::Open { .. }))
    }

    pub fn take_event(&mut self) -> Result<usize> {
        if let Some(event) = self.spare_events.pop() {
            return Ok(event);
        }
        let mut event = null_mut();
        // SAFETY: the context is current.
        unsafe { call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))? };
        Ok(event as usize)
    }

    /// The batch's event, or `None` if its stream has begun a capture and cannot record one now.
    fn close(&mut self, batch: usize) -> Option<usize> {
        match self.batches[batch].state {
            State::Closed { event } => Some(event),
            State::Open { stream } if matches!(capture_of(stream), Ok(None)) => {
                let event = self.take_event().ok()?;
                // SAFETY: a queue closes or orphans its batch before its stream goes away.
                unsafe { call!(cuEventRecord(event as _, stream as _)).ok()? };
                self.batches[batch].state = State::Closed { event };
                Some(event)
            }
            _ => None,
        }
    }

    /// Closes the queue's batch, and forgets the batches that are done.
    pub fn close_queue(&mut self, queue: QueueKey) {
        // SAFETY: the events are alive.
        let has_passed = |event| unsafe { try_call!(cuEventQuery(event as _)) } == CUresult::CUDA_SUCCESS;
        self.forget(|batch| matches!(batch.state, State::Closed { event } if has_passed(event)));
        if let Some(open) = self.open_batch(queue) {
            self.close(open);
        }
    }

    /// Lets the memory go that only finished work still holds.
    pub fn release_dropped(&mut self, queue: QueueKey) {
        let is_dropped = |allocation: &Arc<Allocation>| Arc::strong_count(allocation) == 1;
        if self.batches.iter().any(|batch| {
            batch.state != State::Open { stream: queue.handle } || batch.used.iter().any(is_dropped)
        }) {
            self.close_queue(queue);
        }
    }

    pub fn abandon(&mut self, queue: QueueKey) {
        self.captures.forget_queue(queue.id);
        self.close_queue(queue);
        if let Some(open) = self.open_batch(queue) {
            self.batches[open].state = State::Orphaned;
        }
    }

    /// Closes every batch before a wait for the device, and returns the last one's id.
    pub fn close_all(&mut self) -> u64 {
        for batch in 0..self.batches.len() {
            self.close(batch);
        }
        self.last_id
    }

    /// Closes every batch that can be closed, and returns their events.
    pub fn pending_events(&mut self) -> Vec<usize> {
        (0..self.batches.len()).filter_map(|batch| self.close(batch)).collect()
    }

    pub fn forget_up_to(&mut self, id: u64) {
        self.forget(|batch| batch.id <= id);
    }

    /// After a wait for the queue, in which nothing more was submitted to it.
    pub fn forget_queue(&mut self, queue: QueueKey) {
        self.forget(|batch| batch.queue == queue.id);
    }

    fn forget(&mut self, mut is_done: impl FnMut(&Batch) -> bool) {
        for batch in self.batches.extract_if(.., |batch| is_done(batch)) {
            if let State::Closed { event } = batch.state {
                self.spare_events.push(event);
            }
        }
    }
}
