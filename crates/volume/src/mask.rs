//! Bit masks: the 512 active bits of a leaf, and finding and counting set bits.

use bytemuck::{Pod, Zeroable};

use crate::coord::{BoundingBox, Coord};

/// Word `x` holds the voxels at that x; its byte `y` has bit `z`.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct LeafMask(pub [u64; 8]);

impl LeafMask {
    pub const FULL: Self = Self([u64::MAX; 8]);

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// NanoVDB's seven 9-bit running counts.
    #[inline(always)]
    pub fn packed_prefix(&self) -> u64 {
        let (mut packed, mut sum) = (0, 0);
        for word in 0..7 {
            sum += u64::from(self.0[word].count_ones());
            packed |= sum << (9 * word);
        }
        packed
    }

    /// The box of the active voxels of a leaf at `origin`, of which there must be at least one.
    #[inline(always)]
    pub fn bounds(&self, origin: Coord) -> BoundingBox {
        let (mut xs, mut columns) = (0u32, 0u64);
        for x in 0..8 {
            xs |= u32::from(self.0[x] != 0) << x;
            columns |= self.0[x];
        }
        let halves = columns as u32 | (columns >> 32) as u32;
        let zs = (halves | halves >> 8 | halves >> 16 | halves >> 24) & 0xff;
        let min = [xs.trailing_zeros(), columns.trailing_zeros() / 8, zs.trailing_zeros()];
        let max = [(xs | 1).ilog2(), (columns | 1).ilog2() / 8, (zs | 1).ilog2()];
        let place = |local: [u32; 3]| [0, 1, 2].map(|axis| origin[axis] | local[axis] as i32);
        BoundingBox { min: place(min), max: place(max) }
    }
}

/// 32 bits of a mask, and the count of set bits before them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(crate) struct Word {
    pub bits: u32,
    pub before: u32,
}

impl Word {
    /// The count of set bits before the one at `slot`, if that is set.
    #[inline(always)]
    pub fn rank(self, slot: u32) -> Option<u32> {
        let bit = 1 << (slot % 32);
        (self.bits & bit != 0).then(|| self.before + (self.bits & (bit - 1)).count_ones())
    }
}

/// The count of active voxels before word `word`, from a packed prefix.
#[inline(always)]
pub(crate) fn unpack_prefix(packed: u64, word: u32) -> u32 {
    if word == 0 { 0 } else { (packed >> (9 * (word - 1))) as u32 & 511 }
}

/// The position of the set bit that has `rank` others below it.
#[inline(always)]
pub(crate) fn nth_set_bit(word: u64, mut rank: u32) -> u32 {
    let (mut bits, mut position) = (word, 0);
    let mut halve = |width: u32| {
        let below = ((bits & ((1 << width) - 1)) as u32).count_ones();
        if below <= rank {
            (bits, position, rank) = (bits >> width, position + width, rank - below);
        }
    };
    _ = (halve(32), halve(16), halve(8), halve(4), halve(2), halve(1));
    position
}
