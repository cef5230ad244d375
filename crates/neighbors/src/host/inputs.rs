//! Input arrays, and the checks on them.

use broadleaf_device::{Buffer, Input, Stream};
use broadleaf_pairs::require;

use crate::Result;
use crate::cloud::CloudSource;

/// Uploads of host arrays, for the length of one call.
pub(crate) type Staging = [Option<Buffer<u8>>; 4];

/// Points, as rows of two or three floats. Anything that is an [`Input`] converts to it.
#[derive(Clone)]
pub struct Cloud<'a> {
    /// Positions, mask, groups and count.
    arrays: [Input<'a>; 4],
}

impl<'a> Cloud<'a> {
    /// All of these points.
    pub fn new(positions: impl Into<Input<'a>>) -> Self {
        Self { arrays: [positions.into(), Input::absent(), Input::absent(), Input::absent()] }
    }

    fn with(mut self, at: usize, array: Input<'a>) -> Self {
        self.arrays[at] = array;
        self
    }

    /// Leaves out the points whose entry, an integer or a boolean, is zero.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        self.with(1, mask.into())
    }

    /// Gives each point a group, any `i32`. A point sees only its own group.
    pub fn groups(self, groups: impl Into<Input<'a>>) -> Self {
        self.with(2, groups.into())
    }

    /// Uses only as many leading points as this one integer says when the work runs.
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        self.with(3, count.into())
    }

    pub(crate) fn rows(&self) -> Result<usize> {
        Ok(self.arrays[0].table()?.rows() as usize)
    }

    pub(crate) fn resolve<'b>(&self, stream: &Stream, staging: &'b mut Staging) -> Result<CloudSource<'b>>
    where
        'a: 'b,
    {
        let positions = self.arrays[0].table()?;
        let (rows, columns) = (positions.rows(), positions.columns());
        require!(columns == 2 || columns == 3, "points must have 2 or 3 columns, not {columns}");
        require!(rows == 0 || positions.scalar().is_float(), "points must be f32 or f64");
        for (at, name, len) in [(1, "mask", rows), (2, "groups", rows), (3, "count", 1)] {
            let table = self.arrays[at].table()?;
            require!(
                table.is_absent()
                    || (table.rows(), table.columns()) == (len, 1) && !table.scalar().is_float(),
                "the {name} must be {len} integers"
            );
        }
        let mut tables =
            self.arrays.iter().zip(staging).map(|(array, staging)| array.resolve(stream, staging));
        let [positions, mask, groups, count] = [(); 4].map(|()| tables.next().expect("there are four"));
        Ok(CloudSource { positions: positions?, mask: mask?, groups: groups?, count: count? })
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

    /// Round other points, which need groups if the grid has them. One that is left out or not finite has
    /// no neighbours.
    pub fn at(points: impl Into<Cloud<'a>>, radius: f64) -> Self {
        Self { others: Some(points.into()), radius }
    }
}
