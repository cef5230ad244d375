//! The owner, which launches the kernels.

mod error;
mod fluid;
mod import;
mod memory;
mod options;
mod step;

pub use error::{Error, Result};
pub use fluid::Fluid;
pub use options::{FluidOptions, Start};
