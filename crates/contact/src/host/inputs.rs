//! Input arrays, and the checks on them.

use broadleaf_device::{Buffer, Input, Stream, Table};
use broadleaf_pairs::require;

use crate::Result;
use crate::boxes::BoxSource;

/// Uploads of host arrays, for the length of one call.
pub(crate) type Staging = [Option<Buffer<u8>>; 4];

/// Returns the rows and the dimension of two arrays of positions that go together.
fn positions_shape(names: [&str; 2], first: &Input<'_>, second: &Input<'_>) -> Result<(usize, u32)> {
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

/// Boxes, as rows of two or three floats. Those of `f64` are rounded outward to `f32`.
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

    /// Uses only as many leading boxes as this one integer says when the work runs, and at most all.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    pub(crate) fn resolve<'b>(&self, stream: &Stream, staging: &'b mut Staging) -> Result<BoxSource<'b>>
    where
        'a: 'b,
    {
        self.resolve_named(["lower corners", "upper corners"], stream, staging)
    }

    fn resolve_named<'b>(
        &self,
        names: [&str; 2],
        stream: &Stream,
        staging: &'b mut Staging,
    ) -> Result<BoxSource<'b>>
    where
        'a: 'b,
    {
        let (rows, _) = positions_shape(names, &self.lower, &self.upper)?;
        for (name, table, len) in [("groups", self.groups.table()?, rows), ("count", self.count.table()?, 1)]
        {
            let fits = (table.rows() as usize, table.columns()) == (len, 1) && !table.scalar().is_float();
            require!(table.is_absent() || fits, "the {name} must be {len} integers");
        }
        let [lower, upper, groups, count] = staging;
        Ok(BoxSource {
            lower: self.lower.resolve(stream, lower)?,
            upper: self.upper.resolve(stream, upper)?,
            groups: self.groups.resolve(stream, groups)?,
            count: self.count.resolve(stream, count)?,
        })
    }
}

/// Rays, as rows of two or three floats, which are rounded to `f32`.
#[derive(Clone)]
pub struct Rays<'a> {
    arrays: Boxes<'a>,
    pub(crate) length: f32,
}

impl<'a> Rays<'a> {
    /// The points `origin + t * direction` for every `t` from 0 on.
    pub fn new(origins: impl Into<Input<'a>>, directions: impl Into<Input<'a>>) -> Self {
        Self { arrays: Boxes::new(origins, directions), length: f32::INFINITY }
    }

    /// Ends every ray at this `t`.
    pub fn length(self, length: f32) -> Self {
        Self { length, ..self }
    }

    /// Limits each ray to the boxes of one group.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        Self { arrays: self.arrays.groups(groups), ..self }
    }

    pub(crate) fn resolve<'b>(&self, stream: &Stream, staging: &'b mut Staging) -> Result<BoxSource<'b>>
    where
        'a: 'b,
    {
        require!(self.length >= 0.0, "a ray's length cannot be {}", self.length);
        self.arrays.resolve_named(["origins", "directions"], stream, staging)
    }
}

/// Where a mesh's vertices are during a step, as rows of two or three floats.
///
/// Anything that is an [`Input`] converts to it, as vertices that stand still.
#[derive(Clone)]
pub struct Motion<'a> {
    start: Input<'a>,
    end: Option<Input<'a>>,
    pub(crate) radius: f64,
}

impl<'a> Motion<'a> {
    /// Vertices that stand still.
    pub fn at(positions: impl Into<Input<'a>>) -> Self {
        Self { start: positions.into(), end: None, radius: 0.0 }
    }

    /// Vertices that move in straight lines.
    pub fn between(start: impl Into<Input<'a>>, end: impl Into<Input<'a>>) -> Self {
        Self { end: Some(end.into()), ..Self::at(start) }
    }

    /// Widens every box by `radius`. A step with a minimum distance needs at least half that distance.
    pub fn inflated(self, radius: f64) -> Self {
        Self { radius, ..self }
    }

    /// The number of vertices, and the dimension.
    pub(crate) fn shape(&self) -> Result<(usize, u32)> {
        require!(
            self.radius >= 0.0 && self.radius.is_finite(),
            "the inflation radius must be finite and not negative, not {}",
            self.radius
        );
        positions_shape(
            ["start positions", "end positions"],
            &self.start,
            self.end.as_ref().unwrap_or(&self.start),
        )
    }

    pub(crate) fn resolve<'b>(&self, stream: &Stream, staging: &'b mut Staging) -> Result<[Table<'b>; 2]>
    where
        'a: 'b,
    {
        let [start, end, ..] = staging;
        let start = self.start.resolve(stream, start)?;
        Ok([start, self.end.as_ref().map_or(Ok(start), |given| given.resolve(stream, end))?])
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Motion<'a> {
    fn from(positions: T) -> Self {
        Self::at(positions)
    }
}
