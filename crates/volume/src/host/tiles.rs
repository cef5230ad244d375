//! Deciding whose constant tiles an operation draws, and refusing what would be too large.

use broadleaf_algorithms::require;

use crate::shapes::{Derived, Rule, Tiles};
use crate::{BoundingBox, Counts, Grids, Result};

pub(crate) fn voxels_in(BoundingBox { min, max }: BoundingBox) -> u128 {
    (0..3).map(|axis| (i64::from(max[axis]) - i64::from(min[axis]) + 1).max(0) as u128).product()
}

/// The most work items for the tiles of each operand: 0 where they are not drawn.
pub(crate) fn tile_items(derived: &Derived<'_>, source: &Grids, other: Option<&Grids>) -> Result<[u32; 2]> {
    let voxels_of = |grids: &Grids| grids.storage.total_tile_voxels(voxels_in(derived.bounds));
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
        "the grid's active constant tiles would expand to {voxels} voxels, and a volume holds {most}; clip or \
         coarsen it first"
    );
    let items = |grids: &Grids| grids.capacity().slot_runs(grids.member_count() as u32, Tiles::WIDTH);
    Ok([(drawn[0], source), (drawn[1], other.unwrap_or(source))]
        .map(|(voxels, grids)| if voxels > 0 { items(grids) } else { 0 }))
}
