//! The host side: checking arrays, and choosing kernels.

mod convolution;
mod features;
mod map;
mod ray_lists;
mod sampler;
mod version;
mod window;

pub use features::{Features, Format, Number};
pub use map::KernelMap;
pub use ray_lists::{RayBundle, RayLists};
pub use sampler::{Basis, Sampler};
pub use version::{expect_version, note_version};
pub use window::Window;
