//! Sampling, splatting and copying the values of sparse volumes, on CPU threads or CUDA.
//!
//! Values are either stored in a valued grid, or are channels: an array with a row for each voxel index.
//! A [`Field`] reads either kind, a [`FieldMut`] writes it, and a [`Stencil`] does both from a kernel.
//! A volume and a batch take the same calls and the same number of launches. [`learning`] has the layers of
//! sparse networks.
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
pub mod learning;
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
use learning::convolve::{Convolve, ConvolvePlainly, Correlate, CorrelatePlainly};
use learning::{rays::TraceRays, reached::ListReached, table::FillTable, version::WatchVersion};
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
type ConvolveNarrow32<'a> = Convolve<'a, 32, false>;
type ConvolveNarrow64<'a> = Convolve<'a, 64, false>;
type ConvolveNarrow128<'a> = Convolve<'a, 128, false>;
type ConvolveWide32<'a> = Convolve<'a, 32, true>;
type ConvolveWide64<'a> = Convolve<'a, 64, true>;
type CorrelateNarrow32<'a> = Correlate<'a, 32, false>;
type CorrelateNarrow64<'a> = Correlate<'a, 64, false>;
type CorrelateNarrow128<'a> = Correlate<'a, 128, false>;
type CorrelateWide32<'a> = Correlate<'a, 32, true>;
type CorrelateWide64<'a> = Correlate<'a, 64, true>;
type ConvolveSingles<'a> = ConvolvePlainly<'a, f32>;
type ConvolveDoubles<'a> = ConvolvePlainly<'a, f64>;
type CorrelateSingles<'a> = CorrelatePlainly<'a, f32>;
type CorrelateDoubles<'a> = CorrelatePlainly<'a, f64>;
type PoolSingles<'a> = learning::pool::Pool<'a, f32>;
type PoolDoubles<'a> = learning::pool::Pool<'a, f64>;
type BasisSingles<'a> = learning::sample::Sample<'a, f32>;
type BasisDoubles<'a> = learning::sample::Sample<'a, f64>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [TraceRays, ListReached, WatchVersion];
    per_block: [
        Nearest, NearestWord, ScalarsStored, ScalarsChannel, SamplePlainStored, SamplePlainChannels, SampleSingleStored,
        SampleSingleChannels, SampleDoubleStored, SampleDoubleChannels, SplatPlainStored, SplatPlainChannels,
        SplatSingleStored, SplatSingleChannels, SplatDoubleStored, SplatDoubleChannels, ReadDense, WriteDense,
        Inject, VoxelNeighbors, PointNeighbors, QuadsPlain, QuadsAny,
        FillTable, ConvolveSingles, ConvolveDoubles, CorrelateSingles, CorrelateDoubles, PoolSingles, PoolDoubles,
        BasisSingles, BasisDoubles, ConvolveNarrow32, ConvolveNarrow64, ConvolveNarrow128, ConvolveWide32,
        ConvolveWide64, CorrelateNarrow32, CorrelateNarrow64, CorrelateNarrow128, CorrelateWide32, CorrelateWide64,
    ];
}
