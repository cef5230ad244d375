//! New grids from points, boxes and operations.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, Stream};

use super::capacity::check_ceiling;
use super::guess::usual_nodes;
use super::identity::Identity;
use super::stages::{Build, Source};
use super::tiles::voxels_in;
use crate::layout::LEAF_VOXELS;
use crate::shapes::{Dense, Shape};
use crate::{BoundingBox, Counts, Grids, Result, Transform, VolumeOptions};

impl Grids {
    /// The kernels of every build. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "RankNodes CountVoxels WriteNodes WriteValues";

    /// The kernels that a build from the commonest points adds. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const POINT_KERNELS: &str = "MarkPlain FillPlain FillManyPlain";

    pub(crate) fn build(
        stream: &Stream,
        identity: &Identity,
        source: Source<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let policy =
            options.capacity.map(|capacity| capacity.policy(None, identity.layout.is_sparse)).transpose()?;
        stream.expect_kernels(&[Self::KERNELS, source.kernels()]);
        let identity = Identity { is_from_coords: source.is_of_coords(), ..identity.clone() };
        let build = Build { stream, identity: &identity, source, waits: true, inherits: false };
        let (storage, workspace, _) =
            build.size(policy.as_ref(), usual_nodes(identity.transforms.len() as u32))?;
        build.write(&storage, &workspace, None)?;
        Ok(Self { identity, storage, workspace: policy.map(|_| workspace) })
    }

    /// A volume or, given the members' transforms, a batch.
    pub(crate) fn of_box(
        stream: &Stream,
        transforms: Option<&[Transform]>,
        bounds: BoundingBox,
        mask: &Input<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let identity = options.identity(stream, transforms)?;
        let (members, table) = (identity.transforms.len() as u32, mask.table()?);
        let voxels = (voxels_in(bounds) * u128::from(members)).try_into().unwrap_or(u64::MAX);
        let fits = (u64::from(table.rows()), table.columns()) == (voxels, 1) && !table.scalar().is_float();
        require!(
            table.is_absent() || fits,
            "the mask must be {voxels} integers or booleans, one for each voxel of the box"
        );
        let shape = Dense { mask: mask.resolve(stream)?, bounds, members };
        if table.is_absent() {
            let leaves = shape.items();
            let voxels = if identity.layout.is_sparse {
                voxels.try_into().unwrap_or(u32::MAX)
            } else {
                leaves.saturating_mul(LEAF_VOXELS)
            };
            check_ceiling(Counts { voxels, leaves, lower_nodes: 1, upper_nodes: 1 }, None)?;
        }
        Self::build(stream, &identity, Source::Dense(shape), options)
    }
}
