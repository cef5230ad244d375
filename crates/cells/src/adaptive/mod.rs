//! Adaptive grids: cubic cells of up to eight sizes, and the faces between them.
//!
//! [`AdaptiveGrid`] owns a grid, and [`AdaptiveView`] queries it from a kernel.

mod cube;
mod draft;
mod faces;
mod forest;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod numbering;
mod seeds;
mod shaping;
mod tables;
mod view;

pub use tables::{Part, Relation};
pub use view::{AdaptiveCounts, AdaptiveView, Face};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_volume::{Error, Result},
    host::{AdaptiveGrid, AdaptiveOptions, Grading},
};

pub(crate) use faces::{DivideSides, ListBoundary, WriteFaces};
pub(crate) use numbering::{GatherLevel, WriteForest};
pub(crate) use seeds::{SeedPoints, SeedVoxels};
pub(crate) use shaping::{CarveHoles, GradeLevel, PlantSeeds, RefineLevel};
pub(crate) use tables::{AdaptivePositions, AdaptiveRelation};
