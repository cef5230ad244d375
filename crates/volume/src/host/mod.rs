//! The host side: owning grids, launching builds and queries, and files.

mod batch;
mod builders;
mod capacity;
mod error;
mod file;
mod grid;
mod grids;
mod identity;
mod import;
mod operation;
mod options;
mod points;
mod queries;
mod rebuild;
mod stages;
mod transform;
mod validate;
mod volume;
mod workspace;

pub use batch::VolumeBatch;
pub use capacity::Capacity;
pub use error::{Error, Result};
pub use file::Codec;
pub use grids::Grids;
pub use operation::{Connectivity, Operation};
pub use options::{Contents, VolumeOptions};
pub use points::{Points, Staging};
pub use rebuild::{Output, RebuildOptions, Rebuilt};
pub use volume::Volume;
