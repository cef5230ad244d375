//! Adaptive grids: cubic cells of up to eight sizes, and the faces between them.
//!
//! [`AdaptiveGrid`] owns a grid, and [`AdaptiveView`] queries it from a kernel.

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod cube;
mod draft;
mod faces;
mod forest;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod numbering;
mod seeds;
mod shaping;
mod sums;
mod tables;
mod view;

pub use tables::{Part, Relation};
pub use view::{AdaptiveCounts, AdaptiveView, Face};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_volume::{Error, Result},
    host::{AdaptiveGrid, AdaptiveOptions, Grading},
};

use faces::{DivideSides, ListBoundary, WriteFaces};
use numbering::{GatherLevel, WriteForest};
use seeds::{SeedPoints, SeedVoxels};
use shaping::{CarveHoles, GradeLevel, PlantSeeds, RefineLevel};
use sums::Accumulate;
use tables::{Locate, WritePositions, WriteRelation};

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        SeedPoints, SeedVoxels, PlantSeeds, CarveHoles, RefineLevel, GradeLevel, GatherLevel, WriteForest,
        DivideSides, WriteFaces, ListBoundary, WriteRelation, WritePositions, Locate,
    ];
    per_block: [Accumulate];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
