//! How work on a structure went, as its kernels record it. A *run* is one build, search or step.

use broadleaf_device::{KernelArg, Place, SliceMut, field};
use bytemuck::{Pod, Zeroable};

use crate::Flags;

/// The room that a run needed at each level of a structure. One with a single capacity uses the first.
pub type Needs = [u64; 4];

/// The items of an input that could not be used. Zeros are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Rejects {
    /// How many there are. It saturates.
    pub count: u32,
    /// The complement of the lowest index, so that a maximum finds it and zero stands for none.
    inverted_first: u32,
    /// Not zero if an array that says how many items there are, such as a count or offsets, did not suit them.
    bad_extent: u32,
}

impl Rejects {
    /// The index to give for an item that has none in any input array.
    pub const UNNAMED: u32 = u32::MAX;

    /// Counts an item, from any thread.
    #[inline(always)]
    pub fn add(rejects: Place<'_, Self>, index: u32) {
        field!(rejects, count).fetch_add(1);
        if field!(rejects, inverted_first).load() < !index {
            field!(rejects, inverted_first).fetch_max(!index);
        }
    }

    /// Notes a count or offsets that do not suit their array, from any thread.
    #[inline(always)]
    pub fn flag_extent(rejects: Place<'_, Self>) {
        field!(rejects, bad_extent).set_bits(1);
    }

    /// The lowest index among them, if they have indices.
    #[inline(always)]
    pub fn first(&self) -> Option<u32> {
        (self.inverted_first != 0).then_some(!self.inverted_first)
    }

    /// Whether a count or offsets did not suit their array.
    #[inline(always)]
    pub fn has_bad_extent(&self) -> bool {
        self.bad_extent != 0
    }

    /// Whether anything was wrong.
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.count | self.bad_extent != 0
    }

    /// The rejects that are still a failure where the user may have asked for invalid items to be skipped.
    #[inline(always)]
    pub fn unless_skipping(self, skips_invalid: bool) -> Self {
        if skips_invalid { Self { bad_extent: self.bad_extent, ..Self::zeroed() } } else { self }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            inverted_first: self.inverted_first.max(other.inverted_first),
            bad_extent: self.bad_extent | other.bad_extent,
        }
    }
}

/// The failures that nobody has been told of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Unread {
    pub flags: Flags,
    pub skipped: Rejects,
    pub lost: Rejects,
}

/// A structure's status, which lives on the device and stays where it is when the structure moves.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// What the last run needed, whether or not it fit.
    pub needed: Needs,
    /// The most that was needed since the reset.
    pub peak: Needs,
    /// Everything that went wrong since the reset. It follows the peak, so that one clear resets both.
    pub sticky: Flags,
    /// What went wrong in the last run.
    pub flags: Flags,
    /// The input that the last run skipped.
    pub skipped: Rejects,
    /// Counts the runs that replaced the contents, so that data which goes with one of them can be told from the next.
    pub version: u32,
    /// Counts the moves to new memory. A kernel carries the value from when it was recorded, and so knows it is stale.
    pub(crate) generation: u32,
    /// The input that the run in progress has skipped so far.
    pending: Rejects,
    pub(crate) unread: Unread,
    padding: u32,
}

impl Record {
    /// The flags that nobody has been told of.
    pub fn unread_flags(&self) -> Flags {
        self.unread.flags
    }

    /// Whether anything has gone wrong that nobody has been told of.
    pub fn has_unread(&self) -> bool {
        self.unread != Unread::default()
    }
}

/// How a run ended.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// What it needed.
    pub needed: Needs,
    /// What went wrong, besides skipped input.
    pub flags: Flags,
    /// The input that it skipped, besides what was given to [`Reporter::skip`].
    pub skipped: Rejects,
    /// The overflows that the host will mend at once by growing. If there are no others, none becomes sticky.
    pub will_grow: Flags,
    /// Whether the user has asked for invalid items to be skipped. They are then counted and flagged, and are no error.
    pub skips_invalid: bool,
    /// Whether other skipped input makes it keep the previous contents, as an overflow does.
    pub is_all_or_nothing: bool,
    /// Whether its result builds on the previous contents. If not, what earlier failures left behind is gone.
    pub inherits: bool,
}

/// A structure's status as a kernel sees it.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Reporter<'a> {
    pub(crate) record: SliceMut<'a, Record>,
    pub(crate) generation: u32,
}

impl<'a> Reporter<'a> {
    /// The reporter of no structure, which is never stale.
    pub fn absent() -> Self {
        Self { record: SliceMut::empty(), generation: 0 }
    }

