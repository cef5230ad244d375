//! The memory that grids are in, which changes when they move.

use std::sync::{Arc, OnceLock};

use broadleaf_device::{Buffer, Hold};

use super::capacity::Policy;
use crate::Counts;
use crate::batch_view::Span;
use crate::coord::{LEAF, LOWER, UPPER};

#[derive(Clone)]
pub(crate) struct Storage {
    pub grid: Buffer<u8>,
    pub spans: Buffer<Span>,
    /// Made on first use, for this `grid` and capacity. Its contents depend on the grid alone, so threads and graphs may fill
    /// it at the same time.
    pub directory: Arc<OnceLock<Buffer<u32>>>,
    pub capacity: Counts,
    /// `None` for grids of exact size.
    pub policy: Option<Policy>,
    /// The grids may have what no build writes: constant tiles, inactive voxels, or another writer's loose bounding boxes.
    pub is_foreign: bool,
    pub tile_voxels: TileVoxels,
    /// A constant tile of a root may differ from the background. No build makes such a tile.
    pub root_has_values: bool,
    pub root_is_sorted: bool,
    pub selection: Option<Arc<Selection>>,
}

/// Some members of another batch, whose memory they stay in.
pub(crate) struct Selection {
    pub all_spans: Buffer<Span>,
    pub batch_capacity: Counts,
    pub chosen: Vec<u32>,
    pub stored: Buffer<u32>,
    pub _hold: Hold,
}

/// For each member, a bound on the voxels of its active constant tiles. Only loaded grids have any, and a
/// rebuild that the host does not see may have removed them since.
#[derive(Clone, Default)]
pub(crate) struct TileVoxels(Option<Arc<[u64]>>);

impl FromIterator<u64> for TileVoxels {
    fn from_iter<I: IntoIterator<Item = u64>>(members: I) -> Self {
        Self(Some(members.into_iter().collect::<Arc<_>>()).filter(|all| all.iter().any(|&voxels| voxels > 0)))
    }
}

impl TileVoxels {
    pub fn of(&self, member: usize) -> u64 {
        self.0.as_ref().map_or(0, |members| members[member])
    }

    pub fn any(&self) -> bool {
        self.0.is_some()
    }

    /// The most nodes that they would add, were they held in leaves. A tile is a whole node.
    pub fn as_nodes(&self) -> Counts {
        let voxels = self.total(u128::MAX);
        let [voxels, leaves, lower_nodes, upper_nodes] = [1, LEAF.side(), LOWER.side(), UPPER.side()]
            .map(|side| (voxels / (side as u128).pow(3)).try_into().unwrap_or(u32::MAX));
        Counts { voxels, leaves, lower_nodes, upper_nodes }
    }

    pub fn total(&self, most_each: u128) -> u128 {
        self.0.iter().flat_map(|members| members.iter()).map(|&voxels| most_each.min(voxels.into())).sum()
    }
}
