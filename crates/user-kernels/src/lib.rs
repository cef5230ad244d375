//! Kernels outside the library's crates, through which the tests reach the kernel-side API.
#![cfg_attr(target_arch = "nvptx64", no_std)]
#![allow(missing_docs, reason = "only the tests and the examples beside it use this crate")]

mod primitives;
mod sph;
mod views;

pub use primitives::*;
pub use sph::*;
pub use views::*;

broadleaf_device::kernels! {
    pub static KERNELS = include_str!("../kernels.ptx");
    per_index: [AddTo, Atomics, Arithmetic, CountDown, Splat, NearestBox, SampleMembers, SampleGrid, CountOverlaps, CountHits, PushOut, SphDensities, SphForces];
    per_block: [ScanRows, SumAll];
    per_round: [Spread];
}
