//! Deciding whose constant tiles an operation draws, and refusing what would be too large.

use std::sync::Arc;

use super::error::require;
use crate::coord::{LEAF, LOWER, UPPER};
use crate::shapes::{Derived, Rule, Tiles};
use crate::{BoundingBox, Counts, Grids, Result};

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

    fn total(&self, most_each: u128) -> u128 {
        self.0.iter().flat_map(|members| members.iter()).map(|&voxels| most_each.min(voxels.into())).sum()
    }
}

fn voxels_in(BoundingBox { min, max }: BoundingBox) -> u128 {
    (0..3).map(|axis| (i64::from(max[axis]) - i64::from(min[axis]) + 1).max(0) as u128).product()
}

/// The most work items for the tiles of each operand: 0 where they are not drawn.
pub(crate) fn tile_items(derived: &Derived<'_>, source: &Grids, other: Option<&Grids>) -> Result<[u32; 2]> {
    let voxels_of = |grids: &Grids| grids.storage.tile_voxels.total(voxels_in(derived.bounds));
    let (own, theirs) = (voxels_of(source), other.map_or(0, voxels_of));
    let factor: u128 = derived.factors.iter().map(|&factor| factor as u128).product();
    let drawn = match derived.rule {
        // A mask goes by voxel index, and the voxels of tiles have none.
        _ if !derived.mask.is_absent() => [0, 0],
        Rule::COARSEN => [own.div_ceil(factor), 0],
        Rule::REFINE => [own * factor, 0],
        Rule::CLIP => [own, theirs],
        // The leaves of both are drawn anyway, which leaves only what tiles share with tiles.
        Rule::INTERSECT if own.min(theirs) == 0 => [0, 0],
        Rule::INTERSECT if theirs < own => [0, theirs],
        _ => [own, 0],
    };
    let (voxels, most) = (drawn[0].max(drawn[1]), Counts::LIMIT.voxels);
    require!(
        voxels <= most.into(),
        Invalid,
        "the grid's active constant tiles would expand to {voxels} voxels, and a volume holds {most}; clip or \
         coarsen it first"
    );
    let items = |grids: &Grids| Tiles::items_of(grids.member_count() as u32, grids.capacity());
    Ok([(drawn[0], source), (drawn[1], other.unwrap_or(source))]
        .map(|(voxels, grids)| if voxels > 0 { items(grids) } else { 0 }))
}
