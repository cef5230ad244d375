//! Input points, and the checks on their arrays.

use broadleaf_device::{Buffer, Input, ScalarType, Stream};

use super::error::require;
use super::identity::Identity;
use super::stages::Source;
use crate::points::PointSource;
use crate::shapes::{Corners, Surface};
use crate::{Error, Grids, Result, Transform};

/// Rows of three numbers: integers are voxel coordinates, and floats are world positions.
///
/// Anything that is an [`Input`] converts to it, so `&buffer` and `&vec` can be passed as they are.
#[derive(Clone)]
pub struct Points<'a> {
    positions: Input<'a>,
    mask: Input<'a>,
    count: Input<'a>,
    offsets: Input<'a>,
    footprint: Footprint<'a>,
}

/// What a point activates in a build.
#[derive(Clone)]
enum Footprint<'a> {
    Voxel,
    Corners,
    Surface(Input<'a>),
}

impl<'a> Points<'a> {
    /// All of these points.
    pub fn new(positions: impl Into<Input<'a>>) -> Self {
        Self {
            positions: positions.into(),
            mask: Input::absent(),
            count: Input::absent(),
            offsets: Input::absent(),
            footprint: Footprint::Voxel,
        }
    }

    /// Leaves out the points whose entry, an integer or a boolean, is zero.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// Uses only as many leading points as this one integer says when the work runs.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    /// Shares the points out among the members of a batch: member `m` has those from `offsets[m]` up to
    /// `offsets[m + 1]`. They rise from 0, are read when the work runs, and take the place of a count.
    pub fn offsets(self, offsets: impl Into<Input<'a>>) -> Self {
        Self { offsets: offsets.into(), ..self }
    }

    /// In a build, each point activates the eight voxels nearest it, which trilinear sampling there reads.
    pub fn nearest_eight(self) -> Self {
        Self { footprint: Footprint::Corners, ..self }
    }

    /// In a build, the points are the vertices of these triangles, which activate every voxel that they
    /// pass through. One whose vertices are invalid, out of range or of different members is skipped.
    pub fn surface(self, faces: impl Into<Input<'a>>) -> Self {
        Self { footprint: Footprint::Surface(faces.into()), ..self }
    }

    pub(crate) fn source<'b>(
        &self,
        stream: &Stream,
        identity: &'b Identity,
        staging: &'b mut Staging,
    ) -> Result<Source<'b>>
    where
        'a: 'b,
    {
        let [for_points @ .., for_faces] = staging;
        let points = self.resolve(stream, identity, for_points)?;
        Ok(match &self.footprint {
            Footprint::Voxel => Source::Points(points),
            Footprint::Corners => Source::Corners(Corners { points }),
            Footprint::Surface(faces) => {
                let table = faces.table()?;
                require!(
                    table.columns() == 3 && !table.scalar().is_float(),
                    Invalid,
                    "faces must be rows of three integers"
                );
                Source::Surface(Surface { vertices: points, faces: faces.resolve(stream, for_faces)? })
            }
        })
    }

    #[doc(hidden)]
    pub fn rows(&self) -> Result<usize> {
        Ok(self.positions.table()?.rows() as usize)
    }

    fn resolve<'b>(
        &self,
        stream: &Stream,
        identity: &'b Identity,
        staging: &'b mut [Option<Buffer<u8>>; 4],
    ) -> Result<PointSource<'b>>
    where
        'a: 'b,
    {
        let (positions, mask, count) = (self.positions.table()?, self.mask.table()?, self.count.table()?);
        let (rows, columns) = (positions.rows(), positions.columns());
        require!(columns == 3, Invalid, "points must have 3 columns, not {columns}");
        require!(
            positions.scalar() != ScalarType::Bool,
            Invalid,
            "points must be integers or floats, not booleans"
        );
        let (offsets, members) = (self.offsets.table()?, identity.transforms.len() as u32);
        require!(
            !offsets.is_absent() || members == 1,
            Invalid,
            "the points of a batch of {members} need offsets"
        );
        require!(
            offsets.is_absent() || count.is_absent(),
            Invalid,
            "points cannot have both offsets and a count"
        );
        for (name, table, expected) in
            [("mask", mask, rows), ("point count", count, 1), ("offsets", offsets, members + 1)]
        {
            let (found, columns) = (table.rows(), table.columns());
            require!(
                table.is_absent() || (found, columns) == (expected, 1),
                Invalid,
                "the {name} must have {expected} entries, not {found} x {columns}"
            );
            require!(
                !table.scalar().is_float(),
                Invalid,
                "the {name} must hold integers or booleans, not floats"
            );
        }
        let [positions, mask, count, offsets] = staging;
        Ok(PointSource {
            positions: self.positions.resolve(stream, positions)?,
            mask: self.mask.resolve(stream, mask)?,
            count: self.count.resolve(stream, count)?,
            offsets: self.offsets.resolve(stream, offsets)?,
            maps: identity.maps.slice(),
            transform: identity.transforms.first().copied().map_or_else(|| Transform::uniform(1.0), Ok)?,
        })
    }
}

/// Uploads of host arrays, for the length of one call.
pub type Staging = [Option<Buffer<u8>>; 5];

impl Grids {
    /// Points for a query of these grids, as a kernel sees them.
    #[doc(hidden)]
    pub fn resolve<'a>(
        &'a self,
        stream: &Stream,
        points: &Points<'a>,
        staging: &'a mut Staging,
    ) -> Result<PointSource<'a>> {
        match points.source(stream, &self.identity, staging)? {
            Source::Points(points) => Ok(points),
            _ => Err(Error::Invalid(
                "only a build can take a surface, or the eight voxels nearest each point".into(),
            )),
        }
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Points<'a> {
    fn from(positions: T) -> Self {
        Self::new(positions)
    }
}
