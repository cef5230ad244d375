//! What a rebuild reports.

use core::fmt;

use broadleaf_algorithms::{Flags, Needs, Record};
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
        Flags::VOXEL_OVERFLOW.when(self.voxels > capacity.voxels)
            | Flags::LEAF_OVERFLOW.when(self.leaves > capacity.leaves)
            | Flags::LOWER_OVERFLOW.when(self.lower_nodes > capacity.lower_nodes)
            | Flags::UPPER_OVERFLOW.when(self.upper_nodes > capacity.upper_nodes)
    }

    #[inline(always)]
    pub(crate) fn as_needs(self) -> Needs {
        [self.voxels.into(), self.leaves.into(), self.lower_nodes.into(), self.upper_nodes.into()]
    }

    #[inline(always)]
    pub(crate) fn of_needs([voxels, leaves, lowers, uppers]: Needs) -> Self {
        Self {
            voxels: voxels as u32,
            leaves: leaves as u32,
            lower_nodes: lowers as u32,
            upper_nodes: uppers as u32,
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { voxels, leaves, lower_nodes, upper_nodes } = self;
        write!(f, "{voxels} voxels, {leaves} leaves, {lower_nodes} lower and {upper_nodes} upper nodes")
    }
}

/// How the last rebuild went, and all those since the status was reset.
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

impl From<Record> for Status {
    fn from(Record { flags, sticky, needed, peak, skipped, .. }: Record) -> Self {
        Self {
            flags,
            sticky,
            needed: Counts::of_needs(needed),
            peak: Counts::of_needs(peak),
            skipped: skipped.count,
        }
    }
}
