//! Simulation grids: a volume's voxels as hexahedral cells, with numbered vertices, edges and faces.
//!
//! [`CellGrid`] owns a grid, and [`CellView`] queries it from a kernel. [`Bins`] are particles sorted by cell.
//! An [`adaptive`] grid has cells of several sizes.

#![cfg_attr(target_arch = "nvptx64", no_std)]

pub mod adaptive;
mod around;
mod bins;
mod environments;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod numbering;
mod positions;
mod tables;
mod view;

pub use bins::BinsView;
pub use tables::{Part, Relation};
pub use view::{CellCounts, CellView, Face};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_volume::{Error, Result},
    host::{Bins, CellGrid, Particles},
};

use adaptive::{
    AdaptivePositions, AdaptiveRelation, CarveHoles, DivideSides, GatherLevel, GradeLevel, ListBoundary,
    PlantSeeds, RefineLevel, SeedPoints, SeedVoxels, WriteFaces, WriteForest,
};
use bins::{CountParticles, PlaceParticles, SumBins};
use environments::{BoundEnvironments, PackParticles};
use numbering::{LinkLeaves, NumberParts};
use positions::WritePositions;

type Locate<'a> = positions::Locate<'a, CellView<'a>>;
type LocateAdaptive<'a> = positions::Locate<'a, adaptive::AdaptiveView<'a>>;
type WriteCellTable<'a> = tables::WriteRelation<'a, true>;
type WritePartTable<'a> = tables::WriteRelation<'a, false>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [
        PackParticles, CountParticles, Locate, SeedPoints, SeedVoxels, PlantSeeds, CarveHoles, RefineLevel, GradeLevel,
        GatherLevel, WriteForest, DivideSides, WriteFaces, ListBoundary, AdaptiveRelation, AdaptivePositions, LocateAdaptive,
    ];
    per_block: [BoundEnvironments, LinkLeaves, NumberParts, SumBins, PlaceParticles, WriteCellTable, WritePartTable, WritePositions];
}
