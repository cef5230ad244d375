//! Reading a structure's status, and turning the failures that nobody has read into errors.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use broadleaf_device::{Buffer, Error, Result, Stream};

use crate::Flags;
use crate::status::{Record, Rejects, Reporter, Unread};

/// What the items of an input are called, and what makes one invalid: "`item` 3 `fault`".
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    /// Such as "point".
    pub item: &'static str,
    /// Such as "is not finite".
    pub fault: &'static str,
}

impl Subject {
    /// What was wrong, in words, if anything was.
    pub fn describe(&self, rejects: &Rejects) -> Option<String> {
        let (Self { item, fault }, count) = (self, rejects.count);
        match rejects.first() {
            _ if rejects.has_bad_extent() => Some(
                "a count, offsets or a mask did not suit the array that they go with: a count is from 0 to its \
                 length, and offsets rise from 0 to at most that"
                    .into(),
            ),
            _ if count == 0 => None,
            Some(first) => Some(format!("{item} {first} {fault} ({count} in all)")),
            None => Some(format!("a {item} {fault} ({count} in all)")),
        }
    }

    /// Fails if anything was wrong.
    pub fn refuse(&self, rejects: &Rejects) -> Result<()> {
        self.describe(rejects).map_or(Ok(()), |cause| Err(Error::Invalid(cause)))
    }

    /// The error for failures other than an overflow.
    fn failure(&self, unread: &Unread) -> Option<String> {
        let lost = Self { item: "value", fault: "of a store or a splat found no voxel to hold it" };
        let flagged = |flag, cause: &str| unread.flags.intersects(flag).then(|| cause.to_owned());
        flagged(Flags::UNPLACED, "the environments are too wide to lie side by side")
            .or_else(|| {
                flagged(
                    Flags::SOLID_TOO_LARGE,
                    "the solid holds a cube of 4,096³ voxels, which no level set can",
                )
            })
            .or_else(|| flagged(Flags::TOUCHING, "forces were asked of a pair at or within dmin"))
            .or_else(|| self.describe(&unread.skipped))
            .or_else(|| lost.describe(&unread.lost))
            .or_else(|| flagged(Flags::TRUNCATED, "a result had more rows than the array for it"))
    }
}

/// The owner of a structure's status. Clones share it.
///
/// A call that waits for its own work ends with [`settle`](Self::settle). One that does not, in a capture or on
/// request, calls [`defer`](Self::defer). Any other call that waits begins with [`check`](Self::check), and so never
/// hands back what a failure left behind unless the user has [`read`](Self::read) the status since.
#[derive(Clone)]
pub struct Monitor {
    record: Buffer<Record>,
    generation: u32,
    pub(super) subject: Subject,
    /// Whether any work has gone unwatched. Until then there is nothing to check, and no wait is spent on it.
    was_deferred: Arc<AtomicBool>,
}

impl Monitor {
    /// A status in memory of its own. Not capturable.
    pub fn new(stream: &Stream, subject: Subject) -> Result<Self> {
        Ok(Self::over(Buffer::zeros(stream, 1)?, subject))
    }

    /// A status in one zeroed record that is part of another allocation.
    pub fn over(record: Buffer<Record>, subject: Subject) -> Self {
        Self { record, generation: 0, subject, was_deferred: Arc::default() }
    }

    /// The same status, for input of another kind.
    pub fn about(&self, subject: Subject) -> Self {
        Self { subject, ..self.clone() }
    }

    /// The memory of the record. It outlasts every move, so a structure locks it round launches that share scratch.
    pub fn memory(&self) -> &Buffer<Record> {
        &self.record
    }

