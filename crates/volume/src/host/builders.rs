//! New grids from points, boxes and operations.

use broadleaf_device::{Input, Stream};

use super::capacity::check_ceiling;
use super::guess::usual_nodes;
use super::identity::Identity;
use super::sizing::Planned;
use super::stages::{Build, Drawing, Source};
use crate::layout::LEAF_VOXELS;
use crate::shapes::{Dense, Shape};
use crate::{BoundingBox, Capacity, Counts, Grids, Points, Result, Transform, VolumeOptions};
use broadleaf_algorithms::require;

impl Grids {
    /// Those of every build. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const KERNELS: &str = "RankNodes CountVoxels WriteNodes WriteValues";

    /// Those that a build from the commonest points adds. See `Stream::expect_kernels`.
    #[doc(hidden)]
    pub const POINT_KERNELS: &str = "MarkPlain FillPlain FillManyPlain";

    fn build(
        stream: &Stream,
        identity: Identity,
        source: Source<'_>,
        capacity: Option<Capacity>,
    ) -> Result<Self> {
        let policy = capacity.map(|capacity| capacity.policy(None, identity.layout.is_sparse)).transpose()?;
        stream.expect_kernels(&[Self::KERNELS, source.kernels()]);
        let identity = Identity { is_from_coords: source.is_of_coords(), ..identity };
        let build = Build { stream, identity: &identity, source, waits: true, inherits: false };
        let Planned { storage, workspace, .. } =
            build.size(policy.as_ref(), usual_nodes(identity.transforms.len() as u32))?;
        build.write(&storage, &workspace, None)?;
        Ok(Self { identity, storage, workspace: policy.map(|_| workspace) })
    }

    pub(crate) fn of_points(
        stream: &Stream,
        identity: Identity,
        points: &Points<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let same = identity.clone();
        Self::build(stream, identity, points.source(stream, &same)?, options.capacity)
    }

    /// The result of a drawing, with a member for each of `transforms`.
    pub(crate) fn of_drawing(
        stream: &Stream,
        drawing: &Drawing<'_>,
        transforms: Option<&[Transform]>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        Self::build(stream, options.identity(stream, transforms)?, Source::Drawn(drawing), options.capacity)
    }

    pub(crate) fn of_box(
        stream: &Stream,
        identity: Identity,
        bounds: BoundingBox,
        mask: &Input<'_>,
        options: &VolumeOptions,
    ) -> Result<Self> {
        let (members, table) = (identity.transforms.len() as u32, mask.table()?);
        let sides = [0, 1, 2]
            .map(|axis| (i64::from(bounds.max[axis]) - i64::from(bounds.min[axis]) + 1).max(0) as u64);
        let voxels = sides.into_iter().fold(members.into(), u64::saturating_mul);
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
        Self::build(stream, identity, Source::Dense(shape), options.capacity)
    }
}