    /// Whether it is [`absent`](Self::absent).
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.record.is_empty()
    }

    /// The record, for reading.
    #[inline(always)]
    pub fn record(&self) -> Place<'a, Record> {
        self.record.at(0u32)
    }

    /// See [`Record::version`].
    #[inline(always)]
    pub fn version(&self) -> u32 {
        field!(self.record(), version).load()
    }

    /// Whether the kernel was recorded before the structure moved, in which case this raises [`Flags::STALE`].
    #[inline(always)]
    pub fn check_stale(&self) -> bool {
        let is_stale = !self.is_absent() && field!(self.record(), generation).load() != self.generation;
        if is_stale {
            self.raise(Flags::STALE);
        }
        is_stale
    }

    /// What went wrong in the last run, or [`Flags::STALE`].
    #[inline(always)]
    pub fn flags(&self) -> Flags {
        if self.check_stale() { Flags::STALE } else { field!(self.record(), flags).load() }
    }

    /// Reports a failure that belongs to no run, from any thread.
    #[inline(always)]
    pub fn raise(&self, flags: Flags) {
        flags.raise(field!(self.record(), sticky));
        flags.raise(field!(field!(self.record(), unread), flags));
    }

    /// Reports that the value at this index of a write found no place, from any thread.
    #[inline(always)]
    pub fn lose(&self, index: u32) {
        Flags::INVALID_INPUT.raise(field!(self.record(), sticky));
        Rejects::add(field!(field!(self.record(), unread), lost), index);
    }

    /// Reports that the query at this index is invalid, from any thread.
    #[inline(always)]
    pub fn refuse_query(&self, index: u32) {
        Flags::INVALID_INPUT.raise(field!(self.record(), sticky));
        Rejects::add(field!(field!(self.record(), unread), skipped), index);
    }

    /// Reports a query's count or offsets that do not suit their array, from any thread.
    #[inline(always)]
    pub fn refuse_extent(&self) {
        Flags::INVALID_INPUT.raise(field!(self.record(), sticky));
        Rejects::flag_extent(field!(field!(self.record(), unread), skipped));
    }

    /// Reports that the run in progress skips the item at this index, from any thread.
    #[inline(always)]
    pub fn skip(&self, index: u32) {
        Rejects::add(field!(self.record(), pending), index);
    }

    /// Reports that the count of the run in progress does not suit its array, from any thread.
    #[inline(always)]
    pub fn skip_extent(&self) {
        Rejects::flag_extent(field!(self.record(), pending));
    }

    /// Ends a run, and says whether its result is to replace the contents. One thread calls it, after all others have
    /// reported.
    #[inline(always)]
    pub fn finish(&self, outcome: Outcome) -> bool {
        let record = self.record();
        let skipped = field!(record, pending).load().and(outcome.skipped);
        field!(record, pending).store(Rejects::zeroed());
        if self.check_stale() {
            return false;
        }
        let level = |level: usize| {
            let peak = field!(record, peak).at(level);
            field!(record, needed).at(level).store(outcome.needed[level]);
            peak.store(peak.load().max(outcome.needed[level]));
        };
        _ = (level(0), level(1), level(2), level(3));
        let is_refused = outcome.is_all_or_nothing && skipped.unless_skipping(outcome.skips_invalid).any();
        let commits = !outcome.flags.intersects(Flags::OVERFLOW) && !is_refused;
        if commits {
            field!(record, version).store(field!(record, version).load().wrapping_add(1));
        }
        if commits && !outcome.inherits {
            let unread = field!(record, unread);
            unread.store(Unread { flags: field!(unread, flags).load() & Flags::STALE, ..Unread::zeroed() });
        }
        field!(record, flags).store(outcome.flags);
        field!(record, skipped).store(Rejects::zeroed());
        let is_mended = outcome.flags.without(outcome.will_grow) == Flags::NONE;
        self.amend(outcome.flags.when(!is_mended), skipped, outcome.skips_invalid);
        commits
    }

    /// Adds to the last run what went wrong in a stage round it. For one thread.
    #[inline(always)]
    pub fn amend(&self, flags: Flags, skipped: Rejects, skips_invalid: bool) {
        let (record, flags) = (self.record(), flags | Flags::INVALID_INPUT.when(skipped.any()));
        if flags != Flags::NONE && !self.check_stale() {
            let unread = field!(field!(record, unread), skipped);
            unread.store(unread.load().and(skipped.unless_skipping(skips_invalid)));
            field!(record, skipped).store(field!(record, skipped).load().and(skipped));
            flags.raise(field!(record, flags));
            flags.raise(field!(record, sticky));
            flags.without(Flags::INVALID_INPUT).raise(field!(field!(record, unread), flags));
        }
    }
}
