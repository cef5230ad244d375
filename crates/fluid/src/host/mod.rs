//! The owner, which launches the kernels.

mod create;
mod density;
mod error;
mod fluid;
mod import;
mod memory;
mod nodal;
mod options;
mod scratch;
mod staggered;
mod step;

pub use error::{Error, Result};
pub use fluid::Fluid;
pub use options::{FluidOptions, Method, Start};
