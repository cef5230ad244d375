//! Every operation against plain maps of voxels, on both devices.

mod exercise;
mod graphs;
mod mutations;
mod scene;
mod trilinear;
mod voxels;
