//! Simulation grids: a volume's voxels as hexahedral cells, with numbered vertices, edges and faces.
//!
//! [`CellGrid`] owns a grid, and [`CellView`] queries it from a kernel. [`Bins`] are particles sorted by cell.

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod around;
mod bins;
mod environments;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod numbering;
mod sums;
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

/// What the workspace's other crates need. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::environments::ParticleSource;
    #[cfg(not(target_arch = "nvptx64"))]
    pub use crate::host::{Uploads, expect_item_each, expect_room, vectors};
    pub use crate::sums::sum_in_chunks;
    pub use crate::tables::Vectors;
}

use bins::{CountParticles, PlaceParticles, SumBins};
use environments::{BoundEnvironments, PackParticles};
use numbering::{LinkLeaves, NumberParts};
use tables::{Locate, WritePositions, WriteRelation};

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [PackParticles, CountParticles, Locate];
    per_block: [BoundEnvironments, LinkLeaves, NumberParts, SumBins, PlaceParticles, WriteRelation, WritePositions];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
