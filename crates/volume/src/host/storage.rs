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
    /// For each member, a bound on the voxels of its active constant tiles. Those past its end have none. Only loaded grids
    /// have any, and a rebuild that the host does not see may have removed them since.
    pub tile_voxels: Arc<[u64]>,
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

impl Storage {
    /// The storage of grids of exact size, as a build writes them.
    pub fn new(grid: Buffer<u8>, spans: Buffer<Span>, capacity: Counts) -> Self {
        Self {
            grid,
            spans,
            directory: Arc::default(),
            capacity,
            policy: None,
            is_foreign: false,
            tile_voxels: Arc::default(),
            root_has_values: false,
            root_is_sorted: true,
            selection: None,
        }
    }

    pub fn tile_voxels_of(&self, member: usize) -> u64 {
        self.tile_voxels.get(member).copied().unwrap_or(0)
    }

    /// The voxels of all members' tiles, counting at most so many in each member.
    pub fn total_tile_voxels(&self, most_each: u128) -> u128 {
        self.tile_voxels.iter().map(|&voxels| most_each.min(voxels.into())).sum()
    }

    /// The most nodes that the tiles would add, were they held in leaves. A tile is a whole node.
    pub fn tiles_as_nodes(&self) -> Counts {
        let voxels = self.total_tile_voxels(u128::MAX);
        let [voxels, leaves, lower_nodes, upper_nodes] = [1, LEAF.side(), LOWER.side(), UPPER.side()]
            .map(|side| (voxels / (side as u128).pow(3)).try_into().unwrap_or(u32::MAX));
        Counts { voxels, leaves, lower_nodes, upper_nodes }
    }
}
