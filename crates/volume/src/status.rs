//! What a rebuild reports.

use core::fmt;
use core::ops::{BitAnd, BitOr};

use broadleaf_device::KernelArg;
use bytemuck::{Pod, Zeroable};

/// A number of voxels, and of nodes at each level of the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, KernelArg)]
#[repr(C)]
pub struct Counts {
    /// Voxels that have an index: the active ones of an `OnIndex` grid, and 512 a leaf in other grids.
    pub voxels: u32,
    /// Leaves of 8³ voxels.
    pub leaves: u32,
    /// Lower nodes of 128³ voxels.
    pub lower_nodes: u32,
    /// Upper nodes of 4,096³ voxels.
    pub upper_nodes: u32,
}

impl Counts {
    /// The most that a volume can have.
    pub const LIMIT: Self =
        Self { voxels: i32::MAX as u32, leaves: 1 << 28, lower_nodes: 1 << 22, upper_nodes: 1 << 18 };

    /// Combines two counts level by level; `level` is given the level's overflow flag.
    #[inline(always)]
    pub(crate) fn zip(self, other: Self, level: impl Fn(Flags, u32, u32) -> u32) -> Self {
        Self {
            voxels: level(Flags::VOXEL_OVERFLOW, self.voxels, other.voxels),
            leaves: level(Flags::LEAF_OVERFLOW, self.leaves, other.leaves),
            lower_nodes: level(Flags::LOWER_OVERFLOW, self.lower_nodes, other.lower_nodes),
            upper_nodes: level(Flags::UPPER_OVERFLOW, self.upper_nodes, other.upper_nodes),
        }
    }

    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        self.zip(other, |_, ours, theirs| ours.max(theirs))
    }

    /// The levels at which these counts do not fit.
    #[inline(always)]
    pub(crate) fn exceeding(self, capacity: Self) -> Flags {
        let over = self.zip(capacity, |flag, needed, room| if needed > room { flag.bits } else { 0 });
        Flags { bits: over.voxels | over.leaves | over.lower_nodes | over.upper_nodes }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { voxels, leaves, lower_nodes, upper_nodes } = self;
        write!(f, "{voxels} voxels, {leaves} leaves, {lower_nodes} lower and {upper_nodes} upper nodes")
    }
}

/// What went wrong in a rebuild.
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
    /// Points were skipped for being non-finite or out of range, the point count was outside its array,
    /// or a store missed the volume.
    pub const INVALID_INPUT: Self = Self { bits: 16 };
    /// A graph that was captured before [`reserve`](crate::Grids::reserve) was replayed.
    pub const STALE: Self = Self { bits: 32 };
    /// An environment of a cell grid was too wide to be packed beside the others, and was left out.
    pub const UNPLACED: Self = Self { bits: 64 };
    /// In a graph, a table of a cell grid had more rows than the array for it.
    pub const TRUNCATED: Self = Self { bits: 128 };
    /// All four overflow flags.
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

    #[inline(always)]
    pub(crate) fn raise(self, flags: broadleaf_device::Place<'_, Self>) {
        broadleaf_device::field!(flags, bits).set_bits(self.bits);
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
        const NAMES: [&str; 8] = [
            "LEAF_OVERFLOW",
            "LOWER_OVERFLOW",
            "UPPER_OVERFLOW",
            "VOXEL_OVERFLOW",
            "INVALID_INPUT",
            "STALE",
            "UNPLACED",
            "TRUNCATED",
        ];
        let mut set =
            NAMES.iter().enumerate().filter(|(bit, _)| self.bits >> bit & 1 != 0).map(|(_, name)| name);
        f.write_str(set.next().unwrap_or(&"NONE"))?;
        set.try_for_each(|name| write!(f, " | {name}"))
    }
}

/// How the last rebuild went, and all those since the status was reset. It lives on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
#[non_exhaustive]
pub struct Status {
    /// What went wrong in the last rebuild. After an overflow the volume is as it was before.
    pub flags: Flags,
    /// Everything that went wrong since the reset.
    pub sticky: Flags,
    /// What the last rebuild needed. Where one level overflowed, these are lower bounds.
    pub needed: Counts,
    /// The most that was needed since the reset.
    pub peak: Counts,
    /// The non-finite or out-of-range points that the last rebuild skipped.
    pub skipped: u32,
}

/// The part of a volume that stays where it is when the volume reserves new memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub status: Status,
    /// Counts the moves. A kernel carries the value from when it was recorded, and so knows it is stale.
    pub generation: u32,
}
