//! The voxels of a sparse volume as hexahedral cells, with numbered vertices, edges and faces.
//!
//! A [`CellGrid`] follows a volume, directly or in a graph, and a [`CellView`] queries it from a kernel.
//!
//! ```
//! use broadleaf_cells::{CellGrid, Relation};
//! use broadleaf_device::{Device, Stream};
//! use broadleaf_volume::{Capacity, Transform, Volume, VolumeOptions};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let options = VolumeOptions::new(Transform::uniform(1.0)?).rebuildable();
//! let mut volume = Volume::from_points(&stream, &[[0, 0, 0]], &options)?;
//! let mut grid = CellGrid::new(&stream, &volume, Capacity::new())?;
//!
//! grid.rebuild(&stream, &mut volume, &[[0, 0, 0], [1, 0, 0]])?;
//! assert_eq!(grid.counts(&stream)?.vertices, 12);
//! assert_eq!(grid.list(&stream, Relation::BoundaryFaces)?.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod count;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod lattice;
mod lists;
mod points;
mod tables;
mod view;
mod write;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{Bins, CellGrid, CellStatus};
pub use lists::{Entity, Relation};
pub use tables::CellCounts;
pub use view::{CellView, Face};

use count::CountPlanes;
use lattice::LinkLeaves;
use lists::{ListPositions, ListRelation};
use points::{BinKeys, Locate, WriteBins};
use write::WriteTables;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [ListRelation, ListPositions, Locate, BinKeys];
    per_block: [LinkLeaves, CountPlanes, WriteTables, WriteBins];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