    /// A view for kernels.
    pub fn reporter(&self) -> Reporter<'_> {
        Reporter { record: self.record.slice_mut(), generation: self.generation }
    }

    fn bytes(&self, range: Range<usize>) -> Result<Buffer<u8>> {
        self.record.cast()?.range(range)
    }

    /// Waits, and gives the record, for a caller that does not show it to the user.
    pub fn peek(&self, stream: &Stream) -> Result<Record> {
        self.record.get(stream, 0)
    }

    /// Waits, and gives the record to the user, whose later calls then no longer fail for what is in it.
    pub fn read(&self, stream: &Stream) -> Result<Record> {
        let record = self.peek(stream)?;

        let start = offset_of!(Record, unread);
        if record.has_unread() {
            self.bytes(start..start + size_of::<Unread>())?.clear(stream)?;
        }
        Ok(record)
    }

    /// Clears the sticky flags and the peaks. Capturable.
    pub fn reset(&self, stream: &Stream) -> Result<()> {
        self.bytes(offset_of!(Record, peak)..offset_of!(Record, flags))?.clear(stream)
    }

    /// Notes that work which can fail was recorded, or was submitted without a wait.
    pub fn defer(&self) {
        self.was_deferred.store(true, Relaxed);
    }

    /// Whether [`defer`](Self::defer) was ever called.
    pub fn was_deferred(&self) -> bool {
        self.was_deferred.load(Relaxed)
    }

    /// Ends a call that has submitted a run which always takes effect. Unless it is captured or is not to wait, it waits, and fails if the run
    /// skipped input.
    pub fn settle(&self, stream: &Stream, may_wait: bool) -> Result<()> {
        if !may_wait || stream.is_capturing()? {
            self.defer();
            return Ok(());
        }
        // A run that does not inherit has replaced what earlier ones left unread.
        self.subject.refuse(&self.read(stream)?.unread.skipped)
    }

    /// Waits, and fails if a write has [lost](Reporter::lose) values or [refused](Reporter::refuse_extent) its count.
    pub fn refuse_losses(&self, stream: &Stream) -> Result<()> {
        let Unread { skipped, lost, .. } = self.read(stream)?.unread;
        self.subject.refuse(&skipped).and(self.subject.refuse(&lost))
    }

    /// Fails for what nobody has read. `overflow` makes the error for an overflow, of the record and a reason.
    pub fn check<E: From<Error>>(
        &self,
        stream: &Stream,
        overflow: impl FnOnce(&Record, &'static str) -> E,
    ) -> Result<(), E> {
        if self.was_deferred() { self.judge(&self.peek(stream)?, overflow) } else { Ok(()) }
    }

    /// [`check`](Self::check) for a structure whose runs cannot overflow.
    pub fn check_input(&self, stream: &Stream) -> Result<()> {
        self.check(stream, |_, reason| Error::Invalid(reason.into()))
    }

    /// [`check`](Self::check) of a record that was fetched along with other memory.
    pub(super) fn judge<E: From<Error>>(
        &self,
        record: &Record,
        overflow: impl FnOnce(&Record, &'static str) -> E,
    ) -> Result<(), E> {
        if record.unread.flags.intersects(Flags::STALE) {
            return Err(Error::StaleGraph.into());
        }
        if record.unread.flags.intersects(Flags::OVERFLOW) {
            let reason = "that was in a graph or without a wait, and left no result; reserve more and run it again, \
                          or read status() to go on without";
            // A run that inherits may have fitted since the one that did not.
            let needed = if record.flags.intersects(Flags::OVERFLOW) { record.needed } else { record.peak };
            let mut record = *record;
            record.needed = needed;
            return Err(overflow(&record, reason));
        }
        match self.subject.failure(&record.unread) {
            Some(cause) => {
                Err(Error::Invalid(format!("in a graph or without a wait, {cause}; read status() to go on"))
                    .into())
            }
            None => Ok(()),
        }
    }

    /// Says that the structure leaves `old` for new memory. A graph from before then refuses to launch if it is ours,
    /// and raises [`Flags::STALE`] if it is another library's. Not capturable.
    pub fn leave<T: broadleaf_device::Element>(&mut self, stream: &Stream, old: &Buffer<T>) -> Result<()> {
        let (generation, start) = (self.generation.wrapping_add(1), offset_of!(Record, generation));
        self.bytes(start..start + size_of::<u32>())?.write(stream, &generation.to_ne_bytes())?;
        if old.is_held() {
            self.defer();
        }
        old.retire();
        self.generation = generation;
        Ok(())
    }
}
