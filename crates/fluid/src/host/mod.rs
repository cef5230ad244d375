//! The owner, which launches the kernels.

mod density;
mod error;
mod fluid;
mod import;
mod memory;
mod nodal;
mod options;
mod staggered;
mod step;

pub use error::{Error, Result};
pub use fluid::Fluid;
pub use options::{FluidOptions, Method, Start};
