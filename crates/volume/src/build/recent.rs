//! The lower nodes that a block has met, so that most points skip the hash sets.

use core::cell::Cell;

use broadleaf_device::Place;

use crate::Coord;

/// A GPU has none: its threads would race on them, to save little.
const ENTRIES: u32 = if cfg!(target_arch = "nvptx64") { 0 } else { 512 };

/// A lower node's entry is its position modulo 8 on each axis, so a region of 1,024³ voxels has no
/// conflicts. An entry holds the rest of the position, then the node's
/// slot plus one.
pub(crate) type RecentEntries = [u64; ENTRIES as usize];

pub(crate) struct RecentLowers<'a> {
    entries: Place<'a, RecentEntries>,
    /// The member that the entries are of. A block meets the members in turn.
    member: Cell<Option<u32>>,
}

impl<'a> RecentLowers<'a> {
    #[inline(always)]
    pub fn new(entries: Place<'a, RecentEntries>) -> Self {
        Self { entries, member: Cell::new(None) }
    }

    /// The slot of the lower node that holds `coord`, from `look_up` if it is not remembered.
    #[inline(always)]
    pub fn slot(&self, member: u32, coord: Coord, look_up: impl FnOnce() -> Option<u32>) -> Option<u32> {
        if ENTRIES == 0 {
            return look_up();
        }
        if self.member.get() != Some(member) {
            self.member.set(Some(member));
            self.entries.store([0; ENTRIES as usize]);
        }
        // Only coordinates within 2^19 of the origin fit an entry.
        let [x, y, z] = coord.map(|c| (c as u32).wrapping_add(1 << 19));
        let fits = (x | y | z) >> 20 == 0;
        let entry = self.entries.at((x >> 1 & 0x1c0) | (y >> 4 & 0x38) | (z >> 7 & 7));
        let (position, held) = ((x >> 10 << 20) | (y >> 10 << 10) | z >> 10, entry.load());
        if fits && (held >> 32) as u32 == position && held as u32 != 0 {
            return Some(held as u32 - 1);
        }
        let slot = look_up()?;
        if fits {
            entry.store(u64::from(position) << 32 | u64::from(slot + 1));
        }
        Some(slot)
    }
}
