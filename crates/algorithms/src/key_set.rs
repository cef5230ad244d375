//! A set of 64-bit keys that all threads fill at once.

use broadleaf_device::{KernelArg, SliceMut};

/// An open-addressed table of non-zero keys. Data about a key is kept at its slot number.
///
/// The caller chooses the order in which a key's slots are probed: `probe` gives the slot of each attempt, which
/// is taken modulo their number. A slot is written once, so a stale cached read can only miss a key, and the claim
/// that follows finds it. No thread ever waits for another.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct KeySet<'a> {
    keys: SliceMut<'a, u64>,
}

impl<'a> KeySet<'a> {
    /// Over a power of two of slots, in which zero is empty.
    pub fn over(keys: SliceMut<'a, u64>) -> Self {
        assert!(keys.len().is_power_of_two() && keys.len() <= 1 << 31);
        Self { keys }
    }

    /// The slots, to visit or to clear.
    #[inline(always)]
    pub fn keys(&self) -> &SliceMut<'a, u64> {
        &self.keys
    }

    /// The number of slots.
    #[inline(always)]
    pub fn slots(&self) -> u32 {
        self.keys.len() as u32
    }

    #[inline(always)]
    fn place(&self, probed: u32) -> (u32, broadleaf_device::Place<'a, u64>) {
        #[cfg(not(target_arch = "nvptx64"))]
        self.keys.expect_reachable(1);
        let slot = probed & (self.slots() - 1);
        // SAFETY: the mask keeps the slot in the table, which is not empty and can be reached from here.
        (slot, unsafe { self.keys.at_unchecked(slot) })
    }

    /// The slot of a key, and whether this call added it. `None` once `gives_up` is true of an attempt that failed.
    #[inline(always)]
    pub fn insert(
        &self,
        key: u64,
        probe: impl Fn(u32) -> u32,
        gives_up: impl Fn(u32) -> bool,
    ) -> Option<(u32, bool)> {
        for attempt in 0..self.slots() {
            let (slot, place) = self.place(probe(attempt));
            let seen = place.load();
            let held = if seen == 0 { place.claim(key) } else { seen };
            if held == 0 || held == key {
                return Some((slot, held == 0));
            }
            if gives_up(attempt) {
                break;
            }
        }
        None
    }

    /// The slot of a key, within so many attempts. One that another thread is inserting may be missed.
    #[inline(always)]
    pub fn find(&self, key: u64, probe: impl Fn(u32) -> u32, attempts: u32) -> Option<u32> {
        for attempt in 0..attempts {
            let (slot, place) = self.place(probe(attempt));
            match place.load() {
                held if held == key => return Some(slot),
                0 => break,
                _ => {}
            }
        }
        None
    }
}

/// A [`KeySet`] with linear probing, meant to be at most half full, that lists its used slots so that visiting and
/// clearing them does not cost the whole table.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct ListedKeySet<'a> {
    /// The keys.
    pub table: KeySet<'a>,
    /// The used slots. It is as long as the table.
    pub used: SliceMut<'a, u32>,
    /// One number: how many slots are used.
    pub len: SliceMut<'a, u32>,
}

impl ListedKeySet<'_> {
    /// Up to this many probes are ordinary; only longer searches ask whether the set has overflowed.
    const PATIENCE: u32 = 8;

    /// Whether a set of `len` keys may have turned some away.
    #[inline(always)]
    pub fn overflows_at(&self, len: u32) -> bool {
        len > self.table.slots() / 2
    }

    #[inline(always)]
    fn home(&self, key: u64) -> u32 {
        let folded = (key as u32)
            .wrapping_mul(0x9e37_79b1)
            .wrapping_add(((key >> 32) as u32).wrapping_mul(0x85eb_ca6b));
        let mixed = (folded ^ folded >> 15).wrapping_mul(0x2c1b_3c6d);
        ((u64::from(mixed) * u64::from(self.table.slots())) >> 32) as u32
    }

    /// The slot where a key belongs, and whether it is there. Most keys that are in the set are.
    #[inline(always)]
    pub fn peek(&self, key: u64) -> (u32, bool) {
        let (slot, place) = self.table.place(self.home(key));
        (slot, place.load() == key)
    }

    /// The slot of a key, and whether this call added it. `None` only after an overflow.
    #[inline(always)]
    pub fn insert(&self, key: u64) -> Option<(u32, bool)> {
        let (home, len) = (self.home(key), || self.len.at(0u32));
        let gives_up = |attempt| attempt >= Self::PATIENCE && self.overflows_at(len().load_latest());
        let (slot, is_new) = self.table.insert(key, |attempt| home + attempt, gives_up)?;
        if is_new {
            self.used.store(len().fetch_add(1), slot);
        }
        Some((slot, is_new))
    }

    /// The slot of a key that an earlier launch inserted.
    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<u32> {
        let home = self.home(key);
        self.table.find(key, |attempt| home + attempt, self.table.slots())
    }
}
