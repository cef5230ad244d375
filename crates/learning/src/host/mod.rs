//! The host side: checking arrays, and choosing kernels.

mod convolution;
mod features;
mod map;
mod ray_lists;
mod sampler;

pub use features::{Features, Format, Number};
pub use map::{KernelMap, Window};
pub use ray_lists::{RayBundle, RayLists};
pub use sampler::{Basis, Sampler};
