//! Input points, and the checks on their arrays.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, ScalarType, Slice, Stream, Table};

use super::identity::Identity;
use super::stages::Source;
use crate::build::Surface;
use crate::points::PointSource;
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
    skips_invalid: bool,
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
            skips_invalid: false,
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

    /// In a build, invalid points and triangles are no error. They are left out, and the status counts and flags them.
    pub fn skip_invalid(self) -> Self {
        Self { skips_invalid: true, ..self }
    }

    /// In a build, each point activates the eight voxels nearest it, which trilinear sampling there reads.
    pub fn nearest_eight(self) -> Self {
        Self { footprint: Footprint::Corners, ..self }
    }

    /// In a build, the points are the vertices of these triangles, which activate every voxel that they
    /// pass through. One whose vertices are invalid, out of range or of different members is invalid.
    pub fn surface(self, faces: impl Into<Input<'a>>) -> Self {
        Self { footprint: Footprint::Surface(faces.into()), ..self }
    }

    pub(crate) fn source<'b>(&'b self, stream: &Stream, identity: &'b Identity) -> Result<Source<'b>> {
        let points = self.resolve(stream, identity)?;
        Ok(match &self.footprint {
            Footprint::Voxel => Source::Points(points),
            Footprint::Corners => Source::Corners(points),
            Footprint::Surface(faces) => {
                let table = faces.table()?;
                require!(
                    table.columns() == 3 && !table.scalar().is_float(),
                    "faces must be rows of three integers"
                );
                Source::Surface(Surface { vertices: points, faces: faces.resolve(stream)? })
            }
        })
    }

    /// Whether [`skip_invalid`](Self::skip_invalid) was called.
    pub fn skips_invalid(&self) -> bool {
        self.skips_invalid
    }

    /// The rows of the array, whether or not they are live.
    pub fn rows(&self) -> Result<usize> {
        Ok(self.positions.table()?.rows() as usize)
    }

    fn resolve<'b>(&'b self, stream: &Stream, identity: &'b Identity) -> Result<PointSource<'b>> {
        let (positions, count) = (self.positions.table()?, self.count.table()?);
        let (rows, columns) = (positions.rows(), positions.columns());
        require!(columns == 3, "points must have 3 columns, not {columns}");
        require!(positions.scalar() != ScalarType::Bool, "points must be integers or floats, not booleans");
        let (offsets, members) = (self.offsets.table()?, identity.transforms.len() as u32);
        require!(!offsets.is_absent() || members == 1, "the points of a batch of {members} need offsets");
        require!(offsets.is_absent() || count.is_absent(), "points cannot have both offsets and a count");
        let positions = self.positions.resolve(stream)?;
        let floats = positions.packed_rows::<f32, 3>().map(|rows| rows.cast());
        let source = PointSource {
            packed: floats
                .or(positions.packed_rows::<i32, 3>().map(|rows| rows.cast()))
                .unwrap_or(Slice::empty()),
            offsets: self.offsets.resolve_integers(stream, "offsets", members + 1)?,
            count: self.count.resolve_integers(stream, "point count", 1)?,
            mask: self.mask.resolve_integers(stream, "mask", rows)?,
            positions,
            skips_invalid: self.skips_invalid,
            maps: identity.maps.slice(),
            transform: identity.transforms.first().copied().map_or_else(|| Transform::uniform(1.0), Ok)?,
        };
        // The device finds these faults too, but a query does not wait to hear of them.
        if (offsets.is_on_host() || count.is_on_host()) && !stream.is_capturing()? {
            let on_host = PointSource { offsets, count, ..source };
            if let Some(at) = (0..offsets.rows()).find(|&at| on_host.falls_at(at)) {
                let [offset] = offsets.integers(at);
                return Err(Error::Invalid(format!(
                    "the offsets must rise from 0, and entry {at} is {offset}"
                )));
            }
            let (name, table) =
                if count.is_absent() { ("last offset", offsets) } else { ("point count", count) };
            let [end] = table.integers(table.rows() - 1);
            require!(!on_host.live().1, "the {name} must be from 0 to the {rows} points, not {end}");
        }
        Ok(source)
    }
}

impl Grids {
    /// Points for a query of these grids, as a kernel sees them. It should call [`PointSource::report_flaws`].
    pub fn resolve<'a>(&'a self, stream: &Stream, points: &'a Points<'_>) -> Result<PointSource<'a>> {
        let is_on_device = |table: Table<'_>| !table.is_absent() && !table.is_on_host();
        let extents = [points.offsets.table()?, points.count.table()?];
        if extents.iter().any(|table| !table.is_absent())
            && (extents.into_iter().any(is_on_device) || stream.is_capturing()?)
        {
            self.monitor().defer();
        }
        match points.source(stream, &self.identity)? {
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
