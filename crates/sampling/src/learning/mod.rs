//! What a network on sparse volumes is made of, with the transposes that its gradients need.
//!
//! [`Features`] have a row for each voxel or point. A [`KernelMap`] pairs the voxels of two grids, for convolution and pooling. A
//! [`Sampler`] goes between voxels and points, and [`RayLists`] has the voxels along rays.
//!
//! ```
//! use broadleaf_device::{Buffer, Device, Stream};
//! use broadleaf_sampling::learning::{Features, KernelMap, Window};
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

pub(crate) mod convolve;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
pub(crate) mod pool;
pub(crate) mod rays;
pub(crate) mod reached;
mod rows;
pub(crate) mod sample;
pub(crate) mod table;
pub(crate) mod version;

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
