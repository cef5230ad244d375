//! How much room a rebuildable volume has, and when it may take more.

use broadleaf_algorithms::{require, with_headroom};

use crate::layout::LEAF_VOXELS;
use crate::{Counts, Error, Flags, Result};

/// The least default room: enough for a small cloud to wander across the origin.
const SMALLEST: Counts = Counts { voxels: 4096, leaves: 64, lower_nodes: 16, upper_nodes: 8 };

impl Counts {
    /// These counts at the levels whose overflow flags are given, and `others` at the rest.
    fn at(self, levels: Flags, others: Self) -> Self {
        self.zip(others, |level, own, other| if levels.intersects(level) { own } else { other })
    }

    pub(crate) fn min(self, other: Self) -> Self {
        self.zip(other, |_, own, other| own.min(other))
    }
}

/// The room to reserve in a rebuildable volume.
///
/// A level that is given a size is fixed: input that does not fit is an overflow. The other levels get
/// half as much again as they need, and grow in a direct rebuild.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    sizes: Counts,
    given: Flags,
    growable: bool,
}

impl Capacity {
    /// No level fixed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the room for voxels.
    pub fn voxels(self, voxels: u32) -> Self {
        Self { sizes: Counts { voxels, ..self.sizes }, given: self.given | Flags::VOXEL_OVERFLOW, ..self }
    }

    /// Sets the room for leaves.
    pub fn leaves(self, leaves: u32) -> Self {
        Self { sizes: Counts { leaves, ..self.sizes }, given: self.given | Flags::LEAF_OVERFLOW, ..self }
    }

    /// Sets the room for lower nodes.
    pub fn lower_nodes(self, lower_nodes: u32) -> Self {
        Self {
            sizes: Counts { lower_nodes, ..self.sizes },
            given: self.given | Flags::LOWER_OVERFLOW,
            ..self
        }
    }

    /// Sets the room for upper nodes.
    pub fn upper_nodes(self, upper_nodes: u32) -> Self {
        Self {
            sizes: Counts { upper_nodes, ..self.sizes },
            given: self.given | Flags::UPPER_OVERFLOW,
            ..self
        }
    }

    /// Makes the given sizes a start and not a limit.
    pub fn growable(self) -> Self {
        Self { growable: true, ..self }
    }

    pub(crate) fn policy(&self, current: Option<&Policy>, is_sparse: bool) -> Result<Policy> {
        let (sizes, limit) = (self.sizes, Counts::LIMIT);
        require!(
            sizes.exceeding(limit) == Flags::NONE,
            "a capacity of {sizes} is beyond the limit of {limit}"
        );
        // Room for many voxels is of no use without nodes to put them in.
        let Counts { voxels, leaves, lower_nodes, .. } = self.sizes;
        let leaves = leaves.max(voxels.div_ceil(if is_sparse { 32 } else { LEAF_VOXELS }));
        let implied = Counts {
            voxels: leaves.saturating_mul(64),
            leaves,
            lower_nodes: leaves / 512,
            upper_nodes: lower_nodes / 512,
        };
        let (kept, kept_fixed) =
            current.map_or((SMALLEST, Flags::NONE), |policy| (policy.least, policy.fixed));
        let least = sizes.at(self.given, kept.at(kept_fixed, kept.max(implied)));
        let fixed = if self.growable { kept_fixed.without(self.given) } else { kept_fixed | self.given };
        let settled = if current.is_some() { Flags::OVERFLOW } else { self.given };
        Ok(Policy { least: least.min(limit), fixed, settled, is_sparse })
    }
}

/// Every level at these sizes, fixed.
impl From<Counts> for Capacity {
    fn from(sizes: Counts) -> Self {
        Self { sizes, given: Flags::OVERFLOW, growable: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// The smallest capacity to choose.
    pub least: Counts,
    /// The levels that may not exceed `least`.
    pub fixed: Flags,
    /// The levels that get headroom only when `least` is too small, and not on top of what fits.
    pub settled: Flags,
    pub is_sparse: bool,
}

impl Policy {
    /// The most that may be needed without an overflow.
    pub fn ceiling(&self) -> Counts {
        self.least.at(self.fixed, Counts::LIMIT)
    }

    /// The capacity for a build of `needed`, which is under the ceiling.
    pub fn choose(&self, needed: Counts) -> Counts {
        let mut chosen = needed.zip(self.least, |level, needed, least| {
            if needed <= least && self.settled.intersects(level) {
                least
            } else {
                least.max(with_headroom(needed.into()).min(u32::MAX.into()) as u32)
            }
        });
        if !self.is_sparse {
            if !self.fixed.intersects(Flags::LEAF_OVERFLOW) {
                chosen.leaves = chosen.leaves.min(Counts::LIMIT.voxels / LEAF_VOXELS).max(needed.leaves);
            }
            chosen.voxels = chosen.leaves.saturating_mul(LEAF_VOXELS);
        }
        chosen.min(self.ceiling())
    }

    /// The policy of a volume that has taken `capacity`.
    pub fn settle(&self, capacity: Counts) -> Self {
        Self { least: self.least.at(self.fixed, capacity), settled: Flags::OVERFLOW, ..*self }
    }
}

/// Fails if `needed` is beyond what `policy`, or without one the format, allows.
pub(crate) fn check_ceiling(needed: Counts, policy: Option<&Policy>) -> Result<()> {
    if needed.exceeding(Counts::LIMIT) != Flags::NONE {
        return Err(Error::Overflow {
            needed,
            capacity: Counts::LIMIT,
            reason: "no volume can be larger; use larger voxels",
        });
    }
    match policy {
        Some(policy) if needed.exceeding(policy.ceiling()) != Flags::NONE => Err(Error::Overflow {
            needed,
            capacity: policy.choose(needed),
            reason: "its capacity is fixed, by its options or by the array for the carry map; reserve more for that level",
        }),
        _ => Ok(()),
    }
}
