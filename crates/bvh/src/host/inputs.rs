//! Input arrays, and the checks on them.

use broadleaf_algorithms::require;
use broadleaf_device::{Input, Stream, Table};

use crate::Result;
use crate::boxes::BoxSource;

/// Returns the rows and the dimension of two arrays of positions that go together.
pub fn positions_shape(names: [&str; 2], first: &Input<'_>, second: &Input<'_>) -> Result<(usize, u32)> {
    let (first, second) = (first.table()?, second.table()?);
    let shape = |table: &Table<'_>| (table.rows(), table.columns());
    let (rows, columns) = shape(&first);
    require!(columns == 2 || columns == 3, "the {} must have 2 or 3 columns, not {columns}", names[0]);
    require!(
        shape(&second) == (rows, columns),
        "the {} have shape {:?}, and the {} {:?}",
        names[0],
        shape(&first),
        names[1],
        shape(&second)
    );
    require!(
        rows == 0 || first.scalar().is_float() && second.scalar().is_float(),
        "the {} and {} must be f32 or f64",
        names[0],
        names[1]
    );
    Ok((rows as usize, columns))
}

/// Boxes, as rows of two or three floats. Searches are exact in either precision.
///
/// A box whose lower corner exceeds its upper one is empty, and meets nothing.
#[derive(Clone)]
pub struct Boxes<'a> {
    lower: Input<'a>,
    upper: Input<'a>,
    groups: Input<'a>,
    count: Input<'a>,
}

impl<'a> Boxes<'a> {
    /// The boxes between these corners.
    pub fn new(lower: impl Into<Input<'a>>, upper: impl Into<Input<'a>>) -> Self {
        Self { lower: lower.into(), upper: upper.into(), groups: Input::absent(), count: Input::absent() }
    }

    /// Gives each box a group, any `i32`. Boxes of different groups never meet.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        Self { groups: groups.into(), ..self }
    }

    /// Uses only as many leading boxes as this one integer says when the work runs.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    pub(crate) fn resolve(&self, stream: &Stream) -> Result<BoxSource<'_>> {
        self.resolve_named(["lower corners", "upper corners"], stream)
    }

    fn resolve_named(&self, names: [&str; 2], stream: &Stream) -> Result<BoxSource<'_>> {
        let (rows, _) = positions_shape(names, &self.lower, &self.upper)?;
        Ok(BoxSource {
            groups: self.groups.resolve_integers(stream, "groups", rows as u32)?,
            count: self.count.resolve_integers(stream, "count", 1)?,
            lower: self.lower.resolve(stream)?,
            upper: self.upper.resolve(stream)?,
        })
    }
}

/// Rays, as rows of two or three floats.
#[derive(Clone)]
pub struct Rays<'a> {
    arrays: Boxes<'a>,
    pub(crate) length: f64,
}

impl<'a> Rays<'a> {
    /// The points `origin + t * direction` for every `t` from 0 on.
    pub fn new(origins: impl Into<Input<'a>>, directions: impl Into<Input<'a>>) -> Self {
        Self { arrays: Boxes::new(origins, directions), length: f64::INFINITY }
    }

    /// Ends every ray at this `t`.
    pub fn length(self, length: impl Into<f64>) -> Self {
        Self { length: length.into(), ..self }
    }

    /// Limits each ray to the boxes of one group.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        Self { arrays: self.arrays.groups(groups), ..self }
    }

    /// The number of rays.
    pub fn rows(&self) -> Result<usize> {
        Ok(self.arrays.lower.table()?.rows() as usize)
    }

    /// The origins, directions and groups, checked and as kernels on `stream` can read them, and the length.
    #[doc(hidden)]
    pub fn tables(&self, stream: &Stream) -> Result<([Table<'_>; 3], f64)> {
        self.resolve(stream)
            .map(|BoxSource { lower, upper, groups, .. }| ([lower, upper, groups], self.length))
    }

    pub(crate) fn resolve(&self, stream: &Stream) -> Result<BoxSource<'_>> {
        require!(self.length >= 0.0, "the greatest distance cannot be {}", self.length);
        self.arrays.resolve_named(["origins", "directions"], stream)
    }
}
