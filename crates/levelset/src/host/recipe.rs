//! What a level set is made from.

use broadleaf_device::Input;
use broadleaf_surface::Surface;
use broadleaf_volume::Grids;

use crate::Result;

/// Balls round points, which are rows of three floats.
#[derive(Clone)]
pub struct Particles<'a> {
    pub(super) points: Input<'a>,
    pub(super) radius: f64,
    pub(super) radii: Input<'a>,
    pub(super) mask: Input<'a>,
    pub(super) count: Input<'a>,
    pub(super) offsets: Input<'a>,
    pub(super) skips_invalid: bool,
}

impl<'a> Particles<'a> {
    /// All these points, with one radius.
    pub fn new(points: impl Into<Input<'a>>, radius: f64) -> Self {
        let absent = Input::absent;
        Self {
            points: points.into(),
            radius,
            radii: absent(),
            mask: absent(),
            count: absent(),
            offsets: absent(),
            skips_invalid: false,
        }
    }

    /// All these points, each with its own radius.
    pub fn with_radii(points: impl Into<Input<'a>>, radii: impl Into<Input<'a>>) -> Self {
        Self { radii: radii.into(), ..Self::new(points, f64::NAN) }
    }

    /// See [`Points::mask`](broadleaf_volume::Points::mask).
    pub fn mask(self, mask: impl Into<Input<'a>>) -> Self {
        Self { mask: mask.into(), ..self }
    }

    /// See [`Points::count`](broadleaf_volume::Points::count).
    pub fn count(self, count: impl Into<Input<'a>>) -> Self {
        Self { count: count.into(), ..self }
    }

    /// See [`Points::skip_invalid`](broadleaf_volume::Points::skip_invalid).
    pub fn skip_invalid(self) -> Self {
        Self { skips_invalid: true, ..self }
    }

    /// See [`Points::offsets`](broadleaf_volume::Points::offsets).
    pub fn offsets(self, offsets: impl Into<Input<'a>>) -> Self {
        Self { offsets: offsets.into(), ..self }
    }
}

/// What a level set is made from. Operands are level sets, whose transforms must be those of the result.
#[derive(Clone)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "one is made for a call, and lent to it")]
pub enum Recipe<'a> {
    /// Exact distances to a mesh, negative where it [contains](Surface::contains) a voxel. A hole is closed where the winding
    /// number passes a half.
    Surface(&'a Surface),
    /// The same for a batch of so many members, each of which gets the group whose id is its number.
    Groups(&'a Surface, usize),
    /// The union of balls.
    Particles(Particles<'a>),
    /// What is in either.
    Union(&'a Grids, &'a Grids),
    /// What is in both.
    Intersection(&'a Grids, &'a Grids),
    /// What is in the first and not in the second.
    Difference(&'a Grids, &'a Grids),
    /// The surface moved outward by a distance, or inward if that is negative.
    Offset(&'a Grids, f64),
    /// The values filtered so many times with the weights 1, 2 and 1 along each axis, and made distances again.
    Smooth(&'a Grids, u32),
    /// The distances to the surface that the values give, whatever else they are.
    Redistance(&'a Grids),
    /// The distances in the leaves of a plain float grid. Its background is the band's width, and stands for a voxel that has none.
    Distances(&'a Grids),
}

impl<'a> Recipe<'a> {
    pub(super) fn operands(&self) -> Vec<&'a Grids> {
        match *self {
            Self::Surface(_) | Self::Groups(..) | Self::Particles(_) => Vec::new(),
            Self::Union(a, b) | Self::Intersection(a, b) | Self::Difference(a, b) => vec![a, b],
            Self::Offset(a, _) | Self::Smooth(a, _) | Self::Redistance(a) | Self::Distances(a) => vec![a],
        }
    }

    pub(super) fn members(&self) -> Result<usize> {
        Ok(match self {
            Self::Groups(_, members) => *members,
            Self::Particles(Particles { offsets, .. }) if !offsets.table()?.is_absent() => {
                offsets.table()?.rows().saturating_sub(1) as usize
            }
            _ => self.operands().first().map_or(1, |operand| operand.member_count()),
        })
    }
}
