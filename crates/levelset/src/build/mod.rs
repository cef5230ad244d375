//! The kernels that make a level set. They work in a [`Draft`], in units of voxels, and only the last stage touches the grid.
//!
//! | Stage | Kernels | Result |
//! |---|---|---|
//! | Mark | [`Mark`], [`SpanHoles`], [`MarkLeaves`] | The leaves that the band may reach |
//! | Fill | [`FaceDistances`] and [`FaceSigns`], [`SphereDistances`], [`Combine`], [`Adopt`] | Their values |
//! | Redistance | [`FindSigns`], [`Widen`], [`Redistance`] | Where those are not distances, the distances to the surface that they give |
//! | Commit | [`Sift`], [`DrawKept`], [`WriteKept`] | A grid of the leaves that have an active voxel |

mod commit;
mod curtain;
mod draft;
mod faces;
mod facet;
mod holes;
mod mark;
mod operands;
mod redistance;
mod signs;
mod spheres;

pub(crate) use commit::{DrawKept, Sift, WriteKept};
pub(crate) use draft::*;
pub(crate) use faces::{FaceDistances, Faces};
pub(crate) use holes::SpanHoles;
pub(crate) use mark::Mark;
pub(crate) use operands::*;
pub(crate) use redistance::*;
pub(crate) use signs::FaceSigns;
pub(crate) use spheres::*;
