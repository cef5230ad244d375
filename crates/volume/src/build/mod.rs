//! The kernels that build grids. Nothing is sorted: the tree's bit masks already are voxel order.
//!
//! | Stage | Kernel | Result |
//! |---|---|---|
//! | Mark | a source's | The upper and lower nodes, in hash sets, with their child masks |
//! | Rank | [`RankNodes`] | Each node's position in its level |
//! | Fill | a source's | Each leaf's voxel mask; skipped where whole leaves are active |
//! | Count | [`CountVoxels`] | Each leaf's first index, the bounding boxes, and whether it all fits |
//! | Write | [`WriteNodes`], [`WriteValues`] | The grids, and clean scratch for the next build |
//!
//! Only the last stage touches the grid, so a build that does not fit leaves it whole. The stages
//! build a batch of members in one go; a single volume is member 0 of a batch of one.

mod canvas;
mod carry;
mod corners;
mod count;
mod plotter;
mod rank;
pub(crate) mod recent;
mod scratch;
mod signs;
mod sources;
mod surface;
mod target;
mod values;
mod write;

pub use canvas::Canvas;
pub(crate) use carry::{CarryMap, IndexPoints};
pub(crate) use corners::DrawCorners;
pub(crate) use count::CountVoxels;
pub(crate) use plotter::Stage;
pub(crate) use rank::RankNodes;
pub(crate) use scratch::*;
pub(crate) use signs::KeepSigns;
pub(crate) use sources::{FillMany, FillPoints, MarkPoints};
pub(crate) use surface::{DrawSurface, Surface};
pub(crate) use target::{Quad, Target, Template};
pub(crate) use values::{StashValues, WriteValues};
pub(crate) use write::WriteNodes;
