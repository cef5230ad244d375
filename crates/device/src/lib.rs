//! One API for kernels, buffers, streams and graphs on CPU threads and CUDA.
//!
//! A kernel is a `#[repr(C)]` struct of views that implements [`Kernel`] (one call an index) or
//! [`BlockKernel`] (threads that cooperate), and is listed in its crate's [`kernels!`]. The CPU runs
//! the Rust code; a GPU runs the PTX that `broadleaf-ptx` compiled from the same code.
//!
//! ```
//! use broadleaf_device::{Buffer, Device, Kernel, KernelArg, SliceMut, Stream, kernels};
//!
//! #[derive(Clone, Copy, KernelArg)]
//! #[repr(C)]
//! struct Scale<'a> {
//!     values: SliceMut<'a, f32>,
//!     factor: f32,
//! }
//!
//! impl Kernel for Scale<'_> {
//!     fn run(&self, index: u32) {
//!         self.values.store(index, self.values.load(index) * self.factor);
//!     }
//! }
//!
//! // To run on a GPU too, give `include_str!("../kernels.ptx")` in place of the empty text.
//! kernels! { static KERNELS = ""; per_index: [Scale]; per_block: []; }
//!
//! let stream = Stream::new(&Device::cpu())?;
//! let values = Buffer::from_slice(&stream, &[1.0, 2.0])?;
//! stream.launch(2, Scale { values: values.slice_mut(), factor: 3.0 })?;
//! assert_eq!(values.to_vec(&stream)?, [3.0, 6.0]);
//! # Ok::<(), broadleaf_device::Error>(())
//! ```
#![cfg_attr(
    target_arch = "nvptx64",
    no_std,
    feature(abi_unadjusted, core_intrinsics, link_llvm_intrinsics, portable_simd, stdarch_nvptx)
)]
// The builder enables this one itself for the crate whose entry points it is compiling.
#![cfg_attr(target_arch = "nvptx64", cfg_attr(not(broadleaf_entry_points), feature(asm_experimental_arch)))]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]

// The derive macro names this crate by its outside name.
extern crate self as broadleaf_device;

mod arg;
mod atomic;
mod block;
mod element;
mod fill;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod kernel;
pub mod math;
mod place;
#[doc(hidden)]
pub mod product;
mod rounds;
mod slice;
mod sort;
mod space;
mod table;
mod views;

pub use arg::KernelArg;
#[cfg(target_arch = "nvptx64")]
pub use block::spare::SpareShared;
pub use block::{
    Block, Crew, Lane, LaneRow, Lanes, PerLane, holds_for_any, holds_for_many, in_step, keep_rolled,
    repeat_in_step, rolled,
};
pub use broadleaf_derive::KernelArg;
pub use bytemuck::{Pod, Zeroable};
pub use element::{Element, Position, Quad};
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Arena, Buffer, Capture, Declared, DeclaredRounds, Declares, Device, DeviceInfo, Error, Graph, Hold,
    Input, Module, Result, Sorter, Stream,
};
pub use kernel::{BlockKernel, Kernel};
pub use place::Place;
pub use rounds::{Barrier, RoundKernel};
pub use slice::{Slice, SliceMut};
pub use table::{Scalar, ScalarType, Table};
#[cfg(not(target_arch = "nvptx64"))]
pub use views::ViewArray;
pub use views::Views;

/// What the macros expand to. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::arg::{Layout, Owner};
    #[cfg(target_arch = "nvptx64")]
    pub use crate::kernel::entry::{run_block, run_indices};
    pub use crate::rounds::Rounds;
    #[cfg(not(target_arch = "nvptx64"))]
    pub use {
        crate::host::{EntryPoint, Linked},
        inventory::submit,
    };
}

use fill::Fill;
use sort::{CountDigits, ScatterDigit};

kernels! {
    static KERNELS = include_str!("../kernels.ptx");
    per_index: [Fill];
    per_block: [CountDigits, ScatterDigit];
}
