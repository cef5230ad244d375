//! Graphs on the CPU: a stream either runs a step or appends it to a list.

use std::sync::Mutex;

use crate::host::allocation::{Holds, Uses};
use crate::host::{Error, Result, lock};

type Step<'a> = Box<dyn Fn() + Send + Sync + 'a>;

#[derive(Default)]
pub struct Steps(Vec<Step<'static>>);

impl Steps {
    pub fn run(&self) {
        self.0.iter().for_each(|step| step());
    }
}

#[derive(Default)]
struct Recording {
    steps: Steps,
    holds: Holds,
}

#[derive(Default)]
pub struct Recorder(Mutex<Option<Recording>>);

impl Recorder {
    pub fn is_recording(&self) -> bool {
        lock(&self.0).is_some()
    }

    pub fn begin(&self) {
        *lock(&self.0) = Some(Recording::default());
    }

    pub fn end(&self) -> (Steps, Holds) {
        let Recording { steps, holds } = lock(&self.0).take().unwrap_or_default();
        (steps, holds)
    }

    pub fn submit(&self, uses: Uses, step: impl Fn() + Send + Sync + 'static) -> Result<()> {
        // SAFETY: the step borrows nothing.
        unsafe { self.submit_borrowing(uses, step) }
    }

    /// # Safety
    ///
    /// `step` may borrow only the memory in `uses`.
    pub unsafe fn submit_borrowing<'a>(&self, uses: Uses, step: impl Fn() + Send + Sync + 'a) -> Result<()> {
        if let Some(recording) = &mut *lock(&self.0) {
            if uses.borrows_host {
                return Err(Error::NotCapturable("reading a host array"));
            }
            recording.holds.add(&uses.allocations);
            // SAFETY: the holds, which stay with the steps, keep alive all that the step borrows.
            recording.steps.0.push(unsafe { std::mem::transmute::<Step<'a>, Step<'static>>(Box::new(step)) });
            return Ok(());
        }
        step();
        Ok(())
    }

    /// Turns the steps that `body` records into one step that repeats them.
    pub fn record_loop<E: From<Error>>(
        &self,
        goes_on: impl Fn() -> bool + Send + Sync + 'static,
        uses: Uses,
        body: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let start = lock(&self.0).as_ref().map_or(0, |recording| recording.steps.0.len());
        let recorded = body();
        let steps = lock(&self.0).as_mut().map(|recording| Steps(recording.steps.0.split_off(start)));
        recorded?;
        let steps = steps.ok_or_else(|| Error::Invalid("the capture was ended inside a loop".into()))?;
        Ok(self.submit(uses, move || {
            while goes_on() {
                steps.run();
            }
        })?)
    }
}
