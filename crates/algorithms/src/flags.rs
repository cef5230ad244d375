//! The ways in which work on the device can fail.

use core::fmt;
use core::ops::{BitAnd, BitOr};

use broadleaf_device::{KernelArg, Place, field};
use bytemuck::{Pod, Zeroable};

/// What went wrong in a build, a search or a write.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct Flags {
    bits: u32,
}

impl Flags {
    /// Nothing went wrong.
    pub const NONE: Self = Self { bits: 0 };
    /// There were too many leaves.
    pub const LEAF_OVERFLOW: Self = Self { bits: 1 };
    /// There were too many lower nodes.
    pub const LOWER_OVERFLOW: Self = Self { bits: 2 };
    /// There were too many upper nodes.
    pub const UPPER_OVERFLOW: Self = Self { bits: 4 };
    /// There were too many voxels.
    pub const VOXEL_OVERFLOW: Self = Self { bits: 8 };
    /// Input was skipped for being non-finite or out of range, a count or offsets did not suit their array, or a
    /// write missed the volume.
    pub const INVALID_INPUT: Self = Self { bits: 16 };
    /// A graph that was captured before `reserve` was replayed.
    pub const STALE: Self = Self { bits: 32 };
    /// An environment of a cell grid was too wide to be packed beside the others, and was left out.
    pub const UNPLACED: Self = Self { bits: 64 };
    /// In a graph, a result had more rows than the array for it.
    pub const TRUNCATED: Self = Self { bits: 128 };
    /// The inside of a level set fills a whole upper node of 4,096³ voxels, which then reads as outside.
    pub const SOLID_TOO_LARGE: Self = Self { bits: 256 };
    /// Forces were asked for while a pair was at or within the minimum distance.
    pub const TOUCHING: Self = Self { bits: 512 };
    /// All four overflow flags. A structure with one capacity sets them together.
    pub const OVERFLOW: Self = Self { bits: 15 };

    /// The flags as a number.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// Whether any flag of `other` is set.
    #[inline(always)]
    pub const fn intersects(self, other: Self) -> bool {
        self.bits & other.bits != 0
    }

    /// These flags, less those of `other`.
    #[inline(always)]
    pub const fn without(self, other: Self) -> Self {
        Flags { bits: self.bits & !other.bits }
    }

    /// These flags if the condition holds, and else none.
    #[inline(always)]
    pub const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    #[inline(always)]
    pub(crate) fn raise(self, flags: Place<'_, Self>) {
        field!(flags, bits).set_bits(self.bits);
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Flags { bits: self.bits | other.bits }
    }
}

impl BitAnd for Flags {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Flags { bits: self.bits & other.bits }
    }
}

impl fmt::Debug for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 10] = [
            "LEAF_OVERFLOW",
            "LOWER_OVERFLOW",
            "UPPER_OVERFLOW",
            "VOXEL_OVERFLOW",
            "INVALID_INPUT",
            "STALE",
            "UNPLACED",
            "TRUNCATED",
            "SOLID_TOO_LARGE",
            "TOUCHING",
        ];
        let mut set =
            NAMES.iter().enumerate().filter(|(bit, _)| self.bits >> bit & 1 != 0).map(|(_, name)| name);
        f.write_str(set.next().unwrap_or(&"NONE"))?;
        set.try_for_each(|name| write!(f, " | {name}"))
    }
}
