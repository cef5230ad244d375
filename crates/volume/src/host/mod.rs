//! The host side: owning grids, launching builds and queries, and files.

mod capacity;
mod error;
mod file;
mod grid;
mod import;
mod options;
mod points;
mod queries;
mod rebuild;
mod stages;
mod transform;
mod validate;
mod volume;
mod workspace;

pub use capacity::Capacity;
pub use error::{Error, Result};
pub use file::Codec;
pub use options::{Contents, VolumeOptions};
pub use points::Points;
pub use rebuild::{Output, RebuildOptions, Rebuilt};
pub use volume::Volume;
