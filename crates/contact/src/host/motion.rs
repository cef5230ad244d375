//! A mesh's positions, and the checks on them.

use broadleaf_algorithms::require;
use broadleaf_bvh::positions_shape;
use broadleaf_device::{Input, Stream, Table};

use crate::Result;

/// Where a mesh's vertices are during a step, as rows of two or three floats.
///
/// Anything that is an [`Input`] converts to it, as vertices that stand still.
#[derive(Clone)]
pub struct Motion<'a> {
    start: Input<'a>,
    end: Option<Input<'a>>,
    pub(crate) radius: Option<f64>,
    pub(crate) mask: Input<'a>,
}

impl<'a> Motion<'a> {
    /// Vertices that stand still.
    pub fn at(positions: impl Into<Input<'a>>) -> Self {
        Self { start: positions.into(), end: None, radius: None, mask: Input::absent() }
    }

    /// Vertices that move in straight lines.
    pub fn between(start: impl Into<Input<'a>>, end: impl Into<Input<'a>>) -> Self {
        Self { end: Some(end.into()), ..Self::at(start) }
    }

    /// Widens every box by `radius`. A step with a minimum distance needs at least half that distance.
    /// Without it a mesh keeps the radius that it was last given, which at first is 0.
    pub fn inflated(self, radius: f64) -> Self {
        Self { radius: Some(radius), ..self }
    }

    /// Parks the groups whose entry, an integer or a boolean in the order of the [ids](crate::CollisionMesh::group_ids), is
    /// zero. A parked group has no pairs and a step of 0, and its positions may be anything.
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// The number of vertices, and the dimension.
    pub(crate) fn shape(&self) -> Result<(usize, u32)> {
        let radius = self.radius.unwrap_or(0.0);
        require!(
            radius >= 0.0 && radius.is_finite(),
            "the inflation radius must be finite and not negative, not {radius}"
        );
        positions_shape(
            ["start positions", "end positions"],
            &self.start,
            self.end.as_ref().unwrap_or(&self.start),
        )
    }

    pub(crate) fn resolve(&self, stream: &Stream) -> Result<[Table<'_>; 2]> {
        Ok([self.start.resolve(stream)?, self.end.as_ref().unwrap_or(&self.start).resolve(stream)?])
    }
}

impl<'a, T: Into<Input<'a>>> From<T> for Motion<'a> {
    fn from(positions: T) -> Self {
        Self::at(positions)
    }
}
