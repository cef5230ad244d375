//! A set of 64-bit keys that all threads fill at once.

use broadleaf_device::{KernelArg, SliceMut};

/// Up to this many probes are ordinary; only longer searches ask whether the set has overflowed.
const PATIENCE: u32 = 8;

/// An open-addressed table with a power of two of slots, meant to be at most half full. Data about a
/// key is kept at its slot number.
///
/// A slot is written once, so a stale cached read can only miss a key, and the claim that follows
/// finds it. No thread ever waits for another.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub(crate) struct KeySet<'a> {
    /// Zero is an empty slot.
    pub keys: SliceMut<'a, u64>,
    /// The used slots, so that visiting and clearing them does not cost the whole table.
    pub used: SliceMut<'a, u32>,
    /// One number: the length of `used`.
    pub len: SliceMut<'a, u32>,
}

impl KeySet<'_> {
    #[inline(always)]
    fn slots(&self) -> u32 {
        self.keys.len() as u32
    }

    /// Whether a set of `len` keys may have turned some away.
    #[inline(always)]
    pub fn overflows_at(&self, len: u32) -> bool {
        len > self.slots() / 2
    }

    #[inline(always)]
    fn home(&self, key: u64) -> u32 {
        let folded = (key as u32)
            .wrapping_mul(0x9e37_79b1)
            .wrapping_add(((key >> 32) as u32).wrapping_mul(0x85eb_ca6b));
        let mixed = (folded ^ folded >> 15).wrapping_mul(0x2c1b_3c6d);
        ((u64::from(mixed) * u64::from(self.slots())) >> 32) as u32
    }

    /// The slot where a key belongs, and whether it is there. Most keys that are in the set are.
    #[inline(always)]
    pub fn peek(&self, key: u64) -> (u32, bool) {
        let slot = self.home(key);
        // SAFETY: `home` is under the table's length, which is never zero.
        (slot, unsafe { self.keys.load_unchecked(slot) } == key)
    }

    /// The slot of a non-zero key, and whether this call added it. `None` only after an overflow.
    #[inline(always)]
    pub fn insert(&self, key: u64) -> Option<(u32, bool)> {
        let mut slot = self.home(key);
        for probes in 0..self.slots() {
            // SAFETY: `home` and the mask below keep the slot under the table's length.
            let place = unsafe { self.keys.at_unchecked(slot) };
            let mut held = place.load();
            if held == 0 {
                held = place.claim(key);
                if held == 0 {
                    self.used.store(self.len.at(0u32).fetch_add(1), slot);
                    return Some((slot, true));
                }
            }
            if held == key {
                return Some((slot, false));
            }
            if probes >= PATIENCE && self.overflows_at(self.len.at(0u32).load_latest()) {
                break;
            }
            slot = (slot + 1) & (self.slots() - 1);
        }
        None
    }

    /// The slot of a key that an earlier launch inserted. The set must not have overflowed.
    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<u32> {
        let mut slot = self.home(key);
        loop {
            // SAFETY: as in `insert`.
            match unsafe { self.keys.load_unchecked(slot) } {
                held if held == key => return Some(slot),
                0 => return None,
                _ => slot = (slot + 1) & (self.slots() - 1),
            }
        }
    }
}
