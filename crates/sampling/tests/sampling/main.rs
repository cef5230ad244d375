//! Every operation against plain maps of voxels, on both devices.

mod graphs;
mod scene;
mod trilinear;
mod voxels;
