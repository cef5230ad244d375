//! NanoVDB sparse volumes that rebuild in place, on CPU threads or CUDA, directly or in a graph.
//!
//! [`Volume`] owns a grid, and [`VolumeView`] queries it from a kernel.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod build;
mod coord;
mod grid_type;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod layout;
mod mask;
mod points;
mod query;
mod relocate;
mod status;
mod transform;
mod view;

pub use coord::{BoundingBox, Coord};
pub use grid_type::{GridType, Value};
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Capacity, Codec, Contents, Error, Output, Points, RebuildOptions, Rebuilt, Result, Volume, VolumeOptions,
};
pub use status::{Counts, Flags, Status};
pub use transform::{Precision, Transform};
pub use view::{ValueView, VolumeView};

use build::{
    CarryMap, CountVoxels, FillBox, FillPoints, IndexPoints, MarkBox, MarkPoints, RankNodes, StashValues,
    WriteNodes, WriteValues,
};
use query::{Convert, IndexOf, ListLeaves, ListVoxels, LookUp, Store};
use relocate::ShiftChildren;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [MarkBox, FillBox, IndexPoints, Convert, IndexOf, ListLeaves, LookUp, Store];
    per_block: [
        MarkPoints, RankNodes, FillPoints, CountVoxels, CarryMap, StashValues, WriteNodes, WriteValues, ListVoxels,
        ShiftChildren,
    ];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
