//! New grids from points and from boxes.

use broadleaf_device::{Input, Stream};

use super::capacity::check_ceiling;
use super::error::require;
use super::identity::Identity;
use super::points::Staging;
use super::stages::Source;
use crate::layout::LEAF_VOXELS;
use crate::shapes::{Dense, Shape};
use crate::{BoundingBox, Counts, Grids, Points, Result, VolumeOptions};

impl Grids {
    pub(crate) fn of_points(
        stream: &Stream,
        identity: Identity,
        points: &Points<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let (mut staging, same) = (Staging::default(), identity.clone());
        Self::build(stream, identity, points.source(stream, &same, &mut staging)?, options.capacity, None)
    }

    pub(crate) fn of_box(
        stream: &Stream,
        identity: Identity,
        bounds: BoundingBox,
        mask: &Input<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let (members, table, mut staging) = (identity.transforms.len() as u32, mask.table()?, None);
        let sides = [0, 1, 2]
            .map(|axis| (i64::from(bounds.max[axis]) - i64::from(bounds.min[axis]) + 1).max(0) as u64);
        let voxels = sides.into_iter().fold(members.into(), u64::saturating_mul);
        let fits = (u64::from(table.rows()), table.columns()) == (voxels, 1) && !table.scalar().is_float();
        require!(
            table.is_absent() || fits,
            Invalid,
            "the mask must be {voxels} integers or booleans, one for each voxel of the box"
        );
        let shape = Dense { mask: mask.resolve(stream, &mut staging)?, bounds, members };
        if table.is_absent() {
            let leaves = shape.items();
            let voxels = if identity.layout.is_sparse {
                voxels.try_into().unwrap_or(u32::MAX)
            } else {
                leaves.saturating_mul(LEAF_VOXELS)
            };
            check_ceiling(Counts { voxels, leaves, lower_nodes: 1, upper_nodes: 1 }, None)?;
        }
        Self::build(stream, identity, Source::Dense(shape), options.capacity, None)
    }
}
