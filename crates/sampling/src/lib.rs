//! Sampling, splatting and copying the values of sparse volumes, on CPU threads or CUDA.
//!
//! Values are either stored in a valued grid, or are channels: an array with a row for each voxel index.
//! A [`Field`] reads either kind, a [`FieldMut`] writes it, and a [`Stencil`] does both from a kernel.
//! A volume and a batch take the same calls and the same number of launches.
//!
//! ```
//! use broadleaf_device::{Device, Stream};
//! use broadleaf_sampling::{Field, FieldMut, Interpolation, zero_channels};
//! use broadleaf_volume::{Transform, Volume, VolumeOptions};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let options = VolumeOptions::new(Transform::uniform(1.0)?);
//! let volume = Volume::from_points(&stream, &[[0, 0, 0], [1, 0, 0]], &options)?;
//!
//! let mass = zero_channels::<f32>(&stream, &volume, 1)?;
//! FieldMut::channels(&volume, &mass, 1)?.splat(&stream, &[[0.25f32, 0.0, 0.0]], &[8.0f32])?;
//! assert_eq!(mass.to_vec(&stream)?, [6.0, 2.0]);
//!
//! let field = Field::channels(&volume, &mass)?;
//! let samples = field.sample::<f32>(&stream, &[[0.5f32, 0.0, 0.0]], Interpolation::Trilinear)?;
//! assert_eq!(samples.to_vec(&stream)?, [4.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod access;
mod dense;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod inject;
mod located;
mod neighbors;
mod sample;
mod splat;
mod stencil;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Field, FieldMut, Interpolation, neighbors, neighbors_into, neighbors_of, neighbors_of_into, zero_channels,
};
pub use splat::Missing;
pub use stencil::Stencil;

#[cfg(not(target_arch = "nvptx64"))]
use broadleaf_volume::Error;
use dense::{ReadDense, WriteDense};
use inject::Inject;
use neighbors::{PointNeighbors, VoxelNeighbors};
use sample::{Nearest, NearestWord};

type ScalarsStored<'a> = sample::Scalars<'a, true>;
type ScalarsChannel<'a> = sample::Scalars<'a, false>;
type QuadsPlain<'a> = sample::Quads<'a, true>;
type QuadsAny<'a> = sample::Quads<'a, false>;
type SamplePlainStored<'a> = sample::Trilinear<'a, f32, true, true>;
type SamplePlainChannels<'a> = sample::Trilinear<'a, f32, false, true>;
type SampleSingleStored<'a> = sample::Trilinear<'a, f32, true, false>;
type SampleSingleChannels<'a> = sample::Trilinear<'a, f32, false, false>;
type SampleDoubleStored<'a> = sample::Trilinear<'a, f64, true, false>;
type SampleDoubleChannels<'a> = sample::Trilinear<'a, f64, false, false>;
type SplatPlainStored<'a> = splat::Splat<'a, f32, true, true>;
type SplatPlainChannels<'a> = splat::Splat<'a, f32, false, true>;
type SplatSingleStored<'a> = splat::Splat<'a, f32, true, false>;
type SplatSingleChannels<'a> = splat::Splat<'a, f32, false, false>;
type SplatDoubleStored<'a> = splat::Splat<'a, f64, true, false>;
type SplatDoubleChannels<'a> = splat::Splat<'a, f64, false, false>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [];
    per_block: [
        Nearest, NearestWord, ScalarsStored, ScalarsChannel, SamplePlainStored, SamplePlainChannels, SampleSingleStored,
        SampleSingleChannels, SampleDoubleStored, SampleDoubleChannels, SplatPlainStored, SplatPlainChannels,
        SplatSingleStored, SplatSingleChannels, SplatDoubleStored, SplatDoubleChannels, ReadDense, WriteDense,
        Inject, VoxelNeighbors, PointNeighbors, QuadsPlain, QuadsAny,
    ];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
