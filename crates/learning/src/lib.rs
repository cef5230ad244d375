//! What a network on sparse volumes is made of, with the transposes that its gradients need.
//!
//! [`Features`] have a row for each voxel or point. A [`KernelMap`] pairs the voxels of two grids, for convolution and pooling. A
//! [`Sampler`] goes between voxels and points, and [`RayLists`] has the voxels along rays.
//!
//! ```
//! use broadleaf_device::{Buffer, Device, Stream};
//! use broadleaf_learning::{Features, KernelMap, Window};
//! use broadleaf_volume::{Transform, Volume, VolumeOptions};
//!
//! let stream = Stream::new(&Device::auto()?)?;
//! let grid = Volume::from_points(&stream, &[[0, 0, 0], [0, 0, 1]], &VolumeOptions::new(Transform::uniform(1.0)?))?;
//! let mut map = KernelMap::new(&grid, &grid, Window::convolution([1, 1, 3], [1; 3]))?;
//! let [input, weights, out] = [&[1.0f32, 2.0][..], &[100.0, 10.0, 1.0], &[0.0; 2]].map(|numbers| Buffer::from_slice(&stream, numbers));
//! let out = out?;
//! map.convolve(&stream, &Features::new(&input?, 1)?, &Features::new(&weights?, 3)?, None, &Features::new(&out, 1)?)?;
//! assert_eq!(out.to_vec(&stream)?, [12.0, 120.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod convolve;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod pool;
mod rays;
mod reached;
mod rows;
mod sample;
mod table;
mod version;

pub use pool::Pooling;
pub use rays::RayItem;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    broadleaf_volume::{Error, Result},
    half::{bf16, f16},
    host::{
        Basis, Features, Format, KernelMap, Number, RayBundle, RayLists, Sampler, Window, expect_version,
        note_version,
    },
};

use convolve::{Convolve, ConvolvePlainly, Correlate, CorrelatePlainly};
use pool::Pool;
use rays::TraceRays;
use reached::ListReached;
use sample::Sample;
use table::FillTable;
use version::WatchVersion;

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
type PoolSingles<'a> = Pool<'a, f32>;
type PoolDoubles<'a> = Pool<'a, f64>;
type SampleSingles<'a> = Sample<'a, f32>;
type SampleDoubles<'a> = Sample<'a, f64>;

broadleaf_device::kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [TraceRays, ListReached, WatchVersion];
    per_block: [
        FillTable, ConvolveSingles, ConvolveDoubles, CorrelateSingles, CorrelateDoubles, PoolSingles, PoolDoubles, SampleSingles,
        SampleDoubles, ConvolveNarrow32, ConvolveNarrow64, ConvolveNarrow128, ConvolveWide32,
        ConvolveWide64, CorrelateNarrow32, CorrelateNarrow64, CorrelateNarrow128,
        CorrelateWide32, CorrelateWide64,
    ];
}

#[cfg(test)]
#[test]
fn the_ptx_matches_the_kernels() {
    KERNELS.check_layouts().unwrap();
}
