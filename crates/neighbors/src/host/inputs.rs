//! Input arrays, and the checks on them.

use broadleaf_algorithms::{Reporter, require};
use broadleaf_device::{Input, Stream};

use crate::Result;
use crate::cloud::CloudSource;

/// Points, as rows of two or three floats. Anything that is an [`Input`] converts to it.
#[derive(Clone)]
pub struct Cloud<'a> {
    positions: Input<'a>,
    mask: Input<'a>,
    groups: Input<'a>,
    count: Input<'a>,
    skips_invalid: bool,
}

impl<'a> Cloud<'a> {
    /// All of these points.
    pub fn new(positions: impl Into<Input<'a>>) -> Self {
        Self {
            positions: positions.into(),
            mask: Input::absent(),
            groups: Input::absent(),
            count: Input::absent(),
            skips_invalid: false,
        }
    }

    /// Leaves out the points whose entry, an integer or a boolean, is zero.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// Gives each point a group, any `i32`. A point sees only its own group.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        Self { groups: groups.into(), ..self }
    }

    /// Uses only as many leading points as this one integer says when the work runs.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    /// In a build, invalid points are no error. They are left out, and the status counts and flags them.
    pub fn skip_invalid(self) -> Self {
        Self { skips_invalid: true, ..self }
    }

    pub(crate) fn rows(&self) -> Result<usize> {
        Ok(self.positions.table()?.rows() as usize)
    }

    pub(crate) fn resolve(&self, stream: &Stream) -> Result<CloudSource<'_>> {
        let positions = self.positions.table()?;
        let (rows, columns) = (positions.rows(), positions.columns());
        require!(columns == 2 || columns == 3, "points must have 2 or 3 columns, not {columns}");
        require!(rows == 0 || positions.scalar().is_float(), "points must be f32 or f64");
        Ok(CloudSource {
            mask: self.mask.resolve_integers(stream, "mask", rows)?,
            groups: self.groups.resolve_integers(stream, "groups", rows)?,
            count: self.count.resolve_integers(stream, "count", 1)?,
            positions: self.positions.resolve(stream)?,
            status: Reporter::absent(),
            group_count: 0,
            skips_invalid: self.skips_invalid,
            are_queries: false,
        })
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Cloud<'a> {
    fn from(positions: T) -> Self {
        Self::new(positions)
    }
}

/// Where to look, and how far. A neighbour is at most the radius away.
#[derive(Clone)]
pub struct Query<'a> {
    pub(crate) others: Option<Cloud<'a>>,
    pub(crate) radius: f64,
}

impl<'a> Query<'a> {
    /// Round each point of the grid, which is not its own neighbour.
    pub fn own(radius: f64) -> Self {
        Self { others: None, radius }
    }

    /// Round other points, which need groups if the grid has them. One that is left out has no
    /// neighbours. So has one that is not finite, but lists fail for it.
    pub fn at(points: impl Into<Cloud<'a>>, radius: f64) -> Self {
        Self { others: Some(points.into()), radius }
    }
}
